// Post 1's model with the intercept, the effects and the noise integrated out.
// Given the decays it is a linear regression, so NUTS only has to explore the decays.
// Priors: variance ~ InvGamma(shape, scale), coefficients ~ Normal(0, variance / precision).
// precision = 0, scale = 0 and shape = -(C + 2) / 2 are the post's flat priors.
functions {
  #include functions/adstock.stan
  #include functions/marginal.stan

  // The Cholesky factor of the cross products of [1, ad-stock, sales] is the whole regression:
  // its last diagonal entry is the root of the residual sum of squares.
  matrix regression(data array[] vector spend, data vector sales, vector decay, real precision) {
    int C = size(spend);
    array[C] vector[rows(sales)] stock;
    matrix[C + 2, C + 2] products;
    products[1, 1] = rows(sales) + precision;
    products[C + 2, 1] = sum(sales);
    products[C + 2, C + 2] = dot_self(sales);
    for (c in 1 : C) {
      stock[c] = adstock(spend[c], decay[c]);
      products[c + 1, 1] = sum(stock[c]);
      products[C + 2, c + 1] = dot_product(stock[c], sales);
      for (other in 1 : c) {
        products[c + 1, other + 1] = dot_product(stock[c], stock[other]) + precision * (c == other);
      }
    }
    return cholesky_decompose(symmetrize_from_lower_tri(products));
  }
}
data {
  int<lower=1> T;            // weeks
  int<lower=1> C;            // channels
  array[C] vector[T] spend;  // advertising, by channel
  vector[T] sales;           // the outcome
  real<lower=0> precision;   // prior on the intercept and effects
  real shape;                // prior on the noise variance
  real<lower=0> scale;       // prior on the noise variance
}
parameters {
  vector[C] probit_decay;  // standard normal here is uniform on the decay
}
transformed parameters {
  vector[C] decay = Phi(probit_decay);  // share of ad-stock left a week later
}
model {
  vector[C + 2] pivots = diagonal(regression(spend, sales, decay, precision));
  probit_decay ~ std_normal();
  target += -sum(log(pivots[1 : C + 1]))
            - (shape + T / 2.0) * log(scale + square(pivots[C + 2]) / 2);
}
generated quantities {
  real intercept;    // sales without advertising
  real noise_sd;     // a standard deviation, not a variance
  vector[C] effect;  // sales per unit of ad-stock
  {
    matrix[C + 2, C + 2] factor = regression(spend, sales, decay, precision);
    noise_sd = sqrt(inv_gamma_rng(shape + T / 2.0, scale + square(factor[C + 2, C + 2]) / 2));
    vector[C + 1] coefficients = weights_rng(factor, noise_sd);
    intercept = coefficients[1];
    effect = coefficients[2 : ];
  }
}

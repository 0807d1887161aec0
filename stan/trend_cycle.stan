// Post 2's model with one noise term. Trend and cycle are weighted sums of basis functions,
// and the weights are integrated out, so no step of NUTS depends on the number of weeks.
functions {
  #include functions/kernels.stan
  #include functions/marginal.stan
}
data {
  int<lower=1> N;                          // periods fitted
  int<lower=1> C;                          // channels
  int<lower=1> F;                          // trend functions
  int<lower=0> H;                          // cycle functions; 0 leaves the cycle out
  int<lower=1> G;                          // points at which the periodic kernel is evaluated
  matrix[N, C] log_spend;                  // advertising
  vector[N] log_sales;                     // the outcome
  matrix[N, 1 + F + H] basis;              // a column of ones, the trend's, the cycle's
  vector[F] frequency;                     // of each trend function
  matrix[H, G] fourier;                    // from kernel values to harmonics
  vector[G] cosines;                       // of the G points
  int<lower=0, upper=1> constant_returns;  // 1: the elasticities sum to one, as in the post
}
transformed data {
  int M = 1 + F + H;
  vector[1] fixed = [100]';  // the intercept's prior variance
  matrix[N, 1 + C] columns = append_col(log_sales, log_spend);
  matrix[M, M] gram = crossprod(basis);
  matrix[M, 1 + C] cross = basis' * columns;
  matrix[1 + C, 1 + C] squares = crossprod(columns);
}
parameters {
  simplex[C] split;                                        // of the total elasticity
  vector<lower=0, upper=1>[1 - constant_returns] returns;  // the total, where it is unknown
  real<lower=0> noise_sd;                                  // the only white noise
  vector<lower=0>[2] amplitude;                            // of trend and cycle
  vector<lower=0>[2] length_scale;                         // of trend and cycle
}
transformed parameters {
  vector[C] elasticity = (constant_returns ? 1 : returns[1]) * split;
  vector[1 + C] rest = rep_vector(1, 1 + C);  // columns * rest is what the media leave
  rest[2 : ] = -elasticity;
}
model {
  split ~ dirichlet(rep_vector(0.5, C));
  noise_sd ~ normal(0, 2);
  amplitude ~ std_normal();
  length_scale ~ inv_gamma(5, 5);
  target += marginal_density(
    N, gram, cross * rest, dot_product(rest, squares * rest),
    weight_variances(fixed, frequency, fourier, cosines, amplitude, length_scale), noise_sd);
}
generated quantities {
  // The intercept, then the trend's and the cycle's weights.
  vector[M] weights = weights_rng(regression_factor(
    gram, cross * rest, quad_form(squares, rest),
    weight_variances(fixed, frequency, fourier, cosines, amplitude, length_scale), noise_sd),
    noise_sd);
}

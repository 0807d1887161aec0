// Post 1's model: a regression on ad-stocked spend, with flat priors.
functions {
  #include functions/adstock.stan
}
data {
  int<lower=1> T;            // weeks
  int<lower=1> C;            // channels
  array[C] vector[T] spend;  // advertising, by channel
  vector[T] sales;           // the outcome
}
parameters {
  real intercept;                     // sales without advertising
  real<lower=0> noise_sd;             // a standard deviation, not a variance
  vector[C] effect;                   // sales per unit of ad-stock
  vector<lower=0, upper=1>[C] decay;  // share of ad-stock left a week later
}
model {
  matrix[T, C] stock;
  for (c in 1 : C) {
    stock[:, c] = adstock(spend[c], decay[c]);
  }
  sales ~ normal(intercept + stock * effect, noise_sd);
}

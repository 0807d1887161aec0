// Post 2's model as published: two dense Gaussian processes, each with its own white noise.
functions {
  // Turn standard normals into a centred draw from a process with this covariance.
  vector process(matrix covariance, real white_variance, vector normals) {
    vector[rows(normals)] f = cholesky_decompose(add_diag(covariance, white_variance)) * normals;
    return f - mean(f);
  }
}
data {
  int<lower=1> T;           // periods, held-out ones included
  int<lower=1, upper=T> N;  // periods fitted
  int<lower=1> C;           // channels
  matrix[N, C] log_spend;   // advertising
  vector[N] log_sales;      // the outcome
  real<lower=0> year;       // periods in a year
}
transformed data {
  array[T] real time = linspaced_array(T, 1.0 / T, 1);
}
parameters {
  real intercept;                   // log sales at one unit of each channel
  simplex[C] elasticity;            // sums to one: constant returns
  real<lower=0> noise_sd;           // white noise number one
  vector<lower=0>[2] white;         // numbers two and three: variances in trend and cycle
  vector<lower=0>[2] amplitude;     // of trend and cycle
  vector<lower=0>[2] length_scale;  // of trend and cycle
  array[2] vector[T] normals;       // one unknown per period and process
}
transformed parameters {
  vector[T] trend = process(gp_exp_quad_cov(time, amplitude[1], length_scale[1]),
                            white[1], normals[1]);
  vector[T] cycle = process(gp_periodic_cov(time, amplitude[2], length_scale[2], year / T),
                            white[2], normals[2]);
}
model {
  intercept ~ normal(0, 10);
  elasticity ~ dirichlet(rep_vector(0.5, C));
  noise_sd ~ inv_gamma(0.1, 0.1);
  white ~ std_normal();
  amplitude ~ std_normal();
  length_scale ~ inv_gamma(5, 5);
  normals[1] ~ std_normal();
  normals[2] ~ std_normal();
  log_sales ~ normal(intercept + trend[1 : N] + cycle[1 : N] + log_spend * elasticity, noise_sd);
}

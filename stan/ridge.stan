// One saturating channel. The posterior is the same whichever way its size is sampled.
data {
  int<lower=1> T;                  // weeks
  vector<lower=0>[T] spend;        // with a mean of 1
  vector[T] sales;                 // above a baseline that we take as known
  int<lower=0, upper=1> repaired;  // 0 samples the largest response; 1 that at average spend
}
parameters {
  real log_size;           // whichever of those two the sampler moves
  real log_saturation;     // the spend that gives half of the largest response
  real<lower=0> noise_sd;  // of sales
}
transformed parameters {
  real log_largest = log_size + repaired * log1p_exp(log_saturation);
}
model {
  log_largest ~ normal(0, 5);
  log_saturation ~ normal(2, 2);
  noise_sd ~ normal(0, 1);
  sales ~ normal(exp(log_largest) * spend ./ (spend + exp(log_saturation)), noise_sd);
}

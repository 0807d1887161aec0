// Several experiments on one channel. Each has a true return of its own, around a typical one.
data {
  int<lower=1> N;                  // experiments
  vector[N] measured;              // the return that each found
  vector<lower=0>[N] error;        // and its standard error
  int<lower=0, upper=1> repaired;  // 1 samples each return as a number of spreads from typical
}
parameters {
  real typical;          // the mean of the true returns
  real<lower=0> spread;  // their sd
  vector[N] raw;         // what the sampler moves
}
transformed parameters {
  vector[N] roi = repaired ? typical + spread * raw : raw;
}
model {
  typical ~ normal(2, 2);
  spread ~ normal(0, 1);
  if (repaired) {
    raw ~ normal(0, 1);
  } else {
    raw ~ normal(typical, spread);
  }
  measured ~ normal(roi, error);
}

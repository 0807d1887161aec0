// The posterior of mmm.stan, rearranged for speed. Read that program first, and change it first:
// tests/test_specification.py holds this one to it. Its roi * cost is `share` here.
// The baseline's weights and the typical return are integrated out. Every parameter is declared
// unbounded, so that the curvature at the mode can serve as NUTS's metric.
functions {
  #include functions/kernels.stan
  #include functions/marginal.stan
  #include functions/media.stan
}
data {
  int<lower=4> T;                          // periods
  vector[T] log_sales;                     // the outcome
  real<lower=0> lowest;                    // a level below every ordinary period's sales
  real<lower=0, upper=1> min_power;        // near 0; near 1 to insist on additive sales

  int<lower=1> C;                          // channels
  int<lower=1> L;                          // lags
  int<lower=1> K;                          // patterns that span every curve of lag weights
  matrix[K, L] patterns;                   // orthonormal rows
  array[C] matrix[T, K] lagged;            // spend, convolved with each pattern
  int<lower=0> D;                          // channels with a delayed peak
  matrix[C, D] delayed;                    // 1 where channel c is the d-th of them
  int<lower=0> S;                          // channels with an S-shaped response
  array[C] int<lower=0, upper=S> shaped;   // a channel's place among them, or 0

  int<lower=1> X;                          // intercept, controls and calendar columns
  int<lower=1> F;                          // trend functions
  int<lower=0> H;                          // cycle functions
  int<lower=1> G;                          // points at which the periodic kernel is evaluated
  matrix[T, X + F + H] basis;              // all of those columns
  vector[X] fixed;                         // prior variances of the first X weights
  vector[F] frequency;                     // of each trend function
  matrix[H, G] fourier;                    // from kernel values to harmonics
  vector[G] cosines;                       // of the G points

  int<lower=0> E;                          // lift tests
  array[E] int<lower=1, upper=C> tested;   // the channel of each
  array[E] matrix[T, K] untested;          // `lagged` as it would have been without the test
  array[E] vector[T] measured;             // 1 in the periods in which lift was counted
  vector[E] lift;                          // the sales that each test found
  vector<lower=0>[E] lift_sd;              // and their standard errors

  vector<lower=0>[C] expected_share;       // of sales, at the prior's central return
  vector<lower=0, upper=1>[C] pooled;      // 1: the shared prior on return; 0: the channel's own
  vector<lower=0>[C] return_sd;            // log-scale sd of a channel's own prior
  array[2] vector[C] half_life_prior;      // each of these: mean and sd on the log scale
  array[2] vector[C] saturation_prior;
  array[2] vector[D] peak_prior;
  array[2] vector[S] shape_prior;
  array[2] vector[2] amplitude_prior;
  array[2] vector[2] length_prior;
  array[2] real noise_prior;

  vector<lower=0>[C] unit;                 // scale of raw_effect; changes speed, not the answer
  vector<lower=0, upper=1>[C] pinned;      // 1 where a test or a prior says more than the data
  matrix[C, C] together;                   // 1 for each pair in a group that moves as one
  vector<lower=0, upper=1>[C] first;       // 1 for the first channel of each such group
  int<lower=0, upper=1> keep_fitted;       // 1 writes out every period's fitted sales
}
transformed data {
  int M = X + F + H;
  vector[L] lag = linspaced_vector(L, 0, L - 1);
  row_vector[T] average = rep_row_vector(1.0 / T, T);
  matrix[M, T] B = basis';
  matrix[M, M] gram0 = tcrossprod(B);
  matrix[M, M] gram1 = B[:, 2 : T] * B[:, 1 : T - 1]' + B[:, 1 : T - 1] * B[:, 2 : T]';
  matrix[M, M] gram2 = tcrossprod(B[:, 2 : T - 1]);
}
parameters {
  vector[C] raw_effect;      // how much of the ups and downs of sales a channel explains
  vector[C] raw_half_life;   // log_half_life, except among channels that move as one
  vector[C] raw_saturation;  // log_saturation, likewise
  vector[D] log_peak;        // in periods
  vector[S] log_shape;       // of an S-shaped curve
  real probit_power;         // Box-Cox power: 0 is multiplicative, 1 additive
  real atanh_rho;            // autocorrelation of the noise
  real log_noise_sd;         // of its innovations
  vector[2] log_amplitude;   // of trend and cycle
  vector[2] log_length;      // of trend and cycle
}
transformed parameters {
  real power = min_power + (0.999 - min_power) * Phi(probit_power);
  real rho = tanh(atanh_rho);
  vector[C] log_half_life;   // in periods
  vector[C] log_saturation;  // carried-over spend that gives half the largest effect
  vector[C] effect;          // a channel's response at full saturation
  vector[C] share;           // of sales that it brings
  vector[M] cross;           // B' Q r, for the residual r that the media leave
  real squares;              // r' Q r
  vector[E] predicted_lift;  // for each test
  vector[T * keep_fitted] media;  // the channels' part of transformed sales
  {
    // Of channels that move as one, the data see only the total effect and the average curve.
    // The first one's raw values stand for those, and the others' for how each differs from it.
    vector[C] total = together * (first .* log1p_exp(raw_effect));
    vector[C] odds = exp((1 - first) .* raw_effect);
    vector[C] split = odds ./ (together * odds);
    log_half_life = around_average(raw_half_life, split, together, first);
    log_saturation = around_average(raw_saturation, split, together, first);

    // The bend cancels the upward curve of Box-Cox, so sales are concave in spend in every draw.
    real bend = (1 - power) / lowest ^ power;
    matrix[K, C] mixture = diag_post_multiply(
      patterns * lag_weights(lag, exp(log_half_life), delayed * (exp(log_peak) + 0.5)),
      exp(-log_saturation));
    array[C] real shape;
    matrix[T, C] response;
    for (c in 1 : C) {
      shape[c] = shaped[c] ? exp(log_shape[shaped[c]]) : 1;
      response[:, c] = hill(lagged[c] * mixture[:, c], shaped[c], shape[c]);
    }

    // Data see a response's spread, not its level. Sampling on that scale removes the ridge
    // between effect and saturation; the Jacobian then leaves the prior on `share` as stated.
    vector[C] level = (average * response)';
    vector[C] spread = sqrt((average * (response .* response))' - 0.99 * square(level));
    vector[C] scale = (1 - pinned) .* spread + pinned .* level;
    vector[C] seen = unit .* total .* split ./ scale;
    // The bend damps every effect by `inflation`. Undoing most of that here removes a funnel
    // between the effects and the power.
    real damping = bend * dot_product(seen, level);
    effect = exp(damping) * seen;
    real inflation = 1 + bend * dot_product(effect, level);
    share = effect .* level / inflation;
    jacobian += sum(log(share)) - log(inflation) + log1p(damping)
                - dot_product(first, log(total) + log1p_exp(-raw_effect));

    vector[T] growth = 1 + response * (bend * effect);
    vector[T] powered = exp(rep_vector(power, T) .* log_sales);
    vector[T] r = (powered - 1) / power - log(growth) / bend;
    vector[T] Qr = ar_precision_times(r, rho);
    cross = B * Qr;
    squares = dot_product(r, Qr);

    for (e in 1 : E) {
      int c = tested[e];
      vector[T] change = response[:, c] - hill(untested[e] * mixture[:, c], shaped[c], shape[c]);
      vector[T] slope = measured[e] .* exp(log_sales) ./ (powered .* growth);
      predicted_lift[e] = sum(effect[c : c]) * dot_product(slope, change);
    }
    if (keep_fitted) {
      media = log(growth) / bend;
    }
  }
}
model {
  // Pooled returns are exponential around a typical return, itself InvGamma(3, 2) times the
  // prior's centre and integrated out. Together they seldom bring over 70% of sales.
  // A channel's own prior is lognormal.
  vector[C] ratio = share ./ expected_share;
  target += -(3 + sum(pooled)) * log(2 + dot_product(pooled, ratio));
  target += -pow(dot_product(pooled, share) / 0.5, 4);
  target += -dot_product(1 - pooled, log(ratio) + 0.5 * square(log(ratio) ./ return_sd));
  log_half_life ~ normal(half_life_prior[1], half_life_prior[2]);
  log_saturation ~ normal(saturation_prior[1], saturation_prior[2]);
  log_peak ~ normal(peak_prior[1], peak_prior[2]);
  log_shape ~ normal(shape_prior[1], shape_prior[2]);
  probit_power ~ std_normal();
  atanh_rho ~ normal(0.2, 0.5);
  log_noise_sd ~ normal(noise_prior[1], noise_prior[2]);
  log_amplitude ~ normal(amplitude_prior[1], amplitude_prior[2]);
  log_length ~ normal(length_prior[1], length_prior[2]);

  target += marginal_density(
    T, ar_gram(gram0, gram1, gram2, rho), cross, squares,
    weight_variances(fixed, frequency, fourier, cosines, exp(log_amplitude), exp(log_length)),
    exp(log_noise_sd));
  target += 0.5 * log1m(square(rho)) + (power - 1) * sum(log_sales);  // AR(1) start; Box-Cox
  lift ~ normal(predicted_lift, lift_sd);
}
generated quantities {
  vector[M] weights = weights_rng(regression_factor(
    ar_gram(gram0, gram1, gram2, rho), cross, squares,
    weight_variances(fixed, frequency, fourier, cosines, exp(log_amplitude), exp(log_length)),
    exp(log_noise_sd)), exp(log_noise_sd));
  vector[T * keep_fitted] fitted;  // sales without noise
  if (keep_fitted) {
    fitted = (1 + power * (basis * weights + media)) ^ inv(power);
  }
}

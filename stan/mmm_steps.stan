// mmm.stan, grown from a regression for the lesson "Build an MMM". It takes the same data, and
// `step` says how many parts are switched on. A parameter that is not yet used follows its prior.
// The lesson prints each paragraph below under the step that its first line names.
functions {
  #include functions/response.stan
  #include functions/waves.stan
}
data {
  int<lower=0, upper=8> step;     // 0 is the regression
  int<lower=1> T, C, L;           // weeks, channels and lags
  vector<lower=0>[T] sales;       // relative to their mean
  array[C] matrix[T, L] spend;    // now and at each lag, relative to typical spend
  vector<lower=0>[C] cost;        // each channel's mean spend, as a share of mean sales
  int<lower=0> X, F, H;           // intercept and controls; trend waves; season waves
  matrix[T, X + F + H] basis;     // all of those columns
  vector<lower=0>[X] control_sd;  // prior sd of the first X weights
  vector<lower=0>[F] frequency;   // of each trend wave
  real<lower=0> lowest, min_power, central_roi;          // as in mmm.stan
  array[2] vector[C] half_life_prior, saturation_prior;  // each prior: mean and sd of the log
  array[2] vector[2] amplitude_prior, length_prior;      // of trend and season
  array[2] real noise_prior;                             // of noise_sd
}
transformed data {
  matrix[T, X - 1] controls = basis[:, 2 : X];
  matrix[T, F] trend_waves = basis[:, X + 1 : X + F];
  matrix[T, H] season_waves = basis[:, X + F + 1 : X + F + H];
  // mmm.stan learns the amplitudes and length scales. Here they stay at their priors' medians.
  vector[X + F + H] sds = weight_sd(control_sd, frequency, H, exp(amplitude_prior[1]),
                                    exp(length_prior[1]));
  vector[F] trend_sd = sds[X + 1 : X + F];
  vector[H] season_sd = tail(sds, H);

  // Step 7: the bound in `vector<lower=least_roi>[C] roi`
  real least_roi = step >= 7 ? 0 : negative_infinity();

}
parameters {

  // Step 0: what we want to learn
  real intercept;                  // sales without advertising
  vector<lower=least_roi>[C] roi;  // each channel's return: sales per unit of spend
  real<lower=0> noise_sd;          // how far sales stray from the model

  // Step 1: a new parameter
  vector<lower=0>[C] half_life;  // weeks in which an effect halves

  // Step 2: a new parameter
  vector<lower=0>[C] saturation;  // carried-over spend that gives half the largest effect

  // Step 3: new parameters
  vector[X - 1] control_weights;

  // Step 4: new parameters
  vector<multiplier=season_sd>[H] season_weights;

  // Step 5: new parameters
  vector<multiplier=trend_sd>[F] trend_weights;

  // Step 6: a new parameter
  real atanh_rho;  // rho = tanh(atanh_rho) lies between -1 and 1

  // Step 7: a new parameter
  real<lower=0> typical_roi;  // of this business's channels

  // Step 8: a new parameter
  real<lower=min_power, upper=0.999> power;  // 0: advertising multiplies sales; 1: it adds to them

}
transformed parameters {
  vector[T] expected;
  {

    // Step 0: the baseline, and each channel's regressor
    vector[T] baseline = rep_vector(intercept, T);
    array[C] vector[T] response;
    for (c in 1 : C) response[c] = spend[c][:, 1];  // column 1 is this week's spend

    // Step 1: the regressor becomes carried-over spend
    if (step >= 1) {
      for (c in 1 : C) response[c] = carry_over(spend[c], half_life[c], 0);
    }

    // Step 2: the regressor is bent
    if (step >= 2) {
      for (c in 1 : C) response[c] = saturate(response[c], saturation[c], 1);
    }

    // Step 3: the baseline moves with the controls
    if (step >= 3) baseline += controls * control_weights;

    // Step 4: the baseline moves with the time of year
    if (step >= 4) baseline += season_waves * season_weights;

    // Step 5: the baseline drifts
    if (step >= 5) baseline += trend_waves * trend_weights;

    // Step 0: a channel brings its return times its cost, shared among the weeks by its regressor
    vector[T] media = zeros_vector(T);
    for (c in 1 : C) media += roi[c] * cost[c] / mean(response[c]) * response[c];
    expected = baseline + media;

    // Step 8: advertising is bent to suit the power
    if (step >= 8) {
      real bend = (1 - power) / lowest ^ power;
      real room = 1 - bend * dot_product(roi, cost);
      expected = baseline + log1p(bend / room * media) / bend;
    }

  }
}
model {

  // Step 0: wide priors
  intercept ~ normal(0, control_sd[1]);
  if (step < 7) roi ~ normal(0, 10);
  noise_sd ~ lognormal(noise_prior[1], noise_prior[2]);

  // Step 1: its prior
  half_life ~ lognormal(half_life_prior[1], half_life_prior[2]);

  // Step 2: its prior
  saturation ~ lognormal(saturation_prior[1], saturation_prior[2]);

  // Step 3: their prior
  control_weights ~ normal(0, control_sd[2 : X]);

  // Step 4: their prior, in which a quicker wave has a smaller sd
  season_weights ~ normal(0, season_sd);

  // Step 5: their prior, in which a quicker wave has a smaller sd
  trend_weights ~ normal(0, trend_sd);

  // Step 6: its prior
  atanh_rho ~ normal(0.2, 0.5);

  // Step 7: in place of the wide prior on return
  typical_roi ~ inv_gamma(3, 2 * central_roi);
  if (step >= 7) {
    roi ~ exponential(1 / typical_roi);
    target += -(dot_product(roi, cost) / 0.5) ^ 4;  // seldom over 70% of sales
  }

  // Step 0: the likelihood
  if (step < 6) sales ~ normal(expected, noise_sd);

  if (step >= 6) {

    // Step 6: what the likelihood describes
    vector[T] outcome = sales;

    // Step 8: the likelihood describes transformed sales
    if (step >= 8) {
      outcome = (sales ^ power - 1) / power;
      target += (power - 1) * sum(log(sales));  // so that every power is scored on sales themselves
    }

    // Step 6: in place of `sales ~ normal(expected, noise_sd)`
    real rho = tanh(atanh_rho);
    vector[T] lingering = rho * (outcome - expected);
    outcome[1] ~ normal(expected[1], noise_sd / sqrt(1 - rho ^ 2));
    outcome[2 : T] ~ normal(expected[2 : T] + lingering[1 : T - 1], noise_sd);

  }
}

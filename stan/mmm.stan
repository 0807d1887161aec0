// A marketing mix model: Box-Cox(sales) = baseline + advertising + noise that lingers.
// This is the specification. A fit runs mmm_fast.stan, which has the same posterior.
functions {
  #include functions/response.stan
  #include functions/waves.stan
  #include functions/noise.stan
}
data {
  int<lower=1> T, N, C, L;             // periods, those with sales, channels and lags
  array[N] int fitted;                 // which periods have sales
  vector<lower=0>[T] sales;            // relative to their mean
  array[C] matrix[T, L] spend;         // now and at each lag, relative to typical spend
  vector<lower=0>[C] cost;             // each channel's mean spend, as a share of mean sales
  int<lower=0> X, F, H;                // intercept and controls; trend waves; season waves
  matrix[T, X + F + H] basis;          // all of those columns: the baseline's regressors
  vector<lower=0>[X] control_sd;       // prior sd of the first X weights
  int<lower=0> V;                      // controls whose effect has a known sign
  matrix[T, V] signed;                 // each times that sign; in `basis` it is left at zero
  vector<lower=0>[V] signed_sd;        // prior scale of their weights
  vector<lower=0>[F] frequency;        // of each trend wave
  real<lower=0> lowest, min_power;     // a level below all sales; the least power allowed
  int<lower=0> P, D, S;                // how many channels are pooled, delayed and S-shaped
  array[P] int pooled;                 // the channels that share one prior on return
  array[C - P] int own;                // those with a prior of their own
  array[D] int delayed;                // those whose effect peaks after a delay
  array[S] int shaped;                 // those whose response may be S-shaped
  int<lower=0> W, J;                   // channels whose effect drifts; waves in each path
  array[W] int drifting;               // those channels
  matrix[T, J] drift_basis;            // a straight line, and waves that are ever smaller
  real<lower=0> central_roi;           // the centre of the shared prior on return
  array[2] vector[C - P] roi_prior;    // this and each prior below: mean and sd of the log
  array[2] vector[C] half_life_prior, saturation_prior;  // of every channel
  array[2] vector[D] peak_prior;       // of the delayed channels
  array[2] vector[S] shape_prior;      // of the S-shaped channels
  array[2] vector[2] amplitude_prior, length_prior;      // of trend and season
  array[2] real noise_prior;           // of noise_sd
  int<lower=0> E;                      // lift tests
  array[E] int tested;                 // the channel of each
  array[E] matrix[T, L] untested;      // its spend as it would have been without the test
  array[E] vector[T] measured;         // 1 in the periods in which lift was counted
  vector[E] lift, lift_sd;             // the sales that each test found; their standard errors
  int<lower=0, upper=1> prior_only;    // 1 ignores sales and tests, and samples the prior alone
}
parameters {
  vector<lower=0>[C] roi;              // return: sales per unit of spend, in an average period
  real<lower=0> typical_roi;           // among the pooled channels
  vector<lower=0>[C] half_life;        // periods in which an effect halves
  vector<lower=0>[C] saturation;       // carried-over spend that gives half the largest effect
  vector<lower=0>[D] peak;             // periods until the effect is largest
  vector<lower=0>[S] shape;            // above 1 is S-shaped
  vector<lower=0>[V] signed_weight;
  vector<lower=0>[W] drift_sd;         // about how far the log of an effect moves in a year
  matrix[J, W] drift;                  // the weights of its path's waves, in units of drift_sd
  real<lower=min_power, upper=0.999> power;  // 0: advertising multiplies sales; 1: it adds to them
  real atanh_rho;                      // rho is the share of the noise that lingers a period
  real<lower=0> noise_sd;              // of each period's fresh noise
  vector<lower=0>[2] amplitude, length_scale;  // how far and how slowly trend and season move
  vector<multiplier=stride(weight_sd(control_sd, frequency, H, amplitude, length_scale),
                           noise_prior[1], prior_only)>[X + F + H] weights;  // of the baseline
}
transformed parameters {
  real rho = tanh(atanh_rho);
  real bend = (1 - power) / lowest ^ power;  // keeps sales concave in spend, whatever the power
  real<lower=0> room = 1 - bend * dot_product(roi, cost);  // media cannot bring all of sales
}
model {
  typical_roi ~ inv_gamma(3, 2 * central_roi);
  roi[pooled] ~ exponential(1 / typical_roi);
  target += -(dot_product(roi[pooled], cost[pooled]) / 0.5) ^ 4;  // seldom over 70% of sales
  roi[own] ~ lognormal(roi_prior[1], roi_prior[2]);
  half_life ~ lognormal(half_life_prior[1], half_life_prior[2]);
  saturation ~ lognormal(saturation_prior[1], saturation_prior[2]);
  peak ~ lognormal(peak_prior[1], peak_prior[2]);
  shape ~ lognormal(shape_prior[1], shape_prior[2]);
  signed_weight ~ normal(0, signed_sd);
  drift_sd ~ exponential(1 / 0.4);     // most likely near zero, where the effect is constant
  to_vector(drift) ~ std_normal();
  power ~ uniform(min_power, 0.999);
  atanh_rho ~ normal(0.2, 0.5);
  noise_sd ~ lognormal(noise_prior[1], noise_prior[2]);
  amplitude ~ lognormal(amplitude_prior[1], amplitude_prior[2]);
  length_scale ~ lognormal(length_prior[1], length_prior[2]);
  weights ~ normal(0, weight_sd(control_sd, frequency, H, amplitude, length_scale));

  if (!prior_only) {
    vector[C] delay = zeros_vector(C), steepness = ones_vector(C), effect;
    delay[delayed] = peak + 0.5;
    steepness[shaped] = shape;
    matrix[T, C] response, path = rep_matrix(1, T, C);
    path[:, drifting] = exp(drift_basis * diag_post_multiply(drift, drift_sd));
    for (c in 1 : C) {
      vector[T] stock = carry_over(spend[c], half_life[c], delay[c]);
      response[:, c] = path[:, c] .* saturate(stock, saturation[c], steepness[c]);
      effect[c] = roi[c] * cost[c] / mean(response[:, c]) / room;  // sized to give this return
    }
    vector[T] media = response * effect;
    vector[T] expected = basis * weights + signed * signed_weight + log1p(bend * media) / bend;

    vector[T] box_cox_sales = (sales ^ power - 1) / power;
    box_cox_sales - expected ~ lingering(fitted, rho, noise_sd);
    target += (power - 1) * sum(log(sales[fitted]));  // scores every power on sales themselves

    for (e in 1 : E) {
      int c = tested[e];
      vector[T] stock = carry_over(untested[e], half_life[c], delay[c]);
      vector[T] without = path[:, c] .* saturate(stock, saturation[c], steepness[c]);
      vector[T] slope = sales ^ (1 - power) ./ (1 + bend * media);  // of sales, in media
      lift[e] ~ normal(effect[c] * sum(measured[e] .* slope .* (response[:, c] - without)),
                       lift_sd[e]);
    }
  }
}

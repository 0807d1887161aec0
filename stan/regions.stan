// The model of mmm.stan for several regions, with each channel's effect partially pooled.
// What the model leaves is split in two. Its mean over regions is the national model's noise. Each
// region's difference from that mean holds no national shock, and so no national confounder.
// Own priors on return and drift are as in mmm.stan, and left out here. A fit runs mmm_fast.stan.
functions {
  #include functions/response.stan
  #include functions/waves.stan
  #include functions/noise.stan
}
data {
  int<lower=1> T, N, R, C, L;          // periods, those with sales, regions, channels and lags
  array[N] int fitted;                 // which periods have sales in some region
  vector<lower=0>[R] population;       // as shares of the whole
  matrix<lower=0>[T, R] sales;         // per head, relative to the national mean
  matrix[T, R] observed;               // 1 where a region has sales
  array[C, R] matrix[T, L] spend;      // per head, now and at each lag, relative to typical spend
  vector<lower=0>[C] cost;             // each channel's mean spend, as a share of mean sales
  int<lower=0> X, F, H;                // national columns; trend waves; season waves
  matrix[T, X + F + H] basis;          // the regressors of the baseline that all regions share
  vector<lower=0>[X] control_sd;
  vector<lower=0>[F] frequency;
  int<lower=0> V;                      // controls that differ between regions
  array[V] matrix[T, R] controls;
  vector<lower=0>[V] regional_control_sd;
  int<lower=0> Y;                      // those whose effect differs between regions too
  array[Y] int sloped;
  vector<lower=0>[Y] slope_sd;         // by how much
  real<lower=0> lowest, min_power;
  int<lower=0> D, S, U;                // how many channels are delayed, S-shaped and regional
  array[D] int delayed;
  array[S] int shaped;
  array[U] int regional;               // the others are bought for the whole country
  vector<lower=0>[R] precision;        // of each region's own noise, relative to the others'
  cholesky_factor_cov[T] own_noise;    // a region's own level, trend, season and lingering noise
  int<lower=0> Z;                      // cells without sales, in periods that have some
  array[Z] int absent;                 // counted through one region after another
  matrix[Z, T * R] predictor;          // of what the model leaves in them, from the other cells
  real<lower=0> central_roi;
  array[2] vector[C] half_life_prior, saturation_prior;  // each prior: mean and sd of the log
  array[2] vector[D] peak_prior;
  array[2] vector[S] shape_prior;
  array[2] vector[2] amplitude_prior, length_prior;
  array[2] real noise_prior, regional_noise_prior;
  int<lower=0> E;                      // lift tests
  array[E] int tested;
  array[E, R] matrix[T, L] untested;
  array[E] matrix[T, R] measured;      // `population` where lift was counted
  vector[E] lift, lift_sd;
}
parameters {
  vector<lower=0>[C] roi;              // for the whole country
  real<lower=0> typical_roi;
  vector<lower=0>[C] half_life, saturation;  // every region has the same curves, per head
  vector<lower=0>[D] peak;
  vector<lower=0>[S] shape;
  vector[V] control_weight;
  matrix[R, Y] region_slope;           // how a region's weight differs, in units of slope_sd
  vector<lower=0>[U] regional_sd;      // 0 pools the regions fully; a large one not at all
  matrix[R, U] region_effect;          // the log of a region's multiplier, in units of regional_sd
  real<lower=min_power, upper=0.999> power;
  real atanh_rho;
  real<lower=0> noise_sd;              // of the national shocks
  real<lower=0> regional_noise_sd;     // of the own noise of a region with a precision of 1
  vector<lower=0>[2] amplitude, length_scale;
  vector<multiplier=stride(weight_sd(control_sd, frequency, H, amplitude, length_scale),
                           noise_prior[1], 0)>[X + F + H] weights;
}
transformed parameters {
  real rho = tanh(atanh_rho);
  real bend = (1 - power) / lowest ^ power;
  real<lower=0> room = 1 - bend * dot_product(roi, cost);
}
model {
  typical_roi ~ inv_gamma(3, 2 * central_roi);
  roi ~ exponential(1 / typical_roi);
  target += -(dot_product(roi, cost) / 0.5) ^ 4;
  half_life ~ lognormal(half_life_prior[1], half_life_prior[2]);
  saturation ~ lognormal(saturation_prior[1], saturation_prior[2]);
  peak ~ lognormal(peak_prior[1], peak_prior[2]);
  shape ~ lognormal(shape_prior[1], shape_prior[2]);
  control_weight ~ normal(0, regional_control_sd);
  to_vector(region_slope) ~ std_normal();
  regional_sd ~ lognormal(log(0.25), 0.75);  // partial pooling: the data say how alike regions are
  to_vector(region_effect) ~ std_normal();
  power ~ uniform(min_power, 0.999);
  atanh_rho ~ normal(0.2, 0.5);
  noise_sd ~ lognormal(noise_prior[1], noise_prior[2]);
  regional_noise_sd ~ lognormal(regional_noise_prior[1], regional_noise_prior[2]);
  amplitude ~ lognormal(amplitude_prior[1], amplitude_prior[2]);
  length_scale ~ lognormal(length_prior[1], length_prior[2]);
  weights ~ normal(0, weight_sd(control_sd, frequency, H, amplitude, length_scale));

  vector[C] delay = zeros_vector(C), steepness = ones_vector(C);
  delay[delayed] = peak + 0.5;
  steepness[shaped] = shape;
  matrix[R, C] effect = rep_matrix(1, R, C);
  effect[:, regional] = exp(diag_post_multiply(region_effect, regional_sd));
  array[C] matrix[T, R] response;
  matrix[T, R] media = rep_matrix(0, T, R);
  for (c in 1 : C) {
    for (g in 1 : R) {
      vector[T] stock = carry_over(spend[c, g], half_life[c], delay[c]);
      response[c, :, g] = saturate(stock, saturation[c], steepness[c]);
    }
    real level = mean(response[c] * (population .* effect[:, c]));
    effect[:, c] *= roi[c] * cost[c] / level / room;  // sized to give this national return
    media += diag_post_multiply(response[c], effect[:, c]);
  }

  matrix[T, R] left = (sales .^ power - 1) / power - log1p(bend * media) / bend;
  matrix[R, V] slopes = rep_matrix(0, R, V);
  slopes[:, sloped] = diag_post_multiply(region_slope, slope_sd);
  for (v in 1 : V) {
    vector[R] own = slopes[:, v] - dot_product(population, slopes[:, v]);
    left -= diag_post_multiply(controls[v], control_weight[v] + own);
  }
  vector[T * R] cells = to_vector(left);
  cells[absent] = predictor * cells;
  left = to_matrix(cells, T, R);
  target += (power - 1) * sum(observed .* log(sales));

  // The mean over regions, in which a quiet region counts for more.
  vector[T] national = left * precision / sum(precision);
  national - basis * weights ~ lingering(fitted, rho, noise_sd);

  // The differences from it. They have one free value for each cell with sales, less the means.
  for (g in 1 : R) {
    vector[T] standard = mdivide_left_tri_low(own_noise, left[:, g] - national);
    target += -0.5 * precision[g] * dot_self(standard / regional_noise_sd);
  }
  target += -(sum(observed) - N) * log(regional_noise_sd);

  for (e in 1 : E) {
    int c = tested[e];
    matrix[T, R] change = response[c];
    for (g in 1 : R) {
      vector[T] stock = carry_over(untested[e, g], half_life[c], delay[c]);
      change[:, g] -= saturate(stock, saturation[c], steepness[c]);
    }
    matrix[T, R] slope = sales .^ (1 - power) ./ (1 + bend * media);
    lift[e] ~ normal(sum((measured[e] .* slope .* change) * effect[:, c]), lift_sd[e]);
  }
}

// The posterior of mmm.stan and of regions.stan, rearranged for speed. Read those programs first,
// and change them first: the tests hold this one to them. Their roi * cost is `share` here.
// The baseline's weights and the typical return are integrated out. Every parameter is declared
// unbounded, and `core` is turned and scaled so that its posterior is nearly a standard normal.
functions {
  #include functions/kernels.stan
  #include functions/marginal.stan
  #include functions/media.stan
  #include functions/lingering.stan
  #include functions/differences.stan
}
data {
  int<lower=4> T;                          // periods
  int<lower=1> R;                          // regions
  vector<lower=0>[R] population;           // as shares of the whole
  matrix[T, R] log_sales;                  // the outcome, per head
  matrix[T, R] observed;                   // 1 in the cells whose sales are fitted
  real<lower=0> lowest;                    // a level below every ordinary period's sales
  real<lower=0, upper=1> min_power;        // near 0; near 1 to insist on additive sales
  int<lower=1> Q;                          // runs of periods with sales
  array[Q] int first_of_run;
  array[Q] int last_before_run;            // for the first run, its own first period
  vector[T - 1] follows;                   // 1 where a period and the next both have sales

  int<lower=1> C;                          // channels
  int<lower=1> L;                          // lags
  array[C] matrix[T + L - 1, R] spend;     // per head, from L - 1 periods before the first
  int<lower=1> K;                          // patterns, from which curves of lag weights are mixed
  matrix[K, L] patterns;
  array[C] int first_pattern, widths;      // each channel's own rows, which are orthonormal
  int<lower=0> D;                          // channels with a delayed peak
  matrix[C, D] delayed;                    // 1 where channel c is the d-th of them
  int<lower=0> S;                          // channels with an S-shaped response
  array[C] int<lower=0, upper=S> shaped;   // a channel's place among them, or 0
  int<lower=0> W, J;                       // channels whose effect drifts; waves in each path
  matrix[W, C] drifting;                   // 1 where channel c is the w-th of them
  matrix[T, J] drift_basis;
  int<lower=0> U;                          // channels whose effect differs between regions
  matrix[U, C] regional;                   // 1 where channel c is the u-th of them

  int<lower=1> X;                          // intercept, controls and calendar columns
  int<lower=1> F;                          // trend functions
  int<lower=0> H;                          // cycle functions
  int<lower=1> G;                          // points at which the periodic kernel is evaluated
  matrix[T, X + F + H] basis;              // all of those columns
  vector[X] fixed;                         // prior variances of the first X weights
  vector[F] frequency;                     // of each trend function
  matrix[H, G] fourier;                    // from kernel values to harmonics
  vector[G] cosines;                       // of the G points
  int<lower=0> V;                          // controls that have a fixed sign, or differ by region
  array[V] int apart;                      // their columns in `basis`, which hold zeros
  array[V] matrix[T, R] controls;
  vector[V] signs;                         // 1, -1, or 0 for either
  int<lower=0> Y;                          // those whose effect differs between regions
  array[Y] int sloped;                     // their places among the V
  vector<lower=0>[Y] slope_sd;             // by how much

  vector<lower=0>[R] precision;            // of each region's own noise, relative to the others'
  real regional_rho;                       // that noise's autocorrelation
  int<lower=0> O;                          // columns in a region's own baseline
  matrix[T, O] explained;                  // see `differences.stan`
  int<lower=0> Z;                          // cells with no sales, in periods that have some
  array[Z] int absent;                     // counted through one region after another

  int<lower=0> E;                          // lift tests
  array[E] int<lower=1, upper=C> tested;   // the channel of each
  array[E] matrix[T + L - 1, R] untested;  // its spend as it would have been without the test
  array[E] matrix[T, R] measured;          // `population` in the cells in which lift was counted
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
  array[2] real noise_prior, regional_noise_prior;

  // These change the speed, and not the answer.
  vector<lower=0>[C] unit;                 // scale of raw_effect
  vector<lower=0, upper=1>[C] pinned;      // 1 where a test or a prior says more than the data
  matrix[C, C] together;                   // 1 for each pair in a group that moves as one
  vector<lower=0, upper=1>[C] first;       // 1 for the first channel of each such group
  matrix[J, W] drift_information;          // about how precisely the data give each value, for a
  matrix[R, U] regional_information;       // channel whose ups and downs have a size of 1
  int N;                                   // the length of `core`
  vector[N] centre;
  matrix[N, N] factor;
  int<lower=0, upper=1> keep_fitted;       // 1 writes out every period's fitted sales
}
transformed data {
  int M = X + F + H;
  int P = R > 1;                           // 1 for a panel
  // Where each part of `raw` ends, in the order in which they are taken from it.
  array[13] int ends = cumulative_sum({C, C, C, D, S, 3, 2, 2, V, W, J * W, P, R * Y});
  vector[L] lag = linspaced_vector(L, 0, L - 1);
  row_vector[T] over_time = rep_row_vector(1.0 / T, T);
  array[C, R] matrix[T, max(widths)] lagged;
  array[E, R] matrix[T, max(widths)] lagged_untested;
  for (c in 1 : C) {
    matrix[widths[c], L] own = block(patterns, first_pattern[c], 1, widths[c], L);
    for (g in 1 : R) {
      lagged[c, g, : , 1 : widths[c]] = convolved(spend[c, : , g], own);
      for (e in 1 : E) {
        if (tested[e] == c) {
          lagged_untested[e, g, : , 1 : widths[c]] = convolved(untested[e, : , g], own);
        }
      }
    }
  }
  matrix[M, T] B = basis';
  matrix[M, T - 1] later = diag_post_multiply(B[ : , 2 : T], follows);
  matrix[M, T - 1] earlier = diag_post_multiply(B[ : , 1 : T - 1], follows);
  matrix[M, M] gram0 = tcrossprod(later);
  matrix[M, M] gram1 = later * earlier' + earlier * later';
  matrix[M, M] gram2 = tcrossprod(earlier);
  matrix[M, Q] starts = B[ : , first_of_run], stops = B[ : , last_before_run];
  matrix[Q, 3] gaps = gap_table(first_of_run, last_before_run);
  int periods = to_int(sum(follows)) + Q;
  real log_sales_sum = sum(observed .* log_sales);
  real contrasts = sum(observed) - periods;
  real control_unit = exp(P ? regional_noise_prior[1] : noise_prior[1]) / sqrt(T * R);
  vector[R] mean_weights = precision / sum(precision);
  array[T * R] int place = rep_array(Z + 1, T * R);  // among the absent cells, or after them
  for (z in 1 : Z) {
    place[absent[z]] = z;
  }
  matrix[Z + 1, Z] filling = append_row(
    filling_matrix(absent, precision, regional_rho, explained), zeros_row_vector(Z));
}
parameters {
  vector[N] core;
  vector[U] log_regional_sd;       // of the log of a channel's effect, between regions
  matrix[R, U] raw_multiplier;     // of its effect in each
}
transformed parameters {
  vector[N] raw = centre + factor * core;
  vector[D] log_peak = raw[ends[3] + 1 : ends[4]];        // in periods
  vector[S] log_shape = raw[ends[4] + 1 : ends[5]];       // of an S-shaped curve
  real power = min_power + (0.999 - min_power) * Phi(raw[ends[5] + 1]);
  real rho = tanh(raw[ends[5] + 2]);                      // autocorrelation of the noise
  real log_noise_sd = raw[ends[6]];                       // of its innovations
  vector[2] log_amplitude = raw[ends[6] + 1 : ends[7]];   // of trend and cycle
  vector[2] log_length = raw[ends[7] + 1 : ends[8]];
  vector[W] log_drift_sd = raw[ends[9] + 1 : ends[10]];
  vector[P] log_regional_noise = raw[ends[11] + 1 : ends[12]];
  vector[V] control_weight;
  matrix[R, Y] slopes;             // each region's weight, less that
  matrix[J, W] drift;              // the weights of each path's waves
  matrix[R, U] log_multiplier;
  vector[C] log_half_life;         // in periods
  vector[C] log_saturation;        // carried-over spend that gives half the largest effect
  vector[C] effect;                // a channel's response at full saturation
  vector[C] share;                 // of sales that it brings
  vector[M] cross;                 // B' Q r, for the national residual r that the media leave
  real squares;                    // r' Q r
  matrix[O, R] regional_cross;     // the like for each region's difference from r
  real regional_squares = 0;
  vector[E] predicted_lift;        // for each test
  vector[T * keep_fitted] media;   // the channels' part of the first region's transformed sales
  if (V) {
    vector[V] x = raw[ends[8] + 1 : ends[9]];
    control_weight = control_unit * ((1 - abs(signs)) .* x + signs .* log1p_exp(x));
    jacobian += -dot_product(abs(signs), log1p_exp(-x));
  }
  {
    // Of channels that move as one, the data see only the total effect and the average curve.
    // The first one's raw values stand for those, and the others' for how each differs from it.
    vector[C] raw_effect = raw[1 : C];
    vector[C] total = together * (first .* log1p_exp(raw_effect));
    vector[C] odds = exp((1 - first) .* raw_effect);
    vector[C] split = odds ./ (together * odds);
    log_half_life = around_average(raw[C + 1 : ends[2]], split, together, first);
    log_saturation = around_average(raw[ends[2] + 1 : ends[3]], split, together, first);
    vector[C] swing = unit .* total .* split;

    if (W) {
      matrix[J, W] step = strides(log_drift_sd, drift_information, drifting * swing);
      for (w in 1 : W) {
        drift[ : , w] = step[ : , w] .* raw[ends[10] + (w - 1) * J + 1 : ends[10] + w * J];
      }
      jacobian += sum(log(step));
    }
    if (U) {
      // The multipliers' mean makes no difference to sales, so it moves on the prior's scale.
      matrix[R, U] step = strides(log_regional_sd, regional_information, regional * swing);
      matrix[R, U] moved = step .* raw_multiplier;
      row_vector[U] stretch = exp(log_regional_sd)' ./ (rep_row_vector(1.0 / R, R) * step);
      log_multiplier = moved
                       + rep_matrix((rep_row_vector(1.0 / R, R) * moved) .* (stretch - 1), R);
      jacobian += sum(log(step)) + sum(log(stretch));
    }

    // The bend cancels the upward curve of Box-Cox, so sales are concave in spend in every draw.
    real bend = (1 - power) / lowest ^ power;
    matrix[K, C] mixture = diag_post_multiply(
      patterns * lag_weights(lag, exp(log_half_life), delayed * (exp(log_peak) + 0.5)),
      exp(-log_saturation));
    matrix[T * (W > 0), C] path;
    if (W) {
      path = exp(drift_basis * drift * drifting);
    }
    array[R] matrix[T, C] response;
    matrix[R, C] means, mean_squares;
    for (g in 1 : R) {
      matrix[T, C] stock;
      for (c in 1 : C) {
        stock[ : , c] = steepened(
          lagged[c, g, : , 1 : widths[c]]
          * mixture[first_pattern[c] : first_pattern[c] + widths[c] - 1, c], log_shape, shaped[c]);
      }
      matrix[T, C] curves = 1 - inv(1 + stock);
      if (W) {
        curves = curves .* path;
      }
      means[g] = over_time * curves;
      mean_squares[g] = over_time * square(curves);
      response[g] = curves;
    }
    matrix[R, C] boost = exp(log_multiplier * regional);

    // Data see a response's spread, not its level. Sampling on that scale removes the ridge
    // between effect and saturation; the Jacobian then leaves the prior on `share` as stated.
    vector[C] level = (population' * (boost .* means))';
    vector[C] spread = sqrt(
      population' * (square(boost) .* (mean_squares - 0.99 * square(means))))';
    vector[C] scale = (1 - pinned) .* spread + pinned .* level;
    vector[C] seen = swing ./ scale;
    // The bend damps every effect by `inflation`. Undoing most of that here removes a funnel
    // between the effects and the power.
    real damping = bend * dot_product(seen, level);
    effect = exp(damping) * seen;
    real inflation = 1 + bend * dot_product(effect, level);
    share = effect .* level / inflation;
    jacobian += sum(log(share)) - log(inflation) + log1p(damping)
                - dot_product(first, log(total) + log1p_exp(-raw_effect));

    matrix[C, R] bent = diag_pre_multiply(bend * effect, boost');
    matrix[T, R] lifted;
    for (g in 1 : R) {
      lifted[ : , g] = response[g] * bent[ : , g];
    }
    matrix[T, R] growth = 1 + lifted;
    matrix[T, R] powered = exp(rep_matrix(power, T, R) .* log_sales);
    matrix[T, R] left = (powered - 1) / power - log(growth) / bend;
    matrix[V, R] own_weights = rep_matrix(control_weight, R);
    for (y in 1 : Y) {
      vector[R] x = slope_sd[y] * raw[ends[12] + (y - 1) * R + 1 : ends[12] + y * R];
      slopes[ : , y] = x - dot_product(population, x);
      own_weights[sloped[y]] += slopes[ : , y]';
    }
    for (v in 1 : V) {
      left -= diag_post_multiply(controls[v], own_weights[v]);
    }
    if (Z) {  // an absent cell takes the value that the others predict for it
      vector[Z + 1] excess = filling * to_vector(
        differences_precision_times(left, precision, regional_rho, explained))[absent];
      for (g in 1 : R) {
        left[ : , g] -= excess[place[(g - 1) * T + 1 : g * T]];
      }
    }
    vector[T] r = left * mean_weights;
    if (P) {
      matrix[T, R] differences = left - rep_matrix(r, R);
      regional_cross = explained' * differences;
      regional_squares = ar_squares(differences, regional_rho, precision)
                         - sum(square(regional_cross) * precision);
    }

    // Fresh noise in each period that follows another, and then in the first of each run.
    vector[T - 1] fresh = follows .* (r[2 : T] - rho * r[1 : T - 1]);
    vector[Q] link = links(rho, gaps);
    vector[Q] jump = r[first_of_run] - link .* r[last_before_run];
    vector[Q] weighed = (1 - square(rho)) * jump ./ (1 - square(link));
    cross = later * fresh - rho * (earlier * fresh) + starts * weighed - stops * (link .* weighed);
    squares = dot_self(fresh) + dot_product(jump, weighed);

    for (e in 1 : E) {
      int c = tested[e];
      matrix[T, R] change;
      for (g in 1 : R) {
        vector[T] without = 1 - inv(1 + steepened(
          lagged_untested[e, g, : , 1 : widths[c]]
          * mixture[first_pattern[c] : first_pattern[c] + widths[c] - 1, c], log_shape, shaped[c]));
        if (W) {
          without = without .* path[ : , c];
        }
        change[ : , g] = response[g, : , c] - without;
      }
      matrix[T, R] slope = measured[e] .* exp(log_sales) ./ (powered .* growth);
      predicted_lift[e] = sum((slope .* change) * bent[c]') / bend;
    }
    if (keep_fitted) {
      media = log(growth[ : , 1]) / bend;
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
  raw[ends[5] + 1] ~ std_normal();      // so the power is uniform
  raw[ends[5] + 2] ~ normal(0.2, 0.5);  // atanh(rho)
  log_noise_sd ~ normal(noise_prior[1], noise_prior[2]);
  log_amplitude ~ normal(amplitude_prior[1], amplitude_prior[2]);
  log_length ~ normal(length_prior[1], length_prior[2]);
  if (V) {
    control_weight ~ normal(0, sqrt(fixed[apart]));
  }
  if (W) {
    target += sum(log_drift_sd - exp(log_drift_sd) / 0.4) + scattered(drift, log_drift_sd);
  }
  if (U) {
    log_regional_sd ~ normal(log(0.25), 0.75);
    target += scattered(log_multiplier, log_regional_sd);
  }
  if (P) {
    raw[ends[12] + 1 : ends[13]] ~ std_normal();
    log_regional_noise ~ normal(regional_noise_prior[1], regional_noise_prior[2]);
    target += -0.5 * regional_squares * exp(-2 * sum(log_regional_noise))
              - contrasts * sum(log_regional_noise);
  }

  vector[Q] link = links(rho, gaps);
  target += marginal_density(
    periods, ar_gram(gram0, gram1, gram2, starts, stops, rho, link), cross, squares,
    weight_variances(fixed, frequency, fourier, cosines, exp(log_amplitude), exp(log_length)),
    exp(log_noise_sd));
  target += 0.5 * (Q * log1m(square(rho)) - sum(log1m(square(link))));  // the start of each run
  target += (power - 1) * log_sales_sum;  // Box-Cox
  lift ~ normal(predicted_lift, lift_sd);
}
generated quantities {
  vector[M] weights = weights_rng(regression_factor(
    ar_gram(gram0, gram1, gram2, starts, stops, rho, links(rho, gaps)),
    cross, squares,
    weight_variances(fixed, frequency, fourier, cosines, exp(log_amplitude), exp(log_length)),
    exp(log_noise_sd)), exp(log_noise_sd));
  weights[apart] = control_weight;
  vector[T * keep_fitted] fitted;  // the first region's sales without noise or its own baseline
  if (keep_fitted) {
    vector[T] baseline = basis * weights;
    for (v in 1 : V) {
      baseline += controls[v, : , 1] * sum(weights[apart[v] : apart[v]]);
    }
    fitted = (1 + power * (baseline + media)) ^ inv(power);
  }
}

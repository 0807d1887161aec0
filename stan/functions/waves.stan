// The prior sd of each baseline weight: controls, trend waves, then H season waves. The quicker a
// wave, the smaller its sd, so the waves add up to a smooth curve: a Gaussian process
// (Riutort-Mayol et al. 2023). Amplitudes and length scales are the trend's, then the season's.
vector weight_sd(data vector control_sd, data vector frequency, int H, vector amplitude,
                 vector length_scale) {
  // A squared-exponential kernel.
  vector[rows(frequency)] trend = square(amplitude[1]) * sqrt(2 * pi()) * length_scale[1]
                                  * exp(-0.5 * square(length_scale[1] * frequency));
  // A periodic kernel. The cosine and the sine that repeat j times a year share a variance.
  real sharpness = inv_square(length_scale[2]);
  vector[H %/% 2] season;
  for (j in 1 : H %/% 2) {
    season[j] = 2 * square(amplitude[2])
                * exp(log_modified_bessel_first_kind(j, sharpness) - sharpness);
  }
  // The 1e-12 keeps the quickest waves' sd above zero.
  return sqrt(1e-12 + append_row(append_row(square(control_sd), trend),
                                 append_row(season, season)));
}

// A good unit for the sampler's moves in each weight: about its prior sd, or about the noise's
// size where that is smaller. As a `multiplier`, it changes the speed and not the posterior.
vector stride(vector prior_sd, data real log_noise_sd, int prior_only) {
  if (prior_only) {
    return prior_sd;
  }
  return inv_sqrt(inv_square(prior_sd) + exp(-2 * log_noise_sd));
}

// Prior variances of the basis weights that stand for a Gaussian process
// (Riutort-Mayol et al. 2023). The 1e-12 keeps unused weights from dividing by zero.

// The variances in the order of the basis: fixed-variance columns, trend, cycle.
// Amplitudes and length scales come in pairs: the trend's, then the cycle's.
vector weight_variances(data vector fixed, data vector frequency, data matrix fourier,
                        data vector cosines, vector amplitude, vector length_scale) {
  int X = rows(fixed);
  int F = rows(frequency);
  vector[X + F + rows(fourier)] variances;
  variances[1 : X] = fixed;

  // Squared-exponential kernel: its spectral density at each basis function's frequency.
  variances[X + 1 : X + F] = square(amplitude[1]) * sqrt(2 * pi()) * length_scale[1]
    * exp(-0.5 * square(rep_vector(length_scale[1], F) .* frequency));

  // Periodic kernel: harmonic j has variance 2 I_j(1 / l^2) exp(-1 / l^2), I being a Bessel
  // function. Those are the kernel's Fourier coefficients, so one product gives them all.
  if (rows(fourier) > 0) {
    variances[X + F + 1 : ] = square(amplitude[2]) * (fourier
      * exp(rep_vector(inv_square(length_scale[2]), rows(cosines)) .* (cosines - 1)));
  }
  return variances + 1e-12;
}

// AR(1) noise, seen in the periods `fitted`. Across a gap it fades, and fresh noise adds up.
real lingering_lpdf(vector residual, array[] int fitted, real rho, real noise_sd) {
  int N = size(fitted);
  vector[N] link = zeros_vector(N), before = zeros_vector(N);
  for (n in 2 : N) {
    link[n] = rho ^ (fitted[n] - fitted[n - 1]);
    before[n] = residual[fitted[n - 1]];
  }
  return normal_lpdf(residual[fitted] | link .* before,
                     noise_sd * sqrt((1 - square(link)) / (1 - square(rho))));
}

// Share of each channel's spend (columns) that acts 0, 1, 2, ... periods later (rows).
// A delay of 0 gives geometric decay; otherwise the effect peaks at lag delay - 0.5.
matrix lag_weights(data vector lag, vector half_life, vector delay) {
  vector[rows(half_life)] rate = log2() * inv(half_life);
  matrix[rows(lag), rows(rate)] w = exp(log(lag + 0.5) * (rate .* delay)' - lag * rate');
  return diag_post_multiply(w, inv(ones_row_vector(rows(lag)) * w));
}

// Diminishing returns: 0 at no spend, one half at stock = 1, and never above 1.
// A shape above 1 makes the curve S-shaped.
vector hill(vector stock, int s_shaped, real shape) {
  vector[rows(stock)] x = stock;
  if (s_shaped) {
    x = exp(0.5 * shape * log(square(stock) + 1e-12));
  }
  return 1 - inv(1 + x);
}

// Each channel's value, given its group's average (weighted by `split`) in the first channel's
// place and differences from that channel in the others. The map's Jacobian is 1.
vector around_average(vector raw, vector split, data matrix together, data vector first) {
  vector[rows(raw)] difference = (1 - first) .* raw;
  return difference + together * (first .* raw - split .* difference);
}

// The inverse covariance of AR(1) noise with unit innovations, times r.
vector ar_precision_times(vector r, real rho) {
  int T = rows(r);
  vector[T] product = (1 + square(rho)) * r;
  product[2 : T] -= rho * r[1 : T - 1];
  product[1 : T - 1] -= rho * r[2 : T];
  product[1 : 1] -= square(rho) * r[1 : 1];
  product[T : T] -= square(rho) * r[T : T];
  return product;
}

// B' Q B for the same noise: a quadratic in rho of three fixed matrices.
matrix ar_gram(data matrix gram0, data matrix gram1, data matrix gram2, real rho) {
  matrix[rows(gram0), rows(gram0)] rhos = rep_matrix(rho, rows(gram0), rows(gram0));
  return gram0 + rhos .* (rhos .* gram2 - gram1);
}

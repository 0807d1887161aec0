// Share of each channel's spend (columns) that acts 0, 1, 2, ... periods later (rows).
// A delay of 0 gives geometric decay; otherwise the effect peaks at lag delay - 0.5.
matrix lag_weights(data vector lag, vector half_life, vector delay) {
  vector[rows(half_life)] rate = log2() * inv(half_life);
  matrix[rows(lag), rows(rate)] w = exp(log(lag + 0.5) * (rate .* delay)' - lag * rate');
  return diag_post_multiply(w, inv(ones_row_vector(rows(lag)) * w));
}

// Carried-over spend raised to the s-th shape, which makes a Hill curve S-shaped. 0 means none.
vector steepened(vector stock, vector log_shape, int s) {
  vector[rows(stock)] x = stock;
  if (s) {
    x = exp(0.5 * exp(sum(log_shape[s : s])) * log(square(x) + 1e-12));
  }
  return x;
}

// Each channel's value, given its group's average (weighted by `split`) in the first channel's
// place and differences from that channel in the others. The map's Jacobian is 1.
vector around_average(vector raw, vector split, data matrix together, data vector first) {
  vector[rows(raw)] difference = (1 - first) .* raw;
  return difference + together * (first .* raw - split .* difference);
}

// Period × pattern: spend, which starts with its earlier periods, under each pattern of lags.
matrix convolved(data vector spend, data matrix patterns) {
  int L = cols(patterns), T = rows(spend) - L + 1;
  matrix[T, L] history;
  for (l in 1 : L) {
    history[ : , l] = segment(spend, L - l + 1, T);
  }
  return history * patterns';
}

// The log density of columns of normal values around zero, each with its own sd.
real scattered(matrix values, vector log_sd) {
  return -0.5 * sum(square(values) * exp(-2 * log_sd)) - rows(values) * sum(log_sd);
}

// About the posterior sd of each such value: the prior's, or the data's where that is smaller.
// Sampling in these units avoids the funnel, however much the data say.
matrix strides(vector log_sd, data matrix information, vector swing) {
  return inv_sqrt(rep_matrix(exp(-2 * log_sd)', rows(information))
                  + diag_post_multiply(information, square(swing)));
}

// Each region's difference from the mean over regions is AR(1) noise plus a baseline of its own.
// With that baseline integrated out, a difference's inverse covariance is the noise's, less
// explained * explained', and all times the region's precision.

// The weighted sum over columns of x' Q x, for Q the inverse covariance of AR(1) noise with unit
// innovations.
real ar_squares(matrix x, data real rho, data vector precision) {
  int T = rows(x);
  return sum(square(x[2 : T] - rho * x[1 : T - 1]) * precision)
         + (1 - square(rho)) * sum(square(x[1 : 1]) * precision);
}

// The inverse covariance of one region's series, times each column of x.
matrix series_precision_times(matrix x, data real rho, data matrix explained) {
  int T = rows(x);
  matrix[T - 1, cols(x)] fresh = x[2 : T] - rho * x[1 : T - 1];
  matrix[T, cols(x)] product = (1 - square(rho)) * x;
  product[2 : T] = fresh;
  product[1 : T - 1] -= rho * fresh;
  return product - explained * (explained' * x);
}

// Half the gradient of the differences' sum of squares, in every cell of the residuals x.
matrix differences_precision_times(matrix x, data vector precision, data real rho,
                                   data matrix explained) {
  matrix[rows(x), cols(x)] differences = x - rep_matrix(x * (precision / sum(precision)), cols(x));
  return diag_post_multiply(series_precision_times(differences, rho, explained), precision);
}

// From that gradient in the absent cells, to the change in them that makes the sum least.
matrix filling_matrix(array[] int absent, data vector precision, data real rho,
                      data matrix explained) {
  int T = rows(explained), Z = size(absent);
  if (Z == 0) {
    return rep_matrix(0, 0, 0);
  }
  array[Z] int period, region;
  for (z in 1 : Z) {
    period[z] = (absent[z] - 1) % T + 1;
    region[z] = (absent[z] - 1) %/% T + 1;
  }
  matrix[Z, Z] curvature =
    series_precision_times(identity_matrix(T), rho, explained)[period, period]
    .* (diag_matrix(precision) - precision * precision' / sum(precision))[region, region];
  return chol2inv(cholesky_decompose(0.5 * (curvature + curvature')));
}

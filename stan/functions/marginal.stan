// Linear regression r = B w + noise, with independent normal priors on w, and w integrated out.
// The data enter only through gram = B'B, cross = B'r and squares = r'r.

// One Cholesky factor holds the whole regression. Its first M rows factor the weights'
// posterior precision; its last diagonal entry is the root of what they leave unexplained.
matrix regression_factor(matrix gram, vector cross, real squares, vector variances,
                         real noise_sd) {
  int M = rows(gram);
  matrix[M + 1, M + 1] products;
  products[1 : M, 1 : M] = gram + diag_pre_multiply(square(noise_sd) * inv(variances),
                                                    identity_matrix(M));
  products[1 : M, M + 1] = cross;
  products[M + 1, 1 : M] = cross';
  products[M + 1, M + 1] = squares;
  return cholesky_decompose(products);
}

// Log density of the n values of r, whatever w is.
real marginal_density(int n, matrix gram, vector cross, real squares, vector variances,
                      real noise_sd) {
  int M = rows(gram);
  vector[M + 1] pivots = diagonal(regression_factor(gram, cross, squares, variances, noise_sd));
  return -0.5 * (n * log(2 * pi()) + square(pivots[M + 1] / noise_sd) + sum(log(variances)))
         - (n - M) * log(noise_sd) - sum(log(pivots[1 : M]));
}

// One draw of w from its exact normal posterior, given the factor.
vector weights_rng(matrix factor, real noise_sd) {
  int M = rows(factor) - 1;
  row_vector[M] shocks = to_row_vector(normal_rng(zeros_vector(M), noise_sd));
  return mdivide_right_tri_low(factor[M + 1, 1 : M] + shocks, factor[1 : M, 1 : M])';
}

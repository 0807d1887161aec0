// AR(1) noise over runs of periods with sales. Across a gap it goes on fading unseen.

// For each run, the steps since the last one ended: half of them, then 1 if they are odd, then 1
// if they are even. The first run, with nothing before it, has only zeros.
matrix gap_table(array[] int first_of_run, array[] int last_before_run) {
  matrix[size(first_of_run), 3] gaps = rep_matrix(0, size(first_of_run), 3);
  for (q in 2 : size(first_of_run)) {
    int steps = first_of_run[q] - last_before_run[q];
    gaps[q] = [steps %/% 2, steps % 2, 1 - steps % 2];
  }
  return gaps;
}

// The share of the noise that is left at the start of each run: rho, which may be negative, to
// the power of those steps.
vector links(real rho, data matrix gaps) {
  vector[rows(gaps)] rhos = rep_vector(rho, rows(gaps));
  return exp(gaps[ : , 1] .* log(square(rhos) + 1e-300)) .* (gaps[ : , 2] .* rhos + gaps[ : , 3]);
}

// B' Q B, for Q the noise's inverse covariance with unit innovations. Periods that follow another
// give a quadratic in rho of three fixed matrices, and each start of a run one more term.
matrix ar_gram(data matrix gram0, data matrix gram1, data matrix gram2, data matrix starts,
               data matrix stops, real rho, vector link) {
  matrix[rows(gram0), rows(gram0)] rhos = rep_matrix(rho, rows(gram0), rows(gram0));
  matrix[rows(starts), cols(starts)] jumps = diag_post_multiply(
    starts - diag_post_multiply(stops, link), sqrt((1 - square(rho)) ./ (1 - square(link))));
  return gram0 + rhos .* (rhos .* gram2 - gram1) + tcrossprod(jumps);
}

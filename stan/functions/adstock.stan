// Geometric ad-stock: a[t] = x[t] + decay * a[t - 1], starting from zero.
vector adstock(data vector x, real decay) {
  vector[rows(x)] a;
  a[1] = x[1];
  for (t in 2 : rows(x)) {
    a[t] = fma(decay, a[t - 1], x[t]);  // decay * a[t - 1] + x[t], in one quick step
  }
  return a;
}

// Carried-over spend: a weighted mean of this period's spend (column 1) and earlier periods'.
// With no delay, the weights halve every half-life. With one, they peak at lag delay - 0.5.
vector carry_over(data matrix spend, real half_life, real delay) {
  vector[cols(spend)] lag = linspaced_vector(cols(spend), 0, cols(spend) - 1);
  return spend * softmax(log(0.5) / half_life * (lag - delay * log(lag + 0.5)));
}

// Diminishing returns: 0 at no spend, one half at `saturation`, and never above 1.
// A shape above 1 makes the curve S-shaped.
vector saturate(vector stock, real saturation, real shape) {
  vector[rows(stock)] ratio = (stock / saturation) ^ shape;
  return ratio ./ (1 + ratio);
}

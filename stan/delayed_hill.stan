// The model of Jin, Wang, Sun, Chan and Koehler (2017): a delayed carry-over, then a Hill curve.
data {
  int<lower=1> T, C, L;         // weeks, channels and lags
  array[C] matrix[T, L] spend;  // now and at each lag, from 0 to 1
  vector[T] price;              // a control
  vector[T] sales;              // the outcome
}
transformed data {
  vector[L] lag = linspaced_vector(L, 0, L - 1);
}
parameters {
  vector<lower=0, upper=1>[C] decay;       // the paper's alpha: near 1 spreads the effect widely
  vector<lower=0, upper=L - 1>[C] delay;   // theta: weeks until the effect is largest
  vector<lower=0, upper=1>[C] saturation;  // K: the spend that gives half of the largest effect
  vector<lower=0>[C] shape;                // S: above 1 is S-shaped
  vector<lower=0>[C] swing;                // roughly, the sd of the sales that a channel adds
  real level;                              // sales at a price of zero and average advertising
  real price_effect;                       // on sales, of one unit of price
  real<lower=0> noise_sd;                  // of sales
}
transformed parameters {
  vector[C] effect;  // beta: the largest effect
  real squares;      // the sum of the squared misses
  {
    vector[T] misses = sales - level - price_effect * price;
    for (c in 1 : C) {
      vector[T] stock = spend[c] * softmax(log(decay[c]) * square(lag - delay[c]));
      vector[T] response = inv_logit(shape[c] * (log(stock) - log(saturation[c])));
      effect[c] = swing[c] / hypot(sd(response), 0.05);  // 0.05: a flat curve's stays finite
      misses -= effect[c] * (response - mean(response));
    }
    squares = dot_self(misses);
  }
}
model {
  decay ~ beta(3, 3);
  delay ~ uniform(0, L - 1);
  saturation ~ beta(2, 2);
  shape ~ gamma(3, 1);
  effect ~ normal(0, 1);
  target += sum(log(effect ./ swing));  // the Jacobian: the prior is on effect, not on swing
  level ~ normal(0, 5);
  price_effect ~ normal(0, 1);
  noise_sd ~ normal(0, 1);
  target += -T * log(noise_sd) - 0.5 * squares / square(noise_sd);  // normal noise
}
generated quantities {
  vector[C] top = effect ./ (1 + saturation ^ shape);  // the response at a steady spend of 1
}

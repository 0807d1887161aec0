# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Three ways to estimate carry-over
#
# The [ad-stock post](01_adstock.ipynb) weighs three methods without running them side by side:
# Palda's regression, least squares over the decays, and Stan. It calls Stan the most flexible,
# but the slowest and the least accurate. Do they give different answers, and at what cost?
#
# - **You will learn** how each method works, what it assumes, and how it gets its intervals.
# - **You need** the [ad-stock lesson](01_adstock.ipynb).
# - **It takes** about 25 minutes.

# %% tags=["parameters"]
seed: int | None = None  # None: the post's own random draws; an integer simulates afresh
weeks: int = 100
intercept: float = 5.0  # the true values
effect: list[float] = [0.5, 0.8]
decay: list[float] = [0.6, 0.5]
noise_variance: float = 2.0
spend_design: str = "post"  # or "predecessor", the sparser spend of the blog's earlier post
drop_first_week: bool = True  # as the post does
out: str | None = None  # folder for tables and figures; None writes nothing

# %%
import numpy as np
import pandas as pd
from scipy import optimize

from mmmlab import carryover, measured, notebook, paths, plot
from mmmlab.carryover import CHANNELS, PARAMETERS, adstock
from mmmlab.notebook import diagnose, say, show

run = notebook.start(globals(), "estimators")

# %%
truth = carryover.truth(intercept, effect, decay, noise_variance)
data = carryover.simulate(truth, carryover.random_draws(seed, weeks, spend_design))
kept = data.loc[2:] if drop_first_week else data
stan_seed = 1234 if seed is None else seed

# %% [markdown]
# ## Palda's regression
#
# If both channels share one decay $\lambda$, subtracting $\lambda y_{t-1}$ from $y_t$ cancels
# all the older ad-stock (the Koyck transform):
#
# $$
# y_t = (1 - \lambda) \alpha + \beta_1 x_{1,t} + \beta_2 x_{2,t} + \lambda y_{t-1}
# + (\varepsilon_t - \lambda \varepsilon_{t-1})
# $$
#
# That looks like an ordinary regression on spend and last week's sales. But last week's noise
# is both in the regressor $y_{t-1}$ and, with a minus sign, in the error. Least squares
# assumes that the two are unrelated, and so it pulls $\lambda$ towards zero.

# %% tags=["aside"]
lagged = data.assign(last_week=data["y"].shift()).dropna()
coefficients, _ = carryover.regress(lagged[[*CHANNELS, "last_week"]], lagged["y"])
say(f"The coefficient of last week's sales, Palda's one decay, is {coefficients[-1]:.2f}.")

# %% [markdown]
# `carryover.palda` runs the same regression, and adds the usual intervals.

# %%
palda = carryover.palda(data[CHANNELS], data["y"])

# %% [markdown]
# ## Least squares over the decays
#
# Try a pair of decays, compute the ad-stocks, run the regression, and let an optimiser find the
# pair that leaves the smallest sum of squared residuals. The post calls this method `optim`,
# after the R function that does the search.


# %% tags=["aside"]
def squares(decays):
    stock = np.column_stack([adstock(kept[c], d) for c, d in zip(CHANNELS, decays, strict=True)])
    return (carryover.regress(stock, kept["y"])[1] ** 2).sum()


search = optimize.minimize(squares, [0.5, 0.5], bounds=[(0, 1)] * 2)
say(f"The best decays are {search.x[0]:.2f} and {search.x[1]:.2f}.")

# %% [markdown]
# `carryover.least_squares` adds intervals, from how quickly the sum of squares rises around its
# minimum (its **curvature**). They allow for the decays having been estimated.

# %%
least_squares = carryover.least_squares(kept[CHANNELS], kept["y"])

# %% [markdown]
# ## Stan
#
# The same likelihood under flat priors. Instead of taking the best pair of decays, the
# posterior averages over all pairs, each weighted by how well it fits.

# %% tags=["estimates"]
fit = carryover.fit(kept[CHANNELS], kept["y"], stan_seed)
methods = {
    "stan": fit.estimates(PARAMETERS, CHANNELS),
    "least_squares": least_squares,
    "palda": palda,
}
table = pd.concat([rows.assign(method=method) for method, rows in methods.items()])
estimates = run.conclude(fit, table, truth)
diagnose(fit)

# %% [markdown]
# ## Side by side
#
# Here are each method's point estimates, and then its intervals.

# %%
means = estimates.pivot(columns="method", values="mean").loc[truth.index.rename("parameter")]
show(means[list(plot.METHODS)].assign(truth=truth), digits=3)
post_truth = carryover.truth(5, [0.5, 0.8], [0.6, 0.5], 2)
own_draws = (seed, weeks, spend_design, drop_first_week) == (None, 100, "post", True)
if own_draws and truth.equals(post_truth):
    in_r = {"palda": [0.418, 0.635, 0.308, 0.308], "least_squares": [0.493, 0.710, 0.654, 0.575]}
    assert np.allclose(means[list(in_r)].iloc[2:], pd.DataFrame(in_r), atol=0.001)
    say("On the post's data, Palda's and least squares' effects and decays match R's to 0.001.")

# %%
figure, axes = plot.panels(
    6, "Estimates with 90% intervals (dashed: truth)", height=1.7, sharey=True
)
for ax, (name, value) in zip(axes, truth.items(), strict=True):
    rows = estimates.loc[name].set_index("method").loc[list(plot.METHODS)]
    plot.intervals(ax, rows, list(plot.METHODS.values()), value)
    ax.set(xlabel=name)
run.figure(figure, "methods", "Three methods' intervals for six parameters, against the truth.")

# %%
covers = estimates["truth"].between(estimates["low"], estimates["high"])
hits = covers.groupby(estimates["method"]).sum()
say(
    f"Of six 90% intervals, Palda's hold the truth in {hits['palda']}, least squares' in "
    f"{hits['least_squares']} and Stan's in {hits['stan']}. That is one data set; "
    "[Many seeds](06_many_seeds.ipynb) repeats it hundreds of times."
)

# %% [markdown]
# ## Which is slowest?
#
# The [benchmark](../docs/benchmarks.md) times each method on the post's data, intervals included
# and compiling left out.

# %%
times = measured.timings("estimators")["seconds"].sort_values()
as_published = measured.timings("adstock")["seconds"].filter(like="as published")
times = pd.concat([times, as_published.add_prefix("Stan, ")])
show(times.to_frame().assign(**{"times the quickest": times / times.min()}))

# %% [markdown]
# The post is right that Stan is the slowest. Palda's method runs one regression, least squares
# runs one for each pair of decays that it tries, and Stan tries thousands of pairs.
#
# ## A real series
#
# These are 40 months of quotations and TV advertising of a US insurer, provided by Dave Reilly
# (Automatic Forecasting Systems) to Hyndman and Athanasopoulos's R package fpp3. Nobody knows
# the truth here.
#
# TV is on in every month, so it was surely on before the first. An ad-stock that started from zero
# would climb for some months while quotations did not, and the fit would shrink the decay to hide
# that climb. We start from the **steady state** instead, $\bar{x} / (1 - \lambda)$, as if spend had
# always been at its mean $\bar{x}$. Subtracting the mean from spend does just that: what is left
# starts from zero, and the steady part joins the intercept.

# %%
real = pd.read_csv(paths.DATA / "insurance.csv", index_col="month", parse_dates=True)
centred = real[["tv"]] - real["tv"].mean()
real_fit = carryover.fit(centred, real["quotes"], stan_seed)
run.require(real_fit)
real_methods = {
    "palda": carryover.palda(centred, real["quotes"]),
    "least_squares": carryover.least_squares(centred, real["quotes"]),
    "stan": real_fit.estimates(PARAMETERS, ["tv"]),
}
real_table = pd.concat(real_methods, names=["method"])

# %%
figure, axes = plot.panels(
    3, "A US insurer: data, and estimates with 90% intervals", width_ratios=[2, 1, 1]
)
axes[0].plot(real["quotes"], color="black", label="quotations")
axes[0].plot(real["tv"], color=plot.colour(0), label="TV spend")
axes[0].set(ylabel="units of the source", xlabel="month", ylim=(0, None))
axes[0].legend(ncols=2, loc="lower center")
for ax, name in zip(axes[1:], ["effect[tv]", "decay[tv]"], strict=True):
    plot.intervals(ax, real_table.xs(name, level="parameter"), list(plot.METHODS.values()))
    ax.set(xlabel=name)
axes[2].set_yticklabels([])
run.figure(figure, "insurance", "Quotations track TV spend; the three methods' estimates.")

# %%
decays = real_table.xs("decay[tv]", level="parameter")["mean"]
from_zero = carryover.least_squares(real[["tv"]], real["quotes"]).loc["decay[tv]", "mean"]
stock = adstock(centred["tv"], decays["least_squares"])
_, residuals = carryover.regress(stock, real["quotes"].to_numpy())
say(
    f"The monthly decay is {decays['palda']:.2f} by Palda's method, {decays['stan']:.2f} by Stan "
    f"and {decays['least_squares']:.2f} by least squares, which gives {from_zero:.2f} if the "
    "ad-stock starts from zero. One month's residual and the next have a correlation of "
    f"{pd.Series(residuals).autocorr():.2f}. Least squares and Stan assume none, so their "
    "intervals are not to be trusted here. Palda's regression reads anything that lingers in sales "
    "as carry-over of advertising. An interval from curvature can also pass below zero, where no "
    "decay can be (exercise 3)."
)

# %% [markdown]
# ## Summary
#
# - Least squares and Stan use the same likelihood, and agree when the data are informative.
#   Least squares is then the quicker way to the answer, as the post advises.
# - Palda's regression is a different estimator. It forces one decay on all channels, and it
#   depends on how the noise behaves.
#
# ## Exercises
#
# **1.** Give both channels a decay of 0.6 and simulate 5,000 weeks. Palda's one-decay
# assumption now holds. Does it find the decay? What if the noise variance is 0.01?

# %% tags=["solution"]
for variance in [2, 0.01]:
    shared = carryover.truth(5, [0.5, 0.8], [0.6, 0.6], variance)
    long = carryover.simulate(shared, carryover.random_draws(1, 5000))
    found = carryover.palda(long[CHANNELS], long["y"]).loc["decay[x1]", "mean"]
    say(f"With noise variance {variance}, Palda's decay is {found:.2f}.")
say("More weeks do not cure the bias. Only less noise does.")

# %% [markdown]
# **2.** A budget depends on the total effect $\beta / (1 - \lambda)$. Compute it for each method.
# For Stan, why is the median of the draws a safer summary than their mean?

# %% tags=["solution"]
both = means.assign(truth=truth)
totals = pd.DataFrame(
    {c: both.loc[f"effect[{c}]"] / (1 - both.loc[f"decay[{c}]"]) for c in CHANNELS}
)
totals.loc["stan"] = np.median(fit["effect"] / (1 - fit["decay"]), axis=0)
show(totals)
say("One draw with a decay near 1 has a huge total, and would dominate a mean.")

# %% [markdown]
# **3.** Fit the first 25 weeks alone, by least squares and with Stan. Compare the intervals for
# the decays. Which method respects the fact that a decay lies between 0 and 1?

# %% tags=["solution"]
short = data[:25]
short_fit = carryover.fit(short[CHANNELS], short["y"], stan_seed)
diagnose(short_fit)
pair = {
    "least_squares": carryover.least_squares(short[CHANNELS], short["y"]).filter(
        like="decay", axis=0
    ),
    "stan": short_fit.estimates(["decay"], CHANNELS),
}
show(pd.concat(pair, names=["method"])[["mean", "low", "high"]], digits=2)
say("An interval from curvature is symmetric and ignores the bounds. The posterior does neither.")

# %%
run.finish()  # puts the tables and figures in `out`, if you gave one

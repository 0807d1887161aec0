# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # When fits fail
#
# A fit can fail in two ways. The sampler may not explore the posterior, and then the draws are
# wrong for the model. Or the draws may be right and the model wrong for the data. We meet three
# failures, find the cause of each in a picture, and repair it.
#
# - **You will learn** to repair a divergence, a ridge and a bad residual plot, and to compare two
#   models with ArviZ.
# - **You need** the diagnostics in [Ad-stock](01_adstock.ipynb), and
#   [Build an MMM](10_build_an_mmm.ipynb).
# - **It takes** about 50 minutes.

# %% tags=["parameters"]
seed: int = 1
out: str | None = None  # folder for tables and figures; None writes nothing

# %%
import tempfile
import warnings
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd

from mmmlab import business, notebook, plot, stan
from mmmlab.business import Channel
from mmmlab.mmm import attribution, checks, model, store
from mmmlab.mmm.data import load
from mmmlab.notebook import diagnose, say, show, show_stan

run = notebook.start(globals(), "when_fits_fail")
rng = np.random.default_rng(seed)

# %% [markdown]
# `stan.sample` usually hides a failed attempt: it tries again with smaller steps. Here we want to
# see the failures, so `once` makes a single attempt. Its **target acceptance** sets the step: the
# higher it is, the smaller the steps that the sampler takes.


# %%
def once(program, data, acceptance=0.8):
    return stan.sample(program, data, seed, warmup=1000, attempts=[(acceptance, 1)])


# %% [markdown]
# ## A divergence
#
# A company has tested TV in eight regions. Each test measured a return with a standard error of 1.
# We suppose that each region has a true return of its own, and that those lie around a `typical`
# one with some `spread`. In truth the regions are much alike: the spread is 0.2. Read the program
# with `repaired` at 0, which is the natural way to write it. (In Stan, `a ? b : c` gives `b` if `a`
# is 1, and `c` if it is 0.)

# %%
tests = {"N": 8, "measured": rng.normal(rng.normal(2, 0.2, 8), 1), "error": np.ones(8)}
show_stan("pooled_tests")
natural = once("pooled_tests", tests | {"repaired": 0})
diagnose(natural)

# %% [markdown]
# The sampler moves like a ball rolled over the posterior, in steps of one fixed size. A
# **divergence** is a move in which the steps were too large for the ground, and the ball flew off.
# Even a few matter, because they mark a region that the draws leave out. To find that region, plot
# the draws, and mark those from which a move diverged.
#
# **The repair.** When the spread is 0.01, all eight returns must lie within about 0.01 of each
# other. When it is 1, they have a hundred times the room. No one step suits both. So we let the
# sampler move each region's *number of spreads* from the typical return, which is about 1 whatever
# the spread is, and compute the return from that. The model is unchanged. This is called
# **non-centring**.

# %% tags=["estimates"]
repaired = stan.sample("pooled_tests", tests | {"repaired": 1}, seed, attempts=stan.ATTEMPTS[1:])
estimates = run.conclude(
    repaired, repaired.estimates(["typical", "spread"]), {"typical": 2, "spread": 0.2}
)
diagnose(repaired)

# %%
figure, axes = plot.panels(2, "The funnel", height=2.9, sharex=True, sharey=True)
for ax, fit, title in zip(axes, [natural, repaired], ["Natural", "Non-centred"], strict=True):
    gap, spread, diverged = fit["roi"][:, 0] - fit["typical"], fit["spread"], fit.diverging.ravel()
    ax.scatter(gap, spread, s=3, color=plot.MODEL, alpha=0.3)
    ax.scatter(gap[diverged], spread[diverged], s=12, color=plot.OTHER)
    ax.set(title=title, xlabel="region 1's return, less the typical one", yscale="log")
axes[0].set(ylabel="spread (orange: diverged)", ylim=(0.001, None))
axes[0].yaxis.set_major_formatter("{x:g}")
run.figure(figure, "funnel", "Draws form a funnel, whose neck only the non-centred fit reaches.")
say(
    f"The smallest spread that the natural fit drew is {natural['spread'].min():.2g}. In the "
    f"repaired fit, {(repaired['spread'] < natural['spread'].min()).mean():.1%} of the draws lie "
    "below that."
)

# %% [markdown]
# Both panels show the same posterior, which narrows downwards like a funnel. On the left, the
# divergences gather where it narrows, and the draws stop short of the neck. That fit leaves out the
# case in which the regions are almost the same, although the data allow it.
#
# ## A ridge
#
# Next, a year of one channel with a saturating response, whose spend varies by only about 10%. The
# natural parameters are the curve's `largest` response and its `saturation`.

# %%
spend = rng.lognormal(0, 0.1, 52)
spend /= spend.mean()
weeks = {"T": 52, "spend": spend, "sales": rng.normal(4 * spend / (spend + 10), 0.03)}
show_stan("ridge")
ridge = once("ridge", weeks | {"repaired": 0})
diagnose(ridge)

# %% [markdown]
# The data say clearly what the channel brings at its average spend: `largest / (1 + saturation)`.
# A largest response of 4 with a saturation of 10 gives 0.36. So does 40 with 109. Every such pair
# fits about as well, so the posterior is a long, thin **ridge**. The sampler's steps must be
# shorter than the ridge is wide, and it needs very many of them to walk its length. Such a fit may
# still converge, but slowly. A move that is "cut short" has reached the sampler's limit on steps.
#
# **The repair.** Sample what the data see, the response at average spend, and compute the largest
# response from it.

# %%
across = stan.sample("ridge", weeks | {"repaired": 1}, seed)
run.require(across)
figure, axes = plot.panels(2, "What the sampler has to explore", height=2.6, sharex=True)
fits = {"the largest response": ridge, "the response at average spend": across}
for ax, (name, fit) in zip(axes, fits.items(), strict=True):
    ax.scatter(fit["log_saturation"], fit["log_size"], s=3, color=plot.MODEL, alpha=0.3)
    ax.set(title=f"Sampling {name}", xlabel="log saturation", ylabel="log of that response")
run.figure(figure, "ridge", "Draws along a thin line, beside draws in a round cloud.")

# %%
costs = {
    name: {
        "steps for each draw": fit.stats["n_steps"].mean(),
        "effective draws": fit.diagnostics["min_ess_bulk"],
        "steps for each effective draw": fit.stats["n_steps"].sum()
        / fit.diagnostics["min_ess_bulk"],
    }
    for name, fit in fits.items()
}
show(pd.DataFrame(costs).T.rename_axis("sampling"), digits=0)

# %% [markdown]
# The line on the left is a cloud of 4,000 draws. On the right, the same posterior is round, and the
# table shows how much less work that takes. (**Effective draws** are the effective sample size: how
# many independent draws ours are worth.) But look at the horizontal axes: the saturation is as
# vague as it was. Better coordinates make a sampler quick. They add no knowledge. The analyst's
# model uses this very repair.
#
# ## A bad residual plot
#
# The last failure passes every check on the sampler. A business changes its price from time to
# time, and the analyst has left the price out. A **residual** is a week's sales less what the model
# expected. If the model holds all that matters, residuals look like noise against anything at all.

# %%
tv = Channel("tv", roi=2, budget=0.06, pattern="flighted")
table = business.simulate([tv], seed, noise=0.015, autocorrelation=0).table


def analyse(controls):
    """The analyst's fit, its returns, and its residuals as shares of mean sales."""
    fitted = model.fit(load(table, "date", "sales", ["tv"], controls, value=1), seed=seed)
    run.require(fitted.fit)
    found = attribution.attribute(fitted)
    residuals = (table["sales"] - found["expected"].to_numpy()) / table["sales"].mean()
    return fitted, found["roi"].to_numpy(), residuals


models = {"without price": analyse(["promotion"]), "with price": analyse(["promotion", "price"])}
diagnose(models["without price"][0].fit)

# %%
figure, axes = plot.panels(4, "Residuals, as shares of mean sales", 2, 1.9, sharey=True)
for row, (name, (_, _, residuals)) in enumerate(models.items()):
    by_week, by_price = axes[2 * row : 2 * row + 2]
    by_week.plot(table["date"], residuals, color="black", linewidth=0.8)
    by_week.set(xlabel="week", ylabel=name)
    by_price.plot(table["price"], residuals, **plot.DATA)
    by_price.set(xlabel="price (money)")
for ax in axes:
    ax.axhline(0, color=plot.MUTED, linewidth=1)
run.figure(figure, "residuals", "Without price, residuals run in streaks and fall as price rises.")
facts = {
    name: {
        "sd of residuals, %": 100 * residuals.std(),
        "correlation with last week's": residuals.autocorr(),
        "correlation with price": residuals.corr(table["price"]),
        "TV's return (truth: 2)": roi.mean(),
        "its sd": roi.std(),
    }
    for name, (_, roi, residuals) in models.items()
}
show(pd.DataFrame(facts).T.rename_axis("model"), digits=2)

# %% [markdown]
# In the top row, residuals tend to stay on one side of zero for some weeks. That says that
# something slow is missing, but not what. So plot them against every column that you left out.
# Against price they slope downwards: dear weeks sell less than the model expects. **The repair** is
# to add it. In the bottom row the slope has gone, and the noise is smaller.
#
# ## Comparing models
#
# More regressors always fit the past better. A fair comparison asks how well each model predicts a
# week that it has not seen. **Leave-one-out** (LOO) does that for every week in turn, and ArviZ
# estimates it from a single fit. Its score, `elpd`, is the sum over the weeks of the log of the
# density that the model gave to what happened. Higher is better. The estimate can fail for a week
# that sways the fit a lot, and a **Pareto k** above 0.7 marks such a week. We save each fit as the
# `fit.nc` that the analyst gets, and open that with ArviZ.

# %%
results = {}
with tempfile.TemporaryDirectory() as folder:
    for name, (fitted, roi, _) in models.items():
        path = Path(folder, f"{name}.nc")
        store.save(path, fitted, checks.verdict(fitted, roi), roi)
        results[name] = az.from_netcdf(path).load()

with warnings.catch_warnings():  # ArviZ warns of unreliable weeks, which we count below
    warnings.filterwarnings("ignore", "Estimated shape parameter of Pareto")
    scores = {name: az.loo(result, pointwise=True) for name, result in results.items()}
    ranking = az.compare(scores, round_to="none")
show(ranking[["elpd", "se", "elpd_diff", "dse"]].astype(float).rename_axis("model"), digits=1)

# %%
gain = (scores["with price"].elpd_i - scores["without price"].elpd_i).to_numpy()
error = gain.std() * np.sqrt(len(gain))
doubtful = sum(int((score.pareto_k > 0.7).sum()) for score in scores.values())
say(
    f"Adding price changes the score by {gain.sum():+.0f}, which is {abs(gain.sum()) / error:.1f} "
    f"standard errors. For {doubtful} of the two fits' {2 * len(gain)} weeks, the estimate is "
    "unreliable (its Pareto k is above 0.7)."
)

# %% [markdown]
# `elpd_diff` is a model's score less the best one's. Read it against its own standard error, `dse`,
# and not against `se`, which is that of one score alone. If the difference is under about twice
# `dse`, the data cannot rank the models. And remember what is being ranked: forecasts. Exercise 3
# shows a model that predicts better still, and gets the return wrong.
#
# ## Summary
#
# | Sign | Look at | Usual cause | Repair |
# |---|---|---|---|
# | Divergences | Where they lie among the draws | A funnel | Non-centre |
# | Many steps, few effective draws | Pairs of parameters | A ridge | Sample what the data see |
# | Streaks in the residuals | Residuals against other columns | A missing cause | Add it |
#
# ## Exercises
#
# **1.** The usual advice for divergences is to take smaller steps. Fit the natural funnel with a
# target acceptance of 0.99. Is it cured?

# %% tags=["solution"]
careful = once("pooled_tests", tests | {"repaired": 0}, acceptance=0.99)
diagnose(careful)
say(
    f"Its smallest spread is {careful['spread'].min():.2g}, where the repaired fit reached "
    f"{repaired['spread'].min():.2g}. Smaller steps go further down a funnel, but it has no bottom."
)

# %% [markdown]
# **2.** Non-centring is not always better. Make the tests precise (errors of 0.01) and the regions
# different (a spread of 1), and compare the work of the two forms.

# %% tags=["solution"]
precise = {"N": 8, "measured": rng.normal(2, 1, 8), "error": np.full(8, 0.01)}
steps = [once("pooled_tests", precise | {"repaired": x}).stats["n_steps"].mean() for x in (0, 1)]
say(
    f"The natural form takes {steps[0]:.0f} steps for each draw, and the non-centred one "
    f"{steps[1]:.0f}. Now the data see each return, so that is the thing to sample."
)

# %% [markdown]
# **3.** Add site visits, which follow sales to within 0.5%, as a further control. LOO rewards small
# residuals. What happens to them, and to TV's return?

# %% tags=["solution"]
table["visits"] = table["sales"] * rng.normal(1, 0.005, len(table))
_, roi, residuals = analyse(["promotion", "price", "visits"])
say(
    f"The residuals' sd falls to {residuals.std():.1%}, and the return to {roi.mean():.1f}. Visits "
    "follow sales, so they take TV's credit. The best forecast is not the best explanation."
)

# %%
run.finish()  # puts the tables and figures in `out`, if you gave one

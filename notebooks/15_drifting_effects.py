# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Drifting effects
#
# Every model so far has taken a channel to work as well in its last week as in its first. But
# advertisements wear out, and audiences move. A plan is for next quarter, so it needs today's
# effect and not the average of three years. The post behind [Ad-stock](01_adstock.ipynb) ends by
# naming **state-space models**, in which a coefficient moves, as a reason to learn Stan.
#
# - **You will learn** to let an effect drift, why drift and saturation can pass for each other, and
#   how a short test tells them apart.
# - **You need** [Build an MMM](10_build_an_mmm.ipynb).
# - **It takes** about 45 minutes.

# %% tags=["parameters"]
seed: int = 1
out: str | None = None  # folder for tables and figures; None writes nothing

# %%
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from mmmlab import business, notebook, plot, stan
from mmmlab.business import Channel
from mmmlab.mmm import attribution, drift, forecast, model
from mmmlab.mmm.data import load
from mmmlab.notebook import diagnose, say, show

run = notebook.start(globals(), "drifting_effects")
rng = np.random.default_rng(seed)

# %% [markdown]
# ## A coefficient with a state
#
# We cannot give each week an effect of its own, since each would have one week of sales to go on.
# A state-space model ties the weeks together. It says that this week's effect, the **state**, is
# last week's plus a small random step. Such a path is a **random walk**. We let the *log* of the
# effect walk, which keeps the effect positive, and we add a steady slope, since wear-out tends to
# go one way:
#
# $$\log \text{effect}_t = \log \text{effect}_{t-1} + \text{slope} + \text{step}_t.$$
#
# One number, `drift_sd`, sets the size of both the slope and the steps over a year. At 0.1, each of
# them moves the effect by about a tenth in a year. At 0.7, it may well halve or double, since
# $e^{0.7} \approx 2$. At zero, we have the constant effect again.
#
# Stan does not sample 156 steps. Just as a trend was a sum of waves in Build an MMM, a walk is
# nearly a sum of a few slow cosines, each smaller than the last. These lines of `mmm.stan` are all
# that drift adds. `drift_basis` holds a straight line and the cosines, and `drift` their weights.
# The third line scales those by `drift_sd` and sums the waves, and the fourth multiplies the
# response by that path.
#
# ```stan
# drift_sd ~ exponential(1 / 0.4);
# to_vector(drift) ~ std_normal();
# path[:, drifting] = exp(drift_basis * diag_post_multiply(drift, drift_sd));
# response[:, c] = path[:, c] .* saturate(stock, saturation[c], steepness[c]);
# ```

# %% tags=["figure"]
waves = drift.basis(156, "week")
figure, axes = plot.panels(3, "Paths that the prior allows", height=2.2, sharey=True)
for ax, drift_sd in zip(axes, [0.05, 0.2, 0.7], strict=True):
    paths = np.exp(waves @ rng.normal(0, drift_sd, (waves.shape[1], 8)))
    ax.plot(np.arange(156) / 52, paths, color=plot.MODEL, linewidth=1, alpha=0.6)
    ax.set(title=f"drift_sd = {drift_sd}", xlabel="years", ylim=(0, 4))
axes[0].set(ylabel="effect, relative to its usual one")
run.figure(figure, "prior", "Eight smooth paths at each of three sizes of drift.")

# %% [markdown]
# Each panel has eight draws, each relative to its own average. The exponential prior on `drift_sd`
# is highest at zero, but broad: half of it lies below 0.28, and a sixth above 0.7. So a path can
# shrink to a constant, or move a long way if sales ask for it.
#
# ## A channel that wears out
#
# In this business, TV's effect falls to an eighth over three years, and search's stays as it is.
# We fit it twice. `drift=[]` holds every effect constant, and `drift=["tv"]` lets TV's move. If you
# omit `drift`, the model chooses which channels drift. Here we choose.

# %%
tv = Channel("tv", 2, 0.07, "flighted", 0.3, drift=1 / 8)
world = business.simulate([tv, Channel("search", 3, 0.03, half_life=0.5)], seed, noise=0.025)
data = load(world.table, "date", "sales", ["tv", "search"], ["price", "promotion"], value=1)
constant = model.fit(data, seed=seed, draws=500, drift=[])
run.require(constant.fit)

# %% [markdown]
# To compare them with the truth, we ask what TV's spend would have returned if it had always worked
# as well as it did in a given week. Call that the **return at that week**.

# %% tags=["estimates"]
moving = model.fit(data, seed=seed, drift=["tv"])
found = attribution.attribute(moving)
over_time = attribution.over_time(moving, found).sel(channel="tv").to_numpy()  # draw × week

steady = replace(world, channels=(replace(tv, drift=1), world.channels[1]))
true_path = steady.roi()["tv"] * tv.drift ** (np.arange(156) / 156)
latest = {"constant": attribution.returns(constant)[0][:, 0], "drifting": over_time[:, -1]}
estimates = run.conclude(moving.fit, stan.summarise(latest), dict.fromkeys(latest, true_path[-1]))
diagnose(moving.fit)

# %%
figure, (ax,) = plot.panels(1, "TV's return over time, with 50% and 90% bands", height=2.8)
plot.ribbon(ax, data.dates, np.outer(latest["constant"], np.ones(156)), plot.OTHER, "constant")
plot.ribbon(ax, data.dates, over_time, label="drifting")
ax.plot(data.dates, true_path, label="truth", **plot.TRUTH)
ax.set(xlabel="week", ylabel="return", ylim=(0, None))
ax.legend()
run.figure(figure, "wear_out", "A falling true return, a path that follows it, and a level line.")
say(
    f"In the last week, TV's true return is {true_path[-1]:.2f}. The drifting model says "
    f"{latest['drifting'].mean():.2f}, and the constant one {latest['constant'].mean():.2f}."
)

# %% [markdown]
# The level line crosses the truth somewhere in the middle, so the constant model is roughly right
# *on average*. But a plan is made at the right-hand edge, and there it would pour money into a
# channel that no longer pays for itself.
#
# ## Drift and saturation can pass for each other
#
# Dew, Padilla and Shchetkina (2024) warn that a drifting effect and a saturating one often fit
# equally well, yet advise different budgets. We know the paper from its abstract, and build a case
# of our own. The trouble comes when spend changes slowly. Say that it has grown for three years,
# and that each extra unit now brings less than it did. There are two stories:
#
# - **Saturation.** The channel is as good as ever, but we have climbed to the flat part of its
#   curve. Cut spend, and what is left will work well.
# - **Drift.** The channel has a straight response, but has worn out. Cut spend, and what is left
#   will work as poorly as the rest.
#
# High spend came late, so the data cannot say whether "high" or "late" is to blame. In our business
# the second story is true. We fit each story by itself. A huge half-saturation makes a response
# straight.

# %%
social = Channel("social", 3, 0.06, "growing", 0.15, half_life=0.3, saturation=100, drift=1 / 5)
grown = business.simulate([social], seed, noise=0.015)
history = load(grown.table, "date", "sales", ["social"], ["price", "promotion"], value=1)
usual = history.spend["social"].mean()


def story(saturation, drifting):
    priors = {"social": {"saturation": [usual * x for x in saturation], "half_life": [0.1, 1]}}
    fitted = model.fit(history, priors, seed=seed, draws=500, drift=drifting)
    run.require(fitted.fit)
    return fitted


stories = {"saturation": story([0.2, 5], []), "drift": story([90, 110], ["social"])}
colours = {"saturation": plot.OTHER, "drift": plot.MODEL}

# %%
now = history.spend["social"].iloc[-13:].mean()
levels = xr.DataArray(np.linspace(0, 1.5 * now, 31)[:, None], dims=("level", "channel"))
figure, (first, left, right) = plot.panels(3, "Two stories about the same sales", height=2.8)
first.plot(history.spend, color=plot.colour(0), linewidth=1)
first.set(title="Spend", xlabel="week", ylabel="spend", ylim=(0, None))
left.plot(history.sales, label="sales", **plot.DATA)
misfit, curves = {}, {}
for name, fitted in stories.items():
    expected = attribution.attribute(fitted)["expected"].to_series()
    misfit[name] = forecast.error(history.sales, expected)
    left.plot(expected, color=colours[name], linewidth=1, label=name)
    curve = attribution.steady_response(fitted, fitted.spaced(400), levels).squeeze("channel")
    curves[name] = curve.transpose("draw", "level").to_numpy()
    plot.ribbon(right, levels[:, 0], curves[name], colours[name])
last, idle = grown.observed.stop - 1, np.zeros_like(grown.spend)
true_curve = [grown.sales(idle + x)[last] - grown.baseline[last] for x in levels.to_numpy()]
right.plot(levels[:, 0], true_curve, **plot.TRUTH)
right.axvline(now, color=plot.MUTED, linewidth=1)
left.set(title="Past sales", xlabel="week", ylabel="sales")
right.set(title="Today's response", xlabel="spend", ylabel="added sales")
for axis in first.yaxis, left.yaxis, right.xaxis, right.yaxis:
    plot.amounts(axis)
figure.legend(loc="outside lower center", ncols=3)
run.figure(figure, "stories", "Two fits that agree on past sales, and differ on today's response.")
say(
    f"On past sales, saturation is off by {misfit['saturation']:.2%} and drift by "
    f"{misfit['drift']:.2%}. At today's spend of {now:,.0f} a week, saturation says that social "
    f"brings {curves['saturation'][:, 20].mean():,.0f}, and drift says "
    f"{curves['drift'][:, 20].mean():,.0f}."
)

# %% [markdown]
# On the left is the slow growth in spend. In the middle, the two fits can hardly be told apart. On
# the right, the dashes are the truth and the grey line is today's spend. The curves tend to have
# much the same *slope* there, because that is what the latest weeks show. They differ in how they
# get there from zero. So the two stories agree on a small change of budget, and disagree on a large
# one.
#
# ## Spend where they disagree
#
# More weeks of the same spend would not settle it. So we choose next fortnight's spend on purpose.
# For each level that we might try, each story forecasts the fortnight's sales, with a mean and an
# sd. The best test is the one that puts the two forecasts furthest apart, in sds of their
# difference: the root of the sum of their squared sds.


# %%
def fortnight(fitted, level):
    """The forecast of two weeks' sales at this weekly spend, as a normal distribution."""
    known = grown.later.head(2).set_index("date")  # next fortnight's price and promotions
    spend = pd.DataFrame({"social": level}, known.index)
    tested = replace(history, future_spend=spend, future_controls=known)
    total = forecast.simulate(replace(fitted, data=tested), 2, seed).sum("date")
    return stats.norm(float(total.mean()), float(total.std()))


def separation(level):
    one, other = (fortnight(fitted, level) for fitted in stories.values())
    return abs(one.mean() - other.mean()) / np.hypot(one.std(), other.std())


trials = pd.Series({share: separation(share * now) for share in [0, 0.25, 0.5, 1, 1.5, 2]})
show(trials.rename("{:.0%}".format).rename_axis("share of today's spend").to_frame("sds apart"), 1)

# %% [markdown]
# Now run the best test, and for comparison carry on as usual. The simulated business tells us what
# it would sell, and we add its noise. The ratio of the two forecasts' densities at that outcome is
# the evidence: a ratio of 10 means that the drift story expected it ten times as strongly.


# %%
def true_fortnight(level):
    weeks, spend = slice(grown.observed.stop, grown.observed.stop + 2), grown.spend.copy()
    spend[weeks] = level
    return grown.sales(spend)[weeks].sum() + rng.normal(0, 0.015 * history.sales.mean(), 2).sum()


tests = {"as usual": now, f"with spend at {trials.idxmax():.0%}": trials.idxmax() * now}
figure, axes = plot.panels(2, "What each story expects of the next fortnight", height=2.2)
for ax, (title, level) in zip(axes, tests.items(), strict=True):
    sold, expects = true_fortnight(level), {x: fortnight(y, level) for x, y in stories.items()}
    for name, law in expects.items():
        grid = np.linspace(*law.interval(0.999), 200)
        ax.plot(grid, law.pdf(grid), color=colours[name], label=name)
    ax.axvline(sold, color="black", label="what was sold")
    ax.set(title=title, xlabel="sales in two weeks", ylabel="density", yticks=[])
    plot.amounts(ax.xaxis)
    odds = expects["drift"].pdf(sold) / expects["saturation"].pdf(sold)
    evidence = "over 1,000" if odds > 1000 else f"{odds:.3g}"
    say(f"{title.capitalize()}: the evidence for drift against saturation is {evidence} to 1.")
figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3)
run.figure(figure, "test", "Forecasts that overlap at usual spend, and part under the test.")

# %% [markdown]
# On the left the two bells overlap, so a typical outcome favours neither by much. On the right
# the test has pulled them apart, and the black line has to choose.
#
# ## Summary
#
# - A constant effect can be right on average and wrong today. A plan needs today's.
# - A drifting effect is a smooth random walk whose size is learnt from the data, and which
#   shrinks to a constant when they show nothing.
# - When spend changes slowly, drift and saturation explain the same past. Spend that jumps about,
#   by design or by test, tells them apart.
#
# ## Exercises
#
# **1.** How far does the first business's fit think that TV's effect can move? Find the 90%
# interval of `drift_sd`, whose log is `moving.fit["log_drift_sd"]`. The true slope is
# $\log 8 / 3$ a year.

# %% tags=["solution"]
low, high = np.quantile(np.exp(moving.fit["log_drift_sd"]), [0.05, 0.95])
say(
    f"From {low:.2f} to {high:.2f}. That need not hold the true slope, {np.log(8) / 3:.2f}. "
    "`drift_sd` is the sd of the distribution that the slope is drawn from, and one path is little "
    "evidence on that."
)

# %% [markdown]
# **2.** What does the model find where there is no drift? Let search drift too, and give the 90%
# interval of its last week's return over its first week's.

# %% tags=["solution"]
both = model.fit(data, seed=seed, draws=500, drift=["tv", "search"])
run.require(both.fit)
path = attribution.over_time(both, attribution.attribute(both)).sel(channel="search").to_numpy()
low, high = np.quantile(path[:, -1] / path[:, 0], [0.05, 0.95])
say(
    f"From {low:.2f} to {high:.2f}, where the truth is 1. That width is the price of allowing for "
    "drift: a constant model would claim to know the ratio exactly."
)

# %% [markdown]
# **3.** How did the test change profit? Take the spend that it saved, less a margin of 40% on the
# sales that the drift story expects it to lose.

# %% tags=["solution"]
level = trials.idxmax() * now
lost = fortnight(stories["drift"], now).mean() - fortnight(stories["drift"], level).mean()
say(
    f"Profit changes by {2 * (now - level) - 0.4 * lost:+,.0f}, beside a quarter's spend of "
    f"{13 * now:,.0f}. A test that cuts a channel with a low return can even pay."
)

# %%
run.finish()  # puts the tables and figures in `out`, if you gave one

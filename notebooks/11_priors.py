# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Priors: how much of an answer is yours?
#
# Three years of weekly sales are only 156 numbers. From them we ask for the return, carry-over and
# saturation of every channel, and for a trend and a season too. The data cannot settle all that,
# so some of each answer comes from the **prior**: what we believed before we looked. This lesson
# finds out how much.
#
# - **You will learn** to check a prior by simulating from it, to see what the data cannot teach,
#   and to measure how far a return depends on its prior.
# - **You need** [Build an MMM](10_build_an_mmm.ipynb), as far as step 7.
# - **It takes** about 40 minutes.

# %% tags=["parameters"]
seed: int = 1
out: str | None = None  # folder for tables and figures; None writes nothing

# %%
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats

from mmmlab import business, notebook, plot, stan
from mmmlab.business import Channel
from mmmlab.mmm import attribution, model, predictive, sensitivity
from mmmlab.mmm.data import load
from mmmlab.notebook import say, show

run = notebook.start(globals(), "priors")

# %% [markdown]
# ## Three channels
#
# A channel's **return** is the sales that would be lost without it, for each unit of money that it
# cost. All three channels here have a true return of 2. They differ in what they let us see. TV is
# large and runs in bursts. Search is as large, but spends almost the same every week. Print runs in
# bursts like TV, and is a thirtieth of its size.

# %%
tv = Channel("tv", roi=2, budget=0.06, pattern="flighted", variation=0.2)
channels = [
    tv,
    replace(tv, name="search", pattern="steady", variation=0.02),
    replace(tv, name="print", budget=0.002),
]
names, colours = [x.name for x in channels], [plot.colour(i) for i in range(3)]


def fit(table, priors=None):
    """The analyst's model, and draws of each channel's return."""
    data = load(table, "date", "sales", names, ["price", "promotion"], value=1)
    fitted = model.fit(data, priors, seed=seed)
    run.require(fitted.fit)
    return fitted, pd.DataFrame(attribution.returns(fitted)[0], columns=names)


table = business.simulate(channels, seed).table

# %% tags=["estimates"]
fitted, roi = fit(table)
truth = {f"roi[{name}]": 2 for name in names}
estimates = run.conclude(fitted.fit, attribution.estimates(fitted, roi.to_numpy()), truth)

# %% [markdown]
# ## What does a prior believe?
#
# A common way to be "uninformative" is to divide sales and each channel's spend by their largest
# values, and to give every slope the same wide prior, the positive half of a standard normal. It
# sounds neutral. To see what it really says, draw slopes from it and turn each into a return. This
# is a **prior predictive check**: it uses the sizes of the columns, and nothing of how they move.
#
# A slope of 1 says that a channel's biggest week brings as much as the best week's sales. If those
# sales are 1.5 million and that week cost 5,000, the return is 300.

# %%
slopes = np.abs(np.random.default_rng(seed).normal(size=(4000, len(names))))
vague = pd.DataFrame(slopes * table["sales"].max() / table[names].max().to_numpy(), columns=names)
ours = pd.DataFrame(predictive.prior(fitted, 4000)[1], columns=names)


def share_of_sales(returns):
    return returns @ table[names].sum() / table["sales"].sum()


# %%
figure, axes = plot.panels(3, "Two priors, as beliefs about return", height=2.2, sharey=True)
edges = np.geomspace(0.01, 3000, 45)
for ax, name in zip(axes, names, strict=True):
    ax.hist(vague[name], edges, color=plot.OTHER, alpha=0.6, label="the same prior on every slope")
    ax.hist(ours[name], edges, color=plot.MODEL, alpha=0.6, label="a prior on return")
    ax.axvline(2, label="truth", **plot.TRUTH)
    ax.set(title=name, xscale="log", xlabel="return (log scale)")
    ax.xaxis.set_major_formatter("{x:g}")
axes[0].set(ylabel="draws")
figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
run.figure(figure, "beliefs", "The prior on slopes gives the smallest channel the highest return.")
say(
    f"The prior on slopes expects a return of {vague['tv'].median():.0f} from TV and "
    f"{vague['print'].median():.0f} from print. In {(share_of_sales(vague) > 1).mean():.0%} of its "
    "draws, advertising brings more than all of sales. Under the prior on return, that happens in "
    f"{(share_of_sales(ours) > 1).mean():.0%}."
)

# %% [markdown]
# Look at how the orange pile moves furthest to the right for print. The "neutral" prior believes
# that the smaller a channel's biggest week, the better the channel is, since it expects every such
# week to add the same sales. That is also why steady search lies to the right of TV. The purple
# prior, the analyst's, is stated on the return itself. It is still wide, from near zero to five or
# so, but it is much the same for all three. No prior is neutral, so state yours on a quantity that
# you have opinions about.
#
# ## What 156 weeks cannot teach
#
# Now let the data speak. Below, each grey bar is a prior's 90% range, and the coloured line is the
# posterior's. Where the line is much shorter than the bar, the data have taught us something. Where
# they teach nothing, the line can even be a little longer. The last panel's **half-saturation** is
# the saturation that we know: the spend that gives half of the largest effect.

# %%
before = predictive.prior(fitted, 4000)[0].parameters
kinds = {
    "return": (ours, roi),
    "half-life (weeks)": (before["half_life"], fitted.parameters["half_life"]),
    "half-saturation (mean spend = 1)": tuple(
        each["saturation"] / table[names].mean().to_numpy() for each in (before, fitted.parameters)
    ),
}


def summary(draws):
    return stan.summarise(dict(zip(names, np.asarray(draws).T, strict=True)))


figure, axes = plot.panels(3, "Prior (grey) and posterior, 90% ranges", height=1.9, sharey=True)
for ax, (label, (prior, posterior)) in zip(axes, kinds.items(), strict=True):
    ax.hlines(range(3), summary(prior)["low"], summary(prior)["high"], "#dcdcdc", linewidth=11)
    plot.intervals(ax, summary(posterior), colours)
    ax.set(xlabel=label)
run.figure(figure, "learning", "TV's return narrows far more than those of search and print.")
left = summary(roi)["sd"] / summary(ours)["sd"]
say(
    "Of the prior's standard deviation of the return, the data leave "
    + ", ".join(f"{left[name]:.0%} for {name}" for name in names)
    + "."
)

# %% [markdown]
# A model learns an effect by comparing weeks. TV's bursts lift sales by about a fifth, against
# noise of 3%, so its return is clear. Print's bursts lift them by under 1%, which the noise hides.
# Search brings as much as TV does, but it brings the same every week, and so it looks just like a
# higher baseline. Size is not enough: **spend has to vary**.
#
# The other two panels tell the same story. A channel whose effect we cannot see has no half-life
# or saturation that we could see either, so those stay about as the prior left them.
#
# ## Change the prior, and see
#
# The direct test of an answer is to fit again with another prior. We give every channel a
# **lognormal** prior, which is a normal prior on the log of its return. Its 90% range runs from a
# third of a central return to three times it, and we try central returns of 1, 2 and 4.

# %%
centres = [1, 2, 4]
refits = {x: fit(table, {"*": {"roi": [x / 3, 3 * x]}}) for x in centres}
means = pd.DataFrame({x: draws.mean() for x, (_, draws) in refits.items()}).T

# %%
figure, (ax,) = plot.panels(1, "Does the answer follow the prior?", height=2.6)
for name, colour in zip(names, colours, strict=True):
    ax.plot(centres, means[name], "o-", color=colour, label=name)
ax.axhline(2, label="truth", **plot.TRUTH)
ax.set(xlabel="the prior's central return", ylabel="posterior mean return", ylim=(0, None))
ax.set_xticks(centres)
ax.legend()
run.figure(figure, "refits", "TV's line is flat, while those of search and print rise.")

# %% [markdown]
# A flat line is an answer that comes from the data. A line that doubles whenever the prior doubles
# is only our own belief, handed back. Where such a line passes close to the truth, that is because
# the prior happened to be right.
#
# We can put a number on each line. The **prior sensitivity** is the percentage by which the answer
# rises when the prior's central return rises by 1%. If multiplying the prior by 4 multiplies the
# answer by 3, it is about $\log 3 / \log 4 = 0.8$. It is 0 for a flat line and 1 for a pure echo.
#
# ## The same number, without refitting
#
# Refits are slow, and we do not need them. Moving the prior up a little makes the posterior draws
# with high returns a little more plausible, and the others less. So the mean moves in proportion
# to how widely the draws are spread. For a lognormal prior whose log has an sd of $\sigma$,
#
# $$\text{sensitivity} = \frac{\operatorname{cov}(\text{return},\ \log \text{return})}
# {\sigma^2 \times \text{mean return}}.$$
#
# It is roughly the posterior's variance over the prior's, both on the log scale.

# %%
middle, draws = refits[2]
sigma = np.log(3) / stats.norm.ppf(0.95)
covariance = pd.Series({name: draws[name].cov(np.log(draws[name])) for name in names})
both = {
    "from the refits": np.log(means.loc[4] / means.loc[1]) / np.log(4),
    "from one fit": covariance / sigma**2 / draws.mean(),
    "in the report, with default priors": sensitivity.to_priors(fitted, roi.to_numpy()),
}
show(pd.DataFrame(both).rename_axis("channel"), digits=2)

# %% [markdown]
# The first two columns measure nearly the same thing. They differ a little because the refits move
# all three priors, and move them far. The last column is what
# [the analyst's report](07_fit_your_data.ipynb) prints. It is for the default priors, and takes the
# largest sensitivity to any prior on return or saturation.
#
# The report calls a channel "informed by data" only below 0.3, where doubling a prior moves the
# answer by less than a quarter. From 0.7 it says "data say nothing". The
# [planner](08_plan_your_budget.ipynb) listens too: the higher the number, the closer a channel
# stays to last year's share of the budget.
#
# ## Summary
#
# - Simulate from a prior, and look at it in business terms. A prior that is wide on slopes can be
#   absurd on returns.
# - The data teach a return only if the channel's spend varies by enough to show above the noise.
# - Report how much of each answer is the prior's. To lower it, vary the spend or run a test.
#
# ## Exercises
#
# **1.** Would more years rescue search? Simulate 520 weeks, and compare the sensitivities with the
# report's 0.3.

# %% tags=["solution"]
longer, longer_roi = fit(business.simulate(channels, seed, weeks=520).table)
moved = {
    "156 weeks": sensitivity.to_priors(fitted, roi.to_numpy()),
    "520 weeks": sensitivity.to_priors(longer, longer_roi.to_numpy()),
}
show(pd.DataFrame(moved).rename_axis("channel"), digits=2)
say("More weeks of the same spend add few comparisons between more search and less.")

# %% [markdown]
# **2.** Keep search's budget and the 156 weeks, but let its spend vary by about 50% from week to
# week (`variation=0.5`). What happens to its sensitivity?

# %% tags=["solution"]
varied = [tv, replace(channels[1], variation=0.5), channels[2]]
bolder, bolder_roi = fit(business.simulate(varied, seed).table)
say(
    f"It goes from {moved['156 weeks']['search']:.2f} to "
    f"{sensitivity.to_priors(bolder, bolder_roi.to_numpy())['search']:.2f}, for the same money."
)

# %% [markdown]
# **3.** Another check, **power-scaling** (Kallioinen and others, 2023), makes the prior stronger or
# weaker without moving it, by raising its density to a power. Weight the draws of `refits[2]` by
# the prior density of print's log return, which squares that prior. How do the mean and sd of
# print's log return change? What would this check miss? *Hint:* `np.average` takes `weights`.

# %% tags=["solution"]
logs = np.log(draws["print"])
weights = stats.norm.pdf(logs, np.log(2), sigma)
centre = np.average(logs, weights=weights)
spread = np.sqrt(np.average((logs - centre) ** 2, weights=weights))
say(
    f"The mean goes from {logs.mean():.2f} to {centre:.2f}, and the sd from {logs.std():.2f} to "
    f"{spread:.2f}. An answer that is all prior already sits at the prior's centre, so its mean "
    "need not move. Power-scaling shows the dependence in the spread."
)

# %%
run.finish()  # puts the tables and figures in `out`, if you gave one

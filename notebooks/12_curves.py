# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Curves: delays and S-shapes
#
# So far, advertising has worked hardest at once, and the first unit of money has been the best.
# Neither has to be true. The post behind [Ad-stock](01_adstock.ipynb) closes by saying that
# carry-over need not be Koyck's geometric decay (the weights that halve every half-life), and that
# Stan lets us write any other. We take it at its word, repeat a well-known simulation from Google,
# and then let the data choose the curve.
#
# - **You will learn** to model a delayed effect and an S-shaped response, how much data they need,
#   and what a wrong curve does to a return.
# - **You need** [Ad-stock](01_adstock.ipynb), and the saturation curve from
#   [Build an MMM](10_build_an_mmm.ipynb).
# - **It takes** about 50 minutes.

# %% tags=["parameters"]
seed: int = 1
years: int = 2  # of weekly data in Jin et al.'s simulation
out: str | None = None  # folder for tables and figures; None writes nothing

# %%
import numpy as np
import pandas as pd

from mmmlab import business, jin, measured, notebook, plot, stan
from mmmlab.business import Channel
from mmmlab.mmm import attribution, model, response
from mmmlab.mmm.data import load
from mmmlab.notebook import diagnose, say, show, show_stan, tell
from mmmlab.reports import fit_notes

run = notebook.start(globals(), "curves")

# %% [markdown]
# ## Carry-over need not be Koyck's
#
# Carry-over is a list of **lag weights**: the share of an advertisement's effect that arrives in
# its own week, a week later, and so on. Koyck's weights fall by the same factor every week, so the
# first is always the largest. But someone who sees an advertisement for a sofa may visit the shop
# next month. Jin, Wang, Sun, Chan and Koehler (2017) give lag $l$ a weight in proportion to
#
# $$\alpha^{(l - \theta)^2}.$$
#
# This is a bell with its top at the **delay** $\theta$. The **decay** $\alpha$ lies between 0 and
# 1, and the nearer it is to 1, the wider the bell. With $\theta = 3$ and $\alpha = 0.8$, week 3 has
# a weight of 1, weeks 2 and 4 have 0.8, and the week of the spend has only $0.8^9 = 0.13$.
#
# ## Nor need the first unit be the best
#
# One showing may go unnoticed where three would persuade. The **Hill curve**
# $x^S / (x^S + K^S)$ allows for that. $K$ is the spend that gives half of the largest effect, and
# $S$ is the **shape**. At $S = 1$ this is the saturation that we know. Above 1, the curve starts
# flat, steepens and flattens again. At half of $K$, the response is 1/3 if $S = 1$, but 1/9 if
# $S = 3$.

# %%
figure, (left, right) = plot.panels(2, "Other shapes for carry-over and for response")
left.plot(response.lag_weights(jin.LAGS, np.array(1.0)), "o-", color=plot.MUTED, label="Koyck")
left.plot(jin.lag_weights(0.8, 3), "o-", color=plot.MODEL, label="delayed by 3 weeks")
left.set(xlabel="weeks after the spend", ylabel="share of the effect")
spend = np.linspace(0, 3, 100)
right.plot(spend, jin.hill(spend, 1, 1), color=plot.MUTED, label="shape 1")
right.plot(spend, jin.hill(spend, 1, 3), color=plot.MODEL, label="shape 3")
right.set(xlabel="spend, in units of K", ylabel="share of the largest effect")
left.legend()
right.legend()
run.figure(
    figure, "shapes", "A bell of lag weights beside a decay; an S-curve beside a concave one."
)

# %% [markdown]
# On the left, both sets of weights sum to one: the effect is the same in all, and only its timing
# differs. On the right, see how little the S-curve gives for small amounts. A plan for such a
# channel should spend in bursts, high enough to reach the steep part, and nothing in between.
#
# ## Jin et al.'s simulation
#
# Their business has three channels, each with a delay and a Hill curve, and a price. We know the
# paper from secondary notes, which give every setting but how the spend was drawn. So we chose the
# spend to match the share of the variance of sales that the paper reports for each part. The first
# table gives the true settings: `saturation` is $K$, and `effect` is the largest effect. The second
# compares the shares.

# %%
data, parts = jin.simulate(years, seed)
show(jin.TRUTH, digits=1)
examples = [jin.simulate(2, each)[1] for each in range(100)]
shares = pd.DataFrame([x.var() / x.sum(axis=1).var() for x in examples]).mean()
table = pd.DataFrame({"the paper": jin.SHARES, "ours, over 100 data sets": shares})
show(table.map("{:.1%}".format).rename_axis("share of the variance"))

# %% [markdown]
# The Stan program has the paper's priors on the curves. Two lines in its loop hold the new curves:
# `softmax` makes the bell of weights sum to one, and `inv_logit` of a log is another way to write
# the Hill curve. The rest helps the sampler, and leaves the model as it is: it moves each channel's
# `swing`, the size of the ups and downs that it gives to sales. The data see that, and they do not
# see its largest `effect`. The line marked "Jacobian" is the correction that keeps the prior on
# `effect`.

# %% tags=["estimates"]
show_stan("delayed_hill")
fit = jin.fit(data, seed)
names = list(jin.TRUTH.index)
true = jin.TRUTH.assign(top=lambda x: x["effect"] * jin.hill(1, x["saturation"], x["shape"]))
truth = {f"{kind}[{name}]": value for (name, kind), value in true.stack().items()}
estimates = fit.estimates(list(true), names)
for name in names:  # the sweep below keeps each row's `mean`, and we want the median too
    estimates.loc[f"median_top[{name}]", "mean"] = estimates.loc[f"top[{name}]", "median"]
    truth[f"median_top[{name}]"] = truth[f"top[{name}]"]
estimates = run.conclude(fit, estimates, truth)
diagnose(fit)

# %%
figure, axes = plot.panels(6, f"What {years} years of data recover", height=2, sharey="row")
spend = np.linspace(0, 1, 60)
for c, (name, known) in enumerate(true.iterrows()):
    pairs = zip(fit["decay"][:, c], fit["delay"][:, c], strict=True)
    weights = np.array([jin.lag_weights(*pair) for pair in pairs])
    plot.ribbon(axes[c], range(jin.LAGS), weights, plot.colour(c))
    axes[c].plot(jin.lag_weights(known["decay"], known["delay"]), label="truth", **plot.TRUTH)
    axes[c].set(title=name, xlabel="weeks after the spend", xticks=range(0, jin.LAGS, 3))
    effect, saturation, shape = (fit[kind][:, [c]] for kind in ["effect", "saturation", "shape"])
    ax = axes[3 + c]
    ax.axvspan(*np.quantile(data["spend"][c] @ weights.mean(axis=0), [0, 1]), color="#ececec")
    plot.ribbon(ax, spend, effect * jin.hill(spend, saturation, shape), plot.colour(c))
    curve = known["effect"] * jin.hill(spend, known["saturation"], known["shape"])
    ax.plot(spend, curve, **plot.TRUTH)
    ax.set(xlabel="carried-over spend")
axes[0].set(ylabel="share of the effect")
axes[3].set(ylabel="added sales")
axes[0].legend()
run.figure(figure, "recovered", "Lag weights above response curves, with bands and the truth.")

# %% [markdown]
# The bands are 50% and 90% intervals. The top row shows timing, which the data teach well if a
# channel is strong: sales echo the ups and downs of spend some weeks later. Channel 3 is the
# weakest, so expect its bands to be wide. The bottom row is harder. Grey marks the carried-over
# spend that occurred, and it never reaches zero. The data show how steep a curve is within the
# grey. How high it is depends on how it got there from zero, which nobody saw. Lift a curve, lower
# the intercept, and the sales are the same.
#
# ## The bias, over many data sets
#
# One data set may be lucky. The paper repeated the simulation, and reported by how much the fitted
# curve misses the truth on average, at a spend of 1. We did the same, by running this notebook with
# many seeds. The posterior of a curve's height has a long upper tail, so its mean lies above its
# median. Our notes do not say which the paper used, so we give both. After each ± is the standard
# error that comes from having only so many data sets. The second table counts them. Fits that did
# not converge stay in, since dropping hard cases would flatter the model.

# %%
sweep, biases, table = measured.runs("curves"), {}, {}
for setting in jin.BIAS:
    table[setting, "the paper"] = jin.BIAS[setting].map("{:+.1%}".format)
    for summary, row in {"median": "median_top", "mean": "top"}.items():
        errors = measured.pick(sweep, setting, "error")[[f"{row}[{name}]" for name in names]]
        biases[setting, summary] = measured.mean(errors.set_axis(names, axis=1) / true["top"])
        table[setting, f"our {summary}"] = measured.text(biases[setting, summary], "+.0%")
show(pd.DataFrame(table).T.rename_axis(["history", "bias at a spend of 1"]))
show(measured.tally(sweep).rename_axis("data sets, by how the fit ended"))

# %%
short, long = (biases[setting, "median"]["mean"] for setting in jin.BIAS)
say(
    f"With two years, {(short < 0).sum()} of our 3 medians are too low on average, against 3 in "
    f"the paper. The mean size of the bias is {short.abs().mean():.0%} (the paper: "
    f"{jin.BIAS['2 years'].abs().mean():.0%}). With sixty years it is {long.abs().mean():.0%} "
    f"(the paper: {jin.BIAS['60 years'].abs().mean():.0%})."
)

# %% [markdown]
# Why too low? The true curves rise steeply near zero, with $K = 0.2$, and have done much of their
# work before the grey range begins. The priors expect $K$ near 0.5 and $S$ near 3: a curve that
# starts late. With two years, the prior fills in the part that nobody saw. Our spend is not the
# paper's, so expect the pattern to agree and not the digits. And nobody has sixty years of a
# business that stays the same, so in practice the cure is to vary the spend, down to zero at times.
#
# ## Let the data choose
#
# Flexible curves cost precision, so the analyst's model does not give them to every channel. Before
# Stan starts, a quick regression scores three kinds of timing (ordinary, long and delayed) and two
# of response (S-shaped, or **concave**: ever flatter, as at $S = 1$). Each kind is a family of
# curves. A family's score is its **evidence**: how well its curves explain sales *on average* over
# its prior. A wide family holds the best curve, but also many bad ones, so it wins only when the
# simple family cannot cope.
#
# Here is a business whose TV peaks five weeks late, and whose search has an S-shaped response. We
# fit it twice. In the first fit, priors of our own force the simple curves on both.

# %%
channels = [
    Channel("tv", 2, 0.08, "flighted", 0.3, half_life=1.2, peak=5),
    Channel("search", 3, 0.05, "steady", 0.6, half_life=0.5, curve="s-shaped"),
]
world = business.simulate(channels, seed, noise=0.02)
history = load(world.table, "date", "sales", ["tv", "search"], ["price", "promotion"], value=1)
simple = {
    name: {"half_life": [0.3, 4], "saturation": [0.4 * spend.mean(), 12 * spend.mean()]}
    for name, spend in history.spend.items()
}


def returns(data, priors=None):
    fitted = model.fit(data, priors, seed=seed)
    run.require(fitted.fit)
    return fitted, pd.DataFrame(attribution.returns(fitted)[0], columns=data.channels)


forced, forced_roi = returns(history, simple)

# %%
chosen, chosen_roi = returns(history)
tell(fit_notes.chosen(chosen))

# %%
figure, axes = plot.panels(2, "What a wrong curve does to a return", height=1.4, sharey=True)
for ax, channel in zip(axes, channels, strict=True):
    cases = {"simple curves": forced_roi, "the data choose": chosen_roi}
    rows = stan.summarise({label: x[channel.name].to_numpy() for label, x in cases.items()})
    plot.intervals(ax, rows, [plot.OTHER, plot.MODEL], channel.roi)
    ax.set(title=channel.name, xlabel="return, with 90% interval; dashed: truth", xlim=(0, None))
run.figure(figure, "choice", "Each channel's return under simple curves and under chosen ones.")
say(
    f"TV's true return is 2. The simple curves give {forced_roi['tv'].mean():.1f}, and the chosen "
    f"ones {chosen_roi['tv'].mean():.1f}. For search, whose truth is 3, they give "
    f"{forced_roi['search'].mean():.1f} and {chosen_roi['search'].mean():.1f}."
)

# %% [markdown]
# Each mistake has a direction. Koyck's weights look for TV's effect straight after the spend, and
# so tend to miss it. A concave curve sees how steep search's response is where spend usually lies,
# and must be steeper still below that, so it tends to give too much credit. Both fits converged: an
# interval expresses only the doubt within its model. The choice is not sure to be right either. It
# can give an S-shape to a channel that has none, as TV has none here, and the chosen curves'
# interval can still miss the truth.
#
# ## Summary
#
# - Any list of weights can be a carry-over, and in Stan it is one line.
# - Data teach timing more easily than the height of a response curve, which depends on spend
#   that was never tried.
# - A channel tends to lose credit if its delay is left out, and to gain it if its S-shape is.
#
# ## Exercises
#
# **1.** For which spend does a Hill curve give the most response per unit spent? Find it on a grid
# for $K = 1$ and $S = 3$, and check it against $K (S - 1)^{1/S}$. What does it mean for a small
# budget?

# %% tags=["solution"]
grid = np.linspace(0.01, 3, 3000)
best = grid[np.argmax(jin.hill(grid, 1, 3) / grid)]
assert abs(best - 2 ** (1 / 3)) < 0.002
say(f"At {best:.2f}. A smaller budget does better saved up, and spent in bursts of this size.")

# %% [markdown]
# **2.** The data teach a curve's slope better than its height. For channel 1, compare the posterior
# sd of the response at a spend of 0.7 with that of its rise from 0.4 to 0.7.

# %% tags=["solution"]
low, high = (
    fit["effect"][:, 0] * jin.hill(x, fit["saturation"][:, 0], fit["shape"][:, 0])
    for x in (0.4, 0.7)
)
say(
    f"The height has an sd of {high.std():.3f}, and the rise {(high - low).std():.3f}. A change of "
    "budget depends only on the rise, so it can be sound when the return is vague."
)

# %% [markdown]
# **3.** Does the choice cry wolf? Simulate the last business again with no delay and no S-shape,
# and see what the data choose.

# %% tags=["solution"]
plain = [Channel(x.name, x.roi, x.budget, x.pattern, x.variation, x.half_life) for x in channels]
table = business.simulate(plain, seed, noise=0.02).table
again = load(table, "date", "sales", ["tv", "search"], ["price", "promotion"], value=1)
tell(fit_notes.chosen(returns(again)[0]))

# %%
run.finish()  # puts the tables and figures in `out`, if you gave one

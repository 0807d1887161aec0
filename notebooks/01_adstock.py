# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Ad-stock: how long does an advertisement keep working?
#
# An advertisement seen this week still sells something next week. Can one regression estimate
# both how much advertising sells and how quickly it fades?
#
# This lesson reproduces 「Ad-Stock効果を推定しつつ回帰を回したい③」 from the blog
# [統計コンサルの議事メモ](https://ushi-goroshi.hatenablog.com) (June 2017), solves the one
# thing that puzzled its author, and follows up three that they noticed.
#
# - **You will learn** to write carry-over in Stan, to check a fit, and to read its posterior.
# - **You need** linear regression and [First steps](00_first_steps.ipynb).
# - **It takes** about 40 minutes.

# %% tags=["parameters"]
seed: int | None = None  # None: the post's own random draws; an integer simulates afresh
weeks: int = 100
intercept: float = 5.0  # the true values
effect: list[float] = [0.5, 0.8]
decay: list[float] = [0.6, 0.5]
noise_variance: float = 2.0
out: str | None = None  # folder for tables and figures; None writes nothing

# %%
import arviz as az
import numpy as np
import pandas as pd
import seaborn as sns
from scipy import stats

from mmmlab import carryover, measured, notebook, plot, stan
from mmmlab.carryover import CHANNELS, PARAMETERS, adstock
from mmmlab.notebook import diagnose, say, show, show_stan

run = notebook.start(globals(), "adstock")

# %% [markdown]
# ## The data
#
# The **ad-stock** $a$ of a channel is this week's spend $x$ plus a share $\lambda$, the
# **decay**, of last week's ad-stock. Sales $y$ are a regression on the ad-stocks, with an
# **effect** $\beta$ for each channel $c$:
#
# $$
# a_{c,t} = x_{c,t} + \lambda_c \, a_{c,t-1}, \qquad
# y_t = \alpha + \beta_1 a_{1,t} + \beta_2 a_{2,t} + \varepsilon_t
# $$
#
# The noise $\varepsilon_t$ is normal, with standard deviation $\sigma$. We simulate the data, so
# we know the right answer. Spend is gamma-distributed and often zero.

# %%
truth = carryover.truth(intercept, effect, decay, noise_variance)
draws = carryover.random_draws(seed, weeks)
data = carryover.simulate(truth, draws)
assert np.allclose(adstock([1, 0, 0], 0.5), [1, 0.5, 0.25])

# %% tags=["figure"]
figure, axes = plot.panels(3, "Sales, and the advertising behind them", 1, 1.6, sharex=True)
axes[0].plot(data["y"], color="black")
axes[0].set(ylabel="sales (units)")
for i, (ax, channel) in enumerate(zip(axes[1:], CHANNELS, strict=True)):
    ax.bar(data.index, data[channel], color=plot.colour(i), label="spend")
    ax.plot(data.index, adstock(data[channel], decay[i]), label="true ad-stock", **plot.TRUTH)
    ax.set(ylabel=f"{channel} (units)")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
axes[-1].set(xlabel="week")
run.figure(figure, "data", "Weekly sales above each channel's spend and its smoother ad-stock.")

# %% [markdown]
# ## The model
#
# The decays sit inside the regressors, so least squares cannot solve for them directly. In Stan
# we only have to say how the data arose. A program has blocks:
#
# - `functions` holds the ad-stock, which `#include` reads from the first listing.
# - `data` declares what we know, and `parameters` what we want to learn. Bounds keep each decay
#   between 0 and 1.
# - `model` links the two. Read `~` as "is distributed as". No prior is written, so each is flat
#   within its bounds.

# %% tags=["aside"]
show_stan("functions/adstock")
show_stan("adstock")

# %% [markdown]
# ## The fit
#
# Stan's **sampler** walks among the plausible parameter values, and records a **draw** after
# each move, or transition. One such walk is a **chain**. Its first part, the **warm-up**, only
# tunes the step length and is thrown away. Three numbers say whether the walk worked:
#
# - **R-hat** compares the chains. Above 1.01, they disagree.
# - The **effective sample size** (ESS) is how many independent draws they are worth. We want 400
#   for the middle, or bulk, of each distribution, and 400 for its tails.
# - A **divergence** marks a place that the sampler could not explore. We want none.
#
# The post drops week 1, because its table also holds last week's sales, and restarts the
# ad-stock at week 2. We do the same, with its four chains of 5,000 warm-up and 5,000 kept draws.

# %% tags=["estimates"]
kept = data.loc[2:]
stan_seed = 1234 if seed is None else seed
stan_data = carryover.stan_data(kept[CHANNELS], kept["y"])
fit = stan.sample("adstock", stan_data, stan_seed, warmup=5000, draws=5000)
estimates = run.conclude(fit, fit.estimates(PARAMETERS, CHANNELS), truth)
diagnose(fit)

# %% [markdown]
# In every table, `low` and `high` are the draws' 5% and 95% quantiles. They bound the **90%
# interval**: given the model and the data, the parameter lies in it with probability 0.9.

# %%
show(estimates[["truth", "mean", "sd", "low", "high", "r_hat", "ess_bulk"]], digits=2)

# %%
published = pd.DataFrame(
    {"mean": [4.70, 1.45, 0.50, 0.71, 0.63, 0.56], "sd": [0.63, 0.11, 0.08, 0.10, 0.08, 0.07]},
    estimates.index,
)
post_truth = carryover.truth(5, [0.5, 0.8], [0.6, 0.5], 2)
if seed is None and weeks == 100 and truth.equals(post_truth):
    show(estimates[["mean", "sd"]].add_prefix("our ").join(published.add_prefix("post's ")), 2)
    gap = (estimates["mean"] - published["mean"]).abs().max()
    say(f"These are the post's own data, and every mean agrees with its table within {gap:.3f}.")
    assert gap < 0.04
else:
    say("These are not the post's data, so its published table does not apply.")

# %% [markdown]
# ## The post's four checks
#
# The chains should overlap like a fuzzy caterpillar, give the same distribution, and soon
# forget where they were.

# %%
posterior = fit.to_arviz(PARAMETERS, CHANNELS)
layout = {"col_wrap": 3, "figure_kwargs": {"figsize": (9, 4.6)}}


def finish(plots, title, x, y, mark_truth=False):
    """Label an ArviZ figure of the six parameters."""
    figure = plots.viz["figure"].item()
    for ax, (name, value) in zip(figure.axes, truth.items(), strict=True):
        ax.set(title=name, xlabel="", ylabel="")
        if mark_truth:
            ax.axvline(value, **plot.TRUTH)
    figure.suptitle(title)
    figure.supxlabel(x)
    figure.supylabel(y)
    return figure


# %%
start = posterior.isel(draw=slice(200))
plots = az.plot_trace(start, visuals={"trace": {"linewidth": 0.6}}, color=plot.CHAINS, **layout)
figure = finish(plots, "Trace of each chain: the first 200 draws", "draw", "value")
run.figure(figure, "trace", "Six trace plots in which the four chains overlap.")

# %%
bare = {"credible_interval": False, "point_estimate": False, "point_estimate_text": False}
one_colour = {"color": plot.MODEL}
plots = az.plot_dist(posterior, kind="hist", visuals=bare | {"dist": one_colour}, **layout)
figure = finish(plots, "Posterior histograms (dashed: truth)", "value", "density", True)
run.figure(figure, "histogram", "A histogram of each parameter with its true value marked.")

# %%
by_chain = {
    "sample_dims": ["draw"],
    "aes": {"color": ["chain"]},
    "color": plot.CHAINS,
    "cols": ["__variable__", "channel"],
}
plots = az.plot_dist(posterior, kind="kde", visuals=bare, **by_chain, **layout)
figure = finish(plots, "Density by chain (dashed: truth)", "value", "density", True)
run.figure(figure, "density", "Four nearly identical density curves for each parameter.")

# %%
no_band = {"credible_interval": False}
plots = az.plot_autocorr(posterior, max_lag=30, visuals=no_band, color=plot.CHAINS, **layout)
figure = finish(plots, "Autocorrelation by chain", "lag (draws)", "correlation")
run.figure(figure, "autocorrelation", "Autocorrelations that fall to zero within a few draws.")

# %% [markdown]
# ## Does the model describe the data?
#
# Convergence says that the chains agree. It does not say that the program is the model we meant,
# which [Calibration](05_calibration.ipynb) tests, or that the model suits the data. For that we
# simulate new sales from the posterior, a **posterior predictive check**, and ask whether the
# real ones would stand out among them.

# %%
some = slice(None, None, len(fit["decay"]) // 1000)
stock = np.array(
    [
        [adstock(kept[c], d) for c, d in zip(CHANNELS, row, strict=True)]
        for row in fit["decay"][some]
    ]
)
expected = fit["intercept"][some, None] + np.einsum("dc,dct->dt", fit["effect"][some], stock)
replicated = np.random.default_rng(stan_seed).normal(expected, fit["noise_sd"][some, None])

# %%
figure, (left, right) = plot.panels(2, "Real and replicated sales", height=2.8, width_ratios=[2, 1])
plot.ribbon(left, kept.index, replicated, label="replicated: mean, 50% and 90%")
left.plot(kept["y"], label="real", **plot.DATA)
left.set(xlabel="week", ylabel="sales (units)")
for sales in replicated[:40]:
    sns.ecdfplot(sales, ax=right, color=plot.MODEL, alpha=0.15)
sns.ecdfplot(kept["y"], ax=right, color="black")
right.set(xlabel="sales (units)", ylabel="share of weeks below")
figure.legend(loc="outside lower center", ncols=2)
run.figure(figure, "predictive", "Real sales lie among replicated sales, by week and overall.")
low, high = np.quantile(replicated, [0.05, 0.95], axis=0)
say(f"The 90% band holds {kept['y'].between(low, high).mean():.0%} of the weeks.")

# %% [markdown]
# ## The answer: carry-over curves
#
# One unit of spend sells $\beta \lambda^k$ after $k$ weeks, and $\beta / (1 - \lambda)$ in all.

# %%
lags = np.arange(11)
figure, axes = plot.panels(2, "Sales from one unit of spend, with 50% and 90% bands", sharey=True)
for i, (ax, channel) in enumerate(zip(axes, CHANNELS, strict=True)):
    curves = fit["effect"][:, [i]] * fit["decay"][:, [i]] ** lags
    plot.ribbon(ax, lags, curves, plot.colour(i), "fitted")
    ax.plot(lags, effect[i] * decay[i] ** lags, label="truth", **plot.TRUTH)
    ax.set(title=channel, xlabel="weeks after the spend", ylabel="sales (units)")
    ax.legend()
run.figure(figure, "carry_over", "Each channel's fitted carry-over curve beside the true one.")

# %% [markdown]
# ## The puzzle: a variance that is always too low
#
# The post simulates noise of variance 2, and finds 1.45 for its parameter `var_error`. Several
# reruns come out too low as well. But Stan's `normal` takes a **standard deviation**, so that
# parameter estimates $\sqrt{2} \approx 1.41$. Square the draws and the puzzle goes away.

# %%
variance = stan.summarise({"variance": fit["noise_sd"] ** 2}).iloc[0]
say(
    f"The noise's standard deviation is {estimates.loc['noise_sd', 'mean']:.2f} against a true "
    f"{truth['noise_sd']:.2f}. Its variance is {variance['mean']:.2f} (90% interval "
    f"{variance['low']:.2f} to {variance['high']:.2f}) against a true {noise_variance:g}."
)

# %% [markdown]
# ## Three things that the post noticed
#
# **Its intercept is a little low.** Dropping week 1 loses an observation, and also the carry-over
# of that week's spend into the next few. Least squares shows how much one week can matter.

# %%
with_week, without_week = (
    carryover.least_squares(part[CHANNELS], part["y"]).loc["intercept"] for part in (data, kept)
)
say(
    f"The intercept is {with_week['mean']:.2f} with week 1 and {without_week['mean']:.2f} without "
    f"it. The truth is {intercept:g}, the standard error is {without_week['sd']:.2f}, and week 1's "
    f"own noise is {draws['noise'].iloc[0]:+.1f} standard deviations."
)

# %% [markdown]
# Two things pull here. The lost carry-over is credited to the intercept, which pushes it **up**
# on average. But week 1 is the only week with no carry-over in it, so it says a lot about the
# intercept, and its noise can pull either way. In the post's data that week was unusually high,
# so the intercept fell without it. One data set cannot tell bias from luck;
# [Many seeds](06_many_seeds.ipynb) can.
#
# **Three of its six truths lie outside their 50% intervals**, which run from the draws' 25% to
# their 75% quantile. One of the three is the variance that was really a standard deviation, which
# our table corrects. But three misses would be no fault either: a 50% interval is meant to miss
# half the time.

# %%
middle = estimates[["truth", "q25", "q75"]]
holds = middle["truth"].between(middle["q25"], middle["q75"])
show(middle.assign(**{"holds the truth": np.where(holds, "yes", "no")}), digits=2)
say(f"Here the truth is outside {(~holds).sum()} of the six. On average it is outside three.")

# %% [markdown]
# **Its decays have a long left tail.** A step up in the decay changes the ad-stock more than the
# same step down, as the sum $1 / (1 - \lambda)$ does. So the data rule out high decays sooner than
# low ones. The table gives each posterior's **skewness**, which is negative for a long left tail,
# and the standard deviation of the change in ad-stock after a step of 0.1 from the mean decay. A
# decay near zero is the exception, since the bound cuts its left tail off.

# %%
tails = {}
for channel, decays in zip(CHANNELS, fit["decay"].T, strict=True):
    lower, usual, higher = (adstock(kept[channel], decays.mean() + step) for step in (-0.1, 0, 0.1))
    tails[channel] = {
        "skewness": stats.skew(decays),
        "change, 0.1 down": (lower - usual).std(),
        "change, 0.1 up": (higher - usual).std(),
    }
show(pd.DataFrame(tails).T.rename_axis("channel"), digits=2)

# %% [markdown]
# ## The same posterior, faster
#
# Given the decays, the model is an ordinary regression, whose posterior is known exactly. So
# Stan only needs to explore the decays, and the other parameters are drawn afterwards. We say
# that they are **integrated out**. The later lessons rest on this idea, though not on its algebra.

# %%
show_stan("adstock_fast", folded=True)
fast = carryover.fit(kept[CHANNELS], kept["y"], stan_seed, draws=5000)
run.require(fast)
both = {"as published": estimates, "integrated": fast.estimates(PARAMETERS, CHANNELS)}
show(pd.DataFrame({f"{c}, {k}": x[c] for c in ["mean", "sd"] for k, x in both.items()}), digits=2)

# %% [markdown]
# The [benchmark](../docs/benchmarks.md) times both on the post's data, on two cores:

# %%
show(measured.timings("adstock"))

# %% [markdown]
# ## Summary
#
# - Carry-over is one line of Stan, and its decay is estimated with everything else.
# - Check the sampler first (R-hat, ESS, divergences), then the model (replicated data).
# - Know whether a scale parameter is a variance or a standard deviation.
#
# ## Exercises
#
# **1.** The **half-life** is the time in which an effect halves: $\log 0.5 / \log \lambda$.
# Give a 90% interval for each channel's. How probable is it that x1 lasts longer than x2?

# %% tags=["solution"]
half_life = np.log(0.5) / np.log(fit["decay"])
show(stan.summarise(dict(zip(CHANNELS, half_life.T, strict=True)))[["median", "low", "high"]])
say(f"The probability that x1 lasts longer is {(half_life[:, 0] > half_life[:, 1]).mean():.2f}.")

# %% [markdown]
# **2.** Regress sales on raw spend, ignoring carry-over. Compare the coefficients with the true
# total effects $\beta / (1 - \lambda)$. Where did the missing sales go?

# %% tags=["solution"]
naive, _ = carryover.regress(kept[CHANNELS].to_numpy(), kept["y"].to_numpy())
totals = np.array(effect) / (1 - np.array(decay))
names = pd.Index(["intercept", *CHANNELS], name="term")
show(pd.DataFrame({"no carry-over": naive, "true total": [intercept, *totals]}, names))
say("The later weeks' sales go to the intercept, as if they would have come anyway.")

# %% [markdown]
# **3.** Change the Stan program. Suppose that earlier studies put the decays near 0.3, give or
# take 0.1. The Beta distribution lives between 0 and 1, and Beta(6, 14) says just that. Add
# `decay ~ beta(6, 14);` to the model block and refit. Which other parameters move, and why?
# `stan.text("adstock")` is the program, and `stan.sample` takes a program's text as well as a
# name. A changed program needs about half a minute to compile.

# %% tags=["solution"]
program = stan.text("adstock").replace("  sales ~", "  decay ~ beta(6, 14);\n  sales ~")
informed = stan.sample(program, stan_data, stan_seed, warmup=500)
diagnose(informed)
means = informed.estimates(PARAMETERS, CHANNELS)["mean"]
show(pd.DataFrame({"flat prior": estimates["mean"], "beta(6, 14)": means}), digits=2)
say(
    "The intercept moves against the decays. Shorter carry-over means less ad-stock in every "
    "week, and the intercept makes up for it."
)

# %%
run.finish()  # puts the tables and figures in `out`, if you gave one

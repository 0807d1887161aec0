# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Trend and cycle: what would have sold anyway?
#
# Sales rise and fall with demand, whatever we spend. Can a model separate a slow trend, a
# yearly cycle and the effect of advertising, when it never sees demand itself?
#
# This lesson reproduces the first half of a Japanese post on allocating a budget over weeks.
# That post follows 「MMMモデルを推定した。で、結局どうやって予算最適化すればいいの？」
# (Gotoubun_taiwan, on Qiita); its own title is not known to us.
#
# - **You will learn** what an elasticity and a Gaussian process are, how to spot a model that
#   is not identified, and how to make it fast.
# - **You need** the [ad-stock lesson](01_adstock.ipynb), and logarithms.
# - **It takes** about 45 minutes.

# %% tags=["parameters"]
seed: int | None = None  # None: the post's own random draws; an integer simulates afresh
demand: str | None = None  # a Google Trends export or a date-value table; None: synthetic
keyword: str | None = None  # which series, if the file has several
elasticity: list[float] = [0.3, 0.7]  # the true values, for ooh and tvcm; their sum is at most 1
holdout: int = 6  # last periods that the fit does not see
published: bool | None = None  # fit the slow published model too? None: only on the default data
date_format: str | None = None  # such as "%d/%m/%Y", if the file's dates are ambiguous
decimal: str | None = None  # "." or ",", if its numbers are
sheet: str | None = None  # of a workbook that has several
encoding: str | None = None  # such as "gb18030", if the names come out garbled
out: str | None = None  # folder for tables and figures; None writes nothing

# %%
import numpy as np
import pandas as pd
import seaborn as sns
from scipy import stats

from mmmlab import cobb_douglas, demands, gp, measured, notebook, plot, stan
from mmmlab.cobb_douglas import MEDIA
from mmmlab.notebook import diagnose, plain, say, show, show_stan

run = notebook.start(globals(), "trend_cycle")

# %% [markdown]
# ## Demand
#
# The post takes a Google Trends series, standardises it and exponentiates it. It does not say
# which keyword, so our default is a **synthetic** series of the shape that it describes:
# falling, with a dip at New Year and a peak in March and April.

# %%
reading = {"date_format": date_format, "decimal": decimal, "sheet": sheet, "encoding": encoding}
series = cobb_douglas.demand_series(demand, keyword=keyword, **reading)
unit = series.frequency
for caution in series.cautions():
    say(f"> **Caution.** {caution}")

# %% tags=["figure"]
figure, (before, after) = plot.panels(2, f"The series: {series.name}")
before.plot(series.values, color="black")
before.set(title="As given", xlabel=unit, ylabel="search interest (index)")
after.plot(series.search, color="black")
after.set(title="Standardised, then exponentiated", xlabel=unit, ylabel="multiplier on sales")
run.figure(figure, "demand", "The demand series before and after the post's transform.")

# %% [markdown]
# ## Sales
#
# Sales are a Cobb-Douglas function of outdoor (ooh) and TV (tvcm) advertising, times demand $d$,
# times lognormal noise. Each exponent is an **elasticity**: 1% more of that channel gives
# $\beta$% more sales. On the log scale this is a regression:
#
# $$
# \log y_t = \log d_t + \beta_1 \log x_{1,t} + \beta_2 \log x_{2,t} + \varepsilon_t
# $$
#
# As before, $y$ is sales, $x$ is advertising and $\varepsilon$ is normal noise, here with a
# standard deviation of 1. Unlike before, $\beta$ is a ratio of percentages, and this post has no
# carry-over. Its model also insists that $\beta_1 + \beta_2 = 1$, so that doubling both channels
# doubles sales. That is called **constant returns**, and the next lesson turns on it.

# %%
data = cobb_douglas.simulate(series, seed, elasticity)
constant_returns = cobb_douglas.has_constant_returns(elasticity, bool(published))
true_demand = np.log(data["search"])  # the post's name for demand
stan_seed = 12345 if seed is None else seed
default_data = seed is None and demand is None and (elasticity, holdout) == ([0.3, 0.7], 6)

# %% tags=["figure"]
figure, (ax,) = plot.panels(1, "The model sees sales and spend, but not demand")
ax.plot(np.log(data["sales"]), label="sales", **plot.DATA)
ax.plot(true_demand, label="true demand", **plot.TRUTH)
ax.set(xlabel=unit, ylabel="log units")
figure.legend(loc="outside right center")
run.figure(figure, "sales", "Log sales scatter widely around a demand curve with a yearly cycle.")

# %% [markdown]
# ## The model as published
#
# The post replaces $\log d_t$ with an intercept, a trend and a cycle. The last two are
# **Gaussian processes**: priors over whole curves, which say only that nearby weeks are alike
# (the trend) or that weeks a year apart are alike (the cycle). A **kernel** gives the
# covariance of any two weeks. Its **amplitude** sets how far a curve wanders, and its **length
# scale** how slowly. Here are some curves from such priors, before any data.

# %% tags=["figure"]
years, rng = np.linspace(0, 5, 200), np.random.default_rng(stan_seed)
short, cyclic = gp.dense_kernels(years, 1, [1, 1], [0.4, 1])
long, _ = gp.dense_kernels(years, 1, [1, 1], [3, 1])
kernels = {"Trend, length 0.4 years": short, "Trend, length 3 years": long, "Cycle": cyclic}
figure, axes = plot.panels(3, "Three draws from each of three priors", height=1.9, sharey=True)
for ax, (title, kernel) in zip(axes, kernels.items(), strict=True):
    ax.set_prop_cycle(color=plot.CHAINS)
    ax.plot(years, gp.draw(rng, kernel, 3))
    ax.set(title=title, xlabel="years")
axes[0].set(ylabel="log units")
run.figure(figure, "priors", "Quickly and slowly wandering curves, and curves that repeat yearly.")

# %% [markdown]
# You can skim the post's program. `gp_exp_quad_cov` and `gp_periodic_cov` are the two kernels, and
# `process` turns independent normal numbers into a curve with that covariance. A `simplex` is a
# set of positive numbers that sum to one, and `dirichlet` is a prior for such a set.

# %% tags=["aside"]
show_stan("trend_cycle_dense")

# %% [markdown]
# Two things make it hard to fit. It has two unknowns per week and factors two week × week
# matrices at every step. And it adds **white noise**, independent from week to week, three
# times: to the trend, to the cycle and to sales. Variances of (1, 0, 0) and of (0, 0.5, 0.5)
# give the same data, so only their sum can be learnt. The model is not **identified**, and NUTS
# crawls among equally good splits. To spot this in a model of your own, ask whether two
# settings of its parameters could simulate the same data.
#
# The post uses **ADVI**, which fits independent normal distributions to the posterior instead
# of sampling it.

# %%
fits = {}
if default_data if published is None else published:
    fits["ADVI"] = cobb_douglas.fit_published(data, unit, holdout, stan_seed)
else:
    say("The published model is slow, so it is skipped here. Set `published` to true to fit it.")

# %% [markdown]
# ## A fast, identified model
#
# We make three changes.
#
# 1. Keep one noise term.
# 2. Write each process as a weighted sum of a few dozen fixed waves (Riutort-Mayol et al. 2023).
#    The kernel then says how large each weight may be: a long length scale mutes the quick waves.
# 3. Given the kernels and the elasticities, the model is a linear regression on the waves.
#    So, as in the ad-stock lesson, integrate the weights out and draw them afterwards.
#
# NUTS is left with six parameters, however many weeks there are. If you set true elasticities
# that sum to less than one, their sum is estimated as a seventh.

# %% tags=["aside"]
for program in ["trend_cycle", "functions/kernels", "functions/marginal"]:
    show_stan(program, folded=True)

# %%
fit, fits["NUTS"] = cobb_douglas.fit(data, unit, holdout, stan_seed, constant_returns)
diagnose(fit)

# %% [markdown]
# We score each fit. A **coverage** is the share of weeks in which a 90% band
# holds a curve. For trend plus cycle, that is true log demand. The trend alone has no truth, so
# we use a reference: the cubic in time that best fits log demand, beside a cycle.

# %%
cubic = cobb_douglas.smooth_trend(true_demand, unit)
targets = {"demand": true_demand - true_demand.mean(), "trend": cubic}
coverage = pd.DataFrame(columns=list(targets), dtype=float).rename_axis("fit")
for method, parts in fits.items():
    for name, curves in {"demand": parts.trend + parts.cycle, "trend": parts.trend}.items():
        band = np.quantile(curves, [0.05, 0.95], axis=0)
        coverage.loc[method, name] = targets[name].between(*band).mean()
show(coverage.add_suffix("_coverage"), digits=2)

# %% tags=["estimates"]
rows = cobb_douglas.estimates(fit, fits.get("ADVI"), coverage)
truth = stan.by_channel({"elasticity": elasticity, "advi_elasticity": elasticity}, MEDIA, ndim=1)
estimates = run.conclude(fit, rows, truth | {"noise_sd": 1})
show(estimates[["truth", "mean", "sd", "low", "high", "r_hat", "ess_bulk"]].dropna(), digits=3)

# %% [markdown]
# The [benchmark](../docs/benchmarks.md) times the two models on the default data, on two cores:

# %%
show(measured.timings("trend_cycle"))

# %% [markdown]
# ## The elasticities

# %%
post = {"ooh": (0.270, 0.198, 0.352), "tvcm": (0.730, 0.648, 0.802)}
colours = {"NUTS": plot.MODEL, "ADVI": plot.OTHER, "the post": plot.MUTED}
figure, axes = plot.panels(2, "Elasticities with 90% intervals (dashed: truth)", height=1.8)
for i, (ax, channel) in enumerate(zip(axes, MEDIA, strict=True)):
    rows = stan.summarise({name: parts.elasticity[:, i] for name, parts in fits.items()})
    if elasticity == [0.3, 0.7]:  # the post's truth
        rows.loc["the post", ["mean", "low", "high"]] = post[channel]
    plot.intervals(ax, rows, [colours[name] for name in rows.index], elasticity[i])
    ax.set(title=channel, xlabel="elasticity (% of sales per 1% of spend)")
    ax.locator_params(axis="x", nbins=5)
run.figure(figure, "elasticities", "Each fit's intervals, against the true elasticities.")

# %% [markdown]
# On the default data, agreement with the post's 0.270 is **not a replication**. The post gives
# neither its demand series nor its length, and the default of 261 weeks is the length whose
# random draws come closest to that figure.
#
# ## Trend, cycle and their sum

# %%
figure = cobb_douglas.plot_parts(data.index, fits["NUTS"], targets["demand"], cubic)
figure.suptitle(f"Trend and cycle of {series.name}, with 50% and 90% bands")
run.figure(figure, "decomposition", "Fitted trend and cycle above their sum and the true demand.")

# %% [markdown]
# The bands are for a smooth curve. True demand also has sharp dips and week-to-week wobble,
# which the model counts as noise. That is why `demand_coverage`, above, can be far below 0.9.
#
# ## The held-out periods
#
# The last periods were **held out**: the fit did not see their sales. So they test its forecast.

# %%
parts, unseen = fits["NUTS"], data[-holdout:]
centre = parts.baseline[:, -holdout:] + parts.elasticity @ np.log(unseen[MEDIA]).T.to_numpy()
forecast = np.random.default_rng(stan_seed).normal(centre, parts.noise_sd[:, None])
figure, (ax,) = plot.panels(1, "Forecast of the held-out periods, with 50% and 90% bands")
plot.ribbon(ax, unseen.index, forecast, label="forecast")
ax.plot(np.log(unseen["sales"]), label="actual", **plot.DATA | {"markersize": 9})
ticks = unseen.index[:: -(-holdout // 6)]
ax.set(xlabel=unit, ylabel="log sales", xticks=ticks, xticklabels=ticks.strftime("%Y-%m-%d"))
figure.legend(loc="outside right center")
run.figure(figure, "holdout", "Held-out sales against the forecast's bands.")
inside = np.log(unseen["sales"]).between(*np.quantile(forecast, [0.05, 0.95], axis=0))
say(f"The 90% band holds {inside.sum()} of the {holdout} held-out {unit}s.")

# %% [markdown]
# ## Where ADVI and NUTS differ

# %%
if "ADVI" in fits:
    figure, (left, right) = plot.panels(
        2, "The published fit (ADVI) beside ours (NUTS)", width_ratios=[1, 2]
    )
    for name, each in fits.items():
        sns.kdeplot(each.noise_sd, ax=left, color=colours[name])
        plot.ribbon(right, data.index, each.trend + each.cycle, colours[name], name)
    left.axvline(1, **plot.TRUTH)
    left.set(xlabel="noise_sd (log units)", ylabel="density")
    right.plot(targets["demand"], label="truth", **plot.TRUTH)
    right.set(xlabel=unit, ylabel="trend + cycle (log units)")
    figure.legend(loc="outside lower center", ncols=3)
    run.figure(figure, "advi_and_nuts", "The two fits' noise and their trend plus cycle.")
    differences = {
        name: {
            "sd of elasticity": each.elasticity[:, 0].std(),
            "noise_sd": each.noise_sd.mean(),
            "sd of trend + cycle": (each.trend + each.cycle).std(axis=0).mean(),
            "error of trend + cycle": (
                (each.trend + each.cycle).mean(axis=0) - targets["demand"]
            ).std(),
        }
        for name, each in fits.items()
    }
    show(pd.DataFrame(differences).rename_axis("quantity"), digits=3)
    say(
        "The published curves carry white noise of their own. That widens their band, which "
        f"holds true demand in {coverage.loc['ADVI', 'demand']:.0%} of {unit}s against our "
        f"{coverage.loc['NUTS', 'demand']:.0%}. Both the model and the algorithm differ here, so "
        "this compares the two recipes, not the algorithms alone."
    )
else:
    say("This comparison needs the published fit: set `published` to true.")

# %% [markdown]
# ## A real demand series
#
# The same recipe, with five years of US gasoline supply (US Energy Information Administration)
# as demand. It peaks in the summer driving season.

# %%
real = cobb_douglas.simulate(demands.gasoline(), seed)
real_fit, real_parts = cobb_douglas.fit(real, "week", 6, stan_seed)
run.require(real_fit)
real_demand = np.log(real["search"])
real_cubic = cobb_douglas.smooth_trend(real_demand, "week")
figure = cobb_douglas.plot_parts(real.index, real_parts, real_demand, real_cubic)
figure.suptitle("Trend and cycle of US gasoline supply, with 50% and 90% bands")
run.figure(figure, "gasoline", "A fitted rising trend and summer peak, against log demand.")
inside = real_cubic.between(*np.quantile(real_parts.trend, [0.05, 0.95], axis=0))
say(
    f"The trend's 90% band holds the dashed cubic in {inside.mean():.0%} of weeks. A real series "
    "has no true trend, so the cubic is only a reference, and is least sure at its ends."
)

# %% [markdown]
# ## Summary
#
# - A trend and a cycle can stand in for demand that was never measured.
# - When parameters trade off exactly, mend the model before you change the algorithm.
# - Whatever is linear and normal can be integrated out, and then costs the sampler nothing.
#
# ## Exercises
#
# **1.** Leave demand out: regress log sales on log advertising alone. With constant returns,
# that is $\log (y / x_2)$ on $\log (x_1 / x_2)$. Is ooh's elasticity wrong, or only less precise?
# When would it be wrong?

# %% tags=["solution"]
logs = np.log(data[["sales", *MEDIA]][:-holdout])
if constant_returns:
    line = stats.linregress(logs["ooh"] - logs["tvcm"], logs["sales"] - logs["tvcm"])
else:  # the channels are independent, so tvcm can be left out with demand
    line = stats.linregress(logs["ooh"], logs["sales"])
ours = estimates.loc["elasticity[ooh]"]
say(
    f"It is {line.slope:.2f} with a standard error of {line.stderr:.3f}, against {ours['mean']:.2f}"
    f" and {ours['sd']:.3f} with trend and cycle. Spend here is random, so on average leaving "
    "demand out only costs precision. If spend followed demand, it would cause bias."
)

# %% [markdown]
# **2.** In which period of the latest year does the fitted cycle peak? Answer with the three most
# probable dates, not with one.

# %% tags=["solution"]
last_year = data.index > data.index[-1] - pd.DateOffset(years=1)
if parts.cycle.any():
    peaks = pd.Series(
        data.index[last_year][parts.cycle[:, last_year].argmax(axis=1)].date, name="peak"
    )
    show(peaks.value_counts(normalize=True).head(3).to_frame("probability"), digits=2)
else:
    say(f"The series {plain(series.name)} is too short to have a cycle.")

# %% [markdown]
# **3.** Refit on the last 40% of the series. By what factor do you expect the elasticity's
# standard deviation to grow? Check it.

# %% tags=["solution"]
recent = data[-max(20, int(0.4 * len(data))) :]
recent_fit, _ = cobb_douglas.fit(recent, unit, 1, stan_seed, constant_returns)
diagnose(recent_fit)
ratio = recent_fit["elasticity"][:, 0].std() / fit["elasticity"][:, 0].std()
say(
    f"A standard deviation shrinks with the square root of the number of periods, which predicts "
    f"{np.sqrt(len(data) / len(recent)):.2f}. The fit gives {ratio:.2f}. The rule is rough, since "
    "the noise and the spread of spend in those periods matter too."
)

# %%
run.finish()  # puts the tables and figures in `out`, if you gave one

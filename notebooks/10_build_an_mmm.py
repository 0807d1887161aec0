# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Build an MMM: from a regression to the analyst's model
#
# A business spends on TV, search and print. How much does each bring back? A regression of sales
# on spend gives an answer in one line, and the answer is wrong. We repair it in eight steps, and
# check each against a truth that we know. What we end with is the model behind
# [the analyst's report](07_fit_your_data.ipynb).
#
# - **You will learn** what each part of a marketing mix model is for, how it is written in Stan,
#   and what goes wrong without it.
# - **You need** linear regression, and the Stan in [Ad-stock](01_adstock.ipynb).
# - **It takes** about 75 minutes. Run the whole notebook first: it makes a dozen fits.

# %% tags=["parameters"]
seed: int = 1
out: str | None = None  # folder for tables and figures; None writes nothing

# %%
import textwrap

import numpy as np
import pandas as pd
from scipy.special import boxcox

from mmmlab import business, notebook, plot, stan
from mmmlab.business import Channel
from mmmlab.mmm import attribution, design, inputs, model, plain, prefit, priors
from mmmlab.mmm.data import load
from mmmlab.notebook import diagnose, say, show, show_stan

run = notebook.start(globals(), "build_an_mmm")

# %% [markdown]
# ## The data
#
# We simulate three years of weekly sales. A channel's **return** is the sales that would be lost
# without it, for each unit of money that it cost. TV's is 2, search's is 3 and print's is 0.5.
# The simulator shares no code with the model that we will build.

# %%
channels = [
    Channel("tv", roi=2, budget=0.08, pattern="flighted", variation=0.2, half_life=2),
    Channel("search", roi=3, budget=0.04, pattern="seasonal", half_life=0.5),
    Channel("print", roi=0.5, budget=0.005, pattern="flighted", half_life=1),
]
world = business.simulate(
    channels, seed, multiplicative=True, season=0.15, noise=0.035, autocorrelation=0.5
)
truth, names = world.roi(), [channel.name for channel in channels]
data = load(world.table, "date", "sales", names, ["price", "promotion"], value=1)

# %% tags=["figure"]
figure, axes = plot.panels(4, "Weekly sales, and spend on each channel", 1, 1.2, sharex=True)
axes[0].plot(data.sales, color="black", linewidth=1)
for i, name in enumerate(names):
    axes[i + 1].bar(data.dates, data.spend[name], 6, color=plot.colour(i))
for ax, name in zip(axes, ["sales", *names], strict=True):
    ax.set(ylabel=f"{name}\n(money)")
    plot.amounts(ax.yaxis)
axes[-1].set(xlabel="week")
run.figure(figure, "data", "Seasonal sales above bursts of TV, seasonal search and a little print.")

# %% [markdown]
# Each channel sets a different trap. TV runs in bursts, and keeps working after each one ends.
# Search is bought most in the season when sales are high anyway. Print is so small (look at its
# axis) that its effect is lost in the noise.
#
# ## How we will work
#
# Stan gets sales divided by their mean, so that 1.1 means a week 10% above average. Each
# channel's `cost` is its mean spend on that same scale. Its weekly spend is divided by its
# **typical spend**, the level at which most of its money went out. One set of priors then suits any
# business in any currency. A quick first look, the **pre-fit**, also flags any odd weeks.

# %%
choice = prefit.choose(data, design.build(data), None)
given = inputs.plain_data(data, choice.layout, priors.resolve(data), tests=[])
sales = given["sales"]
say(f"TV's `cost` is {given['cost'][0]:.3f}: it takes {given['cost'][0]:.1%} of sales to buy.")

# %% [markdown]
# All the steps live in one program, `stan/mmm_steps.stan`, so that we compile only once. The
# number `step` in its data says how many are switched on. Three small functions do the rest:
# `lines` prints the part of that file that a step adds, `fit` samples it, and `judge` draws the
# returns beside the truth. In every figure, the bands around a line are its 50% and 90% intervals.

# %%
STEPS = ["regression", "carry-over", "saturation", "controls", "season", "trend"]
STEPS += ["lingering noise", "priors on return", "Box-Cox power"]
fits = {}


def lines(step):
    paragraphs = [textwrap.dedent(part) for part in stan.text("mmm_steps").split("\n\n")]
    added = [part for part in paragraphs if part.startswith(f"// Step {step}:")]
    say("```stan\n" + "\n\n".join(added) + "\n```")


def fit(step):
    fits[step] = plain.sample("mmm_steps", given | {"step": step}, seed)
    run.require(fits[step])
    return fits[step]


def returns(found):
    return stan.summarise(dict(zip(names, found["roi"].T, strict=True)))


def unexplained(step):
    return sales - fits[step]["expected"].mean(axis=0)


# %%
def judge(step, figure, alt):
    """Finish a step's figure with the returns before and after it, and say what they are."""
    ax, now = figure.axes[-1], returns(fits[step])
    if step > 0:
        before, rows = returns(fits[step - 1]), np.arange(len(names)) - 0.22
        ax.hlines(rows, before["low"], before["high"], color=plot.MUTED, label="step before")
    plot.intervals(ax, now, [plot.colour(i) for i in range(len(names))], truth.to_numpy())
    ax.set(title="Returns", xlabel="mean and 90% interval")
    figure.legend(loc="outside lower center", ncols=5)
    run.figure(figure, f"step_{step}", f"{alt} Beside it, each return against the truth.")
    holds = truth.between(now["low"], now["high"])
    each = [f"{name} {now['mean'][name]:.1f} (truth {truth[name]:.1f})" for name in names]
    say(
        f"**Returns:** {', '.join(each)}. The intervals hold the truth for {holds.sum()} of the "
        f"{len(names)} channels. The noise's sd is {fits[step]['noise_sd'].mean():.1%} of sales."
    )


def canvas(step):
    title = f"Step {step}: {STEPS[step]}"
    figure, (ax, _) = plot.panels(2, title, height=2.9, width_ratios=[2, 1])
    return figure, ax


# %% [markdown]
# ## Step 0: a regression
#
# Sales are an intercept, plus a slope times each channel's spend, plus normal noise. With both
# in money, each slope is a return. We write the slope's term in a roundabout way that will pay
# off: in the average week a channel brings `roi * cost`, and a week with twice the average spend
# gets twice that. However we reshape the regressor later, `roi` will still be the return.
# (Its lower bound, `least_roi`, is minus infinity until step 7.)

# %%
lines(0)
found = fit(0)
figure, ax = canvas(0)
plot.ribbon(ax, data.dates, found["expected"], label="expected sales")
ax.plot(data.dates, sales, label="sales", **plot.DATA)
ax.set(title="The fit", xlabel="week", ylabel="sales (mean = 1)")
judge(0, figure, "The regression's fitted line misses the slow swings of sales.")

# %% [markdown]
# On the left, the dots stay above or below the line for months at a time. A regression assumes
# that each week's miss is new, so this one is wrong, and its intervals on the right cannot be
# trusted. From here on, each step takes something out of those misses and gives it a name.
#
# ## Step 1: carry-over
#
# Someone who sees an advertisement today may buy next month. The regression credits only this
# week's spend, so it hands those later sales to the intercept. We replace spend by
# **carried-over spend**, a weighted mean of the last 26 weeks in which the weights halve every
# **half-life**. With a half-life of one week, half of the effect comes at once, a quarter a week
# later, then an eighth. The weights sum to one, so the money is spread over time and none is
# added. The data choose each half-life, under a prior that puts 90% between 0.3 and 4 weeks.
# (The 0 in the call says that the effect starts with no delay.)

# %%
lines(1)
found = fit(1)
weights = 0.5 ** (np.arange(given["L"]) / found["half_life"][:, [0]])
stock = weights / weights.sum(axis=1, keepdims=True) @ given["spend"][0].T
figure, ax = canvas(1)
year = slice(0, 52)
ax.bar(data.dates[year], given["spend"][0, year, 0], 6, color=plot.colour(0), alpha=0.4)
plot.ribbon(ax, data.dates[year], stock[:, year], label="carried-over spend")
ax.set(title="TV's first year (bars: spend)", xlabel="week", ylabel="spend (typical = 1)")
judge(1, figure, "Bursts of TV spend, and a smoother curve that lingers after each.")

# %% [markdown]
# The curve climbs during each burst and fades after it, so TV can now earn credit in weeks when it
# is off the air. It starts above zero because we guess that spend before week 1 was like that of
# the first eight weeks. On the right, the grey lines are the last step's intervals. A step does
# not always bring them closer to the truth: while something as large as the season is missing,
# each new freedom can be used to imitate it.
#
# ## Step 2: saturation
#
# The tenth showing of an advertisement persuades fewer people than the first. A straight line
# denies this, and would tell us to put the whole budget into one channel. We pass carried-over
# spend $a$ through the curve $a / (a + s)$, which rises from 0 and never reaches 1. The
# **saturation** $s$ is the spend that gives half of the largest effect. Doubling spend from $s$
# to $2s$ takes the response from 1/2 to 2/3: twice the money buys a third more. (The 1 in the
# call asks for this curve, and not an S-shaped one.)

# %%
lines(2)
found = fit(2)
spend = np.linspace(0, 3, 60)
saturation = found["saturation"][:, [0]]
figure, ax = canvas(2)
plot.ribbon(ax, spend, spend / (spend + saturation) * (1 + saturation), label="with saturation")
ax.plot(spend, spend, color=plot.OTHER, label="straight line")
ax.set(title="TV's response", xlabel="carried-over spend (typical = 1)")
ax.set(ylabel="response (typical = 1)")
judge(2, figure, "A response curve that bends below the straight line at high spend.")

# %% [markdown]
# Both lines are scaled to meet at typical spend. The bent one is steeper below that and flatter
# above, and its band is wide: data say little about levels of spend that were seldom tried. This
# matters for a channel that is always on, such as search. Its return compares what happened with
# no spend at all, which nobody observed, so the return leans on the shape of the curve.
#
# ## Step 3: controls
#
# Sales also move with the price and with promotions. Such **controls** enter as ordinary
# regressors, scaled to a mean of 0 and an sd of 1. Together with the intercept they form the
# **baseline**: what sales would have been with no advertising. A control that is unrelated to
# spend only takes away noise. One that moves with spend, such as a promotion that always comes
# with a TV burst, would lend its effect to that channel if we left it out. (The columns also
# hold an indicator for any odd week, and a fading term for unknown spend before week 1.)

# %%
lines(3)
found = fit(3)
price, promoted = data.controls["price"], data.controls["promotion"] == 1
figure, ax = canvas(3)
ax.plot(price[~promoted], unexplained(2)[~promoted], label="ordinary week", **plot.DATA)
ax.plot(price[promoted], unexplained(2)[promoted], "^", color=plot.OTHER, label="promotion")
prices = np.linspace(price.min(), price.max())
standard = (prices - price.mean()) / price.std()
plot.ribbon(ax, prices, found["control_weights"][:, [1]] * standard, label="effect of price")
ax.set(title="What step 2 left unexplained", xlabel="price (money)", ylabel="share of mean sales")
judge(3, figure, "Unexplained sales against price, with promotion weeks marked.")

# %% [markdown]
# Each dot is a week's miss in the step before, and the line is the price effect that this step
# found in them. In truth a price 5% higher loses about 4% of sales, and a promotion adds about
# 8%. The fitted effects can be far from those, because price drifts slowly and can stand in for
# the season and the trend. The scatter around the line is large, so much is still missing.
#
# ## Step 4: the season
#
# Search is bought when demand is high, so the season raises both search and sales. It is a
# **confounder**: leave it out, and search takes its credit. We do not know the season's shape,
# so we build it from waves: a sine and a cosine that repeat once a year, a pair that repeat
# twice, and so on. Each wave is one more regressor. Left free, so many would chase the noise, so
# the prior gives a quicker wave a smaller weight. The sum is then a smooth curve of almost any
# shape, which is called a **Gaussian process**. (`multiplier` only tells the sampler how large each
# weight is likely to be. It is no part of the model.)

# %%
lines(4)
found = fit(4)
season = found["season_weights"] @ given["basis"][:, -given["H"] :].T
figure, ax = canvas(4)
plot.ribbon(ax, data.dates, season, label="fitted season")
ax.plot(data.dates, unexplained(3), label="unexplained by step 3", **plot.DATA)
ax.set(title="A curve that repeats every year", xlabel="week", ylabel="share of mean sales")
judge(4, figure, "A yearly wave drawn over the sales that the last step left unexplained.")

# %% [markdown]
# The curve can swing further than the dots, because it also takes back sales that the last step
# gave to advertising. It is the same every year, so it cannot follow a drift from year to year.
# Look at search on the right. Its return now rests mostly on the weeks in which it spent more or
# less than is usual for the time of year.
#
# ## Step 5: the trend
#
# Businesses also grow and shrink, for reasons that are in no column. We use the same device with
# waves that do not repeat yearly. The prior's **length scale** says how quickly the trend may
# turn, here in about ten months. That is a real assumption. A trend that could turn within weeks
# would follow TV's bursts and take their credit, so it must be much slower than the advertising.

# %%
lines(5)
found = fit(5)
trend = found["trend_weights"] @ given["basis"][:, given["X"] : -given["H"]].T
figure, ax = canvas(5)
plot.ribbon(ax, data.dates, trend - trend.mean(axis=1, keepdims=True), label="fitted trend")
ax.plot(data.dates, unexplained(4), label="unexplained by step 4", **plot.DATA)
ax.set(title="A slow drift, around its mean", xlabel="week", ylabel="share of mean sales")
judge(5, figure, "A slow curve through the sales that the last step left unexplained.")

# %% [markdown]
# The curve follows the slow movement of the dots and ignores the quick one. With that drift out
# of the noise, the noise's sd falls, and the bursts of advertising stand out more clearly.
#
# ## Step 6: noise that lingers
#
# A good week tends to follow a good week: weather, news and a rival's campaign all last a while.
# A model that treats every week as fresh evidence believes that it has more evidence than it
# does. So we let a share $\rho$ (`rho`) of last week's miss carry into this week's expectation.
# If $\rho$ is 0.5 and last week was 4% above the model, we expect this week to be 2% above. This
# is called **AR(1)** noise. Week 1 has no week before it, so it gets the noise's whole spread.

# %%
lines(6)
found = fit(6)
rho, misses = np.tanh(found["atanh_rho"]), unexplained(5)
figure, ax = canvas(6)
ax.plot(misses[:-1], misses[1:], label="a week", **plot.DATA)
last = np.linspace(misses.min(), misses.max())
plot.ribbon(ax, last, rho[:, None] * last, label="rho × last week's miss")
ax.set(title="Step 5's misses, as shares of mean sales", xlabel="last week", ylabel="this week")
ax.locator_params(nbins=5)
judge(6, figure, "Each week's miss against the week before's, around a rising line.")
widening = (returns(fits[6])["sd"] / returns(fits[5])["sd"]).mean()
say(f"`rho` is about {rho.mean():.2f}. The intervals are {widening:.2f} times as wide as before.")

# %% [markdown]
# Independent misses would make a round cloud; these lean along the line. This step is about
# honesty more than accuracy: the means may move either way, and the intervals admit how little
# the data know. `noise_sd` now counts only the part of each miss that is new.
#
# ## Step 7: priors on return
#
# Print is too small for the data to see, so its interval is wide and allows returns that nobody
# believes, such as advertising that drives customers away. We know more than that. Returns are
# positive, most are modest, and one business's channels tend to be alike. So each return gets an
# exponential prior around a **typical return**, which is itself learned from all the channels and
# is about 2 beforehand. This is **partial pooling**. One more line says that advertising seldom
# brings over 70% of sales. (`target` is the log of the posterior, so taking something from it
# makes those values less plausible.) We can state such beliefs only because the parameter is a
# return, a number that people have opinions about.

# %%
lines(7)
found = fit(7)
figure, ax = canvas(7)
wide, informed = fits[6]["roi"][:, 2], found["roi"][:, 2]
edges = np.arange(np.floor(min(wide.min(), 0)), max(wide.max(), informed.max()), 0.5)
ax.hist(wide, edges, density=True, color=plot.MUTED, alpha=0.5, label="with the wide prior")
ax.hist(informed, edges, density=True, color=plot.colour(2), alpha=0.7, label="with pooling")
ax.axvline(truth["print"], **plot.TRUTH)
ax.set(title="The posterior of print's return", xlabel="return", ylabel="density")
judge(7, figure, "Print's posterior is wide under the wide prior and narrower under the new one.")

# %% [markdown]
# The prior changes most where the data say least: print's interval shrinks far more than TV's.
# There is a catch. No return can now be negative, so even a useless channel gets a mean above
# zero. The sign of one is an interval that reaches down to about zero.
#
# ## Step 8: the Box-Cox power
#
# So far a burst of TV adds the same amount in any week. It may instead add the same percentage,
# which is more money in the high season. A regression on sales assumes the first, and one on log
# sales the second. The **Box-Cox transform** $(y^p - 1) / p$ holds both: it is $y - 1$ at a
# **power** $p$ of 1, and tends to $\log y$ as $p$ nears 0. We let the data choose $p$.
#
# Two details come with it. A transform could make the misses look small just by squeezing the
# axis, so the `target +=` line charges for the squeezing. And undoing a logarithm curves upwards,
# which could cancel saturation. The `bend` curves advertising down by enough to prevent that, and
# `room` rescales it so that `roi` is still the return in an average week.

# %%
lines(8)
found = fit(8)
figure, ax = canvas(8)
ax.hist(found["power"], np.linspace(0, 1, 21), density=True, color=plot.MODEL, label="posterior")
ax.axhline(1, color=plot.OTHER, label="prior")
ax.axvline(0, **plot.TRUTH)
ax.set(title="Does advertising multiply sales (0), or add to them (1)?")
ax.set(xlabel="power", ylabel="density")
judge(8, figure, "The posterior of the power against its flat prior.")
say(f"The power is below one half with probability {(found['power'] < 0.5).mean():.2f}.")

# %% [markdown]
# This business is multiplicative, so the true power is 0. The data learn it from whether effects
# and noise are larger when sales are high. The returns move little, since they average over high
# and low weeks. The power matters more to a plan, which must decide *when* to spend.
#
# ## The whole path

# %%
figure, axes = plot.panels(3, "Returns after each step (dashed: truth)", height=3, sharey=True)
path = {name: {} for name in names}
for step, title in enumerate(STEPS):
    for i, name in enumerate(names):
        path[name][f"{step} {title}"] = fits[step]["roi"][:, i]
for i, (ax, name) in enumerate(zip(axes, names, strict=True)):
    plot.intervals(ax, stan.summarise(path[name]), plot.colour(i), truth[name])
    ax.set(title=name, xlabel="return, with 90% interval")
run.figure(figure, "path", "Each channel's interval at all nine steps, beside its true return.")
errors = pd.Series([(returns(fits[step])["mean"] - truth).abs().mean() for step in fits], STEPS)
say(
    f"The mean error of the three returns is {errors.iloc[0]:.2f} in the regression and "
    f"{errors.iloc[-1]:.2f} at the end. The largest fall came with the step "
    f'"{errors.diff().idxmin()}".'
)

# %% [markdown]
# Read each panel downwards. A half-built model can be further off than the regression was. Yet
# every one of these fits converged, so the sampler's checks could not have told us when to stop.
# What told us was the pattern in the misses, and knowing how the business sets its spend. This is
# one data set, and a 90% interval should miss one time in ten: change `seed` to see others.
#
# ## The whole program
#
# Take away the switches and we have `stan/mmm.stan`. You have met most of its lines. It adds
# three things:
#
# - It learns how far and how quickly trend and season move (`amplitude` and `length_scale`),
#   which we held fixed.
# - It has options: a delayed `peak`, an S-`shape`, a channel's `own` prior on return, and lift
#   tests, which are experiments that measured a channel's effect. The pre-fit decides on the first
#   two, as [Curves](12_curves.ipynb) explains, so we now use the priors that it chose.
# - It can skip weeks with no sales, which is why its lingering noise is a function. It can fix a
#   control's sign, and let a channel's effect [drift](15_drifting_effects.ipynb).
# - With `prior_only`, it ignores the sales, and shows what the priors alone believe.
#
# This is the lesson's slowest fit. It starts again with smaller steps until it converges, which
# on some seeds takes a few minutes. The last section says why.

# %%
show_stan("mmm")
show_stan("functions/response", folded=True)
show_stan("functions/waves", folded=True)
show_stan("functions/noise", folded=True)

# %% tags=["estimates"]
ours = plain.sample("mmm", inputs.plain_data(data, choice.layout, choice.beliefs, []), seed)
estimates = ours.estimates(["roi", "half_life", "saturation", "power", "rho"], names)
estimates = run.conclude(ours, estimates, truth.rename(lambda name: f"roi[{name}]"))
diagnose(ours)

# %% [markdown]
# ## It is the analyst's model
#
# `fit_your_data` calls `model.fit`, which runs another program, `stan/mmm_fast.stan`. If the two
# have the same posterior, their means differ only by **Monte Carlo error**, the luck of a finite
# number of draws. A mean's standard error is the posterior sd over the root of the effective
# sample size, and a difference of up to three or four such errors is chance. Half-lives and
# saturations have long right tails, which make their means unsteady, so we compare their logs.

# %%
analyst = model.fit(data, seed=seed)
run.require(analyst.fit)
fast = analyst.fit.draws
in_our_terms = {
    "roi": fast["share"] / given["cost"],
    "log_half_life": fast["log_half_life"],
    "log_saturation": fast["log_saturation"],
    "power": fast["power"],
    "rho": fast["rho"],
}
theirs = stan.summarise(stan.by_channel(in_our_terms, names))
logs = {f"log_{name}": np.log(ours.draws[name]) for name in ["half_life", "saturation"]}
own = {name: (ours.draws | logs)[name] for name in in_our_terms}
own = stan.summarise(stan.by_channel(own, names))

# %%
error = np.sqrt(sum(each["sd"] ** 2 / each["ess_bulk"] for each in (own, theirs)))
gap = (own["mean"] - theirs["mean"]) / error
table = {"our mean": own["mean"], "analyst's mean": theirs["mean"]}
table |= {"our sd": own["sd"], "analyst's sd": theirs["sd"], "gap, in errors": gap}
show(pd.DataFrame(table), digits=2)
assert gap.abs().max() < 5
reported = np.asarray(attribution.returns(analyst)[0]).mean(axis=0)
say(
    f"The largest gap is {gap.abs().max():.1f} standard errors. The report goes one step further. "
    "`roi` is the return in an average week, and the report removes each channel from every week "
    "in turn. That gives "
    + ", ".join(f"{name} {value:.2f}" for name, value in zip(names, reported, strict=True))
    + "."
)

# %% [markdown]
# ## Why the fast form is fast
#
# The sampler moves in small steps, and each costs one evaluation of the model. When the data
# fix a combination of parameters but not each of them, the posterior is a narrow **ridge**. The
# steps must be as small as the ridge is narrow, and it takes many to travel its length.

# %%
figure, (left, right) = plot.panels(2, "Two ridges in the posterior: each dot is a draw", height=3)
dots = {"marker": ".", "markersize": 2, "linestyle": "", "color": plot.MODEL, "alpha": 0.5}
waves = slice(given["X"], given["X"] + given["F"])
level = ours["weights"][:, waves] @ given["basis"][:, waves].mean(axis=0)
left.plot(ours["weights"][:, 0], level, **dots)
left.set(title="The baseline", xlabel="intercept", ylabel="mean of the trend")
right.plot(analyst.fit["log_saturation"][:, 0], np.log(analyst.fit["effect"][:, 0]), **dots)
right.set(title="TV's curve", xlabel="log of the saturation", ylabel="log of the largest effect")
run.figure(figure, "ridges", "Two scatter plots in which the draws lie along slanting bands.")
counts = [each.columns(each.sampled).shape[2] for each in (ours, analyst.fit)]
steps = [each.stats["n_steps"].mean() for each in (ours, analyst.fit)]
say(
    f"The plain program samples {counts[0]} parameters and took {steps[0]:.0f} steps for each "
    f"draw. The fast one samples {counts[1]}, and took {steps[1]:.0f}."
)

# %% [markdown]
# On the left, a higher intercept with a lower trend gives the same sales. (The intercept is on the
# Box-Cox scale, where an average week is 0, so it can be negative.) On the right, so does a higher
# ceiling that is reached later. The fast program removes both ridges, and more:
#
# 1. **It does not sample the baseline's weights.** Given the other parameters, they are an
#    ordinary regression, whose posterior is known exactly. They are integrated out, as in
#    [Ad-stock](01_adstock.ipynb), and drawn afterwards.
# 2. **It samples what the data see:** how much of the ups and downs of sales a channel explains.
#    The return and the largest effect follow from that, and a correction keeps their prior
#    as we wrote it.
# 3. **It does the carry-over's sums beforehand,** for a few patterns of weights from which any
#    half-life can be mixed.
#
# Each of these hides the model from a reader, which is why there are two programs. The plain one
# says what the model is, and the project's tests hold the fast one to it.
#
# ## Summary
#
# | Part | Without it |
# |---|---|
# | Carry-over | Later sales go to the baseline |
# | Saturation | The next unit of money looks as good as the first |
# | Controls, season and trend | Whatever moves with spend lends it credit; the rest is noise |
# | Lingering noise | Intervals are too narrow |
# | Priors on return | Small channels get returns that nobody believes |
# | The power | We must guess whether advertising adds or multiplies |
#
# ## Exercises
#
# **1.** What did the model believe before it saw any sales? Sample `"mmm"` with `prior_only` set
# to 1, and give a 90% interval for the share of sales that advertising brings. Compare it with
# the posterior's. *Hint:* that share is `roi @ cost`. The prior's interval should stop short of
# 70%, as step 7 promised.

# %% tags=["solution"]
prior = plain.sample("mmm", given | {"prior_only": 1}, seed)
diagnose(prior)
shares = {"prior": prior["roi"] @ given["cost"], "posterior": ours["roi"] @ given["cost"]}
show(stan.summarise(shares)[["mean", "low", "high"]].rename_axis("share of sales"), digits=2)
say(f"The true share is {truth.to_numpy() @ given['cost']:.2f}.")

# %% [markdown]
# **2.** Does the finished model still need its season? Set the last `H` columns of a copy of
# `basis` to zero, and fit step 8 again. Predict first which return will move most. *Hint:* pass
# `given | {"basis": ..., "step": 8}` to `plain.sample`, and look at `rho` as well as the returns.

# %% tags=["solution"]
basis = given["basis"].copy()
basis[:, -given["H"] :] = 0
blind = plain.sample("mmm_steps", given | {"basis": basis, "step": 8}, seed)
diagnose(blind)
means = {"with season": returns(fits[8])["mean"], "without": returns(blind)["mean"]}
show(pd.DataFrame({"truth": truth, **means}).rename_axis("channel"), digits=2)
lingers = [np.tanh(each["atanh_rho"]).mean() for each in (fits[8], blind)]
say(
    f"The return that moves most is {(means['without'] - means['with season']).abs().idxmax()}'s. "
    f"`rho` goes from {lingers[0]:.2f} to {lingers[1]:.2f}: the season has to go somewhere, and "
    "what no channel can take ends up in the noise."
)

# %% [markdown]
# **3.** Our noise is normal on the Box-Cox scale. With the posterior mean of the power, how many
# times larger in money is a typical miss in the best week than in the worst? *Hint:* the
# transform's slope at $y$ is $y^{p - 1}$. With a power of 1 you should get 1, and with a power of 0
# the ratio of the two weeks' sales.

# %% tags=["solution"]
power, ends = ours["power"].mean(), np.array([sales.min(), sales.max()])
slopes = ends ** (power - 1)
assert np.allclose(slopes, (boxcox(ends + 1e-6, power) - boxcox(ends, power)) / 1e-6, rtol=1e-4)
say(
    f"The best week sells {ends[1] / ends[0]:.2f} times as much as the worst. At a power of "
    f"{power:.2f}, its misses are {slopes[0] / slopes[1]:.2f} times as large, and so is the "
    "effect of any change in the baseline."
)

# %%
run.finish()

# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Budget: where should the money go?
#
# With the [trend and cycle model](03_trend_cycle.ipynb) fitted, the second post asks how to
# spread a budget over the next six weeks and two channels. Its optimiser is very slow, and its plan
# is jagged. Why, and what is the best plan really?
#
# - **You will learn** why a noisy objective defeats an optimiser, how to solve the problem
#   exactly, and why a plan needs diminishing returns.
# - **You need** the [trend and cycle lesson](03_trend_cycle.ipynb), and derivatives.
# - **It takes** about 40 minutes.

# %% tags=["parameters"]
seed: int | None = None  # None: the post's own random draws; an integer simulates afresh
demand: str | None = None  # a Google Trends export or a date-value table; None: synthetic
keyword: str | None = None  # which series, if the file has several
budget: float = 100.0
prices: list[float] | dict = [30.0, 15.0]  # per unit of ooh and tvcm, as in the post's code
weeks: int = 6  # the last weeks of the series, which the fit does not see
date_format: str | None = None  # such as "%d/%m/%Y", if the file's dates are ambiguous
decimal: str | None = None  # "." or ",", if its numbers are
sheet: str | None = None  # of a workbook that has several
encoding: str | None = None  # such as "gb18030", if the names come out garbled
out: str | None = None  # folder for tables and figures; None writes nothing

# %%
import time
from collections import namedtuple

import numpy as np
import pandas as pd
import pysolnp
from scipy import optimize

from mmmlab import allocate, cobb_douglas, measured, notebook, periods, plot
from mmmlab.cobb_douglas import MEDIA
from mmmlab.measured import mean, text
from mmmlab.notebook import diagnose, say, show

run = notebook.start(globals(), "budget")

# %% [markdown]
# ## The problem
#
# Choose units $x_{c,t}$ of each channel in each week, at prices $p_c$, to maximise expected sales
# within the budget $B$:
#
# $$
# \max \sum_t \mathbb{E}\left[ k_t \, x_{1,t}^{\beta_1} \, x_{2,t}^{\beta_2} \right]
# \quad \text{subject to} \quad \sum_{c,t} p_c \, x_{c,t} = B
# $$
#
# The sum is the **objective**, and the expectation is over the posterior. $k_t$ is expected sales
# at one unit of each channel. Noise multiplies sales by $e^\varepsilon$, whose mean is
# $e^{\sigma^2 / 2}$, so no noise needs to be simulated:
#
# $$
# k_t = \exp(\alpha + \text{trend}_t + \text{cycle}_t + \sigma^2 / 2)
# $$
#
# We fit the model, and keep the true sales function to score plans with.

# %%
reading = {"date_format": date_format, "decimal": decimal, "sheet": sheet, "encoding": encoding}
series = cobb_douglas.demand_series(demand, keyword=keyword, **reading)
for caution in series.cautions():
    say(f"> **Caution.** {caution}")
unit, stan_seed = series.frequency, 12345 if seed is None else seed
price = allocate.checked_prices(budget, prices, weeks)
horizon = periods.from_weeks(weeks, unit)
if unit != "week":
    say(f"The series is by {unit}, so `weeks` is rounded to whole {unit}s: {horizon}.")

data = cobb_douglas.simulate(series, seed)
fit, parts = cobb_douglas.fit(data, unit, horizon, stan_seed)
diagnose(fit)

# %%
dates = data.index[-horizon:]
Draws = namedtuple("Draws", ["unit_sales", "elasticity"])  # k and β, with a row for each draw
belief = Draws(parts.unit_sales[:, -horizon:], parts.elasticity)
true_demand = data["search"].to_numpy()[None, -horizon:]
truth = Draws(true_demand * np.exp(1 / 2), np.array([[0.3, 0.7]]))  # one draw, with σ = 1


def expected(plan, model):
    """Total sales from a week × channel plan in money, averaged over a model's draws."""
    return allocate.sales(plan, price, *model).sum(axis=1).mean()


def score(plan, truth):
    """A plan's true sales, as a share of the most that its budget could bring."""
    best = allocate.closed_form(budget, truth.unit_sales[0], truth.elasticity[0])
    return expected(plan, truth) / expected(best, truth)


# %% [markdown]
# ## The post's recipe
#
# At every call, the post's objective simulates sales with fresh noise, once for each posterior
# draw, and averages them. Its solver is SOLNP (Rsolnp in R, `pysolnp` here), which finds slopes by
# **finite differences**: it nudges each amount and sees how the objective changes. It starts
# from 10 units everywhere, and stops after 5 outer and 5 inner iterations.
#
# We follow that recipe, with two differences. The draws are from our fit, and NumPy draws the
# noise, where the post reruns Stan. The recipe's start and steps are made for the post's own
# problem, so it always solves that one: the last six periods, a budget of 100, and prices of 30 and
# 15. Your `weeks`, `budget` and `prices` go to the exact plan.

# %%
PERIODS, DRAWS = 6, 1000  # the post's horizon, and the number of draws that ADVI returns
POST_BUDGET, POST_PRICE = 100.0, np.array([30.0, 15.0])
some = slice(None, None, len(parts.noise_sd) // DRAWS)
sample = Draws(parts.unit_sales[some, -PERIODS:], parts.elasticity[some])
noise_sd, cost = parts.noise_sd[some, None], np.tile(POST_PRICE, PERIODS)


def solve(attempt, noisy=True, start=10.0, iterations=5, solver="SOLNP"):
    """Units by period and channel. The defaults are the post's."""
    rng = np.random.default_rng([stan_seed, attempt])

    def loss(units):
        logs = np.log(np.maximum(units, 1e-300)).reshape(-1, 2)  # a solver may try zero or less
        sales = sample.unit_sales * np.exp(sample.elasticity @ logs.T)
        if noisy:
            sales *= np.exp(noise_sd * rng.normal(size=sales.shape) - noise_sd**2 / 2)
        return -sales.sum(axis=1).mean()

    first = [start] * len(cost)
    if solver == "SOLNP":
        bounds = [0.0] * len(cost), [np.inf] * len(cost)
        spent = {"eq_func": lambda units: [cost @ units], "eq_values": [POST_BUDGET]}
        caps = {"max_major_iter": iterations, "max_minor_iter": iterations}
        found = pysolnp.solve(loss, first, *bounds, **spent, **caps).optimum
    else:
        spent = optimize.LinearConstraint(cost, POST_BUDGET, POST_BUDGET)
        found = optimize.minimize(
            loss, first, method=solver, bounds=optimize.Bounds(0), constraints=spent
        ).x
    units = np.maximum(found, 0)
    return units.reshape(-1, 2) * POST_BUDGET / (cost @ units)  # in case it missed the budget


# %% [markdown]
# The post suggests two cures for its jagged plan: more iterations, or another solver. We will try
# both, and two changes of our own, one at a time. The other solver is COBYLA, which takes no
# small nudges: it compares points that are far apart, and closes in gradually.

# %%
variants = {
    "the post's recipe": {},
    "start on the budget": {"start": POST_BUDGET / cost.sum()},
    "20 × 20 iterations": {"iterations": 20},
    "another solver": {"solver": "COBYLA"},
    "no noise": {"noisy": False},
}

# %% [markdown]
# ## The exact plan
#
# The elasticities sum to one, so doubling a week's spend doubles its sales: **constant
# returns**. Each week then has a fixed return per unit of money, and the best week beats all
# others however much it gets. So find the best split in each week, then take the best week. Our
# solver also returns a `gap`: a proof of how little any other plan could add.

# %%
started = time.perf_counter()
exact, gap = allocate.constant_returns(budget, price, *belief)
seconds = time.perf_counter() - started
flat = np.full((horizon, 2), budget / horizon / 2)

# %% [markdown]
# That gives a yardstick for the recipe. A plan has `reached` some share of the exact plan's
# expected sales. It is `jagged` if a channel's units turn, from rising to falling or back, at
# least twice, in steps of over a tenth of the largest amount. `more tvcm` says whether TV gets
# more units than ooh, as it does in the post.

# %%
optimum = allocate.constant_returns(POST_BUDGET, POST_PRICE, *sample)[0] / POST_PRICE  # in units


def judge(units):
    sold, most = (allocate.sales(x * POST_PRICE, POST_PRICE, *sample) for x in (units, optimum))
    return {
        "reached": sold.sum() / most.sum(),
        "jagged": float(allocate.turns(units).max() >= 2),
        "more tvcm": float(units[:, 1].sum() > units[:, 0].sum()),
    }


# %% tags=["estimates"]
rows = fit.estimates(["elasticity", "noise_sd"], MEDIA)
rows.loc["exact_plan_score", "mean"] = score(exact, truth)
rows.loc["flat_plan_score", "mean"] = score(flat, truth)
for name, change in variants.items():  # one attempt at each, for Many seeds to collect
    for measure, value in judge(solve(0, **change)).items():
        rows.loc[f"{measure}[{name}]", "mean"] = value
run.conclude(fit, rows, {"elasticity[ooh]": 0.3, "elasticity[tvcm]": 0.7, "noise_sd": 1})
run.record(plan_seconds=seconds, expected_sales=expected(exact, belief), optimality_gap=gap)
table = pd.DataFrame(exact, dates.rename("date"), pd.Index(MEDIA, name="channel"))
run.save("plan", pd.DataFrame({"spend": table.stack(), "units": (table / price).stack()}))
say("Here is the exact plan, in money.")
show(table.set_axis(pd.Index(dates.date, name="date")))

# %% [markdown]
# If the parameters were known, calculus would give the split: channel $c$ gets the share
# $\beta_c$ of the money, whatever its price. We check our solver against that closed form.

# %%
point = Draws(*(draws.mean(axis=0, keepdims=True) for draws in belief))
mean_elasticity = point.elasticity[0]
closed = allocate.closed_form(budget, point.unit_sales[0], mean_elasticity)
assert np.allclose(allocate.constant_returns(budget, price, *point)[0], closed)
money = exact.sum(axis=0)
say(
    f"At the posterior means the two agree. Over the whole posterior, tvcm gets "
    f"{money[1] / budget:.1%} of the money, against a mean elasticity of {mean_elasticity[1]:.3f}."
)

# %% [markdown]
# The post gives TV more units, and credits that to its elasticity. Price matters as well, since
# units are money divided by price. A comment in the post prices TV at 10, while its code uses 15,
# so we solve both.

# %%
by_price = {}
for tv_price in [15, 10]:
    listed = np.array([30, tv_price])
    plan, _ = allocate.constant_returns(budget, listed, *belief)
    on_ooh, on_tv = plan.sum(axis=0)
    by_price[tv_price] = {
        "tvcm ÷ ooh, in money": on_tv / on_ooh,
        "ooh's price ÷ tvcm's": 30 / tv_price,
        "tvcm ÷ ooh, in units": on_tv / on_ooh * 30 / tv_price,
        "expected sales": allocate.sales(plan, listed, *belief).sum(axis=1).mean(),
    }
show(pd.DataFrame(by_price).T.rename_axis("price of tvcm"))

# %% [markdown]
# The ratio in units is the product of the two before it. The lower price buys more TV and more
# sales, but hardly moves the money, so the slip changes none of the post's conclusions.
#
# ## Why the post's plan is jagged
#
# This is the post's figure, units by week and channel, for the first five attempts at its recipe.
# Nothing differs between them but the noise. The last panel is the exact plan. Its one spike is
# deliberate, and does not count as jagged.

# %%
ATTEMPTS = 10  # enough to see a large difference, and quick; Many seeds has hundreds
trials = {"the post's recipe": [solve(i) for i in range(ATTEMPTS)]}
shown = {f"Attempt {i + 1}": units for i, units in enumerate(trials["the post's recipe"][:5])}
shown["Exact (note the scale)"] = optimum
tallest = np.max(trials["the post's recipe"][:5])
figure, axes = plot.panels(6, "The post's recipe five times, and the exact plan", height=1.8)
for ax, (title, units) in zip(axes, shown.items(), strict=True):
    for i, channel in enumerate(["tvcm", "ooh"]):  # TV is the first colour in every notebook
        amounts = units[:, MEDIA.index(channel)]
        ax.plot(range(1, PERIODS + 1), amounts, "o-", color=plot.colour(i), label=channel)
    ax.set(title=title, xticks=range(1, PERIODS + 1))
for ax in axes[:5]:
    ax.set(ylim=(0, 1.1 * tallest))
figure.supxlabel(f"{unit} of the plan")
figure.supylabel("units of advertising")
figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center")
run.figure(figure, "plans", "Five plans from the post's recipe, all different, and the exact plan.")

# %% [markdown]
# There are three suspects: a start far from the budget, too few iterations, and the noise. One
# attempt could be lucky, so we repeat each variant. Every "±" is a **Monte Carlo standard error**:
# how far the average would move if we made the attempts afresh. It shows as 0.00 when all the
# attempts agree, which does not mean that they always would.

# %%
for name in ["start on the budget", "20 × 20 iterations"]:
    trials[name] = [solve(i, **variants[name]) for i in range(ATTEMPTS)]

# %%
for name in ["another solver", "no noise"]:
    trials[name] = [solve(i, **variants[name]) for i in range(ATTEMPTS)]

# %%
judged = {name: pd.DataFrame(map(judge, plans)) for name, plans in trials.items()}
causes = pd.DataFrame({name: text(mean(x)) for name, x in judged.items()}).T
show(causes.rename_axis(index="variant", columns=None))

reached = pd.DataFrame({name: x["reached"] for name, x in judged.items()})
gains = mean(reached.drop(columns="the post's recipe").sub(reached["the post's recipe"], axis=0))
say(
    f"The post's start costs {10 * cost.sum():,.0f}, against a budget of {POST_BUDGET:g}. "
    "Here is what each change adds to `reached`, attempt by attempt:"
)
notebook.bullets(
    [
        f"{name}: {size}, which is {measured.direction(gains.loc[name])}."
        for name, size in text(gains, "+.3f").items()
    ]
)

# %% [markdown]
# A finite difference divides the change in the objective by a tiny step, here one ten-millionth.
# With fresh noise at each call, that change is nearly all noise. So the solver sets off in a
# random direction, keeps a step when it happens to look good, and soon stalls. More iterations
# and a nearer start leave the slopes just as random. A solver sees more signal beside the same
# noise if its steps are long. COBYLA's first steps are a whole unit, which helps it on average.
# Without noise, every attempt gives the same plan.
# These few attempts all share one fit, so their shares of jagged plans are only a rough guide.
# [Many seeds](06_many_seeds.ipynb) repeats the comparison on hundreds of data sets. There,
# COBYLA's plans are jagged about as often as the post's.
#
# The post's optimisation is also very slow, since each of its hundreds of calls reruns Stan. The
# [benchmark](../docs/benchmarks.md) times the exact plan:

# %%
show(measured.timings("budget"))

# %% [markdown]
# ## Does Cobb-Douglas make the problem easier?
#
# The post guesses that it does. To find out, we give the noise-free problem to SOLNP from many
# random starts, at the posterior means. Then we pass each week's Cobb-Douglas sales through a
# saturating curve, and through an S-shaped one. In an easy problem every start ends equally well.

# %%
STARTS = 20
HALF = 0.2  # both curves are halfway up here, which takes about a third of the budget in one week
weekly_demand = sample.unit_sales.mean(axis=0)
shapes = {
    "Cobb-Douglas": lambda x: x,
    "saturating": lambda x: x / (x + HALF),
    "S-shaped": lambda x: x**4 / (x**4 + HALF**4),
}


def best_from(shares, shape):
    """The sales at which a search ends, from these shares of the budget."""

    def loss(shares):
        media = (np.maximum(shares, 0).reshape(-1, 2) ** mean_elasticity).prod(axis=1)
        return -weekly_demand @ shape(media) / weekly_demand.sum()

    bounds = [0.0] * len(shares), [1.0] * len(shares)
    spent = {"eq_func": lambda shares: [sum(shares)], "eq_values": [1.0]}
    caps = {"max_major_iter": 30, "max_minor_iter": 30}
    return -pysolnp.solve(loss, list(shares), *bounds, **spent, **caps).solve_value


starts = np.random.default_rng(stan_seed).dirichlet(np.ones(2 * PERIODS), STARTS)
ends = pd.DataFrame({name: [best_from(x, shape) for x in starts] for name, shape in shapes.items()})
spread = (ends / ends.max()).agg(["min", "median"]).T.rename_axis("sales curve")
show(spread.set_axis(["worst start ÷ best", "median start ÷ best"], axis=1), digits=3)

# %% [markdown]
# The guess is right, for a reason that is not peculiar to Cobb-Douglas. Its objective is
# **concave**: it has one hill, so any way up leads to the top. The saturating curve is concave
# too. The S-shaped one has a hill for each choice of weeks to advertise in, and the start decides
# which is climbed. What Cobb-Douglas adds is a closed form. Neither helps against noise.

# %% [markdown]
# ## Diminishing returns and a peak
#
# Nobody should spend everything in one week. That plan is right for the model, and the model is
# wrong about advertising: published short-run elasticities average about 0.12 (Sethuraman,
# Tellis and Briesch 2011), far from a total of one. If they sum to $s < 1$, each extra unit in a
# week sells less than the last. The best plan then gives week $t$ a share proportional to
# $k_t^{1 / (1 - s)}$.
#
# The post's six weeks were flat, so its author could not see whether a plan follows a peak. We
# simulate sales with elasticities of 0.1 and 0.2 and less noise, let the model estimate their
# sum, and plan about half a year around the latest peak in demand.

# %%
span = min(periods.from_weeks(24, unit), len(data) // 3)
end = cobb_douglas.end_of_peak(series, span)
curved = cobb_douglas.simulate(series, seed, (0.1, 0.2), noise_sd=0.3)[:end]
curved_fit, curved_parts = cobb_douglas.fit(curved, unit, span, stan_seed, constant_returns=False)
run.require(curved_fit)
show(
    curved_fit.estimates(["elasticity"], MEDIA)[["mean", "low", "high"]].assign(truth=[0.1, 0.2]), 3
)

# %%
peak_dates, peak_demand = curved.index[-span:], curved["search"].to_numpy()[None, -span:]
peak_belief = Draws(curved_parts.unit_sales[:, -span:], curved_parts.elasticity)
peak_truth = Draws(peak_demand * np.exp(0.3**2 / 2), np.array([[0.1, 0.2]]))
smooth, smooth_gap = allocate.diminishing_returns(budget, price, *peak_belief)
ideal = allocate.closed_form(budget, peak_demand[0], peak_truth.elasticity[0])

# %%
stacked = ["tvcm", "ooh"]
figure, (top, bottom) = plot.panels(
    2, "With diminishing returns, spend follows the peak", 1, 2.1, sharex=True
)
plot.ribbon(top, peak_dates, peak_belief.unit_sales, label="forecast, 50% and 90%")
top.plot(peak_dates, peak_truth.unit_sales[0], label="truth", **plot.TRUTH)
top.set(ylabel="sales at one unit of each")
plot.plan(bottom, pd.DataFrame(smooth, peak_dates, MEDIA)[stacked], "")
bottom.plot(peak_dates, ideal.sum(axis=1), label="best under the truth", **plot.TRUTH)
bottom.set(xlabel=unit)
for ax in top, bottom:
    ax.legend(loc="upper left")
run.figure(
    figure, "peak", "Forecast demand with a peak, above a plan that rises and falls with it."
)

# %% [markdown]
# The bands are for a smooth curve. True demand wobbles, and its peak can be sharper than the
# model's, so it may leave them for weeks at a time. The plan can only follow the forecast.
#
# ## Every plan against the truth
#
# A score of 1 is the most that anyone could sell with this budget if they knew the future.

# %%
one_week = allocate.closed_form(budget, peak_belief.unit_sales.mean(axis=0), mean_elasticity)
even = np.full((span, 2), budget / span / 2)
scores = {
    ("constant returns", "flat"): score(flat, truth),
    ("constant returns", "exact"): score(exact, truth),
    ("diminishing returns", "all in one week"): score(one_week, peak_truth),
    ("diminishing returns", "flat"): score(even, peak_truth),
    ("diminishing returns", "exact"): score(smooth, peak_truth),
}
show(pd.Series(scores).rename_axis(["true sales have", "plan"]).to_frame("score"), digits=3)
assert max(gap, smooth_gap) <= 1e-4  # both exact plans are provably optimal under their models
ours, spread = score(exact, truth), score(flat, truth)
say(
    f"With constant returns, the exact plan {'beats' if ours > spread else '**loses to**'} the "
    f"flat one here, by {ours:.2f} against {spread:.2f}."
)

# %% [markdown]
# "Exact" means best under the model. The model cannot foresee which of several similar weeks
# will turn out best, so a plan that bets everything on one of them is at the mercy of luck.
# [Many seeds](06_many_seeds.ipynb) shows how it does on average.
#
# ## Summary
#
# - Fix the draws and take expectations exactly before you optimise.
# - An optimiser finds the weakest assumption in a model. Here that is constant returns.
# - With diminishing returns, a good plan leans towards the peak without abandoning other weeks.
#
# ## Exercises
#
# **1.** Double the price of tvcm. What happens to its share of the money, and to sales?

# %% tags=["solution"]
dearer = price * [1, 2]
replanned, _ = allocate.constant_returns(budget, dearer, *belief)
ratio = allocate.sales(replanned, dearer, *belief).sum(axis=1).mean() / expected(exact, belief)
say(
    f"Its share goes from {money[1] / budget:.1%} to {replanned[:, 1].sum() / budget:.1%}, and "
    f"sales are multiplied by {ratio:.2f}, close to 0.5 to the power of its elasticity. With "
    "known elasticities the share would not move at all. Over a posterior it shifts a little, "
    "since the draws in which tvcm matters most now sell less, and so count for less."
)

# %% [markdown]
# **2.** At an optimum, one more unit of money sells the same wherever it goes. Check this for the
# plan with diminishing returns.

# %% tags=["solution"]
weekly = allocate.sales(smooth, price, *peak_belief)
marginal = weekly.T @ peak_belief.elasticity / len(weekly) / smooth
say(f"Across all weeks and channels it runs from {marginal.min():.3g} to {marginal.max():.3g}.")

# %% [markdown]
# **3.** With `allocate.closed_form(budget, weekly_demand, elasticities)`, find the peak week's
# share of the budget as the total elasticity $s$ goes from 0.1 to 0.99.

# %% tags=["solution"]
totals = pd.Index([0.1, 0.3, 0.6, 0.9, 0.99], name="s")
shares = [allocate.closed_form(1, peak_demand[0], np.array([s])).max() for s in totals]
show(pd.DataFrame({"share of the peak week": shares}, totals), digits=2)
say("The nearer the total is to one, the more the plan bets on a single week.")

# %%
run.finish()  # puts the tables and figures in `out`, if you gave one

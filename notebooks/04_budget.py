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
out: str | None = None  # folder for tables and figures; None writes nothing

# %%
import time
from collections import namedtuple

import numpy as np
import pandas as pd
from scipy import optimize

from mmmlab import allocate, cobb_douglas, demands, measured, notebook, periods, plot
from mmmlab.cobb_douglas import MEDIA
from mmmlab.notebook import diagnose, say, show

run = notebook.start(globals())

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
series = (
    demands.read(demand, keyword, date_format, decimal)
    if demand is not None
    else demands.synthetic()
)
for caution in series.cautions():
    say(f"> **Caution.** {caution}")
unit, stan_seed = series.frequency, 12345 if seed is None else seed
price = allocate.checked_prices(budget, prices, weeks)
horizon = periods.from_weeks(weeks, unit)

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
# ## The exact plan
#
# The elasticities sum to one, so doubling a week's spend doubles its sales: **constant
# returns**. Each week then has a fixed return per unit of money, and the best week beats all
# others however much it gets. So find the best split in each week, then take the best week. The
# solver also returns a `gap`: a proof of how little any other plan could add.

# %%
started = time.perf_counter()
exact, gap = allocate.constant_returns(budget, price, *belief)
seconds = time.perf_counter() - started
flat = np.full((horizon, 2), budget / horizon / 2)

# %% tags=["estimates"]
rows = fit.estimates(["elasticity", "noise_sd"], MEDIA)
rows.loc["exact_plan_score", "mean"] = score(exact, truth)
rows.loc["flat_plan_score", "mean"] = score(flat, truth)
run.conclude(fit, rows, {"elasticity[ooh]": 0.3, "elasticity[tvcm]": 0.7, "noise_sd": 1})
run.record(plan_seconds=seconds, expected_sales=expected(exact, belief), optimality_gap=gap)
table = pd.DataFrame(exact, dates.rename("date"), pd.Index(MEDIA, name="channel"))
run.save("plan", pd.DataFrame({"spend": table.stack(), "units": (table / price).stack()}))
show(table.set_axis(pd.Index(dates.date, name="date")), digits=1)

# %% [markdown]
# If the parameters were known, calculus would give the split: channel $c$ gets the share
# $\beta_c$ of the money, whatever its price. We check the solver against that closed form.

# %%
point = Draws(*(draws.mean(axis=0, keepdims=True) for draws in belief))
mean_elasticity = point.elasticity[0]
closed = allocate.closed_form(budget, point.unit_sales[0], mean_elasticity)
assert np.allclose(allocate.constant_returns(budget, price, *point)[0], closed)
money, units = exact.sum(axis=0), exact.sum(axis=0) / price
say(
    f"At the posterior means the two agree. Over the whole posterior, tvcm gets "
    f"{money[1] / budget:.1%} of the money, against a mean elasticity of {mean_elasticity[1]:.3f}. "
    f"It gets {units[1] / units[0]:.1f} times as many units as ooh, which the post credits to its "
    f"elasticity; a factor of {price[0] / price[1]:.1f} comes from the prices."
)

# %% [markdown]
# ## Why the post's plan is jagged
#
# At every call, the post's objective has Stan simulate sales with fresh noise. Its solver
# (Rsolnp) finds slopes by **finite differences**: it nudges each amount and sees how the
# objective changes. It starts from 10 units everywhere, and stops after 5 outer and 5 inner
# iterations.
#
# Our stand-in draws the same fresh noise in NumPy, and is the same kind of solver, so its habits
# are the post's but its numbers are not. The inner search may break the budget, at a fine for
# each unit overspent, the `multiplier`. The outer loop adjusts that fine.

# %%
some = slice(None, None, len(parts.noise_sd) // 250)
sample = Draws(belief.unit_sales[some], belief.elasticity[some])
noise_sd = parts.noise_sd[some, None]


def solve(noisy=True, far_start=True, iterations=5, attempt=0):
    """A plan by the post's recipe, with any of its three habits switched off."""
    rng, scale = np.random.default_rng([stan_seed, attempt]), expected(flat, sample)

    def loss(shares, multiplier):
        sales = allocate.sales(budget * shares.reshape(-1, 2), price, *sample)
        if noisy:
            sales = sales * rng.lognormal(-(noise_sd**2) / 2, noise_sd, sales.shape)
        excess = shares.sum() - 1
        return -sales.sum(axis=1).mean() / scale + multiplier * excess + 2 * excess**2

    shares = (np.tile(10 * price, horizon) if far_start else flat.ravel()) / budget
    settings = {"bounds": optimize.Bounds(1e-9), "options": {"maxiter": iterations, "eps": 1e-5}}
    multiplier = 1.0
    for _ in range(iterations):
        shares = optimize.minimize(loss, shares, multiplier, "L-BFGS-B", **settings).x
        multiplier += 4 * (shares.sum() - 1)
    return budget * shares.reshape(-1, 2) / shares.sum()  # an unfinished search misses the budget


# %%
recipe = solve()
stacked = ["tvcm", "ooh"]  # TV comes first, and so is blue, in every notebook
shown = {
    "The post's recipe": recipe,
    "With 10 × 10 iterations": solve(iterations=10),
    "Exact": exact,
}
figure, axes = plot.panels(3, "The same problem, solved three ways", sharey=True)
for ax, (title, plan) in zip(axes, shown.items(), strict=True):
    plot.plan(ax, pd.DataFrame(plan, range(1, horizon + 1), MEDIA)[stacked], title)
    ax.label_outer()
figure.supxlabel(f"{unit} of the plan")
figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center")
run.figure(figure, "plans", "The recipe's plan at two lengths of search, and the exact plan.")

# %% [markdown]
# A short search stays near its start, roughened by noise. The longer search that the post
# proposes as a cure is free to wander further. Neither is near the exact plan.
#
# There are three suspects, so we remove them one at a time, and average over a few attempts.
# `reached` is a plan's expected sales under the model, as a share of the exact plan's. `moves`
# is the share of the budget that changes place between two attempts.

# %%
variants = {
    "the post's recipe": {},
    "start within the budget": {"far_start": False},
    "10 × 10 iterations": {"iterations": 10},
    "no noise": {"noisy": False},
    "no noise, 10 × 10 iterations": {"noisy": False, "iterations": 10},
}
attempts = 4 if horizon <= 8 else 2
trials = {name: [solve(**x, attempt=i) for i in range(attempts)] for name, x in variants.items()}
causes = pd.DataFrame(
    {
        "reached": [np.mean([expected(x, belief) for x in plans]) for plans in trials.values()],
        "moves": [
            np.abs(np.diff(plans, axis=0)).sum() / (attempts - 1) for plans in trials.values()
        ],
        "true score": [np.mean([score(x, truth) for x in plans]) for plans in trials.values()],
    },
    pd.Index(variants, name="variant"),
) / [expected(exact, belief), 2 * budget, 1]
show(causes, digits=3)
helped = causes["reached"].iloc[1:4].sort_values(ascending=False).index
say(
    f"The single change that helps most is **{helped[0]}**, and the next is **{helped[1]}**. The "
    f"post's start costs {10 * price.sum() * horizon:,.0f}, against a budget of {budget:,.0f}."
)

# %% [markdown]
# A finite difference divides the change in the objective by a tiny step. With fresh noise at
# each call, that change is nearly all noise, and the solver stalls or walks at random. More
# iterations only give it more random steps.

# %%
say(
    "The post's method also takes over ten minutes, since each of its hundreds of calls reruns "
    f"Stan. In the benchmark, the exact plan takes {measured.timings('budget').iloc[0, 0]} seconds."
)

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
# The bands are for a smooth curve, so demand's weekly wobble often leaves them, and no plan could
# have followed it.
#
# ## Every plan against the truth
#
# A score of 1 is the most that anyone could sell with this budget if they knew the future.

# %%
one_week = allocate.closed_form(budget, peak_belief.unit_sales.mean(axis=0), mean_elasticity)
even = np.full((span, 2), budget / span / 2)
scores = {
    ("constant returns", "the post's recipe, first attempt"): score(recipe, truth),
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
say(f"Across all weeks and channels it runs from {marginal.min():.4f} to {marginal.max():.4f}.")

# %% [markdown]
# **3.** With `allocate.closed_form(budget, weekly_demand, elasticities)`, find the peak week's
# share of the budget as the total elasticity $s$ goes from 0.1 to 0.99.

# %% tags=["solution"]
totals = pd.Index([0.1, 0.3, 0.6, 0.9, 0.99], name="s")
shares = [allocate.closed_form(1, peak_demand[0], np.array([s])).max() for s in totals]
show(pd.DataFrame({"share of the peak week": shares}, totals), digits=2)
say("The nearer the total is to one, the more the plan bets on a single week.")

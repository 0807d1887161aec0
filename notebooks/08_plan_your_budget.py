# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Budget plan

# %% [markdown] tags=["guide"]
# This notebook takes the `fit.nc` from [What each channel returns](07_fit_your_data.ipynb) and
# chooses the spend for every week and channel. With no parameters it fits the simulated retailer
# first.
#
# ```sh
# mmmlab run plan_your_budget -p fit results/fit.nc -p budget 1500000 --out results/plan
# ```
#
# [Planning](../docs/planning.md) explains the method and the limits.
#
# - **You will learn** to read a plan: what it gains, what holds it back, and what it assumes.
# - **You need** [the fit's report](07_fit_your_data.ipynb).
# - **It takes** about 15 minutes to read, and under a minute to run.

# %% tags=["parameters"]
fit: str | None = None  # a fit.nc; None: the shipped example
budget: float | None = None  # total money; None: the file's future rows, or else last year's
start: str | None = None  # such as "2025-03-03"; None: straight after the data
weeks: int | None = None  # calendar weeks; None: the file's future rows, or else 13
# By channel or wildcard, or "all" for the sum over channels. Amounts are money. For example:
#   {"tv": {"min": 1e5, "max": 6e5, "weekly_max": 9e4, "monthly_min": 2e4,
#           "blackout": ["2025-01-06", "2025-02-03..2025-02-16"],
#           "committed": {"2025-03-03": 5e4},
#           "price": {"2025-03-01..2025-03-31": 1.2},  # relative to the prices in the data
#           "extrapolate": True},  # may leave the range of the data
#    "all": {"weekly_max": 2e5}}
limits: dict | None = None
margin: float | None = None  # profit as a share of sales in money; None: 0.4 if `value` was set
seed: int = 1  # of the example's fit; planning itself is not random
out: str | None = None  # folder for tables and figures; None writes nothing

# %%
from mmmlab import business, errors, notebook, paths
from mmmlab.mmm import attribution, checks, model, store
from mmmlab.mmm.data import EXAMPLE, load
from mmmlab.notebook import bullets, number, plain, say, show
from mmmlab.planning import planner
from mmmlab.reports import plan_figures as figures

run = notebook.start(globals())

# %%
if margin is not None and not 0 < margin <= 1:
    raise errors.InputError("`margin` is a share of sales, above 0 and at most 1, such as 0.4.")
if fit is None:
    history = load(paths.DATA / "example.csv", **EXAMPLE)
    fitted = model.fit(history, seed=seed)
    run.require(fitted.fit)
    verdict = checks.verdict(
        fitted, attribution.returns(fitted)[0], checks.holdout(history, 13, seed=seed)
    )
else:
    fitted, verdict = store.load(fit)

# %% tags=["estimates"]
best = planner.plan(fitted, verdict, budget, start, weeks, limits)
rivals = planner.rivals(best)
gains, outcome = planner.gains(best, rivals), planner.outcome(best)
run.save("plan", best.spend.stack().to_frame("spend"))
run.save(
    "estimates",
    gains.set_axis([f"gain over {a}, {b}" for a, b in gains.index]).rename_axis("parameter"),
)
run.record(plan_seconds=best.seconds, optimality_gap=best.gap, budget=best.budget, **outcome)

# %%
curve = planner.frontier(best)
share = margin or (0.4 if fitted.data.value else None)
profitable = planner.most_profitable(curve, share * (fitted.data.value or 1)) if share else None

# %%
span, sold = best.problem.horizon, plain(fitted.data.sales.name)
first, last = span.bounds()
usual = next(iter(rivals))
gain = gains.loc[usual, "in all"]
say(f"{'These are **simulated** data. ' * (fit is None)}{verdict.headline}")
if verdict.loses_to_naive or gain["low"] <= 0:
    why = "the model forecasts worse than repeating last year"
    why = why if verdict.loses_to_naive else "the gain's interval does not lie above zero"
    say(f"> **There is no evidence for changing the plan:** {why}.")
say(
    f"Spend **{number(best.budget)}** from {first[0]:%Y-%m-%d} to {last[-1]:%Y-%m-%d} as below. "
    f"Against {usual} at the same budget, the expected gain in {sold} is "
    f"**{number(gain['mean'])}** (90% interval {number(gain['low'])} to "
    f"{number(gain['high'])}), and the probability of a gain is {gain['probability']:.0%}. "
    "Last year's spend is in brackets."
)
marginal = planner.marginal_returns(best) * (fitted.data.value or 1)
show(figures.by_month(best).join(marginal.rename("marginal return")))
say(
    f"A marginal return is the {'sales, in money,' if fitted.data.value else sold} that one more "
    "unit of money on that channel would bring. The plan makes them equal, except where a limit "
    f"holds a channel up or down (see below). A {span.unit} counts in the month of its date."
)
if share:
    edge = " That is the end of the range tried, so more might pay." * bool(
        profitable == curve.index[-1] > 0
    )
    say(
        f"At {'a' if margin else 'an assumed'} margin of {share:.0%} of {sold}"
        f"{'' if fitted.data.value else ' (taking that column to be money)'}, spend pays while its "
        f"marginal return is above {1 / share:.3g}. The most profitable budget is then about "
        f"**{number(float(f'{profitable:.3g}'))}**.{edge}"
    )
caveats = ["The plan that ours is compared with may break your limits."] * bool(limits)
bullets([*verdict.cautions, *best.notes, *caveats])

# %% [markdown] tags=["new-page"]
# ## The calendar

# %%
run.figure(
    figures.calendar(best), "calendar", "A grid of the spend on each channel in each period."
)
if best.gap is None:
    say(
        "An S-shaped response rules out a proof of optimality. This plan is the best of several "
        f"starts ({planner.STARTS}), and a better one may exist."
    )
else:
    say(
        f"The plan adds {number(outcome['added_sales'])} to {sold}. It is provably the best under "
        f"the model: no plan within the limits adds over {max(best.gap, 1e-6):.4%} more, on the "
        "posterior draws that the optimiser used."
    )

# %% [markdown]
# ## The gain
#
# Each rival spends the same budget. The **best flat plan** gives each channel the same amount in
# every period, so the gain over it is what timing alone is worth. Last year's pattern, and any
# plan in the file's future rows, are scored as they stand, even where they break a limit. Gains
# are measured on posterior draws that the optimiser did not see, so they are not flattered.

# %%
headings = {"mean": f"gain in {fitted.data.sales.name}", "low": "5%", "high": "95%"}
chance = gains["probability"].map("{:.0%}".format).rename("probability of a gain")
show(gains[list(headings)].rename(columns=headings).join(chance))
if fit is None and not limits and span.gap == 0:
    true_sales = business.example().planned_sales
    true_gain = true_sales(best.spend.to_numpy()) - true_sales(rivals[usual])
    say(f"This retailer is simulated, so we know the true gain over {usual}: {number(true_gain)}.")

# %% [markdown]
# ## Would another budget be better?

# %%
run.figure(figures.frontier(best, curve, profitable), "frontier", "Added sales against the budget.")
if not share:
    say("Sales are not known to be money. Refit with `value` to get the most profitable budget.")

# %% [markdown]
# ## Which limits bind
#
# Unless told otherwise, a plan stays within 20% of the highest and lowest levels in the data,
# because the model has only its prior to go on beyond them. The limit `extrapolate` lifts that.

# %%
if len(best.binding):
    worth = f"{fitted.data.sales.name} gained by loosening it by one unit of money"
    show(best.binding.sort_values(ascending=False).rename_axis("limit").to_frame(worth))
else:
    say("No limit binds, apart from the budget.")

# %% [markdown]
# ## What the plan assumes
#
# Controls, and spend before and after the plan, come from the file's future rows where it has
# them. Elsewhere they repeat the same period last year, with one-off events switched off;
# a control that has only ever risen, or fallen, stays at its last value. With daily data,
# a week's spend is spread evenly over its days.

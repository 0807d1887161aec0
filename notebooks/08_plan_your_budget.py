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
# By channel or wildcard, or "all" for the sum over channels. Amounts are money, or a percentage
# of last year's in the same weeks. For example:
#   {"tv": {"min": 1e5, "max": "130%", "weekly_max": 9e4, "monthly_min": 2e4,
#           "blackout": ["2025-01-06", "2025-02-03..2025-02-16"],
#           "committed": {"2025-03-03": 5e4},
#           "price": {"2025-03-01..2025-03-31": 1.2},  # relative to the prices in the data
#           "extrapolate": True},  # may leave the range of the data
#    "all": {"weekly_max": 2e5, "regions": {"North": {"min": "90%"}}}}
limits: dict | None = None
margin: float | None = None  # profit as a share of sales in money; needed for advice on the budget
seed: int = 1  # of the example's fit; planning itself is not random
out: str | None = None  # folder for tables and figures; None writes nothing

# %%
from pathlib import Path

from mmmlab import business, errors, notebook, paths
from mmmlab.files import output
from mmmlab.mmm import attribution, checks, model, store
from mmmlab.mmm.data import EXAMPLE, load
from mmmlab.notebook import bullets, plain, say, show, tell, warn
from mmmlab.planning import budgets, evidence, planner
from mmmlab.reports import fit_text
from mmmlab.reports import plan_figures as figures
from mmmlab.reports import plan_tables as tables
from mmmlab.reports import plan_text as text

run = notebook.start(globals(), "plan_your_budget", report=True)

# %%
if margin is not None and not 0 < margin <= 1:
    raise errors.InputError("`margin` is a share of sales, above 0 and at most 1, such as 0.4.")
if fit is None:
    history = load(paths.DATA / "example.csv", **EXAMPLE)
    fitted, checksum = model.fit(history, seed=seed), None
    run.require(fitted.fit)
    held = checks.holdout(history, 13, seed=seed)
    verdict = checks.verdict(fitted, attribution.returns(fitted)[0], held)
else:
    fitted, verdict = store.load(fit)
    history, checksum = fitted.data, output.checksum(Path(fit))

# %% tags=["estimates"]
best = planner.plan(fitted, verdict, budget, start, weeks, limits)
rivals = planner.rivals(best)
gains, outcome = planner.gains(best, rivals), planner.outcome(best)
doubt = evidence.about_the_plan(verdict, gains, best)
run.save("plan", tables.rows(best))
run.save("estimates", tables.estimates(gains))
run.record(plan_seconds=best.seconds, optimality_gap=best.gap, budget=best.budget, **outcome)
run.record(advice="keep" if doubt else "change")
run.record(fit=fit, fit_checksum=checksum, data_file=history.file)

# %%
curve, profitable = budgets.frontier(best), None
budget_doubt = evidence.about_the_budget(verdict, gains, best)
if margin is not None and budget_doubt is None:
    profitable = budgets.most_profitable(curve, margin * (history.value or 1))

# %%
warn([*text.refit_warnings(fit), *fit_text.warnings(history, verdict)])
action, reason = text.advice(best, rivals, doubt)
say(f"**{plain(action)}** {plain(reason)} {plain(text.gain(best, gains, doubt))}")
show(tables.totals(best))
tell(text.marginal(history), text.budget(best, curve, margin, budget_doubt, profitable))
tell(text.source(history, fit, checksum), fit_text.headline(history, verdict))
bullets([*fit_text.cautions(fitted, verdict), *text.notes(best), *text.breaches(best, rivals)])

# %% [markdown] tags=["new-page"]
# ## The calendar
#
# A week counts in the month of its date.

# %%
for months in tables.by_month(best):
    show(months)
if history.regions:
    show(tables.by_region(best))
for name, figure in figures.calendars(best):
    run.figure(figure, name, "A grid of the spend on each channel in each period.")
tell(text.proof(best, outcome["added_sales"]))

# %% [markdown]
# ## The gain
#
# Each rival is scaled to the same budget. The **best flat plan** gives each channel the same amount
# in every period, blackouts and bookings apart, so the gain over it is what timing alone is worth.
#
# Gains are measured on posterior draws that the optimiser did not see. They are still the model's
# own opinion, and a plan leans towards whatever the model overrates, so expect somewhat less.

# %%
show(tables.gains(best, gains))
if fit is None and not limits and best.problem.horizon.gap == 0:
    true_sales, usual = business.example().planned_sales, next(iter(rivals.values()))
    tell(text.against_truth(gains, true_sales(best.spend) - true_sales(usual)))

# %% [markdown]
# ## What the model expects of other budgets

# %%
run.figure(figures.frontier(best, curve, profitable), "frontier", "Added sales against the budget.")

# %% [markdown]
# ## Which limits bind
#
# Unless told otherwise, a plan stays within 20% of the highest and lowest levels in the data,
# because the model has only its prior to go on beyond them. The limit `extrapolate` lifts that.

# %%
if len(best.binding):
    show(tables.binding(best))
else:
    say("No limit binds, apart from the budget.")

# %% [markdown]
# ## What the plan assumes
#
# Controls, and spend before and after the plan, come from the file's future rows where it has
# them. Elsewhere they repeat the same period last year, with one-off events switched off;
# a control that has only ever risen, or fallen, stays at its last value. With daily data,
# a week's spend is spread evenly over its days.

# %%
run.finish()

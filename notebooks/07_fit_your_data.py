# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # What each channel returns

# %% [markdown] tags=["guide"]
# This notebook fits one marketing mix model to your own file, and writes a report to hand on.
# With no parameters it runs on a simulated retailer, whose true returns are known.
#
# **For your own file,** put its name after `data` in the next cell and run all cells. The notebook
# lists the columns, offers lines to paste, and stops. Run it again with those, and it saves the
# fit and the report in a folder under `results`. From a shell, the same job starts with
#
# ```sh
# mmmlab run fit_your_data -p data sales.csv --out results
# ```
#
# See [Preparing a data file](../docs/data.md) and [The model](../docs/model.md).
#
# - **You will learn** to read an MMM's report, and to judge how far to trust it.
# - **You need** [First steps](00_first_steps.ipynb).
# - **It takes** about 20 minutes to read, and under a minute to run.

# %% tags=["parameters"]
data: str | list[str] | None = None  # CSV, TSV or xlsx files, or DataFrames; None: the example
date: str | None = None  # column names; None finds the dates
sales: str | None = None
channels: list[str] = []  # spend, such as ["tv", "search"] or ["*_spend"]
organic: list[str] = []  # media that cost nothing, such as emails sent
controls: list[str] = []  # other causes of sales, numeric or categorical
region: str | None = None  # a column, to fit each region
population: str | None = None  # a column; None sizes regions by their sales
pivot: dict | list[dict] | None = None  # a long export: {"names": "Campaign", "values": "Spend"}
sum_over: list[str] = []  # columns whose rows are added up by date
frequency: str | None = None  # "week" or "month" adds finer data up
blanks: str | None = None  # "zero": blank spend means none
exclude: list[str] = []  # sales that are not fitted, such as ["2020-03-16..2020-05-31"]
costs: dict | None = None  # what sales respond to, and what it cost: {"*_grp": "*_spend"}
holdout: int | None = None  # last periods to test on; None: a quarter of a year; 0 skips it
windows: int = 3  # how many such tests, each further back
value: float | str | None = None  # money per unit of sales (1 if they are money), or its column
prices: dict | None = None  # a channel's price, such as {"tv_grp": 120}, or its column
country: str | None = None  # adds public holidays, such as "US", "JP" or "DE-BY"
# 90% ranges by channel or wildcard. Times are in weeks; `peak` delays the largest effect, and
# `shape` makes the response S-shaped. Without these, the data choose. For example:
#   {"tv": {"roi": [1, 4], "half_life": [1, 6], "peak": [0.5, 3], "saturation": [2e4, 3e5]}}
# A control may be given a sign: {"price": {"sign": "negative"}}
priors: dict | None = None
# Experiments: the sales that a channel's spend in some dates caused, and its standard error.
#   [{"channel": "tv", "start": "2024-03-04", "end": "2024-03-31", "lift": 52e3, "sd": 15e3}]
lift_tests: list[dict] | None = None
drift: list[str] | None = None  # channels whose effect may change; None lets the data choose
previous: str | None = None  # an earlier fit.nc, to compare with
seed: int = 1
draws: int | None = None  # per chain; None: 1,000, or 600 with regions
dates_mark: str | None = None  # "start" or "end" of a week; None goes by the column's name
date_format: str | None = None  # such as "%d/%m/%Y", if the dates are ambiguous
decimal: str | None = None  # "." or ",", if the numbers are
sheet: str | None = None  # of a workbook that has several
encoding: str | None = None  # such as "gb18030", if the names come out garbled
out: str | None = None  # folder for the report, tables and fit.nc

# %%
import pandas as pd

from mmmlab import business, notebook, paths
from mmmlab.files import table, writing
from mmmlab.mmm import attribution, checks, comparison, model, sources, store
from mmmlab.mmm.data import EXAMPLE, load
from mmmlab.notebook import bullets, diagnose, plain, say, show, tell, warn
from mmmlab.reports import (
    comparison_text,
    guesses,
    source_figures,
    source_tables,
    source_text,
    starter,
)
from mmmlab.reports import fit_figures as figures
from mmmlab.reports import fit_notes as notes
from mmmlab.reports import fit_tables as tables
from mmmlab.reports import fit_text as text

run = notebook.start(globals(), "fit_your_data", report=True, out=starter.folder(data))

# %%
roles = {"date": date, "sales": sales, "channels": channels, "controls": controls, "value": value}
media = {"organic": organic, "costs": costs, "prices": prices, "blanks": blanks}
layout = {"region": region, "population": population, "pivot": pivot, "sum_over": sum_over}
timing = {"frequency": frequency, "exclude": exclude, "country": country, "dates_mark": dates_mark}
reading = {"date_format": date_format, "decimal": decimal, "sheet": sheet, "encoding": encoding}
true_roi, true_half_life = pd.Series(dtype=float), {}
if data is None:
    roles = EXAMPLE | {role: chosen for role, chosen in roles.items() if chosen not in (None, [])}
    if not (sales or channels or any(media.values()) or frequency or value is not None):
        retailer = business.example()
        true_roi = retailer.roi()
        true_half_life = {x.name: x.half_life for x in retailer.channels if x.roi}
elif not (date or sales or channels):
    files = table.sources(data)
    guess = guesses.guess([table.read(x, decimal, sheet, encoding) for x in files], date_format)
    given = {"data": starter.names(files)} | roles | media | layout | timing | reading
    offer = starter.as_yaml(guess, given)
    say("Nothing is fitted until the columns have roles. These are guesses from their names:")
    show(starter.columns(guess))
    warn(guess.doubts)
    if run.by_hand:
        say("Check these lines, paste them at the end of the first code cell, and run all again.")
    print(starter.as_python(guess, given) if run.by_hand else offer)
    run.write("starter.yaml", lambda path: writing.write_text(path, offer))
    run.stop(f"Nothing is fitted until the columns have roles. Start from this:\n\n{offer}")

# %%
source = paths.DATA / "example.csv" if data is None else data
history = load(source, **roles, **media, **layout, **timing, **reading)
tested = checks.holdout_periods(history, holdout, windows)
if previous:
    earlier, earlier_verdict = store.load(previous, "previous")
    comparison.refuse_unlike(earlier.data, history)

# %% tags=["estimates"]
fitted = model.fit(history, priors, lift_tests, seed, draws, drift=drift)
found = attribution.attribute(fitted, sources.Sources(fitted))
roi = found["roi"].to_numpy()
estimates = run.conclude(
    fitted.fit, attribution.estimates(fitted, roi), true_roi.rename("roi[{}]".format)
)

# %% [markdown] tags=["guide"]
# More fits test the first: some without the last periods, and one without the controls.

# %%
held, bare = checks.backtest(history, tested, windows, priors, seed, drift), None
if history.controls.size:
    bare = checks.without_controls(history, priors, lift_tests, seed, drift)
verdict = checks.verdict(fitted, roi, held, bare)
returns = tables.returns(fitted, found, verdict)
parts = attribution.decomposition(fitted, found)
brought = source_tables.contributions(history, found["sold"])
effects = source_tables.intervals(sources.effects(fitted), "control")
drifting = set(fitted.design.drifting) & set(history.paid)
over_time = tables.over_time(attribution.over_time(fitted, found)) if drifting else None

# %%
run.save("roi", returns)
run.save("decomposition", parts)
run.save("contributions", brought)
run.save("effects", effects)
run.record(holdout_error=verdict.holdout_error, naive_error=verdict.naive_error)
if held is not None:
    run.save("holdout", held[held["window"] == held["window"].min()].drop(columns="window"))
    run.save("backtest", held)
run.write("fit.nc", lambda path: store.save(path, fitted, verdict, roi))

# %%
simulated = "These are **simulated** data: " if data is None else ""
say(f"{simulated}**{plain(text.source(history))}**")
warn(text.warnings(history, verdict) + text.signs(fitted))
if drifting:
    warn(text.drift(over_time))
say(f"**How far to trust it.** {plain(text.trust(fitted, verdict))}")
run.figure(figures.summary(fitted, returns), "summary", "Each channel's return, with its range.")
say(f"**{plain(text.brought(fitted, roi))}** {plain(text.units(fitted))}")

# %% [markdown] tags=["new-page"]
# ## The returns in detail

# %%
show(tables.answer(returns))
tell(text.SENSITIVITY, notes.chosen(fitted), text.headline(history, verdict))
bullets([*text.cautions(fitted, verdict), text.CAUSAL])

# %%
if drifting:
    say(
        "### Over time\n\nEach point is the return that the channel would have had, had it always "
        "worked as well as it did then. A plan starts from the right-hand end."
    )
    run.save("roi_over_time", over_time)
    figure = source_figures.over_time(history, over_time)
    run.figure(figure, "over_time", "The return of each drifting channel against time.")
if history.regions:
    say("### By region")
    regional = tables.by_region(fitted, found, returns)
    run.save("roi_by_region", regional)
    tell(notes.regions(fitted))
    run.figure(source_figures.by_region(history, regional), "regions", "Each region's returns.")

# %%
if previous:
    say("## Since the previous fit")
    moves = comparison.returns(earlier, fitted, roi)
    run.save("comparison", moves)
    tell(comparison_text.moved(earlier, moves))
    show(moves.rename(columns={"mean": "change", "low": "5%", "high": "95%", "sds": "in sds"}))
    say("What differs between the two:")
    bullets(comparison_text.causes(earlier, fitted))
    contest, since = comparison.contest(earlier, fitted), comparison.since(earlier, history)
    tell(*comparison_text.forecasts(contest, (earlier_verdict, verdict), since))
    if contest:
        run.record(score_gain=contest.gain, score_gain_sd=contest.sd)

# %% [markdown]
# ## Where sales came from
#
# A source's part is what would be lost without it. For a channel, that is its return times its
# spend. The figure joins everything else into one baseline, and the table takes that apart. Its
# `trend` includes the ordinary level of sales. Brackets hold 90% intervals.

# %%
run.figure(figures.decomposition(fitted, parts), "decomposition", "Baseline and channels, stacked.")
show(source_tables.by_year(history, brought))
tell(source_text.references(history))

# %% [markdown]
# ### The latest quarters
#
# Sales count in the quarter in which they arrive. So a quarter after a large campaign looks good,
# and one that ends with a campaign looks poor. `contributions.csv` has every quarter and year.

# %%
say("Return on each quarter's spend:")
show(source_tables.by_quarter(history, brought, "return"))
if history.value != 1:
    tell(f"Cost for each unit of {history.sales.name}:")
    show(source_tables.by_quarter(history, brought, "cost_per_unit"))

# %% [markdown]
# ## Why sales changed

# %%
steps = sources.change(history, found["sold"])
change = source_tables.intervals(steps, "source")
tell(source_text.change(history, change))
if len(sources.compared(history)[0]):
    run.save("change", change)
    figure = source_figures.waterfall(history, steps)
    run.figure(figure, "waterfall", "Steps from last year's sales to this year's, by source.")

# %% [markdown]
# ## What the controls do
#
# Each effect is in the control's own units, with the other controls and all spend as they were. For
# a control that is 0 or 1, it is the difference between on and off. Like a return, it is a cause
# only if nothing that was left out moves both the control and sales.

# %%
if len(effects):
    show(source_tables.effects(history, effects, fitted.design.signs))
else:
    say("There are no controls.")

# %% [markdown]
# ## Data checks

# %%
tell(notes.contents(history))
bullets(notes.handling(fitted))
if len(true_roi):
    say("This retailer has a smooth yearly cycle, and one true sharp peak, in December.")
run.figure(figures.data(fitted), "data", "Sales over time, above the spend on each channel.")

# %% [markdown]
# ## Convergence

# %%
diagnose(fitted.fit)
tell(text.form(estimates))

# %% [markdown]
# ## Fit and hold-out

# %%
run.figure(figures.fit(fitted, held), "fit", "Actual sales against the model's bands.")
tell(text.holdout(history, verdict, tried=tested > 0))
if len(verdict.windows) > 1:
    show(tables.windows(history, verdict))

# %% [markdown]
# ## Return and marginal return
#
# A channel's **return** is the sales that these periods would lose without it, per unit of its
# spend. Its **marginal return** is what a little more, spent in the same pattern, would bring.
# The marginal return is the one to compare when moving money.

# %%
figure = figures.returns(fitted, returns, true_roi if len(true_roi) else None)
run.figure(figure, "returns", "Intervals for each channel's return and marginal return.")
if len(true_roi):
    tell(text.against_truth(returns, true_roi))

# %% [markdown]
# ### Dependence on the controls

# %%
if bare is not None:
    show(tables.without_controls(returns, bare))
    say(
        "Where the last column leaves the interval, the answer rests on the choice of controls. "
        "Keep a control that causes sales. Drop one that advertising moves, such as site visits."
    )
elif history.controls.size:
    say("The fit without controls did not converge.")
else:
    say("There are no controls.")

# %% [markdown]
# ## Response and carry-over
#
# Bands are 50% and 90% intervals. Outside the grey range, a curve is the prior's guess.

# %%
run.figure(figures.response_curves(fitted), "response", "Each channel's sales against its spend.")

# %%
figure = figures.carry_over(fitted, true_half_life)
run.figure(figure, "carry_over", "How each channel's effect fades with time.")

# %% [markdown]
# ## Prior against posterior
#
# Where a coloured interval fills its grey one, the data have added little. The table gives the
# priors as 90% ranges.

# %%
figure = figures.prior_and_posterior(fitted, roi)
run.figure(figure, "priors", "Prior and posterior intervals of return, half-life and saturation.")
show(tables.prior_ranges(fitted))
tell(text.shared_prior(fitted, roi))
run.finish()

# %% tags=["guide"]
if run.destination:
    tell(f"The report, the tables and the fit are saved in {starter.shown(run.destination.out)}.")
say(
    "**Next,** open [Budget plan](08_plan_your_budget.ipynb)"
    + (
        f" and set `fit` to {plain(starter.shown(run.destination.out / 'fit.nc'))}."
        if run.destination
        else "."
    )
)

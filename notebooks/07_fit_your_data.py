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
# With no parameters it runs on a simulated retailer, whose true returns are known. Start with
#
# ```sh
# mmmlab run fit_your_data -p data sales.csv --out results
# ```
#
# which lists your columns and offers parameters to edit. See
# [Preparing a data file](../docs/data.md) and [The model](../docs/model.md).
#
# - **You will learn** to read an MMM's report, and to judge how far to trust it.
# - **You need** [First steps](00_first_steps.ipynb).
# - **It takes** about 20 minutes to read, and under a minute to run.

# %% tags=["parameters"]
data: str | None = None  # a CSV, TSV or xlsx file, or a DataFrame; None: the shipped example
date: str | None = None  # column names; None finds the dates
sales: str | None = None
channels: list[str] = []  # spend, such as ["tv", "search"] or ["*_spend"]
controls: list[str] = []  # other causes of sales, numeric or categorical
holdout: int | None = None  # last periods to test on; None: a quarter of a year; 0 skips it
value: float | str | None = None  # money per unit of sales (1 if they are money), or its column
prices: dict | None = None  # money per unit of a channel, such as {"tv_grp": 120}
country: str | None = None  # adds public holidays, such as "US", "JP" or "DE-BY"
# 90% ranges by channel or wildcard. Times are in weeks; `peak` delays the largest effect, and
# `shape` makes the response S-shaped. Without these, the data choose. For example:
#   {"tv": {"roi": [1, 4], "half_life": [1, 6], "peak": [0.5, 3], "saturation": [2e4, 3e5]}}
priors: dict | None = None
# Experiments: the sales that a channel's spend in some dates caused, and its standard error.
#   [{"channel": "tv", "start": "2024-03-04", "end": "2024-03-31", "lift": 52e3, "sd": 15e3}]
lift_tests: list[dict] | None = None
seed: int = 1
draws: int = 1000  # per chain
dates_mark: str | None = None  # "start" or "end" of a week; None goes by the column's name
date_format: str | None = None  # such as "%d/%m/%Y", if the dates are ambiguous
decimal: str | None = None  # "." or ",", if the numbers are
sheet: str | None = None  # of a workbook that has several
encoding: str | None = None  # such as "gb18030", if the names come out garbled
out: str | None = None  # folder for tables, figures and fit.nc; None writes nothing

# %%
import pandas as pd

from mmmlab import business, notebook, paths
from mmmlab.files import table, writing
from mmmlab.mmm import attribution, checks, model, store
from mmmlab.mmm.data import EXAMPLE, load
from mmmlab.notebook import bullets, diagnose, plain, say, show, tell, warn
from mmmlab.reports import fit_figures as figures
from mmmlab.reports import fit_tables as tables
from mmmlab.reports import fit_text as text
from mmmlab.reports import starter

run = notebook.start(globals(), "fit_your_data")

# %%
roles = {"date": date, "sales": sales, "channels": channels, "controls": controls, "value": value}
true_roi, true_half_life = pd.Series(dtype=float), {}
if data is None:
    roles = EXAMPLE | {role: chosen for role, chosen in roles.items() if chosen not in (None, [])}
    if not (sales or channels or prices or value is not None):
        retailer = business.example()
        true_roi = retailer.roi()
        true_half_life = {x.name: x.half_life for x in retailer.channels if x.roi}
elif not (sales and channels):
    cells = table.read(data, decimal, sheet, encoding)
    offer = starter.parameters(cells, data if isinstance(data, str) else "your_file.csv")
    say("Nothing is fitted until `sales` and `channels` are set. The file has these columns:")
    show(starter.columns(cells))
    print(offer)
    run.write("starter.yaml", lambda path: writing.write_text(path, offer))
    run.stop(f"Nothing is fitted until `sales` and `channels` are set. Start from this:\n\n{offer}")

# %%
reading = {"date_format": date_format, "decimal": decimal, "sheet": sheet, "encoding": encoding}
source = paths.DATA / "example.csv" if data is None else data
history = load(source, **roles, prices=prices, country=country, dates_mark=dates_mark, **reading)
tested = checks.holdout_periods(history, holdout)

# %% tags=["estimates"]
fitted = model.fit(history, priors, lift_tests, seed, draws)
found = attribution.attribute(fitted)
roi = found["roi"].to_numpy()
estimates = run.conclude(
    fitted.fit, attribution.estimates(fitted, roi), true_roi.rename("roi[{}]".format)
)

# %% [markdown] tags=["guide"]
# Two more fits test the first: one without the last periods, and one without the controls.

# %%
held = checks.holdout(history, tested, priors, seed) if tested else None
bare = checks.without_controls(history, priors, lift_tests, seed) if history.controls.size else None
verdict = checks.verdict(fitted, roi, held, bare)
returns = tables.returns(fitted, found, verdict)
parts = attribution.decomposition(fitted, found)

# %%
run.save("roi", returns)
run.save("decomposition", parts)
run.record(holdout_error=verdict.holdout_error, naive_error=verdict.naive_error)
if held is not None:
    run.save("holdout", held)
run.write("fit.nc", lambda path: store.save(path, fitted, verdict, roi))

# %% [markdown]
# ## The answer

# %%
warn(text.warnings(history, verdict))
if data is None:
    say("These are **simulated** data.")
tell(f"The model was fitted to {text.source(history)}.")
say(f"**{plain(text.brought(fitted, roi))}** {plain(text.units(fitted))}")
show(tables.answer(returns))
tell(text.SENSITIVITY, text.chosen(fitted))
say(f"**How far to trust it.** {plain(text.headline(history, verdict))}")
bullets([*text.cautions(fitted, verdict), text.CAUSAL])

# %% [markdown]
# ## Data checks

# %%
tell(text.contents(history))
bullets(text.handling(fitted))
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

# %% [markdown]
# ## Where sales came from
#
# A channel's part is what would be lost without it: its return times its spend. The baseline is
# the rest of what the model expects. The parts add up to actual sales.

# %%
run.figure(figures.decomposition(fitted, parts), "decomposition", "Baseline and channels, stacked.")
show(tables.sources(parts))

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

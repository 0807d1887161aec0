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
# `shape` makes the response S-shaped. For example:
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
from mmmlab.notebook import bullets, diagnose, plain, say, show
from mmmlab.reports import fit_figures as figures
from mmmlab.reports import starter

run = notebook.start(globals())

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
    if run.out and not (run.out / "starter.yaml").exists():
        writing.write_text(run.out / "starter.yaml", offer)
    run.stop(
        f"Nothing is fitted until `sales` and `channels` are set. Start from this:\n\n{offer}\n"
    )

# %%
reading = {"date_format": date_format, "decimal": decimal, "sheet": sheet, "encoding": encoding}
source = paths.DATA / "example.csv" if data is None else data
history = load(source, **roles, prices=prices, country=country, dates_mark=dates_mark, **reading)
tested = checks.holdout_periods(history, holdout)

# %% tags=["estimates"]
fitted = model.fit(history, priors, lift_tests, seed, draws)
roi, marginal = attribution.returns(fitted)
estimates = run.conclude(
    fitted.fit, attribution.estimates(fitted, roi), true_roi.rename("roi[{}]".format)
)

# %% [markdown] tags=["guide"]
# Two more fits test the first: one without the last periods, and one without the controls.

# %%
held = checks.holdout(history, tested, priors, seed) if tested else None
bare = checks.without_controls(history, priors, lift_tests, seed) if history.controls.size else None
verdict = checks.verdict(fitted, roi, held, bare)
returns = checks.roi_table(fitted, roi, marginal, verdict)
parts = attribution.decomposition(fitted)

# %%
run.save("roi", returns)
run.save("decomposition", parts)
run.record(holdout_error=verdict.holdout_error, naive_error=verdict.naive_error)
if held is not None:
    run.save("holdout", held)
if run.out:
    store.save(run.out / "fit.nc", fitted, verdict, roi)

# %% [markdown]
# ## The answer

# %%
brought = roi[:, fitted.active] @ history.spend.sum()[fitted.active].to_numpy()
share = pd.Series(brought / (history.sales.sum() * (history.value or 1)))
say(
    f"{'These are **simulated** data. ' * (data is None)}From {history.dates[0]:%Y-%m-%d} to "
    f"{history.dates[-1]:%Y-%m-%d}, advertising brought about **{share.mean():.0%} of "
    f"{plain(history.sales.name)}** (90% interval {share.quantile(0.05):.0%} to "
    f"{share.quantile(0.95):.0%}). {plain(checks.units(history))}"
)
headings = {"mean": "return", "low": "5%", "high": "95%", "marginal_mean": "marginal return"}
show(returns[["spend", *headings, "evidence"]].rename(columns=headings))
say(f"**How far to trust it.** {verdict.headline}")
causal = (
    "These are causal effects only if nothing left out of the model drives both spend and sales."
)
bullets([*verdict.cautions, causal])

# %% [markdown]
# ## Data checks

# %%
say(
    f"The file has {len(history.sales):,} {history.frequency}s with no gap or repeat, and "
    f"{len(history.channels)} channels. Its **controls**, the other causes of sales that the model "
    f"allows for, are: {plain(', '.join(history.controls) or 'none')}."
)
bullets(checks.handling(fitted))
if len(true_roi):
    say("This retailer truly peaks only in December. Any other peak is noise that looked like one.")
run.figure(figures.data(fitted), "data", "Sales over time, above the spend on each channel.")

# %% [markdown]
# ## Convergence

# %%
diagnose(fitted.fit)
power, lingering = estimates.loc["power"], estimates.loc["autocorrelation", "mean"]
say(
    "Advertising may multiply sales, and so do more in busy periods (0), or add the same in any "
    f"period (1). The data put it at {power['mean']:.2f} (90% interval {power['low']:.2f} to "
    f"{power['high']:.2f}). The noise of neighbouring periods has a correlation of "
    f"{lingering:.2f}, which the intervals allow for."
)

# %% [markdown]
# ## Fit and hold-out

# %%
run.figure(figures.fit(fitted, held), "fit", "Actual sales against the model's bands.")
if held is not None:
    inside = held["actual"].between(held["low"], held["high"]).sum()
    say(
        f"Over the last {tested} {history.frequency}s, the forecast's absolute errors add up to "
        f"{verdict.holdout_error:.1%} of sales, and its 90% band holds {inside} of them. Repeating "
        f"last year (or the mean, with no last year) gives {verdict.naive_error:.1%}."
    )
else:
    say(
        "The hold-out fit did not converge, so it is not shown."
        if tested
        else "No hold-out was run."
    )

# %% [markdown]
# ## Where sales came from
#
# The baseline is what would have sold with no advertising. The parts add up to actual sales.

# %%
run.figure(figures.decomposition(fitted, parts), "decomposition", "Baseline and channels, stacked.")
totals = pd.concat([parts.sum(), pd.Series({"(total)": history.sales.sum()})]).rename_axis("source")
show(pd.DataFrame({"sales": totals, "share": (totals / history.sales.sum()).map("{:.1%}".format)}))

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
    inside = true_roi.between(returns["low"], returns["high"])[true_roi > 0]
    say(
        f"Here the truth is known. The intervals hold it for {inside.sum()} of {len(inside)} "
        f"channels that have an effect, and miss {', '.join(inside.index[~inside]) or 'none'}. One "
        "in ten should miss, and more when, as here, the true curves are not of the model's "
        "shape. A useless channel's interval can only come near zero."
    )

# %% [markdown]
# ### Dependence on the controls

# %%
if bare is not None:
    both = returns[["mean", "low", "high"]].rename(columns=headings)
    show(both.assign(**{"return without controls": bare.mean(axis=0)}))
    say(
        "Where the last column leaves the interval, the answer rests on the choice of controls. "
        "Keep a control that causes sales. Drop one that advertising moves, such as site visits."
    )
else:
    say(
        "The fit without controls did not converge."
        if history.controls.size
        else "There are no controls."
    )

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
# priors as 90% ranges. Channels that share the default prior on return also learn from each other.

# %%
figure = figures.prior_and_posterior(fitted, roi)
run.figure(figure, "priors", "Prior and posterior intervals of return, half-life and saturation.")
show(figures.prior_ranges(fitted))

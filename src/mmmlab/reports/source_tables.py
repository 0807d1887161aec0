"""The tables of what each source brought, what controls do, and why sales changed."""

import numpy as np
import pandas as pd
import xarray as xr

from mmmlab.mmm import sources
from mmmlab.mmm.history import Data
from mmmlab.notebook import number

ENDS = ["mean", "low", "high"]
SHOWN_YEARS, SHOWN_QUARTERS = 3, 4


def intervals(draws: pd.DataFrame, name: str) -> pd.DataFrame:
    """A row for each column of draws."""
    ends = [draws.mean(), draws.quantile(0.05), draws.quantile(0.95)]
    return pd.DataFrame(dict(zip(ENDS, ends, strict=True)), dtype=float).rename_axis(name)


def contributions(data: Data, sold: xr.DataArray) -> pd.DataFrame:
    """The rows of `contributions.csv`, from `attribution.attribute`."""
    spans = sources.spans(data).drop(columns=[sources.NOW, sources.BEFORE])
    spent, tables = spans.T @ data.money[data.paid], {}
    for span, inside in spans.items():
        table = intervals(pd.DataFrame(sold.sel(span=span).to_pandas()), "source")
        table["spend"] = spent.loc[span]
        spend = table["spend"].where(table["spend"] > 0)
        returns = table[ENDS].div(spend, axis=0) * (data.value or 1)
        costs = table[["mean", "high", "low"]].where(table["low"] > 0).rdiv(spend, axis=0)
        for name, part in {"return": returns, "cost_per_unit": costs}.items():
            table[[name, f"{name}_low", f"{name}_high"]] = part.to_numpy()
        tables[span] = table.assign(periods=int(inside.sum()))
    return pd.concat(tables, names=["period"])


def as_text(table: pd.DataFrame, ends: list[str] = ENDS) -> pd.Series:
    """Each row as "mean (low to high)"."""
    cells = table[ends].map(number).to_numpy()
    words = [f"{mean} ({low} to {high})" if mean else "" for mean, low, high in cells]
    return pd.Series(words, table.index)


def _across(data: Data, table: pd.DataFrame, cells: pd.Series, quarters: bool) -> pd.DataFrame:
    counts = table["periods"].groupby("period", sort=False).first()
    counts = counts[counts.index.str.contains("Q") == quarters]
    counts = counts.tail(SHOWN_QUARTERS if quarters else SHOWN_YEARS)
    headings = [f"{span} ({count} {data.frequency}s)" for span, count in counts.items()]
    return cells.unstack("period", sort=False)[counts.index].set_axis(headings, axis=1)


def by_year(data: Data, table: pd.DataFrame) -> pd.DataFrame:
    """What each source brought in the latest years."""
    return _across(data, table, as_text(table), quarters=False)


def by_quarter(data: Data, table: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Each paid channel's "return" or "cost_per_unit" in the latest quarters."""
    cells = as_text(table, [measure, f"{measure}_low", f"{measure}_high"])
    return _across(data, table, cells, quarters=True).loc[data.paid].rename_axis("channel")


def effects(data: Data, table: pd.DataFrame, signs: dict[str, int]) -> pd.DataFrame:
    """`effects.csv`, with what to make of each row."""
    words = {
        "sign fixed by your prior": table.index.isin(list(signs)),
        "raises sales": table["low"] > 0,
        "lowers sales": table["high"] < 0,
    }
    heading = f"{data.sales.name} a {data.frequency}, for one more unit"
    shown = table.set_axis([heading, "5%", "95%"], axis=1)
    return shown.assign(reading=np.select(list(words.values()), list(words), "sign unclear"))

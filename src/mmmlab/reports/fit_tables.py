"""The tables of the fit's report."""

import numpy as np
import pandas as pd
import xarray as xr

from mmmlab.mmm import priors, sensitivity
from mmmlab.mmm.checks import Verdict
from mmmlab.mmm.history import Data
from mmmlab.mmm.model import Model
from mmmlab.notebook import number

HEADINGS = {"mean": "return", "low": "5%", "high": "95%", "marginal_mean": "marginal return"}
SENSITIVITY = "prior_sensitivity"


def _ends(draws: xr.DataArray, prefix: str = "") -> pd.DataFrame:
    low, high = np.quantile(values := draws.transpose("draw", ...).to_numpy(), [0.05, 0.95], axis=0)
    ends = {"mean": values.mean(axis=0), "low": low, "high": high}
    return pd.DataFrame({prefix + name: x.ravel() for name, x in ends.items()})


def returns(fitted: Model, found: xr.Dataset, verdict: Verdict) -> pd.DataFrame:
    """The rows of `roi.csv`, from `attribution.attribute`."""
    channels = pd.Index(fitted.data.channels, name="channel")
    table = _ends(found["roi"]).join(_ends(found["marginal"], "marginal_")).set_axis(channels)
    table["spend"] = fitted.data.money.sum()
    moved = pd.Series(verdict.sensitivity, dtype=float).reindex(channels)
    words = {
        "never spent": ~fitted.active,
        "cannot be told apart": channels.isin(verdict.entangled),
        "data say nothing": channels.isin(verdict.silent),
        "rests on your prior": moved >= sensitivity.SILENT,
        "partly the prior's": moved >= sensitivity.INFORMED,
    }
    table["evidence"] = np.select(list(words.values()), list(words), "informed by data")
    return table.assign(**{SENSITIVITY: moved}).loc[fitted.data.paid]


def by_region(fitted: Model, found: xr.Dataset, national: pd.DataFrame) -> pd.DataFrame:
    """The rows of `roi_by_region.csv`. `national` is from `returns`."""
    data = fitted.data
    rows = pd.MultiIndex.from_product([data.regions, data.channels], names=["region", "channel"])
    table = _ends(found["regional_roi"]).join(_ends(found["regional_marginal"], "marginal_"))
    table = table.set_axis(rows).assign(spend=data.past("money").sum(axis=0).ravel())
    table = table[rows.isin(data.paid, level="channel")].join(national[["evidence", SENSITIVITY]])
    return table.assign(evidence=table["evidence"].mask(table["spend"] == 0, "never spent"))


def over_time(returns: xr.DataArray) -> pd.DataFrame:
    """The rows of `roi_over_time.csv`, from `attribution.over_time`."""
    rows = pd.MultiIndex.from_product([returns.indexes[name] for name in ["date", "channel"]])
    return _ends(returns.transpose("draw", "date", "channel")).set_axis(rows)


def windows(data: Data, verdict: Verdict) -> pd.DataFrame:
    rows = {
        each.first: {
            "error": f"{each.error:.1%}",
            "seasonal-naive error": f"{each.naive_error:.1%}",
            f"{data.frequency}s inside the 90% band": f"{each.inside} of {each.periods}",
        }
        for each in sorted(verdict.windows)
    }
    return pd.DataFrame(rows).T.rename_axis("window from")


def answer(table: pd.DataFrame) -> pd.DataFrame:
    shown = table[["spend", *HEADINGS]].rename(columns=HEADINGS)
    moved = table[SENSITIVITY].map("{:.2f}".format, na_action="ignore").fillna("")
    return shown.assign(**{"prior sensitivity": moved, "evidence": table["evidence"]})


def without_controls(table: pd.DataFrame, bare: np.ndarray) -> pd.DataFrame:
    both = table[["mean", "low", "high"]].rename(columns=HEADINGS)
    return both.assign(**{"return without controls": bare.mean(axis=0)[: len(both)]})


def prior_ranges(model: Model) -> pd.DataFrame:
    """The priors as text, for the kinds that some channel uses."""
    names = {"roi": "return", "half_life": "half-life (weeks)", "peak": "peak (weeks)"}
    names["saturation"] = f"half-saturation (money per {model.data.frequency})"
    ranges = {}
    for kind in priors.KINDS:
        ends = model.priors.loc[model.active, [f"{kind}_low", f"{kind}_high"]].dropna()
        if len(ends):
            ranges[names.get(kind, kind)] = ends.map(number).agg(" to ".join, axis=1)
    return pd.DataFrame(ranges).fillna("").rename_axis("channel")

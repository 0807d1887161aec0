"""The tables of the fit's report."""

import numpy as np
import pandas as pd
import xarray as xr

from mmmlab import stan
from mmmlab.mmm import priors, sensitivity
from mmmlab.mmm.checks import Verdict
from mmmlab.mmm.model import Model
from mmmlab.notebook import number

HEADINGS = {"mean": "return", "low": "5%", "high": "95%", "marginal_mean": "marginal return"}
SENSITIVITY = "prior_sensitivity"


def returns(fitted: Model, found: xr.Dataset, verdict: Verdict) -> pd.DataFrame:
    """The rows of `roi.csv`, from `attribution.attribute`."""
    channels = pd.Index(fitted.data.channels, name="channel")
    total, extra = (
        stan.summarise(dict(zip(channels, found[name].to_numpy().T, strict=True)))
        for name in ["roi", "marginal"]
    )
    shown = ["mean", "low", "high"]
    table = total[shown].join(extra[shown].add_prefix("marginal_")).set_axis(channels)
    table["spend"] = fitted.data.spend.sum()
    moved = pd.Series(verdict.sensitivity, dtype=float).reindex(channels)
    words = {
        "never spent": ~fitted.active,
        "cannot be told apart": channels.isin(verdict.entangled),
        "data say nothing": channels.isin(verdict.silent),
        "rests on your prior": moved >= sensitivity.SILENT,
        "partly the prior's": moved >= sensitivity.INFORMED,
    }
    table["evidence"] = np.select(list(words.values()), list(words), "informed by data")
    return table.assign(**{SENSITIVITY: moved})


def answer(table: pd.DataFrame) -> pd.DataFrame:
    shown = table[["spend", *HEADINGS]].rename(columns=HEADINGS)
    moved = table[SENSITIVITY].map("{:.2f}".format, na_action="ignore").fillna("")
    return shown.assign(**{"prior sensitivity": moved, "evidence": table["evidence"]})


def without_controls(table: pd.DataFrame, bare: np.ndarray) -> pd.DataFrame:
    both = table[["mean", "low", "high"]].rename(columns=HEADINGS)
    return both.assign(**{"return without controls": bare.mean(axis=0)})


def sources(parts: pd.DataFrame) -> pd.DataFrame:
    """Total sales from each column of the decomposition."""
    totals = pd.concat([parts.sum(), pd.Series({"(total)": parts.sum(axis=None)})])
    shares = (totals / parts.sum(axis=None)).map("{:.1%}".format)
    return pd.DataFrame({"sales": totals, "share": shares}).rename_axis("source")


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

"""Priors in business terms: return on spend, half-life and saturation, as 90% ranges."""

import numpy as np
import pandas as pd

from mmmlab.errors import InputError, unknown
from mmmlab.files import table
from mmmlab.mmm import design
from mmmlab.mmm.data import Data, positive

KINDS = ["roi", "half_life", "saturation", "peak", "shape"]
HALF_LIFE_WEEKS = {"day": (0.1, 3.0), "week": (0.3, 4.0), "month": (1.0, 8.0)}
SATURATION = (0.6, 8.0)  # times the channel's typical spend
TYPICAL_ROI = 2.0  # where sales are known to be money
MEDIA_SHARE = 0.2  # of sales, where they are not
MAX_MEDIA_SHARE = 0.5
Z90 = 1.6448536269514722


def central_roi(data: Data) -> float:
    """The mean of the shared prior on return, in money per money if `value` is known."""
    everything = data.sales.sum() * (data.value or 1) / data.spend.to_numpy().sum()
    if data.value is None:
        return MEDIA_SHARE * everything
    return min(TYPICAL_ROI, MAX_MEDIA_SHARE * everything)


def shared_roi_quantile(p: np.ndarray) -> np.ndarray:
    """Quantiles of the shared prior for one channel, relative to its mean (a Lomax law)."""
    return 2 * ((1 - p) ** (-1 / 3) - 1)


def resolve(data: Data, overrides: dict | None = None) -> pd.DataFrame:
    """One row per channel, with `<kind>_low` and `<kind>_high`; NaN where a kind is not used."""
    ends = [f"{kind}_{end}" for kind in KINDS for end in ("low", "high")]
    priors = pd.DataFrame(np.nan, index=pd.Index(data.channels, name="channel"), columns=ends)
    priors[["roi_low", "roi_high"]] = central_roi(data) * shared_roi_quantile(
        np.array([0.05, 0.95])
    )
    priors[["half_life_low", "half_life_high"]] = HALF_LIFE_WEEKS[data.frequency]
    priors[["saturation_low", "saturation_high"]] = np.outer(design.typical_spend(data), SATURATION)
    priors["pooled"] = True
    for pattern, ranges in (overrides or {}).items():
        channels = table.match(data.channels, str(pattern), "channel")
        if not isinstance(ranges, dict):
            raise InputError(f"`priors` for '{pattern}' must look like {{roi: [1, 4]}}.")
        for kind, pair in ranges.items():
            what = f"The prior on {kind} for '{pattern}'"
            if kind not in KINDS:
                raise unknown("prior", kind, KINDS)
            if not isinstance(pair, list | tuple) or len(pair) != 2:
                raise InputError(f"{what} must be a 90% range, [low, high].")
            high = positive(pair[1], what)
            low = positive(pair[0], what, or_zero=True) or high / 100
            if low >= high:
                raise InputError(f"{what} must have its low end below its high end.")
            priors.loc[channels, [f"{kind}_low", f"{kind}_high"]] = low, high
            priors.loc[channels, "pooled"] &= kind != "roi"
    return priors


def lognormal(priors: pd.DataFrame, kind: str, unit: float | np.ndarray = 1.0) -> np.ndarray:
    """The means and sds of the log of `kind` / `unit`, for the channels that use it."""
    low, high = (np.log(priors[f"{kind}_{end}"].dropna() / unit) for end in ("low", "high"))
    return np.array([(low + high) / 2, (high - low) / (2 * Z90)])

"""Priors in business terms: return on spend, half-life and saturation, as 90% ranges."""

from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import AfterValidator, BeforeValidator

from mmmlab.errors import InputError
from mmmlab.files import table, typed
from mmmlab.mmm import design
from mmmlab.mmm.history import Data
from mmmlab.mmm.roles import per_channel

KINDS = ["roi", "half_life", "saturation", "peak", "shape"]
HALF_LIFE_WEEKS = {"day": (0.1, 3.0), "week": (0.3, 4.0), "month": (1.0, 8.0)}
SATURATION = (0.4, 12.0)  # times the channel's typical spend
TYPICAL_ROI = 2.0  # where sales are known to be money
MEDIA_SHARE = 0.2  # of sales, where they are not
MAX_MEDIA_SHARE = 0.5
ORGANIC_SHARE = (0.002, 0.12)  # of sales: with no cost there is no return to go by
SIGNS = {"positive": 1, "+": 1, "1": 1, "+1": 1, "negative": -1, "-": -1, "-1": -1}
# As in the Stan programs' own text.
TYPICAL_RETURN = (3, 2)  # inverse gamma, in units of the central return: shape and scale
SOFT_CAP, CAP_STEEPNESS = 0.5, 4  # on the pooled channels' total share of sales
Z90 = 1.6448536269514722


def _pair(value: Any) -> Any:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise ValueError(f"must be a 90% range, [low, high], not {value!r}")
    return value


def _ordered(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] >= ends[1]:
        raise ValueError("must have its low end below its high end")
    return ends[0] or ends[1] / 100, ends[1]  # a lognormal cannot reach zero


Range = Annotated[tuple[typed.Money, typed.Money], BeforeValidator(_pair), AfterValidator(_ordered)]


class ChannelPriors(typed.Form):
    roi: Range | None = None
    half_life: Range | None = None
    saturation: Range | None = None
    peak: Range | None = None
    shape: Range | None = None


class ControlPriors(typed.Form):
    sign: str | int


def central_roi(data: Data) -> float:
    """The mean of the shared prior on return, in money per money if `value` is known."""
    everything = 1 / _costs(data)[data.paid].sum()
    if data.value is None:
        return MEDIA_SHARE * everything
    return min(TYPICAL_ROI, MAX_MEDIA_SHARE * everything)


def _costs(data: Data) -> pd.Series:
    """Each channel's spend as a share of sales."""
    return pd.Series(design.spend_shares(data, data.sales.mean()), data.channels)


def expected_shares(data: Data, same_unit: bool = True) -> pd.Series:
    """Of sales, under the shared prior. Channels in different units are expected to bring alike."""
    is_organic, ran = data.spend.columns.isin(data.organic), data.spend.any()
    alike = MEDIA_SHARE * ran / ran[data.paid].sum()
    shares = central_roi(data) * _costs(data) if same_unit else alike
    return shares.mask(is_organic, ran * np.mean(ORGANIC_SHARE))


def central_returns(priors: pd.DataFrame) -> pd.Series:
    """The mean of the shared prior, for each channel that has it."""
    return (priors["roi_high"] / shared_roi_quantile(np.array(0.95))).where(priors["pooled"])


def shared_roi_quantile(p: np.ndarray) -> np.ndarray:
    """Quantiles of the shared prior for one channel, relative to its mean (a Lomax law)."""
    return 2 * ((1 - p) ** (-1 / 3) - 1)


def _is_for_a_control(data: Data, pattern: str, typed_in: Any) -> bool:
    if isinstance(typed_in, dict) and "sign" in typed_in:
        return True
    is_control = table.matches(list(data.controls), pattern)
    return bool(is_control) and not table.matches(data.channels, pattern)


def _split(data: Data, overrides: dict | None) -> tuple[dict, dict]:
    """The priors for channels, and those for controls."""
    if not isinstance(overrides := overrides or {}, dict):
        raise InputError("`priors` must be a mapping with channels or controls for keys.")
    controls = {key: x for key, x in overrides.items() if _is_for_a_control(data, str(key), x)}
    return {key: x for key, x in overrides.items() if key not in controls}, controls


def signs(data: Data, overrides: dict | None) -> dict[str, int]:
    """The user's signs, by control. The name of a categorical control means all its levels."""
    names = list(data.controls)
    found: dict[str, int] = {}
    own = {
        f"{key}=*" if table.matches(names, f"{key}=*") else key: x
        for key, x in _split(data, overrides)[1].items()
    }
    for pattern, controls, typed_in in per_channel(names, own, "`priors`", "control"):
        sign = typed.read(ControlPriors, typed_in, f"`priors` for '{pattern}'").sign
        if (word := str(sign).strip().lower()) not in SIGNS:
            raise InputError(f"`priors` for '{pattern}': sign must be positive or negative.")
        found |= dict.fromkeys(controls, SIGNS[word])
    return found


def for_controls_in(part: Data, whole: Data, overrides: dict | None) -> dict:
    """The user's priors on `whole`, for a `part` of it that may lack some controls."""
    kept = {x: {"sign": sign} for x, sign in signs(whole, overrides).items() if x in part.controls}
    return _split(whole, overrides)[0] | kept


def given(data: Data, overrides: dict | None) -> dict[str, dict[str, tuple[float, float]]]:
    """The user's own ranges, by channel and kind."""
    found: dict[str, dict] = {name: {} for name in data.channels}
    window = design.CARRY_WEEKS[data.frequency]
    own = _split(data, overrides)[0]
    for pattern, channels, typed_in in per_channel(data.channels, own, "`priors`"):
        what = f"`priors` for '{pattern}'"
        ranges = {kind: ends for kind, ends in typed.read(ChannelPriors, typed_in, what) if ends}
        for kind in "half_life", "peak":
            if kind in ranges and ranges[kind][0] >= window:
                raise InputError(
                    f"{what}: {kind} is in weeks, and the model's carry-over ends after {window}."
                )
        for name in channels:
            found[name] |= ranges
    return found


def resolve(data: Data, overrides: dict | None = None, same_unit: bool = True) -> pd.DataFrame:
    """One row per channel, with `<kind>_low` and `<kind>_high`; NaN where a kind is not used."""
    columns = [f"{kind}_{end}" for kind in KINDS for end in ("low", "high")]
    priors = pd.DataFrame(np.nan, index=pd.Index(data.channels, name="channel"), columns=columns)
    central = (expected_shares(data, same_unit) / _costs(data)).fillna(central_roi(data))
    priors[["roi_low", "roi_high"]] = np.outer(central, shared_roi_quantile(np.array([0.05, 0.95])))
    priors[["half_life_low", "half_life_high"]] = HALF_LIFE_WEEKS[data.frequency]
    priors[["saturation_low", "saturation_high"]] = np.outer(design.typical_spend(data), SATURATION)
    for name in data.organic:
        priors.loc[name, ["roi_low", "roi_high"]] = np.divide(
            ORGANIC_SHARE, _costs(data)[name] or 1
        )
    own = given(data, overrides)
    priors["pooled"] = ["roi" not in own[name] and name in data.paid for name in data.channels]
    for name, ranges in own.items():
        for kind, ends in ranges.items():
            priors.loc[name, [f"{kind}_low", f"{kind}_high"]] = ends
    return priors


def lognormal(priors: pd.DataFrame, kind: str, unit: float | np.ndarray = 1.0) -> np.ndarray:
    """The means and sds of the log of `kind` / `unit`, for the channels that use it."""
    low, high = (np.log(priors[f"{kind}_{end}"].dropna() / unit) for end in ("low", "high"))
    return np.array([(low + high) / 2, (high - low) / (2 * Z90)])

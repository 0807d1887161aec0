"""What moved between an earlier fit and this one, and which of them forecasts better."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.base import array_stats
from scipy.special import logsumexp

from mmmlab.errors import InputError
from mmmlab.mmm import attribution, forecast, predictive
from mmmlab.mmm.history import Data
from mmmlab.mmm.model import Model

STEADY = 0.5  # of the earlier sd: ordinary new periods seldom move a return further
SAME = 1e-6  # a value that differs by a smaller share has not been revised
MIN_SHARED = 10  # periods on which two fits can be scored
SCORING_DRAWS = 1000


def refuse_unlike(earlier: Data, data: Data) -> None:
    if not set(earlier.paid) & set(data.paid):
        raise InputError(
            f"`previous` has none of these channels. Its own are: {', '.join(earlier.paid)}."
        )


def returns(earlier: Model, model: Model, roi: np.ndarray) -> pd.DataFrame:
    """For each channel that ran in both: its returns in this fit's unit, and their difference.

    The interval takes the fits as independent. They share data, so it errs on the wide side.
    """
    unit = (model.data.value or 1) / (earlier.data.value or 1)
    before = pd.DataFrame(unit * attribution.returns(earlier)[0], columns=earlier.data.channels)
    now = pd.DataFrame(np.asarray(roi), columns=model.data.channels)
    paid = [name for name in model.data.paid if name in earlier.data.paid]
    names = before[paid].dropna(axis=1).columns.intersection(now.dropna(axis=1).columns)
    before, now = before[names], now[names]
    shuffled = np.random.default_rng(0).choice(before, len(now))
    low, high = (now - shuffled).quantile([0.05, 0.95]).to_numpy()
    table = pd.DataFrame({"previous": before.mean(), "now": now.mean()}).rename_axis("channel")
    table["mean"], table["low"], table["high"] = table["now"] - table["previous"], low, high
    table["sds"] = table["mean"] / before.std()
    words = {"more than chance": (low > 0) | (high < 0), "steady": table["sds"].abs() < STEADY}
    return table.assign(verdict=np.select(list(words.values()), list(words), "within its doubt"))


def revised(earlier: Data, data: Data) -> dict[str, int]:
    """For each column that both have, the number of periods in which it has changed."""
    old, new = (
        pd.concat([x.recorded.rename(data.sales.name), x.money[x.paid], x.controls], axis=1)
        for x in (earlier, data)
    )
    old, new = old.align(new, join="inner")
    counts = ((old - new).abs() > SAME * old.abs()).sum()
    return {str(name): int(count) for name, count in counts.items() if count}


def _scores(model: Model) -> pd.Series:
    """The log density of each ordinary period's sales under a fit without it (PSIS-LOO)."""
    each = predictive.log_likelihood(model, model.spaced(SCORING_DRAWS)).to_numpy().T
    log_weights = array_stats.psislw(each, axis=-1)[0]
    scores = pd.Series(logsumexp(log_weights + each, axis=1), model.data.dates[model.data.observed])
    return scores.drop(pd.DatetimeIndex(model.design.calendar.outliers))


@dataclass(frozen=True)
class Contest:
    """This fit's leave-one-out score less the earlier one's, on periods with the same sales."""

    periods: int
    gain: float
    sd: float


def contest(earlier: Model, model: Model) -> Contest | None:
    """None if the fits have too few periods in common, or only one of them has regions."""
    old, new = earlier.data.sales.align(model.data.sales, join="inner")
    alike = earlier.data.frequency == model.data.frequency
    if not alike or earlier.data.regions != model.data.regions:
        return None
    same = old.index[(old - new).abs() <= SAME * old]
    gains = (_scores(model) - _scores(earlier)).reindex(same).dropna()
    if len(gains) < MIN_SHARED:
        return None
    return Contest(len(gains), float(gains.sum()), float(gains.std() * np.sqrt(len(gains))))


def since(earlier: Model, data: Data) -> pd.DataFrame | None:
    """The earlier fit's forecast of the periods that have come since, given their real spend."""
    old = earlier.data
    later = data.dates[data.dates > old.dates[-1]][: earlier.design.horizon]
    has_inputs = set(old.channels) <= set(data.channels) and set(old.controls) <= set(data.controls)
    is_alike = old.dates[-1] in data.dates and old.frequency == data.frequency
    if not (len(later) and has_inputs and is_alike and old.regions == data.regions):
        return None
    rows = {"date": later, "channel": old.channels, "control": list(old.controls)}
    new = data.cells.sel(rows)
    # Spend is valued at each fit's own mean prices.
    shared = old.dates.intersection(data.dates)
    ratio = old.spend.loc[shared].sum() / data.spend.loc[shared, old.channels].sum()
    new["spend"] = new["spend"] * ratio.fillna(1).to_numpy()
    cells = old.cells.isel(date=slice(len(old.sales)))
    panel = xr.concat(
        [cells, new], "date", data_vars="minimal", coords="minimal", compat="override"
    )
    table = forecast.predict(replace(earlier, data=replace(old, panel=panel)), len(later))
    table = table.set_axis(later).assign(actual=data.recorded).dropna()
    return table if len(table) else None

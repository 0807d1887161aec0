"""Regressors that follow from the date alone: weekdays, holidays, peaks, shocks, odd periods."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmmlab import periods
from mmmlab.mmm import holiday_dates
from mmmlab.mmm.history import Data

WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"]
YEARS_AHEAD = 3  # more than the longest plan and its carry-over
MIN_OUTLIER_ROOM, MAX_OUTLIER_ROOM = 2, 20  # a short file may have some; each is a column for Stan
PERIODS_PER_OUTLIER = 20  # more than one in twenty is how the business behaves, and no accident
type Peak = tuple[int, int]  # the day of a non-leap year on which it starts, and its days


class Shock(NamedTuple):
    """A sudden change in the baseline. With no `last` date it is a shift, which stays."""

    first: str
    last: str | None
    recovery: float  # after `last`, the weeks in which it halves


def max_outliers(data: Data) -> int:
    return min(MAX_OUTLIER_ROOM, max(MIN_OUTLIER_ROOM, len(data.sales) // PERIODS_PER_OUTLIER))


def fading(half_life: float, frequency: str) -> float:
    """What is left after one period, for a half-life in weeks."""
    return 0.5 ** (periods.DAYS[frequency] / 7 / half_life) if half_life else 0.0


def _shock_columns(data: Data, dates: pd.DatetimeIndex, shock: Shock) -> list[np.ndarray]:
    """Its shape, and for one that passes a tilt too, since that shape is only a guess."""
    begun = dates >= shock.first
    if shock.last is None:
        return [begun]
    since = np.cumsum(dates > shock.last)
    shape = begun * fading(shock.recovery, data.frequency) ** since
    length = np.sum(begun & (since == 0))
    return [
        shape,
        shape
        * (np.cumsum(begun) / (length + 7 * shock.recovery / periods.DAYS[data.frequency]) - 0.5),
    ]


def years(data: Data) -> range:
    """The years that a fit or a plan on it can touch, with their carry-over."""
    return range(data.dates[0].year - 1, data.dates[-1].year + YEARS_AHEAD + 1)


def day_counts(data: Data, dates: pd.DatetimeIndex, days: Sequence) -> np.ndarray:
    """How many of the sorted `days` fall in each period."""
    (first, last), index = data.bounds(dates), pd.DatetimeIndex(days)
    return index.searchsorted(last, side="right") - index.searchsorted(first)


def peak_columns(data: Data, dates: pd.DatetimeIndex, peaks: list[Peak]) -> np.ndarray:
    """1 in the periods that touch each yearly window."""
    first, last = (
        (each.dayofyear - (each.is_leap_year & (each.dayofyear > 59))).to_numpy()[:, None]
        for each in data.bounds(dates)
    )
    start, days = np.array(peaks, dtype=int).reshape(-1, 2).T
    return (((start - first) % 365 <= (last - first) % 365) | ((first - start) % 365 < days)) * 1.0


@dataclass(frozen=True)
class Calendar:
    """It holds the holidays' own dates, so a stored fit needs no library of holidays."""

    holidays: dict[str, tuple[str, ...]] = field(default_factory=dict)  # ISO dates, by name
    peaks: tuple[Peak, ...] = ()
    outliers: tuple[str, ...] = ()  # ISO dates of the periods that the fit sets aside
    shocks: tuple[Shock, ...] = ()

    def shock_columns(self, data: Data, dates: pd.DatetimeIndex) -> list[np.ndarray]:
        return [x for shock in self.shocks for x in _shock_columns(data, dates, shock)]

    def counts(self, data: Data) -> dict[str, int]:
        """How many of `columns` there are of each kind, in their order."""
        return {
            "weekday": len(WEEKDAYS) if data.frequency == "day" else 0,
            "holiday": len(self.holidays) + len(self.peaks),
            "shock": len(self.shock_columns(data, data.dates)),
            "outlier": len(self.outliers),
        }

    def columns(self, data: Data, dates: pd.DatetimeIndex) -> np.ndarray:
        """The regular columns, then the shocks', then one for each outlier."""
        weekdays = range(len(WEEKDAYS)) if data.frequency == "day" else []
        return np.column_stack(
            [
                *[dates.dayofweek == day for day in weekdays],
                *[day_counts(data, dates, days) for days in self.holidays.values()],
                peak_columns(data, dates, list(self.peaks)),
                *self.shock_columns(data, dates),
                *[dates == outlier for outlier in self.outliers],
            ]
        )


def distinct(data: Data, named: holiday_dates.Dates) -> dict[str, tuple[str, ...]]:
    """The holidays that the data can speak about. Of those in the same periods, the first."""
    names: dict[bytes, str] = {}
    for name, days in named.items():
        if np.ptp(counts := day_counts(data, data.dates[data.observed], days)):
            names.setdefault(counts.tobytes(), name)
    return {name: tuple(map(str, named[name])) for name in names.values()}


def regular(data: Data) -> Calendar:
    """The part of the calendar that does not depend on sales."""
    if data.country is None:
        return Calendar()
    return Calendar(
        distinct(data, holiday_dates.special(data.country, years(data), data.frequency))
    )

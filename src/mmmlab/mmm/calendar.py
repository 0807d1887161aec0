"""Regressors that follow from the date alone: weekdays, holidays, yearly peaks, odd periods."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mmmlab.errors import InputError
from mmmlab.mmm.data import Data

WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"]
type Peak = tuple[int, int]  # the day of a non-leap year on which it starts, and its days


def _within(data: Data, dates: pd.DatetimeIndex, days: pd.DatetimeIndex) -> np.ndarray:
    """How many of the sorted `days` fall in each period."""
    first, last = data.bounds(dates)
    return days.searchsorted(last, side="right") - days.searchsorted(first)


def holiday_days(data: Data, dates: pd.DatetimeIndex) -> dict[str, np.ndarray]:
    """Days of each public holiday in each period. Monthly data get one count of them all."""
    if data.country is None:
        return {}
    import holidays

    country, _, region = data.country.partition("-")
    years = range(dates[0].year - 1, dates[-1].year + 2)
    try:
        found = holidays.country_holidays(
            country.upper() if len(country) <= 3 else country.title().replace(" ", ""),
            subdiv=region.upper() or None,
            years=years,
            language="en_US",
        )
    except NotImplementedError:
        raise InputError(
            f"`country` '{data.country}' is not known. Give an ISO code such as US, JP or DE-BY."
        ) from None
    named: dict[str, list] = {}
    for day in sorted(found):
        for name in found.get_list(day):
            plain = "Holidays" if data.frequency == "month" else re.sub(r" \(.*\)$", "", name)
            named.setdefault(plain, []).append(day)
    return {name: _within(data, dates, pd.DatetimeIndex(days)) for name, days in named.items()}


def peak_columns(data: Data, dates: pd.DatetimeIndex, peaks: list[Peak]) -> np.ndarray:
    """1 in the periods that touch each yearly window."""
    first, last = (
        (each.dayofyear - (each.is_leap_year & (each.dayofyear > 59))).to_numpy()[:, None]
        for each in data.bounds(dates)
    )
    start, days = np.array(peaks, dtype=int).reshape(-1, 2).T
    return (((start - first) % 365 <= (last - first) % 365) | ((first - start) % 365 < days)) * 1.0


def peak_name(peak: Peak) -> str:
    ends = pd.Timestamp("2000-12-31") + pd.to_timedelta([peak[0], sum(peak) - 1], "D")
    return " to ".join(f"{day.day} {day:%B}" for day in ends.unique())


@dataclass(frozen=True)
class Calendar:
    holidays: tuple[str, ...] = ()
    peaks: tuple[Peak, ...] = ()
    outliers: tuple[str, ...] = ()  # ISO dates of the periods that the fit sets aside

    def columns(self, data: Data, dates: pd.DatetimeIndex) -> np.ndarray:
        """The regular columns, then one for each outlier."""
        days = holiday_days(data, dates)
        weekdays = range(len(WEEKDAYS)) if data.frequency == "day" else []
        return np.column_stack(
            [
                *[dates.dayofweek == day for day in weekdays],
                *[days.get(name, np.zeros(len(dates))) for name in self.holidays],
                peak_columns(data, dates, list(self.peaks)),
                *[dates == outlier for outlier in self.outliers],
            ]
        )


def regular(data: Data) -> Calendar:
    """The holidays that the data can speak about, each pattern once."""
    distinct: dict[bytes, str] = {}
    for name, days in holiday_days(data, data.dates).items():
        if np.ptp(days):
            distinct.setdefault(days.tobytes(), name)
    return Calendar(tuple(distinct.values()))

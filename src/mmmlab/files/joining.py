"""Series from several files, by day, week or month, on one run of periods."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mmmlab import periods
from mmmlab.errors import InputError

MAX_DAYS = 40_000  # between a file's first and last dates: over a century


@dataclass(frozen=True)
class Grid:
    """Periods that follow each other without a gap."""

    dates: pd.DatetimeIndex
    frequency: str
    mark: str  # whether a date is its period's "start" or "end"

    @property
    def bounds(self) -> tuple[pd.DatetimeIndex, pd.DatetimeIndex]:
        return periods.bounds(self.dates, self.frequency, self.mark)

    @property
    def days(self) -> pd.DatetimeIndex:
        return pd.date_range(self.bounds[0][0], self.bounds[1][-1])

    def places(self, days: pd.DatetimeIndex) -> np.ndarray:
        """The position of each day's period, or -1."""
        first, last = self.bounds
        return np.where(days <= last[-1], first.searchsorted(days, side="right") - 1, -1)


def covering(dates: pd.DatetimeIndex, frequency: str, mark: str) -> Grid:
    """The periods from the first of some sorted dates to the last, labelled as they are."""
    if (dates[-1] - dates[0]).days > MAX_DAYS:
        raise InputError(f"The dates run from {dates[0]:%Y-%m-%d} to {dates[-1]:%Y-%m-%d}.")
    if frequency != "month":
        every = pd.date_range(dates[0], dates[-1], freq=f"{periods.DAYS[frequency]:.0f}D")
        return Grid(every.as_unit("ns").rename("date"), frequency, mark)
    own = dict(zip(dates.to_period("M"), dates, strict=True))
    months = pd.period_range(dates[0], dates[-1], freq="M")
    labels = [own.get(x) or periods.shift(dates[0], i, "month") for i, x in enumerate(months)]
    return Grid(pd.DatetimeIndex(labels, name="date").as_unit("ns"), frequency, mark)


def common(grids: list[Grid], frequency: str, mark: str | None) -> Grid:
    """Periods of this frequency for all the grids, labelled as the first such grid labels them.

    New weeks run from Monday to Sunday.
    """
    first, last = min(x.days[0] for x in grids), max(x.days[-1] for x in grids)
    alike = [x for x in grids if x.frequency == frequency]
    if alike:
        known, mark = alike[0].dates, alike[0].mark
    else:
        start = first.replace(day=1) if frequency == "month" else first.to_period("W").start_time
        mark = mark or "start"
        known = periods.bounds(pd.DatetimeIndex([start]), frequency, "start")[mark == "end"]
    weekdays = sorted({x.bounds[0][0].day_name() for x in alike})
    if frequency == "week" and len(weekdays) > 1:
        raise InputError(
            f"The files' weeks start on different days ({', '.join(weekdays)}). If one is dated "
            "by its last day, put 'ending' in the name of its date column."
        )
    starts, ends = periods.bounds(known, frequency, mark)
    step = 28 if frequency == "month" else int(periods.DAYS[frequency])  # the shortest period
    earlier = periods.shift(known[0], (first - starts[0]).days // step, frequency)
    later = periods.shift(known[-1], -((ends[-1] - last).days // step), frequency)
    wide = covering(known.union(pd.DatetimeIndex([earlier, later]).unique()), frequency, mark)
    return Grid(wide.dates[(wide.bounds[1] >= first) & (wide.bounds[0] <= last)], frequency, mark)


def partial(source: Grid, target: Grid) -> pd.DatetimeIndex:
    """The target's periods of which the source has only some days."""
    (first, last), days = target.bounds, source.days
    touched = (last >= days[0]) & (first <= days[-1])
    return target.dates[touched & ((first < days[0]) | (last > days[-1]))]


def convert(values: pd.DataFrame, source: Grid, target: Grid, is_amount: bool) -> pd.DataFrame:
    """Amounts are spread evenly over their days and added up, and anything else is averaged.

    An amount is blank if any of its days is. A `partial` period has the days that the source has.
    """
    if source.frequency == target.frequency:
        return values.set_axis(target.dates[target.places(source.bounds[0])]).reindex(target.dates)
    own = source.places(source.days)
    daily = values.iloc[own].set_axis(target.dates[target.places(source.days)])
    if not is_amount:
        return daily.groupby(level=0).mean().reindex(target.dates)
    sums = daily.div(np.bincount(own)[own], axis=0).groupby(level=0).sum(skipna=False)
    return sums.reindex(target.dates)

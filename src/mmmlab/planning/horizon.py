"""The periods that a plan covers, and the spend in and around them that is not up to it."""

import functools
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mmmlab import periods
from mmmlab.errors import InputError
from mmmlab.files import typed
from mmmlab.mmm import costs, design, forecast, response
from mmmlab.mmm.history import Data
from mmmlab.planning import lines as buyable
from mmmlab.planning.lines import Lines

DEFAULT_WEEKS = 13


@dataclass(frozen=True)
class Horizon:
    """A plan has one row per step: a week, or a month for monthly data."""

    data: Data
    gap: int  # periods between the data and the plan
    steps: int
    lines: Lines

    @property
    def unit(self) -> str:
        return "month" if self.data.frequency == "month" else "week"

    @property
    def width(self) -> int:
        """Periods in a step."""
        return 7 if self.data.frequency == "day" else 1

    @property
    def periods(self) -> int:
        return self.steps * self.width

    @property
    def lags(self) -> int:
        return design.lags(self.data.frequency)

    @functools.cached_property
    def future(self) -> pd.DataFrame:
        """The file's or last year's spend, from the data's end until the plan's carry-over ends."""
        return forecast.future_spend(self.lines.money, self.gap + self.periods + self.lags - 1)

    @property
    def dates(self) -> pd.DatetimeIndex:
        return pd.DatetimeIndex(
            self.future.index[self.gap :: self.width][: self.steps], name="date"
        )

    def bounds(self) -> tuple[pd.DatetimeIndex, pd.DatetimeIndex]:
        first, last = self.data.bounds(self.dates)
        return first, last + pd.Timedelta(days=self.width - 1)

    def months(self) -> tuple[np.ndarray, np.ndarray]:
        """Month × step: 1 where a step is dated in the month. Then each month's share covered."""
        own = self.dates.to_period("M")
        steps = np.array([own == month for month in own.unique()])
        if self.unit == "month":
            return steps, np.ones(len(steps))
        reach = pd.Timedelta(weeks=5)  # past both ends of any month
        weeks = pd.date_range(self.dates[0] - reach, self.dates[-1] + reach, freq="7D")
        return steps, steps.sum(axis=1) / weeks.to_period("M").value_counts()[
            own.unique()
        ].to_numpy()

    def flatten(self, plan: pd.DataFrame | np.ndarray) -> np.ndarray:
        """A step × line plan as the optimiser's vector, which runs line by line."""
        return np.asarray(plan).T.ravel()

    def unflatten(self, cells: np.ndarray) -> np.ndarray:
        return cells.reshape(-1, self.steps).T

    def labelled(self, plan: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(plan, self.dates, self.lines.labels)

    def _within(self, future: pd.DataFrame) -> np.ndarray:
        """Step × period × line, from rows that count from the data's end. NaN past theirs."""
        rows = future.reset_index(drop=True).reindex(range(self.gap, self.gap + self.periods))
        return rows.to_numpy(float).reshape(self.steps, self.width, -1)

    def last_year(self) -> pd.DataFrame:
        repeated = forecast.last_year(self.data, self.lines.money.spend, len(self.future))
        return self.labelled(self._within(repeated).sum(axis=1))

    @functools.cached_property
    def has_bookings(self) -> bool:
        return forecast.has_bookings(self.lines.money)

    @functools.cached_property
    def has_own_plan(self) -> bool:
        """Whether the file's future rows are a whole plan, with some spend within this one."""
        spends = (self._within(self.lines.money.future_spend) > 0).any()
        return bool(spends) and not self.has_bookings

    def bookings(self) -> tuple[np.ndarray, np.ndarray]:
        """Step × line: the amounts among the file's blanks, and where no blank is left."""
        given = self._within(self.lines.money.future_spend)
        if not self.has_bookings:
            given = np.full_like(given, np.nan)
        return np.nansum(given, axis=1), ~np.isnan(given).any(axis=1)

    def usual(self) -> pd.DataFrame:
        """What would be spent without us: the user's own plan, or last year's with any bookings."""
        if self.has_own_plan or self.has_bookings:
            return self.labelled(self._within(self.future).sum(axis=1))
        return self.last_year()

    def prices(self) -> np.ndarray:
        """Step × line, relative to the mean in the data: the future rows', or else last year's."""
        money, bought = self.lines.money, self.lines.bought
        past, count = (bought.spend.to_numpy(), money.spend.to_numpy()), len(self.future)
        usual = self._within(pd.DataFrame(costs.usual_prices(*past, count, self.data.frequency)))
        paid, units = (np.nansum(self._within(x.future_spend), axis=1) for x in (money, bought))
        return np.divide(paid, units, out=1 / (1 / usual).mean(axis=1), where=paid * units > 0)

    def around(self) -> np.ndarray:
        """Period × region × channel: spend before and after the plan, and organic media in it.

        It starts `lags - 1` periods before the plan.
        """
        data = self.data
        later = forecast.later_spend(data, len(self.future))
        spend = design.with_run_in(data, np.concatenate([data.past("spend"), later]))
        spend = spend[len(data.sales) + self.gap :]
        spend[self.lags - 1 : self.lags - 1 + self.periods, :, self.lines.channel] = 0
        return spend

    @functools.cached_property
    def spreading(self) -> np.ndarray:
        """The matrix that spreads a plan evenly over the rows of `around`."""
        within = np.repeat(np.eye(self.steps), self.width, axis=0) / self.width
        return np.pad(within, [(self.lags - 1, self.lags - 1), (0, 0)])

    def footprint(self, weights: np.ndarray) -> np.ndarray:
        """Carried-over spend per unit spent: the lag weights' other axes × period × step."""
        return np.tensordot(weights, response.lagged(self.spreading, self.lags).T, 1)


def horizon(
    data: Data, start: str | None = None, weeks: int | None = None, varied: tuple[str, ...] = ()
) -> Horizon:
    """`varied` are the channels that are planned by region."""
    lines = buyable.of(data, varied)
    reach = periods.from_weeks(design.HORIZON_WEEKS, data.frequency)
    first, last = data.bounds(periods.following(data.dates[-1], reach, data.frequency))
    begin = first[0] if start is None else pd.Timestamp(typed.read(typed.Date, start, "`start`"))
    if begin < first[0]:
        raise InputError(f"`start` must be after the data, on {first[0]:%Y-%m-%d} or later.")
    gap, width = int(last.searchsorted(begin)), Horizon(data, 0, 1, lines).width
    if weeks is not None and weeks < 1:
        raise InputError("`weeks` must be at least 1.")
    steps = periods.from_weeks(
        weeks or DEFAULT_WEEKS, "month" if data.frequency == "month" else "week"
    )
    money, is_booked = lines.money, forecast.has_bookings(lines.money)
    rows = len(money.future_spend) if is_booked else forecast.planned_periods(money)
    planned = min(rows, reach) - gap
    is_filled = is_booked or (money.future_spend.iloc[gap:] > 0).any(axis=None)
    if weeks is None and planned >= width and is_filled:
        steps = planned // width
    if steps < 1 or gap + steps * width > reach:
        raise InputError(
            f"A plan must end by {last[-1]:%Y-%m-%d}, {design.HORIZON_WEEKS} weeks after the data: "
            "the fit cannot see further. Choose an earlier `start` or fewer `weeks`."
        )
    return Horizon(data, gap, steps, lines)

"""Everything about the model that is fixed before sampling: scales, calendar and basis."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from mmmlab import gp, periods
from mmmlab.mmm import calendar, response
from mmmlab.mmm.calendar import Calendar
from mmmlab.mmm.data import Data

CARRY_WEEKS = {"day": 13, "week": 26, "month": 26}  # how long spend keeps working
HORIZON_WEEKS = 80  # how far past the data a plan may end
CYCLE_LENGTH = (1.0, 0.4)  # the length scale's prior: median, and sd of its log
TREND_LENGTH_SD = 0.35
AMPLITUDE, NOISE = 0.6, 0.3  # the priors' medians, as shares of the sd of sales
SCALE_LOG_SD = 1.0  # of both priors: 90% lies within a factor of five of the median
ATANH_RHO = (0.2, 0.5)  # mean and sd
SHOCK_SD = 2.0  # of a shock's weight: on a log scale, a closure takes several units
LOWEST = 0.75  # of the lowest ordinary sales: below it, the Box-Cox transform is a straight line


def lags(frequency: str) -> int:
    return periods.from_weeks(CARRY_WEEKS[frequency], frequency)


def with_run_in(data: Data, spend: np.ndarray) -> np.ndarray:
    """Spend from the first row on, after a guess at earlier spend: the first 8 weeks' mean."""
    early = data.spend.iloc[: periods.from_weeks(8, data.frequency)].mean().to_numpy()
    return np.vstack([np.tile(early, (lags(data.frequency) - 1, 1)), spend])


def _rough_stock(data: Data, weeks: float) -> np.ndarray:
    count, half_life = lags(data.frequency), 7 * weeks / periods.DAYS[data.frequency]
    history = response.lagged(with_run_in(data, data.spend.to_numpy()), count)
    return (history @ response.lag_weights(count, np.array(half_life))).T


def typical(stock: np.ndarray) -> np.ndarray:
    """The level of carried-over spend at which each column's money was typically spent."""
    total = stock.sum(axis=0)
    return np.divide((stock**2).sum(axis=0), total, out=np.ones_like(total), where=total > 0)


def typical_spend(data: Data) -> np.ndarray:
    """For each channel, before its carry-over is known."""
    return typical(_rough_stock(data, weeks=1))


def rough_responses(data: Data, weeks: float) -> np.ndarray:
    stock = _rough_stock(data, weeks) / typical_spend(data)
    return stock / (1 + stock)


@dataclass(frozen=True)
class Design:
    calendar: Calendar
    basis: gp.Basis  # time is in years from the first period
    trend_length: float  # the prior's median, in years
    horizon: int  # periods past the data for which the basis is accurate
    mean_sales: float
    lowest: float
    additive: bool  # forced by frequent zero sales
    curves: dict[str, tuple[str, ...]] = field(default_factory=dict)  # wider ones that data chose
    same_unit: bool = True  # whether the channels' amounts seem to be comparable

    def with_calendar(self, data: Data, found: Calendar) -> "Design":
        return replace(self, calendar=found, **_scales(data, found))

    def ordinary_sales(self, data: Data) -> np.ndarray:
        """Sales relative to their mean, with a stand-in for each period that is set aside."""
        return np.maximum(_ordinary(data, self.calendar) / self.mean_sales, 1e-6)

    def fixed_columns(
        self, data: Data, dates: pd.DatetimeIndex, controls: pd.DataFrame
    ) -> np.ndarray:
        """The intercept, controls and calendar at `dates`, which run on from the first period."""
        weeks = np.arange(len(dates)) * 52 / periods.per_year(data.frequency)
        history = data.controls.to_numpy()
        standard = (controls.to_numpy() - history.mean(axis=0)) / history.std(axis=0, ddof=1)
        run_in = 0.5 ** (weeks / 2)  # makes up for a wrong guess at earlier spend
        return np.column_stack(
            [np.ones(len(dates)), run_in, standard, self.calendar.columns(data, dates)]
        )

    def waves(self, time: np.ndarray) -> np.ndarray:
        return np.hstack([self.basis.trend(time), self.basis.cycle(time)])

    def columns(self, data: Data, dates: pd.DatetimeIndex, controls: pd.DataFrame) -> np.ndarray:
        """All the baseline's regressors: the fixed ones, then the trend's and the cycle's."""
        time = np.arange(len(dates)) / periods.per_year(data.frequency)
        return np.hstack([self.fixed_columns(data, dates, controls), self.waves(time)])

    def scale_priors(self, data: Data) -> dict[str, np.ndarray]:
        """The means and sds of the logs of the noise's sd, and of trend's and cycle's scales."""
        spread = self.ordinary_sales(data).std()
        return {
            "noise_prior": np.array([np.log(NOISE * spread), SCALE_LOG_SD]),
            "amplitude_prior": np.array([[np.log(AMPLITUDE * spread)] * 2, [SCALE_LOG_SD] * 2]),
            "length_prior": np.array(
                [np.log([self.trend_length, CYCLE_LENGTH[0]]), [TREND_LENGTH_SD, CYCLE_LENGTH[1]]]
            ),
        }

    def fixed_variances(self, data: Data) -> np.ndarray:
        """Prior variances of the weights that come before the trend's."""
        spread, odd = self.ordinary_sales(data).std(), len(self.calendar.outliers)
        shocks = self.calendar.shock_columns(data, data.dates)
        regular = self.calendar.columns(data, data.dates).shape[1] - len(shocks) - odd
        sds = [1, 0.2 * spread, *[spread] * data.controls.shape[1], *[2 * spread] * regular]
        return np.array([*sds, *[SHOCK_SD] * len(shocks), *[1] * odd]) ** 2


def _ordinary(data: Data, found: Calendar) -> np.ndarray:
    sales, place = data.sales.to_numpy(float), np.arange(len(data.sales))
    kept = ~data.dates.isin(pd.DatetimeIndex(found.outliers))
    return np.interp(place, place[kept], sales[kept])


def _scales(data: Data, found: Calendar) -> dict:
    sales = _ordinary(data, found)
    additive = bool(sales.min() == 0)
    lowest = 1.0 if additive else float(LOWEST * sales.min() / sales.mean())
    return {"mean_sales": float(sales.mean()), "lowest": lowest, "additive": additive}


def _unusable(data: Data) -> tuple[str, ...]:
    """The dates of a few periods with no sales, and of a last one that looks partial."""
    odd = data.sales.to_numpy() == 0
    if odd.sum() > calendar.max_outliers(data):
        odd[:] = False
    odd[-1] |= periods.looks_partial(data.sales.to_numpy(), data.frequency)
    return tuple(data.dates[odd].strftime("%Y-%m-%d"))


def build(data: Data, trend_length: float | None = None) -> Design:
    """The design before `prefit` has looked for events."""
    known = replace(calendar.regular(data), outliers=_unusable(data))
    sales, year = data.sales, periods.per_year(data.frequency)
    horizon = periods.from_weeks(HORIZON_WEEKS, data.frequency) + lags(data.frequency)
    harmonics = periods.max_harmonics(len(sales), data.frequency)
    # With no cycle, the trend has to be quick enough to follow the seasons.
    length = trend_length or (max(0.8, len(sales) / year / 5) if harmonics else 0.4)
    reach = np.exp(1.645 * TREND_LENGTH_SD)
    basis = gp.basis(
        (0, (len(sales) + horizon) / year),
        (length / reach, length * reach),
        1.0,
        CYCLE_LENGTH[0] / np.exp(1.645 * CYCLE_LENGTH[1]),
        harmonics,
    )
    return Design(known, basis, length, horizon, **_scales(data, known))

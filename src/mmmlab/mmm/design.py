"""Everything about the model that is fixed before sampling: scales, calendar and basis."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mmmlab import gp, periods
from mmmlab.mmm import prefit, response
from mmmlab.mmm.calendar import Calendar
from mmmlab.mmm.data import Data

CARRY_WEEKS = {"day": 13, "week": 26, "month": 26}  # how long spend keeps working
HORIZON_WEEKS = 80  # how far past the data a plan may end
CYCLE_LENGTH = (1.0, 0.4)  # the length scale's prior: median, and sd of its log
TREND_LENGTH_SD = 0.35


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


def typical_spend(data: Data) -> np.ndarray:
    """The level of carried-over spend at which each channel's money was typically spent."""
    stock = _rough_stock(data, weeks=1)
    total = stock.sum(axis=0)
    return np.divide((stock**2).sum(axis=0), total, out=np.ones_like(total), where=total > 0)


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

    def ordinary_sales(self, data: Data) -> np.ndarray:
        """Sales relative to their mean, with a stand-in for each period that is set aside."""
        return np.maximum(_ordinary(data, self.calendar) / self.mean_sales, 1e-6)

    def columns(self, data: Data, dates: pd.DatetimeIndex, controls: pd.DataFrame) -> np.ndarray:
        """The baseline's regressors at `dates`, which run on from the first period."""
        time = np.arange(len(dates)) / periods.per_year(data.frequency)
        standard = (controls - data.controls.mean()) / data.controls.std()
        run_in = 0.5 ** (time * 52 / 2)  # makes up for a wrong guess at earlier spend
        fixed = [np.ones(len(time)), run_in, standard, self.calendar.columns(data, dates)]
        return np.column_stack([*fixed, self.basis.trend(time), self.basis.cycle(time)])

    def fixed_variances(self, data: Data) -> np.ndarray:
        """Prior variances of the weights that come before the trend's."""
        spread, odd = self.ordinary_sales(data).std(), len(self.calendar.outliers)
        regular = self.calendar.columns(data, data.dates).shape[1] - odd
        controls = [spread] * data.controls.shape[1]
        return np.array([1, 0.2 * spread, *controls, *[2 * spread] * regular, *[1] * odd]) ** 2


def _ordinary(data: Data, calendar: Calendar) -> np.ndarray:
    odd = data.dates.isin(pd.DatetimeIndex(calendar.outliers))
    return data.sales.mask(odd).interpolate(limit_direction="both").to_numpy()


def build(data: Data, trend_length: float | None = None) -> Design:
    guesses = np.hstack([rough_responses(data, weeks) for weeks in (0.5, 2.5)])
    calendar = prefit.find(data, guesses)
    sales, year = _ordinary(data, calendar), periods.per_year(data.frequency)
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
    additive = bool(sales.min() == 0)
    lowest = 1.0 if additive else float(0.75 * sales.min() / sales.mean())
    return Design(calendar, basis, length, horizon, float(sales.mean()), lowest, additive)

"""The periods that a plan covers, and the sales that any plan brings in and after them."""

import functools
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from mmmlab import optimise, periods
from mmmlab.errors import InputError
from mmmlab.files import dates as date_reader
from mmmlab.mmm import design, forecast, response
from mmmlab.mmm.data import Data
from mmmlab.mmm.model import Model

CURVATURE_DRAWS = 32  # Newton's steps need only a rough Hessian


@dataclass(frozen=True)
class Horizon:
    """A plan has one row per step: a week, or a month for monthly data."""

    data: Data
    gap: int  # periods between the data and the plan
    steps: int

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
    def usual(self) -> pd.DataFrame:
        """The file's or last year's spend, from the data's end until the plan's carry-over ends."""
        return forecast.future_spend(self.data, self.gap + self.periods + self.lags - 1)

    @property
    def dates(self) -> pd.DatetimeIndex:
        return pd.DatetimeIndex(self.usual.index[self.gap :: self.width][: self.steps], name="date")

    def bounds(self) -> tuple[pd.DatetimeIndex, pd.DatetimeIndex]:
        first, last = self.data.bounds(self.dates)
        return first, last + pd.Timedelta(days=self.width - 1)

    def by_step(self, future: pd.DataFrame) -> np.ndarray:
        """A plan from spend by period, counted from the end of the data."""
        inside = future.to_numpy()[self.gap : self.gap + self.periods]
        return inside.reshape(self.steps, self.width, -1).sum(axis=1)

    def last_year(self) -> np.ndarray:
        return self.by_step(forecast.last_year(self.data, self.data.spend, len(self.usual)))

    def own_plan(self) -> np.ndarray | None:
        """The spend in the file's future rows, if any of it falls within the plan."""
        given = self.data.future_spend.iloc[self.gap : self.gap + self.periods]
        return self.by_step(self.usual) if given.any(axis=None) else None

    def around(self) -> np.ndarray:
        """Spend before and after the plan, and zero within it, in `response.lagged`'s form."""
        spend = design.with_run_in(self.data, np.vstack([self.data.spend, self.usual]))
        spend = spend[len(self.data.sales) + self.gap :]
        spend[self.lags - 1 : self.lags - 1 + self.periods] = 0
        return spend

    @functools.cached_property
    def spreading(self) -> np.ndarray:
        """The matrix that spreads a plan evenly over the rows of `around`."""
        within = np.repeat(np.eye(self.steps), self.width, axis=0) / self.width
        return np.pad(within, [(self.lags - 1, self.lags - 1), (0, 0)])

    def footprint(self, weights: np.ndarray) -> np.ndarray:
        """Carried-over spend per unit spent: the lag weights' other axes × period × step."""
        return np.tensordot(weights, response.lagged(self.spreading, self.lags).T, 1)


def horizon(data: Data, start: str | None = None, weeks: int | None = None) -> Horizon:
    reach = periods.from_weeks(design.HORIZON_WEEKS, data.frequency)
    first, last = data.bounds(periods.following(data.dates[-1], reach, data.frequency))
    begin = first[0] if start is None else date_reader.one(start, "`start`")
    if begin < first[0]:
        raise InputError(f"`start` must be after the data, on {first[0]:%Y-%m-%d} or later.")
    gap, width = int(last.searchsorted(begin)), Horizon(data, 0, 1).width
    if weeks is not None and weeks < 1:
        raise InputError("`weeks` must be at least 1.")
    steps = periods.from_weeks(weeks or 13, "month" if data.frequency == "month" else "week")
    planned = min(forecast.planned_periods(data), reach) - gap
    if weeks is None and planned >= width and data.future_spend.iloc[gap:].any(axis=None):
        steps = planned // width
    if steps < 1 or gap + steps * width > reach:
        raise InputError(
            f"A plan must end by {last[-1]:%Y-%m-%d}, {design.HORIZON_WEEKS} weeks after the data: "
            "the fit cannot see further. Choose an earlier `start` or fewer `weeks`."
        )
    return Horizon(data, gap, steps)


@dataclass(frozen=True)
class Market:
    """Expected sales as a function of a step × channel plan in money, for fixed draws."""

    horizon: Horizon
    response: response.Response
    baseline: np.ndarray
    mean_sales: float
    prices: np.ndarray  # step × channel, relative to the prices in the data

    @functools.cached_property
    def _around(self) -> np.ndarray:
        return self.horizon.around()

    def _stock(self, plan: np.ndarray) -> np.ndarray:
        return self.response.stock(self._around + self.horizon.spreading @ (plan / self.prices))

    def _expected(self, stock: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.response.expected(self.baseline, self.response.channels(stock).sum(axis=0))

    def sales(self, plan: np.ndarray) -> np.ndarray:
        """Draw × period, through the plan and its carry-over."""
        return self.mean_sales * self._expected(self._stock(plan))[0]

    @functools.cached_property
    def idle(self) -> np.ndarray:
        """Sales if the plan spent nothing."""
        return self.sales(np.zeros(self.prices.shape))

    def added(self, plan: np.ndarray) -> tuple[float, np.ndarray]:
        """The mean sales that a plan adds, and their gradient: the transposed convolution."""
        stock = self._stock(plan)
        sales, slope = self._expected(stock)
        by_lag = self.response.weights.transpose(1, 2, 0) @ (slope * self.response.slopes(stock))
        lags, count = by_lag.shape[1:]
        by_period = np.zeros(self._around.shape)
        for lag in range(lags):
            by_period[lags - 1 - lag : lags - 1 - lag + count] += by_lag[:, lag].T
        gradient = self.horizon.spreading.T @ by_period / self.prices
        draws = len(sales)
        return float(
            (self.mean_sales * sales - self.idle).sum() / draws
        ), self.mean_sales * gradient / draws

    @functools.cached_property
    def _footprints(self) -> np.ndarray:
        weights = self.response.weights[:CURVATURE_DRAWS].swapaxes(0, 1)
        each = self.horizon.footprint(weights) / self.prices.T[:, None, None, :]
        return each.reshape(len(each), -1, self.horizon.steps)

    def _curvature(self, plan: np.ndarray) -> np.ndarray:
        """One block per channel, with its level from all draws and its shape from a few."""
        stock = self._stock(plan)
        bends = (
            self._expected(stock)[1] * self.response.slopes(stock) * self.response.flattening(stock)
        )
        few = bends[:, :CURVATURE_DRAWS]
        few = few * (bends.mean(axis=1) / np.maximum(few.sum(axis=1), 1e-300))[:, None]
        weighted = self._footprints * few.reshape(len(few), -1, 1)
        return self.mean_sales * weighted.swapaxes(1, 2) @ self._footprints

    def objective(self, budget: float) -> optimise.Objective:
        def value(shares: np.ndarray) -> tuple[float, np.ndarray]:
            added, gradient = self.added(budget * unflatten(shares, self.horizon))
            return added, budget * gradient.T.ravel()

        def curvature(shares: np.ndarray) -> sparse.sparray:
            blocks = self._curvature(budget * unflatten(shares, self.horizon))
            return sparse.block_diag([sparse.coo_array(budget**2 * block) for block in blocks])

        return optimise.Objective(value, curvature)


def unflatten(cells: np.ndarray, span: Horizon) -> np.ndarray:
    """The optimiser's vector, which runs channel by channel, as a step × channel plan."""
    return cells.reshape(-1, span.steps).T


def market(model: Model, span: Horizon, draws: np.ndarray, prices: np.ndarray) -> Market:
    baseline = forecast.baseline(model, draws, len(span.usual))[:, span.gap :]
    return Market(span, model.response[draws], baseline, model.design.mean_sales, prices)

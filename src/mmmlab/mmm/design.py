"""Everything about the model that is fixed before sampling: scales, calendar and basis."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from mmmlab import gp, periods
from mmmlab.mmm import calendar, response
from mmmlab.mmm.calendar import Calendar
from mmmlab.mmm.history import Data

CARRY_WEEKS = {"day": 13, "week": 26, "month": 26}  # how long spend keeps working
HORIZON_WEEKS = 80  # how far past the data a plan may end
CYCLE_LENGTH = (1.0, 0.4)  # the length scale's prior: median, and sd of its log
TREND_LENGTH_SD = 0.35
AMPLITUDE, NOISE = 0.6, 0.3  # the priors' medians, as shares of the sd of sales
SCALE_LOG_SD = 1.0  # of both priors: 90% lies within a factor of five of the median
ATANH_RHO = (0.2, 0.5)  # mean and sd
SHOCK_SD = 2.0  # of a shock's weight: on a log scale, a closure takes several units
REGIONAL_HARMONICS = 3  # in a region's own season
DEMAND_WEEKS = (0.1, 2.0)  # half-lives: national spend is a sign of demand, now and lately
TINY = 1e-12
LOWEST = 0.75  # of the lowest ordinary sales: below it, the Box-Cox transform is a straight line


@dataclass(frozen=True)
class Regional:
    """How regions differ from the country."""

    varied: tuple[str, ...] = ()  # the channels whose split between regions changes
    followed: tuple[str, ...] = ()  # those among them whose effect is read from regions alone
    rho: float = 0.0  # of a region's own noise
    noise_sd: float = 1.0  # of the typical region's
    precision: tuple[float, ...] = ()  # of each one's, relative to that
    # Relative to its noise, the sds of its own trend, of its own season, and of its own response to
    # national media and to other national columns.
    amplitudes: tuple[float, ...] = (1.0, 1.0, 1.0, 1.0)
    smoothness: float = 1.0  # of that trend: 1 is a random walk
    slope_sds: dict[str, float] = field(default_factory=dict)  # of controls' weights, by region


def lags(frequency: str) -> int:
    return periods.from_weeks(CARRY_WEEKS[frequency], frequency)


def with_run_in(data: Data, spend: np.ndarray) -> np.ndarray:
    """Spend from the first row on, after a guess at earlier spend: the first 8 weeks' mean."""
    early = spend[: periods.from_weeks(8, data.frequency)].mean(axis=0, keepdims=True)
    return np.concatenate([early.repeat(lags(data.frequency) - 1, axis=0), spend])


def per_head(data: Data, spend: np.ndarray | None = None) -> np.ndarray:
    """Period × region × channel, as the country would spend if it all spent like that region."""
    return (data.past("spend") if spend is None else spend) / data.population[:, None]


def _rough_stock(data: Data, spend: np.ndarray, weeks: float) -> np.ndarray:
    count, half_life = lags(data.frequency), 7 * weeks / periods.DAYS[data.frequency]
    weights = response.lag_weights(count, np.array(half_life))
    return lfilter(weights, 1, with_run_in(data, spend), axis=0)[count - 1 :]


def typical(stock: np.ndarray) -> np.ndarray:
    """The level of carried-over spend at which each column's money was typically spent."""
    total = stock.sum(axis=0)
    return np.divide((stock**2).sum(axis=0), total, out=np.ones_like(total), where=total > 0)


def typical_spend(data: Data) -> np.ndarray:
    """For each channel, before its carry-over is known."""
    stock = _rough_stock(data, per_head(data), weeks=1)
    total, squares = ((data.population @ stock**power).sum(axis=0) for power in (1, 2))
    return np.divide(squares, total, out=np.ones_like(total), where=total > 0)


def rough_responses(data: Data, weeks: float, spend: np.ndarray | None = None) -> np.ndarray:
    """To national spend, or to any `spend` from the first period on, with channels last."""
    given = data.spend.to_numpy() if spend is None else spend
    stock = _rough_stock(data, given, weeks) / typical_spend(data)
    return stock / (1 + stock)


def control_scales(data: Data) -> tuple[np.ndarray, np.ndarray]:
    """Each control's national mean, and its sd over time in the typical region."""
    values = data.past("controls")
    variance = data.population @ values.var(axis=0, ddof=1)
    return data.population @ values.mean(axis=0), np.sqrt(variance)


def regional_controls(data: Data) -> np.ndarray:
    """True for the controls whose ups and downs differ between regions."""
    values = data.past("controls")
    own = np.ptp(values - values.mean(axis=0), axis=1).max(axis=0)
    return own > TINY**0.5 * control_scales(data)[1]


def spend_shares(data: Data, mean_sales: float) -> np.ndarray:
    """Each channel's mean spend as a share of mean sales: what it brings at a return of 1."""
    return data.spend.mean().to_numpy() / (mean_sales * (data.value or 1))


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
    signs: dict[str, int] = field(default_factory=dict)  # of the controls that the user gave one
    drifting: tuple[str, ...] = ()  # the channels whose effect may change over time
    regional: Regional | None = None  # where there are several regions

    def with_calendar(self, data: Data, found: Calendar) -> "Design":
        return replace(self, calendar=found, **_scales(data, found))

    def ordinary_sales(self, data: Data) -> np.ndarray:
        """Sales relative to their mean, with a stand-in for each period that is set aside."""
        return np.maximum(_ordinary(data, self.calendar) / self.mean_sales, 1e-6)

    def cell_sales(self, data: Data) -> tuple[np.ndarray, np.ndarray]:
        """Period × region: `ordinary_sales` per head, and where they are fitted."""
        sales, observed = _cells(data, _ordinary(data, self.calendar), self.additive)
        return np.maximum(sales / self.mean_sales, 1e-6), observed

    def _demand(self, data: Data, later: np.ndarray | None) -> np.ndarray:
        """National spend may follow demand. These columns let it, and leave regions to speak."""
        followed = data.spend.columns.isin(self.regional.followed if self.regional else ())
        spend = np.vstack([data.spend] if later is None else [data.spend, later])
        if not followed.any():
            return np.empty((len(spend), 0))
        columns = np.hstack([rough_responses(data, x, spend)[:, followed] for x in DEMAND_WEEKS])
        return columns - columns[: len(data.sales)].mean(axis=0)

    def fixed_columns(
        self, data: Data, controls: pd.DataFrame, later_spend: np.ndarray | None = None
    ) -> np.ndarray:
        """The intercept, controls and calendar at the dates of `controls`, from the first on."""
        dates, (mean, sd) = pd.DatetimeIndex(controls.index), control_scales(data)
        weeks = np.arange(len(dates)) * 52 / periods.per_year(data.frequency)
        run_in = 0.5 ** (weeks / 2)  # makes up for a wrong guess at earlier spend
        own = [np.ones(len(dates)), run_in, (controls.to_numpy() - mean) / sd]
        return np.column_stack(
            [*own, self._demand(data, later_spend), self.calendar.columns(data, dates)]
        )

    def kinds(self, data: Data) -> np.ndarray:
        """What each of `columns` stands for."""
        counts = {"level": 2, "control": data.controls.shape[1]}
        counts["demand"] = len(DEMAND_WEEKS) * len(self.regional.followed if self.regional else ())
        counts |= self.calendar.counts(data)
        counts |= {"trend": self.basis.functions, "cycle": 2 * self.basis.harmonics}
        return np.repeat(list(counts), list(counts.values()))

    def waves(self, time: np.ndarray) -> np.ndarray:
        return np.hstack([self.basis.trend(time), self.basis.cycle(time)])

    def columns(
        self, data: Data, controls: pd.DataFrame, later_spend: np.ndarray | None = None
    ) -> np.ndarray:
        """All the baseline's regressors: the fixed ones, then the trend's and the cycle's."""
        time = np.arange(len(controls)) / periods.per_year(data.frequency)
        return np.hstack([self.fixed_columns(data, controls, later_spend), self.waves(time)])

    @property
    def _regional_basis(self) -> gp.Basis:
        return replace(self.basis, harmonics=min(self.basis.harmonics, REGIONAL_HARMONICS))

    def regional_waves(self, data: Data, count: int) -> np.ndarray:
        """The regressors of a region's own level, trend and season."""
        time, basis = np.arange(count) / periods.per_year(data.frequency), self._regional_basis
        return np.column_stack([np.ones(count), basis.trend(time), basis.cycle(time)])

    def wave_sds(self, regional: Regional) -> np.ndarray:
        """The prior sds of those weights but the level's, relative to the region's noise."""
        basis, (trend, season, *_) = self._regional_basis, regional.amplitudes
        spectrum = (1 + basis.frequency**2) ** -regional.smoothness
        slow = trend * np.sqrt(2 * basis.boundary * spectrum / spectrum.sum())
        return np.r_[slow, np.tile(season / np.arange(1, basis.harmonics + 1), 2)]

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
        spread = self.ordinary_sales(data).std()
        sds = {"control": spread, "demand": 10 * spread, "shock": SHOCK_SD, "outlier": 1}
        kinds = [kind for kind in self.kinds(data)[2:] if kind not in {"trend", "cycle"}]
        return np.array([1, 0.2 * spread, *(sds.get(kind, 2 * spread) for kind in kinds)]) ** 2


def _ordinary(data: Data, found: Calendar) -> np.ndarray:
    sales, place = data.sales.to_numpy(float), np.arange(len(data.sales))
    kept = data.observed & ~data.dates.isin(pd.DatetimeIndex(found.outliers))
    return np.interp(place, place[kept], sales[kept])


def _cells(data: Data, ordinary: np.ndarray, additive: bool) -> tuple[np.ndarray, np.ndarray]:
    """Sales per head with a stand-in for every gap, and where they are fitted."""
    if len(data.regions) < 2:
        return ordinary[:, None], data.observed[:, None]
    with np.errstate(all="ignore"):  # a period that is set aside keeps its split between regions
        ratios = data.past("sales") / data.population / data.sales.to_numpy()[:, None]
    ratios[data.sales == 0] = 1
    observed = ratios >= 0 if additive else ratios > 0
    usual = np.where(observed, ratios, 0).sum(axis=0) / observed.sum(axis=0).clip(1)
    filled = np.where(observed, ratios, np.where(usual > 0, usual, 1))
    return ordinary[:, None] * filled, observed


def _scales(data: Data, found: Calendar) -> dict:
    sales = _ordinary(data, found)
    additive = bool(sales.min() == 0)
    if len(data.regions) > 1:
        additive |= bool((data.past("sales")[data.sales > 0] == 0).any())
    least = _cells(data, sales, additive)[0].min()
    lowest = 1.0 if additive else float(LOWEST * least / sales.mean())
    return {"mean_sales": float(sales.mean()), "lowest": lowest, "additive": additive}


def looks_partial(data: Data) -> bool:
    """Whether the last period seems to hold only some of its sales."""
    sales = data.unbroken_sales.to_numpy()
    return bool(data.observed[-1]) and periods.looks_partial(sales, data.frequency)


def harmonics(data: Data) -> int:
    """How many the data can hold. A gap leaves the others as far apart as they were."""
    return periods.max_harmonics(len(np.trim_zeros(data.observed)), data.frequency)


def _unusable(data: Data) -> tuple[str, ...]:
    """The dates of a few periods with no sales, and of a last one that looks partial."""
    odd = data.sales.to_numpy() == 0
    if odd.sum() > calendar.max_outliers(data):
        odd[:] = False
    odd[-1] |= looks_partial(data)
    return tuple(data.dates[odd].strftime("%Y-%m-%d"))


def build(data: Data, trend_length: float | None = None) -> Design:
    """The design before `prefit` has looked for events."""
    known = replace(calendar.regular(data), outliers=_unusable(data))
    sales, year = data.sales, periods.per_year(data.frequency)
    horizon = periods.from_weeks(HORIZON_WEEKS, data.frequency) + lags(data.frequency)
    # With no cycle, the trend has to be quick enough to follow the seasons.
    length = trend_length or (max(0.8, len(sales) / year / 5) if harmonics(data) else 0.4)
    reach = np.exp(1.645 * TREND_LENGTH_SD)
    basis = gp.basis(
        (0, (len(sales) + horizon) / year),
        (length / reach, length * reach),
        1.0,
        CYCLE_LENGTH[0] / np.exp(1.645 * CYCLE_LENGTH[1]),
        harmonics(data),
    )
    return Design(known, basis, length, horizon, **_scales(data, known))

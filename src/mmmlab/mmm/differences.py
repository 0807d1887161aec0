"""What regions show beyond the national series: each one's difference from their mean.

Every difference has a level, trend, season and lingering noise of its own, on one pattern.
Thousands of cells settle that pattern, so it is found here once and then taken as known.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from mmmlab.mmm import design
from mmmlab.mmm.design import Design, Regional
from mmmlab.mmm.history import Data
from mmmlab.mmm.linear import Columns, whiten, whiten_transposed

OWN_RESPONSE_WEEKS = (0.3, 1.5, 5)  # half-lives, from which any carry-over can be roughly mixed
FREE = 1e3  # a prior sd, relative to the noise's, that leaves a weight to the data
# Regions whose shares of a channel's spend move by less than this sd have bought it as one.
NATIONAL = 0.01
MAX_ABSENT = 4000  # cells with no sales, in periods that have some; each is a row of a matrix
NOISE_LOG_SD = 1.0  # of the prior around the noise that is found here


def varied(data: Data) -> tuple[str, ...]:
    """The channels whose split between the regions changes over time."""
    spend, is_open = data.past("spend"), data.past("open")[..., None]
    with np.errstate(all="ignore"):
        usual = spend.sum(axis=0) * is_open
        expected = usual * (spend * is_open).sum(1, keepdims=True) / usual.sum(1, keepdims=True)
        moved = np.nansum(abs(spend * is_open - expected), axis=(0, 1)) / spend.sum(axis=(0, 1))
    return tuple(data.spend.columns[moved > NATIONAL])


@dataclass(frozen=True)
class Pattern:
    """One region's series with its own baseline integrated out, for noise with an sd of 1."""

    rho: float
    held: np.ndarray  # period × column: orthogonal parts of whitened series that the baseline holds
    factor: np.ndarray  # the Cholesky factor of the baseline weights' posterior precision
    log_determinant: float

    @property
    def explained(self) -> np.ndarray:
        return whiten_transposed(self.held, self.rho)

    def precision_times(self, values: np.ndarray) -> np.ndarray:
        """The inverse covariance, times series that run along the first axis."""
        white = whiten(values.reshape(len(values), -1), self.rho)
        left = white - self.held @ (self.held.T @ white)
        return whiten_transposed(left, self.rho).reshape(values.shape)


class Baseline:
    """The columns on which a region has weights of its own.

    Its level, trend and season come first. Then come the national channels and controls, to which
    it may respond more or less than the country does. Those weights say nothing about the mean
    response, so a national column is no surer for being in every region. Last is a column for each
    period in which no region has sales.
    """

    def __init__(self, data: Data, layout: Design, varied: tuple[str, ...]) -> None:
        self._layout, is_national = layout, ~data.spend.columns.isin(varied)
        media = [design.rough_responses(data, x)[:, is_national] for x in OWN_RESPONSE_WEEKS]
        fixed = layout.fixed_columns(data, data.controls)
        kinds = layout.kinds(data)[: fixed.shape[1]]
        self._groups = [
            _standard(np.hstack(media)),
            _standard(
                fixed[:, np.isin(kinds, ["level", "control", "weekday", "holiday", "shock"])]
            ),
        ]
        self._gaps = np.eye(len(fixed))[:, ~data.observed]
        self._values = np.hstack(
            [layout.regional_waves(data, len(fixed)), *self._groups, self._gaps]
        )

    def columns(self, regional: Regional) -> Columns:
        counts = [each.shape[1] for each in [*self._groups, self._gaps]]
        others = np.repeat([*regional.amplitudes[2:], FREE], counts)
        return Columns(self._values, np.r_[FREE, self._layout.wave_sds(regional), others])


def _standard(columns: np.ndarray) -> np.ndarray:
    moving = columns[:, np.ptp(columns, axis=0) > design.TINY]
    return (moving - moving.mean(axis=0)) / moving.std(axis=0)


def pattern(data: Data, layout: Design, regional: Regional) -> Pattern:
    return pattern_of(Baseline(data, layout, regional.varied).columns(regional), regional)


def pattern_of(own: Columns, regional: Regional) -> Pattern:
    x = whiten(own.values, regional.rho)
    factor = linalg.cholesky(x.T @ x + np.diag(own.sds**-2), lower=True)
    volume = 2 * np.log(np.diag(factor) * own.sds).sum() - np.log1p(-(regional.rho**2))
    return Pattern(regional.rho, linalg.solve_triangular(factor, x.T, lower=True).T, factor, volume)


def covariance(data: Data, layout: Design, regional: Regional) -> np.ndarray:
    """Of one region's series, written out in full."""
    own = Baseline(data, layout, regional.varied).columns(regional)
    time = np.arange(len(data.sales))
    lingering = regional.rho ** abs(time[:, None] - time) / (1 - regional.rho**2)
    return own.values * own.sds**2 @ own.values.T + lingering


def predictor(factor: np.ndarray, precision: np.ndarray, absent: np.ndarray) -> np.ndarray:
    """The matrix that gives the likeliest values of absent cells from all the others."""
    between = np.diag(precision) - np.outer(precision, precision) / precision.sum()
    over_time = linalg.cho_solve((factor, True), np.eye(len(factor)))
    regions, dates = np.divmod(absent, len(factor))
    rows = between[regions, :, None] * over_time[dates, None, :]
    rows = rows.reshape(len(absent), len(factor) * len(precision))
    found = -np.linalg.solve(rows[:, absent], rows)
    found[:, absent] = 0
    return found


def own_weights(
    shared: Pattern, regional: Regional, cross: np.ndarray, log_noise: np.ndarray, seed: int
) -> np.ndarray:
    """Draws (…, region, column) of regions' own baselines, from Stan's `regional_cross`."""
    precision = np.array(regional.precision)
    noise = np.random.default_rng(seed).normal(size=cross.shape) / np.sqrt(precision)
    noise -= noise @ precision[:, None] / precision.sum()
    whitened = cross + np.exp(log_noise)[..., None] * noise
    return whitened.swapaxes(-1, -2) @ np.linalg.inv(shared.factor)

"""As `linear`, for the regions' differences from their mean. It also finds their pattern."""

import copy
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, special

from mmmlab.mmm import design
from mmmlab.mmm.design import Design, Regional
from mmmlab.mmm.differences import FREE, Baseline, Pattern, pattern_of, varied
from mmmlab.mmm.history import Data
from mmmlab.mmm.linear import Columns, whiten

ROUNDS = 3  # of the pattern, then each region's precision
ALIKE = 10  # periods' worth of belief that a region is as noisy as the typical one
SHOWN = 25  # regions that are enough to settle the pattern, or to choose a curve
CLEAR = 3  # sds by which regions' weights on a control differ more than noise would make them
MAX_SLOPES = 400  # regions × such controls; the clearest are kept


@dataclass(frozen=True)
class Residual:
    """As `linear.Residual`, for columns that run through one region after another."""

    pattern: Pattern
    precision: np.ndarray  # of each region's noise
    explained: np.ndarray  # cell × column
    unexplained: np.ndarray

    def score(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cells = columns.reshape(len(self.precision), -1, columns.shape[1]).swapaxes(0, 1)
        white = whiten(_centred(cells, self.precision), self.pattern.rho)
        held = np.tensordot(self.pattern.held, white, (0, 0))
        size = self.precision @ (np.einsum("trn,trn->rn", white, white) - (held**2).sum(axis=0))
        return size - ((self.explained.T @ columns) ** 2).sum(axis=0), self.unexplained @ columns


def _centred(cells: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Period × region × column, less the weighted mean over regions."""
    return cells - (precision / precision.sum() @ cells)[:, None]


def as_columns(cells: np.ndarray) -> np.ndarray:
    """From period × region × column to cell × column."""
    return cells.swapaxes(0, 1).reshape(cells.shape[0] * cells.shape[1], cells.shape[2])


class Regression:
    """Differences in Box-Cox sales, on differences in other columns."""

    def __init__(self, data: Data, layout: Design) -> None:
        self._additive = layout.additive
        self._sales, self._observed = layout.cell_sales(data)
        self._power = 1.0 if layout.additive else 0.5
        self._variance = np.ones(len(data.regions))
        self.found = Regional(varied=varied(data))
        self._baseline = Baseline(data, layout, self.found.varied)
        self.shown = np.argsort(-self._observed.sum(axis=0) * data.population)[:SHOWN]

    def _products(self, shared: Pattern, power: float, x: np.ndarray) -> tuple[np.ndarray, ...]:
        """The differences, with sales last, and their inverse covariance times them."""
        both = np.dstack([x, special.boxcox(self._sales, power)])
        centred = _centred(both, 1 / self._variance)
        return centred, shared.precision_times(centred)

    def _variances(self, shared: Pattern, power: float, x: np.ndarray) -> np.ndarray:
        """Of each region's noise, after least squares on the columns `x`."""
        centred, weighed = self._products(shared, power, x)
        grams = centred.transpose(1, 2, 0) @ weighed.swapaxes(0, 1)
        total = np.tensordot(1 / self._variance, grams, 1)
        weights = np.r_[-np.linalg.lstsq(total[:-1, :-1], total[:-1, -1])[0], 1]
        squares, counts = grams @ weights @ weights, self._observed.sum(axis=0)
        typical = np.median(squares / counts.clip(1)) + design.TINY
        return (squares + ALIKE * typical) / (counts + ALIKE)

    def _chosen(self, settings: np.ndarray) -> tuple[Regional, Pattern]:
        """`settings` are the power, atanh rho, the smoothness, and the amplitudes' logs."""
        amplitudes = tuple(np.exp(settings[3:]).tolist())
        rho, smoothness = float(np.tanh(settings[1])), float(settings[2])
        found = replace(self.found, rho=rho, smoothness=smoothness, amplitudes=amplitudes)
        return found, pattern_of(self._baseline.columns(found), found)

    def _loss(self, settings: np.ndarray, x: np.ndarray) -> float:
        shared, counts = self._chosen(settings)[1], self._observed.sum(axis=0)
        misfit = counts @ np.log(self._variances(shared, settings[0], x))
        misfit += len(counts) * shared.log_determinant
        log_sales = (self._observed * np.log(self._sales)).sum()
        return (misfit / 2 - (settings[0] - 1) * log_sales) / counts.sum()

    def tune(self, x: np.ndarray) -> None:
        """Set the pattern and the precisions to their best, given period × region × column."""
        settings = np.array([self._power, 0.2, 1.5, 0, -1, -1.5, -2])
        bounds = [(1 if self._additive else 0, 1), (-1, 2), (0.5, 4), (-3, 4), *[(-4, 2)] * 3]
        for _ in range(ROUNDS):
            loss = self.of_shown()._loss
            best = optimize.minimize(loss, settings, (x[:, self.shown],), bounds=bounds, tol=1e-5)
            settings, self._power, (self.found, shared) = best.x, best.x[0], self._chosen(best.x)
            own = self._variances(shared, self._power, x)
            # A difference lacks the part of its region's noise that is in the mean.
            lacking = 1 / (1 / self._variance).sum() * np.median(own / self._variance)
            self._variance = own + lacking
        typical = float(np.median(self._variance))
        precision = tuple((typical / self._variance).tolist())
        self.found = replace(self.found, precision=precision, noise_sd=typical**0.5)

    def slope_sds(self, controls: np.ndarray, x: np.ndarray) -> np.ndarray:
        """How far regions' weights on each control differ, beside the columns `x`. 0 if unclear."""
        regions, count = len(self._variance), controls.shape[2]
        left = self.residual(Columns(as_columns(x), np.full(x.shape[2], FREE)))
        pull = np.einsum("rt,trk->rk", left.unexplained.reshape(regions, -1), controls)
        sizes = (controls * left.pattern.precision_times(controls)).sum(axis=0)
        precision = sizes * (left.precision * (1 - left.precision / left.precision.sum()))[:, None]
        excess = (pull**2 / (precision + design.TINY)).sum(axis=0) - regions
        is_clear = excess > CLEAR * np.sqrt(2 * regions)
        is_clear[np.argsort(-excess)[max(1, MAX_SLOPES // regions) : count]] = False
        return is_clear * np.sqrt(excess.clip(0) / precision.sum(axis=0))

    def of_shown(self) -> "Regression":
        """The same regression on the `shown` regions, which are the largest."""
        part = copy.copy(self)
        part._sales, part._observed = self._sales[:, self.shown], self._observed[:, self.shown]
        part._variance = self._variance[self.shown]
        return part

    def residual(self, columns: Columns) -> Residual:
        shared = pattern_of(self._baseline.columns(self.found), self.found)
        precision = 1 / self._variance
        x = columns.values.reshape(len(precision), len(self._sales), len(columns.sds))
        centred, weighed = self._products(shared, self._power, x.swapaxes(0, 1))
        centred, weighed = as_columns(centred), as_columns(weighed * precision[:, None])
        gram = centred[:, :-1].T @ weighed[:, :-1] + np.diag(columns.sds**-2)
        factor = np.linalg.cholesky(gram)
        explained = np.linalg.solve(factor, weighed[:, :-1].T).T
        left = weighed[:, -1] - explained @ (explained.T @ centred[:, -1])
        return Residual(shared, precision, explained, left)

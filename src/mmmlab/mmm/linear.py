"""The model with every channel's curve held fixed: a regression that scores a column in a moment.

It has the fit's own trend, cycle and lingering noise, so what stands out here stands out there.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize, special

from mmmlab import gp, periods
from mmmlab.mmm import design
from mmmlab.mmm.history import Data

TOLERANCE = 1e-5  # relative, on the log evidence: far finer than any choice that rests on it


@dataclass(frozen=True)
class Columns:
    """Regressors (period × column), and the prior sd of each one's weight."""

    values: np.ndarray
    sds: np.ndarray

    def __add__(self, other: "Columns") -> "Columns":
        return Columns(np.hstack([self.values, other.values]), np.r_[self.sds, other.sds])


@dataclass(frozen=True)
class Residual:
    """What a regression leaves, in a form that scores any further column x.

    Given x, the data put its weight at `pull / precision`, with variance `1 / precision`.
    """

    rho: float
    noise_sd: float
    explained: np.ndarray  # period × column: x' this is the part of x that the regression holds
    unexplained: np.ndarray  # x' this is the pull

    def score(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The precision and the pull of each column."""
        size = (whiten(columns, self.rho) ** 2).sum(axis=0) / self.noise_sd**2
        return size - ((self.explained.T @ columns) ** 2).sum(axis=0), self.unexplained @ columns


def whiten(values: np.ndarray, rho: float) -> np.ndarray:
    """Rows in which AR(1) noise is independent."""
    return np.concatenate([np.sqrt(1 - rho**2) * values[:1], values[1:] - rho * values[:-1]])


def whiten_transposed(values: np.ndarray, rho: float) -> np.ndarray:
    result = np.concatenate([np.sqrt(1 - rho**2) * values[:1], values[1:]])
    result[:-1] -= rho * values[1:]
    return result


class Regression:
    """Box-Cox sales on a smooth baseline and other columns, whose weights are integrated out."""

    def __init__(self, data: Data, layout: design.Design) -> None:
        time = np.arange(len(data.sales)) / periods.per_year(data.frequency)
        self._observed = data.observed
        self._basis, self._waves = layout.basis.stan_data(), layout.waves(time)
        self._power_range = (1 if layout.additive else 0, 1)
        self._prior = np.column_stack([design.ATANH_RHO, *layout.scale_priors(data).values()])
        # The power, atanh rho, then the logs of the noise's sd, two amplitudes and two lengths.
        self._settings = np.r_[np.mean(self._power_range), self._prior[0]]

    def _parts(self, settings: np.ndarray, sds: np.ndarray) -> tuple[float, float, np.ndarray]:
        scales = np.exp(settings[2:])
        waves = gp.variances(self._basis, scales[1:3], scales[3:])
        return np.tanh(settings[1]), scales[0], np.r_[sds**2, waves]

    def tune(self, sales: np.ndarray, columns: Columns) -> float:
        """Set the power, noise, trend and cycle to their best. Returns the log evidence there."""
        x, log_sales = np.hstack([columns.values, self._waves]), np.log(sales[self._observed]).sum()
        crossed = x[1:].T @ x[:-1]
        grams = x.T @ x, crossed + crossed.T, x[1:-1].T @ x[1:-1]

        def loss(settings: np.ndarray) -> float:
            rho, sd, variances = self._parts(settings, columns.sds)
            y = whiten(special.boxcox(sales, settings[0]), rho)
            gram = grams[0] - rho * grams[1] + rho**2 * grams[2] + np.diag(sd**2 / variances)
            factor = linalg.cholesky(gram, lower=True, check_finite=False)
            cross = x.T @ whiten_transposed(y, rho)
            held = linalg.solve_triangular(factor, cross, lower=True, check_finite=False)
            misfit = (y @ y - held @ held) / sd**2 + np.log(variances).sum() - np.log1p(-(rho**2))
            misfit += (((settings[1:] - self._prior[0]) / self._prior[1]) ** 2).sum()
            volume = (len(y) - len(gram)) * np.log(sd) + np.log(np.diag(factor)).sum()
            return misfit / 2 + volume - (settings[0] - 1) * log_sales

        mean, sd = self._prior
        bounds = [self._power_range, *zip(mean - 6 * sd, mean + 4 * sd, strict=True)]
        bounds[-1] = mean[-1], bounds[-1][1]  # a smooth cycle, so that a sharp peak stands out
        best = optimize.minimize(loss, self._settings, bounds=bounds, tol=TOLERANCE)
        self._settings = best.x
        return -best.fun

    def residual(self, sales: np.ndarray, columns: Columns) -> Residual:
        rho, sd, variances = self._parts(self._settings, columns.sds)
        x = whiten(np.hstack([columns.values, self._waves]), rho) / sd
        y = whiten(special.boxcox(sales, self._settings[0]), rho) / sd
        factor = linalg.cholesky(x.T @ x + np.diag(1 / variances), lower=True)
        q = linalg.solve_triangular(factor, x.T, lower=True).T
        explained, left = (whiten_transposed(z, rho) / sd for z in (q, y - q @ (q.T @ y)))
        return Residual(rho, sd, explained, left)

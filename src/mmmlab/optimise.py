"""Maximise a smooth concave function of a plan under linear limits, with a proof of optimality."""

from collections.abc import Callable
from dataclasses import dataclass

import clarabel
import numpy as np
from scipy import optimize, sparse

from mmmlab.errors import NotConverged

MAX_GAP = 1e-4  # a plan further than this from the optimum is never returned
TARGET_GAP = 1e-6
MAX_STEPS = 100


@dataclass(frozen=True)
class Objective:
    """The sales that a plan adds. A plan is a flat vector of shares of the budget."""

    value: Callable[[np.ndarray], tuple[float, np.ndarray]]  # with its gradient
    curvature: Callable[[np.ndarray], sparse.sparray]  # roughly minus the Hessian, and PSD


@dataclass(frozen=True)
class Region:
    """The plans with shares ≥ 0 that sum to one and keep `rows @ shares ≤ bounds`."""

    rows: sparse.csr_array
    bounds: np.ndarray

    def tamed(self) -> "Region":
        """The same plans, with no bound so far out of reach that it would upset a solver."""
        reach = self.rows.max(axis=1).toarray().clip(0)
        return Region(self.rows, np.minimum(self.bounds, reach + 1))

    def best_corner(self, gain: np.ndarray) -> optimize.OptimizeResult:
        """The linear programme max gain · shares."""
        ones = np.ones((1, len(gain)))
        return optimize.linprog(-gain, self.rows, self.bounds, ones, [1.0])

    def best_quadratic(self, gain: np.ndarray, curvature: sparse.sparray) -> np.ndarray:
        """The shares that maximise gain · x - x' curvature x / 2."""
        size = len(gain)
        settings = clarabel.DefaultSettings()
        settings.verbose, settings.max_threads = False, 1
        settings.tol_feas = settings.tol_gap_abs = settings.tol_gap_rel = 1e-10
        solver = clarabel.DefaultSolver(
            sparse.csc_matrix(sparse.triu(curvature)),
            -gain,
            sparse.csc_matrix(sparse.vstack([np.ones((1, size)), self.rows, -sparse.eye(size)])),
            np.r_[1.0, self.bounds, np.zeros(size)],
            [clarabel.ZeroConeT(1), clarabel.NonnegativeConeT(len(self.bounds) + size)],
            settings,
        )
        return np.maximum(solver.solve().x, 0)


def unlimited(size: int) -> Region:
    return Region(sparse.csr_array((0, size)), np.zeros(0))


@dataclass(frozen=True)
class Optimum:
    shares: np.ndarray
    value: float
    gap: float  # if the objective is concave, no plan adds more than value × (1 + gap)
    shadow_prices: np.ndarray  # what loosening each limit by one share would add


def maximise(objective: Objective, region: Region, start: np.ndarray) -> Optimum:
    """Newton's method, each step a quadratic programme, from the feasible plan nearest `start`.

    A concave function lies below its tangent plane, so the best corner of the region under
    the gradient bounds what any other plan could gain.
    """
    shares = region.best_quadratic(start, sparse.eye_array(len(start)))
    value, gradient = objective.value(shares)
    for _ in range(MAX_STEPS):
        scale = max(abs(value), 1e-300)
        curvature = objective.curvature(shares) / scale
        step = region.best_quadratic(gradient / scale + curvature @ shares, curvature) - shares
        promised = gradient @ step
        for length in 0.5 ** np.arange(30):
            trial = objective.value(shares + length * step)
            if trial[0] >= value + 0.1 * length * promised:
                shares, (value, gradient) = shares + length * step, trial
                break
        if promised < 1e-7 * scale:  # too early for the bound to be tight otherwise
            corner = region.best_corner(gradient / scale)
            if not corner.success or -corner.fun - gradient @ shares / scale < TARGET_GAP:
                break
        if promised < 1e-13 * scale:
            break
    corner = region.best_corner(gradient / scale)
    gap = max(-corner.fun - gradient @ shares / scale, 0.0) if corner.success else np.inf
    excess = np.r_[region.rows @ shares - region.bounds, abs(shares.sum() - 1)].max()
    if not (gap <= MAX_GAP and excess < 1e-7):
        raise NotConverged(f"The optimiser stopped {gap:.1e} short of a proven optimum.")
    return Optimum(shares, value, float(gap), -scale * corner.ineqlin.marginals)

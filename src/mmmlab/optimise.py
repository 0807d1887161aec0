"""Maximise a smooth concave function of a plan under linear limits, with a proof of optimality."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import clarabel
import numpy as np
from scipy import optimize, sparse

from mmmlab.errors import NotConverged

MAX_GAP = 1e-4  # a plan further than this from the optimum is never returned
TARGET_GAP = 1e-6
MAX_STEPS = 100
LOCAL_GAIN = 1e-5  # of the value: with nothing to prove, a smaller step ends the search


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
    sizes: np.ndarray | float = 1.0  # how large each share may be, where some are far below one

    @functools.cached_property
    def _scaled(self) -> tuple[np.ndarray, sparse.sparray, np.ndarray, np.ndarray]:
        """The sizes, rows, bounds and the rows' divisors, with all that a solver sees near one."""
        sizes = np.broadcast_to(self.sizes, self.rows.shape[1])
        rows = self.rows @ sparse.diags_array(sizes)
        divisors = abs(rows).max(axis=1).toarray().clip(1e-300)
        # Shares sum to one, so a bound beyond a row's largest entry is as good as none.
        bounds = np.minimum(self.bounds, 2 * abs(self.rows).max(axis=1).toarray())
        return sizes, sparse.diags_array(1 / divisors) @ rows, bounds / divisors, divisors

    def best_corner(self, gain: np.ndarray) -> tuple[float, np.ndarray]:
        """The largest gain · shares, and what loosening each limit would add to it."""
        sizes, rows, bounds, divisors = self._scaled
        unit = np.abs(gain * sizes).max() or 1
        found = optimize.linprog(-gain * sizes / unit, rows, bounds, sizes[None], [1.0])
        if not found.success:
            return np.inf, np.zeros(len(bounds))
        return -unit * found.fun, -unit * found.ineqlin.marginals / divisors

    def best_quadratic(self, gain: np.ndarray, curvature: sparse.sparray) -> np.ndarray:
        """The shares that maximise gain · x - x' curvature x / 2."""
        sizes, rows, bounds, _ = self._scaled
        scaling, count = sparse.diags_array(sizes), len(gain)
        settings = clarabel.DefaultSettings()
        settings.verbose, settings.max_threads = False, 1
        settings.tol_feas = settings.tol_gap_abs = settings.tol_gap_rel = 1e-10
        solver = clarabel.DefaultSolver(
            sparse.csc_matrix(sparse.triu(scaling @ curvature @ scaling)),
            -gain * sizes,
            sparse.csc_matrix(sparse.vstack([sizes[None], rows, -sparse.eye(count)])),
            np.r_[1.0, bounds, np.zeros(count)],
            [clarabel.ZeroConeT(1), clarabel.NonnegativeConeT(len(bounds) + count)],
            settings,
        )
        return sizes * np.maximum(solver.solve().x, 0)


def unlimited(size: int) -> Region:
    return Region(sparse.csr_array((0, size)), np.zeros(0))


@dataclass(frozen=True)
class Optimum:
    shares: np.ndarray
    value: float
    gap: float  # if the objective is concave, no plan adds more than value × (1 + gap)
    shadow_prices: np.ndarray  # what loosening each limit by one share would add


def maximise(
    objective: Objective, region: Region, start: np.ndarray, is_concave: bool = True
) -> Optimum:
    """Newton's method, each step a quadratic programme, from the feasible plan nearest `start`.

    A concave function lies below its tangent plane, so the best corner of the region under
    the gradient bounds what any other plan could gain. For any other function the gap proves
    nothing, and the result is the best plan that the steps reached.
    """
    sizes = np.broadcast_to(region.sizes, len(start))
    shares = region.best_quadratic(start / sizes, sparse.diags_array(sizes**-2))
    value, gradient = objective.value(shares)
    for _ in range(MAX_STEPS):
        scale = max(abs(value), 1e-300)
        curvature = objective.curvature(shares) / scale
        step = region.best_quadratic(gradient / scale + curvature @ shares, curvature) - shares
        promised, before = gradient @ step, value
        for length in 0.5 ** np.arange(30):
            trial = objective.value(shares + length * step)
            if trial[0] >= value + 0.1 * length * promised:
                shares, (value, gradient) = shares + length * step, trial
                break
        else:  # no step gains, and the next one would be the same
            break
        if not is_concave and value - before < LOCAL_GAIN * scale:
            break
        if promised < 1e-7 * scale:  # too early for the bound to be tight otherwise
            bound = region.best_corner(gradient / scale)[0]
            if bound == np.inf or bound - gradient @ shares / scale < TARGET_GAP:
                break
        if promised < 1e-13 * scale:
            break
    bound, prices = region.best_corner(gradient / scale)
    gap = max(bound - gradient @ shares / scale, 0.0)
    excess = np.r_[region.rows @ shares - region.bounds, abs(shares.sum() - 1)].max()
    if not ((gap <= MAX_GAP or not is_concave) and excess < 1e-7):
        raise NotConverged(f"The optimiser stopped {gap:.1e} short of a proven optimum.")
    return Optimum(shares, value, float(gap), scale * prices)

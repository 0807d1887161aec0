"""Post 2's budget problem: spend on each channel in each week under Cobb-Douglas sales.

`unit_sales` (draw × week) and `elasticity` (draw × channel) are posterior draws, or the truth
as a single draw. Plans are week × channel arrays of money.
"""

import numpy as np
from scipy import optimize, sparse
from scipy.special import expit

from mmmlab import optimise
from mmmlab.cobb_douglas import MEDIA
from mmmlab.errors import InputError

FLOOR = 1e-9  # of the budget, in every cell: the slope of a power is infinite at zero
VISIBLE_STEP = 0.1  # of a plan's largest amount: smaller steps still look level in a figure
MAX_WEEKS = 52


def checked_prices(budget: float, prices: list[float] | dict, weeks: int) -> np.ndarray:
    """The channels' prices in order, once the problem is known to make sense."""
    listed = [prices.get(name) for name in MEDIA] if isinstance(prices, dict) else prices
    if len(prices) != 2 or not all(isinstance(x, int | float) and 0 < x < np.inf for x in listed):
        raise InputError(f"`prices` needs a price above zero for each of {' and '.join(MEDIA)}.")
    if budget <= 0 or not 1 <= weeks <= MAX_WEEKS:
        raise InputError(f"`budget` must be above zero, and `weeks` from 1 to {MAX_WEEKS}.")
    return np.array(listed, dtype=float)


def sales(
    plan: np.ndarray, prices: np.ndarray, unit_sales: np.ndarray, elasticity: np.ndarray
) -> np.ndarray:
    """Expected sales in each draw and week."""
    return unit_sales * ((plan / prices) ** elasticity[:, None, :]).prod(axis=2)


def turns(plan: np.ndarray) -> np.ndarray:
    """How often each channel's amount turns from rising to falling, or back."""
    counts = []
    for steps in np.diff(plan, axis=0).T:
        directions = np.sign(steps[abs(steps) > VISIBLE_STEP * plan.max()])
        counts.append(np.count_nonzero(np.diff(directions)))
    return np.array(counts)


def closed_form(budget: float, unit_sales: np.ndarray, elasticity: np.ndarray) -> np.ndarray:
    """The optimum where one value of each week's sales and of each elasticity is known."""
    total = elasticity.sum()
    relative = unit_sales / unit_sales.max()
    if total < 1 and not np.isclose(total, 1):
        weeks = relative ** (1 / (1 - total))
    else:  # without diminishing returns, the best week takes everything
        weeks = np.eye(len(relative))[relative.argmax()]
    return budget * np.outer(weeks / weeks.sum(), elasticity / total)


def constant_returns(
    budget: float, prices: np.ndarray, unit_sales: np.ndarray, elasticity: np.ndarray
) -> tuple[np.ndarray, float]:
    """The best split of two channels in each week, then the best week: the plan and its gap."""
    first = elasticity[:, 0]
    values, bounds, splits = [], [], []
    for week in unit_sales.T:

        def terms(split: float, week: np.ndarray = week) -> np.ndarray:
            return week * (split / prices[0]) ** first * ((1 - split) / prices[1]) ** (1 - first)

        def slope(split: float) -> float:
            return float(np.mean(terms(split) * (first - split))) / (split * (1 - split))

        split = optimize.brentq(slope, expit(-30), expit(30), xtol=1e-14)
        splits.append(split)
        values.append(terms(split).mean())
        bounds.append(values[-1] + abs(slope(split)))  # concave, so below its tangent
    best = int(np.argmax(values))
    plan = np.zeros((len(values), 2))
    plan[best] = budget * splits[best], budget * (1 - splits[best])
    return plan, float(max(bounds) / values[best] - 1)


def diminishing_returns(
    budget: float, prices: np.ndarray, unit_sales: np.ndarray, elasticity: np.ndarray
) -> tuple[np.ndarray, float]:
    """The plan and its gap where every draw's elasticities sum to less than one."""
    shape = unit_sales.shape[1], elasticity.shape[1]

    def parts(shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cells = np.maximum(shares.reshape(shape), FLOOR)
        return cells, sales(budget * cells, prices, unit_sales, elasticity) / len(elasticity)

    def value(shares: np.ndarray) -> tuple[float, np.ndarray]:
        cells, weekly = parts(shares)
        return weekly.sum(), (weekly.T @ elasticity / cells).ravel()

    def curvature(shares: np.ndarray) -> sparse.sparray:
        cells, weekly = parts(shares)
        pairs = elasticity[:, :, None] * (np.eye(shape[1]) - elasticity[:, None, :])
        blocks = np.einsum("dw,dij->wij", weekly, pairs) / (cells[:, :, None] * cells[:, None, :])
        return sparse.block_diag([sparse.coo_array(block) for block in blocks])

    start = closed_form(1, unit_sales.mean(axis=0), elasticity.mean(axis=0)).ravel()
    best = optimise.maximise(
        optimise.Objective(value, curvature), optimise.unlimited(start.size), start
    )
    return budget * best.shares.reshape(shape), best.gap

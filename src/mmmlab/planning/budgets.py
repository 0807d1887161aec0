"""What other budgets would bring, and which of them pays best."""

import numpy as np
import xarray as xr
from scipy.interpolate import PchipInterpolator

from mmmlab.errors import BudgetTooLarge, InputError
from mmmlab.planning.planner import Plan, solve

MULTIPLES = np.array([0, 0.15, 0.3, 0.5, 0.75, 1, 1.3, 1.8, 2.5])  # of the budget
GRID = 501  # budgets among which the most profitable is looked for


def frontier(best: Plan) -> xr.DataArray:
    """The sales that the best plan adds at each of several budgets: (budget, draw)."""
    problem, unseen = best.problem, best.problem.unseen
    reference = max(best.budget, problem.support.usual_budget)
    added: dict[float, xr.DataArray] = {}
    for budget in np.unique([best.budget, *reference * MULTIPLES]):
        try:
            found = best if budget == best.budget else solve(problem, budget, like=best)
        except BudgetTooLarge as error:
            if error.largest <= max(added, default=0) * 1.001:
                break
            found = solve(problem, error.largest, like=best)
        except InputError:  # too small for the user's floors
            continue
        added[found.budget] = (unseen.sales(found.spend) - unseen.idle).sum("date")
    return xr.concat(list(added.values()), "budget").assign_coords(budget=list(added))


def most_profitable(curve: xr.DataArray, profit_per_sale: float) -> dict[str, float]:
    """The `best` budget for expected profit, and the `low` and `high` ends of its 90% interval.

    The interval is over the budgets that would pay best if each draw were the truth.
    """
    tried = curve["budget"].to_numpy()
    if len(tried) == 1:
        return dict.fromkeys(["best", "low", "high"], float(tried[0]))
    budgets = np.linspace(tried[0], tried[-1], GRID)
    added = PchipInterpolator(tried, curve.transpose("budget", "draw"))(budgets)
    profit = profit_per_sale * added - budgets[:, None]
    low, high = np.quantile(budgets[profit.argmax(axis=0)], [0.05, 0.95])
    best = budgets[profit.mean(axis=1).argmax()]
    return {"best": float(best), "low": float(low), "high": float(high)}

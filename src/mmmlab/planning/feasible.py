"""Reconcile the budget, the user's limits and the default ones, or name what clashes."""

from dataclasses import replace

import numpy as np
from scipy import optimize, sparse

from mmmlab import optimise
from mmmlab.errors import BudgetTooLarge, InputError
from mmmlab.planning.limits import Limit
from mmmlab.planning.support import Support

# The linear solver overlooks an error of 1e-7. Counting money in this share of the amounts at stake
# makes that much less than a cent.
UNIT = 1e-4
TOLERANCE = 1e-6  # in those units
SPARE = 0.01  # a limit that gives way only just enough can leave the solvers no room to move
RELUCTANCE = 1000  # a cap of zero, such as a stopped channel's, is the last to give way


def region(limits: list[Limit], size: int, scale: float) -> optimise.Region:
    rows = sparse.vstack([sparse.csr_array((0, size)), *(x.rows for x in limits)])
    bounds = np.concatenate([[], *(limit.bounds for limit in limits)])
    return optimise.Region(sparse.csr_array(rows), bounds / scale)


def per_limit(limits: list[Limit], values: np.ndarray) -> list[tuple[Limit, np.ndarray]]:
    """Values for all the rows, split up by the limit that they belong to."""
    ends = np.cumsum([len(limit.bounds) for limit in limits], dtype=int)
    return list(zip(limits, np.split(values, ends)[:-1], strict=True))


def _unit(limits: list[Limit], typical: float) -> float:
    """The unit of money for a linear programme, whose largest amount is a floor or `typical`."""
    return UNIT * max([typical, *(-limit.bounds.min() for limit in limits)])


def _culprits(limits: list[Limit], solution: optimize.OptimizeResult) -> str:
    """The limits with a price in a linear programme's dual, which are those that decide it."""
    prices = per_limit(limits, np.abs(solution.ineqlin.marginals))
    return "; ".join(dict.fromkeys(limit.label for limit, x in prices if x.max() > TOLERANCE))


def _stretch(
    firm: list[Limit], soft: list[Limit], size: int, typical: float, spare: float = 0
) -> tuple[list[Limit], optimize.OptimizeResult]:
    """The soft limits, loosened as far as the firm ones force, and by a share `spare` more."""
    unit, count = _unit(soft + firm, typical), sum(len(limit.bounds) for limit in soft)
    both = region(soft + firm, size, unit)
    rows = sparse.hstack([both.rows, -sparse.eye_array(len(both.bounds), count)])
    is_zero_cap = (both.bounds[:count] == 0) & (both.rows[:count].min(axis=1).toarray() >= 0)
    cost = np.r_[np.zeros(size), np.where(is_zero_cap, RELUCTANCE, 1)]
    solution = optimize.linprog(cost, rows, both.bounds)
    if not solution.success:
        raise RuntimeError(f"The limits could not be reconciled: {solution.message}")
    loosened = [
        replace(limit, bounds=limit.bounds + unit * extra * (1 + spare))
        if extra.max() > TOLERANCE
        else limit
        for limit, extra in per_limit(soft, solution.x[size:])
    ]
    return loosened, solution


def _extreme(limits: list[Limit], size: int, typical: float, sign: int) -> tuple[float, str]:
    """The smallest (sign 1) or largest (sign -1) total under some limits, and what sets it."""
    unit = _unit(limits, typical)
    allowed = region(limits, size, unit)
    solution = optimize.linprog(np.full(size, sign), allowed.rows, allowed.bounds)
    if not solution.success:
        return np.inf, ""
    return abs(solution.fun) * unit, _culprits(limits, solution)


def _rounded_down(amount: float) -> float:
    """To six digits."""
    unit = 10 ** (np.floor(np.log10(amount)) - 5) if amount > 0 else 1
    return float(f"{np.floor(amount / unit + 1e-6) * unit:.6g}")


def _check_floors(user: list[Limit], budget: float, size: int, typical: float) -> None:
    """Refuse limits that clash with each other, or that need more than the budget."""
    solution = _stretch([], user, size, typical)[1]
    if solution.fun > TOLERANCE / 10:
        raise InputError(f"These limits cannot all hold: {_culprits(user, solution)}.")
    least, culprits = _extreme(user, size, typical, 1)
    if least > budget * (1 + UNIT * TOLERANCE / 10):
        raise InputError(
            f"These limits need at least {least:,.12g}, more than the budget of "
            f"{budget:,.12g}: {culprits}."
        )


def reconcile(
    user: list[Limit], support: Support, budget: float, size: int
) -> tuple[list[Limit], list[str]]:
    """Limits that some plan with this budget meets, and the defaults that had to give way.

    The user's limits overrule the default caps, and all of those overrule the other defaults.
    """
    typical = min([amount for amount in (budget, support.usual_budget) if amount > 0], default=1)
    caps = support.caps
    if user:
        _check_floors(user, budget, size, typical)
        caps = _stretch(user, caps, size, typical)[0] if caps else []
    largest, culprits = _extreme(user + caps, size, typical, -1)
    if largest < budget * (1 - UNIT * TOLERANCE / 10):
        message = (
            f"A budget of {budget:,.12g} cannot fit. The largest that can is "
            f"{_rounded_down(largest):,.12g}, because of: {culprits}."
        )
        if any(cap.label in culprits for cap in caps):
            message += " To go beyond the data, set `extrapolate: true` for a channel in `limits`."
        raise BudgetTooLarge(message, _rounded_down(largest))
    shrink = min(1, budget / support.usual_budget) if support.usual_budget else 0
    soft = [replace(x, bounds=x.bounds * shrink) for x in support.floors] + support.shares
    both_ways = sparse.csr_array(np.outer([1, -1], np.ones(size)))
    total = Limit("the budget", both_ways, np.array([budget, -budget]))
    loosened = _stretch([*user, *caps, total], soft, size, typical, SPARE)[0] if soft else []
    pairs = zip(support.caps + soft, caps + loosened, strict=True)
    gave_way = [before.label for before, after in pairs if before is not after]
    return user + caps + loosened, list(dict.fromkeys(gave_way))

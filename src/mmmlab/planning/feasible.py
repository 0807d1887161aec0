"""Reconcile the budget, the user's limits and the default ones, or name what clashes."""

from dataclasses import replace

import numpy as np
from scipy import optimize, sparse

from mmmlab import optimise
from mmmlab.errors import InputError
from mmmlab.planning.limits import Limit
from mmmlab.planning.support import Support

TOLERANCE = 1e-8  # of the budget


class TooLarge(InputError):
    def __init__(self, message: str, largest: float) -> None:
        super().__init__(message)
        self.largest = largest


def region(limits: list[Limit], size: int, scale: float) -> optimise.Region:
    rows = np.vstack([np.zeros((0, size)), *(limit.rows for limit in limits)])
    bounds = np.concatenate([[], *(limit.bounds for limit in limits)])
    return optimise.Region(sparse.csr_array(rows), bounds / scale)


def per_limit(limits: list[Limit], values: np.ndarray) -> list[tuple[Limit, np.ndarray]]:
    """Values for all the rows, split up by the limit that they belong to."""
    ends = np.cumsum([len(limit.bounds) for limit in limits], dtype=int)
    return list(zip(limits, np.split(values, ends)[:-1], strict=True))


def _culprits(limits: list[Limit], solution: optimize.OptimizeResult) -> str:
    """The limits with a price in a linear programme's dual, which are those that decide it."""
    prices = per_limit(limits, solution.ineqlin.marginals)
    return "; ".join(dict.fromkeys(limit.label for limit, x in prices if np.abs(x).max() > 1e-7))


def _stretch(
    firm: list[Limit], soft: list[Limit], size: int, scale: float
) -> tuple[list[Limit], optimize.OptimizeResult]:
    """The soft limits, loosened no more than the firm ones force."""
    both, count = region(soft + firm, size, scale), sum(len(limit.bounds) for limit in soft)
    rows = sparse.hstack([both.rows, -sparse.eye_array(len(both.bounds), count)])
    # A cap of zero, such as a stopped channel's, is the last to give way.
    reluctance = np.where(both.bounds[:count] == 0, 1000, 1)
    solution = optimize.linprog(np.r_[np.zeros(size), reluctance], rows, both.bounds)
    if not solution.success:
        raise InputError(f"These limits cannot all hold: {'; '.join(x.label for x in firm)}.")
    slack = per_limit(soft, solution.x[size:] * (solution.x[size:] > TOLERANCE))
    return [
        replace(x, bounds=x.bounds + scale * extra) if extra.any() else x for x, extra in slack
    ], solution


def _extreme(limits: list[Limit], size: int, scale: float, sign: int) -> tuple[float, str]:
    """The smallest (sign 1) or largest (sign -1) total under some limits, and what sets it."""
    allowed = region(limits, size, scale)
    solution = optimize.linprog(np.full(size, sign), allowed.rows, allowed.bounds)
    return (
        (abs(solution.fun) * scale, _culprits(limits, solution))
        if solution.success
        else (np.inf, "")
    )


def _rounded_down(amount: float) -> float:
    unit = 10 ** (np.floor(np.log10(amount)) - 5) if amount > 0 else 1
    return float(f"{np.floor(amount / unit + 1e-6) * unit:.6g}")


def reconcile(
    user: list[Limit], support: Support, budget: float, size: int
) -> tuple[list[Limit], list[str]]:
    """Limits that some plan with this budget meets, and the defaults that had to give way."""
    scale, caps, shares = budget or support.usual_budget or 1, support.caps, support.shares
    total = [Limit("the budget", np.outer([1, -1], np.ones(size)), np.array([budget, -budget]))]
    if user:
        solution = _stretch([], user, size, scale)[1]
        if solution.fun > TOLERANCE:
            raise InputError(f"These limits cannot all hold: {_culprits(user, solution)}.")
        least, culprits = _extreme(user, size, scale, 1)
        if least > budget + TOLERANCE * scale:
            raise InputError(
                f"These limits need at least {least:,.10g}, more than the budget of "
                f"{budget:,.10g}: {culprits}."
            )
    # A usual share gives way to the user's limits, and so does a cap that they overrule.
    keeps_shares = (
        not user
        or not shares
        or _stretch([], user + shares + total, size, scale)[1].fun <= TOLERANCE
    )
    firm = user + shares * keeps_shares
    if user and caps:
        caps = _stretch(firm, caps, size, scale)[0]
    largest, culprits = _extreme(firm + caps, size, scale, -1)
    if largest < budget - TOLERANCE * scale:
        advice = " To go beyond the data, set `extrapolate: true` for a channel in `limits`."
        raise TooLarge(
            f"A budget of {budget:,.10g} cannot fit. The largest that can is "
            f"{_rounded_down(largest):,.10g}, because of: {culprits}.{advice * bool(caps)}",
            _rounded_down(largest),
        )
    shrink = min(1, budget / support.usual_budget) if support.usual_budget else 0
    soft = [replace(x, bounds=x.bounds * shrink) for x in support.floors] + shares * (
        not keeps_shares
    )
    loosened = _stretch(firm + caps + total, soft, size, scale)[0] if soft else []
    pairs = zip(support.caps + soft, caps + loosened, strict=True)
    return firm + caps + loosened, [before.label for before, after in pairs if before is not after]

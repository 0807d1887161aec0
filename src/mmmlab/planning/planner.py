"""Find the best plan, and measure it against the alternatives."""

import contextlib
import time
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.interpolate import PchipInterpolator

from mmmlab import optimise, stan
from mmmlab.errors import InputError, NotConverged
from mmmlab.mmm import forecast
from mmmlab.mmm.checks import Verdict
from mmmlab.mmm.model import Model
from mmmlab.planning import feasible
from mmmlab.planning import limits as user_limits
from mmmlab.planning import support as default_limits
from mmmlab.planning.horizon import Horizon, Market, horizon, market, unflatten
from mmmlab.planning.limits import Limit

DRAWS = 500
STARTS = 6  # where the response is S-shaped


@dataclass(frozen=True)
class Problem:
    horizon: Horizon
    seen: Market  # the draws that the optimiser works with
    unseen: Market  # other draws, to judge its plan on
    rules: list[Limit]
    support: default_limits.Support


@dataclass(frozen=True)
class Plan:
    problem: Problem
    spend: pd.DataFrame  # date × channel, in money
    budget: float
    gap: float | None  # None where no bound can be proved
    binding: pd.Series  # for each limit that binds, the sales from loosening it by one unit
    notes: tuple[str, ...]
    seconds: float = 0.0


def _search(
    objective: optimise.Objective, region: optimise.Region, is_concave: bool
) -> optimise.Optimum:
    size = region.rows.shape[1]
    starts = [
        np.full(size, 1 / size),
        *np.random.default_rng(0).dirichlet(np.ones(size), STARTS - 1),
    ]
    if is_concave:
        return optimise.maximise(objective, region, starts[0])
    found = []
    for start in starts:
        with contextlib.suppress(NotConverged):
            found.append(optimise.maximise(objective, region, start))
    if not found:
        raise NotConverged(f"The optimiser reached no local optimum from {STARTS} starts.")
    return max(found, key=lambda optimum: optimum.value)


def _in_money(shares: np.ndarray, budget: float) -> np.ndarray:
    """Amounts rounded to cents, or finer for a tiny budget, that still add up."""
    digits = max(2, 8 - int(np.log10(budget)))
    money = np.round(budget * shares * (shares > 1e-8), digits)
    money[money.argmax()] += budget - money.sum()
    return np.round(money, digits + 2)


def solve(problem: Problem, budget: float, extra: tuple[Limit, ...] = ()) -> Plan:
    span, seen = problem.horizon, problem.seen
    size, is_concave = seen.prices.size, seen.response.is_concave
    limits, loosened = feasible.reconcile([*problem.rules, *extra], problem.support, budget, size)
    money, gap, binding = np.zeros(size), 0.0, {}
    if budget > 0:
        objective = seen.objective(budget)
        best = _search(objective, feasible.region(limits, size, budget), is_concave)
        money = _in_money(best.shares, budget)
        reached = objective.value(money / budget)[0]
        gap = max(best.value * (1 + best.gap) / reached - 1, 0) if reached > 0 else 0.0
        prices = feasible.per_limit(limits, best.shadow_prices / budget)
        binding = {
            x.label: price.sum() for x, price in prices if price.sum() > 1e-3 * best.value / budget
        }
    notes = [
        *(note for label, note in problem.support.notes.items() if label not in loosened),
        *(f"A default limit gave way to the others ({x})." for x in loosened),
    ]
    spend = pd.DataFrame(
        unflatten(money, span), span.dates, pd.Index(span.data.channels, name="channel")
    )
    return Plan(
        problem,
        spend,
        budget,
        gap if is_concave else None,
        pd.Series(binding, dtype=float),
        tuple(notes),
    )


def plan(
    model: Model,
    verdict: Verdict,
    budget: float | None = None,
    start: str | None = None,
    weeks: int | None = None,
    limits: dict | None = None,
) -> Plan:
    """The plan with the highest expected sales. The default budget is the file's or last year's."""
    if budget is not None and budget < 0:
        raise InputError("`budget` cannot be negative.")
    if model.fit.problems:
        raise NotConverged(f"The fit has not converged: {'; '.join(model.fit.problems)}.")
    started = time.perf_counter()
    span = horizon(model.data, start, weeks)
    given = user_limits.parse(span, limits)
    seen = model.spaced(DRAWS)
    unseen = np.setdiff1d(np.arange(model.fit.diverging.size), seen)
    fitting, judging = (
        market(model, span, x, given.prices) for x in (seen, unseen[:: max(1, len(unseen) // 1000)])
    )
    problem = Problem(
        span,
        fitting,
        judging,
        given.rules,
        default_limits.support(model, span, given, verdict.silent),
    )
    own = span.own_plan()
    wanted = float((span.last_year() if own is None else own).sum()) if budget is None else budget
    try:
        found = solve(problem, wanted)
    except feasible.TooLarge as error:
        if budget is not None or own is not None:
            raise
        found = solve(problem, error.largest)
        note = f"Last year's budget of {wanted:,.0f} cannot fit. This is the largest that can."
        found = replace(found, notes=(note, *found.notes))
    if own is not None and forecast.planned_periods(model.data) < span.gap + span.periods:
        note = (
            "Your own plan ends earlier than this one, so it is continued with last year's spend."
        )
        found = replace(found, notes=(note, *found.notes))
    return replace(found, seconds=time.perf_counter() - started)


def best_flat(best: Plan) -> np.ndarray:
    """The best plan that gives each channel the same in every step.

    It keeps the same limits where a flat plan can, and otherwise none.
    """
    problem, steps = best.problem, best.problem.horizon.steps
    changes = np.kron(np.eye(best.spend.shape[1]), np.diff(np.eye(steps), axis=0))
    flat = (Limit("flat", np.vstack([changes, -changes]), np.zeros(2 * len(changes))),) * (
        steps > 1
    )
    bare = replace(problem, rules=[], support=default_limits.Support([], [], [], 0, {}))
    for attempt in problem, replace(problem, rules=[]):
        with contextlib.suppress(InputError):
            return solve(attempt, best.budget, flat).spend.to_numpy()
    return solve(bare, best.budget, flat).spend.to_numpy()


def rivals(best: Plan) -> dict[str, np.ndarray]:
    """Other plans, scaled to the same budget. The first is what would happen otherwise."""
    span = best.problem.horizon
    patterns = {"your own plan": span.own_plan(), "last year's pattern": span.last_year()}
    scaled = {
        name: x * best.budget / x.sum() for name, x in patterns.items() if x is not None and x.any()
    }
    return scaled | {"the best flat plan": best_flat(best)}


def gains(best: Plan, others: dict[str, np.ndarray]) -> pd.DataFrame:
    """Sales gained over each rival, on draws that the optimiser did not see."""
    unseen, count = best.problem.unseen, best.problem.horizon.periods
    ours, tables = unseen.sales(best.spend.to_numpy()), {}
    for name, other in others.items():
        gain = ours - unseen.sales(other)
        parts = {"in all": gain, "during the plan": gain[:, :count], "after it": gain[:, count:]}
        draws = {part: x.sum(axis=1) for part, x in parts.items()}
        table = stan.summarise(draws)[["mean", "low", "high"]]
        tables[name] = table.assign(probability=[(x > 0).mean() for x in draws.values()])
    return pd.concat(tables, names=["gain over", "when"])


def outcome(best: Plan) -> dict[str, float]:
    """Sales that the plan adds, and sales during the plan plus what it adds afterwards."""
    unseen = best.problem.unseen
    added = unseen.added(best.spend.to_numpy())[0]
    idle = unseen.idle[:, : best.problem.horizon.periods].sum(axis=1).mean()
    return {"added_sales": added, "expected_sales": float(idle + added)}


def marginal_returns(best: Plan) -> pd.Series:
    """Sales from one more unit on each channel, in its planned pattern or else its best week."""
    spend = best.spend.to_numpy()
    gradient, totals = best.problem.unseen.added(spend)[1], spend.sum(axis=0)
    average = (gradient * spend).sum(axis=0) / np.where(totals > 0, totals, 1)
    return pd.Series(np.where(totals > 0, average, gradient.max(axis=0)), best.spend.columns)


def frontier(best: Plan) -> pd.DataFrame:
    """Added sales, with a 90% interval, of the best plan at up to 2.5 times the budget."""
    reference = max(best.budget, best.problem.support.usual_budget)
    rows: dict[float, np.ndarray] = {}
    for budget in np.unique(
        [best.budget, *reference * np.array([0, 0.15, 0.3, 0.5, 0.75, 1, 1.3, 1.8, 2.5])]
    ):
        try:
            found = best if budget == best.budget else solve(best.problem, budget)
        except feasible.TooLarge as error:
            if error.largest <= max(rows, default=0) * 1.001:
                break
            found = solve(best.problem, error.largest)
        except InputError:  # too small for the user's floors
            continue
        unseen = best.problem.unseen
        rows[found.budget] = (unseen.sales(found.spend.to_numpy()) - unseen.idle).sum(axis=1)
    return stan.summarise(rows)[["mean", "low", "high"]].rename_axis("budget").sort_index()


def most_profitable(curve: pd.DataFrame, profit_per_sale: float) -> float:
    if len(curve) == 1:
        return float(curve.index[0])
    budgets = np.linspace(curve.index[0], curve.index[-1], 501)
    profit = profit_per_sale * PchipInterpolator(curve.index, curve["mean"])(budgets) - budgets
    return float(budgets[profit.argmax()])

"""Find the best plan, and measure it against the alternatives."""

import contextlib
import time
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from mmmlab import optimise, stan
from mmmlab.errors import BudgetTooLarge, InputError, NotConverged
from mmmlab.files import typed
from mmmlab.mmm.checks import Verdict
from mmmlab.mmm.model import Model
from mmmlab.planning import feasible
from mmmlab.planning import limits as user_limits
from mmmlab.planning import support as default_limits
from mmmlab.planning.horizon import Horizon, horizon
from mmmlab.planning.limits import Limit
from mmmlab.planning.market import Market, market

DRAWS, JUDGING_DRAWS = 500, 1000
# Each region has effects of its own, whose errors average out. So many regions need fewer draws.
REGION_DRAWS, MIN_DRAWS = 6000, 100
STARTS = 6  # where the response is S-shaped
SMALL_CHANNEL = 0.01  # of the budget; the solvers count a smaller channel in finer units
BINDING = 1e-3  # of the plan's mean return: a limit that costs less than this does not bind
BREACH = 1e-6  # of the budget: a smaller excess over a limit is rounding
OWN, LAST_YEAR, FLAT = "your own plan", "last year's pattern", "the best flat plan"


@dataclass(frozen=True)
class Problem:
    horizon: Horizon
    seen: Market  # the draws that the optimiser works with
    unseen: Market  # other draws, to judge its plan on
    rules: list[Limit]
    support: default_limits.Support
    same_unit: bool = True  # whether the channels' amounts are all money


@dataclass(frozen=True)
class Plan:
    problem: Problem
    spend: pd.DataFrame  # date × line, in money
    budget: float
    gap: float | None  # None where no bound can be proved
    binding: pd.Series  # for each limit that binds, the sales from loosening it by one unit
    limits: list[Limit]  # all that are in force
    loosened: tuple[str, ...]  # the labels of the default limits that gave way
    cut_from: float | None = None  # the default budget, if that could not fit
    seconds: float = 0.0

    @property
    def by_channel(self) -> pd.DataFrame:
        return self.problem.horizon.lines.by_channel(self.spend)

    @property
    def by_region(self) -> pd.DataFrame:
        """For a regional fit: date × (channel, region), with national channels shared out."""
        return self.problem.horizon.lines.by_region(self.spend)


def _search(
    objective: optimise.Objective,
    region: optimise.Region,
    is_concave: bool,
    near: np.ndarray | None,
) -> optimise.Optimum:
    size = region.rows.shape[1]
    starts = [
        np.full(size, 1 / size),
        *np.random.default_rng(0).dirichlet(np.ones(size), STARTS - 1),
    ]
    if near is not None:
        starts = [near, starts[0]]
    if is_concave:
        return optimise.maximise(objective, region, starts[0])
    found = []
    for start in starts:
        with contextlib.suppress(NotConverged):
            found.append(optimise.maximise(objective, region, start, is_concave=False))
    if not found:
        raise NotConverged(
            f"The optimiser found no plan within the limits from {len(starts)} starts."
        )
    return max(found, key=lambda optimum: optimum.value)


def _sizes(problem: Problem, budget: float) -> np.ndarray:
    """How large a share of the budget each cell can be, judged by its channel's past spend."""
    span = problem.horizon
    most = span.periods * span.lines.money.spend.max().to_numpy() / budget
    return np.repeat(
        np.where((most > 0) & (most < SMALL_CHANNEL), most / SMALL_CHANNEL, 1), span.steps
    )


def _in_money(shares: np.ndarray, budget: float, smallest: float) -> np.ndarray:
    """Amounts in cents, or finer where the budget or its `smallest` kind of share is tiny.

    Rounding the running total keeps each channel's sum over any stretch of steps within a cent.
    """
    digits = max(2, 8 - int(np.log10(budget * smallest)))
    running = np.round(budget * np.cumsum(shares) / shares.sum(), digits)
    return np.round(np.diff(running, prepend=0), digits)


def solve(
    problem: Problem, budget: float, extra: tuple[Limit, ...] = (), like: Plan | None = None
) -> Plan:
    """`like` is the best plan for another budget, which saves the search most of its starts."""
    span, seen, size = problem.horizon, problem.seen, problem.seen.prices.size
    limits, loosened = feasible.reconcile([*problem.rules, *extra], problem.support, budget, size)
    money, gap, binding = np.zeros(size), 0.0, pd.Series(dtype=float)
    if budget > 0:
        objective = seen.objective(budget)
        region = replace(feasible.region(limits, size, budget), sizes=_sizes(problem, budget))
        near = span.flatten(like.spend) / like.budget if like and like.budget else None
        best = _search(objective, region, seen.is_concave, near)
        money = _in_money(best.shares, budget, np.min(region.sizes))
        reached = objective.value(money / budget)[0]
        gap = max(best.value * (1 + best.gap) / reached - 1, 0) if reached > 0 else 0.0
        prices = [x.sum() for _, x in feasible.per_limit(limits, best.shadow_prices / budget)]
        worth = pd.Series(prices, [x.label for x in limits], dtype=float).groupby(level=0).sum()
        binding = worth[worth > BINDING * best.value / budget]
    spend = span.labelled(span.unflatten(money))
    proved = gap if seen.is_concave else None
    return Plan(problem, spend, budget, proved, binding, limits, tuple(loosened))


def _problem(model: Model, verdict: Verdict, span: Horizon, limits: dict | None) -> Problem:
    count = int(np.clip(REGION_DRAWS // len(model.data.population), MIN_DRAWS, DRAWS))
    given, seen = user_limits.parse(span, limits), model.spaced(count)
    others = np.setdiff1d(np.arange(model.fit.diverging.size), seen)
    unseen = others[:: max(1, len(others) // (JUDGING_DRAWS * count // DRAWS))]
    return Problem(
        span,
        market(model, span, seen, given.prices),
        market(model, span, unseen, given.prices),
        given.rules,
        default_limits.support(model, span, given, verdict),
        model.design.same_unit,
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
    if budget is not None:
        budget = typed.read(typed.Money, budget, "`budget`")
    model.fit.require()
    started = time.perf_counter()
    regional = model.design.regional
    span = horizon(model.data, start, weeks, regional.varied if regional else ())
    problem = _problem(model, verdict, span, limits)
    wanted = float(span.usual().sum(axis=None)) if budget is None else budget
    try:
        found = solve(problem, wanted)
    except BudgetTooLarge as error:
        if budget is not None or span.has_own_plan:
            raise
        found = replace(solve(problem, error.largest), cut_from=wanted)
    return replace(found, seconds=time.perf_counter() - started)


def _flatness(problem: Problem) -> tuple[Limit, ...]:
    """Equal spend in all of a channel's steps, but for those that a dated limit singles out."""
    span, cells = problem.horizon, np.arange(problem.seen.prices.size)
    singled_out = np.zeros(len(cells), dtype=bool)
    for rule in [*problem.rules, *problem.support.shares]:
        if rule.dated:
            singled_out |= abs(rule.rows).sum(axis=0) > 0
    limits, each = [], sparse.eye_array(len(cells), format="csr")
    for line in span.unflatten(cells).T:
        ordinary = line[~singled_out[line]]
        if len(ordinary) > 1:
            changes = each[ordinary[1:]] - each[ordinary[:-1]]
            rows = sparse.csr_array(sparse.vstack([changes, -changes]))
            limits.append(Limit("flat", rows, np.zeros(rows.shape[0])))
    return tuple(limits)


def best_flat(best: Plan) -> pd.DataFrame:
    """The best plan that gives each channel the same in every step, blackouts and bookings apart.

    It keeps the same limits where a flat plan can, and otherwise as many kinds as it can.
    """
    problem = best.problem
    dated = replace(problem, rules=[rule for rule in problem.rules if rule.dated])
    for attempt in problem, dated, replace(dated, support=default_limits.Support()):
        with contextlib.suppress(InputError):
            return solve(attempt, best.budget, _flatness(attempt)).spend
    bare = replace(problem, rules=[], support=default_limits.Support())
    return solve(bare, best.budget, _flatness(bare)).spend


def _scaled(pattern: pd.DataFrame, best: Plan) -> pd.DataFrame | None:
    """A pattern at the plan's budget, with the same launches. None if it has nothing to scale."""
    is_launch = np.isin(range(pattern.shape[1]), best.problem.support.launches)
    launches, rest = best.spend * is_launch, pattern * ~is_launch
    if not rest.any(axis=None):
        return None
    return launches + rest * (best.budget - launches.sum(axis=None)) / rest.sum(axis=None)


def rivals(best: Plan) -> dict[str, pd.DataFrame]:
    """Other plans, scaled to the same budget. The first is what would happen otherwise."""
    span = best.problem.horizon
    patterns = {LAST_YEAR: span.usual()}
    if span.has_own_plan:
        patterns = {OWN: span.usual(), LAST_YEAR: span.last_year()}
    scaled = {name: _scaled(pattern, best) for name, pattern in patterns.items()}
    return {name: x for name, x in scaled.items() if x is not None} | {FLAT: best_flat(best)}


def broken(limits: list[Limit], best: Plan, spend: pd.DataFrame) -> list[str]:
    """The labels of the limits that a rival to `best` does not keep."""
    cells, allowed = best.problem.horizon.flatten(spend), BREACH * best.budget
    return list(
        dict.fromkeys(x.label for x in limits if (x.rows @ cells > x.bounds + allowed).any())
    )


def gains(best: Plan, others: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Sales gained over each rival, on draws that the optimiser did not see."""
    unseen, count = best.problem.unseen, best.problem.horizon.periods
    parts = {"in all": slice(None), "during the plan": slice(count), "after it": slice(count, None)}
    ours, tables = unseen.sales(best.spend), {}
    for name, other in others.items():
        gain = ours - unseen.sales(other)
        draws = {part: gain.isel(date=x).sum("date").to_numpy() for part, x in parts.items()}
        table = stan.summarise(draws)[["mean", "low", "high"]]
        tables[name] = table.assign(probability=[(x > 0).mean() for x in draws.values()])
    return pd.concat(tables, names=["gain over", "when"])


def outcome(best: Plan) -> dict[str, float]:
    """Sales that the plan adds, and sales during the plan plus what it adds afterwards."""
    unseen = best.problem.unseen
    added = unseen.added(best.spend)[0]
    idle = unseen.idle.isel(date=slice(best.problem.horizon.periods)).sum("date").mean()
    return {"added_sales": added, "expected_sales": float(idle + added)}


def marginal_returns(best: Plan) -> pd.Series:
    """Sales from one more unit on each channel, in its planned pattern or else its best week."""
    lines, gradient = best.problem.horizon.lines, best.problem.unseen.added(best.spend)[1]
    totals = best.by_channel.sum()
    average = lines.by_channel(gradient * best.spend).sum() / totals.where(totals > 0)
    return average.fillna(pd.Series(gradient.max(axis=0)).groupby(lines.names).max())

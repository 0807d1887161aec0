"""Returns, forecasts and plans against a known truth or unseen data."""

import functools
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import optimize
from tqdm import tqdm

from benchmarks import cases, peers
from mmmlab.mmm import attribution, checks, forecast, model
from mmmlab.mmm.data import load
from mmmlab.planning import feasible, planner, support

SEEDS = range(1, 31)
WEEKS = 13
ORIGINS = 3  # of the rolling hold-out
NEAR_ZERO = 0.1  # of the mean true return of a business's other channels


@functools.cache
def _fits(seed: int) -> tuple[model.Model, np.ndarray, dict]:
    """Both sides' fits to one business. The peer plans too, within our default channel totals."""
    case = cases.simulated(seed)
    spend = case.table[case.channels]
    windows = spend.rolling(WEEKS).mean().dropna()
    bounds = [(1 - support.MARGIN) * windows.min(), (1 + support.MARGIN) * windows.max()]
    theirs = peers.run(
        "PyMC-Marketing",
        case,
        weeks=WEEKS,
        weekly_budget=round(float(spend[-52 : -52 + WEEKS].mean().sum()), 2),
        bounds=np.column_stack(bounds).round(2).tolist(),
    )
    ours = model.fit(load(**case.arguments()))
    return ours, attribution.returns(ours)[0], theirs


def _summary(by_business: pd.DataFrame) -> pd.DataFrame:
    grouped = by_business.groupby("method", sort=False)
    text = grouped.mean().map("{:.2f}".format) + " ± " + grouped.sem().map("{:.2f}".format)
    return text.T.rename_axis("measure")


def returns(_: Path | None) -> pd.DataFrame:
    rows = []
    for seed in tqdm(SEEDS, "Returns"):
        ours, roi, theirs = _fits(seed)
        truth = cases.random_business(seed).roi().to_numpy()
        found = {
            "mmmlab": (
                roi.mean(axis=0),
                *np.quantile(roi, [0.05, 0.95], axis=0),
                not ours.fit.problems,
            ),
            "PyMC-Marketing": (
                *map(np.array, theirs["roi"].values()),
                theirs["max_r_hat"] <= 1.01 and not theirs["divergences"],
            ),
        }
        for method, (mean, low, high, converged) in found.items():
            rows.append(
                {
                    "method": method,
                    "mean absolute error of return": np.abs(mean - truth).mean(),
                    "90% coverage, channels with an effect": ((low <= truth) & (truth <= high))[
                        :-1
                    ].mean(),
                    "useless channel: 5% quantile": low[-1],
                    "useless channel: interval reaches about zero": float(
                        low[-1] < NEAR_ZERO * truth[:-1].mean()
                    ),
                    "converged": float(converged),
                }
            )
    return _summary(pd.DataFrame(rows))


def holdout(folder: Path | None) -> pd.DataFrame | None:
    rows = []
    for case in tqdm(cases.outside(folder), "Hold-out"):
        errors = []
        for origin in range(ORIGINS):
            table = case.table[: len(case.table) - origin * WEEKS]
            varying = [name for name in case.controls if table[name][:-WEEKS].nunique() > 1]
            spent = [name for name in case.channels if table[name][:-WEEKS].any()]
            shorter = cases.Case(case.name, table, spent, varying)
            held = checks.holdout(load(**shorter.arguments()), WEEKS)
            assert held is not None, f"{case.name} did not converge"
            held["peer"] = peers.run("PyMC-Marketing", shorter, holdout=WEEKS)["forecast"]
            errors.append(
                [forecast.error(held["actual"], held[x]) for x in ["mean", "peer", "naive"]]
            )
        names = ["mmmlab", "PyMC-Marketing", "seasonal-naive"]
        cells = [
            f"{a:.1%} ({b:.1%})" for a, b in zip(np.mean(errors, axis=0), errors[0], strict=True)
        ]
        rows.append({"data": case.name, **dict(zip(names, cells, strict=True))})
    return pd.DataFrame(rows) if rows else None


def _true_best(truth, best: planner.Plan, starts: list[np.ndarray]) -> float:
    """The most that a plan could truly sell within the default caps on spend."""
    span, budget, size = best.problem.horizon, best.budget, best.spend.size
    support = best.problem.support
    allowed = feasible.region(support.caps, size, budget)
    limits = [
        optimize.LinearConstraint(allowed.rows.toarray(), ub=allowed.bounds),
        optimize.LinearConstraint(np.ones(size), 1, 1),
    ]

    def loss(shares: np.ndarray) -> float:
        return -(truth.planned_sales(budget * span.unflatten(shares)) - usual) / budget

    usual = truth.planned_sales(span.last_year())
    searches = [
        optimize.minimize(
            loss,
            x.T.ravel() / budget,
            method="SLSQP",
            bounds=optimize.Bounds(0, 1),
            constraints=limits,
        )
        for x in starts
    ]
    return usual - budget * min(search.fun for search in searches)


def value(_: Path | None) -> pd.DataFrame:
    rows = []
    for seed in tqdm(SEEDS, "Plans"):
        ours, roi, theirs = _fits(seed)
        truth, best = (
            cases.random_business(seed),
            planner.plan(ours, checks.verdict(ours, roi), weeks=WEEKS),
        )
        usual = best.problem.horizon.last_year().to_numpy()
        flat = np.tile(theirs["plan"], (WEEKS, 1))
        plans = {"mmmlab": best.spend.to_numpy(), "PyMC-Marketing": flat * best.budget / flat.sum()}
        sold = {method: truth.planned_sales(plan) for method, plan in plans.items()}
        base = truth.planned_sales(usual * best.budget / usual.sum())
        top = max(_true_best(truth, best, [usual, *plans.values()]), *sold.values())
        for method, sales in sold.items():
            rows.append(
                {
                    "method": method,
                    "share of the attainable gain": (sales - base) / (top - base),
                    "regret, per unit of budget": (top - sales) / best.budget,
                    "worse than changing nothing": float(sales < base),
                }
            )
    return _summary(pd.DataFrame(rows))

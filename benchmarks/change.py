"""What happens as time passes: effects that drift, and a fit that gets four more weeks."""

from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from benchmarks import cases
from benchmarks.recovery import score
from mmmlab.mmm import attribution, checks, comparison, model
from mmmlab.mmm.data import load
from mmmlab.planning import planner

SEEDS = range(1, 21)
NEW_WEEKS = 4


def _data(world):
    return load(world.table, "date", "sales", ["channel_*"], ["price", "promotion"], value=1)


def _judged(world, drift: list[str] | None) -> dict:
    fitted = model.fit(data := _data(world), drift=drift)
    roi = attribution.returns(fitted)[0]
    ends = roi.mean(axis=0), *np.quantile(roi, [0.05, 0.95], axis=0)
    best = planner.plan(fitted, checks.verdict(fitted, roi))
    usual = planner.rivals(best)[planner.LAST_YEAR]
    promised = planner.gains(best, {"usual": usual}).iloc[0] / best.budget
    true = (world.planned_sales(best.spend) - world.planned_sales(usual)) / best.budget
    return {
        "drift fitted": bool(fitted.design.drifting),
        "error": score(data.spend.sum().to_numpy(), world.roi().to_numpy(), *ends)["error"],
        "promised gain": promised["mean"],
        "true gain": true,
        "interval holds it": promised["low"] <= true <= promised["high"],
    }


def drift(_: Path | None) -> pd.DataFrame:
    rows = {}
    for kind, make in {"drifting": cases.drifting_business, "steady": cases.clear_business}.items():
        for setting, given in {"default": None, "`drift: []`": []}.items():
            each = [_judged(make(seed), given) for seed in tqdm(SEEDS, kind)]
            rows[kind, setting] = pd.DataFrame(each).mean()
    return pd.DataFrame(rows).T.rename_axis(["business", "fit"]).round(2)


def refresh(folder: Path | None) -> pd.DataFrame:
    groups = {
        "simulated": [_data(cases.random_business(seed)) for seed in SEEDS],
        "other people's files": [load(**case.arguments()) for case in cases.outside(folder)],
    }
    rows = {}
    for name, group in groups.items():
        moves = []
        for data in tqdm(group, name):
            earlier, now = model.fit(data.first(len(data.sales) - NEW_WEEKS)), model.fit(data)
            moves += list(
                comparison.returns(earlier, now, attribution.returns(now)[0])["sds"].abs()
            )
        if moves:
            rows[name] = {
                "returns": len(moves),
                "median move": round(np.median(moves), 2),
                "largest": round(max(moves), 2),
                "share within half an sd": round(np.mean(np.less(moves, comparison.STEADY)), 2),
            }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("data")

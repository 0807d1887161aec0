"""How well the defaults recover known returns, on other people's simulators and on hard kinds."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from benchmarks import cases, peers
from mmmlab.mmm import attribution, model
from mmmlab.mmm.data import load

SEEDS = range(1, 9)


def score(spend: np.ndarray, truth: np.ndarray, mean, low, high) -> dict[str, float]:
    """`error` and `credit` are shares of the sales that advertising truly brought."""
    brought = spend @ truth
    return {
        "error": spend @ np.abs(mean - truth) / brought,
        "credit": spend @ mean / brought,
        "coverage": np.mean((low <= truth) & (truth <= high)),
    }


def ours(case: cases.Case, truth: np.ndarray) -> dict[str, float]:
    fitted = model.fit(load(**case.arguments(), value=1))
    roi, spend = attribution.returns(fitted)[0], case.table[case.channels].sum().to_numpy()
    found = score(spend, truth, roi.mean(axis=0), *np.quantile(roi, [0.05, 0.95], axis=0))
    return found | {"converged": not fitted.fit.problems, "seconds": fitted.fit.seconds}


def theirs(case: cases.Case, truth: np.ndarray) -> dict[str, float]:
    table = case.table.assign(trend=np.arange(len(case.table)))
    with_trend = replace(case, table=table, controls=[*case.controls, "trend"])
    roi = peers.run("PyMC-Marketing", with_trend, harmonics=3)["roi"]
    return score(table[case.channels].sum().to_numpy(), truth, *map(np.array, roi.values()))


def of_kind(kind: str, seed: int) -> tuple[cases.Case, np.ndarray]:
    """A business, and its true returns for each unit of its columns."""
    world = cases.clear_business(seed, kind)
    case = cases.Case(kind, world.table, list(world.roi().index), ["price", "promotion"])
    return case, world.roi().to_numpy() * [channel.price for channel in world.channels]


def kinds(_: Path | None) -> pd.DataFrame:
    rows = {}
    for kind in tqdm(cases.KINDS, "Kinds"):
        businesses = [of_kind(kind, seed) for seed in SEEDS]
        found = pd.DataFrame([ours(*each) for each in businesses])
        peer = pd.DataFrame([theirs(*each) for each in businesses])["error"].mean()
        rows[kind] = {
            **found[["error", "credit", "coverage", "converged"]].mean(),
            "peer's error": peer,
            "ratio": found["error"].mean() / peer,
            "median seconds": found["seconds"].median(),
            "most seconds": found["seconds"].max(),
        }
    return pd.DataFrame(rows).T.rename_axis("kind").round(2)


def outside(folder: Path | None) -> pd.DataFrame | None:
    """The national files that a `cases.json` under `folder` lists, with the peer's error."""
    rows = {}
    for listing in folder.rglob("cases.json") if folder else []:
        for name, facts in tqdm(json.loads(listing.read_text()).items(), "Known returns"):
            if "error" in facts:
                table = pd.read_csv(listing.with_name(f"{name}.csv"))
                case = cases.Case(name, table, facts["channels"], facts["controls"])
                found = ours(case, np.array(facts["roi"]))
                rows[name] = found | {"peer's error": facts["error"]["pymc_marketing"]}
    if not rows:
        return None
    table = pd.DataFrame(rows).T.astype(float).drop(columns="seconds")
    table["ratio"] = table["error"] / table["peer's error"]
    table.loc["mean; the ratio's is geometric"] = table.mean().to_dict() | {
        "ratio": np.exp(np.log(table["ratio"]).mean())
    }
    return table.rename_axis("file").round(2)

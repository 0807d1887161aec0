"""The regional model's accuracy and speed."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from benchmarks import cases, peers
from benchmarks.memory import peak_megabytes
from benchmarks.recovery import score
from benchmarks.timing import facts, row
from mmmlab.mmm import attribution, checks, model
from mmmlab.mmm.data import load
from mmmlab.mmm.history import Data
from mmmlab.planning import planner

SEEDS = range(1, 13)
SIZES = [(20, 5), (40, 5)]  # regions and channels


def _case(world) -> cases.Case:
    return cases.Case("panel", world.table, list(world.roi().index), ["price", "promotion"])


def _scored(data: Data, truth: np.ndarray) -> tuple[dict, model.Model]:
    fitted = model.fit(data)
    roi = attribution.returns(fitted)[0]
    ends = roi.mean(axis=0), *np.quantile(roi, [0.05, 0.95], axis=0)
    return score(data.money.sum().to_numpy(), truth, *ends), fitted


def panels(_: Path | None) -> pd.DataFrame:
    rows = []
    for seed in tqdm(SEEDS, "Panels"):
        world = cases.random_country(seed)
        regional = _case(world).arguments() | {"value": 1}
        summed = regional | {"region": None, "population": None, "sum_over": "region"}
        for method, given in {"by region": regional, "added up": summed}.items():
            found, fitted = _scored(load(**given), world.roi().to_numpy())
            found |= {"converged": not fitted.fit.problems, "seconds": fitted.fit.seconds}
            rows.append({"fit": method, **found})
    grouped = pd.DataFrame(rows).groupby("fit", sort=False)
    return grouped.mean().assign(**{"most seconds": grouped["seconds"].max()}).round(2)


def outside(folder: Path | None) -> pd.DataFrame | None:
    """The regional files that a `cases.json` under `folder` lists, beside Meridian."""
    rows = []
    for listing in folder.rglob("cases.json") if folder else []:
        for name, known in json.loads(listing.read_text()).items():
            if "region" not in (table := pd.read_csv(listing.with_name(f"{name}.csv"))):
                continue
            case, truth = (
                cases.Case(name, table, known["channels"], known["controls"]),
                known["roi"],
            )
            found, fitted = _scored(load(**case.arguments(), value=1), np.array(truth))
            peer, spend = peers.run("Meridian", case), table[case.channels].sum().to_numpy()
            theirs = score(spend, np.array(truth), *map(np.array, peer["roi"].values()))
            both = {"mmmlab": (found, facts(fitted.fit)), "Meridian": (theirs, peer)}
            for method, (accuracy, timing) in both.items():
                rounded = {x: round(accuracy[x], 2) for x in ["error", "coverage"]}
                rows.append({"file": name, "method": method, **rounded, **row([timing])})
    return pd.DataFrame(rows) if rows else None


def growth(_: Path | None) -> pd.DataFrame:
    rows = []
    for regions, channels in tqdm(SIZES, "Regions"):
        data = load(**_case(cases.random_country(200, regions, channels)).arguments())
        with peak_megabytes() as memory:
            fitted = model.fit(data)
        found = {"regions": regions, "channels": channels, "peak MB": round(memory[0])}
        found |= row([facts(fitted.fit)])
        if not fitted.fit.problems:
            verdict = checks.verdict(fitted, attribution.returns(fitted)[0])
            found["seconds for a plan"] = round(planner.plan(fitted, verdict).seconds, 1)
        rows.append(found)
    return pd.DataFrame(rows)

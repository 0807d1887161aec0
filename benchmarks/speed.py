"""Effective draws per second, beside the peers and beside the posts' own methods."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from benchmarks import cases, peers
from benchmarks.timing import facts, row, seconds
from mmmlab import allocate, carryover, cobb_douglas, demands, stan
from mmmlab.mmm import model
from mmmlab.mmm.data import load

SEEDS = [1, 2]


def beside_peers(folder: Path | None) -> pd.DataFrame:
    rows, jobs = [], peers.WORK / "timed"
    for peer in peers.PYMC_VARIANTS:  # fills its cache of compiled code
        peers.run(peer, cases.simulated(100), 0, jobs)
    for case in tqdm([cases.simulated(101), *cases.outside(folder)], "Speed"):
        ours = row([facts(model.fit(load(**case.arguments()), seed=seed).fit) for seed in SEEDS])
        rows.append({"data": case.name, "method": "mmmlab", **ours})
        each = {x: row([peers.run(x, case, seed, jobs) for seed in SEEDS]) for x in peers.PEERS}
        peer = max(each, key=lambda name: each[name]["ESS per second"])
        lead = round(ours["ESS per second"] / max(each[peer]["ESS per second"], 0.1), 1)
        rows.append({"data": case.name, "method": peer, **each[peer], "our lead": lead})
    shutil.rmtree(jobs)  # the next run times both sides afresh
    return pd.DataFrame(rows)


def posts(_: Path | None) -> pd.DataFrame:
    truth = carryover.truth(5, [0.5, 0.8], [0.6, 0.5], 2)
    first = carryover.simulate(truth, carryover.random_draws(None, 100)).loc[2:]
    spend, sales, seeds = first[carryover.CHANNELS], first["y"], range(1, 6)
    second, longer = (cobb_douglas.simulate(demands.synthetic(n), None) for n in (261, 2610))
    nuts = {
        ("estimators", "Stan, integrated, 4 × (150 + 500)"): lambda s: carryover.fit(
            spend, sales, s
        ),
        ("adstock", "as published, 4 × (5,000 + 5,000)"): lambda s: stan.sample(
            "adstock", carryover.stan_data(spend, sales), s, 5000, 5000
        ),
        ("adstock", "integrated, 4 × (150 + 5,000)"): lambda s: carryover.fit(
            spend, sales, s, draws=5000
        ),
        ("trend_cycle", "fast model, NUTS"): lambda s: cobb_douglas.fit(second, "week", 6, s)[0],
        ("trend_cycle", "fast model, ten times the weeks"): lambda s: cobb_douglas.fit(
            longer, "week", 6, s
        )[0],
    }
    rows = {name: row([facts(fit(seed)) for seed in seeds]) for name, fit in nuts.items()}
    classical = {"least squares": carryover.least_squares, "Palda": carryover.palda}
    for name, method in classical.items():
        taken = np.mean([seconds(method, spend, sales) for _ in seeds])
        rows["estimators", name] = {"seconds": round(taken, 4)}
    advi = [seconds(cobb_douglas.fit_published, second, "week", 6, seed) for seed in SEEDS]
    rows["trend_cycle", "as published, ADVI"] = {"seconds": round(np.mean(advi), 1)}

    parts = cobb_douglas.fit(second, "week", 6, 1)[1]
    belief = np.array([30, 15]), parts.unit_sales[:, -6:], parts.elasticity
    exact = np.median([seconds(allocate.constant_returns, 100, *belief) for _ in range(5)])
    rows["budget", "exact plan"] = {"seconds": round(exact, 3)}
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis(["experiment", "method"])
    table = table.sort_index(level="experiment", sort_remaining=False, kind="stable")
    return table.astype({"smallest bulk ESS": "Int64", "divergences": "Int64"})

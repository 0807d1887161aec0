"""Effective draws per second, growth, and the planner's time."""

import tempfile
import time
from pathlib import Path

import cmdstanpy
import numpy as np
import pandas as pd
import psutil
from tqdm import tqdm

from benchmarks import cases, peers
from benchmarks.memory import peak_megabytes
from mmmlab import allocate, carryover, cobb_douglas, compiler, demands, stan
from mmmlab.mmm import attribution, checks, design, inputs, model, priors
from mmmlab.mmm.data import Data, load
from mmmlab.planning import planner as planning

# The slower peers run once, and on some of the data, to keep the benchmark near an hour.
ALL_PEERS = {"simulated 101", "Robyn"}
REPEATS = {"mmmlab": 2, "PyMC-Marketing": 2}
LARGEST = 2600, 30, "week"


def _timed(function, *arguments, **options) -> tuple[float, object]:
    started = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - started, result


def _facts(fit: stan.Fit) -> dict:
    return {"fit_seconds": fit.seconds, **fit.diagnostics}


def _row(runs: list[dict]) -> dict:
    table = pd.DataFrame(runs)
    return {
        "seconds": round(table["fit_seconds"].mean(), 2),
        "smallest bulk ESS": round(table["min_ess_bulk"].mean()),
        "ESS per second": round((table["min_ess_bulk"] / table["fit_seconds"]).mean(), 1),
        "largest R-hat": round(table["max_r_hat"].max(), 3),
        "divergences": int(table["divergences"].sum()),
    }


def beside_peers(folder: Path | None) -> pd.DataFrame:
    rows = []

    def seeds(method: str) -> range:
        return range(1, 1 + REPEATS.get(method, 1))

    for peer in peers.PYMC_VARIANTS:  # fills its cache of compiled code
        peers.run(peer, cases.simulated(100), seed=0)
    for case in tqdm([cases.simulated(101), *cases.outside(folder)], "Speed"):
        found = {
            "mmmlab": _row(
                [_facts(model.fit(load(**case.arguments()), seed=s).fit) for s in seeds("mmmlab")]
            )
        }
        rivals = list(peers.PEERS) if case.name in ALL_PEERS else ["PyMC-Marketing"]
        found |= {peer: _row([peers.run(peer, case, s) for s in seeds(peer)]) for peer in rivals}
        ours = found["mmmlab"]["ESS per second"]
        for method, row in found.items():
            lead = None if method == "mmmlab" else round(ours / max(row["ESS per second"], 0.1), 1)
            rows.append(
                {
                    "data": case.name,
                    "method": method,
                    "runs": len(seeds(method)),
                    **row,
                    "our lead": lead,
                }
            )
    return pd.DataFrame(rows)


def posts(_: Path | None) -> pd.DataFrame:
    truth = carryover.truth(5, [0.5, 0.8], [0.6, 0.5], 2)
    first = carryover.simulate(truth, carryover.random_draws(None, 100)).loc[2:]
    spend, sales, seeds = first[carryover.CHANNELS], first["y"], range(1, 4)
    second, longer = (cobb_douglas.simulate(demands.synthetic(n), None) for n in (261, 2610))
    nuts = {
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
    rows = {name: _row([_facts(fit(seed)) for seed in seeds]) for name, fit in nuts.items()}
    advi = [_timed(cobb_douglas.fit_published, second, "week", 6, seed)[0] for seed in seeds[:1]]
    rows["trend_cycle", "as published, ADVI"] = {"seconds": round(np.mean(advi), 1)}

    parts = cobb_douglas.fit(second, "week", 6, 1)[1]
    belief = np.array([30, 15]), parts.unit_sales[:, -6:], parts.elasticity
    exact = np.median([_timed(allocate.constant_returns, 100, *belief)[0] for _ in range(5)])
    rows["budget", "exact plan"] = {"seconds": round(exact, 3)}
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis(["experiment", "method"])
    return table.astype({"smallest bulk ESS": "Int64", "divergences": "Int64"})


def _sized(periods: int, channels: int, frequency: str) -> Data:
    case = cases.simulated(200, channels, periods)
    step = {"week": "7D", "day": "D"}[frequency]
    case.table["date"] = pd.date_range("1975-01-06", periods=periods, freq=step)
    return load(**case.arguments())


def _gradient(data: Data) -> tuple[float, float]:
    """Microseconds per leapfrog step, and the sampler's peak memory in MB."""
    stan_data = inputs.stan_data(data, design.build(data), priors.resolve(data), [])
    with tempfile.TemporaryDirectory() as folder:
        file = str(Path(folder, "data.json"))
        cmdstanpy.write_stan_json(file, stan_data)
        with peak_megabytes(psutil.Process(), own=False) as memory:
            run = compiler.build(compiler.source("mmm")).sample(
                file, 1, seed=1, inits=0, iter_warmup=0, iter_sampling=20, adapt_engaged=False,
                step_size=1e-4, max_treedepth=7, show_progress=False, output_dir=folder,
            )  # fmt: skip
        return 1e6 * run.time[0]["sampling"] / run.method_variables()["n_leapfrog__"].sum(), memory[
            0
        ]


def growth(_: Path | None) -> pd.DataFrame:
    sizes = [(52, 2, "week"), (156, 5, "week"), (156, 30, "week"), (520, 10, "week")]
    sizes += [(2600, 2, "week"), (1826, 20, "day"), LARGEST]
    rows = []
    for periods, channels, frequency in tqdm(sizes, "Growth"):
        data = _sized(periods, channels, frequency)
        microseconds, megabytes = _gradient(data)
        rows.append(
            {
                "periods": f"{periods} {frequency}s",
                "channels": channels,
                "µs per gradient": round(microseconds),
                "ns per period × channel": round(1000 * microseconds / periods / channels),
                "MB per chain": round(megabytes),
                **(
                    _row([_facts(model.fit(data).fit)])
                    if (periods, channels, frequency) != LARGEST
                    else {}
                ),
            }
        )
    return pd.DataFrame(rows).convert_dtypes()


def planner(_: Path | None) -> pd.DataFrame:
    rows = []
    for weeks, channels in [(13, 5), (52, 10)]:
        plans = []
        for seed in range(301, 304):
            fitted = model.fit(load(**cases.simulated(seed, channels).arguments()))
            verdict = checks.verdict(fitted, attribution.returns(fitted)[0])
            plans.append(planning.plan(fitted, verdict, weeks=weeks))
        rows.append(
            {
                "weeks × channels": f"{weeks} × {channels}",
                "mean seconds": round(np.mean([plan.seconds for plan in plans]), 2),
                "slowest": round(max(plan.seconds for plan in plans), 2),
                "largest optimality gap": f"{max(plan.gap for plan in plans):.0e}",
            }
        )
    return pd.DataFrame(rows)

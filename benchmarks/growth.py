"""How the fit and the planner grow with periods and channels."""

import tempfile
from pathlib import Path

import cmdstanpy
import numpy as np
import pandas as pd
from tqdm import tqdm

from benchmarks import cases
from benchmarks.memory import peak_megabytes
from benchmarks.timing import facts, row
from mmmlab.mmm import attribution, checks, design, fast_inputs, model, priors
from mmmlab.mmm.data import load
from mmmlab.mmm.history import Data
from mmmlab.planning import planner as planning
from mmmlab.stan import compiler

# Periods, channels, frequency and the business's seed.
SIZES = [(52, 2, "week", 200), (156, 5, "week", 200), (156, 30, "week", 200)]
SIZES += [(520, 10, "week", 200), (2600, 2, "week", 200), (2600, 30, "week", 200)]
SIZES += [(1826, 20, "day", seed) for seed in (200, 201, 202)]


def _sized(periods: int, channels: int, frequency: str, seed: int) -> Data:
    case = cases.simulated(seed, channels, periods)
    step = {"week": "7D", "day": "D"}[frequency]
    case.table["date"] = pd.date_range("1975-01-06", periods=periods, freq=step)
    return load(**case.arguments())


def _gradient(data: Data) -> tuple[float, float]:
    """Microseconds per leapfrog step, and the sampler's peak memory in MB."""
    stan_data = fast_inputs.stan_data(data, design.build(data), priors.resolve(data), [])
    with tempfile.TemporaryDirectory() as folder:
        file = str(Path(folder, "data.json"))
        cmdstanpy.write_stan_json(file, stan_data)
        with peak_megabytes() as memory:
            run = compiler.build(compiler.source("mmm_fast")).sample(
                file, 1, seed=1, inits=0, iter_warmup=0, iter_sampling=20, adapt_engaged=False,
                step_size=1e-4, max_treedepth=7, show_progress=False, output_dir=folder,
            )  # fmt: skip
        steps = run.method_variables()["n_leapfrog__"].sum()
    return 1e6 * run.time[0]["sampling"] / steps, memory[0]


def fit(_: Path | None) -> pd.DataFrame:
    rows = []
    for periods, channels, frequency, seed in tqdm(SIZES, "Growth"):
        data = _sized(periods, channels, frequency, seed)
        microseconds, megabytes = _gradient(data)
        rows.append(
            {
                "periods": f"{periods} {frequency}s",
                "channels": channels,
                "µs per gradient": round(microseconds),
                "ns per period × channel": round(1000 * microseconds / periods / channels),
                "MB per chain": round(megabytes),
                **row([facts(model.fit(data).fit)]),
            }
        )
    return pd.DataFrame(rows)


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
                "largest optimality gap": f"{max(plan.gap or 0 for plan in plans):.0e}",
                "S-shaped, so not proved": sum(plan.gap is None for plan in plans),
            }
        )
    return pd.DataFrame(rows)

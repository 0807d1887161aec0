"""Run a Stan program: NUTS, the posterior's peak, or ADVI."""

import json
import os
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mmmlab.stan import compiler
from mmmlab.stan.fit import Fit

CHAINS = 4
# Each attempt's target acceptance rate, and its length relative to the first.
ATTEMPTS = [(0.8, 1), (0.95, 2), (0.99, 4)]


def text(program: str) -> str:
    """A program's text, given that text or the name of one of ours."""
    return program if "{" in program else compiler.source(program)


def sample(
    program: str,
    data: dict | str,
    seed: int,
    warmup: int = 300,
    draws: int = 1000,
    counted: Sequence[str] = (),
    attempts: Sequence[tuple[float, int]] = ATTEMPTS,
    adapt_metric: bool = True,
    **options: Any,
) -> Fit:
    """Four chains of NUTS, repeated with smaller steps and more draws until they converge."""
    model, sampled = compiler.build(text(program)), compiler.parameters(text(program))
    if not adapt_metric:  # with no adaptation windows, the whole warm-up goes to the step size
        options |= {"adapt_init_phase": 0, "adapt_metric_window": 0, "adapt_step_size": warmup}
    started = time.perf_counter()
    for acceptance, length in attempts:
        with tempfile.TemporaryDirectory() as folder:
            run = model.sample(
                data,
                chains=CHAINS,
                parallel_chains=min(CHAINS, os.cpu_count() or 1),
                seed=seed,
                iter_warmup=warmup * length,
                iter_sampling=draws * length,
                adapt_delta=acceptance,
                output_dir=folder,
                show_progress=False,
                **options,
            )
            table = run.draws().swapaxes(0, 1)
        variables = {n: v.extract_reshape(table) for n, v in run.metadata.stan_vars.items()}
        diverging = table[:, :, run.column_names.index("divergent__")] > 0
        names = tuple(name for name in sampled if name in variables)
        seconds = time.perf_counter() - started
        fit = Fit(variables, diverging, names, tuple(counted) or names, seconds)
        if not fit.problems:
            break
    return fit


def mode(program: str, data: str, start: dict | float) -> tuple[dict, np.ndarray]:
    """The posterior's peak and a covariance from its curvature, for unbounded parameters."""
    with tempfile.TemporaryDirectory() as folder:
        peak = compiler.build(text(program)).optimize(
            data, seed=1, inits=start, jacobian=True, require_converged=False, output_dir=folder
        )
        report = Path(folder, "curvature.json")
        compiler.run_method(
            text(program),
            *["laplace", f"mode={peak.runset.csv_files[0]}", "draws=1", "data", f"file={data}"],
            *["output", f"file={Path(folder, 'draws.csv')}", f"diagnostic_file={report}"],
        )
        hessian = np.array(json.loads(report.read_text())["Hessian"], dtype=float)
        row = peak.optimized_params_np
    values = {n: v.extract_reshape(row) for n, v in peak.metadata.stan_vars.items()}
    curvatures, axes = np.linalg.eigh(-hessian)
    covariance = axes / np.maximum(curvatures, 0.1) @ axes.T
    names = [name for name in compiler.parameters(text(program)) if name in values]
    return {name: values[name] for name in names}, (covariance + covariance.T) / 2


def advi(program: str, data: dict, seed: int) -> dict[str, np.ndarray]:
    """Draws from a mean-field approximation, at Stan's default settings."""
    with tempfile.TemporaryDirectory() as folder:
        run = compiler.build(text(program)).variational(
            data, seed=seed, output_dir=folder, require_converged=False
        )
        return {name: np.asarray(x) for name, x in run.stan_variables(mean=False).items()}

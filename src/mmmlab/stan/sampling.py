"""Run a Stan program: NUTS, the posterior's peak, or ADVI."""

import contextlib
import json
import os
import re
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mmmlab.errors import InputError
from mmmlab.stan import compiler
from mmmlab.stan.fit import Fit

CHAINS = 4
# Each attempt's target acceptance rate, and its length relative to the first.
ATTEMPTS = [(0.8, 1), (0.95, 2), (0.99, 4)]
MAX_DEPTH = 10  # Stan's default: at most 2**10 steps in a transition
# ArviZ's names for the sampler's statistics, with Stan's names and their types.
STATS = {
    "energy": ("energy__", float),
    "tree_depth": ("treedepth__", int),
    "n_steps": ("n_leapfrog__", int),
    "step_size": ("stepsize__", float),
    "acceptance_rate": ("accept_stat__", float),
    "lp": ("lp__", float),
}
# A flatter direction is given this curvature: an sd of about 3, wide on an unbounded scale.
MIN_CURVATURE = 0.1


@contextlib.contextmanager
def _output_folder() -> Iterator[str]:
    """A folder for one run of Stan, in which a failure becomes a plain message."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            yield folder
        except RuntimeError as error:
            logs = sorted(Path(folder).glob("*stdout.txt"))
            consoles = [log.read_text(encoding="utf-8", errors="replace") for log in logs]
            # A chain that ran to its end reports its time.
            unfinished = [console for console in consoles if "Elapsed Time" not in console]
            raise compiler.failure(unfinished[0] if unfinished else str(error)) from None


def sample(
    program: str,
    data: dict | str,
    seed: int,
    warmup: int = 300,
    draws: int = 1000,
    counted: Sequence[str] = (),
    attempts: Sequence[tuple[float, int]] = ATTEMPTS,
    adapt_metric: bool = True,
    checked: Sequence[str] = (),
    **options: Any,
) -> Fit:
    """Four chains of NUTS, repeated with smaller steps and more draws until they converge.

    R-hat is taken over `checked`, and the effective sample sizes over `counted`. Both default to
    the parameters.
    """
    model, sampled = compiler.build(program), compiler.parameters(program)
    if not sampled:
        raise InputError("The program has no parameters, so there is no posterior to sample.")
    if not warmup:
        options |= {"adapt_engaged": False}
    elif not adapt_metric:  # with no adaptation windows, the whole warm-up goes to the step size
        options |= {"adapt_init_phase": 0, "adapt_metric_window": 0, "adapt_step_size": warmup}
    started = time.perf_counter()
    for acceptance, length in attempts:
        # A longer attempt takes smaller steps, so it may take more of them.
        settings: dict[str, Any] = {"max_treedepth": MAX_DEPTH + int(np.log2(length)), **options}
        with _output_folder() as folder:
            run = model.sample(
                data,
                chains=CHAINS,
                parallel_chains=min(CHAINS, os.cpu_count() or 1),
                seed=seed,
                iter_warmup=warmup * length,
                iter_sampling=draws * length,
                adapt_delta=acceptance if warmup else None,
                output_dir=folder,
                show_progress=False,
                **settings,
            )
            table = run.draws().swapaxes(0, 1)
        variables = {n: v.extract_reshape(table) for n, v in run.metadata.stan_vars.items()}
        column = dict(zip(run.column_names, np.moveaxis(table, 2, 0), strict=True))
        stats = {name: column[source].astype(kind) for name, (source, kind) in STATS.items()}
        stats["reached_max_treedepth"] = stats["tree_depth"] >= settings["max_treedepth"]
        diverging = column["divergent__"] > 0
        names = tuple(name for name in checked or sampled if name in variables)
        seconds = time.perf_counter() - started
        fit = Fit(variables, diverging, names, tuple(counted) or names, seconds, stats)
        if not fit.problems:
            break
    return fit


def _covariance(report: str) -> np.ndarray:
    """The inverse curvature in Stan's report. An entry that overflowed is a standard normal's."""
    hessian = np.array(json.loads(re.sub(r"\bInf\b", "Infinity", report))["Hessian"], dtype=float)
    known = np.isfinite(hessian) & np.isfinite(hessian.T)
    curvatures, axes = np.linalg.eigh(np.where(known, -hessian, np.eye(len(hessian))))
    covariance = axes / np.maximum(curvatures, MIN_CURVATURE) @ axes.T
    return (covariance + covariance.T) / 2


def mode(program: str, data: str, start: dict | float) -> tuple[dict, np.ndarray]:
    """Every variable at the posterior's peak, and the unbounded parameters' covariance there."""
    model = compiler.build(program)
    with _output_folder() as folder:
        peak = model.optimize(
            data, seed=1, inits=start, jacobian=True, require_converged=False, output_dir=folder
        )
        report = Path(folder, "curvature.json")
        compiler.run_method(
            program,
            *["laplace", f"mode={peak.runset.csv_files[0]}", "draws=1", "data", f"file={data}"],
            *["output", f"file={Path(folder, 'draws.csv')}", f"diagnostic_file={report}"],
        )
        covariance = _covariance(report.read_text(encoding="utf-8"))
        row = peak.optimized_params_np
    return {n: v.extract_reshape(row) for n, v in peak.metadata.stan_vars.items()}, covariance


def laplace(program: str, data: str, start: dict, seed: int, draws: int) -> dict[str, np.ndarray]:
    """Draws of every variable, from the normal that has the posterior's peak and curvature."""
    model = compiler.build(program)
    with _output_folder() as folder:
        options: dict[str, Any] = {"seed": seed, "jacobian": True}
        peak = model.optimize(
            data, inits=start, require_converged=False, output_dir=folder, **options
        )
        # Its files could take the same names as the peak's.
        run = model.laplace_sample(data, peak, draws, output_dir=Path(folder, "draws"), **options)
        table = run.draws()
    return {name: x.extract_reshape(table) for name, x in run.metadata.stan_vars.items()}


def advi(program: str, data: dict, seed: int) -> dict[str, np.ndarray]:
    """Draws from a mean-field approximation, at Stan's default settings."""
    with _output_folder() as folder:
        run = compiler.build(program).variational(
            data, seed=seed, output_dir=folder, require_converged=False
        )
        return {name: np.asarray(x) for name, x in run.stan_variables(mean=False).items()}

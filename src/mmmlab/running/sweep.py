"""`mmmlab sweep`: run a notebook over seeds and a grid of parameters, resumably."""

import contextlib
import hashlib
import io
import itertools
import json
import os
from collections.abc import Iterator, Sequence
from concurrent import futures
from pathlib import Path
from typing import Any

import filelock
import nbformat
import pandas as pd
from nbformat import NotebookNode
from tqdm import tqdm

from mmmlab.errors import InputError
from mmmlab.files import writing
from mmmlab.running import source, task

FORMAT = 1
MAX_RUNS = 100_000


def essentials(notebook: NotebookNode) -> NotebookNode:
    """The code up to the cell tagged `estimates`, without cells tagged `figure` or `aside`."""
    cells: list[NotebookNode] = []
    for cell in notebook.cells:
        if cell.cell_type == "code" and not source.tags(cell) & {"figure", "aside"}:
            cells.append(nbformat.from_dict(cell | {"id": f"cell-{len(cells)}"}))
        if "estimates" in source.tags(cell):
            break
    return nbformat.from_dict(notebook | {"cells": cells})


@contextlib.contextmanager
def executor(scheduler: str | None, workers: int | None) -> Iterator[futures.Executor]:
    """Local threads, each driving a kernel, or the workers of a Dask cluster."""
    with contextlib.ExitStack() as stack:
        if scheduler is None:
            stack.callback(task.close_kernels)
            cores = (
                len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
            )
            pool = futures.ThreadPoolExecutor(workers or cores)
            stack.callback(pool.shutdown, cancel_futures=True)
            yield pool
            return
        try:
            import distributed
        except ImportError:
            raise InputError("--scheduler needs Dask: `pip install distributed`.") from None
        try:
            client = stack.enter_context(distributed.Client(scheduler, timeout=10))
        except (OSError, ValueError):
            raise InputError(f"No Dask scheduler answers at {scheduler}.") from None
        yield client.get_executor(pure=False)


def _files(values: dict[str, Any]) -> dict[str, bytes]:
    named = {name: x for name, x in values.items() if isinstance(x, str)}
    return {name: Path(x).read_bytes() for name, x in named.items() if os.path.isfile(x)}  # noqa: PTH113


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _claim(out: Path, identity: dict[str, Any]) -> None:
    """Tie the folder to one experiment, so that no other's results can join it."""
    path = out / "sweep.json"
    if not path.exists():
        if (out / "results.csv").exists() or (out / "runs").exists():
            raise InputError(
                f"'{out}' holds results that are not from a sweep. Choose another --out."
            )
        writing.write_json(path, identity)
    earlier = json.loads(path.read_text(encoding="utf-8"))
    if changed := [part for part in identity if identity[part] != earlier.get(part)]:
        raise InputError(
            f"'{out}' holds a sweep with other {' and '.join(changed)}. Choose another --out, "
            "or delete that folder."
        )


def collect(out: Path) -> pd.DataFrame:
    """Every finished run in a sweep's folder, as the table in `results.csv`."""
    runs = [json.loads(x.read_text(encoding="utf-8")) for x in (out / "runs").glob("*.json")]
    tables = []
    for run in sorted(runs, key=lambda run: (run["point"], run["seed"])):
        text = io.StringIO(run["estimates"] or 'parameter\n""\n')
        rows = pd.read_csv(text, float_precision="round_trip")
        grid = {
            k: json.dumps(x) if isinstance(x, list | dict) else x for k, x in run["grid"].items()
        }
        labels = {"seed": run["seed"], **grid, "status": run["status"], "message": run["message"]}
        tables.append(pd.concat([pd.DataFrame(labels, rows.index), rows], axis=1))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def sweep(
    wanted: str,
    seeds: Sequence[int],
    out: str | Path,
    given: dict[str, Any] | None = None,
    grid: dict[str, list] | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
) -> pd.DataFrame:
    """Run what `out` does not hold yet, and return everything that it then holds."""
    path, out, given, grid = source.find(wanted), Path(out), given or {}, grid or {}
    notebook = essentials(source.read(path))
    for name in set(given) & set(grid) | {"seed"} & {*given, *grid}:
        raise InputError(f"`{name}` is set twice. Seeds go in --seeds, and the rest in one place.")
    combinations = list(itertools.islice(itertools.product(*grid.values()), MAX_RUNS + 1))
    if not 0 < len(seeds) * len(combinations) <= MAX_RUNS:
        raise InputError(f"A sweep takes from 1 to {MAX_RUNS:,} runs.")
    for seed in min(seeds), max(seeds):
        source.check(notebook, {"seed": seed})
    fixed = source.check(notebook, given)
    points = [source.check(notebook, dict(zip(grid, x, strict=True))) for x in combinations]
    points = list({json.dumps(point): point for point in points}.values())
    files = [_files(fixed | point) for point in points]
    text, code = nbformat.writes(notebook), task.fingerprint()
    identity = {
        "format": FORMAT,
        "notebook": _digest(json.dumps([cell.source for cell in notebook.cells]).encode()),
        "code": code,
        "parameters": fixed,
        "grid": points,
        "input files": [{name: _digest(x) for name, x in each.items()} for each in files],
    }
    out.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(filelock.FileLock(out / ".lock", timeout=0))
        except filelock.Timeout:
            raise InputError(f"Another sweep is running in '{out}'.") from None
        _claim(out, identity)
        runs = {
            out / "runs" / f"{i}-{seed}.json": (i, seed)
            for i in range(len(points))
            for seed in seeds
        }
        pool = stack.enter_context(executor(scheduler, workers))
        pending = {
            pool.submit(
                task.perform, task.Task(text, fixed | points[i] | {"seed": seed}, files[i], code)
            ): file
            for file, (i, seed) in runs.items()
            if not file.exists()
        }
        done = len(runs) - len(pending)
        finished = futures.as_completed(pending)
        try:
            for future in tqdm(finished, source.name(path), len(runs), initial=done, unit="run"):
                i, seed = runs[pending[future]]
                labels = {"seed": seed, "point": i, "grid": points[i]}
                writing.write_json(pending[future], labels | future.result())
        finally:
            if not (results := collect(out)).empty:
                writing.write_csv(out / "results.csv", results)
    return results


def tally(results: pd.DataFrame) -> pd.Series:
    """The number of runs with each status."""
    labels = results.iloc[:, : list(results).index("status") + 1]
    counts = labels.drop_duplicates()["status"].value_counts()
    return counts.reindex(["ok", "unconverged", "failed"], fill_value=0)

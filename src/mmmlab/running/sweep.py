"""`mmmlab sweep`: run a notebook over seeds and a grid of parameters, resumably."""

import itertools
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nbformat
import pandas as pd
from nbformat import NotebookNode
from tqdm import tqdm

from mmmlab.errors import InputError
from mmmlab.files import table
from mmmlab.running import pools, records, source, task
from mmmlab.running.records import collect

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


def _files(values: dict[str, Any]) -> dict[str, bytes]:
    """The input files. A bare word, such as a column's name, is a file only if given as `data`."""
    files = {}
    for name, value in task.flat(values).items():
        is_data = name.partition("/")[0] == "data"
        is_path = isinstance(value, str) and (is_data or re.search(r"[./\\]", value))
        # Path.is_file raises on text that is too long to be a path.
        if is_path and os.path.isfile(value):  # noqa: PTH113
            files[name] = Path(value).read_bytes()
    return files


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
    if twice := set(given) & set(grid) | {"seed"} & {*given, *grid}:
        raise InputError(
            f"`{min(twice)}` is set twice. Seeds go in --seeds, and the rest in one place."
        )
    combinations = list(itertools.islice(itertools.product(*grid.values()), MAX_RUNS + 1))
    if not 0 < len(seeds) * len(combinations) <= MAX_RUNS:
        raise InputError(f"A sweep takes from 1 to {MAX_RUNS:,} runs.")
    for seed in min(seeds), max(seeds):
        source.check(notebook, {"seed": seed})
    fixed = source.check(notebook, given)
    if isinstance(fixed.get("data"), str) and len(several := table.sources(fixed["data"])) > 1:
        fixed["data"] = several
    points = [source.check(notebook, dict(zip(grid, x, strict=True))) for x in combinations]
    points = list({json.dumps(point): point for point in points}.values())
    files = [_files(fixed | point) for point in points]
    text, code = nbformat.writes(notebook), task.fingerprint()
    identity = {
        "notebook": records.digest(json.dumps([cell.source for cell in notebook.cells]).encode()),
        "code": code,
        "parameters": fixed,
        "grid": points,
        "input files": [{name: records.digest(x) for name, x in each.items()} for each in files],
    }
    with records.claim(out, identity):
        runs = [(i, int(seed)) for i in range(len(points)) for seed in dict.fromkeys(seeds)]
        done = records.finished(out)
        tasks = {
            (i, seed): task.Task(text, fixed | points[i] | {"seed": seed}, files[i], code)
            for i, seed in runs
            if (i, seed) not in done
        }
        skipped = len(runs) - len(tasks)
        try:
            with pools.running(tasks, scheduler, workers) as arriving:
                for (i, seed), result in tqdm(
                    arriving, source.name(path), len(runs), initial=skipped, unit="run"
                ):
                    records.add(out, {"seed": seed, "point": i, "grid": points[i]} | result)
        finally:
            results = collect(out)
            records.publish(out, results)
    return results


def tally(results: pd.DataFrame) -> pd.Series:
    """The number of runs with each status."""
    labels = results.iloc[:, : list(results).index("status") + 1]
    counts = labels.drop_duplicates()["status"].value_counts()
    return counts.reindex(["ok", "unconverged", "failed"], fill_value=0)

"""Wall time and memory of each way in, from the command to its end."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd

from benchmarks import cases, peers
from benchmarks.memory import peak_megabytes
from benchmarks.timing import seconds
from mmmlab import paths
from tools import teach

REPEATS = 3
ROLES = "-p data sales.csv -p sales sales -p channels channel_* -p controls price,promotion"
FIT = f"mmmlab run fit_your_data {ROLES}"
PYTHON = (
    "from mmmlab.mmm import data, model; "
    "model.fit(data.load('sales.csv', 'date', 'sales', ['channel_*'], ['price', 'promotion']))"
)


def _papermill(notebook: str) -> str:
    return shlex.join(["papermill", str(paths.NOTEBOOKS / notebook), "out.ipynb"])


COMMANDS = {
    "`mmmlab --help`": "mmmlab --help",
    "Python: import, read and fit": shlex.join([sys.executable, "-c", PYTHON]),
    "`mmmlab run fit_your_data`, no hold-out": f"{FIT} -p holdout 0 --out quick",
    "`mmmlab run fit_your_data`": f"{FIT} --out fit",
    "`papermill` on fit_your_data, no hold-out": (
        f"{_papermill('07_fit_your_data.ipynb')} {ROLES} -p holdout 0 -p out milled"
    ),
    "`mmmlab run plan_your_budget`": "mmmlab run plan_your_budget -p fit fit/fit.nc --out plan",
    "`mmmlab run estimators`": "mmmlab run estimators --out estimators",
    "`papermill` on estimators": f"{_papermill('02_estimators.ipynb')} -p seed 7",
}
SWEEP = "mmmlab sweep estimators --seeds 1-200 --out sweep"


def _measure(command: str, folder: str | Path, repeats: int = 1, **options) -> dict:
    options |= {"cwd": folder, "check": True, "capture_output": True}
    with peak_megabytes() as memory:
        times = [seconds(subprocess.run, shlex.split(command), **options) for _ in range(repeats)]
    return {"seconds": round(np.median(times), 2), "peak MB": round(memory[0]) or None}


def _table(rows: dict[str, dict], name: str) -> pd.DataFrame:
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(name).convert_dtypes()


def commands(_: Path | None) -> pd.DataFrame:
    case = cases.simulated(102)
    with tempfile.TemporaryDirectory() as folder:
        case.table.to_csv(Path(folder, "sales.csv"), index=False)
        rows = {name: _measure(command, folder, REPEATS) for name, command in COMMANDS.items()}
        rows["`mmmlab sweep estimators`, 200 seeds, once"] = _measure(SWEEP, folder)
        with peak_megabytes() as memory:
            runs = [peers.run("PyMC-Marketing", case, s, Path(folder)) for s in range(REPEATS)]
    theirs = np.median([run["import_seconds"] + run["fit_seconds"] for run in runs])
    rows["PyMC-Marketing: import and fit"] = {
        "seconds": round(theirs, 2),
        "peak MB": round(memory[0]),
    }
    return _table(rows, "interface")


def make(_: Path | None) -> pd.DataFrame:
    """The last commit, in a new clone with an empty cache of compiled models."""
    edits = {
        "cold": None,
        "nothing stale": None,
        "after an edit to one lesson": "notebooks/02_estimators.py",
        "warm: after an edit to the package": "src/mmmlab/plot.py",
    }
    rows = {}
    with tempfile.TemporaryDirectory() as folder:
        clone, env = Path(folder, "clone"), os.environ | {"MMMLAB_CACHE": f"{folder}/cache"}
        subprocess.run(["git", "clone", "--quiet", Path(__file__).parents[1], clone], check=True)
        for name, edited in edits.items():
            if edited:
                (clone / edited).touch()
            rows[name] = _measure("make", clone, env=env)
    return _table(rows, "`make`")


def student_cells(_: Path | None) -> pd.DataFrame:
    rows = {}
    with tempfile.TemporaryDirectory() as folder:
        teach.main(Path(folder))
        for copy in sorted(Path(folder).glob("*.ipynb")):
            whole = _measure(f"papermill {copy.name} out.ipynb", folder)
            cells = nbformat.read(Path(folder, "out.ipynb"), 4).cells
            slowest = max(cell.metadata.papermill.duration for cell in cells)
            rows[copy.stem] = {"seconds": whole["seconds"], "slowest cell": round(slowest, 1)}
    return _table(rows, "student copy")

"""Wall time and memory of each way in, from the command to its end."""

import subprocess
import tempfile
import time
from pathlib import Path

import pandas as pd
import psutil

from benchmarks import cases
from benchmarks.memory import peak_megabytes
from mmmlab import paths

ROLES = "-p data sales.csv -p sales sales -p channels channel_* -p controls price,promotion"
FIT = f"mmmlab run fit_your_data {ROLES}"
PAPERMILL_FIT = f"papermill 07_fit_your_data.ipynb out.ipynb {ROLES}"
COMMANDS = {
    "`mmmlab --help`": "mmmlab --help",
    "`mmmlab run estimators`": "mmmlab run estimators --out estimators",
    "`papermill` on estimators": "papermill 02_estimators.ipynb out.ipynb -p seed 7",
    "`mmmlab sweep estimators`, 200 seeds": "mmmlab sweep estimators --seeds 1-200 --out sweep",
    "`mmmlab run fit_your_data`, no hold-out": f"{FIT} -p holdout 0 --out quick",
    "`mmmlab run fit_your_data`": f"{FIT} --out fit",
    "`papermill` on fit_your_data, no hold-out": f"{PAPERMILL_FIT} -p holdout 0",
    "`mmmlab run plan_your_budget`": "mmmlab run plan_your_budget -p fit fit/fit.nc --out plan",
}


def measure(_: Path | None) -> pd.DataFrame:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        cases.simulated(102).table.to_csv(Path(folder, "sales.csv"), index=False)
        for name, command in COMMANDS.items():
            words = [
                paths.NOTEBOOKS / x if x[0] == "0" and "_" in x else x for x in command.split()
            ]
            started = time.perf_counter()
            with peak_megabytes(psutil.Process(), own=False) as memory:
                subprocess.run(words, cwd=folder, check=True, capture_output=True)
            seconds = round(time.perf_counter() - started, 2)
            rows.append({"interface": name, "seconds": seconds, "peak MB": round(memory[0])})
    return pd.DataFrame(rows)

"""`make sweeps`: run the long sweeps and keep what the many_seeds notebook needs from them."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from mmmlab import paths
from mmmlab.files import writing
from mmmlab.running import task
from mmmlab.running.sweep import sweep

SEEDS = 200
OTHER_SEEDS = {
    ("trend_cycle", "published"): 12,
    ("calibration", "trend_cycle"): 400,
    ("curves", "2 years"): 40,
    ("curves", "60 years"): 6,
    ("regions", "lesson"): 30,
    ("drifting_effects", "lesson"): 30,
}
MODELS = ["adstock", "wrong_adstock", "trend_cycle", "mmm", "regions"]
PREDECESSOR = {"effect": [0.5, 0.3], "decay": [0.9, 0.2], "noise_variance": 5}
# For each table, named after its notebook: the settings, and their parameters.
STUDIES: dict[str, dict[str, dict]] = {
    "estimators": {
        "post": {},
        "predecessor": PREDECESSOR | {"spend_design": "predecessor"},
        "all weeks": {"drop_first_week": False},
        "one decay": {"decay": [0.6, 0.6]},
        "one decay, little noise": {"decay": [0.6, 0.6], "noise_variance": 0.05},
        "two decays, little noise": {"decay": [0.9, 0.2], "noise_variance": 0.05},
        **{f"{n} weeks": {"weeks": n} for n in [25, 50, 200, 400]},
        **{f"effect {x}": {"effect": [0.5, x]} for x in [0.3, 1.6]},
        **{f"decay {x}": {"decay": [0.6, x]} for x in [0.2, 0.8]},
    },
    "calibration": {x: {"model": x} for x in MODELS},
    "regions": {"lesson": {}},
    "drifting_effects": {"lesson": {}},
    "budget": {"post": {}},
    "curves": {"2 years": {}, "60 years": {"years": 60}},
    "trend_cycle": {"post": {}, "published": {"published": True}},
}


def condense(results: pd.DataFrame) -> pd.DataFrame:
    """One row per seed and method, with columns such as "error:decay[x1]".

    `inside` is the narrowest central interval that holds the truth: 50, 90, or else 100. A
    `score` has no truth to compare with. An `attempt` is one run of a noisy solver, such as
    "reached[no noise]": only its average over seeds is the same on another machine.
    """
    rows = results.assign(
        method=results.get("method", "stan"), message=results["message"].fillna("")
    )
    truth = rows["truth"]
    if "rank" in rows:
        measures = {"rank": rows["rank"]}
    else:
        holds = [truth.between(rows["q25"], rows["q75"]), truth.between(rows["low"], rows["high"])]
        attempt = truth.isna() & rows["parameter"].str.contains("[", regex=False)
        measures = {
            "error": (rows["mean"] - truth).round(4),
            "inside": pd.Series(np.select(holds, [50, 90], 100)).where(truth.notna()),
            "score": rows["mean"].round(4).where(truth.isna() & ~attempt),
            "attempt": rows["mean"].round(4).where(attempt),
        }
    keys = ["seed", "method", "status", "message"]
    long = rows[[*keys, "parameter"]].fillna({"method": "stan"}).assign(**measures)
    wide = long.pivot(index=keys, columns="parameter").dropna(axis=1, how="all")
    return (
        wide.set_axis([":".join(pair) for pair in wide.columns], axis=1)
        .convert_dtypes()
        .reset_index()
    )


def main(notebooks: list[str]) -> None:
    work = Path("build/sweeps", task.fingerprint()[:12])
    for notebook in notebooks or STUDIES:
        tables = {}
        for setting, values in STUDIES[notebook].items():
            seeds = range(1, 1 + OTHER_SEEDS.get((notebook, setting), SEEDS))
            tables[setting] = condense(sweep(notebook, seeds, work / notebook / setting, values))
        table = pd.concat(tables, names=["setting", None]).droplevel(1)
        writing.write_csv(paths.MEASURED / f"{notebook}.csv", table)


if __name__ == "__main__":
    main(sys.argv[1:])

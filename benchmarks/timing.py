"""What the timed parts share."""

import time

import pandas as pd

from mmmlab import stan


def seconds(function, *arguments, **options) -> float:
    started = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - started


def facts(fit: stan.Fit) -> dict:
    return {"fit_seconds": fit.seconds, **fit.diagnostics}


def row(runs: list[dict]) -> dict:
    table = pd.DataFrame(runs)
    return {
        "seconds": round(table["fit_seconds"].mean(), 2),
        "smallest bulk ESS": round(table["min_ess_bulk"].mean()),
        "ESS per second": round((table["min_ess_bulk"] / table["fit_seconds"]).mean(), 1),
        "largest R-hat": round(table["max_r_hat"].max(), 3),
        "divergences": int(table["divergences"].sum()),
    }

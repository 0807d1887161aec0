"""The committed results of `make sweeps` and `make bench`, for notebooks to draw on."""

import numpy as np
import pandas as pd

from mmmlab import paths

Z_90 = 1.645  # standard errors on each side of a 90% interval
CLEAR = 3  # standard errors that chance rarely reaches, even over several comparisons


def timings(experiment: str) -> pd.DataFrame:
    """One experiment's benchmark rows. A live timing would change on every run."""
    table = pd.read_csv(paths.MEASURED / "timings.csv", index_col="experiment")
    rows = table.loc[[experiment]].set_index("method")
    return rows[["seconds", "ESS per second"]].dropna(axis=1, how="all")


def runs(notebook: str) -> pd.DataFrame:
    """One row per setting, seed and method; columns are (measure, parameter) pairs."""
    table = pd.read_csv(paths.MEASURED / f"{notebook}.csv", dtype={"message": str})
    table = table.set_index(["setting", "method", "seed", "status"]).drop(columns="message")
    table.columns = pd.MultiIndex.from_tuples([name.split(":", 1) for name in table])
    return table


def tally(table: pd.DataFrame) -> pd.DataFrame:
    """How many seeds of each setting ended in each way."""
    seeds = table.index.to_frame(index=False).drop_duplicates(["setting", "seed"])
    counts = pd.crosstab(seeds["setting"], seeds["status"]).rename_axis(columns=None)
    return counts.reindex(
        seeds["setting"].unique(), columns=["ok", "unconverged", "failed"], fill_value=0
    )


def pick(table: pd.DataFrame, setting: str, measure: str, method: str = "stan") -> pd.DataFrame:
    """Seed × parameter. Unconverged seeds stay in: dropping hard cases would flatter a method."""
    rows = table.xs(setting).xs(method)[measure].droplevel("status")
    return pd.DataFrame(rows).dropna(how="all").dropna(axis=1, how="all")


def _with_error(mean: pd.Series, error: pd.Series) -> pd.DataFrame:
    table = pd.DataFrame({"mean": mean, "error": error}).rename_axis("parameter")
    return table.assign(low=mean - Z_90 * error, high=mean + Z_90 * error)


def mean(values: pd.DataFrame) -> pd.DataFrame:
    """Each column's mean over seeds, with its Monte Carlo standard error and 90% interval."""
    return _with_error(values.mean(), values.astype(float).sem())


def rmse(errors: pd.DataFrame) -> pd.DataFrame:
    squares = mean(errors**2)
    root = np.sqrt(squares["mean"])
    return _with_error(root, squares["error"] / (2 * root))


def text(estimate: pd.DataFrame, form: str = ".2f") -> pd.Series:
    """Each row as "mean ± standard error"."""
    pairs = zip(estimate["mean"], estimate["error"], strict=True)
    return pd.Series([f"{x:{form}} ± {e:{form.lstrip('+')}}" for x, e in pairs], estimate.index)


def direction(gain: pd.Series) -> str:
    """What a row of `mean` says about a gain, in words."""
    if abs(gain["mean"]) <= CLEAR * gain["error"]:
        return "no clear change"
    return "a clear gain" if gain["mean"] > 0 else "a clear loss"

"""Measured timings for notebooks to quote. A live timing would change on every run."""

import pandas as pd

from mmmlab import paths


def quote(experiment: str) -> pd.DataFrame:
    """One experiment's rows of the table that `make bench` writes."""
    table = pd.read_csv(paths.MEASURED / "timings.csv", index_col="experiment")
    return table.loc[[experiment]].dropna(axis=1, how="all").set_index("method")

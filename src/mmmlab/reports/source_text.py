"""The sentences on sources, controls and the change in sales. All are plain text."""

import numpy as np
import pandas as pd

from mmmlab.mmm import sources
from mmmlab.mmm.history import Data
from mmmlab.notebook import number

NAMED = 3  # sources of the change that the sentence gives


def references(data: Data) -> str:
    """What each control's part is measured from."""
    values = data.past("controls")
    means = [x for i, x in enumerate(data.controls) if sources.reference(values[..., i])]
    if not means:
        return ""
    return (
        f"The part of {', '.join(means)} is measured from its mean, so it is about zero over the "
        "whole history. Any other control's is measured from zero."
    )


def change(data: Data, table: pd.DataFrame) -> str:
    latest, earlier = sources.compared(data)
    if not len(latest):
        return "The history is too short to compare with a year earlier."
    now, before = (data.recorded.iloc[places].sum() for places in (latest, earlier))
    largest = table.loc[table["mean"].abs().nlargest(NAMED).index]
    parts = [
        f"{name}, {number(row['mean'])} ({number(row['low'])} to {number(row['high'])})"
        for name, row in largest.iterrows()
    ]
    is_open = data.past("open")
    moved = np.array(data.cells["region"])[(is_open[latest] != is_open[earlier]).any(axis=0)]
    openings = (
        f" The opening or closing of {', '.join(moved)} counts in each, and most in the trend."
    )
    return (
        f"In {len(latest)} {data.frequency}s from {data.dates[latest[0]]:%Y-%m-%d} to "
        f"{data.dates[latest[-1]]:%Y-%m-%d}, {data.sales.name} came to {number(now)}, against "
        f"{number(before)} in the same {data.frequency}s a year earlier. The largest parts of that "
        f"change, with 90% intervals, are: {'; '.join(parts)}.{openings if len(moved) else ''}"
    )

"""The checks on sales, spend and controls, and the choice of the periods that are fitted."""

import itertools
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import BeforeValidator

from mmmlab import periods
from mmmlab.errors import InputError
from mmmlab.files import typed
from mmmlab.files.joining import Grid
from mmmlab.mmm.columns import Columns
from mmmlab.mmm.history import MAX_PERIODS, MIN_PERIODS

_DUST = 1e-9  # of a column's largest amount: what subtraction in a spreadsheet leaves of a zero
RUN_IN_WEEKS = 26  # before the first sales: earlier spend no longer acts
MAX_UNFITTED = 1000  # periods; the search for events takes a column for each
_Ranges = Annotated[list[typed.DateRange], BeforeValidator(typed.as_list)]


def _first(flags: pd.DataFrame) -> tuple[pd.Timestamp, str]:
    date = flags.any(axis=1).idxmax()
    return pd.Timestamp(date), str(flags.loc[date].idxmax())


def not_negative(found: Columns, name: str) -> pd.DataFrame:
    table = found.amounts[name]
    if (is_negative := table < -_DUST * max(1, table.max(axis=None))).any(axis=None):
        date, region = _first(is_negative)
        raise InputError(
            f"{found.place(name, date, region)}: {table.at[date, region]:g} is negative. Set a "
            "refund against the period that it belongs to."
        )
    return table.clip(lower=0)


def excluded(grid: Grid, ranges: list[str] | None) -> np.ndarray:
    """True in the periods that any of the user's dates or ranges touch."""
    (first, last), found = grid.bounds, np.zeros(len(grid.dates), dtype=bool)
    for days in typed.read(_Ranges, ranges or [], "`exclude`"):
        touched = (last >= pd.Timestamp(days.first)) & (first <= pd.Timestamp(days.last))
        if not touched.any():
            raise InputError(
                f"`exclude`: {days} is not within the data, {first[0]:%Y-%m-%d} to "
                f"{last[-1]:%Y-%m-%d}."
            )
        found |= touched
    return found


def span(
    name: str, has_sales: np.ndarray, fitted: np.ndarray, has_spend: np.ndarray, frequency: str
) -> tuple[int, int]:
    """The first period of the history, and the first after it.

    Beyond the fitted periods, it goes on only while spend is known, and never far back.
    """
    if not MIN_PERIODS <= fitted.sum() <= MAX_PERIODS:
        advice = " A coarser `frequency` gives fewer." if fitted.sum() > MAX_PERIODS else ""
        if not fitted.any():
            advice = " A period counts only if all its days have sales. Write 0 for a closed day."
        raise InputError(
            f"Column '{name}' has {fitted.sum()} {frequency}s of sales to fit; the model takes "
            f"from {MIN_PERIODS} to {MAX_PERIODS:,}.{advice}"
        )
    first, last = np.flatnonzero(fitted)[[0, -1]]
    earliest = max(0, first - periods.from_weeks(RUN_IN_WEEKS, frequency))
    while first > earliest and has_spend[first - 1]:
        first -= 1
    while has_sales[last + 1 :].any() and has_spend[last + 1]:
        last += 1
    if (count := (~fitted[first:last]).sum()) > MAX_UNFITTED:
        raise InputError(f"{count:,} {frequency}s have no sales to fit; the limit is 1,000.")
    return int(first), int(last) + 1


def refuse_blanks(found: Columns, blank: dict[str, pd.DataFrame]) -> None:
    """`blank` is True in the cells of spend that the fit needs and the files lack."""
    counts = {name: flags.sum(axis=None) for name, flags in blank.items() if flags.any(axis=None)}
    if counts:
        name = next(iter(counts))
        listed = ", ".join(f"{count:,} in '{name}'" for name, count in counts.items())
        raise InputError(
            f"{found.place(name, *_first(blank[name]))} is blank. Blanks in spend: {listed}. If "
            "a blank means that nothing was spent, set `blanks: zero`. Otherwise fill them in."
        )


def filled_control(found: Columns, name: str, table: pd.DataFrame, needed: pd.DataFrame) -> None:
    """Refuse a control that is blank in a cell whose sales are fitted."""
    blank = needed & (table.isna().to_numpy() if table.shape[1] == 1 else table.isna())
    if blank.any(axis=None):
        raise InputError(
            f"{found.place(name, *_first(blank))} is blank. Fill it in, with 0 if there was none, "
            "or `exclude` such periods."
        )


def refuse_idle_sales(found: Columns, name: str, sales: pd.Series) -> None:
    """`sales` are the fitted periods' totals."""
    zeros = [len(list(run)) for is_zero, run in itertools.groupby(sales == 0) if is_zero]
    if sales.iloc[-1] == 0 and zeros[-1] > max([1, *zeros[:-1]]):
        raise InputError(
            f"{found.place(name, sales.index[-zeros[-1]])}: sales are zero from here to the end. "
            "Leave them blank if these are future periods, or else `exclude` them."
        )
    if sales.nunique() == 1:
        raise InputError(f"Column '{name}' never changes, so there is nothing to explain.")

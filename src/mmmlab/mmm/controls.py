"""A table's controls as columns of numbers."""

import re

import numpy as np
import pandas as pd

from mmmlab.errors import InputError
from mmmlab.files import numbers
from mmmlab.files.table import Table

MAX_CONTROLS, MAX_LEVELS = 100, 30
_SCALE_VALUES = 3  # with fewer distinct values, numbers and categories give the same model
_QUANTITY = re.compile(r"(?P<before>\D*?) ?(?P<number>[+-]?\d(?:[\d.,' ]*\d)?) ?(?P<unit>\D*)")
_LABEL_ENDINGS = {"st", "nd", "rd", "th", "q", "月", "週", "期", "年", "월", "주", "년"}


def _quantity(cell: object) -> re.Match[str] | None:
    """A number with any words around it, unless it is a label such as "Q1" or "2nd"."""
    found = _QUANTITY.fullmatch(numbers.tidy(cell))
    if found is None or found["unit"].lower() in _LABEL_ENDINGS:
        return None
    is_label = found["before"] and not re.search(r"[.,]", found["number"])
    return None if is_label else found


def _without_unit(rows: Table, name: str, past: int, notes: list[str]) -> Table | None:
    """The table with a control's unit removed, if it is a number and one unit in every period."""
    found = rows.cells[name].map(_quantity)
    history = found.iloc[:past]
    if history.isna().any() or len(units := {(x["before"], x["unit"]) for x in history}) > 1:
        return None
    notes.append(f"Control '{name}' is read as numbers, without its '{''.join(min(units))}'.")
    bare = [
        x["number"] if x and (x["before"], x["unit"]) in units else cell
        for x, cell in zip(found, rows.cells[name], strict=True)
    ]
    return rows.with_column(name, pd.Series(bare, found.index, dtype=object))


def _is_numeric(rows: Table, name: str, past: int) -> bool:
    """Whether a control is meant as numbers, even though some of its cells are not."""
    history = rows.cells[name].iloc[:past]
    if rows.kind(name) == "number":
        return True
    if len(set(filter(numbers.readings, history))) >= _SCALE_VALUES:
        return True
    quantities = [cell for cell in history if _quantity(cell)]
    return len(quantities) > past / 2 and len(set(quantities)) >= _SCALE_VALUES


def _levels(rows: Table, name: str, past: int, notes: list[str]) -> dict[str, pd.Series]:
    """A 0/1 column for each level of a categorical control but its commonest."""
    numbers.refuse_errors(rows.cells[name])
    labels = rows.cells[name].map(
        lambda x: "" if numbers.is_blank(x) else numbers.tidy(x).casefold()
    )
    counts = labels.iloc[:past].value_counts()
    if len(counts) > MAX_LEVELS:
        raise InputError(
            f"Control '{name}' holds text, which makes {len(counts)} levels; the limit is "
            f"{MAX_LEVELS}."
        )
    known = labels.isin(counts.index)
    if (is_new := ~known & (labels != "")).any():
        row = is_new.idxmax()
        raise InputError(
            f"Row {row}, column '{name}': '{labels[row]}' never occurs in a period with sales, "
            "so its effect is unknown."
        )
    if len(counts) == 1:
        return {name: pd.Series(0.0, labels.index)}
    notes.append(f"Control '{name}' holds text, so it is taken as {len(counts)} categories.")
    return {
        f"{name}={level or 'blank'}": (labels == level).astype(float).where(known)
        for level in sorted(counts.index[1:])
    }


def _coded(rows: Table, name: str, past: int, notes: list[str]) -> dict[str, pd.Series]:
    if not _is_numeric(rows, name, past):
        return _levels(rows, name, past, notes)
    if rows.kind(name) != "number":
        rows = _without_unit(rows, name, past, notes) or rows
    return {name: rows.filled_numbers(name, past)}


def read(rows: Table, names: list[str], past: int, notes: list[str]) -> pd.DataFrame:
    """The controls that vary in the first `past` rows, each once. Choices are added to `notes`."""
    columns: dict[str, pd.Series] = {}
    for name in names:
        columns |= _coded(rows, name, past, notes)
    kept: dict[str, pd.Series] = {}
    for name, column in columns.items():
        history = column.to_numpy()[:past]
        if np.ptp(history) == 0:
            notes.append(f"Control '{name}' never changes, so it is left out.")
        elif twins := [n for n, x in kept.items() if np.array_equal(x.iloc[:past], history)]:
            notes.append(f"Controls '{twins[0]}' and '{name}' are identical, so they are merged.")
            if (differs := (column - kept[twins[0]]).abs() > 0).any():
                raise InputError(
                    f"Row {differs.idxmax()}: controls '{twins[0]}' and '{name}' differ here, but "
                    "never in a period with sales, so their separate effects are unknown. Use one "
                    "of them."
                )
        else:
            kept[name] = column
    if len(kept) > MAX_CONTROLS:
        raise InputError(f"There are {len(kept)} control columns; the limit is {MAX_CONTROLS}.")
    return pd.DataFrame(kept, index=rows.cells.index)

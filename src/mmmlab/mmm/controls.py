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
    found = numbers.each(rows.cells[name], _quantity)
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
    counts = rows.cells[name].iloc[:past].value_counts()
    if rows.kind(name) == "number":
        return True
    if len(list(filter(numbers.readings, counts.index))) >= _SCALE_VALUES:
        return True
    quantities = [count for cell, count in counts.items() if _quantity(cell)]
    return sum(quantities) > past / 2 and len(quantities) >= _SCALE_VALUES


def _levels(rows: Table, name: str, past: int, notes: list[str]) -> dict[str, pd.Series]:
    """A 0/1 column for each level of a categorical control but its commonest."""
    numbers.refuse_errors(rows.cells[name])
    labels = numbers.each(
        rows.cells[name],
        lambda x: "" if numbers.is_blank(x) else " ".join(numbers.tidy(x).casefold().split()),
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


def coded(rows: Table, name: str, past: int, notes: list[str]) -> dict[str, pd.Series]:
    """A control as numbers, judged by its first `past` rows. Choices are added to `notes`."""
    if not _is_numeric(rows, name, past):
        return _levels(rows, name, past, notes)
    if rows.kind(name) != "number":
        rows = _without_unit(rows, name, past, notes) or rows
    return {name: rows.numbers(name)}


def distinct(
    columns: dict[str, pd.DataFrame], fitted: np.ndarray, past: int, notes: list[str]
) -> dict[str, pd.DataFrame]:
    """The controls (date × region) that vary over the `fitted` periods, each once."""
    kept: dict[str, pd.DataFrame] = {}
    for name, column in columns.items():
        history = column[fitted]
        if not (history.max() > history.min()).any():
            notes.append(f"Control '{name}' never changes, so it is left out.")
        elif twins := [n for n, x in kept.items() if x[fitted].equals(history)]:
            notes.append(f"Controls '{twins[0]}' and '{name}' are identical, so they are merged.")
            if (differs := ((column - kept[twins[0]])[past:].abs() > 0).any(axis=1)).any():
                raise InputError(
                    f"On {differs.idxmax():%Y-%m-%d}, controls '{twins[0]}' and '{name}' differ, "
                    "but never in a period with sales, so their separate effects are unknown. Use "
                    "one of them."
                )
        else:
            kept[name] = column
    if len(kept) > MAX_CONTROLS:
        raise InputError(f"There are {len(kept)} control columns; the limit is {MAX_CONTROLS}.")
    return kept

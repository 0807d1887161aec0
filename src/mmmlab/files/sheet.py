"""The rows of a file before they are understood, and the limits on their size."""

import datetime as dt
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from mmmlab.errors import InputError
from mmmlab.files import dates, numbers

MAX_MEGABYTES = 210
MAX_ROWS = 1_100_000  # more than a spreadsheet holds
MAX_COLUMNS = 500
SEARCHED = 60  # the rows in which a table's start is looked for: more than any title takes

type Row = Sequence[Any]
type Rows = dict[int, Row]  # by their numbers in the file, without the blank ones


@dataclass(frozen=True)
class Sheet:
    rows: Rows
    separator: str | None = None  # in a text file
    epoch: dt.date = dates.EPOCH  # the day whose serial number is 0
    merged: frozenset[tuple[int, int]] = frozenset()  # cells that span rows: (row, position)


def check_size(rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS:
        raise InputError(
            f"The table is past the limit of {MAX_ROWS:,} rows or {MAX_COLUMNS} columns."
        )


def width(row: Row) -> int:
    """The number of cells up to the last that holds something."""
    return next((n for n in range(len(row), 0, -1) if numbers.tidy(row[n - 1])), 0)


def filled(rows: Iterable[Row], limit: int = MAX_ROWS + 1) -> Rows:
    """The first rows that hold something. Blank ones do not count towards a limit."""
    numbered = ((n, row) for n, row in enumerate(rows, 1) if any(map(numbers.tidy, row)))
    return dict(itertools.islice(numbered, limit))


def widest(rows: Rows) -> int:
    """The largest `width`. Only a longer row can be wider, so most need no look."""
    most = 0
    for row in rows.values():
        if len(row) > most:
            most = max(most, width(row))
    return most


def has_date(row: Row) -> bool:
    return any(map(dates.looks_like_date, row[:MAX_COLUMNS]))


def count_numbers(row: Row) -> int:
    """Dashes are not counted: one stands for zero among values, but for "no unit" above them."""
    return sum(numbers.looks_like_number(x) and numbers.tidy(x) != "-" for x in row[:MAX_COLUMNS])

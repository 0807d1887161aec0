"""The one reader behind `data` and `demand`: a file or a DataFrame as dated columns."""

import datetime as dt
import fnmatch
import functools
import itertools
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mmmlab.errors import InputError, unknown
from mmmlab.files import dates, grid, numbers, parameters
from mmmlab.files.sheet import check_size

_TOTAL = re.compile(
    r"\b(sub)?totals?\b|\b(sum|summe|gesamt|average|mean|итого|всего|totale)\b|[合小総累]計|^計$|平均",
    re.IGNORECASE,
)
_SAMPLED = 200  # rows that are enough to show a column's kind, or the file's decimal mark
MAX_FILES = 20
_SUMMARIES = 10_000  # more rows with no date are no totals or footnotes
_TOTAL_ROUNDING = 1e-3  # by which a total row may differ from the sum of the rounded rows above


def key(name: object) -> str:
    """A name without the differences that people do not mean."""
    unquoted = re.sub('["“”„«»]', "", numbers.tidy(name))
    return re.sub(r"[\s_]+", " ", unquoted.casefold())


def matches(names: list[str], pattern: str) -> list[str]:
    """The names that a name or wildcard means. Case, spacing and quotes only part rivals."""
    wanted = key(pattern)
    return (
        [name for name in names if name == pattern]
        or [name for name in names if key(name) == wanted]
        or [name for name in names if fnmatch.fnmatchcase(name, pattern)]
        or [name for name in names if fnmatch.fnmatchcase(key(name), wanted)]
    )


def match(names: list[str], pattern: str, kind: str = "column") -> list[str]:
    """As `matches`, but there has to be one, and no two may share a name."""
    found = matches(names, pattern)
    if not found:
        raise unknown(kind, pattern, names)
    if len(set(found)) < len(found):
        raise InputError(f"Two columns are named '{max(found, key=found.count)}'. Rename one.")
    return found


def match_one(names: list[str], pattern: str, kind: str = "column") -> str:
    found = match(names, pattern, kind)
    if len(found) > 1:
        raise InputError(f"'{pattern}' must name one {kind}, but matches {', '.join(found)}.")
    return found[0]


@dataclass(frozen=True)
class Table:
    """Raw cells, indexed by their row numbers in the file."""

    cells: pd.DataFrame
    decimal: str | None = None  # the user's choice of decimal mark
    separator: str | None = None
    epoch: dt.date = dates.EPOCH
    merged: frozenset[tuple[int, int]] = frozenset()  # cells that span rows: (row, position)

    @property
    def names(self) -> list[str]:
        return list(self.cells.columns)

    @functools.cached_property
    def _file_mark(self) -> str | None:
        marks = numbers.certain_marks(self.cells.head(_SAMPLED).to_numpy().ravel())
        if not marks and self.separator == ",":  # commas between fields go with decimal points
            return "."
        return marks.pop() if len(marks) == 1 else None

    def numbers(self, name: str) -> pd.Series:
        return numbers.parse(self.cells[name], self.decimal, self._file_mark)

    def filled_numbers(self, name: str, count: int) -> pd.Series:
        """A numeric column that has no blank in its first `count` rows."""
        values = self.numbers(name)
        if (is_blank := values.iloc[:count].isna()).any():
            raise InputError(
                f"Row {is_blank.idxmax()}, column '{name}' is blank. Fill it in, with 0 if there "
                "was none."
            )
        return values

    def with_column(self, name: str, column: pd.Series) -> "Table":
        cells = self.cells.copy(deep=False)
        cells[name] = column
        return replace(self, cells=cells)

    def merged_rows(self, name: str) -> list[int]:
        """The rows at which a cell of this column begins to span several."""
        position = self.names.index(name)
        return sorted(n for n, place in self.merged if place == position and n in self.cells.index)

    def kind(self, name: str) -> str:
        """What most of a column's cells are: "date", "number", "text" or "empty"."""
        column = self.cells.iloc[:, self.names.index(name)]
        cells = (cell for cell in column.to_numpy() if cell != "")
        filled = list(itertools.islice(itertools.filterfalse(numbers.is_blank, cells), _SAMPLED))
        if not filled:
            return "empty"
        if np.mean([dates.looks_like_date(cell) for cell in filled]) > 0.5:
            return "date"
        return "number" if np.mean([numbers.looks_like_number(x) for x in filled]) > 0.5 else "text"

    def date_column(self) -> str:
        """The first column that holds dates, or else the first column."""
        return next((name for name in self.names if self.kind(name) == "date"), self.names[0])

    def _is_summary(self, row: int, is_last: bool) -> bool:
        """Whether a row with no date is a total or a footnote."""
        cells = self.cells.loc[row]
        if any(_TOTAL.search(numbers.tidy(cell)) for cell in cells):
            return True
        values = [numbers.readings(cell) for cell in cells]
        if not is_last or not any(values):
            return is_last
        place = next(i for i, each in enumerate(values) if each)
        above = self.cells.iloc[:, place].loc[: row - 1].value_counts()
        readings = [(numbers.readings(cell), count) for cell, count in above.items()]
        return any(
            value
            and np.isclose(value, sum(n * x.get(mark, 0) for x, n in readings), _TOTAL_ROUNDING)
            for mark, value in values[place].items()
        )

    def dated(self, date: str, date_format: str | None = None) -> tuple["Table", dates.Dates]:
        """The rows that have dates, in their order, and those dates, which may repeat."""
        if self.names.count(date) > 1:
            raise InputError(f"Two columns are named '{date}'. Rename one.")
        if date_format:
            standard = dates.with_format(self.cells[date], date_format)
            return self.with_column(date, standard).dated(date)
        labels = dates.labels(self.cells[date])
        numbers.refuse_errors(labels)
        keep = numbers.each(
            labels, lambda x: dates.looks_like_date(x) or numbers.looks_like_number(x)
        ).astype(bool)
        last = keep.index[keep].max() if keep.any() else 0
        for row in keep.index[~keep][::-1][:_SUMMARIES]:
            if not self._is_summary(row, is_last=row > last):
                keep[row], last = True, max(last, row)  # so that it is refused as no date
        keep[keep.index[~keep][:-_SUMMARIES]] = True
        if keep.sum() < dates.FEWEST:
            raise InputError(f"Column '{date}' has fewer than three dates.")
        when = dates.parse(labels[keep], self.epoch)
        return replace(self, cells=self.cells.loc[when.values.index]), when


def _named(cells: pd.DataFrame) -> pd.DataFrame:
    names = [str(name).strip() or f"column {i}" for i, name in enumerate(cells.columns, 1)]
    return cells.set_axis(names, axis="columns")


def sources(data: Any) -> list:
    """One or several files or DataFrames. Text that names no file may list some, with commas."""
    if isinstance(data, str) and not Path(data).expanduser().is_file():
        listed = parameters.items(data, nested=False)
        if listed and Path(listed[0]).expanduser().is_file():
            return listed
    found = list(data) if isinstance(data, list | tuple) else [data]
    if not 0 < len(found) <= MAX_FILES:
        raise InputError(f"`data` must be from 1 to {MAX_FILES} files.")
    return found


def read(
    source: str | Path | pd.DataFrame,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Table:
    if decimal not in {None, ".", ","}:
        raise InputError(f"`decimal` must be '.' or ',', not '{decimal}'.")
    if isinstance(source, pd.DataFrame):
        check_size(*source.shape)
        unnamed = source.index.name is None and pd.api.types.is_integer_dtype(source.index)
        cells = source.reset_index(drop=unnamed or source.index.name in source.columns)
        cells = cells.astype(object).where(cells.notna(), "")
        return Table(_named(cells).set_axis(pd.RangeIndex(1, len(cells) + 1)), decimal)
    found = grid.load(Path(source).expanduser(), sheet, encoding)
    return Table(_named(grid.columns(found)), decimal, found.separator, found.epoch, found.merged)

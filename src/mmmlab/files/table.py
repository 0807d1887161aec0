"""The one reader behind `data` and `demand`: a file or a DataFrame as dated columns."""

import fnmatch
import functools
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from mmmlab.errors import InputError, unknown
from mmmlab.files import dates, grid, numbers

_TOTAL = re.compile(
    r"\b(sub)?totals?\b|\b(sum|summe|gesamt|average|mean|итого|всего|totale)\b|[合小総累]計|^計$|平均",
    re.IGNORECASE,
)


def _key(name: object) -> str:
    return re.sub(r"[\s_]+", " ", numbers.tidy(name).casefold())


def match(names: list[str], pattern: str, kind: str = "column") -> list[str]:
    """The names that a name or wildcard means. Case and spacing count only between rivals."""
    wanted = _key(pattern)
    found = (
        [name for name in names if name == pattern]
        or [name for name in names if _key(name) == wanted]
        or [name for name in names if fnmatch.fnmatchcase(name, pattern)]
        or [name for name in names if fnmatch.fnmatchcase(_key(name), wanted)]
    )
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

    @property
    def names(self) -> list[str]:
        return list(self.cells.columns)

    @functools.cached_property
    def _file_mark(self) -> str | None:
        marks = numbers.certain_marks(self.cells.head(300).to_numpy().ravel())
        if not marks and self.separator == ",":  # commas between fields go with decimal points
            return "."
        return marks.pop() if len(marks) == 1 else None

    def numbers(self, name: str) -> pd.Series:
        return numbers.parse(self.cells[name], self.decimal, self._file_mark)

    def kind(self, name: str) -> str:
        """What most of a column's cells are: "date", "number", "text" or "empty"."""
        column = self.cells.iloc[:, self.names.index(name)]
        filled = [cell for cell in column if not numbers.is_blank(cell)][:200]
        if not filled:
            return "empty"
        if np.mean([dates.looks_like_date(cell) for cell in filled]) > 0.5:
            return "date"
        return "number" if np.mean([bool(numbers.readings(x)) for x in filled]) > 0.5 else "text"

    def date_column(self) -> str:
        """The first column that holds dates, or else the first column."""
        return next((name for name in self.names if self.kind(name) == "date"), self.names[0])

    def _is_summary(self, row: int, date: str, is_last: bool) -> bool:
        """Whether a row is a total or a footnote rather than a period."""
        cells = self.cells.loc[row]
        label = numbers.tidy(cells[date])
        if dates.looks_like_date(label) or numbers.readings(label):
            return False
        if any(_TOTAL.search(numbers.tidy(cell)) for cell in cells):
            return True
        values = [numbers.readings(cell) for cell in cells]
        if not is_last or not any(values):
            return is_last
        place = next(i for i, each in enumerate(values) if each)
        above = [numbers.readings(cell) for cell in self.cells.iloc[:, place].loc[: row - 1]]
        return any(
            value and np.isclose(value, sum(each.get(mark, 0) for each in above), rtol=1e-3)
            for mark, value in values[place].items()
        )

    def by_date(self, date: str, date_format: str | None = None) -> tuple["Table", pd.Series, str]:
        """The periods' rows in order of date, those dates, and their frequency."""
        if date_format:
            cells = self.cells.copy()
            cells[date] = dates.with_format(cells[date], date_format)
            return replace(self, cells=cells).by_date(date)
        keep: list[int] = []
        for row in reversed(self.cells.index):
            if not self._is_summary(row, date, is_last=not keep):
                keep.append(row)
        if len(keep) < 3:
            raise InputError(f"Column '{date}' has fewer than three dates.")
        when = dates.parse(self.cells.loc[keep[::-1], date]).sort_values(kind="stable")
        return replace(self, cells=self.cells.loc[when.index]), when, dates.frequency(when)


def read(
    source: str | Path | pd.DataFrame,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Table:
    if decimal not in {None, ".", ","}:
        raise InputError(f"`decimal` must be '.' or ',', not '{decimal}'.")
    if isinstance(source, pd.DataFrame):
        grid.check_size(*source.shape)
        unnamed = source.index.name is None and pd.api.types.is_integer_dtype(source.index)
        cells = source.reset_index(drop=unnamed or source.index.name in source.columns)
        cells = cells.astype(object).where(cells.notna(), "")
        cells.index, separator = pd.RangeIndex(1, len(cells) + 1), None
    else:
        cells, separator = grid.read(Path(source).expanduser(), sheet, encoding)
    cells.columns = [str(name).strip() or f"column {i}" for i, name in enumerate(cells.columns, 1)]
    return Table(cells, decimal, separator)

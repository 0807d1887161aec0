"""One file as it was exported, with any number of rows for a date, as one row for each period."""

import functools
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from mmmlab.errors import InputError
from mmmlab.files import dates, numbers, table
from mmmlab.files.table import Table

MAX_NAMES = 500  # in a column that is pivoted, or that names regions
NATIONAL = ""  # the one region of a file that has none
_ENDS = re.compile(r"(?i:(?<![a-z])(week ?)?end(ing|s)?(?![a-z]))|End|^w/?e\b|^W/?E\b|週末|終了")
_ALL = re.compile(r"(grand )?totals?\b.*|all( \w+s)?|overall|national|sum|gesamt|[合総]計|全[国体]")
_SAMPLED = 5000  # rows that are enough to show how a file is laid out
_TOTAL_ROUNDING = 0.02  # by which the rows of a total may differ from the others' sum
REGION = re.compile(
    r"(?i)(?<![a-z])(geo|region|division|dma|state|province|prefecture|market|country|city|area"
    r"|territory)(?![a-z])|地域|都道府県|エリア"
)


@dataclass(frozen=True)
class Pivot:
    names: str
    values: tuple[str, ...]


@dataclass(frozen=True)
class Export:
    """A file's dated rows, and the columns that tell the rows of one date apart."""

    file: str | None
    rows: Table
    when: dates.Dates
    region: str | None = None
    sum_over: tuple[str, ...] = ()
    pivot: Pivot | None = None

    @property
    def date(self) -> str:
        return str(self.when.values.name)

    @property
    def is_long(self) -> bool:
        return bool(self.pivot or self.sum_over)

    @property
    def _apart(self) -> list[str]:
        given = [self.region, *self.sum_over, self.pivot.names if self.pivot else None]
        return list(dict.fromkeys(name for name in given if name))

    def labels(self, column: str) -> pd.Series:
        """A column of names, each in the first of the spellings that mean it."""
        return self._labels[column]

    @functools.cached_property
    def _labels(self) -> dict[str, pd.Series]:
        return {column: _one_spelling(self.rows.cells[column]) for column in self._apart}

    @functools.cached_property
    def pivoted(self) -> dict[str, tuple[str, str]]:
        """Each column that `pivot` makes, with its name in the file and its column of values."""
        if self.pivot is None:
            return {}
        several = len(self.pivot.values) > 1
        return {
            f"{name} {values}" if several else name: (name, values)
            for values in self.pivot.values
            for name in sorted(self._named(self.pivot.names).unique())
        }

    @property
    def names(self) -> list[str]:
        """The columns that can be given a role."""
        used = {self.date, *self._apart, *(self.pivot.values if self.pivot else ())}
        return [*(name for name in self.rows.names if name not in used), *self.pivoted]

    def _named(self, column: str) -> pd.Series:
        labels = self.labels(column)
        if (is_blank := labels == "").any():
            raise InputError(f"Row {is_blank.idxmax()}, column '{column}' is blank. Name it.")
        if (count := labels.nunique()) > MAX_NAMES:
            raise InputError(f"Column '{column}' has {count:,} names; the limit is {MAX_NAMES}.")
        return labels

    @functools.cached_property
    def keys(self) -> list[pd.Series]:
        """Each row's date and region."""
        regions = self._named(self.region) if self.region else NATIONAL
        index = self.when.values.index
        return [self.when.values.rename("date"), pd.Series(regions, index, object, "region")]

    def mark(self, given: str | None) -> str:
        """Whether a date is its period's "start" or "end"."""
        if self.when.are_starts:
            return "start"
        return given or ("end" if _ENDS.search(self.date) else "start")

    def row(self, first: pd.Timestamp, last: pd.Timestamp, region: str) -> int | None:
        """The number of the first row with a date in this range, if there is one."""
        is_here = self.keys[0].between(first, last) & self.keys[1].isin([region, NATIONAL])
        return int(is_here.idxmax()) if is_here.any() else None

    def telling_apart(self) -> list[str]:
        """The columns of labels that, taken together, best tell the rows of one date apart."""
        cells = self.rows.cells.loc[:, ~self.rows.cells.columns.duplicated()]
        group = cells.groupby(self.keys, sort=False).ngroup().to_numpy()
        others = [name for name in cells if name not in [self.date, *self._apart]]
        most = min(MAX_NAMES, len(cells) / dates.FEWEST)
        few = [name for name in others if cells[name].iloc[:_SAMPLED].nunique() <= most]
        texts = [name for name in few if self.rows.kind(name) == "text"]
        codes = {name: pd.factorize(cells[name])[0] for name in texts or few}
        chosen: list[str] = []
        while codes:
            joined = {x: pd.factorize(group * len(cells) + code)[0] for x, code in codes.items()}
            best = max(joined, key=lambda name: (joined[name].max(), bool(REGION.search(name))))
            if joined[best].max() == group.max():
                break
            group = joined[best]
            chosen.append(best)
        return chosen

    def _advice(self) -> str:
        if not (columns := self.telling_apart()):
            return (
                "No column tells those rows apart. Remove the repeat, or give "
                f"`sum_over: {self.date}` to add them up."
            )
        name = columns[0]
        return (
            f"Column '{name}' tells those rows apart. Give `sum_over: {name}` to add them up, "
            f"`pivot: {{names: {name}, values: COLUMN}}` if it names channels, or "
            f"`region: {name}` if it names regions."
        )

    def refuse_repeats(self) -> None:
        """Rows that nothing adds up, or that look like an export pasted in twice."""
        keys = pd.concat([self.keys[0], *self._labels.values()], axis=1, ignore_index=True)
        if not (is_repeat := keys.duplicated()).any():
            return
        if not self.is_long:
            where = ""
            if self.region:
                name = self.keys[1][is_repeat.idxmax()]
                where = f"Region '{name}' has it more than once. "
            dates.refuse_repeats(self.when.values, where + self._advice(), is_repeat)
        # Copies are told from rows that only share their labels on the first dates that have any.
        sample = keys.index[keys.duplicated(keep=False)][:_SAMPLED]
        copies = self.rows.cells.loc[sample].duplicated()
        if copies.equals(is_repeat[sample]):
            raise InputError(
                f"Row {copies.idxmax()} repeats an earlier row in every column. Remove it, and "
                "any like it, or they would count twice."
            )

    def without_totals(self, amount: str, notes: list[str]) -> "Export":
        """Without the rows of a name such as "Total", whose `amount` is the sum of the others'."""
        for column, labels in self._labels.items():
            for name in [x for x in labels.unique() if _ALL.fullmatch(table.key(x))]:
                values, is_total = self.rows.numbers(amount), labels == name
                if np.isclose(values[is_total].sum(), values[~is_total].sum(), _TOTAL_ROUNDING):
                    notes.append(f"The rows for '{name}' in '{column}' are totals, and left out.")
                    rows = replace(self.rows, cells=self.rows.cells[~is_total])
                    when = replace(self.when, values=self.when.values[~is_total])
                    return replace(self, rows=rows, when=when).without_totals(amount, notes)
        return self

    def means(self, values: pd.Series) -> pd.DataFrame:
        """Date × region."""
        return values.groupby(self.keys).mean().unstack()

    def pivot_sums(self, wanted: list[str], blank_is_zero: bool) -> dict[str, pd.DataFrame]:
        """Date × region for these pivoted columns. A name with no row on a date has zero."""
        found: dict[str, pd.DataFrame] = {}
        for column in dict.fromkeys(self.pivoted[name][1] for name in wanted):
            assert self.pivot
            keys = [self.labels(self.pivot.names), *self.keys]
            sums = self.rows.numbers(column).groupby(keys).sum(skipna=blank_is_zero)
            wide = sums.unstack([0, 2], fill_value=0.0)
            for name in [x for x in wanted if self.pivoted[x][1] == column]:
                found[name] = pd.DataFrame(wide.xs(self.pivoted[name][0], axis=1, level=0))
        return found

    def sums(
        self, values: pd.Series, blank_is_zero: bool, sales: pd.Series | None, notes: list[str]
    ) -> pd.DataFrame:
        """Date × region. An amount that every row of a date only repeats is counted once.

        Rows that repeat their `sales` too are equal parts, and so are added.
        """
        keys, repeated = self.keys, False
        if self.pivot:
            parts = [*keys, *(self.labels(name) for name in self.sum_over)]
            repeated, groups = _is_repeated(values, parts), values.groupby(parts)
            values = groups.first() if repeated else groups.sum(min_count=1)
            keys = [values.index.get_level_values(level) for level in (0, 1)]
        elif self.sum_over and sales is not None and not _is_repeated(sales, keys):
            if repeated := _is_repeated(values, keys):
                values = values.groupby(keys).first()
                keys = [values.index.get_level_values(level) for level in (0, 1)]
        if repeated:
            notes.append(f"'{values.name}' is the same in all rows of a date, so it counts once.")
        return values.groupby(keys).sum(min_count=1, skipna=blank_is_zero).unstack()


def _one_spelling(column: pd.Series) -> pd.Series:
    numbers.refuse_errors(column)
    first: dict[str, str] = {}
    return numbers.each(column, lambda x: first.setdefault(table.key(x), str(x).strip()))


def _is_repeated(values: pd.Series, keys: list[pd.Series]) -> bool:
    groups = values.groupby(keys).agg(["min", "max", "count"])
    several = groups[(groups["count"] > 1) & (groups["max"] != 0)]
    return len(several) >= dates.FEWEST and bool((several["min"] == several["max"]).all())


def present(names: list[str], pattern: str | None) -> str | None:
    """The column that a parameter names, if this file has it."""
    return table.match_one(names, pattern) if pattern and table.matches(names, pattern) else None


def of(
    source: str | Path | pd.DataFrame,
    raw: Table,
    date: str | None,
    date_format: str | None = None,
    region: str | None = None,
    sum_over: tuple[str, ...] = (),
    pivots: tuple[Pivot, ...] = (),
) -> Export:
    """Each parameter applies if the file has its columns."""
    rows, when = raw.dated(present(raw.names, date) or raw.date_column(), date_format)
    pivot = None
    for each in pivots:
        names, *values = (present(raw.names, x) for x in [each.names, *each.values])
        if names and all(values):
            pivot = Pivot(names, tuple(map(str, values)))
    over = tuple(name for x in sum_over if (name := present(raw.names, x)))
    file = None if isinstance(source, pd.DataFrame) else Path(source).name
    return Export(file, rows, when, present(raw.names, region), over, pivot)

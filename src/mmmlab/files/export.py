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
_TOTAL = re.compile(r"(grand )?totals?\b.*|sum|gesamt|[合総]計")
_PERHAPS_TOTAL = re.compile(r"all( \w+s)?|overall|national|company|全[国体]")
_CURRENCY = re.compile(r"currency( code)?|währung|通貨")
_MOSTLY = 0.9  # of dates: where so many repeat an amount in all their rows, the others are slips
_SAMPLED = 5000  # rows that are enough to show how a file is laid out
_EXACT = 1e-3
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
        """Rows of one date that nothing adds up."""
        keys = pd.concat([self.keys[0], *self._labels.values()], axis=1, ignore_index=True)
        if not self.is_long and (is_repeat := keys.duplicated()).any():
            name = self.keys[1][is_repeat.idxmax()]
            where = f"Region '{name}' has it more than once. " if self.region else ""
            dates.refuse_repeats(self.when.values, where + self._advice(), is_repeat)

    def refuse_copies(self, amount: pd.Series) -> None:
        """Rows that were pasted in twice: exact copies, among rows that their labels tell apart."""
        alike = pd.concat([self.keys[0], amount], axis=1).duplicated(keep=False) & (amount > 0)
        copies = self.rows.cells[alike].duplicated()
        if not copies.any():
            return
        same_day = self.rows.cells[self.keys[0] == self.keys[0][copies.idxmax()]]
        labels = [self.rows.kind(name) != "number" or name in self._apart for name in same_day]
        if same_day.loc[:, labels].duplicated().equals(same_day.duplicated()):
            raise InputError(
                f"Row {copies.idxmax()} repeats an earlier row in every column. Remove it, and "
                "any like it, or they would count twice."
            )

    def refuse_currencies(self) -> None:
        for name in [x for x in self.rows.names if _CURRENCY.fullmatch(table.key(x))]:
            if len(set(map(table.key, self.rows.cells[name].unique())) - {""}) > 1:
                raise InputError(f"Column '{name}' has several currencies. Put amounts into one.")

    def without_totals(self, amount: str, notes: list[str]) -> "Export":
        """Without the rows of a name such as "Total", whose `amount` covers the others'."""
        for column, labels in self._labels.items():
            if name := _total(self.rows.numbers(amount), labels, self.keys[0]):
                notes.append(f"The rows for '{name}' in '{column}' are totals, and left out.")
                rows = replace(self.rows, cells=self.rows.cells[labels != name])
                when = replace(self.when, values=self.when.values[labels != name])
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
            self.refuse_copies(values := self.rows.numbers(column))
            sums = values.groupby([self.labels(self.pivot.names), *self.keys])
            wide = sums.sum(skipna=blank_is_zero).unstack([0, 2], fill_value=0.0)
            for name in [x for x in wanted if self.pivoted[x][1] == column]:
                found[name] = pd.DataFrame(wide.xs(self.pivoted[name][0], axis=1, level=0))
        return found

    def sums(
        self, amounts: dict[str, pd.Series], blank_is_zero: bool, notes: list[str]
    ) -> dict[str, pd.DataFrame]:
        """Date × region for each. An amount that the rows of a date only repeat is counted once.

        Where no amount at all differs between the rows, they are equal parts, and so are added.
        """
        groupings = [self.keys] if self.is_long else []
        if self.pivot and self.sum_over:
            groupings.append([*self.keys, *map(self.labels, self.sum_over)])
        repeats = {
            name: next((keys for keys in groupings if _is_repeated(values, keys)), None)
            for name, values in amounts.items()
        }
        if not self.pivot and all(keys is not None for keys in repeats.values()):
            repeats = dict.fromkeys(repeats)
        if self.sum_over and not self.pivot and amounts:
            self.refuse_copies(next(iter(amounts.values())))
        found = {}
        for name, values in amounts.items():
            if (keys := repeats[name]) is None:
                groups = values.groupby(self.keys)
            else:
                notes.append(f"'{name}' is repeated in the rows of a date, so it counts once.")
                groups = values.groupby(keys).first().groupby(level=[0, 1])
            skip = blank_is_zero or (self.pivot is not None and keys is None)
            found[name] = groups.sum(min_count=1, skipna=skip).unstack()
        return found

    def absences(self) -> list[str]:
        """Notes on the names that are added up, where some of them lack some dates."""
        return [
            f"Some names in '{name}' have no row on some dates, and count for nothing there."
            for name in self.sum_over
            if self.labels(name).groupby(self.keys).nunique().nunique() > 1
        ]


def _total(values: pd.Series, labels: pd.Series, when: pd.Series) -> str | None:
    """The name whose rows add up the others', going by that name or by every date's sum."""
    sums = values.groupby(labels).sum()
    if len(sums) < 2:
        return None
    name = str(sums.idxmax())
    own, others = sums[name], sums.sum() - sums[name]
    if _TOTAL.fullmatch(table.key(name)) and own > others:
        return name
    for each in sums.index[np.isclose(sums, sums.sum() - sums, _TOTAL_ROUNDING)]:
        if _TOTAL.fullmatch(table.key(each)) or _PERHAPS_TOTAL.fullmatch(table.key(each)):
            return str(each)
    if len(sums) > 2 and np.isclose(own, others, _TOTAL_ROUNDING):
        by_date = values.groupby([when, labels]).sum().unstack(fill_value=0)
        parts = by_date.drop(columns=name).div(by_date[name], axis=0).dropna()
        # Fixed shares, such as a half, a quarter and a quarter, add up by chance.
        if np.allclose(parts.sum(axis=1), 1, atol=_EXACT) and parts.std().max() > _EXACT:
            return name
    return None


def _one_spelling(column: pd.Series) -> pd.Series:
    numbers.refuse_errors(column)
    first: dict[str, str] = {}
    return numbers.each(
        column, lambda x: first.setdefault(table.key(x).rstrip("."), str(x).strip())
    )


def _is_repeated(values: pd.Series, keys: list[pd.Series]) -> bool:
    groups = values.groupby(keys).agg(["min", "max", "count"])
    several = groups[(groups["count"] > 1) & (groups["max"] != 0)]
    is_same = several["min"] == several["max"]
    if len(several) < dates.FEWEST or is_same.mean() < _MOSTLY:
        return False
    if not is_same.all():
        raise InputError(
            f"Column '{values.name}' repeats one amount in the rows of nearly every date, but not "
            f"on {is_same.idxmin()[0]:%Y-%m-%d}. Make those rows agree."
        )
    return True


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

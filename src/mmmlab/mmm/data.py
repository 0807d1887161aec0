"""An analyst's table, checked and put into money."""

import itertools
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mmmlab import periods
from mmmlab.errors import InputError
from mmmlab.files import numbers, table, typed
from mmmlab.mmm import totals
from mmmlab.mmm.controls import read as read_controls

MIN_PERIODS, MAX_PERIODS = 24, 4000
MAX_CHANNELS = 40
_DUST = 1e-9  # of a column's largest amount: what subtraction in a spreadsheet leaves of a zero
_ENDS = re.compile(r"(?i:(?<![a-z])(week ?)?end(ing|s)?(?![a-z]))|End|^w/?e\b|^W/?E\b|週末|終了")
# The roles of the columns in the shipped example.csv.
EXAMPLE = {
    "date": "date",
    "sales": "sales",
    "channels": ["tv", "search", "social", "radio", "print"],
    "controls": ["price", "promotion"],
    "value": 1,
}


@dataclass(frozen=True)
class Data:
    """Everything is indexed by the file's own dates."""

    sales: pd.Series  # in the file's unit
    spend: pd.DataFrame  # in money
    controls: pd.DataFrame  # numbers; a categorical control is one 0/1 column per level
    future_spend: pd.DataFrame  # rows after the last sales; NaN where blank
    future_controls: pd.DataFrame
    frequency: str
    dates_mark: str  # whether a date is its period's "start" or "end"
    value: float | None  # money per unit of sales, if known
    country: str | None
    notes: tuple[str, ...]
    file: str | None = None  # its name, without the folder

    @property
    def dates(self) -> pd.DatetimeIndex:
        return pd.DatetimeIndex(self.sales.index)

    @property
    def channels(self) -> list[str]:
        return list(self.spend.columns)

    def bounds(self, dates: pd.DatetimeIndex) -> tuple[pd.DatetimeIndex, pd.DatetimeIndex]:
        return periods.bounds(dates, self.frequency, self.dates_mark)

    def first(self, count: int) -> "Data":
        """The first periods, with the later ones' spend and controls as future rows."""
        controls = self.controls.loc[:, self.controls.iloc[:count].nunique() > 1]
        return replace(
            self,
            sales=self.sales.iloc[:count],
            spend=self.spend.iloc[:count],
            controls=controls.iloc[:count],
            future_spend=self.spend.iloc[count:],
            future_controls=controls.iloc[count:],
        )


def per_channel(
    channels: list[str], given: dict | None, what: str
) -> list[tuple[str, list[str], Any]]:
    """Each key of a parameter that is set by channel or wildcard, its channels, and its value.

    The widest come first, so that a setting for fewer channels overrules one for more.
    """
    if not isinstance(given or {}, dict):
        raise InputError(f"{what} must be a mapping with channels for keys.")
    found = [
        (str(pattern), table.match(channels, str(pattern), "channel"), value)
        for pattern, value in (given or {}).items()
    ]

    def is_name(pattern: str) -> bool:
        return pattern in channels or not set(pattern) & set("*?[")

    named = [matches[0] for pattern, matches, _ in found if is_name(pattern)]
    if len(set(named)) < len(named):
        raise InputError(f"{what} names '{max(named, key=named.count)}' twice. Merge the two.")
    return sorted(found, key=lambda entry: (is_name(entry[0]), -len(entry[1])))


def _select(rows: table.Table, patterns: list[str], taken: list[str]) -> list[str]:
    """The columns for one role. A wildcard passes over those that already have a role."""
    chosen: list[str] = []
    for pattern in patterns:
        found = table.match(rows.names, pattern)
        if set(found) <= set(taken):
            raise InputError(f"Column '{found[0]}' is given two roles.")
        chosen += [name for name in found if name not in taken + chosen]
    return chosen


def _amounts(rows: table.Table, name: str, past: int) -> pd.Series:
    """A column of amounts that is filled in the first `past` rows."""
    values = rows.filled_numbers(name, past)
    if (is_negative := values < -_DUST * max(1, values.max())).any():
        row = is_negative.idxmax()
        raise InputError(
            f"Row {row}, column '{name}': {values[row]:g} is negative. Set a refund against the "
            "period that it belongs to."
        )
    return values.clip(lower=0)


def _refuse_merged(rows: table.Table, name: str) -> None:
    """A merged amount may be each period's or their total, unless it is zero."""
    for row in rows.merged_rows(name):
        if any(numbers.readings(rows.cells.at[row, name]).values()):
            raise InputError(
                f"Row {row}, column '{name}': the cell is merged over several rows. Give each "
                "period its own amount."
            )


def _dates_mark(given: str | None, header: str, are_starts: bool) -> str:
    if are_starts:
        return "start"
    return given or ("end" if _ENDS.search(header) else "start")


def _value(rows: table.Table, value: float | str | None, sales: pd.Series) -> float | None:
    if isinstance(value, str) and not typed.is_number(value):
        column = _amounts(rows, table.match_one(rows.names, value), len(sales))
        value = float(np.average(column.iloc[: len(sales)], weights=sales))
    return None if value is None else typed.read(typed.Positive, value, "`value`")


def load(
    data: str | Path | pd.DataFrame,
    date: str | None,
    sales: str,
    channels: list[str],
    controls: list[str] | None = None,
    *,
    value: float | str | None = None,
    prices: dict | None = None,
    country: str | None = None,
    dates_mark: str | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Data:
    """Read and check a table. Every refusal names the row and column, or the parameter."""
    if dates_mark not in {None, "start", "end"}:
        raise InputError(f"`dates_mark` must be 'start' or 'end', not '{dates_mark}'.")
    raw = table.read(data, decimal, sheet, encoding)
    date = table.match_one(raw.names, date) if date else raw.date_column()
    sales = table.match_one(raw.names, sales)
    channels = _select(raw, channels, [date, sales])
    controls = _select(raw, controls or [], [date, sales, *channels])
    if not 0 < len(channels) <= MAX_CHANNELS:
        raise InputError(f"There are {len(channels)} channels; give from 1 to {MAX_CHANNELS}.")
    rows, dates, frequency = raw.by_date(date, date_format)
    for name in [sales, *channels]:
        _refuse_merged(rows, name)
    past = len(np.trim_zeros(rows.numbers(sales).notna().to_numpy(), "b"))
    if not MIN_PERIODS <= past <= MAX_PERIODS:
        raise InputError(
            f"Column '{sales}' has {past} {frequency}s of sales; the model takes from "
            f"{MIN_PERIODS} to {MAX_PERIODS:,}."
        )
    outcome = _amounts(rows, sales, past).iloc[:past]
    zeros = [len(list(run)) for is_zero, run in itertools.groupby(outcome == 0) if is_zero]
    if outcome.iloc[-1] == 0 and zeros[-1] > max([1, *zeros[:-1]]):
        raise InputError(
            f"Row {outcome.index[-zeros[-1]]}, column '{sales}': sales are zero from here to the "
            "end. Leave them blank if these are future periods, or else remove the rows."
        )
    if outcome.nunique() == 1:
        raise InputError(f"Column '{sales}' never changes, so there is nothing to explain.")
    spend = pd.DataFrame({name: _amounts(rows, name, past) for name in channels})
    if not spend.iloc[:past].any(axis=None):
        raise InputError(f"Every channel is zero throughout: {', '.join(channels)}.")

    notes = list(dates.notes)
    others = read_controls(rows, controls, past, notes)
    totals.refuse(spend.iloc[:past], others.iloc[:past])
    priced: dict[str, float] = {}
    for pattern, names, price in per_channel(channels, prices, "`prices`"):
        priced |= dict.fromkeys(names, typed.read(typed.Positive, price, f"`prices`: {pattern}"))
    for name, price in priced.items():
        spend[name] *= price
        notes.append(f"Channel '{name}' is priced at {price:g} a unit.")
    if len(priced) < len(channels):
        notes.append(
            "Channels that were given no price are left as they are, and planned as money."
        )
    dates_mark = _dates_mark(dates_mark, date, dates.are_starts)
    if frequency == "week":
        notes.append(f"Each date is taken as the {dates_mark} of its week.")
    worth = _value(rows, value, outcome)

    index = pd.DatetimeIndex(dates.values, name="date")
    spend, others = spend.set_axis(index), others.set_axis(index)
    return Data(
        outcome.set_axis(index[:past]),
        spend.iloc[:past],
        others.iloc[:past],
        spend.iloc[past:],
        others.iloc[past:],
        frequency,
        dates_mark,
        worth,
        country,
        tuple(notes),
        None if isinstance(data, pd.DataFrame) else Path(data).name,
    )

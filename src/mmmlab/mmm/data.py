"""An analyst's files, checked and put into money."""

from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import BeforeValidator

from mmmlab.errors import InputError, unknown
from mmmlab.files import export, table, typed
from mmmlab.files.export import NATIONAL, Export
from mmmlab.mmm import assembly, columns, panel, roles, totals
from mmmlab.mmm.history import Data
from mmmlab.mmm.roles import Roles

# The roles of the columns in the shipped example.csv.
EXAMPLE = {
    "date": "date",
    "sales": "sales",
    "channels": ["tv", "search", "social", "radio", "print"],
    "controls": ["price", "promotion"],
    "value": 1,
}

type Source = str | Path | pd.DataFrame


class _Pivot(typed.Form):
    names: str
    values: Annotated[list[str], BeforeValidator(typed.as_list)]


def _listed(value: object) -> list:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _exports(
    raws: list[tuple[Source, table.Table]],
    date: str | None,
    date_format: str | None,
    region: str | None,
    sum_over: list[str],
    pivot: list[dict],
) -> list[Export]:
    forms = [typed.read(_Pivot, each, "`pivot`") for each in pivot]
    pivots = tuple(export.Pivot(form.names, tuple(form.values)) for form in forms)
    everywhere = [name for _, raw in raws for name in raw.names]
    pivoting = [name for each in pivots for name in [each.names, *each.values]]
    for name in filter(None, [date, region, *sum_over, *pivoting]):
        if not table.matches(everywhere, name):
            raise unknown("column", name, everywhere)
    found = [export.of(*each, date, date_format, region, tuple(sum_over), pivots) for each in raws]
    if sum(each.pivot is not None for each in found) < len(pivots):
        raise InputError("`pivot` needs its `names` and its `values` in the same file.")
    return found


def _holding(exports: list[Export], column: str) -> Export:
    return next(each for each in exports if column in each.names)


def _value(exports: list[Export], found: Roles, value: float | str | None) -> float | None:
    """A column's mean, weighted by sales where they are in the same rows."""
    if found.value:
        rows = _holding(exports, found.value).rows
        worth, weights = rows.numbers(found.value), None
        if found.sales in rows.names:
            weights = rows.numbers(found.sales).dropna()
            worth = worth[weights.index]
        if (is_bad := ~(worth >= 0)).any():
            raise InputError(f"Row {is_bad.idxmax()}, column '{found.value}' is blank or negative.")
        value = float(np.average(worth, weights=weights))
    return None if value is None else typed.read(typed.Positive, value, "`value`")


def _population(exports: list[Export], column: str | None) -> pd.Series | None:
    if column is None:
        return None
    holder = _holding(exports, column)
    if not holder.region:
        raise InputError("`population` needs `region`, in the same file.")
    people = holder.rows.numbers(column)
    return holder.means(people.where(people > 0)).mean()


def _unused(exports: list[Export], found: Roles) -> tuple[str, ...]:
    names = [
        name
        for each in exports
        for name in each.names
        if name not in found.used and (name in each.pivoted or each.rows.kind(name) == "number")
    ]
    return tuple(dict.fromkeys(names))


def load(
    data: Source | list[Source],
    date: str | None,
    sales: str | None,
    channels: list[str] | None = None,
    controls: list[str] | None = None,
    *,
    organic: list[str] | None = None,
    value: float | str | None = None,
    prices: dict | None = None,
    costs: dict | None = None,
    region: str | None = None,
    population: str | None = None,
    pivot: dict | list[dict] | None = None,
    sum_over: str | list[str] | None = None,
    frequency: str | None = None,
    blanks: str | None = None,
    exclude: list[str] | None = None,
    country: str | None = None,
    dates_mark: str | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Data:
    """Read, join and check tables. Every refusal names the place, or the parameter."""
    if not sales:
        raise InputError("`sales` is empty. Give the name of the column that holds them.")
    typed.read(Literal["start", "end", None], dates_mark, "`dates_mark`")
    typed.read(Literal["day", "week", "month", None], frequency, "`frequency`")
    blank_is_zero = bool(typed.read(Literal["zero", None], blanks, "`blanks`"))
    raws = [(x, table.read(x, decimal, sheet, encoding)) for x in table.sources(data)]
    exports = _exports(raws, date, date_format, region, _listed(sum_over), _listed(pivot))

    notes: list[str] = []
    exports = [x.without_totals(x.pivot.values[0], notes) if x.pivot else x for x in exports]

    # A name may be in several files, but `table.match` refuses one that is twice in one.
    names: list[str] = []
    for each in exports:
        names += [name for name in each.names if name not in names]
    pivoted = [name for each in exports for name in each.pivoted]
    listed = [_listed(each) for each in (channels, controls, organic)]
    found = roles.resolve(
        names, pivoted, sales, listed[0], listed[1], listed[2], costs, prices, value, population
    )
    if not (channels or costs) and any(x.pivot and len(x.pivot.values) > 1 for x in exports):
        raise InputError(
            "`pivot` has several `values`. Say what each is, in `costs` or `channels`."
        )
    joined = columns.gather(exports, found, frequency, dates_mark, blank_is_zero, notes)
    sizes = _population(exports, found.population)
    cells, past = assembly.cells(joined, found, sizes, exclude, blank_is_zero, notes)
    if joined.grid.frequency == "week":
        notes.append(f"Each date is taken as the {joined.grid.mark} of its week.")

    size = cells["population"].to_series()
    sold = panel.estimated(pd.DataFrame(cells["sales"].to_pandas()), size).sum(axis=1, min_count=1)
    spend = pd.DataFrame(cells["spend"].sum("region", skipna=False).to_pandas())
    others = pd.DataFrame(cells["controls"].dot(cells["population"]).to_pandas())
    spend, others = (x.rename_axis(columns=None) for x in (spend, others))
    totals.refuse(spend[list(found.channels)].iloc[:past], others.iloc[:past])
    is_plain = list(size.index) == [NATIONAL] and not (found.costs or found.price_columns)
    return Data(
        sold.iloc[:past].rename(found.sales),
        spend.iloc[:past],
        others.iloc[:past],
        spend.iloc[past:],
        others.iloc[past:],
        joined.grid.frequency,
        joined.grid.mark,
        _value(exports, found, value),
        country,
        tuple(dict.fromkeys(notes)),
        ", ".join(each.file for each in exports if each.file) or None,
        tuple(found.organic),
        _unused(exports, found),
        None if is_plain else cells,
    )

"""The columns that have roles, from every file, by period and region."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from mmmlab import periods
from mmmlab.errors import InputError
from mmmlab.files import dates, joining, numbers
from mmmlab.files.export import NATIONAL, Export
from mmmlab.files.joining import Grid
from mmmlab.mmm import controls
from mmmlab.mmm.roles import Roles

_SAME = 1e-6  # two files agree on a value that differs by a smaller share


@dataclass
class Columns:
    """Each is a date × region table. One that is not by region has the one region NATIONAL."""

    grid: Grid
    amounts: dict[str, pd.DataFrame] = field(default_factory=dict)  # they add up
    controls: dict[str, pd.DataFrame] = field(default_factory=dict)  # they are averaged
    partial: list[pd.Timestamp] = field(default_factory=list)  # periods that a file has in part
    sources: dict[str, list[tuple[Export, Grid]]] = field(default_factory=dict)

    def place(self, name: str, date: pd.Timestamp, region: str = NATIONAL) -> str:
        """Where a value is in the files, for the start of a message."""
        first, last = periods.bounds(pd.DatetimeIndex([date]), self.grid.frequency, self.grid.mark)
        for export, grid in self.sources.get(name, []):
            if grid.frequency == self.grid.frequency and not export.is_long:
                inside = grid.dates[(grid.bounds[0] >= first[0]) & (grid.bounds[1] <= last[0])]
                if len(inside) and (row := export.row(inside[0], inside[-1], region)):
                    return f"Row {row}, column '{name}'"
        return f"{date:%Y-%m-%d}, {f'{region}, ' if region else ''}column '{name}'"


def cost_of(channel: str) -> str:
    """The name under which a channel's units times their column of prices are kept."""
    return f"{channel} × its price"


def _refuse_merged(export: Export, name: str) -> None:
    """A merged amount may be each row's or their total, unless it is zero."""
    for row in export.rows.merged_rows(name):
        if any(numbers.readings(export.rows.cells.at[row, name]).values()):
            raise InputError(
                f"Row {row}, column '{name}': the cell is merged over several rows. Give each "
                "period its own amount."
            )


def _row_amounts(export: Export, roles: Roles) -> dict[str, pd.Series]:
    own = [name for name in [roles.sales, *roles.media] if name in export.rows.names]
    found = {name: export.rows.numbers(name) for name in own if name in export.names}
    for name in found:
        if not (export.pivot and name == roles.sales):  # a total beside its date's rows
            _refuse_merged(export, name)
    for channel, column in roles.price_columns.items():
        if (channel in found) != (column in export.names):
            raise InputError(f"`prices`: '{column}' has to be in the same rows as '{channel}'.")
        if channel in found:
            units = found[channel]
            found[cost_of(channel)] = (units * export.rows.numbers(column)).mask(units == 0, 0)
    return found


def _lacking(sales: pd.DataFrame | None, table: pd.DataFrame) -> pd.DataFrame:
    """True after the last sales, and where a region has none although another has."""
    if sales is None:
        return pd.DataFrame(False, table.index, table.columns)
    has_some = sales.notna().any(axis=1)
    return sales.isna().mul(has_some | ~has_some[::-1].cummax()[::-1], axis=0)


def _one_file(
    export: Export, roles: Roles, mark: str | None, blank_is_zero: bool, notes: list[str]
) -> Columns:
    pivoted = [name for name in export.pivoted if name in roles.used]
    plain = [name for name in [roles.sales, *roles.media] if name in export.names]
    if plain and not export.pivot:
        export = export.without_totals(plain[0], notes)
    export.refuse_repeats()
    export.refuse_currencies()
    rows, when = _row_amounts(export, roles), export.when.values.drop_duplicates()
    has_gaps = blank_is_zero or not set(rows) - {roles.sales}
    advice = " If nothing was spent in them, `blanks: zero` reads them so."
    frequency = dates.frequency(when, has_gaps or bool(export.pivot), advice)
    found = Columns(joining.covering(pd.DatetimeIndex(when), frequency, export.mark(mark)))
    if roles.sales in rows and len(when) < len(found.grid.dates) / 2:
        dates.frequency(when)  # so long a gap is a slip in a date

    sales = rows.get(roles.sales)
    if sales is not None:
        notes += export.absences()
    if pivoted and (count := len(found.grid.dates) - len(when)):
        notes.append(f"The long export has no row for {count} {frequency}s, so they had no spend.")
    for name, sums in export.sums(rows, blank_is_zero, notes).items():
        table = sums.reindex(found.grid.dates)
        if blank_is_zero and name != roles.sales:
            # A blank in the future is open to a plan, and a region may not have been open.
            table = table.mask(table.isna() & ~_lacking(found.amounts.get(roles.sales), table), 0)
        found.amounts[name] = table
    for name, table in export.pivot_sums(pivoted, blank_is_zero).items():
        if name in roles.controls:
            found.controls[name] = table.reindex(found.grid.dates, fill_value=0)
        else:
            gap = np.nan if name == roles.sales else 0
            found.amounts[name] = table.reindex(found.grid.dates, fill_value=gap)
    past = len(export.rows.cells)
    if sales is not None and sales.notna().any():
        past = int((export.keys[0] <= export.keys[0][sales.notna()].max()).sum())
    for name in [x for x in roles.controls if x in export.names and x not in pivoted]:
        coded = controls.coded(export.rows, name, past, notes)
        found.controls |= {level: export.means(values) for level, values in coded.items()}
    names = sorted([*found.amounts, *found.controls], key=lambda name: name != roles.sales)
    found.sources = {name: [(export, found.grid)] for name in names}
    return found


def _merged(name: str, parts: list[tuple[pd.DataFrame, Grid]]) -> tuple[pd.DataFrame, Grid]:
    """One column from the files that have it, which may continue but not contradict each other."""
    grids = [grid for _, grid in parts]
    if len({(grid.frequency, NATIONAL in table) for table, grid in parts}) > 1:
        raise InputError(f"Two files have a column '{name}', in different forms. Rename one.")
    grid = joining.common(grids, grids[0].frequency, None)
    whole, *others = (joining.convert(x.reindex(y.dates), y, grid, False) for x, y in parts)
    for new in others:
        if (clash := ((whole - new).abs() > _SAME * whole.abs()).any(axis=1)).any():
            raise InputError(
                f"Two files have a column '{name}', and they differ on "
                f"{clash.idxmax():%Y-%m-%d}. Rename one, or remove the overlap."
            )
        whole = whole.combine_first(new)
    return whole, grid


def _frequency(files: list[Columns], wanted: str | None) -> str:
    found = max((x.grid.frequency for x in files if x.amounts), key=periods.DAYS.__getitem__)
    if wanted and periods.DAYS[wanted] < periods.DAYS[found]:
        raise InputError(f"`frequency` is '{wanted}', but some amounts are only known by {found}.")
    return wanted or found


def gather(
    exports: list[Export],
    roles: Roles,
    frequency: str | None,
    mark: str | None,
    blank_is_zero: bool,
    notes: list[str],
) -> Columns:
    """All files on the periods of the coarsest, or of `frequency`."""
    files = []
    for export in sorted(exports, key=lambda x: roles.sales not in x.names):
        if not set(export.names) & set(roles.used):
            raise InputError(f"No column of '{export.file}' has a role. Leave the file out.")
        notes += export.when.notes
        try:
            files.append(_one_file(export, roles, mark, blank_is_zero, notes))
        except InputError as error:
            if len(exports) > 1 and export.file:
                raise InputError(f"{export.file}: {error}") from None
            raise
    frequency = _frequency(files, frequency)
    found = Columns(joining.common([file.grid for file in files], frequency, mark))
    for file in files:
        for name, sources in file.sources.items():
            found.sources.setdefault(name, []).extend(sources)
    for name in found.sources:
        tables = [((x.amounts | x.controls).get(name), x.grid) for x in files]
        table, grid = _merged(name, [(x, grid) for x, grid in tables if x is not None])
        is_amount = any(name in file.amounts for file in files)
        table = joining.convert(table, grid, found.grid, is_amount)
        if is_amount and grid.frequency != frequency:
            notes.append(f"Amounts by {grid.frequency} are added up by {frequency}.")
            partial = joining.partial(grid, found.grid)
            if blank_is_zero and name != roles.sales:  # where sales are whole, the rest was zero
                partial = partial[found.amounts[roles.sales].loc[partial].isna().all(axis=1)]
            table.loc[partial] = np.nan
            found.partial += list(partial)
        (found.amounts if is_amount else found.controls)[name] = table
    return found

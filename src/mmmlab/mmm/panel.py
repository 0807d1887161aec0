"""Regions side by side: their sizes, when each was open, and what is only national."""

import numpy as np
import pandas as pd

from mmmlab import periods
from mmmlab.errors import InputError
from mmmlab.files.export import NATIONAL
from mmmlab.mmm.history import CLOSED_WEEKS

MAX_REGIONS, MIN_REGION_PERIODS = 250, 3
MAX_CELLS = 600_000  # regions × periods × channels
MAX_WEALTH = 30  # times the typical region's sales per head, or a part of them: a slip of the unit
ROUNDING, MOSTLY = 1e-3, 0.9  # of an amount that regions repeat; of the dates on which they do
RARE_ZEROS = 0.02  # of regions' periods: so few spells with no sales are stoppages
ALIKE = 0.01  # sizes that differ by a smaller share are equal
# A control is an amount, such as a rival's sales, if dividing by the regions' sizes leaves less
# than this share of the spread between their means, on a log scale.
PER_HEAD = 0.5


def check_size(regions: int, count: int, channels: int) -> None:
    if regions > MAX_REGIONS:
        raise InputError(f"There are {regions} regions; the limit is {MAX_REGIONS}.")
    if regions * count * channels > MAX_CELLS:
        raise InputError(
            f"{regions} regions × {count:,} periods × {channels} channels is past the limit of "
            f"{MAX_CELLS:,}. Use a coarser `frequency`, or fewer regions."
        )


def aligned(name: str, table: pd.DataFrame, regions: pd.Index) -> pd.DataFrame:
    """With a column for each of the sales' regions, unless it is national."""
    if NATIONAL in table:
        return table
    if NATIONAL in regions:
        raise InputError(f"Column '{name}' is by region, but sales are not. Use `sum_over`.")
    if len(unknown := table.columns.difference(regions)):
        raise InputError(f"Column '{name}' has the region '{unknown[0]}', which has no sales.")
    return table.reindex(columns=regions)


def shares(sales: pd.DataFrame, population: pd.Series | None) -> pd.Series:
    """Each region's share of the population, or else of sales in the periods that it has."""
    if not (has_sales := sales.gt(0).any()).all():
        raise InputError(
            f"Region '{has_sales.idxmin()}' has no period with all its sales. "
            "Write 0 for a closed day. National spend goes in a file of its own, with no regions."
        )
    if (counts := sales.gt(0).sum()).min() < MIN_REGION_PERIODS:
        raise InputError(
            f"Region '{counts.idxmin()}' has sales in only {counts.min()} of the periods, and "
            f"needs {MIN_REGION_PERIODS}. Correct its name if that is misspelt, or remove its rows."
        )
    if population is None:
        sold = sales.where(sales.gt(0).cummax())
        season = (sold / sold.mean()).mean(axis=1)
        population = sold.sum() / sold.notna().mul(season, axis=0).sum()
    population = population.reindex(sales.columns)
    if not (is_known := population > 0).all():
        raise InputError(f"`population` must be above zero, and is not for '{is_known.idxmin()}'.")
    wealth = sales.where(sales > 0).mean() / population
    if (is_odd := abs(np.log(wealth / wealth.median())) > np.log(MAX_WEALTH)).any():
        raise InputError(
            f"Region '{is_odd.idxmax()}' sells {wealth[is_odd].iloc[0] / wealth.median():.3g} "
            "times as much per head as the typical one. Correct its `population`."
        )
    return population / population.sum()


def as_national(
    name: str, table: pd.DataFrame, sales: pd.DataFrame, size: pd.Series
) -> pd.DataFrame:
    """One column, if regions of different sizes all repeat the same amounts while they sell."""
    if NATIONAL in table or size.max() <= (1 + ALIKE) * size.min():
        return table
    selling = table.where(sales > 0)
    compared = selling[(selling.count(axis=1) > 1) & (selling.max(axis=1) > 0)]
    is_same = compared.max(axis=1) <= (1 + ROUNDING) * compared.min(axis=1)
    if not is_same.mean() >= MOSTLY:
        return table
    if not is_same.all():
        raise InputError(
            f"Column '{name}' repeats one national amount in every region, but not on "
            f"{is_same.idxmin():%Y-%m-%d}. Make those rows agree."
        )
    return table.max(axis=1).to_frame(NATIONAL)


def without_stoppages(sales: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Rare spells in which one region sold nothing are not fitted, like national outliers."""
    is_zero = (sales == 0).mul((sales > 0).any(axis=1), axis=0)
    spells = (is_zero & ~is_zero.shift(fill_value=False)).sum(axis=None)
    if not 0 < spells <= RARE_ZEROS * sales.count().sum():
        return sales
    notes.append(
        f"Periods with no sales in {', '.join(sales.columns[is_zero.any()])} are not fitted."
    )
    return sales.mask(is_zero)


def opening(
    sales: pd.DataFrame, media: list[pd.DataFrame], past: int, frequency: str
) -> pd.DataFrame:
    """False where a region has no row, and before its first and after its last sales or spend."""
    if sales.shape[1] == 1:
        return pd.DataFrame(True, sales.index, sales.columns)
    has_row, is_active = sales.notna(), sales > 0
    for table in media:
        if NATIONAL not in table:
            has_row, is_active = has_row | table.notna(), is_active | (table > 0)
    is_open = has_row & is_active.cummax() & is_active[::-1].cummax()[::-1]
    # Where no region has sales, they are as open as they last were.
    is_open = is_open[sales.notna().any(axis=1) & is_open.any(axis=1)]
    is_open = is_open.reindex(sales.index).ffill().bfill().astype(bool)
    recent = is_open[:past].tail(periods.from_weeks(CLOSED_WEEKS, frequency)).any()
    is_open[past:] = recent.to_numpy()
    return is_open


def spread(table: pd.DataFrame, size: pd.Series, is_open: pd.DataFrame) -> pd.DataFrame:
    """A national amount, shared among the open regions by their sizes."""
    if NATIONAL not in table:
        return table
    weights = is_open * size
    return weights.mul(table[NATIONAL] / weights.sum(axis=1), axis=0)


def estimated(table: pd.DataFrame, size: pd.Series) -> pd.DataFrame:
    """Amounts with each blank filled in from that period's others, at its region's usual ratio."""
    rate = table.sum(axis=1, min_count=1) / table.notna().astype(float).dot(size)
    ratio = (table.sum() / table.notna().mul(rate, axis=0).sum()).fillna(size)
    level = table.sum(axis=1, min_count=1) / table.notna().astype(float).dot(ratio).replace(0, 1)
    return table.fillna(pd.DataFrame(np.outer(level, ratio), table.index, table.columns))


def control(name: str, table: pd.DataFrame, size: pd.Series, notes: list[str]) -> pd.DataFrame:
    """A control in every region, on the national scale, with its blanks estimated."""
    if NATIONAL in table:
        return pd.DataFrame({region: table[NATIONAL] for region in size.index})
    means = table.mean()
    is_amount = len(size) > 2 and (means > 0).all()
    if is_amount and np.log(means / size).std() < PER_HEAD * np.log(means).std():
        notes.append(f"Control '{name}' follows the regions' sizes, so it is taken per head.")
        return estimated(table, size) / size
    usual = table.mean(axis=1)
    offsets = table.sub(usual, axis=0).mean()
    return table.fillna(pd.DataFrame(np.add.outer(*map(np.array, (usual, offsets))), *table.axes))

"""Regions side by side: their sizes, when each was open, and what is only national."""

import numpy as np
import pandas as pd

from mmmlab import periods
from mmmlab.errors import InputError
from mmmlab.files.export import NATIONAL
from mmmlab.mmm.history import CLOSED_WEEKS

MAX_REGIONS = 250
MAX_CELLS = 600_000  # regions × periods × channels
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
        raise InputError(f"Region '{has_sales.idxmin()}' has no sales. Remove its rows.")
    if population is None:
        sold = sales.where(sales.gt(0).cummax())
        season = (sold / sold.mean()).mean(axis=1)
        population = sold.sum() / sold.notna().mul(season, axis=0).sum()
    population = population.reindex(sales.columns)
    if not (is_known := population > 0).all():
        raise InputError(f"`population` must be above zero, and is not for '{is_known.idxmin()}'.")
    return population / population.sum()


def as_national(table: pd.DataFrame, size: pd.Series) -> pd.DataFrame:
    """One column, if regions of different sizes all repeat the same amounts."""
    is_repeated = (table.max(axis=1) == table.min(axis=1))[table.notna().any(axis=1)].all()
    if is_repeated and table.max(axis=None) > 0 and size.max() > (1 + ALIKE) * size.min():
        return table.max(axis=1).to_frame(NATIONAL)
    return table


def opening(
    sales: pd.DataFrame, media: list[pd.DataFrame], past: int, frequency: str
) -> pd.DataFrame:
    """False where a region has neither sales nor spend, and before its first of either."""
    if sales.shape[1] == 1:
        return pd.DataFrame(True, sales.index, sales.columns)
    has_row, has_begun = sales.notna(), sales > 0
    for table in media:
        if NATIONAL not in table:
            has_row, has_begun = has_row | table.notna(), has_begun | (table > 0)
    is_open = has_row & has_begun.cummax()
    is_open[~is_open.any(axis=1)] = True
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

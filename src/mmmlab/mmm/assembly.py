"""From checked columns to a `Data`: the fitted periods, money, and the country's totals."""

import numpy as np
import pandas as pd
import xarray as xr

from mmmlab import periods
from mmmlab.errors import InputError
from mmmlab.files.export import NATIONAL
from mmmlab.mmm import amounts, controls, costs, panel
from mmmlab.mmm.columns import Columns, cost_of
from mmmlab.mmm.history import CELL
from mmmlab.mmm.roles import Roles

type Tables = dict[str, pd.DataFrame]  # each date × region


def _media(
    found: Columns, roles: Roles, size: pd.Series, sales: pd.DataFrame, notes: list[str]
) -> Tables:
    tables = {}
    for name in [*roles.media, *map(cost_of, roles.price_columns)]:
        table = panel.aligned(name, amounts.not_negative(found, name), size.index)
        if any(export.pivot for export, _ in found.sources[name]):  # no row means no spend
            table.loc[table.notna().any(axis=1), table.isna().all()] = 0
        tables[name] = panel.as_national(name, table, sales, size)
        if len(size) > 1 and NATIONAL in tables[name]:
            notes.append(
                f"'{name}' is one figure for all regions, so it is taken as the national total, "
                "counted once and shared out by the regions' sizes."
            )
    return tables


def _in_money(
    media: Tables, roles: Roles, past: int, frequency: str, notes: list[str]
) -> tuple[Tables, Tables]:
    """By channel: what sales respond to, and what was paid."""
    spend, money = {}, {}
    paid = roles.costs | {name: cost_of(name) for name in roles.price_columns}
    for name, column in roles.channels.items():
        if name in paid:
            spend[name], money[name], price = costs.at_mean_price(
                name, media[column], media[paid[name]], past, frequency
            )
            notes.append(
                f"Sales respond to '{column}', which cost '{paid[name]}': on average "
                f"{price:.4g} a unit."
            )
        else:
            spend[name] = money[name] = media[column] * roles.prices.get(name, 1)
    notes += [f"Channel '{name}' is priced at {x:g} a unit." for name, x in roles.prices.items()]
    if len(paid) + len(roles.prices) < len(roles.channels):
        notes.append(
            "Channels that were given no price are left as they are, and planned as money."
        )
    for name in roles.organic:
        spend[name], money[name] = media[name], 0 * media[name]
    return spend, money


def _controls(
    found: Columns, sales: pd.DataFrame, size: pd.Series, past: int, notes: list[str]
) -> Tables:
    tables = {}
    for name, table in found.controls.items():
        table = panel.aligned(name, table, size.index).reindex(sales.index)
        amounts.filled_control(found, name, table, sales.notna())
        tables[name] = table
    kept = controls.distinct(tables, sales.notna().any(axis=1).to_numpy(), past, notes)
    for name, table in kept.items():
        history = panel.control(name, table[:past], size, notes)
        # A future row takes the scale of the past ones, and keeps its blanks.
        later = table[past:].to_numpy() * _scale(history, table[:past])
        history = history.interpolate(limit_direction="both")
        kept[name] = pd.concat([history, pd.DataFrame(later, table.index[past:], size.index)])
    return kept


def _scale(converted: pd.DataFrame, given: pd.DataFrame) -> np.ndarray:
    return np.nan_to_num((converted / given.to_numpy()).median().to_numpy(), nan=1)


def _stacked(tables: Tables, like: pd.DataFrame) -> np.ndarray:
    """Date × region × table."""
    return np.dstack([np.empty((*like.shape, 0)), *(x.to_numpy(float) for x in tables.values())])


def cells(
    found: Columns,
    roles: Roles,
    population: pd.Series | None,
    exclude: list[str] | None,
    blank_is_zero: bool,
    notes: list[str],
) -> tuple[xr.Dataset, int]:
    """As `Data.cells`, and the number of periods before the future rows."""
    grid, given = found.grid, found.amounts[roles.sales]
    panel.check_size(given.shape[1], given.notna().any(axis=1).sum(), len(roles.channels))
    is_excluded = amounts.excluded(grid, exclude)
    found.amounts[roles.sales] = given.mask(np.broadcast_to(is_excluded[:, None], given.shape))
    sales = amounts.not_negative(found, roles.sales)
    size = panel.shares(sales, population) if given.shape[1] > 1 else pd.Series(1.0, given.columns)
    media = _media(found, roles, size, given, notes)

    is_partial = grid.dates.isin(found.partial)
    has_spend = np.all([table.notna().any(axis=1) for table in media.values()], axis=0)
    sales = sales.mask(np.broadcast_to((is_partial & ~has_spend)[:, None], sales.shape))
    has_sales, fitted = (x.notna().any(axis=1).to_numpy() for x in (given, sales))
    first, end = amounts.span(roles.sales, has_sales, fitted, has_spend, grid.frequency)
    has_more = np.any([x.notna().any(axis=1) for x in media.values()], axis=0) | ~is_partial
    stop = min(len(np.trim_zeros(has_more, "b")), end + 2 * periods.YEAR[grid.frequency])
    rows, past = slice(first, max(end, stop)), end - first
    if len(left_out := grid.dates[is_partial & ~fitted]):
        listed = " and ".join(left_out.strftime("%Y-%m-%d"))
        notes.append(f"Partial {grid.frequency}s are left out: {listed}.")

    media = {name: table[rows] for name, table in media.items()}
    is_open = panel.opening(given[rows], list(media.values()), past, grid.frequency)
    sales = panel.without_stoppages(sales[rows].where(is_open), notes)
    amounts.refuse_idle_sales(found, roles.sales, sales.sum(axis=1, min_count=1).dropna())
    media = {name: panel.spread(table, size, is_open) for name, table in media.items()}
    blank = {name: (table.isna() & is_open)[:past] for name, table in media.items()}
    if not blank_is_zero:
        amounts.refuse_blanks(found, blank)
    for name, table in media.items():
        media[name] = pd.concat([table[:past].mask(blank[name], 0), table[past:]])

    spend, money = _in_money(media, roles, past, grid.frequency, notes)
    if not any(spend[name][:past].any(axis=None) for name in roles.channels):
        raise InputError(f"Every channel is zero throughout: {', '.join(roles.channels)}.")
    for name, table in spend.items():
        earlier = panel.estimated(table[:past].where(is_open[:past]), size)
        spend[name] = pd.concat([earlier, table[past:].where(is_open[past:], 0)])
        money[name] = money[name].where(is_open, 0)
    others = _controls(found, sales, size, past, notes)
    values = {
        "sales": (CELL, sales.to_numpy(float)),
        "spend": ((*CELL, "channel"), _stacked(spend, sales)),
        "money": ((*CELL, "channel"), _stacked(money, sales)),
        "controls": ((*CELL, "control"), _stacked(others, sales)),
        "open": (CELL, is_open.to_numpy(bool)),
        "population": ("region", size.to_numpy()),
    }
    labels = {"date": sales.index.rename("date"), "region": list(size.index)}
    return xr.Dataset(values, labels | {"channel": list(spend), "control": list(others)}), past

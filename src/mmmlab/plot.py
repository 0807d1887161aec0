"""One look for every figure: a colour per channel, black for data, dashes for the truth."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates, style, ticker
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mmmlab import lettering, paths

MODEL, OTHER, MUTED = "#332288", "#d55e00", "#8c8c8c"  # our fit, a rival to it, and context
TRUTH: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 1.2}
DATA: dict[str, Any] = {"color": "black", "marker": ".", "markersize": 4, "linestyle": ""}
METHODS = {"palda": OTHER, "least_squares": MUTED, "stan": MODEL}
CHAINS = [MODEL, "#8f7fdb", "#4d4d4d", "#b3b3b3"]  # none of them a channel's colour


def use_style() -> None:
    style.use(paths.PACKAGE / "matplotlibrc")
    plt.rcParams["font.family"] = lettering.families()


def colour(channel: int | np.integer) -> str:
    """The colour of the channel in this place of the list."""
    return f"C{channel}"


def panels(
    count: int, title: str, columns: int = 3, height: float = 2.6, **options: Any
) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure, axes = plt.subplots(
        rows, columns, figsize=(9, 0.7 + height * rows), squeeze=False, **options
    )
    figure.suptitle(title)
    for spare in axes.flat[count:]:
        spare.remove()
    return figure, list(axes.flat[:count])


def ribbon(
    ax: Axes, x: Any, draws: np.ndarray, color: str = MODEL, label: str | None = None
) -> None:
    """The mean of draws (rows), inside their 50% and 90% intervals."""
    low, q25, q75, high = np.quantile(draws, [0.05, 0.25, 0.75, 0.95], axis=0)
    ax.fill_between(x, low, high, color=color, alpha=0.18, linewidth=0)
    ax.fill_between(x, q25, q75, color=color, alpha=0.25, linewidth=0)
    ax.plot(x, draws.mean(axis=0), color=color, label=label)


def intervals(
    ax: Axes, table: pd.DataFrame, colours: Sequence[str] | str = MODEL, truth: Any = None
) -> None:
    """A row for each of the table's: its `mean`, and a line from `low` to `high`."""
    rows = np.arange(len(table))
    ax.hlines(rows, table["low"], table["high"], colors=colours, linewidth=2.5)
    ax.scatter(table["mean"], rows, c=colours, zorder=3)
    if truth is not None:
        ax.vlines(np.broadcast_to(truth, len(rows)), rows - 0.5, rows + 0.5, label="truth", **TRUTH)
    ax.set_yticks(rows, [lettering.drawable(str(name)) for name in table.index])
    ax.set_ylim(len(table) - 0.4, -0.6)


def space_dates(figure: Figure) -> None:
    """Give each date axis no more labels than its width can hold."""
    for ax in figure.axes:
        if isinstance(ax.xaxis.get_major_locator(), dates.AutoDateLocator):
            room = max(5, round(13 * ax.get_position().width))
            locator = dates.AutoDateLocator(minticks=2, maxticks=room)
            ax.xaxis.set_major_locator(locator)
            ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))


def short(value: float, digits: int = 3) -> str:
    """An amount as 50k or 1.25M."""
    scales = [(1e9, "bn"), (1e6, "M"), (1e3, "k")]
    size, suffix = next((scale for scale in scales if abs(value) >= 0.9995 * scale[0]), (1, ""))
    return f"{value / size:.{digits}g}{suffix}"


def amounts(axis: Any) -> None:
    axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: short(value)))


def label(name: object) -> str:
    """A column's name, on at most two short lines."""
    return labels([name])[0]


def labels(names: Sequence[object]) -> list[str]:
    """Columns' names, each on at most two short lines, that can still be told apart."""
    return lettering.shorten([str(name) for name in names])


def plan(ax: Axes, spend: pd.DataFrame, title: str) -> None:
    """A period × channel plan as stacked bars."""
    below = np.zeros(len(spend))
    for i, name in enumerate(labels(list(spend.columns))):
        amount = spend.iloc[:, i].to_numpy()
        ax.bar(spend.index, amount, _bar_width(spend.index), below, color=colour(i), label=name)
        below += amount
    ax.set(title=title, ylabel="spend (money)")
    amounts(ax.yaxis)


def _bar_width(index: pd.Index) -> float:
    if not isinstance(index, pd.DatetimeIndex):
        return 0.8
    return 0.8 * (index[1] - index[0]).days if len(index) > 1 else 5

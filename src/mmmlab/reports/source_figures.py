"""The figures of why sales changed, and of how returns differ over time and between regions."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mmmlab import plot
from mmmlab.mmm import sources
from mmmlab.mmm.history import Data
from mmmlab.reports import fit_figures

MAX_BARS = 16  # of sources; the smallest are joined
NAMED_REGIONS = 40  # more names would overlap
UP, DOWN = "#0072b2", plot.OTHER


def waterfall(data: Data, draws: pd.DataFrame) -> Figure:
    """`draws` are from `sources.change`."""
    small = draws.mean().abs().nsmallest(max(0, draws.shape[1] - MAX_BARS + 1)).index
    if len(small) > 1:
        draws = draws.drop(columns=small).assign(**{"(others)": draws[small].sum(axis=1)})
    draws = draws[draws.mean().sort_values(ascending=False).index]
    now, before = (data.recorded.iloc[places].sum() for places in sources.compared(data))
    steps, rows = draws.mean().to_numpy(), np.arange(draws.shape[1]) + 1
    starts = before + steps.cumsum() - steps
    title = f"Why {plot.label(data.sales.name)} changed, with a 90% interval for each step"
    figure, (ax,) = plot.panels(1, title, height=0.9 + 0.28 * len(steps))
    ax.barh(rows, steps, 0.7, starts, color=np.where(steps > 0, UP, DOWN))
    low, high = starts + draws.quantile([0.05, 0.95]).to_numpy()
    ax.hlines(rows, low, high, "black", linewidth=1)
    joins = np.arange(len(steps) + 1)
    ax.vlines([*starts, now], joins, joins + 1, plot.MUTED, linewidth=0.7)
    ax.plot([before, now], [0, len(steps) + 1], "D", color="black")
    amounts = [f"{'+' if step > 0 else '−'}{plot.short(abs(step))}" for step in steps]
    names = [f"{x}: {y}" for x, y in zip(plot.labels(list(draws)), amounts, strict=True)]
    ends = [f"a year earlier: {plot.short(before)}", f"latest: {plot.short(now)}"]
    ax.set_yticks(range(len(steps) + 2), [ends[0], *names, ends[1]])
    ax.set(xlabel=f"{plot.label(data.sales.name)} (the axis does not start at zero)")
    ax.use_sticky_edges = False
    ax.invert_yaxis()
    ax.xaxis.set_major_formatter(lambda value, _: plot.short(value, digits=4))
    return figure


def over_time(data: Data, table: pd.DataFrame) -> Figure:
    """`table` is `roi_over_time.csv`."""
    names = list(table.index.unique("channel"))
    figure, axes = plot.panels(len(names), "Return over time, with a 90% band", height=2.2)
    for name, label, ax in zip(names, plot.labels(names), axes, strict=True):
        rows, colour = table.xs(name, level="channel"), plot.colour(data.channels.index(name))
        ax.fill_between(rows.index, rows["low"], rows["high"], color=colour, alpha=0.2, linewidth=0)
        ax.plot(rows["mean"], color=colour)
        ax.set(title=label, xlabel=data.frequency, ylim=(0, None))
    figure.supylabel(fit_figures.return_unit(data))
    return figure


def by_region(data: Data, table: pd.DataFrame) -> Figure:
    """`table` is `roi_by_region.csv`."""
    regions = np.array(data.regions)[np.argsort(-data.population)]
    names = [name for name in data.paid if data.money[name].any()]
    title = "Returns with 90% intervals, from the largest region down"
    height = 0.8 + 0.15 * min(len(regions), NAMED_REGIONS)
    figure, axes = plot.panels(len(names), title, 5, height, sharey=True)
    for name, label, ax in zip(names, plot.labels(names), axes, strict=True):
        rows, colour = (
            table.xs(name, level="channel").loc[regions],
            plot.colour(data.channels.index(name)),
        )
        ax.hlines(range(len(rows)), rows["low"], rows["high"], colour, linewidth=1.2)
        ax.plot(rows["mean"].to_numpy(), range(len(rows)), ".", color=colour)
        ax.set(title=label, xlim=(0, None), ylim=(len(rows), -1), yticks=[])
    if len(regions) <= NAMED_REGIONS:
        axes[0].set_yticks(range(len(regions)), plot.labels(list(regions)), size=8)
    figure.supxlabel(fit_figures.return_unit(data))
    return figure

"""The figures of the plan's report."""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from mmmlab import plot
from mmmlab.planning.planner import Plan

STEPS_ACROSS = 13  # as many amounts as stay legible across a page
DARK = 0.55  # of the largest amount: a darker cell needs white text


def calendars(best: Plan) -> Iterator[tuple[str, Figure]]:
    """The plan's amounts in grids of a quarter each, with the names of their files."""
    span, largest = best.problem.horizon, best.by_channel.max(axis=None) or 1
    shades = LinearSegmentedColormap.from_list("spend", ["#f4f3f9", plot.MODEL])
    for page, start in enumerate(range(0, span.steps, STEPS_ACROSS), 1):
        part = best.by_channel.iloc[start : start + STEPS_ACROSS]
        amounts, dates = part.to_numpy().T, [f"{x.day} {x:%b}\n{x.year}" for x in part.index]
        title = f"Spend by {span.unit} and channel (money)"
        figure, (ax,) = plot.panels(1, title, height=0.6 + 0.34 * len(amounts))
        ax.pcolormesh(amounts, cmap=shades, vmin=0, vmax=largest, edgecolors="white", linewidth=0.5)
        for (row, column), amount in np.ndenumerate(amounts):
            colour = "white" if amount > DARK * largest else "black"
            x, y, label = column + 0.5, row + 0.5, plot.short(amount)
            ax.text(x, y, label, color=colour, size=9, ha="center", va="center", in_layout=False)
        ax.set_xticks(np.arange(len(part)) + 0.5, dates, size=9)
        ax.set_yticks(np.arange(len(amounts)) + 0.5, plot.labels(span.data.paid), size=9)
        ax.set(xlabel=span.unit, xlim=(0, min(span.steps, STEPS_ACROSS)), ylim=(len(amounts), 0))
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
        yield "calendar" if page == 1 else f"calendar_{page}", figure


def frontier(best: Plan, curve: xr.DataArray, profitable: dict[str, float] | None) -> Figure:
    figure, (ax,) = plot.panels(1, "What the best plan adds at each budget, with a 90% band")
    low, high = curve.quantile([0.05, 0.95], "draw")
    ax.fill_between(curve["budget"], low, high, color=plot.MODEL, alpha=0.18, linewidth=0)
    ax.plot(curve["budget"], curve.mean("draw"), color=plot.MODEL, marker=".")
    ax.axvline(best.budget, color="black", linewidth=1, label="this budget")
    if profitable is not None:
        ax.axvline(profitable["best"], color=plot.OTHER, label="pays best")
        ends = profitable["low"], profitable["high"]
        ax.axvspan(*ends, color=plot.OTHER, alpha=0.12, linewidth=0, label="its 90% interval")
    sold = plot.label(best.problem.horizon.data.sales.name)
    ax.set(xlabel="budget (money)", ylabel=f"added {sold}")
    plot.amounts(ax.xaxis)
    plot.amounts(ax.yaxis)
    figure.legend(loc="outside right center")
    return figure

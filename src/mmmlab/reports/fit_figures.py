"""The figures of the fit's report."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mmmlab import plot
from mmmlab.mmm import attribution, forecast, response
from mmmlab.mmm.history import Data
from mmmlab.mmm.model import Model
from mmmlab.notebook import number

PHONE_INCHES = 4.4
SHOWN_EFFECT = 0.97  # carry-over is drawn until this share of every channel's effect has arrived


def _labels(model: Model) -> np.ndarray:
    return np.array(plot.labels(model.data.channels))


def _by_channel(
    model: Model, title: str, x: str, y: str, sharey: bool = False
) -> tuple[Figure, Iterator[tuple[int, Axes]]]:
    active = np.flatnonzero(model.active)
    figure, axes = plot.panels(len(active), title, 3 if len(active) < 10 else 4, 1.7, sharey=sharey)
    figure.supxlabel(x)
    figure.supylabel(y)
    for name, ax in zip(_labels(model)[active], axes, strict=True):
        ax.set_title(name, fontsize=10)
    return figure, zip(active, axes, strict=True)


def return_unit(data: Data, same_unit: bool = True) -> str:
    sold = "money" if data.value else plot.label(data.sales.name)
    return f"{sold} per unit of {'money' if same_unit else 'its column'}"


def _return_unit(model: Model) -> str:
    return return_unit(model.data, model.design.same_unit)


def _paid(model: Model, table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The rows of the paid channels that ran, with their labels, and their colours."""
    places = np.flatnonzero(model.active[: len(table)])
    rows = table.iloc[places].set_axis(_labels(model)[places])
    return rows, [plot.colour(c) for c in places]


def summary(model: Model, table: pd.DataFrame) -> Figure:
    """The returns alone, narrow enough to read on a phone."""
    rows, colours = _paid(model, table)
    figure, (ax,) = plot.panels(1, "Return on spend, with its likely range")
    figure.set_size_inches(PHONE_INCHES, 1.1 + 0.3 * len(rows))
    plot.intervals(
        ax, rows.set_axis([f"{x}: {number(y)}" for x, y in rows["mean"].items()]), colours
    )
    ax.set(xlabel=_return_unit(model), xlim=(0, None))
    if model.data.value and model.design.same_unit:
        ax.axvline(1, color=plot.MUTED, linewidth=1, zorder=0)
        ax.set(xlabel="money back for each 1 spent (line: 1)")
    return figure


def returns(model: Model, table: pd.DataFrame, truth: pd.Series | None = None) -> Figure:
    in_money = model.data.value and model.design.same_unit
    rows, colours = _paid(model, table)
    figure, axes = plot.panels(
        2, "Returns with 90% intervals", height=0.9 + 0.3 * len(rows), sharey=True
    )
    plot.intervals(axes[0], rows, colours, truth)
    marginal = rows.filter(like="marginal_").rename(
        columns=lambda name: name.removeprefix("marginal_")
    )
    plot.intervals(axes[1], marginal, colours)
    for ax, title in zip(axes, ["On all spend", "On a little more (marginal)"], strict=True):
        ax.set(title=title, xlabel=_return_unit(model), xlim=(-0.02 * ax.get_xlim()[1], None))
        if in_money:
            ax.axvline(1, color=plot.MUTED, linewidth=1, zorder=0, label="break-even")
    if in_money or truth is not None:
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def data(model: Model) -> Figure:
    given = model.data
    figure, (top, bottom) = plot.panels(2, "Sales and spend", 1, 1.9, sharex=True)
    top.plot(given.recorded, color="black", linewidth=1)
    odd = given.recorded[pd.DatetimeIndex(model.design.calendar.outliers)]
    if len(odd):
        top.plot(odd, "o", color=plot.OTHER, fillstyle="none", label="set aside")
    top.set(ylabel=plot.label(given.sales.name))
    _stack(bottom, given.money[given.paid], [plot.colour(c) for c in range(len(given.paid))])
    bottom.set(ylabel="spend (money)", xlabel=given.frequency)
    plot.amounts(top.yaxis)
    _legend(figure)
    return figure


def _stack(ax: Axes, table: pd.DataFrame, colours: list[str]) -> None:
    labels = [f" {x}" for x in plot.labels(list(table))]  # a leading underscore would hide an entry
    ax.stackplot(table.index, table.to_numpy().T, colors=colours, labels=labels, linewidth=0)
    plot.amounts(ax.yaxis)


def _legend(figure: Figure) -> None:
    entries = sum(len(ax.get_legend_handles_labels()[1]) for ax in figure.axes)
    figure.legend(loc="outside lower center", ncols=min(entries, 4 if entries > 8 else 8))
    figure.set_figheight(figure.get_figheight() + 0.05 * entries)


def fit(model: Model, held: pd.DataFrame | None) -> Figure:
    given = model.data
    figure, axes = plot.panels(1 + (held is not None), "Sales against the model", 1, 2.2)
    plot.ribbon(
        axes[0], given.dates, forecast.replicate(model, model.spaced(500)).to_numpy(), label="model"
    )
    axes[0].plot(given.recorded, label="actual", **plot.DATA)
    axes[0].set(title="Fitted periods, with 50% and 90% bands")
    if held is not None:
        for window, rows in held.groupby("window"):
            axes[1].fill_between(
                rows.index, rows["low"], rows["high"], color=plot.MODEL, alpha=0.18
            )
            axes[1].plot(rows["mean"], color=plot.MODEL)
            axes[1].plot(
                rows["naive"], color=plot.OTHER, label="seasonal-naive" if window == 1 else None
            )
        axes[1].plot(held["actual"], "k.", markersize=8)
        axes[1].set(title="Each window is forecast by a fit that ends before it (90% band)")
    for ax in axes:
        ax.set(xlabel=given.frequency, ylabel=plot.label(given.sales.name))
        plot.amounts(ax.yaxis)
    _legend(figure)
    return figure


def decomposition(model: Model, parts: pd.DataFrame) -> Figure:
    figure, (ax,) = plot.panels(1, "Where sales came from", height=3)
    _stack(ax, parts.iloc[:, :-1], ["#d9d9d9", *map(plot.colour, range(len(model.active)))])
    ax.plot(model.data.recorded, label="actual", **plot.DATA)
    ax.set(xlabel=model.data.frequency, ylabel=plot.label(model.data.sales.name))
    _legend(figure)
    return figure


def response_curves(model: Model) -> Figure:
    """Sales from steady spend on one channel, in an average period."""
    figure, panels = _by_channel(
        model,
        "Response to steady spend (grey: the range seen in the data)",
        f"carried-over spend per {model.data.frequency} (money)",
        f"added {plot.label(model.data.sales.name)}",
    )
    draws = model.spaced(200)
    seen = model.sales(model.batches(draws)[0]).stock.sum("region").mean("draw")
    levels = 1.5 * seen.max("date") * xr.DataArray(np.linspace(0, 1, 40), dims="level")
    curves = attribution.steady_response(model, draws, levels).transpose("channel", "draw", "level")
    for c, ax in panels:
        ax.axvspan(float(seen[c].min()), float(seen[c].max()), color="#ececec")
        plot.ribbon(ax, levels[c], curves[c].to_numpy(), plot.colour(c))
        plot.amounts(ax.xaxis)
        plot.amounts(ax.yaxis)
        if model.data.channels[c] in model.data.organic:
            ax.set_xlabel("its own units", size=8)
    return figure


def carry_over(model: Model, true_half_life: dict[str, float] | None = None) -> Figure:
    """`true_half_life` is in periods, for the channels whose truth is known."""
    truth = true_half_life or {}
    title = "When spend takes effect (dashed: truth)" if truth else "When spend takes effect"
    lag = f"{model.data.frequency}s after the spend"
    figure, panels = _by_channel(model, title, lag, "share of the effect", sharey=True)
    weights = model.parameters["lag_weights"].isel(draw=model.spaced(500)).to_numpy()
    shown = max(4, int((weights.mean(axis=0).cumsum(axis=1) < SHOWN_EFFECT).sum(axis=1).max()) + 2)
    for c, ax in panels:
        plot.ribbon(ax, np.arange(weights.shape[2])[:shown], weights[:, c, :shown], plot.colour(c))
        if true := truth.get(model.data.channels[c]):
            ax.plot(response.lag_weights(weights.shape[2], np.array(true))[:shown], **plot.TRUTH)
    return figure


def prior_and_posterior(model: Model, roi: np.ndarray) -> Figure:
    shown = model.active & model.priors.index.isin(model.data.paid)
    chosen, kinds = model.priors[shown], {"roi": roi}
    kinds |= {kind: model.parameters[kind].to_numpy() for kind in ["half_life", "saturation"]}
    title = "Prior (grey) and posterior: medians and 90% intervals"
    figure, axes = plot.panels(3, title, height=0.9 + 0.35 * len(chosen), sharey=True)
    unit = model.data.frequency
    names = [
        f"return\n({_return_unit(model)})",
        "half-life (weeks)",
        f"half-saturation\n(money per {unit})",
    ]
    for ax, (kind, draws), name in zip(axes, kinds.items(), names, strict=True):
        low, high = chosen[f"{kind}_low"], chosen[f"{kind}_high"]
        ax.hlines(range(len(chosen)), low, high, color="#dcdcdc", linewidth=11)
        ends = np.quantile(draws[:, shown], [0.05, 0.5, 0.95], axis=0).T
        rows = pd.DataFrame(ends, _labels(model)[shown], ["low", "mean", "high"])
        plot.intervals(ax, rows, [plot.colour(c) for c in np.flatnonzero(shown)])
        ax.set(xlabel=name)
        plot.amounts(ax.xaxis)
    return figure

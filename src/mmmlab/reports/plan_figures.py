"""The tables and figures of the plan's report."""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from mmmlab import plot
from mmmlab.planning.planner import Plan


def by_month(best: Plan) -> pd.DataFrame:
    """Channel × month totals as text: the plan's, with last year's in brackets."""
    last_year = pd.DataFrame(best.problem.horizon.last_year(), best.spend.index, best.spend.columns)
    months = best.problem.horizon.dates.strftime("%b %Y")
    tables = []
    for spend in best.spend, last_year:
        table = spend.groupby(months, sort=False).sum().T
        table = pd.concat([table, table.sum().to_frame("(all)").T])
        tables.append(table.assign(total=table.sum(axis=1)).map(plot.short))
    return (tables[0] + " (" + tables[1] + ")").rename_axis("channel")


def calendar(best: Plan) -> Figure:
    span, spend = best.problem.horizon, best.spend
    title = f"Spend by {span.unit} and channel"
    figure, (ax,) = plot.panels(1, title, height=1.3 + 0.35 * spend.shape[1])
    table = spend.set_axis(span.dates.strftime("%Y-%m-%d")).T.rename(index=plot.label)
    labels = table.map(plot.short) if span.steps <= 14 else None
    bar = {"label": "spend (money)", "format": lambda value, _: plot.short(value)}
    sns.heatmap(
        table,
        vmin=0,
        cmap=sns.light_palette(plot.MODEL, as_cmap=True),
        annot=labels,
        fmt="",
        annot_kws={"size": 8},
        linewidths=0.5,
        cbar_kws=bar,
        yticklabels=True,
        ax=ax,
    )
    for label, amount in zip(ax.texts, table.to_numpy().ravel(), strict=False):
        label.set_color("white" if amount > 0.55 * table.to_numpy().max() else "black")
    ax.set(xlabel=span.unit, ylabel="")
    ax.tick_params(axis="y", rotation=0)
    return figure


def frontier(best: Plan, curve: pd.DataFrame, profitable: float | None) -> Figure:
    figure, (ax,) = plot.panels(1, "What the best plan adds at each budget, with a 90% band")
    ax.fill_between(curve.index, curve["low"], curve["high"], color=plot.MODEL, alpha=0.18)
    ax.plot(curve["mean"], color=plot.MODEL, marker=".")
    ax.axvline(best.budget, color="black", linewidth=1, label="this budget")
    if profitable is not None:
        ax.axvline(profitable, color=plot.OTHER, label="most profitable")
    ax.set(
        xlabel="budget (money)", ylabel=f"added {plot.label(best.problem.horizon.data.sales.name)}"
    )
    plot.amounts(ax.xaxis)
    plot.amounts(ax.yaxis)
    figure.legend(loc="outside right center")
    return figure

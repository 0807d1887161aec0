"""The tables of the plan's report."""

import numpy as np
import pandas as pd

from mmmlab.planning import planner
from mmmlab.planning.planner import Plan

MONTHS_ACROSS = 6  # what a printed page holds beside the channels' names


def _with_total(table: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([table, table.sum().to_frame("(all)").T]).rename_axis("channel")


def totals(best: Plan) -> pd.DataFrame:
    """Each channel's money and share, beside last year's in the same weeks."""
    span = best.problem.horizon
    plans = {"plan": best.spend, "last year": span.last_year(), "your own plan": span.usual()}
    sums = {name: span.lines.by_channel(spend).sum() for name, spend in plans.items()}
    table = _with_total(pd.DataFrame(sums))
    shares = (table / table.iloc[-1]).map("{:.1%}".format, na_action="ignore").fillna("")
    change = table["plan"] / table["last year"].replace(0, np.nan) - 1
    table.insert(1, "share", shares["plan"])
    table.insert(3, "its share", shares["last year"])
    table.insert(4, "change", change.map("{:+z.0%}".format, na_action="ignore").fillna(""))
    if not span.has_own_plan:
        del table["your own plan"]
    table["marginal return"] = planner.marginal_returns(best) * (span.data.value or 1)
    return table


def rows(best: Plan) -> pd.DataFrame:
    """The rows of `plan.csv`."""
    if best.problem.horizon.data.regions:
        return best.by_region.stack(["channel", "region"]).to_frame("spend")
    return best.spend.stack().to_frame("spend")


def by_region(best: Plan) -> pd.DataFrame:
    """Each region's money by channel, and its total beside last year's."""
    span = best.problem.horizon
    table = best.by_region.sum().unstack("channel", sort=False)
    before = span.lines.by_region(span.last_year()).sum().groupby("region").sum()
    return table.assign(**{"(all)": table.sum(axis=1), "last year": before})


def by_month(best: Plan) -> list[pd.DataFrame]:
    """Channel × month totals, a few months to a table."""
    months = best.problem.horizon.dates.strftime("%b %Y")
    table = _with_total(best.by_channel.groupby(months, sort=False).sum().T)
    return [table.iloc[:, i : i + MONTHS_ACROSS] for i in range(0, table.shape[1], MONTHS_ACROSS)]


def gains(best: Plan, table: pd.DataFrame) -> pd.DataFrame:
    headings = {
        "mean": f"gain in {best.problem.horizon.data.sales.name}",
        "low": "5%",
        "high": "95%",
    }
    chance = table["probability"].map("{:.0%}".format).rename("probability of a gain")
    return table[list(headings)].rename(columns=headings).join(chance)


def estimates(table: pd.DataFrame) -> pd.DataFrame:
    """The gains as the rows of `estimates.csv`."""
    return table.set_axis([f"gain over {a}, {b}" for a, b in table.index]).rename_axis("parameter")


def binding(best: Plan) -> pd.DataFrame:
    worth = f"{best.problem.horizon.data.sales.name} gained by loosening it by one unit of money"
    return best.binding.sort_values(ascending=False).rename_axis("limit").to_frame(worth)

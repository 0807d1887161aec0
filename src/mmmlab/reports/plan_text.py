"""The sentences of the plan's report. Each follows from the numbers, and all are plain text."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from mmmlab.files import output
from mmmlab.mmm import forecast
from mmmlab.mmm.history import Data
from mmmlab.notebook import number
from mmmlab.planning import planner, support
from mmmlab.planning.evidence import Doubt
from mmmlab.planning.planner import Plan
from mmmlab.reports import fit_text

SAME_PRICE = 1e-3  # relative: a smaller difference is rounding
SMALLEST_GAP = 1e-6  # the optimiser's target; a smaller bound would differ between machines
WHY = {
    Doubt.MIXED_UNITS: "the channels seem to be in different units, and need `prices` in the fit",
    Doubt.LOSES_TO_NAIVE: "the model forecasts worse than a seasonal-naive forecast",
    Doubt.OVERCONFIDENT: "the model's intervals proved too narrow on held-out periods",
    Doubt.NO_CLEAR_GAIN: "the 90% interval of the plan's gain does not lie above zero",
    Doubt.ALL_SILENT: "the data cannot single out the return of any channel in it",
    Doubt.MOSTLY_SILENT: "most of it goes to channels whose return the data cannot single out",
}


def source(data: Data, fit: str | None, checksum: str | None) -> str:
    if fit is None or checksum is None:
        return "This plan is for the shipped example, whose data are simulated."
    name = Path(*Path(fit).absolute().parts[-2:]).as_posix()
    return (
        f"This plan rests on the fit {name} (checksum {checksum[:8]}) of {fit_text.source(data)}."
    )


def refit_warnings(fit: str | None) -> list[str]:
    if fit is None or not output.last_run_failed(Path(fit).parent):
        return []
    return ["A later run in the fit's folder did not converge. This plan uses the earlier fit."]


def advice(best: Plan, rivals: dict[str, pd.DataFrame], doubt: Doubt | None) -> tuple[str, str]:
    """What to do, in a few words, and then why."""
    first, last = best.problem.horizon.bounds()
    period = f"{number(best.budget)} from {first[0]:%Y-%m-%d} to {last[-1]:%Y-%m-%d}"
    usual, spend = next(iter(rivals.items()))
    if best.budget == 0:
        return "With a budget of 0, there is nothing to plan.", ""
    if doubt is None:
        return f"Spend {period} as below.", ""
    why = f"There is no evidence for changing the plan: {WHY[doubt]}."
    if breaches := planner.broken(best.problem.rules, best, spend):
        return "Keep your plan, as far as your limits allow.", (
            f"{why} But {usual} breaks these limits: {'; '.join(breaches)}. Below is one way to "
            f"spend {period} within them, the model's favourite."
        )
    return "Keep your plan.", (
        f"{why} For reference only, the tables below show how the model alone would spend {period}."
    )


def gain(best: Plan, gains: pd.DataFrame, doubt: Doubt | None) -> str:
    usual = gains.index[0][0]
    row, sold = gains.loc[usual, "in all"], best.problem.horizon.data.sales.name
    subject = "the expected gain" if doubt is None else "the model's own estimate of the gain"
    return (
        f"Against {usual} at the same budget, {subject} in {sold} is {number(row['mean'])} "
        f"(90% interval {number(row['low'])} to {number(row['high'])}), and the model puts the "
        f"probability of a gain at {row['probability']:.0%}."
    )


def marginal(data: Data) -> str:
    unit = "sales, in money," if data.value else data.sales.name
    return (
        f"A marginal return is the {unit} that one more unit of money on that channel would bring. "
        "The plan makes them about equal, except where a limit holds a channel up or down."
    )


def budget(
    best: Plan,
    curve: xr.DataArray,
    margin: float | None,
    doubt: Doubt | None,
    profitable: dict[str, float] | None,
) -> str:
    """Whether another budget would pay better."""
    data = best.problem.horizon.data
    if doubt is not None:
        return f"There is no advice on the size of the budget: {WHY[doubt]}."
    if margin is None or profitable is None:
        return "To learn whether another budget would pay better, give `margin`."
    chosen, low, high = (number(float(f"{amount:.3g}")) for amount in profitable.values())
    money = "" if data.value else " (taking that column to be money)"
    text = (
        f"At your margin of {100 * margin:.3g}% of {data.sales.name}{money}, spend pays while its "
        f"marginal return is above {1 / margin:.3g}. "
    )
    if profitable["low"] <= best.budget <= profitable["high"]:
        text += (
            f"There is no evidence for another budget: the 90% interval of the one that pays best, "
            f"{low} to {high}, holds this one."
        )
    else:
        text += f"The most profitable budget is about {chosen} (90% interval {low} to {high})."
    if profitable["high"] == curve["budget"][-1] > 0:
        text += " That reaches the end of the range that was tried, so more might pay."
    if profitable["low"] == curve["budget"][0] > 0:
        text += " That reaches the least that your limits allow, so less might pay."
    return text


def notes(best: Plan) -> list[str]:
    """How the default limits and the file's future rows shaped the plan."""
    span, defaults, found = best.problem.horizon, best.problem.support, []
    if best.cut_from is not None:
        found.append(
            f"Last year's budget of {best.cut_from:,.0f} cannot fit. This is the largest that can."
        )
    if span.has_own_plan and forecast.planned_periods(span.lines.money) < span.gap + span.periods:
        found.append(
            "Your own plan ends earlier than this one, so it is continued with last year's spend."
        )
    if span.has_bookings:
        found.append(
            "The file's future rows have blanks, so their amounts are kept as bookings and the "
            "blanks are open to the plan. Last year's pattern includes them."
        )
    if forecast.planned_periods(span.lines.money) > span.gap + span.periods:
        found.append(
            "The file's future spend runs past the plan's end. That part is left as it is, and is "
            "not in the budget."
        )
    if span.data.organic:
        found.append(
            f"Organic media are not planned. {', '.join(span.data.organic)} will follow the file's "
            "future rows, or else last year."
        )
    if np.ptp(span.prices()) > SAME_PRICE:
        found.append(
            "Prices are those of the file's future rows, or else last year's in each week."
        )
    if span.data.regions and (whole := [x for x, region in span.lines.labels if not region]):
        found.append(
            f"The regions have always had the same shares of {', '.join(whole)}, and keep them."
        )
    if closed := [
        x for x, y in zip(span.data.regions, span.lines.cover.any(axis=0), strict=False) if not y
    ]:
        found.append(
            f"Closed regions get nothing: {', '.join(closed)}. Last year's spend leaves out their "
            "own, and shares national channels among the regions that are open now."
        )
    for name in defaults.launched:
        found.append(
            f"The data cannot judge your plan for {name}, which is not running, so its amounts are "
            "kept. They count for nothing in the gain."
        )
    for name, reason in defaults.dormant.items():
        found.append(f"{name} {reason}, so it gets no money unless a limit asks for it.")
    if kept := [x for x in defaults.kept if support.share_label(x) not in best.loosened]:
        text = (
            f"For lack of evidence, last year's share of the budget is kept for {', '.join(kept)}."
        )
        only_those = len(defaults.kept) + len(defaults.dormant) == len(span.data.paid)
        if only_those and span.last_year()[list(defaults.dormant)].any(axis=None):
            text += " They divide the money of channels that no longer run in proportion."
        found.append(text)
    if held := [x for x in defaults.restrained if support.share_label(x) in best.binding]:
        found.append(
            f"The returns of {', '.join(held)} owe something to the prior, which limits how far "
            "each moves from last year's share of the budget."
        )
    return found + [f"A default limit gave way to the others ({x})." for x in best.loosened]


def proof(best: Plan, added: float) -> str:
    if best.gap is None:
        return (
            "An S-shaped response rules out a proof of optimality. This plan is the best of "
            f"several starts ({planner.STARTS}), and a better one may exist."
        )
    return (
        f"Under the model, the plan adds {number(added)} to "
        f"{best.problem.horizon.data.sales.name}, and is provably the best: no plan within the "
        f"limits adds over {max(best.gap, SMALLEST_GAP):.4%} more, on the posterior draws that the "
        "optimiser used."
    )


def breaches(best: Plan, rivals: dict[str, pd.DataFrame]) -> list[str]:
    """The rivals that play by other rules, and so may beat the best plan that keeps them."""
    found = {name: planner.broken(best.limits, best, spend) for name, spend in rivals.items()}
    return [
        f"{name.capitalize()} breaks limits that our plan keeps ({'; '.join(labels)}), so it can "
        "come out ahead."
        for name, labels in found.items()
        if labels
    ]


def against_truth(gains: pd.DataFrame, true_gain: float) -> str:
    usual = gains.index[0][0]
    row = gains.loc[usual, "in all"]
    side = "above" if row["mean"] > true_gain else "below"
    place = "inside" if row["low"] <= true_gain <= row["high"] else "outside"
    return (
        f"This retailer is simulated, so we know the true gain over {usual}: {number(true_gain)}. "
        f"The model's estimate is {number(abs(row['mean'] - true_gain))} {side} it, and the truth "
        f"lies {place} the 90% interval."
    )

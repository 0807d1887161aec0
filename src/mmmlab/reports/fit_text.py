"""The sentences of the fit's report. Each follows from the numbers, and all are plain text."""

import numpy as np
import pandas as pd

from mmmlab import periods
from mmmlab.mmm import attribution, checks, design, priors, sensitivity
from mmmlab.mmm.checks import Verdict
from mmmlab.mmm.history import Data
from mmmlab.mmm.model import Model
from mmmlab.notebook import number

CAUSAL = (
    "These are causal effects only if nothing left out of the model drives both spend and sales."
)
SENSITIVITY = (
    "Prior sensitivity is how far a return follows its priors: at 1 it rises by as much as they "
    "do, and at 0 the data settle it."
)
NAMED = 5  # channels that one plain sentence lists
RECENT_WEEKS = 13  # a change that is no older may not be what it seems
PRIOR_MOVED = 1.25  # a typical return this many times the prior's, or its inverse, is worth a word


def source(data: Data) -> str:
    dates = f"{data.dates[0]:%Y-%m-%d} to {data.dates[-1]:%Y-%m-%d}"
    return f"{data.file}, {dates}" if data.file else f"the data from {dates}"


def brought(fitted: Model, roi: np.ndarray) -> str:
    share = attribution.media_share(fitted, roi)
    low, high = np.quantile(share, [0.05, 0.95])
    return (
        f"Advertising brought about {share.mean():.0%} of {fitted.data.sales.name} "
        f"(90% interval {low:.0%} to {high:.0%})."
    )


def units(fitted: Model) -> str:
    data = fitted.data
    if not fitted.design.same_unit:
        return "Each return is for one unit of its own channel's column."
    if data.value is None:
        return (
            f"Returns are in units of '{data.sales.name}' per unit of money spent. "
            "Set 'value' to the money that one unit is worth (1 if it is money already) to "
            "get returns in money."
        )
    return (
        f"Returns are money per unit of money spent, one unit of '{data.sales.name}' being worth "
        f"{data.value:.4g}. At a return of 1, sales break even with spend, before other costs."
    )


def naive_forecast(data: Data, verdict: Verdict) -> str:
    """What the hold-out's rival did, which depends on how much history came before it."""
    earlier = len(data.sales) - (verdict.coverage[1] if verdict.coverage else 0)
    has_a_year = earlier >= periods.YEAR[data.frequency]
    return "repeating last year" if has_a_year else "repeating the mean of earlier sales"


def headline(data: Data, verdict: Verdict) -> str:
    if verdict.problems:
        return f"The fit has not converged: {'; '.join(verdict.problems)}."
    if verdict.holdout_error is None or verdict.naive_error is None:
        return "The fit has converged, but has not been tested on data that it did not see."
    text = (
        "The fit has converged. On the last periods, unseen by it, its error is "
        f"{verdict.holdout_error:.1%}. That {'loses to' if verdict.loses_to_naive else 'beats'} "
        f"{naive_forecast(data, verdict)} ({verdict.naive_error:.1%})."
    )
    if verdict.coverage:
        inside, count = verdict.coverage
        text += f" Its 90% band holds {inside} of those {count} {data.frequency}s."
    return text


def trust(fitted: Model, verdict: Verdict) -> str:
    """How far to trust the returns, for a reader who knows no statistics."""
    data = fitted.data
    if verdict.windows:
        counts = [each.periods for each in verdict.windows]
        error, naive = np.average([each[1:3] for each in verdict.windows], 0, counts)
        text = (
            f"On {sum(counts)} {data.frequency}s that it had not seen, the model's forecast was "
            f"off by {error:.1%}, and {naive_forecast(data, verdict)} by {naive:.1%}. "
        )
    else:
        text = "The model has not been tested on sales that it had not seen. "
    ran = [name for name in data.paid if data.money[name].any()]
    weak = [
        name
        for name in ran
        if verdict.sensitivity.get(name, 0) >= sensitivity.INFORMED or name in verdict.entangled
    ]
    if not weak:
        text += "Every return rests mainly on the data. "
    elif len(weak) == len(ran):
        text += "Every return rests partly on assumptions, so take them as rough. "
    else:
        named = ", ".join(weak) if len(weak) <= NAMED else f"{len(weak)} of {len(ran)} channels"
        text += f"For {named}, the return rests partly on assumptions. "
    return text + "Only an experiment can prove that advertising caused these sales."


def warnings(data: Data, verdict: Verdict) -> list[str]:
    """Reasons to doubt the whole fit, which go above its numbers."""
    found = []
    if verdict.loses_to_naive:
        found.append(f"The model forecasts worse than {naive_forecast(data, verdict)}.")
    if verdict.coverage and verdict.overconfident:
        inside, count = verdict.coverage
        found.append(
            f"The model is too sure of itself: its 90% band holds only {inside} of {count} "
            f"held-out {data.frequency}s, so its other intervals may be too narrow as well."
        )
    inside = sum(each.inside for each in verdict.windows)
    count = sum(each.periods for each in verdict.windows)
    if not verdict.overconfident and inside < checks.MIN_COVERAGE * count:
        found.append(
            f"The model has been too sure of itself: over {len(verdict.windows)} windows, its 90% "
            f"band holds only {inside} of {count} {data.frequency}s."
        )
    if verdict.media_share > priors.MAX_MEDIA_SHARE:
        found.append(
            f"The model credits advertising with {verdict.media_share:.0%} of sales. So large a "
            "share often means that spend follows demand, or that a cause of sales is missing."
        )
    return found


def _data_cautions(data: Data) -> list[str]:
    found = [
        f"Control '{name}' nearly reproduces sales (correlation {r:.2f}). If advertising moves it "
        "too, it hides the effect of advertising."
        for name, r in checks.echoes(data).items()
    ]
    if design.looks_partial(data):
        found.append(
            f"The last {data.frequency} ({data.dates[-1]:%Y-%m-%d}) looks partial, so the fit "
            "sets it aside."
        )
    if not design.harmonics(data):
        found.append(
            f"The history ({len(data.sales)} {data.frequency}s) is too short for a yearly cycle, "
            "so the cycle is left out. Spend that follows the season may get too much credit."
        )
    return found


def _recent_shocks(fitted: Model) -> list[str]:
    since = fitted.data.dates[-1] - pd.Timedelta(weeks=RECENT_WEEKS)
    return [
        f"Sales changed sharply on {shock.first}, too lately to tell whether that will last. "
        f"Forecasts and plans assume that it {'passes' if shock.last else 'stays'}. A hold-out "
        "that includes it could not have foreseen it."
        for shock in fitted.design.calendar.shocks
        if pd.Timestamp(shock.first) > since
    ]


def signs(fitted: Model) -> list[str]:
    return [
        f"The data contradict the sign that your prior gives to '{name}'. Its effect is held near "
        "zero, which may distort the returns."
        for name in checks.contradicted(fitted)
    ]


def drift(table: pd.DataFrame) -> list[str]:
    """For each channel in `roi_over_time.csv` whose return has clearly moved: from what to what."""
    found = []
    for name, rows in table.groupby("channel", sort=False):
        first, last = rows.iloc[0], rows.iloc[-1]
        pairs = [(first, last), (last, first)]
        if not any(one["low"] <= other["mean"] <= one["high"] for one, other in pairs):
            found.append(
                f"The return of {name} has moved from about {number(first['mean'])} to "
                f"{number(last['mean'])} (now between {number(last['low'])} and "
                f"{number(last['high'])}). Below is its average. A plan uses the latest."
            )
    return found


def cautions(fitted: Model, verdict: Verdict) -> list[str]:
    """What the fit cannot tell about particular channels and controls."""
    found = _data_cautions(fitted.data)
    if not fitted.design.same_unit:
        found.append(
            "The channels seem to be in different units. Give `prices` before you compare or plan "
            "them. If a very small one is really in money, give it a `roi` prior."
        )
    found += _recent_shocks(fitted)
    if silent := [name for name in verdict.silent if fitted.data.money[name].any()]:
        found.append(
            f"The data cannot single out the return of {', '.join(silent)}. What is shown rests "
            "mostly on the prior, and on the typical return that all channels inform."
        )
    found += [
        f"The data cannot tell {a} from {b}: trust what they bring together, not the split."
        for a, b in verdict.pairs
    ]
    if verdict.control_dependent:
        found.append(
            f"The returns of {', '.join(verdict.control_dependent)} depend strongly on the "
            "controls."
        )
    return found


def shared_prior(fitted: Model, roi: np.ndarray) -> str:
    """Why a return can leave its prior's range although the data say little about it."""
    if not (fitted.priors["pooled"] & fitted.active).any():
        return "Every channel has a prior of its own on return."
    if not fitted.design.same_unit:
        return "The default prior expects each channel to bring a like share of sales."
    before, moved = priors.central_roi(fitted.data), checks.typical_return(fitted, roi)
    text = (
        "Channels with the default prior on return learn from each other, through a typical return "
        f"that they share. Its mean was {number(before)} before the data and is "
        f"{number(before * moved)} after."
    )
    if not 1 / PRIOR_MOVED < moved < PRIOR_MOVED:
        text += " That moves every such channel, even one that the data cannot single out."
    return text


def form(estimates: pd.DataFrame) -> str:
    power, lingering = estimates.loc["power"], estimates.loc["autocorrelation", "mean"]
    return (
        "Advertising may multiply sales, and so do more in busy periods (0), or add the same in "
        f"any period (1). The data put it at {power['mean']:.2f} (90% interval {power['low']:.2f} "
        f"to {power['high']:.2f}). The noise of neighbouring periods has a correlation of "
        f"{lingering:.2f}, which the intervals allow for."
    )


def holdout(data: Data, verdict: Verdict, tried: bool) -> str:
    if verdict.coverage is None:
        return (
            "The hold-out has no sales to test on, or could not be fitted."
            if tried
            else "No hold-out was run."
        )
    inside, count = verdict.coverage
    return (
        f"Over the last {count} {data.frequency}s, the forecast's absolute errors add up to "
        f"{verdict.holdout_error:.1%} of sales, and its 90% band holds {inside} of them. The "
        f"seasonal-naive forecast, {naive_forecast(data, verdict)}, gives "
        f"{verdict.naive_error:.1%}."
    )


def against_truth(returns: pd.DataFrame, truth: pd.Series) -> str:
    inside = truth.between(returns["low"], returns["high"])[truth > 0]
    return (
        f"Here the truth is known. The intervals hold it for {inside.sum()} of {len(inside)} "
        f"channels that have an effect, and miss {', '.join(inside.index[~inside]) or 'none'}. One "
        "in ten should miss, and more when, as here, the true curves are not of the model's "
        "shape. A useless channel's interval can only come near zero."
    )

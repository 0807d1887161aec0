"""The default limits, which keep a plan near what the data have seen."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from mmmlab import periods
from mmmlab.mmm import design, forecast, response, sensitivity
from mmmlab.mmm.checks import Verdict
from mmmlab.mmm.model import Model
from mmmlab.planning.horizon import Horizon
from mmmlab.planning.limits import Limit, Limits, on_channels

MARGIN = 0.2  # how far beyond the highest, or below the lowest, level in the data
FREE = 0.1  # a channel whose prior sensitivity is lower may take any share of the budget
MIN_ACTIVE_WEEKS = 4
TRICKLE = 0.01  # of a channel's mean spend when on; less is a late invoice, not a campaign
# A channel has stopped after a silence this many times its longest pause. The silence must last a
# quarter of a year, and need not last much over one.
PAUSES, SILENCE_YEARS = 1.5, (0.25, 1.1)


@dataclass(frozen=True)
class Support:
    caps: list[Limit] = field(default_factory=list)
    shares: list[Limit] = field(default_factory=list)  # and other amounts that are held as they are
    floors: list[Limit] = field(default_factory=list)  # they shrink with a smaller budget
    usual_budget: float = 0.0
    dormant: dict[str, str] = field(default_factory=dict)  # why a channel gets no new money
    kept: list[str] = field(default_factory=list)  # the channels that are held to last year's share
    restrained: list[str] = field(default_factory=list)  # those that are held near it
    launched: list[str] = field(default_factory=list)  # dormant, but in the user's own plan


def dormant(spend: np.ndarray, frequency: str) -> str | None:
    """Why a channel gets no new money, if it gets none."""
    if not spend.any():
        return "never ran"
    on = np.flatnonzero(spend > TRICKLE * spend[spend > 0].mean())
    if len(on) < max(2, periods.from_weeks(MIN_ACTIVE_WEEKS, frequency)):
        return "barely ran"
    silence, year = len(spend) - 1 - on[-1], forecast.YEAR[frequency]
    pause = np.clip(PAUSES * np.diff(on).max(), *year * np.array(SILENCE_YEARS))
    return "has stopped" if silence >= pause else None


def share_label(channel: str) -> str:
    return f"{channel}: usual share"


def _room(model: Model, span: Horizon, weights: np.ndarray) -> np.ndarray:
    """Channel × period: the carried-over spend that a plan may add to what earlier spend leaves."""

    def carried(series: np.ndarray) -> np.ndarray:
        return np.einsum("ctl,cl->ct", response.lagged(series, span.lags), weights)

    before = span.around()
    before[span.lags - 1 :] = 0
    highest = carried(design.with_run_in(model.data, model.data.spend.to_numpy())).max(axis=1)
    return ((1 + MARGIN) * highest[:, None] - carried(before)).clip(0)


def restraint(model: Model, verdict: Verdict) -> pd.Series:
    """From 0 for a channel that the data inform, to 1 where only the default prior speaks."""
    moved = pd.Series(verdict.sensitivity, dtype=float).reindex(model.data.channels, fill_value=0)
    between = (moved - FREE) / (sensitivity.SILENT - FREE)
    # Squared, since a firm hold on channels that the data half know costs much of a plan's gain.
    held = between.clip(0, 1) ** 2 * model.priors["pooled"]
    return held.mask(held.index.isin(verdict.silent), 1)


def _share_limit(name: str, cells: np.ndarray, among: np.ndarray, ends: list[float]) -> Limit:
    """`cells` get from the first to the second of `ends` as a share of the money in `among`."""
    rows = [ends[0] * among - cells, cells - min(ends[1], 1) * among]
    return Limit(share_label(name), np.array(rows), np.zeros(2))


def support(model: Model, span: Horizon, limits: Limits, verdict: Verdict) -> Support:
    held = restraint(model, verdict)
    data, count = model.data, len(model.data.channels)
    weights = model.parameters["lag_weights"].mean("draw", skipna=False).to_numpy()
    room, last_year = _room(model, span, weights), span.last_year().sum()
    windows = data.spend.rolling(min(span.periods, len(data.spend))).mean().clip(lower=0)
    reasons = [dormant(spend.to_numpy(), data.frequency) for _, spend in data.spend.items()]
    recent = data.spend.iloc[-forecast.YEAR[data.frequency] :].mean()
    running = recent[[reason is None for reason in reasons]]

    # Where no evidence says who should get a stopped channel's money, the others divide it.
    if set(running.index) <= set(verdict.silent):
        last_year[last_year.index.difference(running.index)] = 0

    is_dormant = np.array([reason is not None for reason in reasons])
    is_freed = np.isin(range(count), list(limits.free)) & model.active
    is_launch = is_dormant & ~is_freed & span.has_own_plan & span.usual().any().to_numpy()
    last_year[is_launch] = 0

    found = Support(usual_budget=float(span.periods * running.sum()))
    for c, name in enumerate(data.channels):
        bought, own = 1 / limits.prices[:, c], span.usual()[name].to_numpy()
        if is_launch[c]:
            # The data cannot judge a launch, so its money is neither moved nor counted as a gain.
            each, label = np.eye(span.steps), f"{name}: as in your own plan"
            found.caps.append(on_channels(label, span, [c], each, own))
            found.shares.append(replace(on_channels(label, span, [c], each, own, True), dated=True))
            found.launched.append(name)
            continue
        if c in limits.free:
            continue
        if reason := reasons[c]:
            found.caps.append(on_channels(f"{name} {reason}", span, [c], bought, 0))
            found.dormant[name] = reason
            continue
        watched = slice(span.periods + weights[c].argmax())
        stock = span.footprint(weights[c])[watched] * bought
        label = f"{name}: highest carried-over spend in the data"
        found.caps.append(on_channels(label, span, [c], stock, room[c, watched]))
        highest = (1 + MARGIN) * span.periods * windows[name].max()
        label = f"{name}: highest total in the data"
        found.caps.append(on_channels(label, span, [c], bought, highest))
        if held[name] > 0 and last_year.any():
            (found.kept if held[name] == 1 else found.restrained).append(name)
            part = last_year[name] / last_year.sum()
            # A channel that paused in these weeks last year may still grow, by its usual share.
            growth = max(part, recent[name] / recent.sum()) * (1 / held[name] - 1)
            cells, among = (np.repeat(x, span.steps) for x in (np.eye(count)[c], ~is_launch))
            ends = [held[name] * part, part + growth]
            found.shares.append(_share_limit(name, cells, among, ends))
        if name not in found.kept:
            # Either the usual money or the usual units will do, so no price forces a channel up.
            lowest = (1 - MARGIN) * span.periods * windows[name].min()
            label = f"{name}: lowest total in the data"
            found.floors.append(on_channels(label, span, [c], bought.clip(1), lowest, True))
    return found

"""The default limits, which keep a plan near what the data have seen."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy import sparse

from mmmlab import periods
from mmmlab.mmm import design, response, sensitivity
from mmmlab.mmm.checks import Verdict
from mmmlab.mmm.model import Model
from mmmlab.planning.horizon import Horizon
from mmmlab.planning.limits import Limit, Limits, on_lines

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
    launches: list[int] = field(default_factory=list)  # the lines of which that is so


def dormant(spend: np.ndarray, frequency: str) -> str | None:
    """Why a channel gets no new money, if it gets none."""
    if not spend.any():
        return "never ran"
    on = np.flatnonzero(spend > TRICKLE * spend[spend > 0].mean())
    if len(on) < max(2, periods.from_weeks(MIN_ACTIVE_WEEKS, frequency)):
        return "barely ran"
    silence, year = len(spend) - 1 - on[-1], periods.YEAR[frequency]
    pause = np.clip(PAUSES * np.diff(on).max(), *year * np.array(SILENCE_YEARS))
    return "has stopped" if silence >= pause else None


def share_label(channel: str) -> str:
    return f"{channel}: usual share"


def _room(span: Horizon, weights: np.ndarray) -> np.ndarray:
    """Line × period: the carried-over spend that a plan may add to what earlier spend leaves."""
    lines = span.lines

    def carried(series: np.ndarray) -> np.ndarray:
        return np.einsum("ctl,cl->ct", response.lagged(series, span.lags), weights)

    before = (span.around()[..., lines.channel] * (lines.cover.T > 0)).sum(axis=1)
    before[span.lags - 1 :] = 0
    highest = carried(design.with_run_in(span.data, lines.bought.spend.to_numpy())).max(axis=1)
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
    return Limit(share_label(name), sparse.csr_array(np.array(rows)), np.zeros(2))


def _hold_shares(
    found: Support, span: Horizon, held: pd.Series, is_open: np.ndarray, is_launch: np.ndarray
) -> None:
    """Keep each channel near last year's share, as firmly as it is `held`.

    `is_open` marks the lines that the default limits govern, and that are running.
    """
    names, money = span.lines.names, span.lines.money.spend
    last_year, recent = (
        span.last_year().sum(),
        money.iloc[-periods.YEAR[span.data.frequency] :].mean(),
    )
    is_running = ~names.isin(list(found.dormant) + found.launched)
    # Where no evidence says who should get a stopped channel's money, the others divide it.
    if (held[names[is_running]] == 1).all():
        last_year[~is_running] = 0
    last_year[is_launch] = 0
    for name in names[is_open].unique() if last_year.any() else []:
        if held[name] > 0:
            (found.kept if held[name] == 1 else found.restrained).append(name)
            own = (names == name) & ~is_launch
            part = last_year[own].sum() / last_year.sum()
            # A channel that paused in these weeks last year may still grow, by its usual share.
            growth = max(part, recent[own].sum() / recent.sum()) * (1 / held[name] - 1)
            cells, among = (np.repeat(1.0 * x, span.steps) for x in (own, ~is_launch))
            found.shares.append(
                _share_limit(name, cells, among, [held[name] * part, part + growth])
            )


def support(model: Model, span: Horizon, limits: Limits, verdict: Verdict) -> Support:
    lines, frequency, usual = span.lines, span.data.frequency, span.usual().to_numpy()
    history, each = lines.bought.spend, np.eye(span.steps)
    weights = model.parameters["lag_weights"].mean("draw", skipna=False).to_numpy()[lines.channel]
    room = _room(span, weights)
    windows = history.rolling(min(span.periods, len(history))).mean().clip(lower=0)
    lowest, highest = (span.periods * x.to_numpy() for x in (windows.min(), windows.max()))
    reasons = [dormant(spend, frequency) for spend in history.to_numpy().T]
    is_dormant = np.array([reason is not None for reason in reasons])
    is_free = np.isin(range(len(lines)), list(limits.free))
    is_freed = is_free & model.active[lines.channel]
    is_launch = is_dormant & ~is_freed & span.has_own_plan & usual.any(axis=0)

    recent = lines.money.spend.iloc[-periods.YEAR[frequency] :].mean()
    found = Support(usual_budget=float(span.periods * recent[~is_dormant].sum()))
    floors = []
    for i, (name, line) in enumerate(zip(lines.names, np.eye(len(lines)), strict=True)):
        bought, is_whole = 1 / limits.prices[:, i], is_dormant[lines.names == name].all()
        if is_launch[i]:
            # The data cannot judge a launch, so its money is neither moved nor counted as a gain.
            label = f"{name}: as in your own plan"
            found.caps.append(on_lines(label, line, each, usual[:, i]))
            found.shares.append(replace(on_lines(label, line, each, usual[:, i], True), dated=True))
            found.launches.append(i)
            if is_whole and name not in found.launched:
                found.launched.append(name)
        elif is_free[i]:
            continue
        elif reason := reasons[i]:
            found.caps.append(on_lines(f"{name} {reason}", line, bought, 0))
            if is_whole:
                found.dormant[name] = reason
        else:
            watched = slice(span.periods + weights[i].argmax())
            stock = span.footprint(weights[i])[watched] * bought
            label = f"{name}: highest carried-over spend in the data"
            found.caps.append(on_lines(label, line, stock, room[i, watched]))
            label = f"{name}: highest total in the data"
            found.caps.append(on_lines(label, line, bought, (1 + MARGIN) * highest[i]))
            # Either the usual money or the usual units will do, so no price forces a channel up.
            label, least = f"{name}: lowest total in the data", (1 - MARGIN) * lowest[i]
            floors.append((name, on_lines(label, line, bought.clip(1), least, True)))
    _hold_shares(found, span, restraint(model, verdict), ~is_dormant & ~is_free, is_launch)
    found.floors.extend(floor for name, floor in floors if name not in found.kept)
    return found

"""The default limits, which keep a plan near what the data have seen."""

from dataclasses import dataclass

import numpy as np

from mmmlab import periods
from mmmlab.mmm import design, forecast, response
from mmmlab.mmm.model import Model
from mmmlab.planning.horizon import Horizon
from mmmlab.planning.limits import Limit, Limits, on_channels

MARGIN = 0.2  # how far beyond the highest, or below the lowest, level in the data
MIN_ACTIVE_WEEKS = 4


@dataclass(frozen=True)
class Support:
    caps: list[Limit]
    shares: list[Limit]  # for channels that the data say nothing about
    floors: list[Limit]  # at the usual budget; they shrink with a smaller one
    usual_budget: float
    notes: dict[str, str]  # by the label of the limit that each explains


def dormant(spend: np.ndarray, frequency: str) -> str | None:
    """Why a channel gets no new money, if it gets none."""
    on = np.flatnonzero(spend > 0.01 * spend[spend > 0].mean()) if spend.any() else np.zeros(0)
    if len(on) < max(2, periods.from_weeks(MIN_ACTIVE_WEEKS, frequency)):
        return "barely ran" if len(on) else "never ran"
    silence, year = len(spend) - 1 - on[-1], forecast.YEAR[frequency]
    pause = np.clip(1.5 * np.diff(on).max(), year / 4, 1.1 * year)
    return "has stopped" if silence >= pause else None


def support(model: Model, span: Horizon, limits: Limits, silent: tuple[str, ...]) -> Support:
    data, count = model.data, len(model.data.channels)
    weights, spend = model.response.weights.mean(axis=0), data.spend.to_numpy()

    def carried(series: np.ndarray) -> np.ndarray:
        return np.einsum("ctl,cl->ct", response.lagged(series, span.lags), weights)

    before = span.around()
    before[span.lags - 1 :] = 0
    room = (1 + MARGIN) * carried(design.with_run_in(data, spend)).max(axis=1)[:, None] - carried(
        before
    )
    windows = span.periods * data.spend.rolling(min(span.periods, len(spend))).mean().clip(lower=0)
    reasons = [dormant(column, data.frequency) for column in spend.T]
    recent = spend[-forecast.YEAR[data.frequency] :].mean(axis=0) * [not why for why in reasons]

    found = Support([], [], [], float(span.periods * recent.sum()), {})
    for c in sorted(set(range(count)) - limits.free):
        name, bought = data.channels[c], 1 / limits.prices[:, c]
        if reasons[c]:
            found.caps.append(on_channels(f"{name} {reasons[c]}", span, [c], bought, 0))
            found.notes[found.caps[-1].label] = (
                f"{name} {reasons[c]}, so it gets no money unless a limit asks for it."
            )
            continue
        watched = slice(span.periods + weights[c].argmax())
        stock = span.footprint(weights[c])[watched] * bought
        highest, lowest = (1 + MARGIN) * windows[name].max(), (1 - MARGIN) * windows[name].min()
        found.caps.append(
            on_channels(
                f"{name}: highest carried-over spend in the data",
                span,
                [c],
                stock,
                room[c, watched].clip(0),
            )
        )
        found.caps.append(
            on_channels(f"{name}: highest total in the data", span, [c], bought, highest)
        )
        if name in silent and recent.any():
            share = recent[c] / recent.sum()
            excess = np.repeat(np.eye(count)[c] - share, span.steps)
            found.shares.append(
                Limit(f"{name}: usual share", np.array([excess, -excess]), np.zeros(2))
            )
            found.notes[found.shares[-1].label] = (
                f"The data say nothing about {name}, so it keeps its usual share, {share:.1%}."
            )
        else:
            found.floors.append(
                on_channels(f"{name}: lowest total in the data", span, [c], bought, lowest, True)
            )
    return found

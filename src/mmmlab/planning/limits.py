"""The user's `limits`, as labelled linear inequalities on a plan."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mmmlab.errors import InputError, unknown
from mmmlab.files import dates, table
from mmmlab.mmm.data import positive
from mmmlab.planning.horizon import Horizon

AMOUNTS = ["min", "max", "weekly_min", "weekly_max", "monthly_min", "monthly_max"]
KINDS = [*AMOUNTS, "blackout", "committed", "price", "extrapolate"]


@dataclass(frozen=True)
class Limit:
    """rows · plan ≤ bounds, in money, with the plan laid out channel by channel."""

    label: str
    rows: np.ndarray
    bounds: np.ndarray


def on_channels(
    label: str,
    span: Horizon,
    channels: list[int],
    steps: np.ndarray,
    bounds: float | np.ndarray,
    floor: bool = False,
) -> Limit:
    """A cap, or a floor, on each weighted sum of steps (rows), over these channels together."""
    steps, sign = np.atleast_2d(steps), -1.0 if floor else 1.0
    chosen = np.isin(range(len(span.data.channels)), channels)
    return Limit(label, sign * np.kron(chosen, steps), sign * np.broadcast_to(bounds, len(steps)))


@dataclass(frozen=True)
class Limits:
    rules: list[Limit]
    prices: np.ndarray  # step × channel, relative to the prices in the data
    free: set[int]  # channels that may leave the range of the data


def _steps(span: Horizon, when: object, what: str) -> np.ndarray:
    """The steps that touch a date, or a range written "first..last"."""
    ends = [dates.one(part, what) for part in str(when).split("..", 1)]
    first, last = span.bounds()
    touched = (last >= ends[0]) & (first <= ends[-1])
    if not touched.any() or ends[0] > ends[-1]:
        raise InputError(
            f"{what}: {when} is not within the plan, {first[0]:%Y-%m-%d} to {last[-1]:%Y-%m-%d}."
        )
    return touched


def _by_date(span: Horizon, value: object, what: str) -> Iterator[tuple[str, np.ndarray, object]]:
    if not isinstance(value, dict):
        raise InputError(f"{what} must map dates to numbers, such as {{2025-03-03: 1.2}}.")
    for when, amount in value.items():
        yield when, _steps(span, when, what), amount


def _rules(
    span: Horizon, channels: list[int], kind: str, value: object, what: str
) -> Iterator[Limit]:
    each = np.eye(span.steps)
    if kind == "blackout":
        for when in value if isinstance(value, list | tuple) else [value]:
            yield on_channels(
                f"{what} on {when}", span, channels, each[_steps(span, when, what)], 0
            )
    elif kind == "committed":
        for when, steps, given in _by_date(span, value, what):
            amount = positive(given, what, or_zero=True)
            yield on_channels(
                f"{what} of {amount:,.10g} on {when}", span, channels, steps, amount, True
            )
    else:
        amount, months = positive(value, what, or_zero=True), span.dates.to_period("M")
        scope = kind.rpartition("_")[0]
        if scope == "weekly" and span.unit == "month":
            raise InputError(f"{what}: a monthly fit is planned by month. Use monthly limits.")
        groups = {
            "": np.ones(span.steps),
            "weekly": each,
            "monthly": np.array([months == m for m in months.unique()]),
        }
        yield on_channels(
            f"{what} of {amount:,.10g}", span, channels, groups[scope], amount, kind.endswith("min")
        )


def parse(span: Horizon, limits: dict | None) -> Limits:
    """Keys are channels or wildcards, for each match, or "all", for the channels' sum."""
    names = span.data.channels
    found = Limits([], np.ones((span.steps, len(names))), set())
    for pattern, settings in (limits or {}).items():
        if pattern == "all" and "all" not in names:
            groups = {"all channels": list(range(len(names)))}
        else:
            groups = {
                name: [names.index(name)] for name in table.match(names, str(pattern), "channel")
            }
        if not isinstance(settings, dict):
            raise InputError(f"`limits` for '{pattern}' must look like {{max: 50000}}.")
        for name, channels in groups.items():
            for kind, value in settings.items():
                what = f"{name}: {kind}"
                if kind not in KINDS:
                    raise unknown("limit", kind, KINDS)
                if kind == "extrapolate":
                    if not isinstance(value, bool):
                        raise InputError(f"{what} must be true or false.")
                    (found.free.update if value else found.free.difference_update)(channels)
                elif kind == "price":
                    for _, steps, factor in _by_date(span, value, what):
                        found.prices[np.ix_(steps, channels)] = positive(factor, what)
                else:
                    found.rules.extend(_rules(span, channels, kind, value, what))
    return found

"""The user's `limits`, and the file's bookings, as labelled linear inequalities on a plan."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import BeforeValidator

from mmmlab.errors import InputError
from mmmlab.files import typed
from mmmlab.mmm.data import per_channel
from mmmlab.planning.horizon import Horizon

# A price is a ratio to the data's. One outside this range is a price in money, or a slip.
PRICES = (0.01, 100)

type Amount = float | typed.Percent  # money, or a percentage of last year's in the same steps


class ChannelLimits(typed.Form):
    min: typed.NumberOrPercent | None = None
    max: typed.NumberOrPercent | None = None
    weekly_min: typed.NumberOrPercent | None = None
    weekly_max: typed.NumberOrPercent | None = None
    monthly_min: typed.NumberOrPercent | None = None
    monthly_max: typed.NumberOrPercent | None = None
    blackout: Annotated[list[typed.DateRange], BeforeValidator(typed.as_list)] = []
    committed: Annotated[dict[typed.DateRange, typed.NumberOrPercent], typed.DATES_ONCE] = {}
    price: Annotated[dict[typed.DateRange, typed.NumberOrPercent], typed.DATES_ONCE] = {}
    extrapolate: bool | None = None


@dataclass(frozen=True)
class Limit:
    """rows · plan ≤ bounds, in money, with the plan laid out channel by channel."""

    label: str
    rows: np.ndarray
    bounds: np.ndarray
    dated: bool = False  # whether it singles out particular steps


@dataclass(frozen=True)
class Limits:
    rules: list[Limit]
    prices: np.ndarray  # step × channel, relative to the prices in the data
    free: set[int]  # channels that may leave the range of the data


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


def _days_in_steps(span: Horizon, when: typed.Days, what: str) -> np.ndarray:
    """How many of the days fall in each step."""
    first, last = span.bounds()
    start, end = pd.Timestamp(when.first), pd.Timestamp(when.last)
    days = (last.where(last < end, end) - first.where(first > start, start)).days + 1
    if (days <= 0).all():
        raise InputError(
            f"{what}: {when} is not within the plan, {first[0]:%Y-%m-%d} to {last[-1]:%Y-%m-%d}."
        )
    return days.to_numpy().clip(0)


def _written(amount: Amount) -> str:
    return f"{amount} of last year" if isinstance(amount, typed.Percent) else f"{amount:,.12g}"


def _last_year(span: Horizon, channels: list[int], steps: np.ndarray, part: typed.Percent) -> float:
    return part.points / 100 * steps @ span.last_year().to_numpy()[:, channels].sum(axis=1)


def _totals(span: Horizon, channels: list[int], kind: str, amount: Amount, name: str) -> Limit:
    """A floor or a cap on the whole plan, on each week, or on each month."""
    scope, _, side = kind.rpartition("_")
    if scope == "weekly" and span.unit == "month":
        raise InputError(f"{name}: {kind}: a monthly fit is planned by month. Use monthly limits.")
    if scope == "monthly":
        steps, covered = span.months()
    else:
        steps = np.eye(span.steps) if scope == "weekly" else np.ones((1, span.steps))
        covered = np.ones(len(steps))
    if isinstance(amount, typed.Percent):
        bounds = np.array([_last_year(span, channels, row, amount) for row in steps])
    else:
        bounds = amount * covered
    label = f"{name}: {kind} of {_written(amount)}"
    return on_channels(label, span, channels, steps, bounds, floor=side == "min")


def _commitments(
    span: Horizon, channels: list[int], bookings: list[tuple[typed.Days, Amount]], name: str
) -> Iterator[Limit]:
    """Each booking needs money of its own, so those that share steps add up."""
    what, starts, ends, amounts, labels = f"{name}: committed", [], [], [], []
    for when, amount in bookings:
        days = _days_in_steps(span, when, what)
        if isinstance(amount, typed.Percent):
            amounts.append(_last_year(span, channels, days > 0, amount))
        elif days.sum() <= (when.last - when.first).days:
            raise InputError(
                f"{what}: {when} lies partly outside the plan. Give the dates and the amount of "
                "the part within it."
            )
        else:
            amounts.append(amount)
        starts.append(np.flatnonzero(days)[0])
        ends.append(np.flatnonzero(days)[-1])
        labels.append(f"{_written(amount)} on {when}")
    step, first, last = np.arange(span.steps), np.array(starts), np.array(ends)
    for start, end in itertools.product(sorted(set(starts)), sorted(set(ends))):
        inside = (first >= start) & (last <= end)
        # Unless the bookings link every step to the next, shorter stretches already say as much.
        linked = all((inside & (first <= x) & (last > x)).any() for x in range(start, end))
        if inside.any() and linked:
            label = f"{what} {' and '.join(np.array(labels)[inside])}"
            stretch = (step >= start) & (step <= end)
            limit = on_channels(label, span, channels, stretch, np.dot(amounts, inside), True)
            yield replace(limit, dated=True)


def _prices(span: Horizon, given: dict[typed.Days, Amount], what: str) -> np.ndarray:
    """Each step's price, or NaN. A range within another overrules it; neighbours share a step."""
    ratios, days = {}, {}
    for when, price in given.items():
        ratios[when] = price.points / 100 if isinstance(price, typed.Percent) else price
        days[when] = _days_in_steps(span, when, what)
        if not PRICES[0] <= ratios[when] <= PRICES[1]:
            raise InputError(
                f"{what} on {when} is {ratios[when]:g} times the price in the data. It must be "
                f"from {PRICES[0]:g} to {PRICES[1]:g}, such as 1.2 for a fifth dearer."
            )
    for one, other in itertools.permutations(given, 2):
        if one.first < other.first <= one.last < other.last and ratios[one] != ratios[other]:
            raise InputError(f"{what}: {one} and {other} overlap, and have different prices.")
    prices = np.full(span.steps, np.nan)
    for step in range(span.steps):
        touching = [when for when in given if days[when][step]]
        inner = [x for x in touching if not any(x != y and x.holds(y) for y in touching)]
        if inner:
            weights = [days[when][step] for when in inner]
            prices[step] = np.average([ratios[when] for when in inner], weights=weights)
    return prices


def _file_bookings(span: Horizon) -> Iterator[Limit]:
    """Amounts among the blanks of the file's future rows. Only a blank day leaves a step open."""
    amounts, closed = span.bookings()
    each = np.eye(span.steps)
    for c, name in enumerate(span.data.channels):
        for steps, floor in [(amounts[:, c] > 0, True), (closed[:, c], False)]:
            if steps.any():
                label = f"{name}: booked in the file"
                limit = on_channels(label, span, [c], each[steps], amounts[steps, c], floor)
                yield replace(limit, dated=True)


def _groups(
    names: list[str], limits: dict | None
) -> Iterator[tuple[str, list[int], ChannelLimits]]:
    """Each channel that has limits, or all of them together, with those limits."""
    given = dict(limits or {})
    if "all" not in [name.casefold() for name in names]:
        for key in [key for key in given if str(key).strip().casefold() == "all"]:
            together = typed.read(ChannelLimits, given.pop(key), f"`limits` for '{key}'")
            yield "all channels", list(range(len(names))), together
    for pattern, matches, settings in per_channel(names, given, "`limits`"):
        each = typed.read(ChannelLimits, settings, f"`limits` for '{pattern}'")
        for name in matches:
            yield name, [names.index(name)], each


def parse(span: Horizon, limits: dict | None) -> Limits:
    """Keys are channels or wildcards, for each match, or "all", for the channels' sum.

    For fewer channels, a limit overrules the same kind for more. Blackouts and bookings add up.
    """
    names = span.data.channels
    totals: dict[tuple, Limit] = {}
    found = Limits(list(_file_bookings(span)), np.ones((span.steps, len(names))), set())
    bookings: dict[tuple, list] = defaultdict(list)
    for name, channels, given in _groups(names, limits):
        for kind, amount in given:
            if kind.endswith(("min", "max")) and amount is not None:
                totals[name, kind] = _totals(span, channels, kind, amount, name)
        for when in given.blackout:
            steps = np.eye(span.steps)[_days_in_steps(span, when, f"{name}: blackout") > 0]
            limit = on_channels(f"{name}: blackout on {when}", span, channels, steps, 0)
            found.rules.append(replace(limit, dated=True))
        bookings[name, tuple(channels)] += list(given.committed.items())
        prices = _prices(span, given.price, f"{name}: price")[:, None]
        found.prices[:, channels] = np.where(np.isnan(prices), found.prices[:, channels], prices)
        if given.extrapolate:
            found.free.update(channels)
        elif given.extrapolate is not None:
            found.free.difference_update(channels)
    found.rules.extend(totals.values())
    for (name, group), booked in bookings.items():
        found.rules.extend(_commitments(span, list(group), booked, name))
    return found

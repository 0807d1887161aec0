"""The user's `limits`, and the file's bookings, as labelled linear inequalities on a plan."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import BeforeValidator
from scipy import sparse

from mmmlab.errors import InputError
from mmmlab.files import table, typed
from mmmlab.mmm.roles import per_channel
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
    regions: dict = {}  # by region or wildcard: the same kinds of limit, on that region's part


@dataclass(frozen=True)
class Limit:
    """rows · plan ≤ bounds, in money, with the plan laid out line by line."""

    label: str
    rows: sparse.csr_array
    bounds: np.ndarray
    dated: bool = False  # whether it singles out particular steps


@dataclass(frozen=True)
class Limits:
    rules: list[Limit]
    prices: np.ndarray  # step × line, relative to the mean prices in the data
    free: set[int]  # lines that may leave the range of the data


def on_lines(
    label: str,
    lines: np.ndarray,
    steps: np.ndarray,
    bounds: float | np.ndarray,
    floor: bool = False,
) -> Limit:
    """A cap, or a floor, on each weighted sum of steps (rows), over so much of each line."""
    steps, sign = np.atleast_2d(steps), -1.0 if floor else 1.0
    rows = sparse.csr_array(sparse.kron(sparse.csr_array(1.0 * lines[None]), sign * steps, "csr"))
    return Limit(label, rows, sign * np.broadcast_to(bounds, len(steps)))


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


def _last_year(span: Horizon, lines: np.ndarray, steps: np.ndarray, part: typed.Percent) -> float:
    return part.points / 100 * steps @ span.last_year().to_numpy() @ lines


def _totals(span: Horizon, lines: np.ndarray, kind: str, amount: Amount, name: str) -> Limit:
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
        bounds = np.array([_last_year(span, lines, row, amount) for row in steps])
    else:
        bounds = amount * covered
    label = f"{name}: {kind} of {_written(amount)}"
    return on_lines(label, lines, steps, bounds, floor=side == "min")


def _commitments(
    span: Horizon, lines: np.ndarray, bookings: list[tuple[typed.Days, Amount]], name: str
) -> Iterator[Limit]:
    """Each booking needs money of its own, so those that share steps add up."""
    what, starts, ends, amounts, labels = f"{name}: committed", [], [], [], []
    for when, amount in bookings:
        days = _days_in_steps(span, when, what)
        if isinstance(amount, typed.Percent):
            amounts.append(_last_year(span, lines, days > 0, amount))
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
            limit = on_lines(label, lines, stretch, np.dot(amounts, inside), True)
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
    own = np.eye(len(span.lines))
    for c, name in enumerate(span.lines.names):
        for steps, floor in [(amounts[:, c] > 0, True), (closed[:, c], False)]:
            if steps.any():
                label = f"{name}: booked in the file"
                limit = on_lines(label, own[c], each[steps], amounts[steps, c], floor)
                yield replace(limit, dated=True)


def _with_regions(
    span: Horizon, name: str, lines: np.ndarray, given: ChannelLimits
) -> Iterator[tuple[str, np.ndarray, ChannelLimits]]:
    """Some lines with their limits, and then their part in each region that has its own."""
    yield name, 1.0 * lines, given
    regions, what = span.data.regions, f"`limits` for '{name}': regions"
    if given.regions and not regions:
        raise InputError(f"{what}: the fit has none.")
    for pattern, matches, settings in per_channel(regions, given.regions, what, "region"):
        own = typed.read(ChannelLimits, settings, f"{what}: {pattern}")
        if own.regions:
            raise InputError(f"{what}: {pattern} cannot have regions of its own.")
        for region in matches:
            if not span.lines.cover[:, regions.index(region)].any():
                if len(matches) == 1:
                    raise InputError(f"{what}: {region} has closed, so it is not planned.")
                continue
            yield f"{name} in {region}", lines * span.lines.cover[:, regions.index(region)], own


def _groups(span: Horizon, limits: dict | None) -> Iterator[tuple[str, np.ndarray, ChannelLimits]]:
    """Each channel that has limits, or all of them together, as shares of the lines."""
    data, given, every = span.data, dict(limits or {}), np.ones(len(span.lines))
    for key in [key for key in given if not table.matches(data.paid, str(key))]:
        if table.matches(list(data.organic), str(key)):
            raise InputError(f"`limits`: '{key}' is organic, so it is never planned.")
        if str(key).strip().casefold() == "all":
            together = typed.read(ChannelLimits, given.pop(key), f"`limits` for '{key}'")
            yield from _with_regions(span, "all channels", every, together)
        elif table.matches(data.regions, str(key)):
            together = ChannelLimits(regions={key: given.pop(key)})
            yield from _with_regions(span, "all channels", every, together)
    for pattern, matches, settings in per_channel(data.paid, given, "`limits`"):
        each = typed.read(ChannelLimits, settings, f"`limits` for '{pattern}'")
        for name in matches:
            yield from _with_regions(span, name, np.asarray(span.lines.names == name), each)


def parse(span: Horizon, limits: dict | None) -> Limits:
    """Keys are channels or wildcards, for each match, or "all" or a region, for the channels' sum.

    For fewer channels, a limit overrules the same kind for more. Blackouts and bookings add up.
    """
    totals: dict[tuple, Limit] = {}
    rules, ratios = list(_file_bookings(span)), np.ones((span.steps, len(span.lines)))
    free = np.zeros(len(span.lines), dtype=bool)
    bookings: dict[tuple, list] = defaultdict(list)
    for name, lines, given in _groups(span, limits):
        for kind, amount in given:
            if kind.endswith(("min", "max")) and amount is not None:
                totals[name, kind] = _totals(span, lines, kind, amount, name)
        for when in given.blackout:
            steps = np.eye(span.steps)[_days_in_steps(span, when, f"{name}: blackout") > 0]
            limit = on_lines(f"{name}: blackout on {when}", lines, steps, 0)
            rules.append(replace(limit, dated=True))
        if given.committed:
            bookings[name, tuple(lines)] += list(given.committed.items())
        prices = _prices(span, given.price, f"{name}: price")[:, None]
        ratios = np.where(np.isnan(prices), ratios, ratios + lines * (prices - ratios))
        if given.extrapolate is not None:
            free[lines > 0] = given.extrapolate
    rules.extend(totals.values())
    for (name, group), booked in bookings.items():
        rules.extend(_commitments(span, np.array(group), booked, name))
    return Limits(rules, ratios * span.prices(), set(np.flatnonzero(free).tolist()))

"""Experiments that measured a channel's effect directly."""

from dataclasses import dataclass

import numpy as np

from mmmlab.errors import InputError, unknown
from mmmlab.files import dates, numbers, table
from mmmlab.mmm.data import Data, positive

KEYS = ["channel", "lift", "sd", "start", "end", "until", "spend"]


@dataclass(frozen=True)
class LiftTest:
    channel: str
    lift: float  # in the unit of sales
    sd: float
    without: np.ndarray  # the channel's spend, had the test not run
    measured: np.ndarray  # True in the periods in which lift was counted


def _number(value: object, what: str) -> float:
    if "." not in (found := numbers.readings(value)):
        raise InputError(f"{what} must be a number, not {value!r}.")
    return found["."]


def _resolve(data: Data, test: dict, what: str) -> LiftTest:
    if not isinstance(test, dict) or not {"channel", "lift", "sd"} <= set(test):
        raise InputError(f"{what} needs `channel`, `lift` and `sd`.")
    for key in set(test) - set(KEYS):
        raise unknown("lift test field", key, KEYS)
    channel = table.match_one(data.channels, str(test["channel"]), "channel")
    first, last = data.bounds(data.dates)
    defaults = {"start": first[0], "end": last[-1], "until": last[-1]}
    start, end, until = (dates.one(test.get(k, x), f"{what}: `{k}`") for k, x in defaults.items())
    if not first[0] <= start <= end <= until <= last[-1]:
        raise InputError(
            f"{what} needs start ≤ end ≤ until, within {first[0]:%Y-%m-%d} to {last[-1]:%Y-%m-%d}."
        )
    during, spend = (last >= start) & (first <= end), data.spend[channel].to_numpy()
    recorded = spend[during].sum()
    change = _number(test.get("spend", recorded), f"{what}: `spend`")
    if change == 0 or change > recorded * (1 + 1e-6):
        raise InputError(
            f"{what} tests a spend of {change:g}, and the file has {recorded:g} for '{channel}' "
            "in those dates. For a pause, give the withheld `spend` and the `lift` as negative "
            "numbers."
        )
    shares = during * spend / recorded if change > 0 else during / during.sum()
    return LiftTest(
        channel,
        _number(test["lift"], f"{what}: `lift`"),
        positive(test["sd"], f"{what}: `sd`"),
        np.maximum(spend - change * shares, 0),
        (last >= start) & (first <= until),
    )


def resolve(data: Data, tests: list[dict] | None) -> list[LiftTest]:
    return [_resolve(data, test, f"Lift test {i}") for i, test in enumerate(tests or [], 1)]

"""Experiments that measured a channel's effect directly."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import BeforeValidator

from mmmlab.errors import InputError
from mmmlab.files import table, typed
from mmmlab.mmm.history import Data

# A lift this many standard errors on the wrong side of zero is a slip of the sign, or an effect
# that the model cannot have.
WRONG_SIDE = 3


class Reported(typed.Form):
    """A test as the user gives it."""

    channel: str | int
    lift: typed.Amount
    sd: typed.PositiveAmount
    start: typed.Date | None = None
    end: typed.Date | None = None
    until: typed.Date | None = None
    spend: typed.Amount | None = None
    regions: Annotated[list[str | int], BeforeValidator(typed.as_list)] = []


@dataclass(frozen=True)
class LiftTest:
    channel: str
    lift: float  # in the unit of sales
    sd: float
    without: np.ndarray  # period × region: the channel's spend, had the test not run
    measured: np.ndarray  # True in the cells in which lift was counted


def _regions(data: Data, test: Reported, what: str) -> np.ndarray:
    if not test.regions:
        return np.ones(len(data.population), dtype=bool)
    if not data.regions:
        raise InputError(f"{what} names `regions`, but the fit has none. Give `region`.")
    named = [x for name in test.regions for x in table.match(data.regions, str(name), "region")]
    return np.isin(data.regions, named)


def _resolve(data: Data, given: dict, what: str) -> LiftTest:
    test = typed.read(Reported, given, what)
    channel = table.match_one(data.channels, str(test.channel), "channel")
    place, (first, last) = data.channels.index(channel), data.bounds(data.dates)
    spend, money = (data.past(name)[..., place] for name in ["spend", "money"])
    if channel in data.organic:  # it is counted in its own unit
        money = spend
    if not spend.any():
        raise InputError(
            f"{what} is on '{channel}', which never spent anything in the file, so the model has "
            "no effect for it to inform."
        )
    start = pd.Timestamp(test.start or first[0])
    until = pd.Timestamp(test.until or last[-1])
    end = pd.Timestamp(test.end or last[-1])
    if not first[0] <= start <= end <= until <= last[-1]:
        raise InputError(
            f"{what} needs start ≤ end ≤ until, within {first[0]:%Y-%m-%d} to {last[-1]:%Y-%m-%d}."
        )
    where = _regions(data, test, what) & data.past("open")
    during = ((last >= start) & (first <= end))[:, None] & where
    recorded = money[during].sum()
    change = recorded if test.spend is None else test.spend
    pause = "For a pause, give the withheld `spend` and the `lift` as negative numbers."
    if change == 0 or change > recorded * (1 + 1e-6):
        raise InputError(
            f"{what} tests a spend of {change:g}, and the file has {recorded:g} for '{channel}' "
            f"in those dates. {pause}"
        )
    if np.sign(change) * test.lift < -WRONG_SIDE * test.sd:
        raise InputError(
            f"{what} has a spend of {change:g} and a lift of {test.lift:g}, but advertising cannot "
            f"lower sales in this model. {pause}"
        )
    if change > 0:
        without = spend * (1 - during * min(change / recorded, 1))
    else:
        without = spend - change * during * data.population / (during * data.population).sum()
    measured = ((last >= start) & (first <= until))[:, None] & where
    return LiftTest(channel, test.lift, test.sd, without, measured)


def resolve(data: Data, tests: list[dict] | None) -> list[LiftTest]:
    return [_resolve(data, test, f"Lift test {i}") for i, test in enumerate(tests or [], 1)]

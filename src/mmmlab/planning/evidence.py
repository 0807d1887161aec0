"""What the evidence can carry: whether to change the plan, and whether to speak of its budget."""

import enum

import pandas as pd

from mmmlab.mmm.checks import Verdict
from mmmlab.planning.planner import Plan

# A budget's worth is the sum of its channels'. With over this share of it on channels that the data
# cannot single out, that sum is mostly the prior's.
MAX_SILENT_SHARE = 0.5


class Doubt(enum.Enum):
    MIXED_UNITS = enum.auto()
    LOSES_TO_NAIVE = enum.auto()
    OVERCONFIDENT = enum.auto()
    NO_CLEAR_GAIN = enum.auto()
    ALL_SILENT = enum.auto()
    MOSTLY_SILENT = enum.auto()


def about_the_plan(verdict: Verdict, gains: pd.DataFrame, best: Plan) -> Doubt | None:
    """Why the best plan should not replace the first rival in `gains`, if it should not."""
    if not best.problem.same_unit:
        return Doubt.MIXED_UNITS
    if verdict.loses_to_naive:
        return Doubt.LOSES_TO_NAIVE
    if verdict.overconfident:
        return Doubt.OVERCONFIDENT
    if best.budget and not best.by_channel.sum().drop(list(verdict.silent), errors="ignore").any():
        return Doubt.ALL_SILENT
    if gains.xs("in all", level="when")["low"].iloc[0] <= 0:
        return Doubt.NO_CLEAR_GAIN
    return None


def about_the_budget(verdict: Verdict, gains: pd.DataFrame, best: Plan) -> Doubt | None:
    """Why no other budget should be advised, if none should. That is the larger claim."""
    if best.by_channel.sum().filter(verdict.silent).sum() > MAX_SILENT_SHARE * best.budget:
        return Doubt.MOSTLY_SILENT
    return about_the_plan(verdict, gains, best)

"""Before Stan starts, let the data choose the baseline's events and each channel's curves."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import logsumexp

from mmmlab.mmm import curves, design, events, family, priors, regional_prefit
from mmmlab.mmm.calendar import Calendar
from mmmlab.mmm.curves import MIN_SHARE, ROUGH_WEEKS, ROUNDS, Channel
from mmmlab.mmm.design import Design
from mmmlab.mmm.history import Data
from mmmlab.mmm.linear import Columns, Regression

# The odds that channels come in different units are even where their typical amounts differ by this
# factor or more. Below it they go with its square, down to the second number.
UNIT_RATIO, MIN_UNIT_ODDS = 5000, 0.002
MULTIPLES = np.geomspace(0.1, 20, 12)  # of the central return: what the typical one might be
GAP_SD = 10  # of the weight that frees a period with no sales
NONE = Calendar()


class _Look:
    """The regression, and what has been found with it so far."""

    def __init__(self, data: Data, plain: Design) -> None:
        self._data, self._plain = data, plain
        self._regression, self._search = Regression(data, plain), events.Search(data)
        self._shares = priors.expected_shares(data).clip(MIN_SHARE)
        self._baselines: dict[tuple, tuple[np.ndarray, Columns]] = {}  # by events, for speed

    def _problem(self, layout: Design, channels: list[Channel]) -> tuple[np.ndarray, Columns]:
        data, found = self._data, layout.calendar
        key = found.peaks, found.outliers, found.shocks
        if key not in self._baselines:
            fixed = layout.fixed_columns(data, data.controls)
            baseline = Columns(fixed, np.sqrt(layout.fixed_variances(data)))
            gaps = np.eye(len(fixed))[:, ~data.observed]
            baseline += Columns(gaps, np.full(gaps.shape[1], GAP_SD))
            self._baselines[key] = layout.ordinary_sales(data), baseline
        sales, columns = self._baselines[key]
        return sales, sum((x.as_columns(self._shares) for x in channels), columns)

    def tune(self, layout: Design, channels: list[Channel]) -> None:
        self._regression.tune(*self._problem(layout, channels))

    def find_events(self, channels: list[Channel], suspects: Calendar = NONE) -> Design:
        """Start from none, and add events, best first, while one stands out."""
        layout, is_tuned = self._plain, True
        # Quick and slow carry-over stand in for any error in a curve, which is no event.
        places = [self._data.channels.index(channel.name) for channel in channels]
        rough = np.hstack([design.rough_responses(self._data, x)[:, places] for x in ROUGH_WEEKS])
        sds = np.tile(self._shares.iloc[places], len(ROUGH_WEEKS))
        spare = Columns(rough / rough.mean(axis=0), sds)
        while True:
            sales, columns = self._problem(layout, channels)
            left = self._regression.residual(sales, columns + spare)
            best = self._search.best(left, layout.calendar, suspects)
            if best.merit > 0 and best.calendar != layout.calendar:
                layout, is_tuned = layout.with_calendar(self._data, best.calendar), False
            elif is_tuned:
                return layout
            else:  # with less noise left, more may stand out
                self.tune(layout, channels)
                is_tuned = True

    def left_without(self, layout: Design, channels: list[Channel], name: str) -> family.Residual:
        others = [other for other in channels if other.name != name]
        return self._regression.residual(*self._problem(layout, others))

    def weigh_curves(self, layout: Design, channels: list[Channel]) -> None:
        for channel in channels:
            left = self.left_without(layout, channels, channel.name)
            channel.update(left, self._shares[channel.name])
        curves.share_evidence(channels)
        self.tune(layout, channels)


def _search(look: _Look, data: Data, plain: Design, channels: list[Channel]) -> Design:
    """Find the events, and leave in `channels` the evidence on their curves."""
    # Spend rises for a yearly peak and is cut in a lockdown, and a curve can bend to pass for
    # either. So curves are judged with an event wherever one is suspected.
    look.tune(plain, [])
    suspects = Calendar(peaks=look.find_events([]).calendar.peaks, shocks=events.budget_cuts(data))
    look.tune(plain, channels)
    for _ in range(ROUNDS):
        found = look.find_events(channels).calendar
        both = replace(
            found,
            peaks=tuple(dict.fromkeys(found.peaks + suspects.peaks)),
            shocks=tuple(dict.fromkeys(found.shocks + suspects.shocks)),
        )
        look.weigh_curves(plain.with_calendar(data, both), channels)
    return look.find_events(channels, suspects)


def _units_differ(data: Data, channels: list[Channel]) -> bool:
    """Whether like shares of sales explain the channels better than like returns do."""
    if len(channels) < 2:
        return False
    names = [channel.name for channel in channels]
    typical = pd.Series(design.typical_spend(data), data.channels)[names]
    odds = np.clip((typical.max() / typical.min() / UNIT_RATIO) ** 2, MIN_UNIT_ODDS, 1)
    shape, scale = priors.TYPICAL_RETURN
    chances = stats.invgamma(shape, scale=scale).pdf(MULTIPLES) * MULTIPLES
    totals = []
    for same_unit in False, True:
        shares = priors.expected_shares(data, same_unit)[names]
        each = [x.log_evidence(MULTIPLES * shares[x.name]) for x in channels]
        totals.append(logsumexp(np.sum(each, axis=0), b=chances))
    return bool(np.log(odds) + totals[0] - totals[1] > 0)


@dataclass(frozen=True)
class Choice:
    layout: Design  # with the events that the data show
    beliefs: pd.DataFrame  # the priors, for the curves that the data need
    guess: pd.DataFrame  # channel × kind: the likeliest curves, at which Stan starts


def choose(
    data: Data, plain: Design, overrides: dict | None, drifting: list[str] | None = None
) -> Choice:
    """`plain` is from `design.build`. What the user's `overrides` and `drifting` set is left."""
    beliefs, given = priors.resolve(data, overrides), priors.given(data, overrides)

    def make(name: str, spend: np.ndarray | None = None) -> Channel:
        own = beliefs.loc[name]
        ends = {kind: (own[f"{kind}_low"], own[f"{kind}_high"]) for kind in family.KINDS}
        simple = {kind: pair for kind, pair in ends.items() if not np.isnan(pair[0])}
        drifts = None if drifting is None else name in drifting
        return Channel(data, name, simple, set(given[name]), drifts, spend)

    active, look = data.spend.columns[data.spend.any()], _Look(data, plain)
    channels = [make(name) for name in active]
    layout = _search(look, data, plain, channels)
    if len(data.regions) > 1:
        national = [(x, look.left_without(layout, channels, x.name)) for x in channels]
        regional, channels = regional_prefit.choose(data, layout, national, make)
        layout = replace(layout, regional=regional)

    pooled = [channel for channel in channels if beliefs.loc[channel.name, "pooled"]]
    same_unit = not _units_differ(data, pooled)
    beliefs = priors.resolve(data, overrides, same_unit)
    settled = curves.settle(channels, data.past("sales").size)
    for name, each in settled.items():
        for kind, ends in each.ranges.items():
            beliefs.loc[name, [f"{kind}_low", f"{kind}_high"]] = ends
    chosen = {name: each.families for name, each in settled.items() if each.families}
    guess = pd.DataFrame([each.best for each in settled.values()], active)
    drifts = tuple(name for name, each in settled.items() if each.drifts)
    layout = replace(layout, curves=chosen, same_unit=same_unit, drifting=drifts)
    return Choice(layout, beliefs, guess)

"""Before Stan starts, let the data choose the baseline's events and each channel's curves."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import logsumexp

from mmmlab.mmm import curves, design, events, family, priors
from mmmlab.mmm.calendar import Calendar
from mmmlab.mmm.curves import Channel
from mmmlab.mmm.data import Data
from mmmlab.mmm.design import Design
from mmmlab.mmm.linear import Columns, Regression

ROUNDS = 3  # of events, then curves. Each finds the other again in the light of the last
MEDIA_SD = 3  # times a channel's expected share: leaves its weight to the data, within reason
ROUGH_WEEKS = (0.5, 2.5)  # half-lives
MIN_SHARE = 0.02  # of sales: the least that a channel is expected to bring when its curve is chosen
# The odds that channels come in different units are even where their typical amounts differ by this
# factor or more. Below it they go with its square, down to the second number.
UNIT_RATIO, MIN_UNIT_ODDS = 5000, 0.002
MULTIPLES = np.geomspace(0.1, 20, 12)  # of the central return: what the typical one might be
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
            fixed = layout.fixed_columns(data, data.dates, data.controls)
            baseline = Columns(fixed, np.sqrt(layout.fixed_variances(data)))
            self._baselines[key] = layout.ordinary_sales(data), baseline
        sales, columns = self._baselines[key]
        for channel in channels:
            sd = MEDIA_SD * self._shares[channel.name]
            columns += Columns(channel.column[:, None], np.array([sd]))
        return sales, columns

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

    def weigh_curves(self, layout: Design, channels: list[Channel]) -> None:
        for channel in channels:
            others = [other for other in channels if other is not channel]
            left = self._regression.residual(*self._problem(layout, others))
            channel.update(left, self._shares[channel.name])
        curves.share_evidence(channels)
        self.tune(layout, channels)


def _search(data: Data, plain: Design, channels: list[Channel]) -> Design:
    """Find the events, and leave in `channels` the evidence on their curves."""
    look = _Look(data, plain)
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


def _channel(data: Data, beliefs: pd.Series, fixed: set[str]) -> Channel:
    ends = {kind: (beliefs[f"{kind}_low"], beliefs[f"{kind}_high"]) for kind in family.KINDS}
    simple = {kind: pair for kind, pair in ends.items() if not np.isnan(pair[0])}
    return Channel(data, str(beliefs.name), simple, fixed)


def choose(data: Data, plain: Design, overrides: dict | None) -> Choice:
    """`plain` is from `design.build`. What the user's `overrides` set is left as it is."""
    beliefs, given = priors.resolve(data, overrides), priors.given(data, overrides)
    active = data.spend.columns[data.spend.any()]
    channels = [_channel(data, beliefs.loc[name], set(given[name])) for name in active]
    layout = _search(data, plain, channels)

    pooled = [channel for channel in channels if beliefs.loc[channel.name, "pooled"]]
    same_unit = not _units_differ(data, pooled)
    beliefs = priors.resolve(data, overrides, same_unit)
    settled = curves.settle(channels, len(data.sales))
    for name, each in settled.items():
        for kind, ends in each.ranges.items():
            beliefs.loc[name, [f"{kind}_low", f"{kind}_high"]] = ends
    chosen = {name: each.families for name, each in settled.items() if each.families}
    guess = pd.DataFrame([each.best for each in settled.values()], active)
    return Choice(replace(layout, curves=chosen, same_unit=same_unit), beliefs, guess)

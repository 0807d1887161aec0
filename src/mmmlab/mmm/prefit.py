"""Before Stan starts, let the data choose the baseline's events and each channel's kind of curve."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import logsumexp

from mmmlab.mmm import curves, design, events, priors
from mmmlab.mmm.data import Data
from mmmlab.mmm.design import Design
from mmmlab.mmm.linear import Columns, Regression

ROUNDS = 3  # of events, then curves. Each finds the other again in the light of the last
MEDIA_SD = 0.15  # of sales: leaves a channel's weight to the data while others are judged
MIN_SHARE = 0.02  # of sales: the least that a channel is expected to bring when its curve is chosen
# The odds that channels come in different units are even where their typical amounts differ by this
# factor. They go with its square, and never fall below the second number.
UNIT_RATIO, MIN_UNIT_ODDS = 1000, 0.002


def _media(channels: list[curves.Channel], count: int) -> Columns:
    values = np.reshape([channel.column for channel in channels], (len(channels), count)).T
    return Columns(values, np.full(len(channels), MEDIA_SD))


def _baseline(data: Data, layout: Design) -> Columns:
    values = layout.fixed_columns(data, data.dates, data.controls)
    return Columns(values, np.sqrt(layout.fixed_variances(data)))


def _find_events(
    data: Data, plain: Design, search: events.Search, regression: Regression, media: Columns
) -> Design:
    """Add events, best first, while one stands out."""

    def fit(layout: Design) -> tuple[np.ndarray, Columns]:
        return layout.ordinary_sales(data), _baseline(data, layout) + media

    layout, is_tuned = plain, False
    while True:
        best = search.best(regression.residual(*fit(layout)), layout.calendar)
        if best.merit > 0 and best.calendar != layout.calendar:
            layout, is_tuned = layout.with_calendar(data, best.calendar), False
        elif is_tuned:
            return layout
        else:
            regression.tune(*fit(layout))
            is_tuned = True


def _units_differ(data: Data, channels: list[curves.Channel]) -> bool:
    """Whether like shares of sales explain the channels better than like returns do."""
    if len(channels) < 2:
        return False
    names = [channel.name for channel in channels]
    typical = pd.Series(design.typical_spend(data), data.channels)[names]
    log_odds = max(2 * np.log(typical.max() / typical.min() / UNIT_RATIO), np.log(MIN_UNIT_ODDS))
    shape, scale = priors.TYPICAL_RETURN
    multiples = stats.invgamma(shape, scale=scale).ppf([0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 0.999])
    chances = [0.03, 0.17, 0.2, 0.2, 0.2, 0.16, 0.035, 0.005]
    totals = []
    for same_unit in False, True:
        shares = priors.expected_shares(data, same_unit)[names]
        each = [[x.log_evidence(k * shares[x.name]) for x in channels] for k in multiples]
        totals.append(logsumexp(np.sum(each, axis=1), b=chances))
    return bool(log_odds + totals[0] - totals[1] > 0)


@dataclass(frozen=True)
class Choice:
    layout: Design  # with the events that the data show
    beliefs: pd.DataFrame  # the priors, for the curves that the data need
    guess: pd.DataFrame  # channel × kind: the likeliest curves, at which Stan starts


def _channel(data: Data, beliefs: pd.Series, fixed: set[str]) -> curves.Channel:
    ends = {kind: (beliefs[f"{kind}_low"], beliefs[f"{kind}_high"]) for kind in curves.KINDS}
    simple = {kind: pair for kind, pair in ends.items() if not np.isnan(pair[0])}
    return curves.Channel(data, str(beliefs.name), simple, fixed)


def choose(data: Data, plain: Design, overrides: dict | None) -> Choice:
    """`plain` is from `design.build`. What the user's `overrides` set is left as it is."""
    beliefs, given = priors.resolve(data, overrides), priors.given(data, overrides)
    active = data.spend.columns[data.spend.any()]
    channels = [_channel(data, beliefs.loc[name], set(given[name])) for name in active]
    shares, count = priors.expected_shares(data).clip(MIN_SHARE), len(data.sales)
    regression, search, layout = Regression(data, plain), events.Search(data), plain
    regression.tune(plain.ordinary_sales(data), _baseline(data, plain) + _media(channels, count))
    for _ in range(ROUNDS):
        layout = _find_events(data, plain, search, regression, _media(channels, count))
        sales, baseline = layout.ordinary_sales(data), _baseline(data, layout)
        for channel in channels:
            others = _media([other for other in channels if other is not channel], count)
            channel.update(regression.residual(sales, baseline + others), shares[channel.name])
        curves.share_evidence(channels)
        regression.tune(sales, baseline + _media(channels, count))

    pooled = [channel for channel in channels if beliefs.loc[channel.name, "pooled"]]
    beliefs = priors.resolve(data, overrides, same_unit=not _units_differ(data, pooled))
    chosen = {channel.name: channel.chosen() for channel in channels if channel.chosen()}
    any_s_shape, guesses = any("s-shaped" in names for names in chosen.values()), []
    for channel in channels:
        ranges, guess = channel.settle(any_s_shape)
        guesses.append(guess)
        for kind, ends in ranges.items():
            beliefs.loc[channel.name, [f"{kind}_low", f"{kind}_high"]] = ends
    return Choice(replace(layout, curves=chosen), beliefs, pd.DataFrame(guesses, active))

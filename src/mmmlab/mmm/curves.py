"""Which family of curves a channel needs: slower carry-over, a delayed peak, or an S-shape.

A grid of curves stands for each family. The evidence for a family is the mean, under its prior, of
how well its curves explain what the baseline and the other channels leave.
"""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import log_ndtr, logsumexp, ndtri, softmax

from mmmlab import periods
from mmmlab.mmm import design, priors, response
from mmmlab.mmm.data import Data
from mmmlab.mmm.linear import Residual

# The wider families' 90% ranges. Times are in weeks, and saturation is relative to typical spend.
# They reach back to the simple curve, so a fit within one carries the doubt about its need.
TIMINGS = {
    "long": {"half_life": (1.5, 16.0)},
    "delayed": {"half_life": (0.4, 5.0), "peak": (0.7, 9.0)},
}
SHAPES = {"s-shaped": {"shape": (1.2, 4.0), "saturation": (0.4, 2.0)}}
# A business's channels tend to be alike, so each is evidence about the others. Each row is a kind
# of business: its probability, and the chances in it of the simple family and of each wider one.
TIMING_MIXES = [
    (0.55, [0.94, 0.03, 0.03]),
    (0.2, [0.6, 0.2, 0.2]),
    (0.125, [0.15, 0.75, 0.1]),
    (0.125, [0.15, 0.1, 0.75]),
]
SHAPE_MIXES = [(0.6, [0.95, 0.05]), (0.25, [0.6, 0.4]), (0.15, [0.15, 0.85])]
ENOUGH = 0.5  # the probability, after the data, at which the simple curve is given up
POINTS = {"half_life": 7, "peak": 6, "saturation": 5, "shape": 3}  # on the grid, for each range

type Ranges = dict[str, tuple[float, float]]


@dataclass(frozen=True)
class Family:
    name: str | None  # None for the simple one, or the user's own
    ranges: Ranges

    def grid(self, kinds: list[str]) -> np.ndarray:
        """Equally likely points (rows) for these kinds of parameter; NaN for one that it lacks."""
        axes = []
        for kind in kinds:
            low, high = np.log(self.ranges.get(kind, (np.nan, np.nan)))
            count = POINTS[kind] if kind in self.ranges else 1
            quantiles = ndtri((np.arange(count) + 0.5) / count)
            spread = quantiles / (quantiles.std() or 1) * (high - low) / (2 * priors.Z90)
            axes.append(np.exp((low + high) / 2 + spread))
        return np.array(list(itertools.product(*axes)))


def evidence(precision: np.ndarray, pull: np.ndarray, mean_share: float) -> np.ndarray:
    """The log Bayes factor for a column whose weight has an exponential prior, against none."""
    precision = precision.clip(1e-6 / mean_share**2)  # as good as no information, but finite
    z = (pull - 1 / mean_share) / np.sqrt(precision)
    return z**2 / 2 + log_ndtr(z) + np.log(np.sqrt(2 * np.pi / precision) / mean_share)


class Channel:
    """One channel's candidate curves, and what the data have said about them so far."""

    def __init__(self, data: Data, beliefs: pd.Series, fixed: set[str]) -> None:
        """`beliefs` is its row of priors, and `fixed` the kinds of prior that the user gave."""
        self.name, self._data = beliefs.name, data
        self._typical = design.typical_spend(data)[data.channels.index(self.name)]
        self._timings = self._families(beliefs, ["half_life", "peak"], fixed, TIMINGS)
        self._shapes = self._families(beliefs, ["saturation", "shape"], fixed, SHAPES)
        self._times, self._timing_of = self._points(self._timings, ["half_life", "peak"])
        self._bends, self._shape_of = self._points(self._shapes, ["saturation", "shape"])
        # Timing family × shape family: their probabilities, and the log evidence for each pair.
        self.prior = self.allowed(
            np.outer(*(np.dot(*zip(*x)) for x in [TIMING_MIXES, SHAPE_MIXES]))
        )
        self.log_evidences = np.zeros(self.prior.shape)
        simple = np.outer(self._timing_of == 0, self._shape_of == 0)
        self._weights = simple / simple.sum()
        self.column = self._curves() @ self._weights.ravel()
        self._scores = np.zeros((2, *simple.shape))

    def _families(
        self, beliefs: pd.Series, kinds: list[str], fixed: set[str], wider: dict
    ) -> list[Family]:
        ends = {kind: beliefs[[f"{kind}_low", f"{kind}_high"]].to_numpy(float) for kind in kinds}
        if "saturation" in ends:
            ends["saturation"] = ends["saturation"] / self._typical
        own = {kind: (low, high) for kind, (low, high) in ends.items() if not np.isnan(low)}
        others = [] if fixed & set(kinds) else [Family(*x) for x in wider.items()]
        return [Family(None, own), *others]

    def allowed(self, chances: np.ndarray) -> np.ndarray:
        """Chances of timing × shape (last axes), among the families that the user left open."""
        kept = chances[..., : len(self._timings), : len(self._shapes)]
        return kept / kept.sum(axis=(-2, -1), keepdims=True)

    @staticmethod
    def _points(families: list[Family], kinds: list[str]) -> tuple[np.ndarray, np.ndarray]:
        grids = [family.grid(kinds) for family in families]
        return np.vstack(grids), np.repeat(range(len(grids)), [len(grid) for grid in grids])

    def _log_prior(self, chances: np.ndarray) -> np.ndarray:
        """Of each curve on the grid, given the chances of the families."""
        sizes = np.outer(np.bincount(self._timing_of), np.bincount(self._shape_of))
        return np.log(chances / sizes)[np.ix_(self._timing_of, self._shape_of)]

    def _curves(self) -> np.ndarray:
        """Period × curve, each with a mean of one, so that its weight is a share of sales."""
        data, lags = self._data, design.lags(self._data.frequency)
        spend = design.with_run_in(data, data.spend.to_numpy())[:, data.channels.index(self.name)]
        weights = response.lag_weights(lags, *(7 * self._times.T / periods.DAYS[data.frequency]))
        stock = response.lagged(spend / self._typical, lags) @ weights.T
        saturation, shape = self._bends[:, 0], np.nan_to_num(self._bends[:, 1], nan=1)
        distinct, which = np.unique(shape, return_inverse=True)
        ratio = (stock[..., None] ** distinct)[..., which] / saturation**shape
        curves = (ratio / (1 + ratio)).reshape(len(stock), -1)
        return curves / curves.mean(axis=0).clip(np.finfo(float).tiny)

    def update(self, left: Residual, mean_share: float) -> None:
        """Weigh every curve, given what is left without this channel."""
        curves = self._curves()
        self._scores = np.reshape(left.score(curves), self._scores.shape)
        each = evidence(*self._scores, mean_share)
        for timing, shape in np.ndindex(self.prior.shape):
            members = each[np.ix_(self._timing_of == timing, self._shape_of == shape)]
            self.log_evidences[timing, shape] = logsumexp(members) - np.log(members.size)
        log_weights = self._log_prior(self.prior) + each
        self._weights = np.exp(log_weights - logsumexp(log_weights))
        precision, pull = self._scores
        size = np.maximum(pull, np.sqrt(precision.clip(0))) / precision.clip(1)
        self.column = curves @ (self._weights * size).ravel()
        self.column /= self.column.mean() or 1

    def log_evidence(self, mean_share: float) -> float:
        """For having any effect, under a prior with this mean."""
        return logsumexp(self._log_prior(self.prior) + evidence(*self._scores, mean_share))

    def chosen(self) -> tuple[Family, Family]:
        """The timing and the shape to fit: the likeliest wider one, if those are likely enough."""
        chances, found = softmax(np.log(self.prior) + self.log_evidences), []
        for families, odds in (
            (self._timings, chances.sum(axis=1)),
            (self._shapes, chances.sum(axis=0)),
        ):
            found.append(families[1 + odds[1:].argmax()] if 1 - odds[0] > ENOUGH else families[0])
        return found[0], found[1]

    def ranges(self) -> Ranges:
        """The priors of the wider families that were chosen, with saturation in money."""
        found = {
            kind: x for family in self.chosen() if family.name for kind, x in family.ranges.items()
        }
        if "saturation" in found:
            low, high = found["saturation"]
            found["saturation"] = self._typical * low, self._typical * high
        return found


def share_evidence(channels: list[Channel]) -> None:
    """Set each channel's prior over the families to what the other channels suggest."""
    pairs = list(itertools.product(TIMING_MIXES, SHAPE_MIXES))
    log_odds = np.log([timing[0] * shape[0] for timing, shape in pairs])
    mixes = np.array([np.outer(timing[1], shape[1]) for timing, shape in pairs])
    fits = [logsumexp(np.log(x.allowed(mixes)) + x.log_evidences, axis=(1, 2)) for x in channels]
    for channel, own in zip(channels, fits, strict=True):
        kinds = softmax(log_odds + np.sum(fits, axis=0) - own)
        channel.prior = np.tensordot(kinds, channel.allowed(mixes), 1)

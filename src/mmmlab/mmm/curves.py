"""Which family of curves a channel needs: slower carry-over, a delayed peak, or an S-shape."""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from mmmlab import periods
from mmmlab.mmm import design, drift, priors, response
from mmmlab.mmm.family import Family, Ranges, Residual, evidence
from mmmlab.mmm.history import Data
from mmmlab.mmm.linear import Columns

ROUNDS = 3  # of weighing each channel, in the light of the others and of the events
MEDIA_SD = 3  # times a channel's expected share: leaves its weight to the data, within reason
ROUGH_WEEKS = (0.5, 2.5)  # half-lives
MIN_SHARE = 0.02  # of sales: the least that a channel is expected to bring when its curve is chosen
# The wider families. Times are in weeks, and saturation is relative to typical spend.
TIMINGS: dict[str, Ranges] = {
    "long": {"half_life": (2.0, 16.0)},
    "delayed": {"half_life": (0.3, 5.0), "peak": (1.0, 9.0)},
}
SHAPES: dict[str, Ranges] = {"s-shaped": {"saturation": (0.4, 2.2), "shape": (1.3, 4.5)}}
# A business's channels tend to be alike, so each is evidence about the others. Each row is a kind
# of business: its probability, and the chances in it of the simple family and of each wider one.
TIMING_MIXES = [
    (0.6, [0.92, 0.03, 0.05]),
    (0.2, [0.7, 0.15, 0.15]),
    (0.1, [0.1, 0.85, 0.05]),
    (0.1, [0.1, 0.1, 0.8]),
]
SHAPE_MIXES = [(0.6, [0.95, 0.05]), (0.25, [0.6, 0.4]), (0.15, [0.1, 0.9])]
# The probabilities, after the data, at which a channel is given a delay, an S-shape or drift, then
# the lower ones that suffice once another channel has one. Among many channels and lags, noise
# often suggests a delay, so the first has to be clear. Once there is an S-shape, no plan can be
# proved best, so a mere doubt is worth fitting too. So is one of drift, whose path shrinks to a
# constant.
FIRST = {"peak": 0.95, "shape": 0.5, "drift": 0.3}
FURTHER = {"peak": 0.5, "shape": 0.15, "drift": 0.05}
DRIFT_CHANCE = 0.1  # that a channel's effect changes over time, before the data
# Past this many regions × periods × channels a wider curve costs minutes, so each has to be this
# clear.
LARGE, CLEAR = 10_000, 0.95
# A weak channel's delay has several modes, between which NUTS cannot move. So a fit refines the
# delay that is found here, under a prior with this sd of its log.
PEAK_SD = 0.15


@dataclass(frozen=True)
class Settled:
    families: tuple[str, ...]  # the wider ones that are fitted, and more likely than not
    ranges: Ranges  # the priors to fit with, for the kinds that the user left open
    best: dict[str, float]  # the likeliest curve, with saturation relative to typical spend
    drifts: bool


class Channel:
    """One channel's families of curves, and what the data have said about them so far."""

    def __init__(
        self,
        data: Data,
        name: str,
        simple: Ranges,
        fixed: set[str],
        drifts: bool | None = None,
        spend: np.ndarray | None = None,
    ) -> None:
        """`simple` holds its priors, and `fixed` the kinds among them that the user gave.

        `drifts` is None where the data choose. With `spend` (period × region), its columns run
        through one region after another.
        """
        self.name, self._fixed, self._frequency = name, fixed, data.frequency
        self._typical = design.typical_spend(data)[data.channels.index(name)]
        given = data.spend[[name]].to_numpy() if spend is None else spend
        lags = design.lags(data.frequency)
        history = response.lagged(design.with_run_in(data, given) / self._typical, lags)
        self._lagged = history.reshape(-1, lags)
        self._drifts, self._drift_chance = drifts, DRIFT_CHANCE if drifts is None else float(drifts)
        self._log_paths = drift.typical_paths(len(given), data.frequency)
        self._path = np.ones((len(self._lagged), 1))
        low, high = simple["saturation"]
        simple = simple | {"saturation": (low / self._typical, high / self._typical)}
        timings = [{}] if fixed & {"half_life", "peak"} else [{}, *TIMINGS.values()]
        shapes = [{}] if fixed & {"saturation", "shape"} else [{}, *SHAPES.values()]
        self._families = [
            Family(simple | timing | shape, self._curves)
            for timing, shape in itertools.product(timings, shapes)
        ]
        # Timing × shape: the log evidence for each family, and its probability before that.
        self.log_evidences: np.ndarray = np.zeros((len(timings), len(shapes)))
        self.prior = np.tensordot(_MIX_CHANCES, self.allowed(_MIXES), 1)
        self.column = self._families[0].column()

    def as_columns(self, shares: pd.Series) -> Columns:
        """Its likeliest response as a regressor, given the channels' expected shares of sales."""
        return Columns(self.column[:, None], np.array([MEDIA_SD * shares[self.name]]))

    def allowed(self, chances: np.ndarray) -> np.ndarray:
        """Chances of timing × shape (last axes), among the families that the user left open."""
        timings, shapes = self.log_evidences.shape
        kept = chances[..., :timings, :shapes]
        return kept / kept.sum(axis=(-2, -1), keepdims=True)

    @property
    def chances(self) -> np.ndarray:
        """Timing × shape, after the data."""
        return softmax(np.log(self.prior) + self.log_evidences)

    def _stock(self, half_life: np.ndarray, peak: np.ndarray | float) -> np.ndarray:
        week, lags = 7 / periods.DAYS[self._frequency], self._lagged.shape[1]
        return self._lagged @ response.lag_weights(lags, week * half_life, week * peak).T

    def _curves(
        self,
        half_life: np.ndarray,
        saturation: np.ndarray,
        peak: np.ndarray | float = np.nan,
        shape: np.ndarray | float = 1,
    ) -> np.ndarray:
        """Period × curve, each with a mean of one, so that its weight is a share of sales."""
        stock = self._stock(half_life, peak)
        if "saturation" not in self._fixed:
            stock = stock / design.typical(stock)
        ratio = (stock / saturation) ** shape
        curves = self._path * ratio / (1 + ratio)
        return curves / curves.mean(axis=0).clip(np.finfo(float).tiny)

    def update(self, left: Residual, mean_share: float) -> None:
        """Weigh every family, given what is left without this channel."""
        for family in self._families:
            family.update(left, mean_share)
        each = [family.log_evidence(np.array([mean_share])) for family in self._families]
        self.log_evidences = np.reshape(each, self.prior.shape)
        self.column = self.chances.ravel() @ [family.column() for family in self._families]
        if self._drifts is not False:
            self._update_path(left, mean_share)

    def _update_path(self, left: Residual, mean_share: float) -> None:
        """Weigh paths in time against a constant effect, and move to their posterior mean."""
        regions = len(self._path) // len(self._log_paths)
        logs = np.column_stack([np.zeros(len(self._log_paths)), self._log_paths])
        columns = self.column[:, None] / self._path * np.tile(np.exp(logs), (regions, 1))
        each = evidence(*left.score(columns / columns.mean(axis=0)), mean_share)
        before = DRIFT_CHANCE if self._drifts is None else 1 - 1e-9
        chances = np.r_[1 - before, np.full(len(each) - 1, before / (len(each) - 1))]
        weights = softmax(each + np.log(chances))
        self._drift_chance = 1.0 if self._drifts else 1 - weights[0]
        path = np.tile(np.exp(logs @ weights), regions)[:, None]
        column = self.column * (path / self._path)[:, 0]
        self._path, self.column = path, column / column.mean()

    def log_evidence(self, mean_shares: np.ndarray) -> np.ndarray:
        """As a family's, over all of them."""
        each = [family.log_evidence(mean_shares) for family in self._families]
        return logsumexp(each, axis=0, b=self.prior.reshape(-1, 1))

    def chance_of(self, kind: str) -> float:
        """That the channel needs this kind of parameter, where the user left that open."""
        if kind == "drift":
            return self._drift_chance
        needs = [kind in family.kinds and kind not in self._fixed for family in self._families]
        return float(self.chances.ravel() @ needs)

    def settle(self, needed: dict[str, float]) -> Settled:
        """`needed` is the chance above which a `peak`, a `shape` or drift is fitted.

        The priors span the families by their chances, so the doubt about them stays in the fit.
        """
        kinds = set(self._families[0].kinds)
        kinds |= {kind for kind, chance in needed.items() if self.chance_of(kind) > chance}
        drifts, kinds = "drift" in kinds, kinds - {"drift"}
        chances = self.chances.ravel() * [set(x.kinds) <= kinds for x in self._families]
        chances /= chances.sum()
        best = self._families[chances.argmax()].best
        moments = {kind: self._spanning(kind, chances) for kind in kinds - {"peak"}}
        if "peak" in kinds - self._fixed:
            delayed = chances * ["peak" in family.kinds for family in self._families]
            best = self._families[delayed.argmax()].best
            moments["peak"] = np.log(best["peak"]), PEAK_SD
        ranges = {
            kind: np.exp(mean + priors.Z90 * sd * np.array([-1, 1]))
            for kind, (mean, sd) in moments.items()
        }
        if "saturation" not in self._fixed:
            stock = self._stock(np.array([best["half_life"]]), best.get("peak", np.nan))
            level = design.typical(stock)[0]
            ranges["saturation"] *= level * self._typical
            best["saturation"] *= level
        open_kinds = {kind: tuple(x) for kind, x in ranges.items() if kind not in self._fixed}
        table = chances.reshape(self.prior.shape)
        likely = [
            *zip(TIMINGS, table.sum(axis=1)[1:], strict=False),
            *zip(SHAPES, table.sum(axis=0)[1:], strict=False),
        ]
        names = tuple(name for name, chance in likely if chance > 0.5)
        mean, sd = self._families[0].moments["half_life"]
        outlasts = np.log(best["half_life"]) > mean + priors.Z90 * sd
        if outlasts and len(table) > 1 and "peak" not in kinds:  # even the simple curve is long
            names = tuple(dict.fromkeys(["long", *names]))
        return Settled(names, open_kinds, {"peak": 1.0, "shape": 1.0} | best, drifts)

    def _spanning(self, kind: str, chances: np.ndarray) -> tuple[float, float]:
        """The mean and sd of a parameter's log over the families. A simple curve's shape is 1."""
        means, sds = np.transpose([x.moments.get(kind, (0, 0)) for x in self._families])
        mean = chances @ means
        return mean, np.sqrt(chances @ (sds**2 + (means - mean) ** 2))


_PAIRS = list(itertools.product(TIMING_MIXES, SHAPE_MIXES))
_MIX_CHANCES = np.array([timing[0] * shape[0] for timing, shape in _PAIRS])
_MIXES = np.array([np.outer(timing[1], shape[1]) for timing, shape in _PAIRS])


def share_evidence(channels: list[Channel]) -> None:
    """Set each channel's prior over the families to what the other channels suggest."""
    fits = [logsumexp(np.log(x.allowed(_MIXES)) + x.log_evidences, axis=(1, 2)) for x in channels]
    for channel, own in zip(channels, fits, strict=True):
        kinds = softmax(np.log(_MIX_CHANCES) + np.sum(fits, axis=0) - own)
        channel.prior = np.tensordot(kinds, channel.allowed(_MIXES), 1)


def settle(channels: list[Channel], count: int) -> dict[str, Settled]:
    """The curves to fit, by channel, for data of `count` regions × periods."""
    needed = {
        kind: FURTHER[kind] if any(x.chance_of(kind) > first for x in channels) else first
        for kind, first in FIRST.items()
    }
    if count * len(channels) > LARGE:
        needed = dict.fromkeys(FIRST, CLEAR)
    return {channel.name: channel.settle(needed) for channel in channels}

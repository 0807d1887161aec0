"""The evidence for a family of curves.

That is the mean, under the family's prior, of how well its curves explain what the baseline and
the other channels leave. Importance sampling finds it from a few dozen curves.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy.special import log_ndtr, ndtri, softmax
from scipy.stats import qmc

from mmmlab.mmm import priors

type Ranges = dict[str, tuple[float, float]]  # 90% ranges, by kind of parameter

KINDS = ["half_life", "peak", "saturation", "shape"]
POINTS = 64  # curves in each sample
ADAPTATIONS = 2  # samples in each update; each is drawn around the best of the last
MIN_USEFUL = 0.25  # of a sample: weights are flattened until this many count, to place the next
FLATTENING = 0.7  # the power to which they are raised each time
WIDENING = 1.4  # a sample's variance over the posterior's, so that it covers the tails
_NORMALS = ndtri(qmc.Sobol(len(KINDS), rng=0).random(POINTS))  # evenly spread, and always the same


class Residual(Protocol):
    """What a regression leaves, in the national series or in the regions' differences."""

    def score(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...


def evidence(precision: np.ndarray, pull: np.ndarray, mean_share: float | np.ndarray) -> np.ndarray:
    """The log Bayes factor for a column whose weight has an exponential prior, against none."""
    precision = precision.clip(1e-6 / mean_share**2)  # as good as no information, but finite
    z = (pull - 1 / mean_share) / np.sqrt(precision)
    return z**2 / 2 + log_ndtr(z) + np.log(np.sqrt(2 * np.pi / precision) / mean_share)


class Family:
    """Curves with lognormal priors, and a sample of them that follows the posterior."""

    def __init__(self, ranges: Ranges, curves: Callable[..., np.ndarray]) -> None:
        self.kinds, self._curves = [kind for kind in KINDS if kind in ranges], curves
        low, high = np.log([ranges[kind] for kind in self.kinds]).T
        self.mean, self.sd = (low + high) / 2, (high - low) / (2 * priors.Z90)
        self.moments = dict(zip(self.kinds, zip(self.mean, self.sd, strict=True), strict=True))
        # The sample's centre and spread, in units of the prior.
        self._centre, self._factor = np.zeros(len(low)), np.eye(len(low))

    @property
    def best(self) -> dict[str, float]:
        return dict(zip(self.kinds, np.exp(self.mean + self.sd * self._centre), strict=True))

    def column(self) -> np.ndarray:
        """The response of the curve at the sample's centre."""
        return self._curves(**{kind: np.array([x]) for kind, x in self.best.items()})[:, 0]

    def log_evidence(self, mean_shares: np.ndarray) -> np.ndarray:
        """For having any effect, under a prior with each of these means."""
        each = self._log_prior + evidence(*self._scores, mean_shares[:, None])
        return np.logaddexp.reduce(each, axis=1)

    def update(self, left: Residual, mean_share: float) -> None:
        normals = _NORMALS[:, : len(self.kinds)]
        for _ in range(ADAPTATIONS):
            points = self._centre + normals @ self._factor.T
            values = np.exp(self.mean + self.sd * points).T
            self._scores = left.score(self._curves(**dict(zip(self.kinds, values, strict=True))))
            volume = np.log(np.diag(self._factor)).sum() - np.log(POINTS)
            self._log_prior = (normals**2 - points**2).sum(axis=1) / 2 + volume
            log_weights = self._log_prior + evidence(*self._scores, mean_share)
            while (softmax(log_weights) ** 2).sum() * MIN_USEFUL * POINTS > 1:
                log_weights = log_weights * FLATTENING
            weights = softmax(log_weights)
            self._centre = weights @ points
            self._factor = np.linalg.cholesky(WIDENING * np.cov(points.T, aweights=weights))

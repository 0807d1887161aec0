"""From spend to sales, for many posterior draws at once. stan/mmm.stan fits the same function."""

from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

# Three-point Gauss-Hermite rule: the mean over normal noise, in sds, and its weights.
NODES, NODE_WEIGHTS = np.array([-(3**0.5), 0, 3**0.5]), np.array([1, 4, 1]) / 6


def lag_weights(lags: int, half_life: np.ndarray, peak: np.ndarray | float = np.nan) -> np.ndarray:
    """Share of spend that acts at each lag (last axis). Geometric where `peak` is NaN."""
    lag, delay = np.arange(lags), np.nan_to_num(np.asarray(peak) + 0.5)[..., None]
    exponent = np.log(2) / half_life[..., None] * (delay * np.log(lag + 0.5) - lag)
    weights = np.exp(exponent - exponent.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def lagged(spend: np.ndarray, lags: int) -> np.ndarray:
    """Channel × period × lag, from spend whose first `lags - 1` rows are earlier history."""
    return np.ascontiguousarray(sliding_window_view(spend.T, lags, axis=1)[:, :, ::-1])


@dataclass(frozen=True)
class Response:
    """Draws of how media move sales. Sales are relative to their historical mean."""

    weights: np.ndarray  # draw × channel × lag
    saturation: np.ndarray  # draw × channel: carried-over spend with half the largest effect
    shape: np.ndarray  # draw × channel: above 1 is S-shaped
    effect: np.ndarray  # draw × channel
    power: np.ndarray  # draw × 1: Box-Cox, from multiplicative (0) to additive (1)
    lowest: np.ndarray  # draw × 1: below this level of sales, the link is a straight line
    spread: np.ndarray  # draw × 1: sd of the noise

    def __getitem__(self, draws: slice | np.ndarray) -> "Response":
        return replace(self, **{f.name: getattr(self, f.name)[draws] for f in fields(self)})

    @property
    def bend(self) -> np.ndarray:
        return (1 - self.power) / self.lowest**self.power

    @property
    def is_concave(self) -> bool:
        return bool((self.shape <= 1).all())

    def stock(self, spend: np.ndarray) -> np.ndarray:
        """Carried-over spend, channel × draw × period. See `lagged` for the form of `spend`."""
        return self.weights.swapaxes(0, 1) @ lagged(spend, self.weights.shape[2]).swapaxes(1, 2)

    def _ratio(self, stock: np.ndarray) -> np.ndarray:
        ratio = stock / self.saturation.T[..., None]
        return ratio if (self.shape == 1).all() else ratio.clip(0) ** self.shape.T[..., None]

    def channels(self, stock: np.ndarray) -> np.ndarray:
        """Each channel's response to its carried-over spend."""
        ratio = self._ratio(stock)
        return self.effect.T[..., None] * (ratio / (1 + ratio))

    def slopes(self, stock: np.ndarray) -> np.ndarray:
        """The derivative of `channels` with respect to carried-over spend."""
        top = (self.effect / self.saturation).T[..., None]
        if not (self.shape == 1).all():
            shape, saturation = self.shape.T[..., None], self.saturation.T[..., None]
            top = top * shape * (stock / saturation).clip(1e-9) ** (shape - 1)
        return top / (1 + self._ratio(stock)) ** 2

    def flattening(self, stock: np.ndarray) -> np.ndarray:
        """How fast the slopes fall, relative to their size; zero where an S-shape still rises."""
        shape, ratio = self.shape.T[..., None], self._ratio(stock.clip(1e-30))
        return (((shape + 1) * ratio - (shape - 1)) / ((1 + ratio) * stock.clip(1e-30))).clip(0)

    def transformed(self, baseline: np.ndarray, media: np.ndarray) -> np.ndarray:
        """Box-Cox sales without noise, given the summed response of the channels."""
        return baseline + np.log1p(self.bend * media) / self.bend

    def link(self, transformed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Sales and their slope: the inverse of Box-Cox, continued straight below `lowest`."""
        base = 1 + self.power * transformed
        bounded = np.maximum(base, self.lowest**self.power)
        level = np.exp(np.log(bounded) / self.power)
        slope = level / bounded
        return level + slope * (base - bounded) / self.power, slope

    def expected(self, baseline: np.ndarray, media: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Mean sales over the noise, draw × period, and their derivative in `media`."""
        centre = self.transformed(baseline, media)
        sales, slope = np.zeros((2, *centre.shape))
        for node, weight in zip(NODES, NODE_WEIGHTS, strict=True):
            level, rise = self.link(centre + node * self.spread)
            sales += weight * level
            slope += weight * rise
        return sales, slope / (1 + self.bend * media)

"""From spend to sales, for many draws at once. stan/mmm.stan states the same function.

`sales` is the only way in. Its arrays have named dimensions; inside, they are plain NumPy,
always in the order channel × region × draw × date.
"""

import functools

import numpy as np
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view

BY_CHANNEL = ("channel", "region", "draw", "date")
TOTAL = BY_CHANNEL[1:]
SPEND = ("date", "region", "channel")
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
    return np.ascontiguousarray(sliding_window_view(spend.T, lags, axis=-1)[..., ::-1])


def with_lags(spend: xr.DataArray, lags: int) -> xr.DataArray:
    """Spend in a form that `sales` takes more quickly, where it is used many times."""
    history = lagged(_plain(spend, SPEND), lags)
    return xr.DataArray(history, dims=("channel", "region", "date", "lag"))


def national(values: np.ndarray, rows: str, columns: str) -> xr.DataArray:
    """A table as an array with one region."""
    return xr.DataArray(values[:, None, :], dims=(rows, "region", columns))


def _plain(array: xr.DataArray, dims: tuple[str, ...] = BY_CHANNEL) -> np.ndarray:
    """The values in the order of `dims`, with a length of one for each that the array lacks."""
    present = array.variable.transpose(*(dim for dim in dims if dim in array.dims)).to_numpy()
    return present[tuple(slice(None) if dim in array.dims else None for dim in dims)]


class Sales:
    """What `sales` returns: one spending pattern's sales, and how they would change.

    All are in the unit of the data's sales, except for `transformed`.
    """

    def __init__(self, parameters: xr.Dataset, baseline: xr.DataArray, spend: xr.DataArray) -> None:
        self._weights = _plain(parameters["lag_weights"], (*BY_CHANNEL[:3], "lag"))
        self._effect, self._saturation, self._shape = (
            _plain(parameters[name]) for name in ["effect", "saturation", "shape"]
        )
        self._power, self._noise_sd, lowest, self._mean_sales = (
            _plain(parameters[name], TOTAL)
            for name in ["power", "noise_sd", "lowest", "mean_sales"]
        )
        self._floor = lowest**self._power
        self._bend = (1 - self._power) / self._floor
        self._baseline, self._is_shaped = _plain(baseline, TOTAL), (self._shape != 1).any()

        # Carry-over, then saturation, then the sum over channels.
        if "lag" in spend.dims:
            history = spend.to_numpy()
        else:
            history = lagged(_plain(spend, SPEND), self._weights.shape[-1])
        self._stock = self._weights @ history.swapaxes(-1, -2)
        self._ratio = self._stock / self._saturation
        if self._is_shaped:
            self._ratio = self._ratio.clip(0) ** self._shape
        self._each = self._effect * (self._ratio / (1 + self._ratio))
        self._media = self._each.sum(axis=0)

    def _centre(self, media: np.ndarray) -> np.ndarray:
        """Box-Cox sales without noise, given the channels' summed response."""
        return self._baseline + np.log1p(self._bend * media) / self._bend

    def _link(self, transformed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Sales and their slope: the inverse of Box-Cox, continued straight below `lowest`."""
        base = 1 + self._power * transformed
        bounded = np.maximum(base, self._floor)
        level = self._mean_sales * np.exp(np.log(bounded) / self._power)
        slope = level / bounded
        return level + slope * (base - bounded) / self._power, slope

    @functools.cached_property
    def _over_noise(self) -> tuple[np.ndarray, np.ndarray]:
        """Mean sales over the noise, and their derivative in the summed response."""
        centre = self._centre(self._media)
        mean, slope = np.zeros((2, *centre.shape))
        for node, weight in zip(NODES, NODE_WEIGHTS, strict=True):
            level, rise = self._link(centre + node * self._noise_sd)
            mean += weight * level
            slope += weight * rise
        return mean, slope / (1 + self._bend * self._media)

    @functools.cached_property
    def _slopes(self) -> np.ndarray:
        """The derivative of each channel's response in its carried-over spend."""
        top = self._effect / self._saturation
        if self._is_shaped:  # a shape under 1 has an infinite slope at zero
            top = (
                top * self._shape * (self._stock / self._saturation).clip(1e-9) ** (self._shape - 1)
            )
        return top / (1 + self._ratio) ** 2

    @property
    def stock(self) -> xr.DataArray:
        """Carried-over spend."""
        return xr.DataArray(self._stock, dims=BY_CHANNEL)

    @property
    def transformed(self) -> xr.DataArray:
        """The Box-Cox transform of sales relative to their mean, without noise."""
        return xr.DataArray(self._centre(self._media), dims=TOTAL)

    @property
    def expected(self) -> xr.DataArray:
        """The mean over the noise."""
        return xr.DataArray(self._over_noise[0], dims=TOTAL)

    def with_noise(self, noise: xr.DataArray) -> xr.DataArray:
        """Sales under given noise, which is on the scale of `transformed`."""
        level = self._link(self._centre(self._media) + _plain(noise, TOTAL))[0]
        return xr.DataArray(level.clip(0), dims=TOTAL)

    @functools.cached_property
    def _without_noise(self) -> tuple[np.ndarray, ...]:
        """Box-Cox sales, sales, their slope, and the factor by which noise raises their mean."""
        centre = self._centre(self._media)
        level, slope = self._link(centre)
        total = level.sum(axis=-1, keepdims=True)
        mean = self._over_noise[0].sum(axis=-1, keepdims=True)
        return (
            centre,
            level,
            slope,
            np.divide(mean, total, out=np.ones_like(mean), where=total != 0),
        )

    def by_channel(self) -> tuple[xr.DataArray, xr.DataArray]:
        """Sales lost without each channel, and their rise in proportion to its spend."""
        _, level, slope, factor = self._without_noise
        without = self._link(self._centre(self._media - self._each))[0]
        rise = slope * factor / (1 + self._bend * self._media) * self._slopes * self._stock
        lost = (level - without) * factor
        return xr.DataArray(lost, dims=BY_CHANNEL), xr.DataArray(rise, dims=BY_CHANNEL)

    def lost_without(self, part: xr.DataArray) -> xr.DataArray:
        """Sales lost without a part of the baseline, which is on the scale of `transformed`."""
        centre, level, _, factor = self._without_noise
        without = self._link(centre - _plain(part, TOTAL))[0]
        return xr.DataArray((level - without) * factor, dims=TOTAL)

    def gradient(self) -> xr.DataArray:
        """The derivative of total expected sales, averaged over draws, in each cell of spend."""
        by_lag = self._weights.swapaxes(-1, -2) @ (self._over_noise[1] * self._slopes)
        lags, count = by_lag.shape[2:]
        by_date = np.zeros((*by_lag.shape[:2], count + lags - 1))
        for lag in range(lags):  # the transposed convolution
            by_date[..., lags - 1 - lag : lags - 1 - lag + count] += by_lag[:, :, lag]
        return xr.DataArray(by_date.T / self._stock.shape[2], dims=SPEND)

    def curvature(self) -> xr.DataArray:
        """How fast the slope in carried-over spend falls; zero where an S-shape still rises."""
        stock = self._stock.clip(1e-30)  # the quotient below has a limit at zero
        ratio = stock / self._saturation
        if self._is_shaped:
            ratio = ratio**self._shape
        falling = ((self._shape + 1) * ratio - (self._shape - 1)) / ((1 + ratio) * stock)
        return xr.DataArray(self._over_noise[1] * self._slopes * falling.clip(0), dims=BY_CHANNEL)


def sales(parameters: xr.Dataset, baseline: xr.DataArray, spend: xr.DataArray) -> Sales:
    """Sales in every draw, region and date.

    `parameters` are draws from `Model.acting`, and `baseline` (draw, region, date) is on the
    Box-Cox scale. `spend` (date, region, channel) is money, and starts `lags - 1` dates earlier.
    """
    return Sales(parameters, baseline, spend)

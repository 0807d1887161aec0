"""Gaussian processes for a smooth trend and a yearly cycle, and a basis that stands for them.

The basis is that of Riutort-Mayol et al. (2023); stan/functions/kernels.stan holds the
matching prior variances.
"""

import math
from dataclasses import dataclass

import numpy as np

MIN_VARIANCE = 1e-12  # keeps an unused weight from dividing by zero
KERNEL_POINTS = 64  # on half a cycle; enough for 26 harmonics
JITTER = 1e-9  # on a covariance's diagonal, so that rounding cannot stop its factorisation
# Riutort-Mayol et al.'s rules for an accurate basis, each in length scales.
BOUNDARY_RULE, TREND_RULE, CYCLE_RULE = 3.2, 1.75, 3.72


def dense_kernels(
    time: np.ndarray, year: float, amplitude: np.ndarray, length: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The exact covariances of the trend and of the cycle."""
    apart = time[:, None] - time
    trend = np.exp(-0.5 * (apart / length[0]) ** 2)
    cycle = np.exp(-2 * (np.sin(np.pi * apart / year) / length[1]) ** 2)
    return amplitude[0] ** 2 * trend, amplitude[1] ** 2 * cycle


def draw(rng: np.random.Generator, covariance: np.ndarray, *count: int) -> np.ndarray:
    """One curve from a process, or `count` of them as columns."""
    jitter = JITTER * np.eye(len(covariance))
    return np.linalg.cholesky(covariance + jitter) @ rng.normal(size=(len(covariance), *count))


@dataclass(frozen=True)
class Basis:
    """Sine waves on [centre - boundary, centre + boundary], and harmonics of one year."""

    centre: float
    boundary: float
    functions: int
    year: float  # in the same unit as time
    harmonics: int

    @property
    def frequency(self) -> np.ndarray:
        return np.pi * np.arange(1, self.functions + 1) / (2 * self.boundary)

    def trend(self, time: np.ndarray) -> np.ndarray:
        shifted = time - self.centre + self.boundary
        return np.sin(np.outer(shifted, self.frequency)) / np.sqrt(self.boundary)

    def cycle(self, time: np.ndarray) -> np.ndarray:
        angle = 2 * np.pi * np.outer(time / self.year, np.arange(1, self.harmonics + 1))
        return np.hstack([np.cos(angle), np.sin(angle)])

    def stan_data(self) -> dict:
        angle = np.pi * (np.arange(KERNEL_POINTS) + 0.5) / KERNEL_POINTS
        harmonic = np.tile(np.arange(1, self.harmonics + 1), 2)
        return {
            "F": self.functions,
            "H": 2 * self.harmonics,
            "G": KERNEL_POINTS,
            "frequency": self.frequency,
            "fourier": 2 * np.cos(np.outer(harmonic, angle)) / KERNEL_POINTS,
            "cosines": np.cos(angle),
        }


def variances(data: dict, amplitude: np.ndarray, length: np.ndarray) -> np.ndarray:
    """The prior variances of the trend's weights and then the cycle's, given `Basis.stan_data`.

    The last axis of `amplitude` and `length` is trend and cycle.
    """
    trend_length, cycle_length = length[..., :1], length[..., 1:]
    spectrum = trend_length * np.exp(-0.5 * (trend_length * data["frequency"]) ** 2)
    trend = amplitude[..., :1] ** 2 * np.sqrt(2 * np.pi) * spectrum
    kernel = np.exp((data["cosines"] - 1) / cycle_length**2)
    cycle = amplitude[..., 1:] ** 2 * (kernel @ data["fourier"].T)
    return np.concatenate([trend, cycle], axis=-1) + MIN_VARIANCE


def basis(
    span: tuple[float, float],
    trend_scales: tuple[float, float],
    year: float,
    cycle_scale: float,
    max_harmonics: int,
) -> Basis:
    """A basis that is accurate over `span`, forecasts included.

    `trend_scales` are a low and a high quantile of the trend's length scale, and
    `cycle_scale` is a low quantile of the cycle's.
    """
    short, long = trend_scales
    boundary = max((span[1] - span[0]) / 2 + 2 * long, BOUNDARY_RULE * long)
    functions = math.ceil(TREND_RULE * boundary / short)
    harmonics = min(math.ceil(CYCLE_RULE / cycle_scale), max_harmonics)
    return Basis(sum(span) / 2, boundary, functions, year, harmonics)

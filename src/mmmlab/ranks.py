"""Judge whether the ranks from simulation-based calibration are uniform."""

import functools

import numpy as np
from matplotlib.figure import Figure

from mmmlab import plot

RANKS = 99  # draws kept from a fit, far enough apart to be nearly independent


def ecdf_gap(ranks: np.ndarray) -> np.ndarray:
    """How far the share of ranks up to 0, 1, … 99 (last axis) lies from uniform."""
    levels = np.arange(RANKS + 1)
    return (ranks[..., None] <= levels).mean(axis=-2) - (levels + 1) / (RANKS + 1)


@functools.cache
def ecdf_band(runs: int, quantities: int = 1) -> np.ndarray:
    """A band that all the quantities of a right model stay inside 95% of the time."""
    share = np.arange(1, RANKS + 2) / (RANKS + 1)
    sd = np.sqrt(share * (1 - share) / runs) + 1 / runs
    uniform = np.random.default_rng(0).integers(RANKS + 1, size=(2000, runs))
    return sd * np.quantile((abs(ecdf_gap(uniform)) / sd).max(axis=1), 0.95 ** (1 / quantities))


def passes(ranks: dict[str, np.ndarray]) -> bool:
    return all((abs(ecdf_gap(x)) <= ecdf_band(len(x), len(ranks))).all() for x in ranks.values())


def figure(ranks: dict[str, np.ndarray], title: str) -> Figure:
    whole, axes = plot.panels(len(ranks), title, 4 if len(ranks) > 6 else 3, 1.7)
    for ax, (name, x) in zip(axes, ranks.items(), strict=True):
        band = ecdf_band(len(x), len(ranks))
        ax.fill_between(range(RANKS + 1), -band, band, color=plot.MUTED, alpha=0.3, linewidth=0)
        ax.plot(ecdf_gap(x), color=plot.MODEL if (abs(ecdf_gap(x)) <= band).all() else plot.OTHER)
        ax.set_title(name, fontsize=10)
    whole.supxlabel("rank of the truth")
    whole.supylabel("ECDF minus uniform")
    return whole

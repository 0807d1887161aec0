"""Judge whether the ranks from simulation-based calibration are uniform."""

import functools

import numpy as np
from arviz_stats import ecdf_utils
from matplotlib.figure import Figure

from mmmlab import plot

RANKS = 99  # draws kept from a fit, far enough apart to be nearly independent
LEVEL = 0.95  # how often a right model passes
SIMULATIONS = 2000  # of uniform ranks, which fix that level to about half a point
ROUNDING = 1e-9  # so that an ECDF exactly on the band's edge counts as inside


def ecdf_gap(ranks: np.ndarray) -> np.ndarray:
    """How far the share of ranks up to 0, 1, … 99 (last axis) lies from uniform."""
    levels = np.arange(RANKS + 1)
    return (ranks[..., None] <= levels).mean(axis=-2) - (levels + 1) / (RANKS + 1)


@functools.cache
def ecdf_band(runs: int, quantities: int = 1) -> np.ndarray:
    """A band that all the quantities of a right model stay inside 95% of the time.

    It is the half-width of ArviZ's simultaneous band (Säilynoja, Bürkner and Vehtari 2022).
    """
    share, rng = np.arange(1, RANKS + 1) / (RANKS + 1), np.random.default_rng(0)
    level = LEVEL ** (1 / quantities)
    pointwise = ecdf_utils.simulate_confidence_bands(runs, 1, share, level, SIMULATIONS, rng)
    low, high = ecdf_utils.get_pointwise_confidence_band(pointwise, runs, share)
    width = np.append(np.maximum(share - low, high - share), 0)  # every ECDF ends at one
    return width + ROUNDING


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

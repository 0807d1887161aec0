"""Effects that change over time: the paths that they may follow, and where those go next.

The log of a path is a straight line plus a smoothed random walk, both scaled by one sd.
"""

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from mmmlab import periods
from mmmlab.errors import InputError
from mmmlab.files import table
from mmmlab.mmm.history import Data

MEAN_SD = 0.4  # of the exponential prior on that sd, as in the Stan programs' own text
WAVES_A_YEAR, WAVES = 2, (3, 10)  # so a path turns within no less than about half a year
_POINTS = qmc.Sobol(WAVES[0] + 2, rng=0).random(256)  # evenly spread, and always the same


def basis(count: int, frequency: str) -> np.ndarray:
    """Period × wave: time in years, then the slowest cosines of a walk with an sd of 1 a year."""
    years, time = count / periods.per_year(frequency), (np.arange(count) + 0.5) / count
    k = np.arange(1, np.clip(round(WAVES_A_YEAR * years), *WAVES) + 1)
    waves = np.sqrt(2 * years) / (k * np.pi) * np.cos(np.pi * np.outer(time, k))
    return np.column_stack([years * (time - 0.5), waves])


def typical_paths(count: int, frequency: str) -> np.ndarray:
    """Period × path: logs of paths that stand for the prior."""
    sd = -MEAN_SD * np.log(_POINTS[:, :1])
    return basis(count, frequency)[:, : WAVES[0] + 1] @ (sd * ndtri(_POINTS[:, 1:])).T


def onward(sd: np.ndarray, slope: np.ndarray, count: int, frequency: str) -> np.ndarray:
    """How the log of a path moves in the next periods (last axis), for draws of its sd and slope.

    Anything from none to all of the slope so far goes on. It also takes a new slope and walks on,
    and those two leave the mean of the effect as it is.
    """
    rng, step = np.random.default_rng(0), 1 / periods.per_year(frequency)
    years, scale = step * np.arange(1, count + 1), sd[..., None]
    kept, fresh = rng.random(sd.shape) * slope, rng.normal(size=sd.shape) * sd
    walk = np.sqrt(step) * np.moveaxis(rng.normal(size=(count, *sd.shape)).cumsum(axis=0), 0, -1)
    return (kept + fresh)[..., None] * years + scale * walk - scale**2 * (years**2 + years) / 2


def given(data: Data, patterns: list[str] | None) -> list[str] | None:
    """The channels that the user lets drift. None leaves that to the data."""
    if patterns is None:
        return None
    if not isinstance(patterns, list | tuple):
        raise InputError("`drift` must be a list of channels.")
    return [name for x in patterns for name in table.match(data.channels, str(x), "channel")]

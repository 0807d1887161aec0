"""Assertions on sampled numbers, with tolerances from their own Monte Carlo error.

Another processor's rounding sends NUTS down another path, just as another seed does.
Draws are chain × draw × any shape, as in `fit.draws`. Independent draws are one chain: `x[None]`.
"""

import numpy as np
from arviz_stats.base import array_stats
from scipy import stats

# How often right code fails one comparison. The suite makes some hundreds.
FALSE_ALARM = 1e-5


def assert_close(found, expected, error, rounding=0.0, freedom=np.inf, what="value"):
    """`error` is the difference's standard error, and `freedom` that of an estimate of it."""
    allowed = stats.t.isf(FALSE_ALARM / 2, freedom) * np.asarray(error) + rounding
    gap = np.asarray(found) - np.asarray(expected)
    assert gap.size and np.all(abs(gap) <= allowed), f"{what} is off by {gap}; {allowed} allowed"


def estimate(draws, statistic="mean"):
    """The draws' "mean" or "sd", and its Monte Carlo standard error."""
    value = {"mean": np.mean, "sd": np.std}[statistic](draws, axis=(0, 1))
    return value, array_stats.mcse(draws, chain_axis=0, draw_axis=1, method=statistic)


def assert_agrees(draws, expected, statistic="mean", error=0.0, rounding=0.0):
    """The draws' mean or sd is `expected`, which may have a standard `error` of its own."""
    value, own = estimate(draws, statistic)
    assert_close(value, expected, np.hypot(own, error), rounding, what=f"The {statistic}")


def assert_same_posterior(draws, others):
    """Two independent sets of draws have the same means and sds."""
    for statistic in "mean", "sd":
        expected, error = estimate(others, statistic)
        assert_agrees(draws, expected, statistic, error)

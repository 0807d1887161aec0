"""Compile a Stan program, sample from it, and judge whether the result can be believed."""

from mmmlab.stan.compiler import text
from mmmlab.stan.fit import Fit, by_channel, ess, r_hat, summarise
from mmmlab.stan.sampling import ATTEMPTS, CHAINS, advi, laplace, mode, sample

__all__ = [
    "ATTEMPTS",
    "CHAINS",
    "Fit",
    "advi",
    "by_channel",
    "ess",
    "laplace",
    "mode",
    "r_hat",
    "sample",
    "summarise",
    "text",
]

"""Draws from the prior of stan/mmm.stan, with no compile, named and scaled as a fit's draws are."""

import numpy as np
from scipy.special import expit

from mmmlab import gp
from mmmlab.errors import InputError
from mmmlab.mmm import response
from mmmlab.mmm.design import ATANH_RHO
from mmmlab.mmm.priors import CAP_STEEPNESS, SOFT_CAP, TYPICAL_RETURN

MAX_POWER = 0.999  # as in the Stan programs
PROPOSALS, ROUNDS = 5_000, 100  # one round is enough unless own priors claim most of all sales
NORMAL = ["half_life", "saturation", "peak", "shape", "amplitude", "length"]  # on the log scale


def _bend(data: dict, power: np.ndarray) -> np.ndarray:
    return (1 - power) / data["lowest"] ** power


def _shares_and_power(
    rng: np.random.Generator, data: dict, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """By rejection: media that multiply sales cannot bring more than all of them."""
    pooled, size = data["pooled"] == 1, (PROPOSALS, data["C"])
    shape, scale = TYPICAL_RETURN
    shares, powers = np.empty((0, data["C"])), np.empty(0)
    for _ in range(ROUNDS):
        power = rng.uniform(data["min_power"], MAX_POWER, PROPOSALS)
        typical = scale / rng.gamma(shape, size=(PROPOSALS, 1))
        ratio = np.where(
            pooled, rng.exponential(typical, size), rng.lognormal(0, data["return_sd"], size)
        )
        share = ratio * data["expected_share"]
        chance = np.exp(-((share[:, pooled].sum(axis=1) / SOFT_CAP) ** CAP_STEEPNESS))
        kept = (rng.random(PROPOSALS) < chance) & (_bend(data, power) * share.sum(axis=1) < 1)
        shares, powers = np.vstack([shares, share[kept]]), np.append(powers, power[kept])
        if len(powers) >= count:
            break
    if len(powers) == 0:
        raise InputError(
            "The `priors` on roi say that advertising brought many times all sales. Give them in "
            "the unit of roi.csv."
        )
    rows = np.arange(count) % len(powers)  # where few pass, each serves more than once
    return shares[rows], powers[rows]


def _levels(data: dict, drawn: dict[str, np.ndarray]) -> np.ndarray:
    """Draws × channels of the mean response, as a share of the channel's largest effect."""
    levels = np.empty_like(drawn["share"])
    for c in range(data["C"]):
        delayed, shaped = np.flatnonzero(data["delayed"][c]), data["shaped"][c]
        peak = np.exp(drawn["log_peak"][:, delayed[0]]) if delayed.size else np.nan
        weights = response.lag_weights(data["L"], np.exp(drawn["log_half_life"][:, c]), peak)
        stock = data["lagged"][c] @ (data["patterns"] @ weights.T)  # period × draw
        log_ratio = np.log(stock.clip(np.finfo(float).tiny)) - drawn["log_saturation"][:, c]
        shape = np.exp(drawn["log_shape"][:, shaped - 1]) if shaped else 1
        levels[:, c] = expit(shape * log_ratio).mean(axis=0)
    return levels.clip(np.finfo(float).eps)  # a curve that never rises keeps a finite effect


def draw(rng: np.random.Generator, data: dict, count: int) -> dict[str, np.ndarray]:
    """`count` draws (first axis) of every parameter, given `inputs.stan_data`.

    Sales and lift tests play no part. `log_peak` and `log_shape` have a column for each channel
    that uses them, which may be none.
    """
    share, power = _shares_and_power(rng, data, count)
    drawn = {
        "share": share,
        "power": power,
        "rho": np.tanh(rng.normal(*ATANH_RHO, count)),
        "log_noise_sd": rng.normal(*data["noise_prior"], size=count),
    }
    for name in NORMAL:
        mean, sd = data[f"{name}_prior"]
        drawn[f"log_{name}"] = rng.normal(mean, sd, (count, len(mean)))

    room = 1 - _bend(data, power) * share.sum(axis=1)
    drawn["effect"] = share / room[:, None] / _levels(data, drawn)
    waves = gp.variances(data, np.exp(drawn["log_amplitude"]), np.exp(drawn["log_length"]))
    variances = np.hstack([np.tile(data["fixed"], (count, 1)), waves])
    drawn["weights"] = rng.normal(0, np.sqrt(variances))
    return drawn

"""Draws from the prior of the Stan programs, named and scaled as a fit's draws are."""

import numpy as np
from scipy.special import expit

from mmmlab import gp
from mmmlab.errors import InputError
from mmmlab.mmm import drift, response
from mmmlab.mmm.design import ATANH_RHO
from mmmlab.mmm.priors import CAP_STEEPNESS, SOFT_CAP, TYPICAL_RETURN

MAX_POWER = 0.999  # as in the Stan programs
REGIONAL_SD = (np.log(0.25), 0.75)  # likewise: the mean and sd of its log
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
    levels = np.zeros_like(drawn["share"])
    for c in range(data["C"]):
        delayed, shaped = np.flatnonzero(data["delayed"][c]), data["shaped"][c]
        peak = np.exp(drawn["log_peak"][:, delayed[0]]) if delayed.size else np.nan
        weights = response.lag_weights(data["L"], np.exp(drawn["log_half_life"][:, c]), peak)
        shape = np.exp(drawn["log_shape"][:, shaped - 1]) if shaped else 1
        path = np.exp(data["drift_basis"] @ (drawn["drift"] @ data["drifting"][:, c]).T)
        boost = np.exp(drawn["log_multiplier"] @ data["regional"][:, c]) * data["population"]
        for region, history in enumerate(response.lagged(data["spend"][c], data["L"])):
            stock = (history @ weights.T).clip(np.finfo(float).tiny)  # period × draw
            curve = expit(shape * (np.log(stock) - drawn["log_saturation"][:, c]))
            levels[:, c] += boost[:, region] * (path * curve).mean(axis=0)
    return levels.clip(np.finfo(float).eps)  # a curve that never rises keeps a finite effect


def _scattered(rng: np.random.Generator, log_sd: np.ndarray, rows: int) -> np.ndarray:
    return rng.normal(0, np.exp(log_sd)[:, None], (len(log_sd), rows, log_sd.shape[1]))


def draw(rng: np.random.Generator, data: dict, count: int) -> dict[str, np.ndarray]:
    """`count` draws (first axis) of every parameter, given `fast_inputs.stan_data`.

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

    drawn["log_drift_sd"] = np.log(rng.exponential(drift.MEAN_SD, (count, data["W"])))
    drawn["log_regional_sd"] = rng.normal(*REGIONAL_SD, (count, data["U"]))
    drawn["drift"] = _scattered(rng, drawn["log_drift_sd"], data["J"])
    drawn["log_multiplier"] = _scattered(rng, drawn["log_regional_sd"], data["R"])
    slopes = rng.normal(0, data["slope_sd"], (count, data["R"], data["Y"]))
    drawn["slopes"] = slopes - (data["population"] @ slopes)[:, None]
    panel = int(data["R"] > 1)
    drawn["log_regional_noise"] = rng.normal(*data["regional_noise_prior"], size=(count, panel))

    room = 1 - _bend(data, power) * share.sum(axis=1)
    drawn["effect"] = share / room[:, None] / _levels(data, drawn)
    waves = gp.variances(data, np.exp(drawn["log_amplitude"]), np.exp(drawn["log_length"]))
    variances = np.hstack([np.tile(data["fixed"], (count, 1)), waves])
    drawn["weights"] = rng.normal(0, np.sqrt(variances))
    free = drawn["weights"][:, data["apart"] - 1]
    signed = np.where(data["signs"] == 0, free, data["signs"] * abs(free))
    drawn["weights"][:, data["apart"] - 1] = drawn["control_weight"] = signed
    return drawn

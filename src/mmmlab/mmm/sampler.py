"""Draw from stan/mmm_fast.stan, given `fast_inputs.stan_data`."""

import contextlib
import functools
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cmdstanpy
import numpy as np

from mmmlab import stan
from mmmlab.mmm.prior_draws import REGIONAL_SD

COUNTED = ["share", "log_half_life", "log_saturation", "log_peak", "log_shape", "log_noise_sd"]
CHECKED = ["raw", "log_regional_sd", "log_multiplier"]
# Target acceptance rates and relative lengths. Delays, S-shapes and drift bend the posterior, so a
# fit that has any starts at the second.
ATTEMPTS = [(0.8, 1), (0.9, 1), (0.97, 1), (0.985, 2), (0.997, 2)]
WORKING = {"core", "raw_multiplier", "cross", "squares", "regional_squares", "media"}
DRAWS_PER_PARAMETER = 5  # with so few, the draws' covariance is no better than the peak's
EXTENSIONS, MIXING = 4, 0.08  # chains go on if they give so many effective draws for each draw
DENSE = 600  # with more parameters, a dense metric costs more than the gradient does


@contextlib.contextmanager
def _written(data: dict) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        cmdstanpy.write_stan_json(file := str(Path(folder, "data.json")), data)
        yield file


def _pooled(data: dict) -> dict:
    """With each channel's effect the same per head in every region."""
    none = {"U": 0, "regional": [], "regional_information": np.empty((data["R"], 0))}
    return data | none


@dataclass(frozen=True)
class Normal:
    """A likeness of the posterior of `raw`, then `log_regional_sd`, then `raw_multiplier`."""

    mean: np.ndarray
    covariance: np.ndarray

    def centring(self, data: dict) -> dict:
        """`data`, with `core` a standard normal under this."""
        count = data["N"]
        factor = np.linalg.cholesky(self.covariance[:count, :count])
        return data | {"centre": self.mean[:count], "factor": factor}


def _named(data: dict, values: np.ndarray) -> dict:
    """The program's parameters, for these values of a `Normal`'s."""
    raw, log_sd, multipliers = np.split(values, [data["N"], data["N"] + data["U"]])
    return {
        "core": np.linalg.solve(data["factor"], raw - data["centre"]),
        "log_regional_sd": log_sd,
        "raw_multiplier": multipliers.reshape(data["U"], data["R"]).T,
    }


def _joined(data: dict, values: Any) -> np.ndarray:
    """The reverse, from a point or from rows of draws."""
    if not data["U"]:
        return values["raw"]
    multipliers = values["raw_multiplier"].swapaxes(-1, -2)
    flat = multipliers.reshape(*multipliers.shape[:-2], -1)
    return np.concatenate([values["raw"], values["log_regional_sd"], flat], axis=-1)


def _turned(covariance: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """The covariance once its first values are multiplied by `factor`."""
    turned = covariance.copy()
    turned[: len(factor)] = factor @ turned[: len(factor)]
    turned[:, : len(factor)] = turned[:, : len(factor)] @ factor.T
    return (turned + turned.T) / 2


def _mode(data: dict, raw: np.ndarray) -> tuple[dict, Normal]:
    start = np.r_[raw, np.full(data["U"], REGIONAL_SD[0]), np.zeros(data["U"] * data["R"])]
    with _written(data) as file:
        peak, covariance = stan.mode("mmm_fast", file, _named(data, start))
    return peak, Normal(_joined(data, peak), _turned(covariance, data["factor"]))


def _in_good_units(data: dict, start: np.ndarray | None) -> tuple[dict, np.ndarray]:
    """`data` in units that suit the posterior with regions pooled, and that posterior's peak.

    An effect is its unit times softplus(raw_effect). With the unit near the effect's sd,
    raw_effect is close to normal whether the effect is clear or could be zero. An effect that
    noise drowns keeps its prior's long tail, which a larger unit tames.
    """
    peak, normal = _mode(_pooled(data), np.zeros(data["N"]) if start is None else start)
    raw, count, sds = normal.mean.copy(), data["C"], np.sqrt(np.diag(normal.covariance))
    size, noise = np.logaddexp(0, raw[:count]), np.exp(peak["log_noise_sd"])
    own_noise = np.exp(peak.get("log_regional_noise", [np.nan])[0]) / np.sqrt(data["R"])
    noises = np.where(data["regional"].any(axis=0), own_noise, noise)
    drowned = noises / np.sqrt(data["T"]) / data["unit"]
    sd = -np.expm1(-size) * sds[:count]
    rescale = data["together"] @ (data["first"] * sd * np.clip(5 * drowned**2, 1.5, 15))
    moved = size / rescale + np.log(-np.expm1(-size / rescale))
    raw[:count] = np.where(data["first"], moved, raw[:count])

    quiet = (np.exp(data["noise_prior"][0]) / noise) ** 2 if data["R"] == 1 else 1
    sds[: 3 * count] = 1
    return data | {
        "unit": data["unit"] * rescale,
        "drift_information": data["drift_information"] * quiet,
        "factor": np.diag(sds),
    }, raw


def _kept(draws: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name: x for name, x in draws.items() if name not in WORKING and x.size}


def _nuts(
    data: dict, normal: Normal, seed: int, draws: int, warmup: int, acceptance: float
) -> stan.Fit:
    """The chains start far enough apart for R-hat to tell whether they met.

    Chains that mix well, and only lack draws, go on from where they are.
    """
    data, count = normal.centring(data), len(normal.mean)
    jumps = np.random.default_rng(seed).normal(size=(stan.CHAINS, count))
    starts = normal.mean + jumps @ np.linalg.cholesky(normal.covariance).T
    metric = _turned(normal.covariance, np.linalg.inv(data["factor"]))
    is_dense = data["U"] > 0 and count <= DENSE
    with _written(data) as file:
        run = functools.partial(
            stan.sample,
            "mmm_fast",
            file,
            counted=COUNTED,
            checked=CHECKED,
            attempts=[(acceptance, 1)],
            adapt_metric=False,
            metric="dense_e" if is_dense else "diag_e",
            inv_metric=metric if is_dense else np.diag(metric),
        )
        fit = run(seed, warmup, draws, inits=[_named(data, x) for x in starts], step_size=0.4)
        for extension in range(1, EXTENSIONS + 1):
            mixes = fit.diagnostics["min_ess_bulk"] > MIXING * fit.diverging.size
            if not fit.problems or fit.diverging.any() or not mixes:
                break
            ends = [_named(data, chain[-1]) for chain in _joined(data, fit.draws)]
            steps = fit.stats["step_size"][:, -1].tolist()
            more = run(_seed(seed, extension), 0, draws // 2, inits=ends, step_size=steps)
            fit = fit.followed_by(more)
    return fit


def _seed(seed: int, number: int) -> int:
    return int(np.random.default_rng([seed, number]).integers(2**31))


def sample(data: dict, seed: int, draws: int, start: np.ndarray | None = None) -> stan.Fit:
    """NUTS from the posterior's peak, with the curvature there in place of a long warm-up."""
    data, raw = _in_good_units(data, start)
    normal = at_peak = _mode(data, raw)[1]
    attempts = ATTEMPTS[1:] if data["D"] or data["S"] or data["W"] else ATTEMPTS
    for acceptance, length in attempts:
        warmup = 75 if normal is at_peak else 100 * length
        fit = _nuts(data, normal, seed, draws * length, warmup, acceptance)
        if not fit.problems:
            break
        seen = _joined(data, fit)  # the draws so far give better units than the peak did
        weight = min(0.9, len(seen) / (len(seen) + DRAWS_PER_PARAMETER * seen.shape[1]))
        normal = Normal(at_peak.mean, weight * np.cov(seen.T) + (1 - weight) * at_peak.covariance)
    return replace(fit, draws=_kept(fit.draws))


def approximate(data: dict, seed: int, draws: int, start: np.ndarray | None = None) -> stan.Fit:
    """One chain of draws from a normal at the peak, with regions fully pooled."""
    data, raw = _in_good_units(data, start)
    data = _pooled(data)
    with _written(data) as file:
        found = stan.laplace("mmm_fast", file, _named(data, raw), seed, draws)
    chain = {name: np.asarray(x)[None] for name, x in found.items()}
    return stan.Fit(_kept(chain), np.zeros((1, draws), dtype=bool), (), ())

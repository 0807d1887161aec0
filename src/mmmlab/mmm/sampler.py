"""Draw from stan/mmm_fast.stan, given `inputs.stan_data`."""

import contextlib
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import cmdstanpy
import numpy as np

from mmmlab import stan

COUNTED = ["share", "log_half_life", "log_saturation", "log_peak", "log_shape", "log_noise_sd"]
CHECKED = ["raw", "log_regional_sd", "log_multiplier"]
# Target acceptance rates and relative lengths. Delays, S-shapes and drift bend the posterior, so a
# fit that has any starts at the second.
ATTEMPTS = [(0.8, 1), (0.9, 1), (0.97, 1), (0.985, 2), (0.997, 2)]
WORKING = {"core", "raw_multiplier", "cross", "squares", "regional_squares", "media"}
REGIONAL_SD = (0.25, 0.5)  # where its chains start, and about the posterior sd of its log


@contextlib.contextmanager
def _written(data: dict) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        cmdstanpy.write_stan_json(file := str(Path(folder, "data.json")), data)
        yield file


def _pooled(data: dict) -> dict:
    """With each channel's effect the same per head in every region."""
    none = {"U": 0, "regional": [], "regional_information": np.empty((data["R"], 0))}
    return data | none


def _mode(data: dict, start: np.ndarray) -> tuple[dict, np.ndarray]:
    with _written(_pooled(data)) as file:
        return stan.mode("mmm_fast", file, {"core": start})


def _centred(data: dict, start: np.ndarray | None) -> dict:
    """`data` in good units, and with `core` a standard normal around the posterior's peak.

    An effect is its unit times softplus(raw_effect). With the unit near the effect's sd,
    raw_effect is close to normal whether the effect is clear or could be zero. An effect that
    noise drowns keeps its prior's long tail, which a larger unit tames.
    """
    peak, covariance = _mode(data, np.zeros(data["N"]) if start is None else start)
    raw, count = peak["raw"].copy(), data["C"]
    size, noise = np.logaddexp(0, raw[:count]), np.exp(peak["log_noise_sd"])
    sd = -np.expm1(-size) * np.sqrt(np.diag(covariance)[:count])
    own_noise = np.exp(peak.get("log_regional_noise", [np.nan])[0]) / np.sqrt(data["R"])
    noises = np.where(data["regional"].any(axis=0), own_noise, noise)
    drowned = noises / np.sqrt(data["T"]) / data["unit"]
    rescale = data["together"] @ (data["first"] * sd * np.clip(5 * drowned**2, 1.5, 15))
    moved = size / rescale + np.log(-np.expm1(-size / rescale))
    raw[:count] = np.where(data["first"], moved, raw[:count])

    strength = (peak["share"] / data["expected_share"]) ** 2
    quiet = (np.exp(data["noise_prior"][0]) / noise) ** 2 if data["R"] == 1 else 1
    data = data | {
        "unit": data["unit"] * rescale,
        "drift_information": data["drift_information"] * quiet * (data["drifting"] @ strength),
        "regional_information": data["regional_information"] * (data["regional"] @ strength),
    }
    peak, covariance = _mode(data, raw)
    return data | {"centre": peak["raw"], "factor": np.linalg.cholesky(covariance)}


def _starts(data: dict, seed: int) -> list[dict]:
    """A start for each chain, far enough apart for R-hat to tell whether they met."""
    rng = np.random.default_rng(seed)
    return [
        {
            "core": rng.normal(size=data["N"]),
            "log_regional_sd": rng.normal(np.log(REGIONAL_SD[0]), 0.2, data["U"]),
            "raw_multiplier": rng.normal(0, 0.5, (data["R"], data["U"])),
        }
        for _ in range(stan.CHAINS)
    ]


def _kept(draws: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name: x for name, x in draws.items() if name not in WORKING and x.size}


def _nuts(data: dict, seed: int, variances: np.ndarray, **options: Any) -> stan.Fit:
    """`variances` are those of the regional parameters."""
    with _written(data) as file:
        return stan.sample(
            "mmm_fast",
            file,
            seed,
            counted=COUNTED,
            checked=CHECKED,
            adapt_metric=False,
            inits=_starts(data, seed),
            inv_metric=np.r_[np.ones(data["N"]), variances],
            step_size=0.4,
            **options,
        )


def sample(data: dict, seed: int, draws: int, start: np.ndarray | None = None) -> stan.Fit:
    """NUTS from the posterior's peak, with the curvature there in place of a long warm-up."""
    data = _centred(data, start)
    first, *retries = ATTEMPTS[1:] if data["D"] or data["S"] or data["W"] else ATTEMPTS
    variances = np.repeat([REGIONAL_SD[1] ** 2, 1], [data["U"], data["U"] * data["R"]])
    fit = _nuts(data, seed, variances, draws=draws, warmup=75, attempts=[first])
    if fit.problems:  # the draws so far give better units than the peak did
        covariance = 0.9 * np.cov(fit["raw"].T) + 0.1 * data["factor"] @ data["factor"].T
        if data["U"]:
            each = fit["raw_multiplier"].var(axis=0).T.ravel()
            variances = 0.9 * np.r_[fit["log_regional_sd"].var(axis=0), each] + 0.1 * variances
        data |= {"factor": np.linalg.cholesky(covariance)}
        fit = _nuts(data, seed, variances, draws=draws, warmup=100, attempts=retries)
    return replace(fit, draws=_kept(fit.draws))


def approximate(data: dict, seed: int, draws: int, start: np.ndarray | None = None) -> stan.Fit:
    """One chain of draws from a normal at the peak, with regions fully pooled."""
    data = _pooled(_centred(data, start))
    with _written(data) as file:
        found = stan.laplace("mmm_fast", file, {"core": np.zeros(data["N"])}, seed, draws)
    chain = {name: np.asarray(x)[None] for name, x in found.items()}
    return stan.Fit(_kept(chain), np.zeros((1, draws), dtype=bool), (), ())

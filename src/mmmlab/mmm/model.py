"""Fit the model, and hold the result."""

import functools
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import cmdstanpy
import numpy as np
import pandas as pd
import xarray as xr

from mmmlab import periods, stan
from mmmlab.errors import InputError
from mmmlab.mmm import design, inputs, lift, prefit, response
from mmmlab.mmm import priors as prior_rules
from mmmlab.mmm.data import Data
from mmmlab.stan import compiler

MAX_DRAWS = 10_000
COUNTED = ["share", "log_half_life", "log_saturation", "log_peak", "log_shape", "log_noise_sd"]
# Target acceptance rates and relative lengths. Delays and S-shapes bend the posterior, so a fit
# that has any starts at the second.
ATTEMPTS = [(0.8, 1), (0.9, 1), (0.97, 1), (0.985, 2), (0.997, 2)]
BATCH_CELLS = 500_000  # draws × periods × channels
WORKING = {"cross", "squares", "media"}  # Stan's intermediate results


@dataclass(frozen=True)
class Model:
    """A fitted model. Stan sees only the channels that ever spent; the rest have no effect."""

    data: Data
    design: design.Design
    priors: pd.DataFrame
    fit: stan.Fit

    @property
    def active(self) -> np.ndarray:
        return self.data.spend.any().to_numpy()

    def _by_channel(self, name: str, used: np.ndarray, absent: float) -> np.ndarray:
        """Draw × channel, from a parameter that Stan has only for the channels in `used`."""
        values = np.full((self.fit.diverging.size, len(used)), absent, dtype=float)
        if used.any():
            values[:, used] = self.fit[name]
        return values

    @functools.cached_property
    def parameters(self) -> xr.Dataset:
        """The draws in business terms. Times are in weeks, and saturation is money per period.

        A channel with no delay has a `peak` of NaN, and one with no S-shape has a `shape` of 1.
        """
        weeks = periods.DAYS[self.data.frequency] / 7
        half_life, saturation, peak, shape = (
            np.exp(self._by_channel(f"log_{kind}", self.uses(kind), absent))
            for kind, absent in [
                ("half_life", 0),
                ("saturation", 0),
                ("peak", np.nan),
                ("shape", 0),
            ]
        )
        weights = response.lag_weights(design.lags(self.data.frequency), half_life, peak)
        each, rho = ("draw", "channel"), self.fit["rho"]
        values = {
            "effect": (each, self._by_channel("effect", self.active, 0)),
            "half_life": (each, weeks * half_life),
            "saturation": (each, design.typical_spend(self.data) * saturation),
            "peak": (each, weeks * peak),
            "shape": (each, shape),
            "lag_weights": ((*each, "lag"), weights),
            "power": ("draw", self.fit["power"]),
            "autocorrelation": ("draw", rho),
            "noise_sd": ("draw", np.exp(self.fit["log_noise_sd"]) / np.sqrt(1 - rho**2)),
            "lowest": self.design.lowest,
            "mean_sales": self.design.mean_sales,
        }
        return xr.Dataset(values, {"channel": self.data.channels})

    def uses(self, kind: str) -> np.ndarray:
        """The channels for which a kind of parameter, such as "peak", is fitted."""
        return self.active & self.priors[f"{kind}_low"].notna().to_numpy()

    @functools.cached_property
    def _columns(self) -> np.ndarray:
        return self.design.columns(self.data, self.data.dates, self.data.controls)

    def baseline(self, draws: np.ndarray) -> xr.DataArray:
        """The Box-Cox baseline in the fitted periods, for the draws at these positions."""
        return response.national(self.fit["weights"][draws] @ self._columns.T, "draw", "date")

    def spend(self, later: pd.DataFrame | None = None) -> xr.DataArray:
        """The data's spend in the form that `response.sales` takes, and then any `later` spend."""
        rows = np.vstack([self.data.spend] if later is None else [self.data.spend, later])
        return response.national(design.with_run_in(self.data, rows), "date", "channel")

    def sales(self, draws: np.ndarray) -> response.Sales:
        """Sales in the fitted periods, for the draws at these positions."""
        return response.sales(self.parameters.isel(draw=draws), self.baseline(draws), self.spend())

    def batches(self, draws: np.ndarray | None = None) -> list[np.ndarray]:
        """The positions of some draws, or of all, in groups that fit the processor's cache."""
        chosen = np.arange(self.fit.diverging.size) if draws is None else draws
        return np.array_split(chosen, -(-len(chosen) * self.data.spend.size // BATCH_CELLS))

    def spaced(self, count: int) -> np.ndarray:
        """The positions of about `count` evenly spaced draws."""
        total = self.fit.diverging.size
        return np.arange(0, total, max(total // count, 2))[:count]


def _peak(data: dict, file: str, start: dict | float) -> tuple[dict, np.ndarray]:
    """The posterior's peak and curvature, after writing `data` to `file` with good units.

    An effect is its unit times softplus(raw_effect). With the unit near the effect's sd,
    raw_effect is close to normal whether the effect is clear or could be zero. An effect that
    noise drowns keeps its prior's long tail, which a larger unit tames.
    """
    cmdstanpy.write_stan_json(file, data)
    peak, covariance = stan.mode("mmm_fast", file, start)
    size = np.logaddexp(0, peak["raw_effect"])
    sd = -np.expm1(-size) * np.sqrt(np.diag(covariance)[: data["C"]])
    drowned = np.exp(peak["log_noise_sd"]) / np.sqrt(data["T"]) / data["unit"]
    rescale = data["together"] @ (data["first"] * sd * np.clip(5 * drowned**2, 1.5, 15))
    cmdstanpy.write_stan_json(file, data | {"unit": data["unit"] * rescale})
    raw = size / rescale + np.log(-np.expm1(-size / rescale))
    return stan.mode(
        "mmm_fast", file, peak | {"raw_effect": np.where(data["first"], raw, peak["raw_effect"])}
    )


def _starts(peak: dict, covariance: np.ndarray, seed: int) -> list[dict]:
    """A start for each chain, far enough apart for R-hat to tell whether they met."""
    normals = np.random.default_rng(seed).normal(size=(stan.CHAINS, len(covariance)))
    ends = np.cumsum([np.size(x) for x in peak.values()])[:-1]
    return [
        {
            name: x + part.reshape(np.shape(x))
            for (name, x), part in zip(peak.items(), np.split(jump, ends), strict=True)
        }
        for jump in normals @ np.linalg.cholesky(covariance).T
    ]


def sample(data: dict, seed: int, draws: int, start: dict | float = 0) -> stan.Fit:
    """NUTS from the posterior's peak, with the curvature there in place of a long warm-up."""
    with tempfile.TemporaryDirectory() as folder:
        file = str(Path(folder, "data.json"))
        peak, covariance = _peak(data, file, start)
        nuts = functools.partial(
            stan.sample,
            "mmm_fast",
            file,
            seed,
            draws=draws,
            counted=COUNTED,
            adapt_metric=False,
            inits=_starts(peak, covariance, seed),
            metric="dense_e",
            step_size=0.4,
        )
        first, *retries = ATTEMPTS[1:] if data["D"] or data["S"] else ATTEMPTS
        fit = nuts(warmup=75, attempts=[first], inv_metric=covariance)
        if fit.problems:  # the draws so far give a better metric than the peak did
            flat = fit.columns(fit.sampled).reshape(-1, len(covariance))
            metric = 0.9 * np.cov(flat.T) + 0.1 * covariance
            fit = nuts(warmup=100, attempts=retries, inv_metric=(metric + metric.T) / 2)
    return replace(fit, draws={n: x for n, x in fit.draws.items() if n not in WORKING and x.size})


def fit(
    data: Data,
    priors: dict | None = None,
    lift_tests: list[dict] | None = None,
    seed: int = 1,
    draws: int = 1000,
    trend_length: float | None = None,  # in years; None suits it to the history
) -> Model:
    """Fit a checked table. `draws` is per chain. Look at `.fit.problems` before using it."""
    prior_rules.given(data, priors)  # a mistake is refused before anything slow
    tests = lift.resolve(data, lift_tests)
    if not 10 <= draws <= MAX_DRAWS:
        raise InputError(f"`draws` must be from 10 to {MAX_DRAWS:,}.")
    compiler.build(compiler.source("mmm_fast"))
    started = time.perf_counter()
    choice = prefit.choose(data, design.build(data, trend_length), priors)
    given = inputs.stan_data(data, choice.layout, choice.beliefs[data.spend.any()], tests)
    found = sample(given, seed, draws, inputs.start(given, choice.guess, data.frequency))
    timed = replace(found, seconds=time.perf_counter() - started)
    return Model(data, choice.layout, choice.beliefs, timed)

"""Fit the model, and hold the result."""

import functools
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr

from mmmlab import periods, stan
from mmmlab.errors import InputError
from mmmlab.mmm import design, differences, fast_inputs, lift, prefit, response, sampler
from mmmlab.mmm import drift as paths
from mmmlab.mmm import priors as prior_rules
from mmmlab.mmm.history import CELL, Data
from mmmlab.stan import compiler

MAX_DRAWS = 10_000
DRAWS, REGIONAL_DRAWS = 1000, 600  # per chain
BATCH_CELLS, MIN_BATCH = 500_000, 8  # draws × regions × periods × channels; draws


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

    def by_channel(self, name: str, used: np.ndarray, absent: float) -> np.ndarray:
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
            np.exp(self.by_channel(f"log_{kind}", self.uses(kind), absent))
            for kind, absent in [
                ("half_life", 0),
                ("saturation", 0),
                ("peak", np.nan),
                ("shape", 0),
            ]
        )
        weights = response.lag_weights(design.lags(self.data.frequency), half_life, peak)
        each, rho = ("draw", "channel"), self.fit["rho"]
        level = np.einsum("r,drc->dc", self.data.population, self._regional_factors)
        values = {
            "effect": (each, level * self.by_channel("effect", self.active, 0)),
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
    def _regional_factors(self) -> np.ndarray:
        """Draw × region × channel."""
        if "log_multiplier" not in self.fit.draws or not self.design.regional:
            return np.ones((1, len(self.data.population), len(self.active)))
        varied = np.eye(len(self.active))[self.data.spend.columns.isin(self.design.regional.varied)]
        return np.exp(self.fit["log_multiplier"] @ varied)

    @functools.cached_property
    def multipliers(self) -> xr.DataArray:
        """Each region's effect per head, relative to the country's."""
        factors = self._regional_factors
        relative = factors / (self.data.population @ factors)[:, None]
        whole = np.broadcast_to(relative, (self.fit.diverging.size, *relative.shape[1:]))
        return xr.DataArray(whole, dims=("draw", "region", "channel"))

    def path(self, draws: np.ndarray, dates: slice) -> xr.DataArray:
        """Each channel's effect in these periods, which may pass the data, relative to `effect`."""
        count, frequency = len(self.data.sales), self.data.frequency
        logs = self.fit["drift"][draws].swapaxes(1, 2) @ paths.basis(count, frequency).T
        if dates.stop > count:
            logs = np.dstack([logs, logs[..., -1:] + self._onward[draws]])
        drifting = np.eye(len(self.active))[:, self.data.spend.columns.isin(self.design.drifting)]
        return xr.DataArray(np.exp(drifting @ logs[..., dates]), dims=("draw", "channel", "date"))

    @functools.cached_property
    def _onward(self) -> np.ndarray:
        sd, waves = (
            np.exp(self.fit["log_drift_sd"]),
            paths.basis(len(self.data.sales), self.data.frequency),
        )
        slope = np.polyfit(waves[:, 0], waves, 1)[0] @ self.fit["drift"]
        return paths.onward(sd, slope, self.design.horizon, self.data.frequency)

    def acting(self, draws: np.ndarray, dates: slice) -> xr.Dataset:
        """These draws as `response.sales` takes them, for each region in these periods."""
        found = self.parameters.isel(draw=draws)
        if self.design.drifting:
            found["effect"] = found["effect"] * self.path(draws, dates)
        if self.design.regional:
            size = xr.DataArray(self.data.population, dims="region")
            is_open = self.data.is_open(dates)
            if not is_open.all():
                found["mean_sales"] = found["mean_sales"] * xr.DataArray(is_open, dims=CELL)
            found["mean_sales"] = found["mean_sales"] * size
            found["saturation"] = found["saturation"] * size
            found["effect"] = found["effect"] * self.multipliers.isel(draw=draws)
            found["noise_sd"] = np.hypot(found["noise_sd"], self.regional_noise(draws))
        return found

    def regional_noise(self, draws: np.ndarray) -> xr.DataArray:
        """The sd of each region's own noise."""
        assert (regional := self.design.regional)
        variance = 1 / np.array(regional.precision) / (1 - regional.rho**2)
        sd = np.exp(self.fit["log_regional_noise"][draws]) * np.sqrt(variance)
        return xr.DataArray(sd, dims=("draw", "region"))

    @functools.cached_property
    def columns(self) -> np.ndarray:
        """The national baseline's regressors in the fitted periods."""
        return self.design.columns(self.data, self.data.controls)

    def baseline(
        self,
        draws: np.ndarray,
        dates: slice | None = None,
        later: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> xr.DataArray:
        """The Box-Cox baseline in some fitted periods, or all, for the draws at these positions.

        `later` are `columns` and regions' controls that run on past the data.
        """
        columns, controls = later or (self.columns, self.data.past("controls"))
        dates, weights = dates or slice(None), self.fit["weights"][draws]
        level = (weights @ columns[dates].T)[:, None]
        if self.design.regional:
            waves = self.design.regional_waves(self.data, len(columns))[dates]
            own = controls[dates] - (self.data.population @ controls[dates])[:, None]
            slopes = weights[:, self.kinds == "control"] / self._control_scales[1]
            level = level + self.fit["regional_weights"][draws] @ waves.T
            level += np.tensordot(slopes, own.T, 1)
            if self.design.regional.slope_sds:
                standard = (controls[dates] - self._control_scales[0]) / self._control_scales[1]
                level += np.einsum("drk,trk->drt", self.own_slopes(draws), standard, optimize=True)
        return xr.DataArray(level, dims=("draw", "region", "date"))

    @functools.cached_property
    def kinds(self) -> np.ndarray:
        return self.design.kinds(self.data)

    @functools.cached_property
    def _control_scales(self) -> tuple[np.ndarray, np.ndarray]:
        return design.control_scales(self.data)

    def own_slopes(self, draws: np.ndarray) -> np.ndarray:
        """Draw × region × control: how a region's weight differs from the country's."""
        names = self.data.controls.columns
        if not (self.design.regional and self.design.regional.slope_sds):
            return np.zeros((len(draws), 1, len(names)))
        sloped = np.eye(len(names))[names.isin(list(self.design.regional.slope_sds))]
        return self.fit["slopes"][draws] @ sloped

    def spend(self, later: np.ndarray | None = None) -> xr.DataArray:
        """The data's spend in the form that `response.sales` takes, and then any `later` spend."""
        past = self.data.past("spend")
        rows = past if later is None else np.concatenate([past, later])
        return xr.DataArray(design.with_run_in(self.data, rows), dims=response.SPEND)

    @functools.cached_property
    def _lagged(self) -> xr.DataArray:
        return response.with_lags(self.spend(), design.lags(self.data.frequency))

    def sales(self, draws: np.ndarray, dates: slice | None = None) -> response.Sales:
        """Sales in some fitted periods, or all, for the draws at these positions."""
        dates = dates or slice(0, len(self.data.sales))
        spend = self._lagged.isel(date=dates)
        return response.sales(self.acting(draws, dates), self.baseline(draws, dates), spend)

    def batches(self, draws: np.ndarray | None = None) -> list[np.ndarray]:
        """The positions of some draws, or of all, in groups that fit the processor's cache."""
        chosen = np.arange(self.fit.diverging.size) if draws is None else draws
        size = max(MIN_BATCH, BATCH_CELLS // self.data.past("spend").size)
        return np.array_split(chosen, -(-len(chosen) // size))

    def spaced(self, count: int) -> np.ndarray:
        """The positions of about `count` evenly spaced draws."""
        total = self.fit.diverging.size
        return np.arange(0, total, max(total // count, 2))[:count]


def _with_regions(data: Data, layout: design.Design, found: stan.Fit, seed: int) -> stan.Fit:
    """With draws of each region's own baseline."""
    if layout.regional is None:
        return found
    draws, shared = dict(found.draws), differences.pattern(data, layout, layout.regional)
    cross, noise = draws.pop("regional_cross"), draws["log_regional_noise"]
    weights = differences.own_weights(shared, layout.regional, cross, noise, seed)
    count = layout.regional_waves(data, 1).shape[1]
    return replace(found, draws=draws | {"regional_weights": weights[..., :count].astype("f4")})


def fit(
    data: Data,
    priors: dict | None = None,
    lift_tests: list[dict] | None = None,
    seed: int = 1,
    draws: int | None = None,
    trend_length: float | None = None,  # in years; None suits it to the history
    drift: list[str] | None = None,  # channels whose effect may change; None lets the data choose
    method: Callable[..., stan.Fit] = sampler.sample,
) -> Model:
    """Fit a checked table. `draws` is per chain. Look at `.fit.problems` before using it."""
    prior_rules.given(data, priors)  # a mistake is refused before anything slow
    signs, drifting = prior_rules.signs(data, priors), paths.given(data, drift)
    tests = lift.resolve(data, lift_tests)
    if draws is None:
        draws = REGIONAL_DRAWS if len(data.regions) > 1 else DRAWS
    if not 10 <= draws <= MAX_DRAWS:
        raise InputError(f"`draws` must be from 10 to {MAX_DRAWS:,}.")
    compiler.build(compiler.source("mmm_fast"))
    started = time.perf_counter()
    plain = replace(design.build(data, trend_length), signs=signs)
    choice = prefit.choose(data, plain, priors, drifting)
    given = fast_inputs.stan_data(data, choice.layout, choice.beliefs[data.spend.any()], tests)
    found = method(given, seed, draws, fast_inputs.start(given, choice.guess, data.frequency))
    found = _with_regions(data, choice.layout, found, seed)
    timed = replace(found, seconds=time.perf_counter() - started)
    return Model(data, choice.layout, choice.beliefs, timed)

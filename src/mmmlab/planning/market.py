"""The sales that any plan brings, in its own periods and after them."""

import functools
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from mmmlab import optimise
from mmmlab.mmm import forecast, response
from mmmlab.mmm.model import Model
from mmmlab.planning.horizon import Horizon

CURVATURE_DRAWS = 32  # Newton's steps need only a rough Hessian

type Spend = pd.DataFrame | np.ndarray  # step × channel, in money


@dataclass(frozen=True)
class Market:
    """Expected sales as a function of a plan, for fixed draws."""

    horizon: Horizon
    parameters: xr.Dataset
    baseline: xr.DataArray
    prices: np.ndarray  # step × channel, relative to the prices in the data

    @property
    def is_concave(self) -> bool:
        return bool((self.parameters["shape"] <= 1).all())

    @functools.cached_property
    def _around(self) -> np.ndarray:
        return self.horizon.around()

    def _respond(self, plan: Spend) -> response.Sales:
        bought = self._around + self.horizon.spreading @ (np.asarray(plan) / self.prices)
        spend = response.national(bought, "date", "channel")
        return response.sales(self.parameters, self.baseline, spend)

    def sales(self, plan: Spend) -> xr.DataArray:
        """By draw and date, through the plan and its carry-over."""
        return self._respond(plan).expected.sum("region", skipna=False)

    @functools.cached_property
    def idle(self) -> xr.DataArray:
        """Sales if the plan spent nothing."""
        return self.sales(np.zeros(self.prices.shape))

    def added(self, plan: Spend) -> tuple[float, np.ndarray]:
        """The mean sales that a plan adds, and their gradient by step and channel."""
        sales = self._respond(plan)
        added = (sales.expected.to_numpy() - self.idle.to_numpy()).sum() / self.idle.sizes["draw"]
        by_date = sales.gradient().isel(region=0).to_numpy()
        return float(added), self.horizon.spreading.T @ by_date / self.prices

    @functools.cached_property
    def _footprints(self) -> np.ndarray:
        weights = self.parameters["lag_weights"].isel(draw=slice(CURVATURE_DRAWS))
        by_channel = weights.transpose("channel", "draw", "lag").to_numpy()
        each = self.horizon.footprint(by_channel) / self.prices.T[:, None, None, :]
        return each.reshape(len(each), -1, self.horizon.steps)

    def _curvature(self, plan: Spend) -> np.ndarray:
        """One block per channel, with its level from all draws and its shape from a few."""
        bends = self._respond(plan).curvature().isel(region=0).to_numpy()
        few = bends[:, :CURVATURE_DRAWS]
        few = few / few.sum(axis=1, keepdims=True).clip(1e-300) * bends.mean(axis=1, keepdims=True)
        weighted = self._footprints * few.reshape(len(few), -1, 1)
        return weighted.swapaxes(1, 2) @ self._footprints

    def objective(self, budget: float) -> optimise.Objective:
        def value(shares: np.ndarray) -> tuple[float, np.ndarray]:
            added, gradient = self.added(budget * self.horizon.unflatten(shares))
            return added, budget * self.horizon.flatten(gradient)

        def curvature(shares: np.ndarray) -> sparse.sparray:
            blocks = self._curvature(budget * self.horizon.unflatten(shares))
            return sparse.block_diag([sparse.coo_array(budget**2 * block) for block in blocks])

        return optimise.Objective(value, curvature)


def market(model: Model, span: Horizon, draws: np.ndarray, prices: np.ndarray) -> Market:
    baseline = forecast.baseline(model, draws, len(span.future)).isel(date=slice(span.gap, None))
    return Market(span, model.parameters.isel(draw=draws), baseline, prices)

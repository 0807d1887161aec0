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

type Spend = pd.DataFrame | np.ndarray  # step × line, in money


@dataclass(frozen=True)
class Market:
    """Expected sales as a function of a plan, for fixed draws."""

    horizon: Horizon
    parameters: xr.Dataset
    baseline: xr.DataArray
    prices: np.ndarray  # step × line, relative to the prices in the data

    @property
    def is_concave(self) -> bool:
        return bool((self.parameters["shape"][:, self.horizon.lines.channel] <= 1).all())

    @functools.cached_property
    def _around(self) -> np.ndarray:
        return self.horizon.around()

    @functools.cached_property
    def _placing(self) -> sparse.csr_array:
        return self.horizon.lines.placing(self._around.shape[2])

    def respond(self, plan: Spend) -> response.Sales:
        bought = self.horizon.spreading @ (np.asarray(plan) / self.prices) @ self._placing
        spend = xr.DataArray(self._around + bought.reshape(self._around.shape), dims=response.SPEND)
        return response.sales(self.parameters, self.baseline, spend)

    def sales(self, plan: Spend) -> xr.DataArray:
        """By draw and date, through the plan and its carry-over."""
        return self.respond(plan).expected.sum("region", skipna=False)

    @functools.cached_property
    def idle(self) -> xr.DataArray:
        """Sales if the plan spent nothing."""
        return self.sales(np.zeros(self.prices.shape))

    def added(self, plan: Spend) -> tuple[float, np.ndarray]:
        """The mean sales that a plan adds, and their gradient by step and line."""
        sales = self.respond(plan)
        added = (sales.expected.to_numpy().sum(axis=0) - self.idle.to_numpy()).sum(axis=1).mean()
        by_date = sales.gradient().to_numpy().reshape(len(self._around), -1) @ self._placing.T
        return float(added), self.horizon.spreading.T @ by_date / self.prices

    @functools.cached_property
    def _footprints(self) -> np.ndarray:
        weights = self.parameters["lag_weights"].isel(draw=slice(CURVATURE_DRAWS))
        by_channel = weights.transpose("channel", "draw", "lag").to_numpy()
        return self.horizon.footprint(by_channel).reshape(len(by_channel), -1, self.horizon.steps)

    def _curvature(self, plan: Spend) -> np.ndarray:
        """One block per line, with its level from all draws and its shape from a few."""
        bends, lines = self.respond(plan).curvature().to_numpy(), self.horizon.lines
        few = bends[:, :, :CURVATURE_DRAWS]
        few = few / few.sum(axis=2, keepdims=True).clip(1e-300) * bends.mean(axis=2, keepdims=True)
        blocks = []
        for c, cover, price in zip(lines.channel, lines.cover, self.prices.T, strict=True):
            weights = cover[cover > 0] ** 2 @ few[c, cover > 0].reshape((cover > 0).sum(), -1)
            footprint = self._footprints[c] / price
            blocks.append(weights * footprint.T @ footprint)
        return np.array(blocks)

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
    first = len(model.data.sales)
    acting = model.acting(draws, slice(first + span.gap, first + len(span.future)))
    return Market(span, acting, baseline, prices)

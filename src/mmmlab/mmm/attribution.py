"""What each channel brought in the fitted periods."""

import numpy as np
import pandas as pd
import xarray as xr

from mmmlab import periods, stan
from mmmlab.mmm import response
from mmmlab.mmm.model import Model


def attribute(model: Model) -> xr.Dataset:
    """One pass over all draws, from which every table of returns and sales follows.

    `roi` and `marginal` (draw, channel) are the return on spend, and on a little more of it.
    `brought` (channel, date) is the mean of the sales that would be lost without a channel, and
    `expected` (date) is the mean of sales.
    """
    lost, extra, brought, expected = [], [], [], []
    for draws in model.batches():
        sales = model.sales(draws)
        without, rise = sales.by_channel()
        lost.append(without.sum(["region", "date"], skipna=False))
        extra.append(rise.sum(["region", "date"], skipna=False))
        brought.append(without.sum(["region", "draw"], skipna=False).variable)
        expected.append(sales.expected.sum(["region", "draw"], skipna=False).variable)
    spent = xr.DataArray(np.where(model.active, model.data.spend.sum(), np.nan), dims="channel")
    worth, count = model.data.value or 1, model.fit.diverging.size
    found = {
        "roi": (xr.concat(lost, "draw") * worth / spent).transpose("draw", "channel"),
        "marginal": (xr.concat(extra, "draw") * worth / spent).transpose("draw", "channel"),
        "brought": sum(brought) / count,
        "expected": sum(expected) / count,
    }
    return xr.Dataset(found, {"channel": model.data.channels, "date": model.data.dates})


def returns(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """Draws × channels of the return on spend, and of the return on a little more of it."""
    found = attribute(model)
    return found["roi"].to_numpy(), found["marginal"].to_numpy()


def media_share(model: Model, roi: np.ndarray) -> np.ndarray:
    """Draws of the share of sales that the channels brought together."""
    data = model.data
    brought = np.asarray(roi)[:, model.active] @ data.spend.sum().to_numpy()[model.active]
    return brought / (data.sales.sum() * (data.value or 1))


def decomposition(model: Model, found: xr.Dataset) -> pd.DataFrame:
    """Sales by period from the baseline, each channel and the rest; rows sum to actual sales.

    `found` is from `attribute`, so a channel's part is its return times its spend.
    """
    parts = pd.DataFrame(found["brought"].to_numpy().T, model.data.dates, model.data.channels)
    parts.insert(0, "(baseline)", found["expected"].to_numpy() - parts.sum(axis=1))
    parts["(unexplained)"] = model.data.sales - found["expected"].to_numpy()
    return parts


def steady_response(model: Model, draws: np.ndarray, levels: xr.DataArray) -> xr.DataArray:
    """Sales that one channel adds in an average period, at each of its steady `levels` of spend.

    `levels` has the dimensions (level, channel), and its first level is zero. The other channels
    stay at their mean spend.
    """
    parameters, usual = model.parameters.isel(draw=draws), model.data.spend.mean().to_numpy()
    baseline = model.baseline(draws).mean("date", keepdims=True)
    curves = []
    for channel, amounts in enumerate(levels.transpose("channel", "level").to_numpy()):
        # Levels do not affect each other, just as regions do not.
        spend = np.tile(usual, (parameters.sizes["lag"], len(amounts), 1))
        spend[..., channel] = amounts
        sales = response.sales(parameters, baseline, xr.DataArray(spend, dims=response.SPEND))
        curve = sales.expected.isel(date=0).rename(region="level")
        curves.append(curve - curve.isel(level=0))
    return xr.concat(curves, "channel")


def estimates(model: Model, roi: np.ndarray) -> pd.DataFrame:
    """The rows of `estimates.csv`."""
    found, weeks = model.parameters, periods.DAYS[model.data.frequency] / 7
    values = {"roi": np.asarray(roi), "effect": np.where(model.active, found["effect"], np.nan)}
    for kind in ["half_life", "saturation", "peak", "shape"]:
        values[kind] = np.where(model.uses(kind), found[kind], np.nan)
    values["decay"] = 0.5 ** (weeks / values["half_life"])
    values |= {name: found[name].to_numpy() for name in ["power", "autocorrelation", "noise_sd"]}
    chains = model.fit.diverging.shape
    chained = {name: x.reshape(*chains, *x.shape[1:]) for name, x in values.items()}
    named = stan.by_channel(chained, model.data.channels)
    return stan.summarise({name: x for name, x in named.items() if not np.isnan(x).any()})

"""What each channel brought in the fitted periods."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from mmmlab import periods, stan
from mmmlab.mmm import response
from mmmlab.mmm.model import Model
from mmmlab.mmm.sources import Sources

PATH_DRAWS = 1000


def _total(values: xr.DataArray, *dims: str) -> xr.DataArray:
    return values.sum(dims, skipna=False)


def attribute(model: Model, sources: Sources | None = None) -> xr.Dataset:
    """One pass over all draws, from which every table of returns and sales follows.

    `roi` and `marginal` (draw, channel) are the return on spend, and on a little more of it.
    Organic media have theirs for each of their own units. `regional_roi` and `regional_marginal`
    are the same by region. `brought` (channel, date) is the mean of the sales that would be lost
    without a channel, and `expected` (date) is the mean of sales. With `sources` there is also
    `sold` (draw, source, span).
    """
    lost, extra, brought, expected, sold = [], [], [], [], []
    for draws in model.batches():
        sales = model.sales(draws)
        without, rise = sales.by_channel()
        national = _total(without, "region")
        lost.append(_total(without, "date"))
        extra.append(_total(rise, "date"))
        brought.append(_total(national, "draw").variable)
        expected.append(_total(sales.expected, "region", "draw").variable)
        if sources:
            sold.append(sources.of(draws, sales, national))
    data, count = model.data, model.fit.diverging.size
    is_organic = data.spend.columns.isin(data.organic)
    amounts = np.where(is_organic, data.past("spend"), data.past("money")).sum(axis=0)
    spent = xr.DataArray(amounts / (data.value or 1), dims=("region", "channel"))
    found: dict[str, Any] = {"brought": sum(brought) / count, "expected": sum(expected) / count}
    for name, parts in {"roi": lost, "marginal": extra}.items():
        each = xr.concat(parts, "draw").transpose("draw", "region", "channel")
        found[name] = _total(each, "region") / spent.sum("region").where(model.active)
        found[f"regional_{name}"] = each / spent.where(spent > 0)
    if sources:
        found["sold"] = xr.concat(sold, "draw")
    return xr.Dataset(found, {"channel": data.channels, "date": data.dates})


def returns(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """Draws × channels of the return on spend, and of the return on a little more of it."""
    found = attribute(model)
    return found["roi"].to_numpy(), found["marginal"].to_numpy()


def media_share(model: Model, roi: np.ndarray) -> np.ndarray:
    """Draws of the share of sales that the paid channels brought together."""
    data = model.data
    brought = np.nan_to_num(roi) @ data.money.sum().to_numpy()
    return brought / (data.recorded.mean() * len(data.sales) * (data.value or 1))


def decomposition(model: Model, found: xr.Dataset) -> pd.DataFrame:
    """Sales by period from the baseline, each channel and the rest; rows sum to actual sales.

    `found` is from `attribute`, so a channel's part is its return times its spend.
    """
    parts = pd.DataFrame(found["brought"].to_numpy().T, model.data.dates, model.data.channels)
    parts.insert(0, "(baseline)", found["expected"].to_numpy() - parts.sum(axis=1))
    parts["(unexplained)"] = model.data.recorded - found["expected"].to_numpy()
    return parts


def over_time(model: Model, found: xr.Dataset) -> xr.DataArray:
    """(draw, channel, date) for drifting channels: the return, had the effect always been so."""
    draws = model.spaced(PATH_DRAWS)
    path = model.path(draws, slice(0, len(model.data.sales)))
    weights = found["brought"] / path.mean("draw")
    usual = (path * weights).sum("date") / weights.sum("date")
    scaled = found["roi"].isel(draw=draws) * path / usual
    scaled = scaled.assign_coords(date=found["date"])
    return scaled.sel(channel=[x for x in model.design.drifting if x in model.data.paid])


def steady_response(model: Model, draws: np.ndarray, levels: xr.DataArray) -> xr.DataArray:
    """Sales that one channel adds in an average period, at each of its steady `levels` of spend.

    `levels` has the dimensions (level, channel), and its first level is zero. The other channels
    stay at their mean spend. An effect that drifts is taken as it was in the last period.
    """
    parameters, usual = model.parameters.isel(draw=draws), model.data.spend.mean().to_numpy()
    size, count = xr.DataArray(model.data.population, dims="region"), len(model.data.sales)
    baseline = model.baseline(draws).mean("date").dot(size)
    if model.design.drifting:
        latest = model.path(draws, slice(count - 1, count)).isel(date=0)
        parameters["effect"] = parameters["effect"] * latest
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
    values["roi"] = np.where(model.data.spend.columns.isin(model.data.organic), np.nan, roi)
    varied = model.design.regional.varied if model.design.regional else ()
    for kind, names in {"drift_sd": model.design.drifting, "regional_sd": varied}.items():
        values[kind] = np.exp(
            model.by_channel(f"log_{kind}", found["channel"].isin(names).data, np.nan)
        )
    values["decay"] = 0.5 ** (weeks / values["half_life"])
    values |= {name: found[name].to_numpy() for name in ["power", "autocorrelation", "noise_sd"]}
    chains = model.fit.diverging.shape
    chained = {name: x.reshape(*chains, *x.shape[1:]) for name, x in values.items()}
    named = stan.by_channel(chained, model.data.channels)
    return stan.summarise({name: x for name, x in named.items() if not np.isnan(x).any()})

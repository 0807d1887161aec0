"""Sales after the fitted periods: default controls and spend, forecasts, and the hold-out."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from mmmlab import periods
from mmmlab.errors import InputError
from mmmlab.mmm import design, response
from mmmlab.mmm.history import Data
from mmmlab.mmm.model import Model

FORECAST_DRAWS = 2000
RARE = 0.05  # a control that is on in no larger share of periods is an event


def last_year(data: Data, table: pd.DataFrame, count: int) -> pd.DataFrame:
    """The latest year, repeated over the next `count` periods; with no full year, the mean."""
    year, dates = (
        periods.YEAR[data.frequency],
        periods.following(data.dates[-1], count, data.frequency),
    )
    if len(table) < year:
        return pd.DataFrame(np.tile(table.mean(), (count, 1)), dates, table.columns)
    return table.iloc[np.arange(count) % year - year].set_axis(dates)


def _filled(future_rows: pd.DataFrame, default: pd.DataFrame) -> pd.DataFrame:
    given = future_rows.iloc[: len(default)].astype(float)
    return given.set_axis(default.index[: len(given)]).reindex_like(default).fillna(default)


def _one_off(values: np.ndarray, year: int) -> bool:
    """Whether a control is a rare event whose latest occurrences do not repeat a year before."""
    on = np.flatnonzero(values)
    slack = max(1, year // 52)
    repeats = [np.abs(each - year - on).min() <= slack for each in on[on >= len(values) - year]]
    return len(on) <= max(1, RARE * len(values)) and 2 * sum(repeats) <= len(repeats)


def future_controls(data: Data, count: int) -> pd.DataFrame:
    """The file's future rows, and elsewhere last year's values with one-off events off."""
    default = last_year(data, data.controls, count)
    for name, values in data.controls.items():
        if _one_off(values.to_numpy(), periods.YEAR[data.frequency]):
            default[name] = 0.0
        elif values.is_monotonic_increasing or values.is_monotonic_decreasing:
            default[name] = values.iloc[-1]  # a lasting change is not undone
    return _filled(data.future_controls, default)


def planned_periods(data: Data) -> int:
    """The future rows up to the last that has any spend filled in."""
    return len(np.trim_zeros(data.future_spend.notna().any(axis=1).to_numpy(), "b"))


def has_bookings(data: Data) -> bool:
    """Whether the future rows are single bookings among blanks, and not a whole plan."""
    blank = data.future_spend.iloc[: planned_periods(data)].isna()
    # A whole plan may leave out a channel that has not run for a year.
    is_left_out = blank.all() & ~data.spend.iloc[-periods.YEAR[data.frequency] :].any()
    return bool((blank.any() & ~is_left_out).any())


def future_spend(data: Data, count: int) -> pd.DataFrame:
    """The spend in the file's future rows, and last year's wherever they give none."""
    return _filled(data.future_spend, last_year(data, data.spend, count))


def by_region(data: Data, table: pd.DataFrame) -> np.ndarray:
    """Period × region × column, from a table with the columns of `Data.by_region`."""
    regions = len(data.population)
    return (
        table.to_numpy(float).reshape(len(table), table.shape[1] // regions, regions).swapaxes(1, 2)
    )


def later_spend(data: Data, count: int) -> np.ndarray:
    """`future_spend` as period × region × channel."""
    return by_region(data, future_spend(data.by_region(), count))


def _lingering(model: Model, draws: np.ndarray, count: int) -> xr.DataArray:
    """What is left, in each of the next periods, of the last residual that was seen."""
    data, last = model.data, np.flatnonzero(model.data.observed)[-1]
    fitted = model.sales(draws, slice(last, last + 1)).transformed.isel(date=0)
    sales, observed = (xr.DataArray(x[last], dims="region") for x in model.design.cell_sales(data))
    power, rho = (model.parameters[x].isel(draw=draws) for x in ["power", "autocorrelation"])
    residual = (sales**power - 1) / power - fitted
    ahead = xr.DataArray(np.arange(count) + len(data.sales) - last, dims="date")
    if (regional := model.design.regional) is None:
        return residual * rho**ahead
    weights = observed * xr.DataArray(list(regional.precision), dims="region")
    national = (residual * weights).sum("region") / weights.sum()
    return national * rho**ahead + observed * (residual - national) * regional.rho**ahead


def baseline(model: Model, draws: np.ndarray, count: int) -> xr.DataArray:
    """The Box-Cox baseline in the next `count` periods, the last residual fading through it."""
    data, past = model.data, len(model.data.sales)
    if count > model.design.horizon:
        raise InputError(
            f"The fit reaches {design.HORIZON_WEEKS} weeks past its data, and no further."
        )
    later = future_controls(data.by_region(), count)
    controls = np.concatenate([data.past("controls"), by_region(data, later)])
    national = pd.DataFrame(data.population @ controls, data.dates.append(later.index))
    columns = model.design.columns(data, national, later_spend(data, count).sum(axis=1))
    level = model.baseline(draws, slice(past, past + count), (columns, controls))
    return level + _lingering(model, draws, count)


def _series(rng: np.random.Generator, rho: Any, shape: tuple, from_zero: bool) -> np.ndarray:
    """AR(1) noise with an sd of 1, from zero where the residual before it is already known."""
    noise = rng.normal(size=(shape[0] + 1, *shape[1:]))
    if from_zero:
        noise[0] = 0
    for date in range(1, len(noise)):
        noise[date] = rho * noise[date - 1] + np.sqrt(1 - rho**2) * noise[date]
    return noise[1:]


def noise(
    model: Model, draws: np.ndarray, count: int, rng: np.random.Generator, from_zero: bool
) -> xr.DataArray:
    """National shocks, plus each region's own noise less the regions' mean."""
    rho, sd = (model.parameters[x].to_numpy()[draws] for x in ["autocorrelation", "noise_sd"])
    found = xr.DataArray(
        sd * _series(rng, rho, (count, len(draws)), from_zero), dims=("date", "draw")
    )
    if regional := model.design.regional:
        own_sd, precision = model.regional_noise(draws).to_numpy(), np.array(regional.precision)
        own = own_sd * _series(rng, regional.rho, (count, *own_sd.shape), from_zero)
        own -= own @ precision[:, None] / precision.sum()
        return found + xr.DataArray(own, dims=("date", "draw", "region"))
    return found


def replicate(model: Model, draws: np.ndarray, seed: int = 1) -> xr.DataArray:
    """National sales in the fitted periods, noise included: (draw, date)."""
    rng, count, replicated = np.random.default_rng(seed), len(model.data.sales), []
    for batch in model.batches(draws):
        sales = model.sales(batch).with_noise(noise(model, batch, count, rng, from_zero=False))
        replicated.append(sales.sum("region", skipna=False))
    return xr.concat(replicated, "draw")


def simulate(model: Model, count: int, seed: int = 1) -> xr.DataArray:
    """National sales in the next `count` periods, noise included: (draw, date)."""
    data, past = model.data, len(model.data.sales)
    draws = model.spaced(FORECAST_DRAWS // min(len(data.population), 2))
    spend = model.spend(later_spend(data, count)).isel(date=slice(past, None))
    acting = model.acting(draws, slice(past, past + count))
    sales = response.sales(acting, baseline(model, draws, count), spend)
    rng = np.random.default_rng(seed)
    return sales.with_noise(noise(model, draws, count, rng, from_zero=True)).sum("region")


def predict(model: Model, count: int, seed: int = 1) -> pd.DataFrame:
    """The mean and the 90% interval of sales in the next `count` periods."""
    data, total = model.data, simulate(model, count, seed)
    low, high = total.quantile([0.05, 0.95], "draw")
    dates = periods.following(data.dates[-1], count, data.frequency).rename("date")
    return pd.DataFrame({"mean": total.mean("draw"), "low": low, "high": high}, dates)


def error(actual: pd.Series, predicted: pd.Series) -> float:
    """Total absolute error as a share of total sales, which zero sales cannot break."""
    return float((actual - predicted).abs().sum() / max(actual.sum(), 1e-300))

"""Sales after the fitted periods: default controls and spend, forecasts, and the hold-out."""

import numpy as np
import pandas as pd
import xarray as xr

from mmmlab import periods
from mmmlab.errors import InputError
from mmmlab.mmm import design, response
from mmmlab.mmm.data import Data
from mmmlab.mmm.model import Model

FORECAST_DRAWS = 2000
RARE = 0.05  # a control that is on in no larger share of periods is an event
YEAR = {"day": 364, "week": 52, "month": 12}  # periods back to the same one a year ago


def last_year(data: Data, table: pd.DataFrame, count: int) -> pd.DataFrame:
    """The latest year, repeated over the next `count` periods; with no full year, the mean."""
    year, dates = YEAR[data.frequency], periods.following(data.dates[-1], count, data.frequency)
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
        if _one_off(values.to_numpy(), YEAR[data.frequency]):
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
    is_left_out = blank.all() & ~data.spend.iloc[-YEAR[data.frequency] :].any()
    return bool((blank.any() & ~is_left_out).any())


def future_spend(data: Data, count: int) -> pd.DataFrame:
    """The spend in the file's future rows, and last year's wherever they give none."""
    return _filled(data.future_spend, last_year(data, data.spend, count))


def baseline(model: Model, draws: np.ndarray, count: int) -> xr.DataArray:
    """The Box-Cox baseline in the next `count` periods, the last residual fading through it."""
    data, parameters = model.data, model.parameters.isel(draw=draws)
    if count > model.design.horizon:
        raise InputError(
            f"The fit reaches {design.HORIZON_WEEKS} weeks past its data, and no further."
        )
    controls = pd.concat([data.controls, future_controls(data, count)])
    columns = model.design.columns(data, pd.DatetimeIndex(controls.index), controls)
    from_last = model.fit["weights"][draws] @ columns[len(data.sales) - 1 :].T
    level = response.national(from_last, "draw", "date")
    recent = model.spend().isel(date=slice(-parameters.sizes["lag"], None))
    fitted = response.sales(parameters, level.isel(date=[0]), recent).transformed.isel(date=0)
    power, ahead = parameters["power"], xr.DataArray(np.arange(1, count + 1), dims="date")
    residual = (model.design.ordinary_sales(data)[-1] ** power - 1) / power - fitted
    return level.isel(date=slice(1, None)) + residual * parameters["autocorrelation"] ** ahead


def _noise(
    parameters: xr.Dataset, count: int, rng: np.random.Generator, from_zero: bool
) -> xr.DataArray:
    """AR(1) noise, which starts from zero where the residual before it is already known."""
    rho = parameters["autocorrelation"].to_numpy()
    noise = rng.normal(size=(count + 1, len(rho)))
    if from_zero:
        noise[0] = 0
    for date in range(1, count + 1):
        noise[date] = rho * noise[date - 1] + np.sqrt(1 - rho**2) * noise[date]
    return response.national(noise[1:] * parameters["noise_sd"].to_numpy(), "date", "draw")


def replicate(model: Model, draws: np.ndarray, seed: int = 1) -> xr.DataArray:
    """National sales in the fitted periods, noise included: (draw, date)."""
    rng, count, replicated = np.random.default_rng(seed), len(model.data.sales), []
    for batch in model.batches(draws):
        noise = _noise(model.parameters.isel(draw=batch), count, rng, from_zero=False)
        replicated.append(model.sales(batch).with_noise(noise).sum("region", skipna=False))
    return xr.concat(replicated, "draw")


def predict(model: Model, count: int, seed: int = 1) -> pd.DataFrame:
    """The mean and the 90% interval of sales in the next `count` periods."""
    data, draws = model.data, model.spaced(FORECAST_DRAWS)
    parameters, planned = model.parameters.isel(draw=draws), future_spend(data, count)
    spend = model.spend(planned).isel(date=slice(len(data.sales), None))
    noise = _noise(parameters, count, np.random.default_rng(seed), from_zero=True)
    sales = response.sales(parameters, baseline(model, draws, count), spend).with_noise(noise)
    total = sales.sum("region")
    low, high = total.quantile([0.05, 0.95], "draw")
    table = {"mean": total.mean("draw"), "low": low, "high": high}
    return pd.DataFrame(table, planned.index.rename("date"))


def error(actual: pd.Series, predicted: pd.Series) -> float:
    """Total absolute error as a share of total sales, which zero sales cannot break."""
    return float((actual - predicted).abs().sum() / max(actual.sum(), 1e-300))

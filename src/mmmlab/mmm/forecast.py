"""Sales after the fitted periods: default controls and spend, forecasts, and the hold-out."""

import numpy as np
import pandas as pd

from mmmlab import periods
from mmmlab.errors import InputError
from mmmlab.mmm import attribution, design
from mmmlab.mmm.data import Data
from mmmlab.mmm.model import Model

YEAR = {"day": 364, "week": 52, "month": 12}  # periods back to the same one a year ago


def last_year(data: Data, table: pd.DataFrame, count: int) -> pd.DataFrame:
    """The latest year, repeated over the next `count` periods; with no full year, the mean."""
    year, dates = YEAR[data.frequency], periods.following(data.dates[-1], count, data.frequency)
    if len(table) < year:
        return pd.DataFrame(np.tile(table.mean(), (count, 1)), dates, table.columns)
    return table.iloc[np.arange(count) % year - year].set_axis(dates)


def _one_off(values: np.ndarray, year: int) -> bool:
    """Whether a control is a rare event whose latest occurrences do not repeat a year before."""
    on = np.flatnonzero(values)
    slack = max(1, year // 52)
    repeats = [np.abs(each - year - on).min() <= slack for each in on[on >= len(values) - year]]
    return len(on) <= max(1, 0.05 * len(values)) and 2 * sum(repeats) <= len(repeats)


def future_controls(data: Data, count: int) -> pd.DataFrame:
    """The file's future rows, and elsewhere last year's values with one-off events off."""
    default = last_year(data, data.controls, count)
    for name, values in data.controls.items():
        if _one_off(values.to_numpy(), YEAR[data.frequency]):
            default[name] = 0.0
        elif values.is_monotonic_increasing or values.is_monotonic_decreasing:
            default[name] = values.iloc[-1]  # a lasting change is not undone
    given = data.future_controls.iloc[:count]
    return given.set_axis(default.index[: len(given)]).reindex_like(default).fillna(default)


def planned_periods(data: Data) -> int:
    return len(np.trim_zeros(data.future_spend.notna().any(axis=1).to_numpy(), "b"))


def future_spend(data: Data, count: int) -> pd.DataFrame:
    """The file's future rows up to the last with any spend filled in, and then last year's."""
    default = last_year(data, data.spend, count).astype(float)
    given = data.future_spend.iloc[: min(count, planned_periods(data))].fillna(0)
    default.iloc[: len(given)] = given.to_numpy()
    return default


def baseline(model: Model, draws: np.ndarray, count: int) -> np.ndarray:
    """The transformed baseline in the next `count` periods, the last residual fading through it."""
    data = model.data
    if count > model.design.horizon:
        raise InputError(
            f"The fit reaches {design.HORIZON_WEEKS} weeks past its data, and no further."
        )
    controls = pd.concat([data.controls, future_controls(data, count)])
    columns = model.design.columns(data, pd.DatetimeIndex(controls.index), controls)
    past, response = len(data.sales), model.response[draws]
    level = model.fit["weights"][draws] @ columns[past - 1 :].T
    recent = design.with_run_in(data, data.spend.to_numpy())[-design.lags(data.frequency) :]
    fitted = response.transformed(
        level[:, :1], response.channels(response.stock(recent)).sum(axis=0)
    )
    observed = (model.design.ordinary_sales(data)[-1] ** response.power - 1) / response.power
    return level[:, 1:] + (observed - fitted) * model.fit["rho"][draws, None] ** np.arange(
        1, count + 1
    )


def _sales(
    model: Model, draws: np.ndarray, centre: np.ndarray, spread: np.ndarray, seed: int
) -> np.ndarray:
    noise = spread * np.random.default_rng(seed).normal(size=centre.shape)
    return model.design.mean_sales * model.response[draws].link(centre + noise)[0].clip(0)


def replicate(model: Model, seed: int = 1) -> np.ndarray:
    """Draws of sales, noise included, in the fitted periods."""
    draws = model.spaced(300)
    response, level, stock = attribution.history(model, draws)
    centre = response.transformed(level, response.channels(stock).sum(axis=0))
    return _sales(model, draws, centre, response.spread, seed)


def predict(model: Model, count: int, seed: int = 1) -> pd.DataFrame:
    """The mean and the 90% interval of sales in the next `count` periods."""
    data, draws = model.data, model.spaced(2000)
    response, planned = model.response[draws], future_spend(data, count)
    spend = design.with_run_in(data, np.vstack([data.spend, planned]))
    stock = response.stock(spend[len(data.sales) :])
    centre = response.transformed(
        baseline(model, draws, count), response.channels(stock).sum(axis=0)
    )
    unknown = np.sqrt(1 - model.fit["rho"][draws, None] ** (2 * np.arange(1, count + 1)))
    sales = _sales(model, draws, centre, response.spread * unknown, seed)
    low, high = np.quantile(sales, [0.05, 0.95], axis=0)
    table = {"mean": sales.mean(axis=0), "low": low, "high": high}
    return pd.DataFrame(table, planned.index.rename("date"))


def error(actual: pd.Series, predicted: pd.Series) -> float:
    """Total absolute error as a share of total sales, which zero sales cannot break."""
    return float((actual - predicted).abs().sum() / max(actual.sum(), 1e-300))

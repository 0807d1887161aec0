"""What ArviZ needs to criticise a fit: draws from its prior, and each period's likelihood."""

import numpy as np
import pandas as pd
import xarray as xr

from mmmlab import stan
from mmmlab.mmm import inputs, prior_draws
from mmmlab.mmm.model import Model


def prior(model: Model, count: int) -> tuple[Model, np.ndarray]:
    """The model with one chain of draws from its prior, and those draws' returns."""
    data = model.data
    given = inputs.stan_data(data, model.design, model.priors[model.active], [])
    drawn = prior_draws.draw(np.random.default_rng(0), given, count)
    chain = stan.Fit(
        {name: x[None] for name, x in drawn.items()}, np.zeros((1, count), bool), (), ()
    )
    roi = np.full((count, len(model.active)), np.nan)
    worth = model.design.mean_sales * (data.value or 1)
    roi[:, model.active] = drawn["share"] * worth / data.spend.mean().to_numpy()[model.active]
    return Model(data, model.design, model.priors, chain), roi


def _log_likelihood(model: Model, draws: np.ndarray) -> np.ndarray:
    power, rho = (model.fit[name][draws, None] for name in ["power", "rho"])
    sales = model.design.ordinary_sales(model.data)
    centre = model.sales(draws).transformed.isel(region=0).to_numpy()
    residual = (sales**power - 1) / power - centre

    # AR(1) noise, given all its other values, depends on its two neighbours alone.
    neighbours = np.pad(residual[:, 1:], [(0, 0), (0, 1)]) + np.pad(
        residual[:, :-1], [(0, 0), (1, 0)]
    )
    precision = np.ones_like(residual)
    precision[:, 1:-1] += rho**2
    surprise = residual - rho * neighbours / precision
    variance = np.exp(2 * model.fit["log_noise_sd"][draws, None]) / precision

    # A period that was set aside has a weight of its own, which no other period can inform.
    odd = model.data.dates.get_indexer(pd.DatetimeIndex(model.design.calendar.outliers))
    priors = model.design.fixed_variances(model.data)
    own = slice(len(priors) - len(odd), len(priors))
    surprise[:, odd] += model.fit["weights"][draws, own]
    variance[:, odd] += priors[own]

    jacobian = (power - 1) * np.log(sales) - np.log(model.design.mean_sales)
    return jacobian - 0.5 * (surprise**2 / variance + np.log(2 * np.pi * variance))


def log_likelihood(model: Model, draws: np.ndarray) -> xr.DataArray:
    """The log density of each period's sales given all the others: (draw, date).

    That is what leave-one-out needs when the noise lingers. It is in the unit of sales, so fits
    with different Box-Cox powers can be compared.
    """
    batches = [_log_likelihood(model, batch) for batch in model.batches(draws)]
    return xr.DataArray(np.vstack(batches), dims=("draw", "date"))

"""What ArviZ needs to criticise a fit: draws from its prior, and each period's likelihood."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from mmmlab import stan
from mmmlab.mmm import design, fast_inputs, prior_draws
from mmmlab.mmm.model import Model


def prior(model: Model, count: int) -> tuple[Model, np.ndarray]:
    """The model with one chain of draws from its prior, and those draws' returns."""
    data = model.data
    given = fast_inputs.stan_data(data, model.design, model.priors[model.active], [])
    drawn = prior_draws.draw(np.random.default_rng(0), given, count)
    if model.design.regional:  # the prior leaves regions' levels free, so these are the country's
        shape = count, *model.fit["regional_weights"].shape[1:]
        drawn["regional_weights"] = np.zeros(shape, "f4")
    chain = stan.Fit(
        {name: x[None] for name, x in drawn.items()}, np.zeros((1, count), bool), (), ()
    )
    roi = np.full((count, len(model.active)), np.nan)
    costs = design.spend_shares(data, model.design.mean_sales)
    roi[:, model.active] = drawn["share"] / costs[model.active]
    return Model(data, model.design, model.priors, chain), roi


def _log_likelihood(model: Model, draws: np.ndarray) -> np.ndarray:
    data, seen = model.data, model.data.observed
    power, rho = (model.fit[name][draws, None] for name in ["power", "rho"])
    cells, observed = (x[seen] for x in model.design.cell_sales(data))
    weights = observed * np.array(model.design.regional.precision if model.design.regional else 1)
    weights = weights / weights.sum(axis=1, keepdims=True)
    centre = model.sales(draws).transformed.transpose("draw", "date", "region").to_numpy()[:, seen]
    residual = ((special.boxcox(cells, power[..., None]) - centre) * weights).sum(axis=2)

    # AR(1) noise, given all its other values, depends on its two neighbours alone.
    link = np.pad(rho ** np.diff(np.flatnonzero(seen)), [(0, 0), (1, 1)])
    firm = (1 - rho**2) / (1 - link**2)  # the precision of each step, for unit innovations
    padded = np.pad(residual, [(0, 0), (1, 1)])
    precision = firm[:, :-1] + (firm * link**2)[:, 1:]
    neighbours = (firm * link)[:, :-1] * padded[:, :-2] + (firm * link)[:, 1:] * padded[:, 2:]
    surprise = residual - neighbours / precision
    variance = np.exp(2 * model.fit["log_noise_sd"][draws, None]) / precision

    # A period that was set aside has a weight of its own, which no other period can inform.
    odd = data.dates[seen].get_indexer(pd.DatetimeIndex(model.design.calendar.outliers))
    own = np.flatnonzero(model.kinds == "outlier")
    surprise[:, odd] += model.fit["weights"][draws][:, own]
    variance[:, odd] += model.design.fixed_variances(data)[own]

    sales = model.design.ordinary_sales(data)[seen]
    jacobian = (power - 1) * np.log(sales) - np.log(model.design.mean_sales)
    return jacobian - 0.5 * (surprise**2 / variance + np.log(2 * np.pi * variance))


def log_likelihood(model: Model, draws: np.ndarray) -> xr.DataArray:
    """The log density of each fitted period's sales given all the others: (draw, date).

    That is what leave-one-out needs when the noise lingers. It is in the unit of sales, so fits
    with different Box-Cox powers can be compared. With regions, it is that of their weighted mean.
    """
    batches = [_log_likelihood(model, batch) for batch in model.batches(draws)]
    return xr.DataArray(np.vstack(batches), dims=("draw", "date"))

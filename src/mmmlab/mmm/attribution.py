"""What each channel brought in the fitted periods."""

import numpy as np
import pandas as pd

from mmmlab import periods, stan
from mmmlab.mmm import design
from mmmlab.mmm.model import Model
from mmmlab.mmm.response import Response

CELLS = 500_000  # draws × periods × channels held in memory at once


def history(model: Model, draws: np.ndarray) -> tuple[Response, np.ndarray, np.ndarray]:
    """For some draws: the response, the transformed baseline, and the carried-over spend."""
    data, response = model.data, model.response[draws]
    columns = model.design.columns(data, data.dates, data.controls)
    stock = response.stock(design.with_run_in(data, data.spend.to_numpy()))
    return response, model.fit["weights"][draws] @ columns.T, stock


def _batches(model: Model, draws: np.ndarray) -> list[np.ndarray]:
    return np.array_split(draws, -(-len(draws) * model.data.spend.size // CELLS))


def returns(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """Draws × channels of the return on spend, and of the return on a little more of it."""
    lost, extra = [], []
    for draws in _batches(model, np.arange(model.fit.diverging.size)):
        response, baseline, stock = history(model, draws)
        each = response.channels(stock)
        media = each.sum(axis=0)
        sales, slope = response.link(response.transformed(baseline, media))
        without = response.link(response.transformed(baseline, media - each))[0]
        # Noise raises mean sales by the same factor with and without a channel.
        noise = response.expected(baseline, media)[0].sum(axis=1) / sales.sum(axis=1)
        lost.append((sales - without).sum(axis=2) * noise)
        slope = slope / (1 + response.bend * media)
        extra.append((slope * response.slopes(stock) * stock).sum(axis=2) * noise)
    spent = np.where(model.active, model.data.spend.sum(), np.nan)
    per_unit = model.design.mean_sales * (model.data.value or 1) / spent
    return np.hstack(lost).T * per_unit, np.hstack(extra).T * per_unit


def decomposition(model: Model) -> pd.DataFrame:
    """Mean sales by period from the baseline, each channel and the rest; rows sum to sales."""
    total, chosen = np.zeros((len(model.active) + 1, len(model.data.sales))), model.spaced(500)
    for draws in _batches(model, chosen):
        response, baseline, stock = history(model, draws)
        each = response.channels(stock)
        media = each.sum(axis=0)
        base, sales = (
            response.expected(baseline, 0 * media)[0],
            response.expected(baseline, media)[0],
        )
        shares = each / np.maximum(media, 1e-300)
        total += np.concatenate([base[None], shares * (sales - base)]).sum(axis=1)
    parts = pd.DataFrame(total.T * model.design.mean_sales / len(chosen), model.data.dates)
    parts[len(total)] = model.data.sales - parts.sum(axis=1)
    return parts.set_axis(["(baseline)", *model.data.channels, "(unexplained)"], axis=1)


def estimates(model: Model, roi: np.ndarray) -> pd.DataFrame:
    """The rows of `estimates.csv`."""
    fit, weeks = model.fit, periods.DAYS[model.data.frequency] / 7
    values = {
        "roi": roi,
        **{n: model.per_channel(n) for n in ["effect", "half_life", "saturation", "peak", "shape"]},
    }
    values["decay"] = 0.5 ** (weeks / values["half_life"])
    values |= {
        "power": fit["power"],
        "autocorrelation": fit["rho"],
        "noise_sd": model.response.spread[:, 0],
    }
    chained = {name: x.reshape(*fit.diverging.shape, *x.shape[1:]) for name, x in values.items()}
    named = stan.by_channel(chained, model.data.channels)
    return stan.summarise({name: x for name, x in named.items() if not np.isnan(x).any()})

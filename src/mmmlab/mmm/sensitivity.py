"""How much of each return is the prior's.

Stretch a prior by 1%, and the posterior mean of a return moves by some share of 1%: all of it if
the data say nothing, and none if they settle the matter. That share needs no refit. It is the
posterior covariance of the return with the derivative of the log prior.
"""

import numpy as np
import pandas as pd

from mmmlab.mmm import design, priors
from mmmlab.mmm.model import Model

INFORMED = 0.3  # below this, doubling a prior moves the return by under a quarter
SILENT = 0.7  # above this, doubling a prior moves it by over 60%


def _lognormal(log_values: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """The derivative of a lognormal prior's log density in the log of its scale."""
    return (log_values - prior[0]) / prior[1] ** 2


def _derivatives(model: Model) -> list[np.ndarray]:
    """Draws × active channels, for each prior that could be stretched."""
    data, beliefs, share = model.data, model.priors[model.active], model.fit["share"]
    pooled = beliefs["pooled"].to_numpy()
    roi = share / design.spend_shares(data, model.design.mean_sales)[model.active]

    shape, scale = priors.TYPICAL_RETURN
    relative = roi[:, pooled] / priors.central_returns(beliefs)[pooled].to_numpy()
    total = share[:, pooled].sum(axis=1, keepdims=True)
    cap = priors.CAP_STEEPNESS * (total / priors.SOFT_CAP) ** priors.CAP_STEEPNESS
    alone = np.empty_like(roi)
    alone[:, pooled] = (
        (shape + pooled.sum()) * relative / (scale + relative.sum(axis=1, keepdims=True))
    )
    alone[:, pooled] += cap * share[:, pooled] / total
    alone[:, ~pooled] = _lognormal(
        np.log(roi[:, ~pooled]), priors.lognormal(beliefs[~pooled], "roi")
    )
    together = alone[:, pooled].sum(axis=1, keepdims=True)

    saturation = priors.lognormal(beliefs, "saturation", design.typical_spend(data)[model.active])
    return [alone, together, _lognormal(model.fit["log_saturation"], saturation)]


def to_priors(model: Model, roi: np.ndarray) -> pd.Series:
    """For each channel that spent: its return's largest elasticity to the scale of a prior.

    Those are its own priors on return and saturation, and the one that channels share.
    """
    returns = np.asarray(roi)[:, model.active]
    deviations = returns / returns.mean(axis=0) - 1
    each = [np.abs((deviations * x).mean(axis=0)) for x in _derivatives(model)]
    return pd.Series(np.max(each, axis=0), model.priors.index[model.active])

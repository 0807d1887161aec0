"""The simulation of Jin, Wang, Sun, Chan and Koehler (2017): delayed effects and Hill curves.

Its settings come from secondary notes on the paper. They do not give the spend's own, so those
are set to match the paper's shares of the variance of sales.
"""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from mmmlab import stan
from mmmlab.errors import InputError

LAGS, INTERCEPT, PRICE_EFFECT, NOISE_SD = 13, 4, -0.5, 0.05
TRUTH = pd.DataFrame(
    {
        "decay": [0.6, 0.8, 0.8],
        "delay": [5, 3, 4],
        "saturation": [0.2, 0.2, 0.2],
        "shape": [1, 2, 2],
        "effect": [0.8, 0.6, 0.3],
    },
    pd.Index(["channel 1", "channel 2", "channel 3"], name="channel"),
)
# The paper's figures: shares of the variance, and the bias of each curve at a spend of 1.
SHARES = pd.Series([0.181, 0.194, 0.058, 0.225, 0.129], [*TRUTH.index, "price", "noise"])
BIAS = pd.DataFrame(
    {"2 years": [-0.325, -0.181, -0.253], "60 years": [-0.002, 0.033, 0.104]}, TRUTH.index
)
# Ours. Spend is a yearly wave of height 1, at these phases, plus noise with these sds.
PHASES, SPEND_NOISE = np.array([0, 1.19, 0.91]), np.array([0.91, 0.81, 0.66])
PRICE_SD = 0.132
MAX_YEARS = 100
ATTEMPTS = [(0.95, 1), (0.99, 2), (0.997, 3)]  # Hill curves make this posterior bend


def lag_weights(decay: float, delay: float) -> np.ndarray:
    weights = decay ** ((np.arange(LAGS) - delay) ** 2)
    return weights / weights.sum()


def hill(spend: np.ndarray, saturation: np.ndarray, shape: np.ndarray) -> np.ndarray:
    return spend**shape / (spend**shape + saturation**shape)


def simulate(years: int, seed: int) -> tuple[dict, pd.DataFrame]:
    """The data for stan/delayed_hill.stan, and each part of sales by week."""
    if not 1 <= years <= MAX_YEARS:
        raise InputError(f"`years` must be from 1 to {MAX_YEARS}.")
    rng, weeks = np.random.default_rng(seed), 52 * years
    angle = 2 * np.pi * np.arange(weeks + LAGS - 1)[:, None] / 52
    spend = rng.normal(np.sin(angle + PHASES), SPEND_NOISE)
    first = spend[: 2 * 52]  # sets the scale, so that the shares are the same for any history
    spend = ((spend - first.min(axis=0)) / np.ptp(first, axis=0)).clip(0, 1)
    lagged = sliding_window_view(spend.T, LAGS, axis=1)[..., ::-1]
    parts = pd.DataFrame(index=pd.RangeIndex(1, weeks + 1, name="week"))
    for history, (name, true) in zip(lagged, TRUTH.iterrows(), strict=True):
        stock = history @ lag_weights(true["decay"], true["delay"])
        parts[name] = true["effect"] * hill(stock, true["saturation"], true["shape"])
    price = rng.normal(0, PRICE_SD, weeks)
    parts["price"], parts["noise"] = PRICE_EFFECT * price, rng.normal(0, NOISE_SD, weeks)
    sales = INTERCEPT + parts.sum(axis=1).to_numpy()
    data = {"T": weeks, "C": len(TRUTH), "L": LAGS, "spend": lagged, "price": price, "sales": sales}
    return data, parts


def fit(data: dict, seed: int) -> stan.Fit:
    """The chains start among plausible curves, since a delay has other, far worse, modes."""
    plausible = {"decay": 0.5, "delay": 4.0, "saturation": 0.5, "shape": 2.0, "swing": 0.03}
    start = {name: np.full(data["C"], value) for name, value in plausible.items()}
    return stan.sample("delayed_hill", data, seed, 400, 800, attempts=ATTEMPTS, inits=start)

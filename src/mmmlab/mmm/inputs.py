"""The data block of stan/mmm.stan."""

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from mmmlab import periods
from mmmlab.mmm import design, prefit, priors, response
from mmmlab.mmm.data import Data
from mmmlab.mmm.lift import LiftTest


def _patterns(lags: int, peaks: np.ndarray) -> np.ndarray:
    """A few orthonormal lag patterns from which any curve of lag weights can be mixed.

    Convolving spend with these once makes a gradient's cost independent of the lags.
    """
    half_lives = np.geomspace(0.1, 2 * lags, 60)
    curves = [response.lag_weights(lags, half_lives, peak) for peak in [np.nan, *peaks]]
    _, sizes, patterns = np.linalg.svd(np.vstack(curves), full_matrices=False)
    patterns = patterns[sizes > 1e-5 * sizes[0]]
    return patterns * np.sign(patterns[:, :1])


def _together(responses: np.ndarray, baseline: np.ndarray, pinned: np.ndarray) -> np.ndarray:
    """1 for the pairs in each group of channels whose ups and downs, beyond the baseline, agree."""
    q = prefit.projection(baseline)
    own = responses - responses.mean(axis=0)
    own = np.where(pinned, 0, own - q @ (q.T @ own))
    own /= np.linalg.norm(own, axis=0) + 1e-9
    group = connected_components(own.T @ own > 0.85)[1]
    return (group[:, None] == group).astype(float)


def stan_data(
    data: Data, plan: design.Design, beliefs: pd.DataFrame, tests: list[LiftTest]
) -> dict:
    """For the channels in `beliefs`, which are those that spent anything."""
    active = [data.channels.index(name) for name in beliefs.index]
    typical, lags = design.typical_spend(data), design.lags(data.frequency)
    weeks = periods.DAYS[data.frequency] / 7
    sales, spend = plan.ordinary_sales(data), data.spend.to_numpy()
    peak, shape = priors.lognormal(beliefs, "peak", weeks), priors.lognormal(beliefs, "shape")
    reach = np.exp(peak[0] + np.outer(np.linspace(-3, 3, 13), peak[1]))
    patterns = _patterns(lags, reach.ravel())

    def convolved(spend: np.ndarray) -> np.ndarray:
        return response.lagged(design.with_run_in(data, spend) / typical, lags) @ patterns.T

    untested = []
    for test in tests:
        without = data.spend.assign(**{test.channel: test.without}).to_numpy()
        untested.append(convolved(without)[data.channels.index(test.channel)])

    own_mean, own_sd = priors.lognormal(beliefs, "roi")
    roi = np.where(beliefs["pooled"], priors.central_roi(data), np.exp(own_mean))
    share = roi * spend.mean(axis=0)[active] / (plan.mean_sales * (data.value or 1))
    rough = design.rough_responses(data, weeks=1)[:, active]
    columns, fixed = plan.columns(data, data.dates, data.controls), plan.fixed_variances(data)
    variation = np.sqrt(rough.var(axis=0) / rough.mean(axis=0) ** 2 + 0.01)
    pinned = (own_sd < 0.2) | beliefs.index.isin([test.channel for test in tests])
    together = _together(rough, columns, pinned)
    is_shaped, is_delayed = beliefs["shape_low"].notna(), beliefs["peak_low"].notna()
    return {
        "T": len(sales),
        "log_sales": np.log(sales),
        "lowest": plan.lowest,
        "min_power": 0.998 if plan.additive else 0.001,
        "C": len(active),
        "L": lags,
        "K": len(patterns),
        "patterns": patterns,
        "lagged": convolved(spend)[active],
        "D": is_delayed.sum(),
        "delayed": np.eye(len(active))[:, is_delayed],
        "S": is_shaped.sum(),
        "shaped": (is_shaped * is_shaped.cumsum()).to_numpy(),
        "X": len(fixed),
        "basis": columns,
        "fixed": fixed,
        **plan.basis.stan_data(),
        "E": len(tests),
        "tested": [list(beliefs.index).index(test.channel) + 1 for test in tests],
        "untested": np.array(untested),
        "measured": np.array([test.measured for test in tests], dtype=float),
        "lift": [test.lift / plan.mean_sales for test in tests],
        "lift_sd": [test.sd / plan.mean_sales for test in tests],
        "expected_share": share,
        "pooled": beliefs["pooled"].to_numpy(float),
        "return_sd": own_sd,
        "half_life_prior": priors.lognormal(beliefs, "half_life", weeks),
        "saturation_prior": priors.lognormal(beliefs, "saturation", typical[active]),
        "peak_prior": peak,
        "shape_prior": shape,
        "amplitude_prior": [[np.log(0.6 * sales.std())] * 2, [1, 1]],
        "length_prior": [
            np.log([plan.trend_length, design.CYCLE_LENGTH[0]]),
            [design.TREND_LENGTH_SD, design.CYCLE_LENGTH[1]],
        ],
        "noise_prior": [np.log(0.3 * sales.std()), 1],
        "unit": together @ (share * np.where(pinned, 1, variation)),
        "together": together,
        "first": (together.argmax(axis=1) == np.arange(len(active))).astype(float),
        "pinned": pinned.astype(float),
        "keep_fitted": 0,
    }

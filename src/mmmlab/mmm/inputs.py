"""The data blocks of stan/mmm.stan and, derived from it, of stan/mmm_fast.stan."""

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from mmmlab import periods
from mmmlab.mmm import design, priors, response
from mmmlab.mmm.data import Data
from mmmlab.mmm.lift import LiftTest

# The power's lower bound. The formulas divide by the power, and by one less it.
FREE_POWER, ADDITIVE_POWER = 0.001, 0.998

# These change how quickly the fast program samples, and not its posterior.
PATTERN_ERROR = 1e-5  # of mixed lag weights: far below what any data can tell
SAME_MOVES = 0.85  # a correlation at which the data see little but two channels' total
TIGHT_PRIOR = 0.2  # an sd of the log return that weekly sales seldom improve on
RIDGE = 0.1  # small beside any column, yet enough to solve for columns that repeat each other
TINY = 1e-9  # keeps a constant response from dividing by zero
LEVEL_WEIGHT = 0.01  # as in the program's `spread`: gives a constant response some scale

# The inputs that both programs take in the same form.
SHARED = [
    *["T", "C", "L", "D", "S", "X", "basis", "lowest", "min_power"],
    *["E", "tested", "measured", "lift", "lift_sd"],
    *["half_life_prior", "saturation_prior", "peak_prior", "shape_prior"],
    *["amplitude_prior", "length_prior", "noise_prior"],
]


def _places(chosen: pd.Series) -> np.ndarray:
    """The positions of the chosen channels, counted from 1 as in Stan."""
    return np.flatnonzero(chosen) + 1


def plain_data(
    data: Data, plan: design.Design, beliefs: pd.DataFrame, tests: list[LiftTest]
) -> dict:
    """For stan/mmm.stan, and the channels in `beliefs`, which are those that spent anything."""
    active = [data.channels.index(name) for name in beliefs.index]
    typical, lags = design.typical_spend(data), design.lags(data.frequency)
    weeks = periods.DAYS[data.frequency] / 7
    sales, spend = plan.ordinary_sales(data), data.spend.to_numpy()
    control_sd = np.sqrt(plan.fixed_variances(data))
    is_pooled = beliefs["pooled"]
    # Channels in different units are put into one, in which they share the prior on return.
    units = (priors.central_returns(beliefs) / priors.central_roi(data)).fillna(1).to_numpy()
    is_delayed, is_shaped = beliefs["peak_low"].notna(), beliefs["shape_low"].notna()

    def lagged(spend: np.ndarray) -> np.ndarray:
        return response.lagged(design.with_run_in(data, spend) / typical, lags)

    untested = []
    for test in tests:
        without = data.spend.copy()
        without[test.channel] = test.without
        untested.append(lagged(without.to_numpy())[data.channels.index(test.channel)])

    return {
        "T": len(sales),
        "C": len(active),
        "L": lags,
        "sales": sales,
        "spend": lagged(spend)[active],
        "cost": units * spend.mean(axis=0)[active] / (plan.mean_sales * (data.value or 1)),
        "X": len(control_sd),
        "F": plan.basis.functions,
        "H": 2 * plan.basis.harmonics,
        "basis": plan.columns(data, data.dates, data.controls),
        "control_sd": control_sd,
        "frequency": plan.basis.frequency,
        "lowest": plan.lowest,
        "min_power": ADDITIVE_POWER if plan.additive else FREE_POWER,
        "P": is_pooled.sum(),
        "D": is_delayed.sum(),
        "S": is_shaped.sum(),
        "pooled": _places(is_pooled),
        "own": _places(~is_pooled),
        "delayed": _places(is_delayed),
        "shaped": _places(is_shaped),
        "central_roi": priors.central_roi(data),
        "roi_prior": priors.lognormal(beliefs[~is_pooled], "roi"),
        "half_life_prior": priors.lognormal(beliefs, "half_life", weeks),
        "saturation_prior": priors.lognormal(beliefs, "saturation", typical[active]),
        "peak_prior": priors.lognormal(beliefs, "peak", weeks),
        "shape_prior": priors.lognormal(beliefs, "shape"),
        **plan.scale_priors(data),
        "E": len(tests),
        "tested": np.array([beliefs.index.get_loc(test.channel) + 1 for test in tests], dtype=int),
        "untested": np.reshape(untested, (len(tests), len(sales), lags)),
        "measured": np.array([test.measured for test in tests], dtype=float),
        "lift": [test.lift / plan.mean_sales for test in tests],
        "lift_sd": [test.sd / plan.mean_sales for test in tests],
        "prior_only": 0,
    }


def _patterns(lags: int, peak_prior: np.ndarray) -> np.ndarray:
    """A few orthonormal lag patterns from which any curve of lag weights can be mixed.

    Convolving spend with these once makes a gradient's cost independent of the lags.
    """
    half_lives = np.geomspace(0.1, 2 * lags, 60)  # from no carry-over to nearly level weights
    mean, sd = peak_prior
    peaks = np.exp(mean + np.outer(np.linspace(-3, 3, 13), sd)).ravel()  # across each prior
    curves = [response.lag_weights(lags, half_lives, peak) for peak in [np.nan, *peaks]]
    _, sizes, patterns = np.linalg.svd(np.vstack(curves), full_matrices=False)
    patterns = patterns[sizes > PATTERN_ERROR * sizes[0]]
    return patterns * np.sign(patterns[:, :1])


def _together(responses: np.ndarray, baseline: np.ndarray, pinned: np.ndarray) -> np.ndarray:
    """1 for the pairs in each group of channels whose ups and downs, beyond the baseline, agree."""
    q = np.linalg.qr(np.vstack([baseline, RIDGE * np.eye(baseline.shape[1])]))[0][: len(baseline)]
    own = responses - responses.mean(axis=0)
    own = np.where(pinned, 0, own - q @ (q.T @ own))
    own /= np.linalg.norm(own, axis=0) + TINY
    group = connected_components(own.T @ own > SAME_MOVES)[1]
    return (group[:, None] == group).astype(float)


def _coordinates(plain: dict, rough: np.ndarray, expected_share: np.ndarray) -> dict:
    """The scales and groups in which the fast program samples, from `rough` responses."""
    pinned = np.zeros(plain["C"], dtype=bool)
    pinned[plain["own"] - 1] = plain["roi_prior"][1] < TIGHT_PRIOR
    pinned[plain["tested"] - 1] = True
    together = _together(rough, plain["basis"], pinned)
    variation = np.sqrt(rough.var(axis=0) / rough.mean(axis=0) ** 2 + LEVEL_WEIGHT)
    return {
        "unit": together @ (expected_share * np.where(pinned, 1, variation)),
        "pinned": pinned.astype(float),
        "together": together,
        "first": (together.argmax(axis=1) == np.arange(plain["C"])).astype(float),
    }


def stan_data(
    data: Data, plan: design.Design, beliefs: pd.DataFrame, tests: list[LiftTest]
) -> dict:
    """For stan/mmm_fast.stan: the same problem as `plain_data`, rearranged for speed."""
    plain = plain_data(data, plan, beliefs, tests)
    count, own = plain["C"], plain["own"] - 1
    patterns = _patterns(plain["L"], plain["peak_prior"])

    roi, return_sd = np.full(count, plain["central_roi"]), np.ones(count)
    roi[own], return_sd[own] = np.exp(plain["roi_prior"][0]), plain["roi_prior"][1]
    expected_share = roi * plain["cost"]
    shaped = np.zeros(count, dtype=int)
    shaped[plain["shaped"] - 1] = np.arange(plain["S"]) + 1
    rough = design.rough_responses(data, weeks=1)[:, data.spend.columns.get_indexer(beliefs.index)]
    return {
        **{name: plain[name] for name in SHARED},
        "log_sales": np.log(plain["sales"]),
        "K": len(patterns),
        "patterns": patterns,
        "lagged": plain["spend"] @ patterns.T,
        "untested": plain["untested"] @ patterns.T,
        "delayed": np.eye(count)[:, plain["delayed"] - 1],
        "shaped": shaped,
        "fixed": plain["control_sd"] ** 2,
        **plan.basis.stan_data(),
        "expected_share": expected_share,
        "pooled": beliefs["pooled"].to_numpy(float),
        "return_sd": return_sd,
        **_coordinates(plain, rough, expected_share),
        "keep_fitted": 0,
    }


def start(fast: dict, guess: pd.DataFrame, frequency: str) -> dict:
    """Where the search for the posterior's peak begins, given `stan_data` and `prefit`'s guess."""
    logs, weeks = np.log(guess), np.log(periods.DAYS[frequency] / 7)
    return {
        "raw_effect": np.zeros(fast["C"]),
        # Channels that move as one start with the first one's curve.
        "raw_half_life": fast["first"] * (logs["half_life"].to_numpy() - weeks),
        "raw_saturation": fast["first"] * logs["saturation"].to_numpy(),
        "log_peak": (logs["peak"].to_numpy() - weeks) @ fast["delayed"],
        "log_shape": logs["shape"].to_numpy()[fast["shaped"] > 0],
        "probit_power": 0.0,
        "atanh_rho": 0.0,
        "log_noise_sd": fast["noise_prior"][0],
        "log_amplitude": fast["amplitude_prior"][0],
        "log_length": fast["length_prior"][0],
    }

"""The data block of stan/mmm_fast.stan: the plain programs' data, rearranged for speed."""

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from mmmlab import periods
from mmmlab.mmm import design, drift, inputs, response
from mmmlab.mmm.history import Data
from mmmlab.mmm.lift import LiftTest

# These change how quickly the fast program samples, and not its posterior.
PATTERN_ERROR = 1e-5  # of mixed lag weights: far below what any data can tell
SAME_MOVES = 0.85  # a correlation at which the data see little but two channels' total
TIGHT_PRIOR = 0.2  # an sd of the log return that weekly sales seldom improve on
RIDGE = 0.1  # small beside any column, yet enough to solve for columns that repeat each other
TINY = 1e-9  # keeps a constant response from dividing by zero
LEVEL_WEIGHT = 0.01  # as in the program's `spread`: gives a constant response some scale
OWN_SHARE = 0.5  # of a response's variance: about what the baseline and the others leave to it

PLAIN_ONLY = {"sales", "fitted", "P", "own", "cost", "control_sd", "central_roi", "roi_prior"}


def _patterns(lags: int, peaks: np.ndarray) -> np.ndarray:
    """A few orthonormal lag patterns, from which any curve with one of these peaks can be mixed.

    Convolving spend with these once makes a gradient's cost independent of the lags.
    """
    half_lives = np.geomspace(0.1, 2 * lags, 60)  # from no carry-over to nearly level weights
    curves = [response.lag_weights(lags, half_lives, peak) for peak in peaks]
    _, sizes, patterns = np.linalg.svd(np.vstack(curves), full_matrices=False)
    patterns = patterns[sizes > PATTERN_ERROR * sizes[0]]
    return patterns * np.sign(patterns[:, :1])


def _all_patterns(given: dict) -> dict:
    """One set for all geometric curves, and one for each delayed channel, across its prior."""
    peaks = [np.exp(mean + sd * np.linspace(-4, 4, 17)) for mean, sd in given["peak_prior"].T]
    sets = [_patterns(given["L"], each) for each in [np.array([np.nan]), *peaks]]
    own, widths = np.zeros(given["C"], dtype=int), np.array([len(each) for each in sets])
    own[given["delayed"] - 1] = np.arange(given["D"]) + 1
    first = (widths.cumsum() - widths + 1)[own]
    stacked = np.vstack(sets)
    return {"K": len(stacked), "patterns": stacked, "first_pattern": first, "widths": widths[own]}


def _runs(fitted: np.ndarray, count: int) -> dict:
    """The unbroken runs of the `fitted` periods, which are counted from 1."""
    starts = np.flatnonzero(np.diff(fitted, prepend=-1) > 1)
    has_sales = np.isin(np.arange(count) + 1, fitted)
    return {
        "Q": len(starts),
        "first_of_run": fitted[starts],
        "last_before_run": fitted[(starts - 1).clip(0)],
        "follows": 1.0 * (has_sales[1:] & has_sales[:-1]),
    }


def _together(responses: np.ndarray, baseline: np.ndarray, pinned: np.ndarray) -> np.ndarray:
    """1 for the pairs in each group of channels whose ups and downs, beyond the baseline, agree."""
    q = np.linalg.qr(np.vstack([baseline, RIDGE * np.eye(baseline.shape[1])]))[0][: len(baseline)]
    own = responses - responses.mean(axis=0)
    own = np.where(pinned, 0, own - q @ (q.T @ own))
    own /= np.linalg.norm(own, axis=0) + TINY
    group = connected_components(own.T @ own > SAME_MOVES)[1]
    return (group[:, None] == group).astype(float)


def _coordinates(given: dict, rough: np.ndarray, expected_share: np.ndarray) -> dict:
    """The scales and groups in which the fast program samples.

    `rough` responses are period × region × channel.
    """
    pinned = np.zeros(given["C"], dtype=bool)
    pinned[given["own"] - 1] = given["roi_prior"][1] < TIGHT_PRIOR
    pinned[given["tested"] - 1] = True
    national, is_regional = given["population"] @ rough, np.zeros(given["C"], dtype=bool)
    is_regional[given["regional"] - 1] = True
    together = _together(national, given["basis"], pinned | is_regional)
    relative = rough / national.mean(axis=0)
    variation = np.sqrt(given["population"] @ relative.var(axis=0) + LEVEL_WEIGHT)

    # What the data would say of a multiplier, if a channel's ups and downs had a size of 1.
    sizes = np.where(pinned, 1, variation)
    moves = (relative - relative.mean(axis=0)) / sizes
    by_region = given["precision"][:, None] * (given["observed"][..., None] * moves**2).sum(axis=0)
    by_region /= np.exp(2 * given["regional_noise_prior"][0])
    by_wave = given["drift_basis"].T ** 2 @ (given["population"] @ moves) ** 2
    by_wave /= np.exp(2 * given["noise_prior"][0])
    if given["R"] > 1:
        by_wave += np.outer(
            (given["drift_basis"] ** 2).mean(axis=0), by_region.sum(0) * is_regional
        )
    count = 3 * given["C"] + given["D"] + given["S"] + 7 + given["V"] + (given["R"] > 1)
    count += given["W"] * (1 + given["J"]) + given["R"] * given["Y"]
    return {
        "unit": together @ (expected_share * sizes),
        "pinned": pinned.astype(float),
        "together": together,
        "first": (together.argmax(axis=1) == np.arange(given["C"])).astype(float),
        "drift_information": OWN_SHARE * by_wave[:, given["drifting"] - 1],
        "regional_information": OWN_SHARE * by_region[:, is_regional],
        **{"N": count, "centre": np.zeros(count), "factor": np.eye(count)},
    }


def stan_data(
    data: Data, plan: design.Design, beliefs: pd.DataFrame, tests: list[LiftTest]
) -> dict:
    """For stan/mmm_fast.stan: the same problem as `plain_data`, rearranged for speed."""
    given = inputs.shared(data, plan, beliefs, tests)
    count, own = given["C"], given["own"] - 1
    roi, return_sd = np.full(count, given["central_roi"]), np.ones(count)
    roi[own], return_sd[own] = np.exp(given["roi_prior"][0]), given["roi_prior"][1]
    expected_share = roi * given["cost"]
    shaped = np.zeros(count, dtype=int)
    shaped[given["shaped"] - 1] = np.arange(given["S"]) + 1
    active = data.spend.columns.get_indexer(beliefs.index)
    rough = design.rough_responses(data, 1, design.per_head(data))[..., active]
    return {
        **{name: x for name, x in given.items() if name not in PLAIN_ONLY},
        "log_sales": np.log(given["sales"]),
        **_runs(given["fitted"], given["T"]),
        **_all_patterns(given),
        "delayed": np.eye(count)[:, given["delayed"] - 1],
        "shaped": shaped,
        **{name: np.eye(count)[given[name] - 1] for name in ["drifting", "regional"]},
        "fixed": given["control_sd"] ** 2,
        **plan.basis.stan_data(),
        "expected_share": expected_share,
        "pooled": beliefs["pooled"].to_numpy(float),
        "return_sd": return_sd,
        **_coordinates(given, rough, expected_share),
        "keep_fitted": 0,
    }


def start(fast: dict, guess: pd.DataFrame, frequency: str) -> np.ndarray:
    """Where the search for the posterior's peak begins, given `stan_data` and `prefit`'s guess."""
    logs, weeks = np.log(guess), np.log(periods.DAYS[frequency] / 7)
    return np.hstack(
        [
            np.zeros(fast["C"]),
            # Channels that move as one start with the first one's curve.
            fast["first"] * (logs["half_life"].to_numpy() - weeks),
            fast["first"] * logs["saturation"].to_numpy(),
            (logs["peak"].to_numpy() - weeks) @ fast["delayed"],
            logs["shape"].to_numpy()[fast["shaped"] > 0],
            [0, 0, fast["noise_prior"][0]],
            fast["amplitude_prior"][0],
            fast["length_prior"][0],
            np.zeros(fast["V"]),
            np.full(fast["W"], np.log(drift.MEAN_SD)),
            np.zeros(fast["W"] * fast["J"]),
            fast["regional_noise_prior"][: int(fast["R"] > 1)],
            np.zeros(fast["R"] * fast["Y"]),
        ]
    )

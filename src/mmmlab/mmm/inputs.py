"""The data blocks of stan/mmm.stan and stan/regions.stan."""

import numpy as np
import pandas as pd

from mmmlab import periods
from mmmlab.errors import InputError
from mmmlab.mmm import design, differences, drift, priors, response
from mmmlab.mmm.history import Data
from mmmlab.mmm.lift import LiftTest

# The power's lower bound. The formulas divide by the power, and by one less it.
FREE_POWER, ADDITIVE_POWER = 0.001, 0.998


def _places(chosen: pd.Series | np.ndarray) -> np.ndarray:
    """The positions of the chosen, counted from 1 as in Stan."""
    return np.flatnonzero(chosen) + 1


def shared(data: Data, plan: design.Design, beliefs: pd.DataFrame, tests: list[LiftTest]) -> dict:
    """What every program takes, in some form. Series are period × region."""
    active = data.spend.columns.get_indexer(beliefs.index)
    typical, weeks = design.typical_spend(data), periods.DAYS[data.frequency] / 7
    (sales, observed), is_pooled = plan.cell_sales(data), beliefs["pooled"]
    # Channels in different units are put into one, in which they share the prior on return.
    units = (priors.central_returns(beliefs) / priors.central_roi(data)).fillna(1).to_numpy()
    chosen = {
        "delayed": beliefs["peak_low"].notna(),
        "shaped": beliefs["shape_low"].notna(),
        "drifting": beliefs.index.isin(plan.drifting),
        "regional": beliefs.index.isin(plan.regional.varied if plan.regional else ()),
        "pooled": is_pooled,
    }

    def relative(spend: np.ndarray, channel: int) -> np.ndarray:
        return design.with_run_in(data, spend / data.population) / typical[channel]

    # A control with a sign, or one that differs by region, is taken out of the shared baseline.
    signs = np.array([plan.signs.get(name, 0) for name in data.controls])
    is_apart, (mean, sd) = (
        (signs != 0) | design.regional_controls(data),
        design.control_scales(data),
    )
    apart = np.flatnonzero(plan.kinds(data) == "control")[is_apart]
    basis, waves = plan.columns(data, data.controls), drift.basis(len(sales), data.frequency)
    basis[:, apart] = 0
    slope_sds = plan.regional.slope_sds if plan.regional else {}
    control_sd = np.sqrt(plan.fixed_variances(data))
    return {
        **{"T": len(sales), "R": sales.shape[1], "C": len(active), "E": len(tests)},
        **{size: x.sum() for size, x in zip("DSWUP", chosen.values(), strict=True)},
        **{name: _places(x) for name, x in chosen.items()},
        "own": _places(~is_pooled),
        "L": design.lags(data.frequency),
        "population": data.population,
        "sales": sales,
        "observed": observed.astype(float),
        "fitted": _places(data.observed),
        "spend": np.array([relative(data.past("spend")[..., c], c) for c in active]),
        "cost": units * design.spend_shares(data, plan.mean_sales)[active],
        **{"X": len(control_sd), "F": plan.basis.functions, "H": 2 * plan.basis.harmonics},
        "basis": basis,
        "control_sd": control_sd,
        "frequency": plan.basis.frequency,
        "V": len(apart),
        "apart": apart + 1,
        "signs": signs[is_apart],
        "controls": np.moveaxis((data.past("controls") - mean) / sd, 2, 0)[is_apart],
        "Y": len(slope_sds),
        "sloped": _places(data.controls.columns[is_apart].isin(list(slope_sds))),
        "slope_sd": np.array(list(slope_sds.values())),
        "J": waves.shape[1],
        "drift_basis": waves,
        "lowest": plan.lowest,
        "min_power": ADDITIVE_POWER if plan.additive else FREE_POWER,
        "central_roi": priors.central_roi(data),
        "roi_prior": priors.lognormal(beliefs[~is_pooled], "roi"),
        "half_life_prior": priors.lognormal(beliefs, "half_life", weeks),
        "saturation_prior": priors.lognormal(beliefs, "saturation", typical[active]),
        "peak_prior": priors.lognormal(beliefs, "peak", weeks),
        "shape_prior": priors.lognormal(beliefs, "shape"),
        **plan.scale_priors(data),
        **_differences(data, plan, observed),
        "tested": np.array([beliefs.index.get_loc(test.channel) + 1 for test in tests], dtype=int),
        "untested": np.array([relative(x.without, data.channels.index(x.channel)) for x in tests]),
        "measured": np.array([test.measured * data.population for test in tests]),
        "lift": [test.lift / plan.mean_sales for test in tests],
        "lift_sd": [test.sd / plan.mean_sales for test in tests],
    }


def _differences(data: Data, plan: design.Design, observed: np.ndarray) -> dict:
    regional = plan.regional or design.Regional(precision=(1.0,))
    explained = np.empty((len(observed), 0))
    if plan.regional:
        explained = differences.pattern(data, plan, regional).explained
    absent = _places((~observed & data.observed[:, None]).T)
    if len(absent) > differences.MAX_ABSENT:
        raise InputError(
            f"The regions lack {len(absent):,} periods of sales in all, and the limit is "
            f"{differences.MAX_ABSENT:,}. `exclude` the periods before most of them start."
        )
    return {
        "precision": np.array(regional.precision),
        "regional_rho": regional.rho,
        "regional_noise_prior": np.array([np.log(regional.noise_sd), differences.NOISE_LOG_SD]),
        "O": explained.shape[1],
        "explained": explained,
        "Z": len(absent),
        "absent": absent,
    }


def plain_data(
    data: Data, plan: design.Design, beliefs: pd.DataFrame, tests: list[LiftTest]
) -> dict:
    """For stan/mmm.stan, or with several regions for stan/regions.stan.

    `beliefs` holds the channels that spent anything.
    """
    given = shared(data, plan, beliefs, tests)
    for name in "spend", "untested":
        given[name] = np.array([response.lagged(each, given["L"]) for each in given[name]])
    given |= {"N": len(given["fitted"]), "prior_only": 0}
    weight_sd = given["control_sd"][given["apart"] - 1]
    if plan.regional:
        own_noise = np.linalg.cholesky(differences.covariance(data, plan, plan.regional))
        predictor = differences.predictor(own_noise, given["precision"], given["absent"] - 1)
        extra = {"own_noise": own_noise, "predictor": predictor, "regional_control_sd": weight_sd}
        return given | extra
    return given | {
        "sales": given["sales"][:, 0],
        **{name: np.array([x[0] for x in given[name]]) for name in ["spend", "untested"]},
        "measured": np.array([x[:, 0] for x in given["measured"]]),
        "signed": given["controls"][..., 0].T * given["signs"],
        "signed_sd": weight_sd,
    }

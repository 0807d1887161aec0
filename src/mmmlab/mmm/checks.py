"""How far a fit can be trusted, and what it cannot tell."""

import itertools
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from mmmlab import periods
from mmmlab.errors import InputError
from mmmlab.mmm import attribution, design, forecast, model, sensitivity
from mmmlab.mmm import priors as prior_rules
from mmmlab.mmm.data import MIN_PERIODS, Data
from mmmlab.mmm.model import Model

SIDE_DRAWS = 500  # per chain, for the fits that only check the main one
MAX_HOLDOUT_WEEKS = 52
# Two channels cannot be told apart if their returns have a posterior correlation below the first
# number while their carried-over spend has one above the second.
ENTANGLED = [(-0.6, -np.inf), (-0.1, 0.9), (np.inf, 0.98)]
ECHO = 0.9  # a control that is more correlated with sales may be a result of them
# With independent noise, a right 90% band holds a smaller share of 13 weeks once in 150 times.
MIN_COVERAGE = 2 / 3


@dataclass(frozen=True)
class Verdict:
    """What a reader, and the planner, must know about a fit. `reports` puts it into words."""

    problems: tuple[str, ...]  # why the fit has not converged
    media_share: float  # of sales
    silent: tuple[str, ...]  # channels whose own return the data do not show
    pairs: tuple[tuple[str, str], ...]  # channels that the data cannot tell apart
    holdout_error: float | None = None
    naive_error: float | None = None
    coverage: tuple[int, int] | None = None  # held-out periods inside their 90% band, and all
    control_dependent: tuple[str, ...] = ()  # channels whose return rests on the controls
    sensitivity: dict[str, float] = field(default_factory=dict)  # of each return to the priors

    @property
    def entangled(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(itertools.chain(*self.pairs)))

    @property
    def loses_to_naive(self) -> bool:
        return (self.holdout_error or 0) > (self.naive_error or 0)

    @property
    def overconfident(self) -> bool:
        """Whether far fewer held-out periods fell inside their band than should have."""
        return self.coverage is not None and self.coverage[0] < MIN_COVERAGE * self.coverage[1]


def holdout_periods(data: Data, wanted: int | None) -> int:
    """The hold-out's length: by default a quarter of a year, or what a short history can spare."""
    most = min(len(data.sales) - MIN_PERIODS, periods.from_weeks(MAX_HOLDOUT_WEEKS, data.frequency))
    most = min(most, len(np.trim_zeros(data.spend.any(axis=1).to_numpy(), "f")) - 1)
    if wanted is None:
        return min(periods.from_weeks(13, data.frequency), most)
    if not 0 <= wanted <= most:
        raise InputError(f"`holdout` must be from 0 to {most} {data.frequency}s for this file.")
    return wanted


def holdout(
    data: Data, count: int, priors: dict | None = None, seed: int = 1
) -> pd.DataFrame | None:
    """Refit without the last periods and forecast them. None if that fit does not converge."""
    earlier = data.first(len(data.sales) - count)
    refit = model.fit(earlier, priors, seed=seed, draws=SIDE_DRAWS)
    if refit.fit.problems:
        return None
    table = forecast.predict(refit, count, seed).set_axis(data.dates[-count:])
    table.insert(0, "actual", data.sales)
    return table.assign(
        naive=forecast.last_year(earlier, earlier.sales.to_frame(), count).to_numpy()
    )


def without_controls(
    data: Data, priors: dict | None, lift_tests: list | None, seed: int
) -> np.ndarray | None:
    """Draws of the returns when the controls are left out. None if that does not converge."""
    bare = replace(data, controls=data.controls.iloc[:, :0])
    refit = model.fit(bare, priors, lift_tests, seed, SIDE_DRAWS)
    return None if refit.fit.problems else attribution.returns(refit)[0]


def typical_return(fitted: Model, roi: np.ndarray) -> float:
    """The posterior mean of the return that pooled channels share, over its prior mean."""
    relative = (np.asarray(roi).mean(axis=0) / prior_rules.central_returns(fitted.priors)).dropna()
    shape, scale = prior_rules.TYPICAL_RETURN
    return float((scale + relative.sum()) / (shape - 1 + len(relative)))


def _silent(fitted: Model, moved: pd.Series) -> list[str]:
    """Channels that never ran, or whose return is the default prior's."""
    is_vague = moved.reindex(fitted.priors.index) >= sensitivity.SILENT
    return list(fitted.priors.index[(is_vague & fitted.priors["pooled"]) | ~fitted.active])


def _entangled(fitted: Model, roi: np.ndarray) -> list[tuple[str, str]]:
    """Pairs whose spend moves together, or whose returns trade off in the posterior."""
    varying = (fitted.data.spend.nunique() > 1).to_numpy()
    names = fitted.priors.index[varying]
    spend = pd.DataFrame(design.rough_responses(fitted.data, weeks=1)[:, varying]).corr().to_numpy()
    returns = pd.DataFrame(roi[:, varying]).corr().to_numpy()
    return [
        (names[i], names[j])
        for i, j in itertools.combinations(range(len(names)), 2)
        if any(returns[i, j] < below and spend[i, j] > above for below, above in ENTANGLED)
    ]


def echoes(data: Data) -> pd.Series:
    """The controls that nearly reproduce sales, with their correlations."""
    correlations = data.controls.corrwith(data.sales)
    return correlations[correlations.abs() > ECHO]


def verdict(
    fitted: Model, roi: np.ndarray, held: pd.DataFrame | None = None, bare: np.ndarray | None = None
) -> Verdict:
    """`held` is from `holdout` and `bare` from `without_controls`, where they were run."""
    roi, moved = np.asarray(roi), sensitivity.to_priors(fitted, roi)
    found = Verdict(
        tuple(fitted.fit.problems),
        float(attribution.media_share(fitted, roi).mean()),
        tuple(_silent(fitted, moved)),
        tuple(_entangled(fitted, roi)),
        sensitivity={str(name): float(x) for name, x in moved.items()},
    )
    if held is not None:
        found = replace(
            found,
            holdout_error=forecast.error(held["actual"], held["mean"]),
            naive_error=forecast.error(held["actual"], held["naive"]),
            coverage=(int(held["actual"].between(held["low"], held["high"]).sum()), len(held)),
        )
    if bare is not None:
        (low, high), without = np.quantile(roi, [0.05, 0.95], axis=0), bare.mean(axis=0)
        dependent = fitted.priors.index[(without < low) | (without > high)]
        found = replace(found, control_dependent=tuple(dependent))
    return found

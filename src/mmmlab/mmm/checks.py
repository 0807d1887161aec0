"""How far a fit can be trusted, and what it cannot tell."""

import itertools
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmmlab import periods
from mmmlab.errors import InputError
from mmmlab.mmm import attribution, design, forecast, model, sampler, sensitivity
from mmmlab.mmm import priors as prior_rules
from mmmlab.mmm.history import MIN_PERIODS, Data
from mmmlab.mmm.model import Model

SIDE_DRAWS = 500  # per chain, for the fits that only check the main one
MAX_HOLDOUT_WEEKS, MAX_WINDOWS = 52, 12
# For a forecast from the posterior's peak and curvature. With regions, each costs far more.
NORMAL_DRAWS, REGIONAL_DRAWS = 2000, 800
# Two channels cannot be told apart if their returns have a posterior correlation below the first
# number while their carried-over spend has one above the second.
ENTANGLED = [(-0.6, -np.inf), (-0.1, 0.9), (np.inf, 0.98)]
AGAINST = 3  # standard errors on the wrong side of zero, at which the data contradict a sign
ECHO = 0.9  # a control that is more correlated with sales may be a result of them
# With independent noise, a right 90% band holds a smaller share of 13 weeks once in 150 times.
MIN_COVERAGE = 2 / 3


class Window(NamedTuple):
    """How a forecast did in some periods that its fit had not seen."""

    first: str
    error: float
    naive_error: float
    inside: int  # periods inside their 90% band
    periods: int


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
    windows: tuple[Window, ...] = ()  # the hold-out, and then ever earlier ones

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


def _spare(data: Data) -> int:
    """The most periods that can be taken off the end, and still leave something to fit."""
    enough = np.flatnonzero(data.observed)[MIN_PERIODS - 1]
    first_spend = np.argmax(data.spend[data.paid].any(axis=1).to_numpy())
    return int(len(data.sales) - 1 - max(enough, first_spend))


def holdout_periods(data: Data, wanted: int | None, windows: int = 1) -> int:
    """The hold-out's length: by default a quarter of a year, or what a short history can spare."""
    if not 1 <= windows <= MAX_WINDOWS:
        raise InputError(f"`windows` must be from 1 to {MAX_WINDOWS}.")
    most = min(_spare(data), periods.from_weeks(MAX_HOLDOUT_WEEKS, data.frequency))
    if wanted is None:
        return min(periods.from_weeks(13, data.frequency), most)
    if not 0 <= wanted <= most:
        raise InputError(f"`holdout` must be from 0 to {most} {data.frequency}s for this file.")
    return wanted


def holdout(
    data: Data,
    count: int,
    priors: dict | None = None,
    seed: int = 1,
    drift: list[str] | None = None,
) -> pd.DataFrame | None:
    """Refit without the last periods and forecast them. None if that cannot be done.

    The refit takes a normal at the posterior's peak for the curves and scales. Given those, the
    baseline, which is most of a forecast's doubt, is drawn exactly.
    """
    earlier = data.first(len(data.sales) - count)
    own = prior_rules.for_controls_in(earlier, data, priors)
    draws = REGIONAL_DRAWS if len(data.regions) > 1 else NORMAL_DRAWS
    refit = model.fit(earlier, own, None, seed, draws, None, drift, sampler.approximate)
    table = forecast.predict(refit, count, seed).set_axis(data.dates[-count:])
    table.insert(0, "actual", data.recorded)
    if table["mean"].isna().any() or table["actual"].isna().all():
        return None
    naive = forecast.last_year(earlier, earlier.unbroken_sales.to_frame(), count).to_numpy()[:, 0]
    return table.assign(naive=naive * (data.past("open")[-count:] @ data.population))


def backtest(
    data: Data,
    count: int,
    windows: int,
    priors: dict | None = None,
    seed: int = 1,
    drift: list[str] | None = None,
) -> pd.DataFrame | None:
    """`holdout` for up to so many windows, each ending where the last began, numbered from 1."""
    tables = []
    for window in range(min(windows, _spare(data) // count) if count else 0):
        shorter = data.first(len(data.sales) - window * count)
        own = prior_rules.for_controls_in(shorter, data, priors)
        if (table := holdout(shorter, count, own, seed, drift)) is not None:
            tables.append(table.assign(window=window + 1))
    return pd.concat(tables).sort_index() if tables else None


def _window(held: pd.DataFrame) -> Window:
    seen = held.dropna(subset="actual")
    errors = [forecast.error(seen["actual"], seen[name]) for name in ["mean", "naive"]]
    inside = int(seen["actual"].between(seen["low"], seen["high"]).sum())
    return Window(f"{held.index[0]:%Y-%m-%d}", errors[0], errors[1], inside, len(seen))


def without_controls(
    data: Data,
    priors: dict | None,
    lift_tests: list | None,
    seed: int,
    drift: list[str] | None = None,
) -> np.ndarray | None:
    """Draws of the returns when the controls are left out. None if that does not converge."""
    bare = replace(data, controls=data.controls.iloc[:, :0])
    own = prior_rules.for_controls_in(bare, data, priors)
    if len(data.regions) > 1:  # so many cells make the posterior nearly normal, and NUTS slow
        refit = model.fit(bare, own, lift_tests, seed, SIDE_DRAWS, None, drift, sampler.approximate)
        return attribution.returns(refit)[0]
    refit = model.fit(bare, own, lift_tests, seed, SIDE_DRAWS, drift=drift)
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


def contradicted(fitted: Model) -> list[str]:
    """The controls whose sign the data contradict, so that their weight is pressed against zero.

    Data that are z standard errors away leave it about 1/z of one, and a standard error is at least
    the noise's sd over the root of the cells.
    """
    noise = fitted.fit["log_regional_noise" if fitted.design.regional else "log_noise_sd"]
    least = np.exp(noise).mean() / np.sqrt(fitted.data.past("sales").size)
    weights = abs(fitted.fit["weights"][:, fitted.kinds == "control"]).mean(axis=0)
    pressed = fitted.data.controls.columns[weights < least / AGAINST]
    return [name for name in pressed if name in fitted.design.signs]


def echoes(data: Data) -> pd.Series:
    """The controls that nearly reproduce sales, with their correlations."""
    correlations = data.controls.corrwith(data.sales)
    return correlations[correlations.abs() > ECHO]


def verdict(
    fitted: Model, roi: np.ndarray, held: pd.DataFrame | None = None, bare: np.ndarray | None = None
) -> Verdict:
    """`held` is from `holdout` or `backtest`, and `bare` from `without_controls`."""
    roi, moved = np.asarray(roi), sensitivity.to_priors(fitted, roi)
    found = Verdict(
        tuple(fitted.fit.problems),
        float(attribution.media_share(fitted, roi).mean()),
        tuple(_silent(fitted, moved)),
        tuple(_entangled(fitted, roi)),
        sensitivity={str(name): float(x) for name, x in moved.items()},
    )
    if held is not None:
        numbers = held["window"] if "window" in held else np.ones(len(held))
        last, *earlier = (_window(rows) for _, rows in held.groupby(numbers))
        found = replace(
            found,
            holdout_error=last.error,
            naive_error=last.naive_error,
            coverage=(last.inside, last.periods),
            windows=(last, *earlier),
        )
    if bare is not None:
        (low, high), without = np.quantile(roi, [0.05, 0.95], axis=0), bare.mean(axis=0)
        dependent = fitted.priors.index[(without < low) | (without > high)]
        found = replace(
            found, control_dependent=tuple(x for x in dependent if x in fitted.data.paid)
        )
    return found

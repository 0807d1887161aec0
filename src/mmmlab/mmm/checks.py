"""How far a fit can be trusted, and what it cannot tell."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mmmlab import periods, stan
from mmmlab.errors import InputError
from mmmlab.mmm import attribution, calendar, design, forecast, model
from mmmlab.mmm import priors as prior_rules
from mmmlab.mmm.data import MIN_PERIODS, Data
from mmmlab.mmm.model import Model

SIDE_DRAWS = 500  # per chain, for the fits that only check the main one
MAX_HOLDOUT_WEEKS = 52


@dataclass(frozen=True)
class Verdict:
    """What a reader, and the planner, must know about a fit. All text is plain."""

    holdout_error: float | None
    naive_error: float | None
    silent: tuple[str, ...]  # channels that the data say nothing about
    entangled: tuple[str, ...]  # channels that the data cannot tell from another
    cautions: tuple[str, ...]

    @property
    def loses_to_naive(self) -> bool:
        return (self.holdout_error or 0) > (self.naive_error or 0)

    @property
    def headline(self) -> str:
        if self.holdout_error is None or self.naive_error is None:
            return "The fit has converged, but has not been tested on data that it did not see."
        return (
            f"The fit has converged. On periods that it did not see, its error is "
            f"{self.holdout_error:.1%}. That {'loses to' if self.loses_to_naive else 'beats'} a "
            f"seasonal-naive forecast, which repeats last year ({self.naive_error:.1%})."
        )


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


def _silent(fitted: Model, roi: np.ndarray) -> list[str]:
    """Channels that never ran, or whose return is about as vague as the prior left it."""
    mean, sd, pooled = roi.mean(axis=0), roi.std(axis=0), fitted.priors["pooled"].to_numpy()
    informing = mean[pooled & fitted.active]
    typical = (2 * prior_rules.central_roi(fitted.data) + informing.sum()) / (2 + len(informing))
    vague = pooled & (sd > 0.7 * typical) & (sd > 0.7 * mean)
    return list(fitted.priors.index[vague | ~fitted.active])


def _entangled(fitted: Model, roi: np.ndarray) -> list[tuple[str, str]]:
    """Pairs whose spend moves together, or whose returns trade off in the posterior."""
    varying = (fitted.data.spend.nunique() > 1).to_numpy()
    names = fitted.priors.index[varying]
    spend = pd.DataFrame(design.rough_responses(fitted.data, weeks=1)[:, varying]).corr().to_numpy()
    returns = pd.DataFrame(roi[:, varying]).corr().to_numpy()
    return [
        (names[i], names[j])
        for i, j in itertools.combinations(range(len(names)), 2)
        if returns[i, j] < -0.6
        or (spend[i, j] > 0.9 and returns[i, j] < -0.1)
        or spend[i, j] > 0.98
    ]


def _data_cautions(data: Data) -> list[str]:
    found = [
        f"Control '{name}' nearly reproduces sales (correlation {r:.2f}). If advertising moves it "
        "too, it hides the effect of advertising."
        for name, r in data.controls.corrwith(data.sales).items()
        if abs(r) > 0.9
    ]
    if periods.looks_partial(data.sales.to_numpy(), data.frequency):
        found.append(
            f"The last {data.frequency} ({data.dates[-1]:%Y-%m-%d}) looks partial, so the fit "
            "sets it aside."
        )
    if not periods.max_harmonics(len(data.sales), data.frequency):
        found.append(
            f"The history ({len(data.sales)} {data.frequency}s) is too short for a yearly cycle, "
            "so the cycle is left out. Spend that follows the season may get too much credit."
        )
    return found


def verdict(
    fitted: Model, roi: np.ndarray, held: pd.DataFrame | None = None, bare: np.ndarray | None = None
) -> Verdict:
    """`held` is from `holdout` and `bare` from `without_controls`, where they were run."""
    silent, pairs, cautions = (
        _silent(fitted, roi),
        _entangled(fitted, roi),
        _data_cautions(fitted.data),
    )
    if silent:
        cautions.append(
            f"The data say nothing about {', '.join(silent)}: any return shown is the prior's."
        )
    cautions += [
        f"The data cannot tell {a} from {b}: trust their sum, not the split." for a, b in pairs
    ]
    if bare is not None:
        moved = fitted.priors.index[
            np.abs(bare.mean(axis=0) - roi.mean(axis=0)) > 1.645 * roi.std(axis=0)
        ]
        if len(moved):
            cautions.append(f"The returns of {', '.join(moved)} depend strongly on the controls.")
    errors = [
        None if held is None else forecast.error(held["actual"], held[x]) for x in ["mean", "naive"]
    ]
    entangled = tuple(dict.fromkeys(itertools.chain(*pairs)))
    return Verdict(errors[0], errors[1], tuple(silent), entangled, tuple(cautions))


def roi_table(fitted: Model, roi: np.ndarray, marginal: np.ndarray, found: Verdict) -> pd.DataFrame:
    """The rows of `roi.csv`."""
    channels = pd.Index(fitted.data.channels, name="channel")
    total, extra = (
        stan.summarise(dict(zip(channels, x.T, strict=True)))[["mean", "low", "high"]]
        for x in (roi, marginal)
    )
    table = total.join(extra.add_prefix("marginal_")).set_axis(channels)
    table["spend"] = fitted.data.spend.sum()
    flags = [~fitted.active, channels.isin(found.entangled), channels.isin(found.silent)]
    words = ["never spent", "cannot be told apart", "data say nothing"]
    return table.assign(evidence=np.select(flags, words, "informed by data"))


def handling(fitted: Model) -> list[str]:
    """What was assumed about the file, and what the pre-fit found in it."""
    data, found = fitted.data, fitted.design.calendar
    listed = {
        "Holidays with an effect of their own": found.holidays,
        "Seeming yearly peaks or dips, credited to the calendar and not to advertising": [
            calendar.peak_name(peak) for peak in found.peaks
        ],
        "Outliers and periods with no sales, set aside": found.outliers,
        "Channels that never spent, left out": data.spend.columns[~fitted.active],
    }
    notes = [*data.notes, *(f"{what}: {', '.join(x)}." for what, x in listed.items() if len(x))]
    if fitted.design.additive:
        notes.append("Sales are often zero, so the model is additive.")
    if len(data.future_spend):
        notes.append(f"{len(data.future_spend)} rows after the last sales are kept for planning.")
    return notes


def units(data: Data) -> str:
    if data.value is None:
        return (
            f"Returns are in units of '{data.sales.name}' per unit of money spent. "
            "Set 'value' to the money that one unit is worth (1 if it is money already) to "
            "get returns in money."
        )
    return (
        f"Returns are money per unit of money spent, one unit of '{data.sales.name}' being worth "
        f"{data.value:.4g}. At a return of 1, sales break even with spend, before other costs."
    )

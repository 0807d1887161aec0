"""Open the `fit.nc` files of earlier releases."""

import json
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import xarray as xr

from mmmlab.errors import InputError
from mmmlab.mmm import attribution, calendar, checks, holiday_dates, layout
from mmmlab.mmm.checks import Verdict
from mmmlab.mmm.history import Data
from mmmlab.mmm.model import Model

# Format 1 has no checksum, but holds the returns as well as all that they follow from. They agree
# exactly, unless the library of holidays has since corrected a date. That moves every draw a
# little, whereas damage moves a few draws many times as far as the usual one.
EXACT, WITH_HOLIDAYS, UNUSUAL = 1e-6, 0.05, 1000


def _added_in_format_3(tree: xr.DataTree) -> dict:
    """Earlier fits were national, with sales in every period, paid media and constant effects."""
    nothing = dict.fromkeys(["organic", "unused", "drifting", "windows"], ())
    return nothing | {"periods": tree["observed_data/sales"].size, "signs": {}, "regional": None}


def header_from_format_2(text: str, tree: xr.DataTree) -> layout.Header:
    return layout.Header(**json.loads(text), **_added_in_format_3(tree))


def _header(old: dict, tree: xr.DataTree) -> layout.Header:
    """All but the holidays' dates, and the parts of the verdict that follow from the draws."""
    design, basis, priors, verdict = (
        old["design"],
        old["design"]["basis"],
        old["priors"],
        old["verdict"],
    )
    ends = {
        kind: zip(priors[f"{kind}_low"], priors[f"{kind}_high"], strict=True)
        for kind in ["roi", "half_life", "saturation", "peak", "shape"]
    }
    return layout.Header(
        data_file=None,
        sales_column=old["sales"],
        **old["data"],
        **_added_in_format_3(tree),
        holidays={},
        yearly_peaks=design["calendar"]["peaks"],
        set_aside=design["calendar"]["outliers"],
        shocks=(),
        same_unit=True,
        chosen_curves={},
        **{name: design[name] for name in ["mean_sales", "lowest", "additive", "horizon"]},
        trend_length=design["trend_length"],
        trend_centre=basis["centre"],
        trend_boundary=basis["boundary"],
        trend_functions=basis["functions"],
        harmonics=basis["harmonics"],
        prior_ranges={
            kind: [None if np.isnan(low) else (low, high) for low, high in pairs]
            for kind, pairs in ends.items()
        },
        shared_roi_prior=priors["pooled"],
        sampled=old["fit"]["sampled"],
        counted=old["fit"]["counted"],
        min_tail_ess=0,  # it was accepted without that check
        media_share=0,
        silent=verdict["silent"],
        pairs=(),
        holdout_error=verdict["holdout_error"],
        naive_error=verdict["naive_error"],
        coverage=None,
        control_dependent=(),
        sensitivity={},  # so its plans keep the default limits that they had
    )


def _holidays(data: Data, names: list[str]) -> dict[str, tuple[str, ...]]:
    """Format 1 kept only names, and counted the days off that stand in for a holiday too."""
    if not names or data.country is None:
        return {}
    days = holiday_dates.public(data.country, calendar.years(data), observed=True)
    if data.frequency == "month":
        days = {"Holidays": sorted(day for each in days.values() for day in each)}
    if set(names) <= set(days):
        return {name: tuple(map(str, days[name])) for name in names}
    # Some have been renamed since. They are still in the order of their first dates.
    current = calendar.distinct(data, days)
    if len(current) != len(names):
        missing = ", ".join(name for name in names if name not in days)
        raise InputError(
            "The fit names holidays that the installed `holidays` package no longer has: "
            f"{missing}. Install the version that it was made with (`pip install holidays==0.93` "
            "for an environment from make), or fit again."
        )
    return dict(zip(names, current.values(), strict=True))


def _control_dependent(cautions: list[str], channels: list[str]) -> tuple[str, ...]:
    """Format 1 kept them only within a sentence."""
    start, end = "The returns of ", " depend strongly on the controls."
    for caution in cautions:
        if caution.startswith(start) and caution.endswith(end):
            listed = f", {caution.removeprefix(start).removesuffix(end)}, "
            return tuple(name for name in channels if f", {name}, " in listed)
    return ()


def from_format_1(
    tree: xr.DataTree, restore: Callable[[layout.Header, xr.DataTree], tuple[Model, Verdict]]
) -> tuple[Model, Verdict]:
    """`restore` reads today's layout."""
    old = json.loads(tree.attrs["mmmlab"])
    tree["sampler"] = tree["posterior"].to_dataset()[old["fit"]["variables"]]
    model, verdict = restore(_header(old, tree), tree)
    holidays = _holidays(model.data, old["design"]["calendar"]["holidays"])
    design = replace(model.design, calendar=replace(model.design.calendar, holidays=holidays))
    model = replace(model, design=design)

    roi = tree["posterior/roi"].to_numpy().reshape(-1, len(model.active))
    is_wiped = any((x == 0).any() for x in model.fit.draws.values())  # no draw is exactly zero
    with np.errstate(all="ignore"):
        errors = np.abs(attribution.returns(model)[0] / roi - 1)[:, model.active].max(axis=1)
    allowed = np.clip(UNUSUAL * np.median(errors), EXACT, WITH_HOLIDAYS) if holidays else EXACT
    if is_wiped or not (errors <= allowed).all():
        raise ValueError("The stored returns do not follow from the stored draws.")

    fresh = checks.verdict(model, roi)
    moved = _control_dependent(old["verdict"]["cautions"], model.data.channels)
    return model, replace(
        verdict, media_share=fresh.media_share, pairs=fresh.pairs, control_dependent=moved
    )

"""The sentences on how the file was taken, and on what the data chose. All are plain text."""

import pandas as pd

from mmmlab.mmm import calendar
from mmmlab.mmm.history import Data
from mmmlab.mmm.model import Model

CURVES = {
    "long": "carry-over that lasts for months",
    "delayed": "an effect that peaks after a delay",
    "s-shaped": "an S-shaped response",
}


def _peak_name(peak: calendar.Peak) -> str:
    ends = pd.Timestamp("2000-12-31") + pd.to_timedelta([peak[0], sum(peak) - 1], "D")
    return " to ".join(f"{day.day} {day:%B}" for day in ends.unique())


def _shock_name(shock: calendar.Shock) -> str:
    if shock.last is None:
        return f"a lasting shift in sales from {shock.first}"
    dates = (
        f"on {shock.first}" if shock.first == shock.last else f"from {shock.first} to {shock.last}"
    )
    return f"a shock to sales {dates}" + (", taken to fade" if shock.recovery else "")


def chosen(fitted: Model) -> str:
    """What the data chose, where the user's priors left it open."""
    curves, found = fitted.design.curves, []
    for family, words in CURVES.items():
        if names := [name for name in curves if family in curves[name]]:
            found.append(f"{words} for {', '.join(names)}")
    if fitted.design.drifting:
        found.append(f"an effect that may drift for {', '.join(fitted.design.drifting)}")
    found += map(_shock_name, fitted.design.calendar.shocks)
    if not found:
        return (
            "The data asked for no delay, long carry-over, S-shape or drift beyond the priors, "
            "and no shock in the baseline."
        )
    text = f"Beyond simple curves, the fit has {'; '.join(found)}."
    shaped = fitted.priors.index[fitted.uses("shape")]
    if others := [name for name in shaped if "s-shaped" not in curves.get(name, ())]:
        text += f" The fit also allows an S-shape for {', '.join(others)}."
    return text


def handling(fitted: Model) -> list[str]:
    """What was assumed about the file, and what the pre-fit found in it."""
    data, found = fitted.data, fitted.design.calendar
    listed = {
        "Holidays and moving days with an effect of their own": list(found.holidays),
        "Seeming sharp yearly peaks or dips, credited to the calendar and not to advertising": [
            _peak_name(peak) for peak in found.peaks
        ],
        "Outliers and periods with no sales, set aside": list(found.outliers),
        "Channels that never spent, left out": list(data.spend.columns[~fitted.active]),
        "Organic media, which cost nothing and are never planned": list(data.organic),
        "Numeric columns that were not used": list(data.unused),
    }
    notes = [*data.notes, *(f"{what}: {', '.join(x)}." for what, x in listed.items() if x)]
    if count := (~data.observed).sum():
        notes.append(
            f"Periods that are excluded or have no sales figure: {count}. Their sales are not "
            "fitted, but their spend carries over and counts in the returns."
        )
    if lacking := data.intermittent:
        notes.append(
            f"These regions were not open throughout: {', '.join(lacking)}. Nothing is counted "
            "while they were closed, and spend that carries over from then is estimated from the "
            "other regions."
        )
    if count := (data.recorded.isna() & data.observed).sum():
        notes.append(
            f"Periods in which only some open regions have sales to fit: {count}. They are fitted, "
            "but have no national total to show or compare."
        )
    if fitted.design.additive:
        notes.append("Sales are often zero, so the model is additive.")
    if len(data.future_spend):
        notes.append(f"{len(data.future_spend)} rows after the last sales are kept for planning.")
    return notes


def contents(data: Data) -> str:
    return (
        f"The file has {len(data.sales):,} {data.frequency}s and "
        f"{len(data.paid)} paid channels. Its controls, the other causes of sales that the model "
        f"allows for, are: {', '.join(data.controls) or 'none'}."
    )


def regions(fitted: Model) -> str:
    data, regional = fitted.data, fitted.design.regional
    if regional is None:
        return "There is one region, so this is the national model."
    text = (
        f"The {len(data.regions)} regions share each channel's curves. Each has an effect of its "
        "own, which is drawn towards the country's as far as its data are weak."
    )
    if regional.followed:
        text += (
            f" The returns of {', '.join(regional.followed)} are read from differences between "
            "regions, so national demand that their spend follows does not flatter them."
        )
    if whole := [name for name in data.channels if name not in regional.varied]:
        text += (
            f" The regions always have the same shares of {', '.join(whole)}, so only national "
            "sales inform those, and each is taken to work alike everywhere."
        )
    return text

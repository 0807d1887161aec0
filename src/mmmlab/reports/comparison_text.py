"""The sentences that compare a fit with an earlier one. All are plain text."""

import pandas as pd

from mmmlab.mmm import comparison, forecast
from mmmlab.mmm.checks import Verdict
from mmmlab.mmm.comparison import Contest
from mmmlab.mmm.model import Model
from mmmlab.notebook import number
from mmmlab.reports import fit_text

Z90 = 1.645
# A smaller difference in leave-one-out scores is negligible, whatever its sd (Sivula et al. 2020).
NEGLIGIBLE = 4


def moved(earlier: Model, table: pd.DataFrame) -> str:
    text = f"The earlier fit is of {fit_text.source(earlier.data)}. "
    clear, some = (
        table.index[table["verdict"] == x] for x in ["more than chance", "within its doubt"]
    )
    if len(clear):
        text += f"The return of {', '.join(clear)} has moved by more than chance. "
    else:
        text += "No return has moved by more than chance. "
    if len(some):
        text += (
            f"That of {', '.join(some)} has moved by over half its earlier sd, but within doubt."
        )
    return text.strip()


def _traits(model: Model) -> dict[str, set[str]]:
    data, design = model.data, model.design
    curves = {f"{x} ({family})" for x, families in design.curves.items() for family in families}
    return {
        "Channels": set(data.paid),
        "Organic media": set(data.organic),
        "Controls": set(data.controls),
        "Regions": set(data.regions),
        "Signs of controls": {f"{x} ({'+' if y > 0 else '−'})" for x, y in design.signs.items()},
        "Own priors on return": set(model.priors.index[~model.priors["pooled"]]) & set(data.paid),
        "Wider curves": curves,
        "Drifting effects": set(design.drifting),
        "Holidays": set(design.calendar.holidays),
        "Shifts and shocks": {shock.first for shock in design.calendar.shocks},
        "Outliers": set(design.calendar.outliers),
    }


def causes(earlier: Model, model: Model) -> list[str]:
    """Everything that differs between the fits, any of which may have moved a return."""
    old, new, found = earlier.data, model.data, []
    fitted = [set(x.dates[x.observed]) for x in (old, new)]
    for verb, dates in {"added": fitted[1] - fitted[0], "dropped": fitted[0] - fitted[1]}.items():
        if dates:
            found.append(
                f"{len(dates)} periods were {verb}, from {min(dates):%Y-%m-%d} to "
                f"{max(dates):%Y-%m-%d}."
            )
    if old.frequency != new.frequency:
        found.append(f"The earlier fit was by {old.frequency}, and this one is by {new.frequency}.")
    elif counts := comparison.revised(old, new):
        listed = ", ".join(f"{name} in {count}" for name, count in counts.items())
        found.append(f"Earlier periods were revised: {listed}.")
    if old.sales.name != new.sales.name:
        found.append(f"The earlier fit explained '{old.sales.name}', not '{new.sales.name}'.")
    if (old.value or 1) != (new.value or 1):
        found.append("`value` has changed, so the earlier returns are put in this fit's unit.")
    for (kind, before), after in zip(
        _traits(earlier).items(), _traits(model).values(), strict=True
    ):
        changes = {"added": after - before, "removed": before - after}
        found += [f"{kind} {verb}: {', '.join(sorted(x))}." for verb, x in changes.items() if x]
    tests = [x.fit.draws.get("predicted_lift", pd.DataFrame()).shape[-1] for x in (earlier, model)]
    if tests[0] != tests[1]:
        found.append(f"There are {tests[1]} lift tests, where there were {tests[0]}.")
    return found or ["The data and the model's parts are the same. Priors or the seed may differ."]


def forecasts(
    contest: Contest | None, verdicts: tuple[Verdict, Verdict], since: pd.DataFrame | None
) -> list[str]:
    """`verdicts` are the earlier fit's and this one's."""
    found = []
    if contest is None:
        found.append("The fits share too little of the same sales to say which forecasts better.")
    else:
        low, high = contest.gain - Z90 * contest.sd, contest.gain + Z90 * contest.sd
        result = "This fit forecasts better" if low > 0 else "The earlier fit forecasts better"
        if low * high <= 0 or abs(contest.gain) < NEGLIGIBLE:
            result = "Neither fit forecasts clearly better"
        found.append(
            f"{result}. Predicting each of {contest.periods} shared periods from the others, this "
            f"fit's log score less the earlier one's is {number(contest.gain)} (90% interval "
            f"{number(low)} to {number(high)})."
        )
    before, now = verdicts
    if before.holdout_error is not None and now.holdout_error is not None:
        found.append(
            f"On their own hold-outs, the earlier fit's error was {before.holdout_error:.1%} and "
            f"this one's is {now.holdout_error:.1%}."
        )
    if since is not None:
        inside = since["actual"].between(since["low"], since["high"]).sum()
        found.append(
            f"Over the {len(since)} periods that have come since, the earlier fit's forecast was "
            f"off by {forecast.error(since['actual'], since['mean']):.1%}, and its 90% band held "
            f"{inside} of them."
        )
    return found

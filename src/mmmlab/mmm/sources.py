"""What each source of sales brought, by quarter and year, and what each control does."""

import numpy as np
import pandas as pd
import xarray as xr

from mmmlab import periods
from mmmlab.mmm import design, response
from mmmlab.mmm.history import Data
from mmmlab.mmm.model import Model

# The parts of the baseline, and the kinds of column in each. The trend is all that is left.
PARTS = {
    "season": ["cycle", "weekday"],
    "holidays": ["holiday"],
    "shocks": ["shock", "outlier"],
    "demand": ["demand"],
}
TREND, UNEXPLAINED = "trend", "unexplained"
NOW, BEFORE = "latest", "a year earlier"
MIN_COMPARED_WEEKS = 4
EFFECT_DRAWS = 1000


def compared(data: Data) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the latest year's periods, and of the same ones a year earlier.

    A period counts only if both years have its sales.
    """
    year, known = periods.YEAR[data.frequency], data.recorded.notna().to_numpy()
    latest = np.arange(max(year, len(known) - year), len(known))
    latest = latest[known[latest] & known[latest - year]]
    if len(latest) < periods.from_weeks(MIN_COMPARED_WEEKS, data.frequency):
        latest = latest[:0]
    return latest, latest - year


def spans(data: Data) -> pd.DataFrame:
    """Period × span: 1 in each year, each quarter, and the two stretches that are `compared`."""
    years, quarters = (pd.get_dummies(data.dates.to_period(x).astype(str)) for x in "YQ")
    stretches = dict(zip([NOW, BEFORE], map(years.index.isin, compared(data)), strict=True))
    return years.join(quarters).assign(**stretches).set_axis(data.dates).astype(float)


def label(data: Data, part: str) -> str:
    """The name of a part of the baseline, in brackets if a column has the same one."""
    return f"({part})" if part in [*data.channels, *data.controls] else part


def reference(values: np.ndarray) -> float:
    """What a control is measured from: zero if it is sometimes off, and otherwise its mean."""
    return 0.0 if values.min() == 0 else float(values.mean())


def _control_part(model: Model, draws: np.ndarray, place: int, change: np.ndarray) -> xr.DataArray:
    """On the Box-Cox scale, for a `change` in a control by period and region."""
    weight = model.fit["weights"][draws, np.flatnonzero(model.kinds == "control")[place]]
    by_region = weight + model.own_slopes(draws)[..., place].T
    return xr.DataArray(change.T[:, None] * by_region[..., None], dims=response.TOTAL)


class Sources:
    """Each source's part is what would be lost without it, so the trend takes up their overlap."""

    def __init__(self, model: Model) -> None:
        data, self._model, self.spans = model.data, model, spans(model.data)
        self._parts = {x: np.isin(model.kinds, kinds) for x, kinds in PARTS.items()}
        self._parts = {x: chosen for x, chosen in self._parts.items() if chosen.any()}
        weekdays = model.kinds == "weekday"
        self._columns = model.columns - weekdays * model.columns.mean(axis=0)
        values, sds = np.moveaxis(data.past("controls"), 2, 0), design.control_scales(data)[1]
        self._controls = [(x - reference(x)) / sd for x, sd in zip(values, sds, strict=True)]
        baseline = [label(data, part) for part in [*self._parts, TREND]]
        self.names = [*data.channels, *data.controls, *baseline]

    def of(self, draws: np.ndarray, sales: response.Sales, lost: xr.DataArray) -> xr.DataArray:
        """Draw × source × span, given the channels' national parts, `lost`."""
        model, weights = self._model, self._model.fit["weights"][draws]
        parts = [_control_part(model, draws, i, x) for i, x in enumerate(self._controls)]
        for chosen in self._parts.values():
            part = weights[:, chosen] @ self._columns[:, chosen].T
            parts.append(xr.DataArray(part, dims=("draw", "date")))
        rows = [*lost.to_numpy(), *(sales.lost_without(x).to_numpy().sum(axis=0) for x in parts)]
        rows.append(sales.expected.to_numpy().sum(axis=0) - sum(rows))
        totals = np.swapaxes(np.array(rows) @ self.spans.to_numpy(), 0, 1)
        labels = {"source": self.names, "span": list(self.spans)}
        return xr.DataArray(totals, labels, ("draw", "source", "span"))


def change(data: Data, sold: xr.DataArray) -> pd.DataFrame:
    """Draw × source of the change in sales between the `compared` stretches. Rows sum to it."""
    table = pd.DataFrame((sold.sel(span=NOW) - sold.sel(span=BEFORE)).to_pandas())
    latest, earlier = (data.recorded.iloc[places].sum() for places in compared(data))
    table[label(data, UNEXPLAINED)] = latest - earlier - table.sum(axis=1)
    return table


def effects(model: Model) -> pd.DataFrame:
    """Draw × control: sales in an average period, for one more unit of each.

    That is the change from its lowest usual value to its highest, such as from off to on, over
    the units between them.
    """
    data, found = model.data, []
    values, sds = np.moveaxis(data.past("controls"), 2, 0), design.control_scales(data)[1]
    usual = [np.quantile(x, [0.05, 0.95]) for x in values]
    ends = [x if np.ptp(x) else (y.min(), y.max()) for x, y in zip(usual, values, strict=True)]
    for draws in model.batches(model.spaced(EFFECT_DRAWS)) if len(values) else []:
        sales, columns = model.sales(draws), []
        for place, (low, high) in enumerate(ends):
            changes = [(values[place] - level) / sds[place] for level in (low, high)]
            above, below = (
                sales.lost_without(_control_part(model, draws, place, x)) for x in changes
            )
            columns.append((above - below).to_numpy().sum(axis=0).mean(axis=1) / (high - low))
        found.append(np.column_stack(columns))
    return pd.DataFrame(np.vstack(found) if found else [], columns=data.controls.columns)

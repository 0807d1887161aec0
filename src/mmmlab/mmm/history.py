"""A business's history, in the form that the model takes."""

import functools
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr

from mmmlab import periods
from mmmlab.files.export import NATIONAL

MIN_PERIODS, MAX_PERIODS = 24, 4000
CLOSED_WEEKS = 8  # a region with no row for so long at the end has closed
CELL = ("date", "region")


@dataclass(frozen=True)
class Data:
    """The whole country's series, indexed by the file's own dates.

    Where a region lacks a period, they include an estimate for it. `cells` has the regions.
    """

    sales: pd.Series  # in the file's unit; NaN where they are not fitted
    spend: pd.DataFrame  # in money, at each channel's mean price; organic media in their own unit
    controls: pd.DataFrame  # numbers; a categorical control is one 0/1 column per level
    future_spend: pd.DataFrame  # rows after the last sales; NaN where blank
    future_controls: pd.DataFrame
    frequency: str
    dates_mark: str  # whether a date is its period's "start" or "end"
    value: float | None  # money per unit of sales, if known
    country: str | None
    notes: tuple[str, ...]
    file: str | None = None  # its name, without the folder
    organic: tuple[str, ...] = ()  # the channels that cost nothing
    unused: tuple[str, ...] = ()  # the file's numeric columns that have no role
    panel: xr.Dataset | None = None  # `cells`, where there are regions or prices that move

    @property
    def dates(self) -> pd.DatetimeIndex:
        return pd.DatetimeIndex(self.sales.index)

    @property
    def channels(self) -> list[str]:
        return list(self.spend.columns)

    @property
    def paid(self) -> list[str]:
        return [name for name in self.channels if name not in self.organic]

    @property
    def observed(self) -> np.ndarray:
        """True in the periods whose sales are fitted."""
        return self.sales.notna().to_numpy()

    @property
    def unbroken_sales(self) -> pd.Series:
        """With a straight line across each gap."""
        return self.sales.interpolate(limit_direction="both")

    @functools.cached_property
    def cells(self) -> xr.Dataset:
        """Everything by date and region, future rows included. National data are one region.

        `sales`, `spend` and `controls` are as above, and `money` is what was really paid.
        `population` is each region's share, and `open` is False where it has no row.
        """
        if self.panel is not None:
            return self.panel.sel(control=list(self.controls))
        spend = pd.concat([self.spend, self.future_spend])
        controls = pd.concat([self.controls, self.future_controls[list(self.controls)]])
        controls = controls.reindex(spend.index)
        paid = ~spend.columns.isin(self.organic)
        values = {
            "sales": (CELL, self.sales.reindex(spend.index).to_numpy(float)[:, None]),
            "spend": ((*CELL, "channel"), spend.to_numpy(float)[:, None]),
            "money": ((*CELL, "channel"), paid * spend.to_numpy(float)[:, None]),
            "controls": ((*CELL, "control"), controls.to_numpy(float)[:, None]),
            "open": (CELL, np.ones((len(spend), 1), dtype=bool)),
            "population": ("region", [1.0]),
        }
        labels = {"date": spend.index.rename("date"), "region": [NATIONAL]}
        return xr.Dataset(values, labels | {"channel": self.channels, "control": list(controls)})

    def past(self, name: str) -> np.ndarray:
        """One of `cells`' arrays, without the future rows."""
        values = self.cells[name].to_numpy()[: len(self.sales)]
        return np.where(self.observed[:, None], values, np.nan) if name == "sales" else values

    @property
    def regions(self) -> list[str]:
        """Their names, or none for national data."""
        names = [] if self.panel is None else self.panel["region"].to_numpy().tolist()
        return [] if names == [NATIONAL] else names

    @property
    def population(self) -> np.ndarray:
        return self.cells["population"].to_numpy()

    @property
    def intermittent(self) -> list[str]:
        """The regions that were closed in some period."""
        always = self.past("open").all(axis=0)
        return [name for name, is_open in zip(self.regions, always, strict=False) if not is_open]

    def is_open(self, dates: slice) -> np.ndarray:
        """Period × region. After the last row, a region is open if it was so lately."""
        known = self.cells["open"].to_numpy()
        recent = known[-periods.from_weeks(CLOSED_WEEKS, self.frequency) :].any(axis=0)
        return np.vstack([known, recent])[np.arange(dates.start, dates.stop).clip(max=len(known))]

    @property
    def money(self) -> pd.DataFrame:
        """What each channel cost in each period."""
        return pd.DataFrame(self.past("money").sum(axis=1), self.dates, self.channels)

    @property
    def recorded(self) -> pd.Series:
        """The sum of the file's own sales figures. NaN where an open region has none."""
        total = np.where(self.past("open"), self.past("sales"), 0).sum(axis=1)
        return pd.Series(total, self.dates, name=self.sales.name)

    def by_region(self, amounts: str = "spend") -> "Data":
        """With a column for each channel and region, and for each control and region."""
        regions, index = self.cells["region"].to_numpy(), self.cells.indexes["date"]

        def wide(name: str, kind: str) -> pd.DataFrame:
            values = self.cells[name].transpose("date", kind, "region")
            columns = pd.MultiIndex.from_product([values[kind].to_numpy(), regions])
            return pd.DataFrame(values.to_numpy().reshape(len(index), -1), index, columns)

        spend, controls, past = (
            wide(amounts, "channel"),
            wide("controls", "control"),
            len(self.sales),
        )
        return replace(
            self,
            spend=spend.iloc[:past],
            future_spend=spend.iloc[past:],
            controls=controls.iloc[:past],
            future_controls=controls.iloc[past:],
        )

    def bounds(self, dates: pd.DatetimeIndex) -> tuple[pd.DatetimeIndex, pd.DatetimeIndex]:
        return periods.bounds(dates, self.frequency, self.dates_mark)

    def first(self, count: int) -> "Data":
        """The first periods, with the later ones' spend and controls as future rows."""
        varies = np.ptp(self.past("controls")[:count], axis=0).any(axis=0)
        controls = self.controls.loc[:, varies]
        return replace(
            self,
            sales=self.sales.iloc[:count],
            spend=self.spend.iloc[:count],
            controls=controls.iloc[:count],
            future_spend=self.spend.iloc[count:],
            future_controls=controls.iloc[count:],
        )

"""Demand series for post 2: a synthetic one, a real one, or the user's Google Trends export."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from mmmlab import paths, periods
from mmmlab.errors import InputError
from mmmlab.files import dates, numbers, table

MIN_PERIODS = 20
_TRENDS_PEAK = 100  # Google Trends scales every export to this
# A spike holds more than this share of all demand, and more than so many average periods.
_SPIKE_SHARE, _SPIKE_PERIODS = 0.1, 10


@dataclass(frozen=True)
class Demand:
    name: str
    values: pd.Series  # by date
    frequency: str = "week"

    @property
    def search(self) -> pd.Series:
        """The post's transform: standardise, then exponentiate."""
        return np.exp((self.values - self.values.mean()) / self.values.std())

    def cautions(self) -> list[str]:
        """What a reader should know before trusting a decomposition of this series."""
        found, search, unit = [], self.search, self.frequency
        if search.max() > max(_SPIKE_SHARE, _SPIKE_PERIODS / len(search)) * search.sum():
            found.append(
                f"One spike dominates: after the post's transform, the {unit} of "
                f"{search.idxmax():%Y-%m-%d} holds {search.max() / search.sum():.0%} of all demand."
            )
        if periods.looks_partial(self.values.to_numpy(), unit):
            found.append(
                f"The last {unit} ({search.index[-1]:%Y-%m-%d}) looks partial: it falls from "
                f"{self.values.iloc[-2]:g} to {self.values.iloc[-1]:g}."
            )
        if not periods.max_harmonics(len(search), unit):
            found.append(
                f"The history ({len(search)} {unit}s) is too short to tell a yearly cycle from "
                "the trend, so the cycle is left out."
            )
        return found


def synthetic(weeks: int = 261, end: str = "2023-09-24") -> Demand:
    """The shape that the post describes: falling, a New Year dip, a March-April peak."""
    index = pd.date_range(end=end, periods=weeks, freq="7D")
    day = index.dayofyear.to_numpy()

    def bump(centre: int, width: int) -> np.ndarray:
        return np.exp(-0.5 * (((day - centre + 182) % 365 - 182) / width) ** 2)

    level = np.linspace(80, 50, weeks) + 18 * bump(90, 25) - 16 * bump(0, 10)
    wobble = np.random.default_rng(0).normal(0, 2, weeks)
    return Demand("synthetic demand", pd.Series(np.round(level + wobble), index))


def gasoline() -> Demand:
    """The last five years of weekly US gasoline supply (US Energy Information Administration)."""
    whole = read(paths.DATA / "us_gasoline.csv")
    return replace(whole, name="US gasoline supplied", values=whole.values.iloc[-261:])


def _below_one(column: pd.Series) -> pd.Series:
    """A column with 0.5 where Trends writes "<1", which it does in the interface's language."""
    values = column.map(lambda cell: max(numbers.readings(cell).values(), default=np.nan))
    if values.max() > _TRENDS_PEAK:
        return column
    return column.mask(values.isna() & column.map(numbers.tidy).str.fullmatch(r"\D*1\D*"), 0.5)


def read(
    source: str | Path | pd.DataFrame,
    keyword: str | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Demand:
    """A Google Trends export, or any table of dates and values."""
    raw = table.read(source, decimal, sheet, encoding)
    date = raw.date_column()
    rows, when = raw.dated(date, date_format)
    dates.refuse_repeats(when.values, "Give one row for each period.")
    frequency = dates.frequency(when.values)
    rows = replace(rows, cells=rows.cells.apply(_below_one).astype(object))
    series = [name for name in rows.names if name != date and rows.kind(name) == "number"]
    keywords = [re.sub(r"\s*[:：]\s*[(（].*[)）]$", "", name) for name in series]
    if len(set(keywords)) < len(keywords) or keyword in series:  # one keyword in several regions
        keywords = series
    if not series:
        raise InputError(f"The table has no column of numbers beside '{date}'.")
    if keyword is None and len(series) > 1:
        raise InputError(
            f"There are several series. Set `keyword` to one of: {', '.join(keywords)}."
        )
    chosen = table.match_one(keywords, str(keyword or keywords[0]), "keyword")
    values = rows.filled_numbers(series[keywords.index(chosen)], len(rows.cells))
    if len(values) < MIN_PERIODS or values.nunique() == 1:
        raise InputError(f"'{chosen}' needs at least {MIN_PERIODS} periods that are not all equal.")
    return Demand(chosen, pd.Series(values.to_numpy(), pd.DatetimeIndex(when.values)), frequency)

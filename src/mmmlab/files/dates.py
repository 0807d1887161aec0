"""A column as dates, and the check that they form a regular series."""

import datetime as dt
import functools
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mmmlab.errors import InputError
from mmmlab.files import date_forms
from mmmlab.files.date_forms import RangeStart, WeekLabel
from mmmlab.files.numbers import tidy

EPOCH = dt.date(1899, 12, 30)  # the day whose serial number is 0 in most spreadsheets
_LONGEST_DATE = 80  # characters: room for a range with weekdays and full names
_SERIAL = re.compile(r"(\d{5})(?:[.,]\d*)?")
_MONTH_DAYS = range(28, 32)
_YEAR_DAYS = range(364, 372)  # of a calendar year, or one of 52 or 53 weeks
_NOT_A_SERIES = 2.0  # worse than any share of irregular steps
_PLAIN = date_forms.YEAR_FIRST

type Reader = Callable[[str], dt.date | None]


@dataclass(frozen=True)
class Dates:
    values: pd.Series  # in order, indexed by the file's row numbers
    are_starts: bool  # the cells are ranges or numbered weeks, so each date is a first day
    notes: tuple[str, ...] = ()


def _read(cell: object, forms: date_forms.Forms) -> dt.date | None:
    return date_forms.single(tidy(cell), forms)


def _in_reading(text: str, reading: str) -> dt.date | None:
    return date_forms.read(text, reading) if len(text) <= _LONGEST_DATE else None


def _serial(text: str, epoch: dt.date) -> dt.date | None:
    match = _SERIAL.fullmatch(text)
    return epoch + dt.timedelta(int(match[1])) if match else None


def looks_like_date(cell: object) -> bool:
    """Whether a cell is in one of the forms that can be told from a number."""
    text = tidy(cell)
    if text.replace(".", "", 1).isdigit():
        return False
    return any(_in_reading(text, order) for order in ["%d/%m/%Y", "%m/%d/%Y"])


def _steps(dates: pd.Series) -> tuple[str | None, pd.Series]:
    """The frequency of sorted dates, and the number of periods between neighbours."""
    days = dates.diff().dt.days.iloc[1:]
    usual = days[days > 0].median()
    if np.floor(usual) in _MONTH_DAYS:
        return "month", (12 * dates.dt.year + dates.dt.month).diff().iloc[1:]
    return {1: "day", 7: "week"}.get(usual), days / usual


def _irregular(dates: pd.Series) -> float:
    frequency, steps = _steps(dates)
    return float((steps != 1).mean()) if frequency else _NOT_A_SERIES


def with_format(column: pd.Series, date_format: str) -> pd.Series:
    """A column with the cells that follow the user's format rewritten in a standard form."""
    has_week = re.search("%[UVW]", date_format)
    form, ending = date_format, ""
    if "%V" in form:  # these weeks belong to ISO years
        form = form.replace("%Y", "%G")
    if has_week and not re.search("%[aAuw]", form):  # a week alone means its first day
        form, ending = f"{form} %w", " 0" if "%U" in form else " 1"
    try:
        dates = pd.to_datetime(column.map(tidy) + ending, format=form, errors="coerce")
    except (ValueError, re.error):
        dates = None
    if dates is None or not re.search("%[yYG]|^ISO8601$", form):
        raise InputError(f"`date_format` '{date_format}' is not a form such as '%d/%m/%Y'.")
    standard = "%G-W%V" if ending and "%V" in form else "%Y-%m-%d"
    return column.mask(dates.notna(), dates.dt.strftime(standard).astype(object))


def _without_week_53(mondays: pd.Series) -> pd.Series | None:
    """Numbered weeks made seven days apart, if all that they lack is each year's week 53."""
    weeks = mondays.dt.isocalendar().astype(int)
    count = 52 * weeks["year"] + weeks["week"]
    if (count.diff().iloc[1:] != 1).any() or not _irregular(mondays):
        return None
    middle = len(mondays) // 2  # it keeps its date, so that holidays move least
    return mondays.iloc[middle] + pd.to_timedelta(7 * (count - count.iloc[middle]), unit="D")


def _series(texts: pd.Series, read: Reader) -> Dates | None:
    """The column under one reading, if that gives a date in every row."""
    found = []
    for text in texts:
        if (date := read(text)) is None:
            return None
        found.append(date)
    days = np.array(found, "datetime64[D]").astype("datetime64[ns]")
    values = pd.Series(days, texts.index, name=texts.name).sort_values(kind="stable")
    are_weeks = all(isinstance(date, WeekLabel) for date in found)
    if are_weeks and (regular := _without_week_53(values)) is not None:
        note = (
            f"Column '{texts.name}' has no week 53, so its weeks are taken to follow each other "
            f"without a gap, from {regular.iloc[0]:%Y-%m-%d} to {regular.iloc[-1]:%Y-%m-%d}."
        )
        return Dates(regular.rename(texts.name), are_starts=True, notes=(note,))
    return Dates(values, are_weeks or all(isinstance(date, RangeStart) for date in found))


def parse(column: pd.Series, epoch: dt.date = EPOCH) -> Dates:
    """The most regular of the readings of a column that give a date in every row."""
    texts = column.map(tidy)
    readers: dict[str, Reader] = {
        name: functools.partial(_in_reading, reading=name) for name in date_forms.READINGS
    }
    readers["serial"] = functools.partial(_serial, epoch=epoch)
    complete = {name: dates for name, read in readers.items() if (dates := _series(texts, read))}
    if not complete:
        row = min((texts.map(read).isna() for read in readers.values()), key=sum).idxmax()
        raise InputError(
            f"Row {row}, column '{column.name}': '{column[row]}' is not a date. Correct it, or "
            "give the form in `date_format`, such as '%d/%m/%Y'."
        )
    scores = {name: _irregular(dates.values) for name, dates in complete.items()}
    best = min(scores, key=lambda name: scores[name])
    chosen = complete[best].values
    for rival in (name for name in scores if scores[name] == 0):
        other = complete[rival].values[chosen.index]
        if (differs := chosen != other).any():
            row = differs.idxmax()
            raise InputError(
                f"Row {row}, column '{column.name}': '{column[row]}' could be "
                f"{chosen[row]:%d %B %Y} or {other[row]:%d %B %Y}. "
                f"Set `date_format`, such as '{best}' or '{rival}'."
            )
    return complete[best]


def frequency(dates: pd.Series) -> str:
    """The period of sorted dates with no gap or repeat: "day", "week" or "month"."""
    where = f"column '{dates.name}'"
    if dates.duplicated().any():
        date = dates[dates.duplicated()].iloc[0]
        rows = dates.index[dates == date]
        raise InputError(
            f"Rows {rows[0]} and {rows[1]}, {where}: {date:%Y-%m-%d} appears {len(rows)} times. "
            "The model needs one row per period. If the rows are regions or products, add "
            "them up by date or keep one of them."
        )
    name, steps = _steps(dates)
    if name is None:
        days = dates.diff().dt.days.median()
        spacing = "annual" if round(days) in _YEAR_DAYS else f"{days:g} days apart"
        raise InputError(
            f"The dates in {where} are {spacing}. Only daily, weekly and monthly data are "
            "fine enough to show carry-over and seasons."
        )
    if (steps != 1).any():
        i = int(np.argmax(steps != 1))
        raise InputError(
            f"Rows {dates.index[i]} and {dates.index[i + 1]}, {where}: {dates.iloc[i]:%Y-%m-%d} "
            f"is followed by {dates.iloc[i + 1]:%Y-%m-%d}, but the data are by {name}. "
            f"Add the missing {name}s or correct the date."
        )
    return name

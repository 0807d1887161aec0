"""A column as dates, and the check that they form a regular series."""

import datetime as dt
import functools
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mmmlab.errors import InputError
from mmmlab.files import date_forms
from mmmlab.files.date_forms import RangeStart, WeekLabel
from mmmlab.files.numbers import BARE, each, tidy

EPOCH = dt.date(1899, 12, 30)  # the day whose serial number is 0 in most spreadsheets
_SHORTEST_DATE, _LONGEST_DATE = 5, 80  # characters: from Jan24 to a range with weekdays in full
_SERIAL = re.compile(r"(\d{5})(?:[.,]\d*)?")
_CLOCK = re.compile(r"(?<=\d)[T ]\d\d?:\d\d(?::[\d.]+)?(?:Z|[+-]\d\d:?\d\d| [AP]M| UTC)?$", re.M)
_MONTH_DAYS = range(28, 32)
_YEAR_DAYS = range(364, 372)  # of a calendar year, or one of 52 or 53 weeks
FEWEST = 3  # dates that can show a frequency
_NO_YEAR = 1900  # what a format without a year gives
_NOT_A_SERIES = 2.0  # worse than any share of irregular steps

type Reader = Callable[[str], dt.date | None]


@dataclass(frozen=True)
class Dates:
    values: pd.Series  # in order, indexed by the file's row numbers
    are_starts: bool  # the cells are ranges or numbered weeks, so each date is a first day
    notes: tuple[str, ...] = ()


def _in_reading(text: str, reading: str) -> dt.date | None:
    return date_forms.read(text, reading) if len(text) <= _LONGEST_DATE else None


def _serial(text: str, epoch: dt.date) -> dt.date | None:
    match = _SERIAL.fullmatch(text)
    return epoch + dt.timedelta(int(match[1])) if match else None


def looks_like_date(cell: object) -> bool:
    """Whether a cell is in one of the forms that can be told from a number."""
    text = tidy(cell)
    if len(text) < _SHORTEST_DATE or BARE.fullmatch(text):
        return False
    return any(_in_reading(text, order) for order in ["%d/%m/%Y", "%m/%d/%Y"])


def labels(column: pd.Series) -> pd.Series:
    """The cells as text, without a time of day, so that a long column has few distinct ones."""
    return each(column, lambda cell: _CLOCK.sub("", tidy(cell)))


def steps(dates: pd.Series) -> tuple[str | None, pd.Series]:
    """The frequency of sorted dates, and the number of periods between neighbours."""
    days = dates.diff().dt.days.iloc[1:]
    usual = days[days > 0].median()
    if np.floor(usual) in _MONTH_DAYS:
        return "month", (12 * dates.dt.year + dates.dt.month).diff().iloc[1:]
    return {1: "day", 7: "week"}.get(usual), days / usual


def _irregular(dates: pd.Series) -> float:
    frequency, apart = steps(dates.drop_duplicates())
    return float((apart != 1).mean()) if frequency else _NOT_A_SERIES


def with_format(column: pd.Series, date_format: str) -> pd.Series:
    """A column with the cells that follow the user's format rewritten in a standard form."""
    has_week = re.search("%[UVW]", date_format)
    form, ending = date_format, ""
    if "%V" in form:  # these weeks belong to ISO years
        form = form.replace("%Y", "%G")
    if has_week and not re.search("%[aAuw]", form):  # a week alone means its first day
        form, ending = f"{form} %w", " 0" if "%U" in form else " 1"
    try:
        dates = pd.to_datetime(each(column, tidy) + ending, format=form, errors="coerce")
    except (ValueError, re.error):
        raise InputError(
            f"`date_format` '{date_format}' is not a form such as '%d/%m/%Y'."
        ) from None
    if (dates.dt.year == _NO_YEAR).any():
        raise InputError(f"`date_format` '{date_format}' has no year. The dates need one.")
    standard = "%G-W%V" if ending and "%V" in form else "%Y-%m-%d"
    known = each(dates.dropna().dt.normalize(), lambda date: date.strftime(standard))
    return column.mask(dates.notna(), known)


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


def _best_reading(texts: pd.Series, epoch: dt.date) -> Dates:
    """The most regular of the readings of distinct cells that give a date for every one."""
    readers: dict[str, Reader] = {
        name: functools.partial(_in_reading, reading=name) for name in date_forms.READINGS
    }
    readers["serial"] = functools.partial(_serial, epoch=epoch)
    complete = {name: dates for name, read in readers.items() if (dates := _series(texts, read))}
    if not complete:
        row = min((texts.map(read).isna() for read in readers.values()), key=sum).idxmax()
        raise InputError(
            f"Row {row}, column '{texts.name}': '{texts[row]}' is not a date. Correct it, or "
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
                f"Row {row}, column '{texts.name}': '{texts[row]}' could be "
                f"{chosen[row]:%d %B %Y} or {other[row]:%d %B %Y}. "
                f"Set `date_format`, such as '{best}' or '{rival}'."
            )
    return complete[best]


def parse(column: pd.Series, epoch: dt.date = EPOCH) -> Dates:
    """A column's dates, which may repeat."""
    texts = labels(column)
    distinct = texts.drop_duplicates()
    found = _best_reading(distinct, epoch)
    values = texts.map(found.values.set_axis(distinct[found.values.index]))
    return replace(found, values=values.sort_values(kind="stable"))


def refuse_repeats(dates: pd.Series, advice: str, is_repeat: pd.Series | None = None) -> None:
    """`is_repeat` marks the rows that repeat an earlier one, if the date alone does not."""
    is_repeat = dates.duplicated() if is_repeat is None else is_repeat
    if is_repeat.any():
        row = is_repeat.idxmax()
        same = dates.index[dates == dates[row]]
        raise InputError(
            f"Rows {same[0]} and {row}, column '{dates.name}': {dates[row]:%Y-%m-%d} appears "
            f"{len(same)} times. {advice}"
        )


def frequency(dates: pd.Series, gaps: bool = False, advice: str = "") -> str:
    """The period of sorted, distinct dates: "day", "week" or "month". `gaps` allows some."""
    where = f"column '{dates.name}'"
    if len(dates) < FEWEST:
        raise InputError(f"Column '{dates.name}' has fewer than three dates.")
    name, apart = steps(dates)
    if name is None:
        days = dates.diff().dt.days.median()
        spacing = "annual" if round(days) in _YEAR_DAYS else f"{days:g} days apart"
        raise InputError(
            f"The dates in {where} are {spacing}. Only daily, weekly and monthly data are "
            "fine enough to show carry-over and seasons."
        )
    is_odd = (apart % 1 != 0) | (apart < 1) if gaps else apart != 1
    if is_odd.any():
        i = int(np.argmax(is_odd))
        raise InputError(
            f"Rows {dates.index[i]} and {dates.index[i + 1]}, {where}: {dates.iloc[i]:%Y-%m-%d} "
            f"is followed by {dates.iloc[i + 1]:%Y-%m-%d}, but the data are by {name}. "
            f"Add the missing {name}s or correct the date.{'' if gaps else advice}"
        )
    return name

"""Dates as people write them, and the check that they form a regular series."""

import datetime as dt
import re
from collections.abc import Callable

import numpy as np
import pandas as pd
from dateutil import parser

from mmmlab.errors import InputError
from mmmlab.files.numbers import tidy

_MONTH = r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b"
_ENDING = r"(?:[T ]\s*\d\d?:\d\d.*| ?\(\w{1,3}\)| [-–] \d{4}-\d\d-\d\d)?"  # time, weekday, range
_ERAS = {"平成": 1988, "令和": 2018}


def _year(digits: str) -> int:
    return dt.datetime.strptime(digits, "%y" if len(digits) == 2 else "%Y").year


def _week(year: str, week: str) -> dt.date:
    return dt.date.fromisocalendar(int(year), int(week), 1)


def _day(year: str, month: str, day: str | None = None) -> dt.date:
    return dt.date(_year(year), int(month), int(day or 1))


def _era(era: str, year: str, month: str, day: str | None) -> dt.date:
    return _day(str(_ERAS[era] + int(year.replace("元", "1"))), month, day)


def _named(text: str, *_: str) -> dt.date:
    if short := re.fullmatch(r"([A-Za-z]+)[- ](\d\d)", text):  # Jan-24, as spreadsheets show it
        text = f"{short[1]} {_year(short[2])}"
    return parser.parse(text, default=dt.datetime(1, 1, 1), dayfirst=True, ignoretz=True).date()


# Forms that can be told from a number. Each way of reading a column is a list of them.
_PLAIN: list[tuple[str, Callable[..., dt.date]]] = [
    (r"(\d{4}) ?[-/.年년] ?(\d\d?) ?[-/.月월] ?(\d\d?)[日일.]?" + _ENDING, _day),
    (r"(\d{4}) ?(?:[-/]|年 ?)(\d\d?)月?", _day),
    (r"(\d{4}) ?(?:[-_/]? ?(?:W|Wk|Week|KW|CW) ?|年 ?第?)(\d\d?)週?", _week),
    (r"(平成|令和)(\d+|元)年(\d\d?)月(?:(\d\d?)日)?", _era),
    (r"(\d\d?)[/-](\d{4})", lambda month, year: _day(year, month)),
    (rf"((?=.*\d\d)(?=.*{_MONTH})[\w ,./:-]{{6,40}})", _named),
]
_SHORT = r"(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)" + _ENDING
_READINGS: dict[str, list[tuple[str, Callable[..., dt.date]]]] = {
    "%d/%m/%Y": [(_SHORT, lambda d, m, y: _day(y, m, d)), *_PLAIN],
    "%m/%d/%Y": [(_SHORT, lambda m, d, y: _day(y, m, d)), *_PLAIN],
    "%y/%m/%d": [(r"(\d\d)[-/.](\d\d?)[-/.](\d\d?)", _day)],
    "%Y%m%d": [(r"(\d{4})(\d\d)(\d\d)?", _day)],
    "%G%V": [(r"(\d{4})[-/]?(\d\d?)", _week)],
    "%Y": [(r"(\d{4})", lambda year: _day(year, "1"))],
    "serial": [(r"(\d{5})(?:\.0*)?", lambda n: dt.date(1899, 12, 30) + dt.timedelta(int(n)))],
}


def _read(cell: object, forms: list[tuple[str, Callable[..., dt.date]]]) -> dt.date | None:
    text = tidy(cell)
    for pattern, make in forms:
        if match := re.fullmatch(pattern, text, re.IGNORECASE):
            try:
                date = make(*match.groups())
            except (ValueError, OverflowError):
                continue
            return date if 1800 < date.year < 2200 else None
    return None


def looks_like_date(cell: object) -> bool:
    return any(_read(cell, _READINGS[order]) for order in ["%d/%m/%Y", "%m/%d/%Y"])


def _steps(dates: pd.Series) -> tuple[str | None, pd.Series]:
    """The frequency of sorted dates, and the number of periods between neighbours."""
    days = dates.diff().dt.days.iloc[1:]
    usual = days[days > 0].median()
    if 28 <= usual <= 31:
        return "month", (12 * dates.dt.year + dates.dt.month).diff().iloc[1:]
    return {1: "day", 7: "week"}.get(usual), days / usual


def _irregular(dates: pd.Series) -> float:
    frequency, steps = _steps(dates.sort_values())
    return float((steps != 1).mean()) if frequency else 2.0


def with_format(column: pd.Series, date_format: str) -> pd.Series:
    """A column with the cells that follow the user's format turned into dates."""
    try:
        dates = pd.to_datetime(column.map(tidy), format=date_format, errors="coerce")
    except (ValueError, re.error):
        raise InputError(
            f"`date_format` '{date_format}' is not a form such as '%d/%m/%Y'."
        ) from None
    return column.mask(dates.notna(), dates.astype(object))


def parse(column: pd.Series) -> pd.Series:
    """The one reading of a column that gives a date in every row."""
    tried = {
        name: pd.to_datetime(pd.Series({row: _read(x, forms) for row, x in column.items()}))
        for name, forms in _READINGS.items()
    }
    complete = {name: dates for name, dates in tried.items() if dates.notna().all()}
    if not complete:
        row = min(tried.values(), key=lambda dates: dates.isna().sum()).isna().idxmax()
        raise InputError(
            f"Row {row}, column '{column.name}': '{column[row]}' is not a date. Correct it, or "
            "give the form in `date_format`, such as '%d/%m/%Y'."
        )
    scores = {name: _irregular(dates) for name, dates in complete.items()}
    first, *rivals = [name for name in complete if scores[name] == min(scores.values())]
    for rival in rivals if scores[first] == 0 else []:
        if (differs := complete[first] != complete[rival]).any():
            row = differs.idxmax()
            raise InputError(
                f"Row {row}, column '{column.name}': '{column[row]}' could be "
                f"{complete[first][row]:%d %B %Y} or {complete[rival][row]:%d %B %Y}. "
                f"Set `date_format`, such as '{first}' or '{rival}'."
            )
    return complete[first].dt.normalize().astype("datetime64[ns]").rename(column.name)


def frequency(dates: pd.Series) -> str:
    """ "day", "week" or "month" for sorted dates with no gap or repeat."""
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
        spacing = "annual" if 360 < days < 370 else f"{days:g} days apart"
        raise InputError(
            f"The dates in {where} are {spacing}. Only daily, weekly and monthly data are "
            "fine enough to show carry-over and seasons."
        )
    for i in np.flatnonzero(steps != 1)[:1]:
        raise InputError(
            f"Rows {dates.index[i]} and {dates.index[i + 1]}, {where}: {dates.iloc[i]:%Y-%m-%d} "
            f"is followed by {dates.iloc[i + 1]:%Y-%m-%d}, but the data are by {name}. "
            f"Add the missing {name}s or correct the date."
        )
    return name


def one(value: object, what: str) -> pd.Timestamp:
    """A date in a parameter, where only year, month and day in that order are accepted."""
    if (date := _read(value, _PLAIN[:1])) is None:
        raise InputError(f"{what} must be a date such as 2025-03-31, not '{value}'.")
    return pd.Timestamp(date)

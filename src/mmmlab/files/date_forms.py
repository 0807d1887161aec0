"""One cell as a date, in the forms that people write."""

import datetime as dt
import re
from collections.abc import Callable, Iterator


class WeekLabel(dt.date):
    """The Monday of a week that is written by its number."""


class RangeStart(dt.date):
    """The first day of a period that is written as a range."""


type Forms = list[tuple[re.Pattern[str], Callable[..., dt.date]]]

_YEARS = range(1801, 2200)  # outside these, the digits are something else
_LONGEST_RANGE = 30  # days from the first of a month to its last
_ERAS = {"平成": 1988, "令和": 2018}
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]

_MONTH = (
    r"(jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_DAY = r"(\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"['’]?(\d{4}|\d\d)"
_WEEK = r"(?:W|Wk|Week|KW|CW)[ .]*(\d\d?)"
_GAP = r"[-/., ]*"
_OPENING = rf"(?:(?:{_WEEKDAY}|week (?:of|commencing|starting|beginning)|w/?c)[., ]+)?"
_ENDING = rf"(?:(?:T|[, ]+(?:at )?|:)\d\d?:\d\d.*| ?\(\w{{1,3}}\)|[, ]+{_WEEKDAY})?"
_RANGE_MARK = re.compile(r" ?(?:[-–—~〜]|\.\.+|\b(?:to|bis)\b|(?<=-\d\d)/(?=\d{4}-)) ?", re.I)


def _year(digits: str) -> int:
    return dt.datetime.strptime(digits, "%y").year if len(digits) == 2 else int(digits)


def _month(text: str) -> int:
    return int(text) if text.isdigit() else _MONTHS.index(text[:3].lower()) + 1


def _day(year: str, month: str, day: str | None = None) -> dt.date:
    return dt.date(_year(year), _month(month), int(day or 1))


def _day_first(day: str, month: str, year: str) -> dt.date:
    return _day(year, month, day)


def _month_first(month: str, day: str, year: str) -> dt.date:
    return _day(year, month, day)


def _week(year: str, week: str) -> dt.date:
    return WeekLabel.fromisocalendar(int(year), int(week), 1)


def _era(era: str, year: str, month: str, day: str | None) -> dt.date:
    return _day(str(_ERAS[era] + int(year.replace("元", "1"))), month, day)


def _forms(*forms: tuple[str, Callable[..., dt.date]]) -> Forms:
    return [(re.compile(_OPENING + form + _ENDING, re.IGNORECASE), make) for form, make in forms]


YEAR_FIRST = _forms((r"(\d{4}) ?[-/.年년] ?(\d\d?) ?[-/.月월] ?(\d\d?)[日일.]?", _day))
_NAMED_DAYS = _forms(
    (rf"{_DAY}{_GAP}(?:of )?{_MONTH}{_GAP}{_YEAR}", _day_first),
    (rf"{_MONTH}[., ]*{_DAY}(?: \d\d:[\d:]+(?: [A-Z]+)?)?[, ]+{_YEAR}", _month_first),
    (rf"{_MONTH}[-/.]{_DAY}[-/.]{_YEAR}", _month_first),
    (rf"(\d{{4}}){_GAP}{_MONTH}{_GAP}{_DAY}", _day),
)
_PERIODS = _forms(
    (r"(\d{4}) ?[-/M年년] ?(\d\d?)[月월]?", _day),
    (r"(\d\d?)[/-](\d{4})", lambda month, year: _day(year, month)),
    (rf"{_MONTH}{_GAP}{_YEAR}", lambda month, year: _day(year, month)),
    (rf"(\d{{4}}){_GAP}{_MONTH}", _day),
    (rf"Y?(\d{{4}})[-_/., ]*{_WEEK}", _week),
    (r"(\d{4})年 ?第?(\d\d?)[週周]?", _week),
    (rf"{_WEEK}[-_/., ]+(\d{{4}})", lambda week, year: _week(year, week)),
    (r"(平成|令和)(\d+|元)年(\d\d?)月(?:(\d\d?)日)?", _era),
)
_SHORT = r"(\d\d?)(?:[-/]|\. ?)(\d\d?)(?:[-/]|\. ?)(\d{4}|\d\d)\.?"
_DAY_FIRST = _forms((_SHORT, _day_first)) + YEAR_FIRST + _NAMED_DAYS
_MONTH_FIRST = _forms((_SHORT, _month_first)) + YEAR_FIRST + _NAMED_DAYS

# Each way to read a column: the forms of a day, which may bound a range, and any other forms.
READINGS: dict[str, tuple[Forms, Forms]] = {
    "%d/%m/%Y": (_DAY_FIRST, _PERIODS),
    "%m/%d/%Y": (_MONTH_FIRST, _PERIODS),
    "%y/%m/%d": (_forms((r"(\d\d)[-/.](\d\d?)[-/.](\d\d?)", _day)), []),
    "%Y%m%d": (
        _forms((r"(\d{4})(\d\d)(\d\d)(?:\.0)?", _day)),
        _forms((r"(\d{4})(\d\d)(?:\.0)?", _day)),
    ),
    "%G%V": ([], _forms((r"(\d{4})[-/]?(\d\d?)(?:\.0)?", _week))),
    "%Y": ([], _forms((r"(\d{4})", lambda year: _day(year, "1")))),
}


def single(text: str, forms: Forms) -> dt.date | None:
    for pattern, make in forms:
        if match := pattern.fullmatch(text):
            try:
                date = make(*match.groups())
            except ValueError:
                continue
            return date if date.year in _YEARS else None
    return None


def _is_short_for(text: str, date: dt.date) -> bool:
    """Whether text such as "7", "Jan 7" or "07.01." gives this date's day, and perhaps month."""
    words = re.findall(r"\d+|[a-z]+", re.sub(r"(?<=\d)(st|nd|rd|th)", "", text.lower()))
    if not all(word.isdecimal() or re.fullmatch(_MONTH, word) for word in words):
        return False
    fields = [int(word) if word.isdecimal() else _MONTHS[_month(word) - 1] for word in words]
    months = [date.month, _MONTHS[date.month - 1]]
    return fields == [date.day] or any(fields in ([date.day, m], [m, date.day]) for m in months)


def _nearby(date: dt.date, direction: int) -> Iterator[dt.date]:
    return (date + dt.timedelta(direction * days) for days in range(_LONGEST_RANGE + 1))


def _range_start(left: str, right: str, days: Forms) -> dt.date | None:
    """The first day of a range, either end of which may leave out what the other gives."""
    start, end = single(left, days), single(right, days)
    if end is None and (month := re.match(_MONTH, left, re.IGNORECASE)):  # Jan 1 - 7, 2024
        end = single(f"{month[0]} {right}", days)
    if start and end:
        return start if 0 <= (end - start).days <= _LONGEST_RANGE else None
    if end:
        return next((date for date in _nearby(end, -1) if _is_short_for(left, date)), None)
    if start and any(_is_short_for(right, date) for date in _nearby(start, 1)):
        return start
    return None


def read(text: str, reading: str) -> dt.date | None:
    days, others = READINGS[reading]
    if date := single(text, days) or single(text, others):
        return date
    for mark in _RANGE_MARK.finditer(text):
        if start := _range_start(text[: mark.start()], text[mark.end() :], days):
            return RangeStart(start.year, start.month, start.day)
    return None

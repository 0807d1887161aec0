"""The types of what a user types as a parameter. Each has one meaning, or is refused.

Table cells are read leniently, by `numbers` and `dates`. Nothing here guesses.
"""

import calendar
import datetime
import functools
import math
import re
import unicodedata
from dataclasses import dataclass
from numbers import Real
from typing import Annotated, Any

import pydantic
from pydantic import AfterValidator, BeforeValidator, PlainValidator

from mmmlab.errors import InputError, unknown

MAX_AMOUNT = 1e15  # beyond this, a float cannot hold whole units of money

_NUMBER = re.compile(r"[+-]?(\d+(_\d{3})*\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
# A last zero adds nothing to a decimal, so 500.000 and 1.500 may well mean thousands.
_DOTTED = re.compile(r"[+-]?[1-9]\d{0,2}\.\d\d0")
_DATE = r"(\d{4}) ?[-/.年] ?(\d\d?) ?[-/.月] ?(\d\d?)日?(?:[T ]00:00(?::00)?)?"
_UNTIL = r"\s*(?:\.\.\.?|--?|[–—~〜/]|to)\s*"


def _text(value: object) -> str:
    return unicodedata.normalize("NFKC", str(value)).replace("−", "-").strip()


def refuse_dotted(text: str) -> None:
    if _DOTTED.fullmatch(text):
        raise InputError(
            f"{text} could be {float(text):g} or {text.replace('.', '')}. Write the one you mean."
        )


def is_number(value: object) -> bool:
    return not isinstance(value, bool) and bool(_NUMBER.fullmatch(_text(value)))


def _number(value: object) -> float:
    if not is_number(value):
        raise ValueError(f"must be a number, such as 1.5 or 20000, not {value!r}")
    if isinstance(value, Real):
        return float(value)
    refuse_dotted(_text(value))
    if not math.isfinite(number := float(_text(value))):
        raise ValueError(f"must be a finite number, not {value!r}")
    return number


def _amount(value: object) -> float:
    if _GROUPED.fullmatch(_text(value)):
        value = float(_text(value).replace(",", ""))
    if abs(number := _number(value)) > MAX_AMOUNT:
        raise ValueError(f"is {number:g}, past the limit of {MAX_AMOUNT:g}")
    return number


def _above_zero(number: float) -> float:
    if number <= 0:
        raise ValueError(f"must be above zero, not {number:g}")
    return number


def _not_negative(number: float) -> float:
    if number < 0:
        raise ValueError(f"cannot be negative, but is {number:g}")
    return number


@dataclass(frozen=True)
class Percent:
    """So many percent of something that the context gives."""

    points: float

    def __str__(self) -> str:
        return f"{self.points:g}%"


def _or_percent(value: object) -> float | Percent:
    text = _text(value)
    if not text.endswith("%"):
        return _not_negative(_amount(value))
    if text.startswith(("+", "-")):
        raise ValueError(f"must be a level, such as 70% or 130%, and not a change such as {text}")
    return Percent(_number(text.removesuffix("%")))


def _day(year: str, month: str, day: str) -> datetime.date:
    try:
        return datetime.date(int(year), int(month), int(day))
    except ValueError:
        raise ValueError(f"has {year}-{month}-{day}, which is not in the calendar") from None


def _date(value: object) -> datetime.date:
    if not (match := re.fullmatch(_DATE, _text(value))):
        raise ValueError(f"must be a date such as 2025-03-31, not '{value}'")
    return _day(*match.groups())


@dataclass(frozen=True)
class Days:
    """A date, or a range of dates with both ends included."""

    first: datetime.date
    last: datetime.date

    def holds(self, other: "Days") -> bool:
        return self.first <= other.first and other.last <= self.last

    def __str__(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first}..{self.last}"


def _days(value: object) -> Days:
    if month := re.fullmatch(r"(\d{4})-(\d\d)", _text(value)):
        first = _day(month[1], month[2], "01")
        return Days(first, first.replace(day=calendar.monthrange(first.year, first.month)[1]))
    if not (match := re.fullmatch(f"{_DATE}(?:{_UNTIL}{_DATE})?", _text(value))):
        raise ValueError(
            "must be a date such as 2025-03-31, or a range such as 2025-03-03..2025-03-31, "
            f"not '{value}'"
        )
    first = _day(*match.groups()[:3])
    last = _day(*match.groups()[3:]) if match[4] else first
    if last < first:
        raise ValueError(f"has the range '{value}', which ends before it starts")
    return Days(first, last)


def _dates_once(value: object) -> object:
    if not isinstance(value, dict):
        raise ValueError("must map dates to numbers, such as {2025-03-03: 1.2}")
    keys = [_days(key) for key in value]
    if len(set(keys)) < len(keys):
        raise ValueError(f"has {max(keys, key=keys.count)} twice")
    return value


def as_list(value: object) -> object:
    """One item stands for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


Number = Annotated[float, BeforeValidator(_number)]
Positive = Annotated[Number, AfterValidator(_above_zero)]
Amount = Annotated[float, BeforeValidator(_amount)]  # may have commas between thousands
PositiveAmount = Annotated[Amount, AfterValidator(_above_zero)]
Money = Annotated[Amount, AfterValidator(_not_negative)]
NumberOrPercent = Annotated[float | Percent, PlainValidator(_or_percent)]
Date = Annotated[datetime.date, PlainValidator(_date)]
DateRange = Annotated[Days, PlainValidator(_days)]
DATES_ONCE = BeforeValidator(_dates_once)  # for a mapping with dates for keys


class Form(pydantic.BaseModel):
    """A mapping with known keys. A misspelt or an empty one is refused."""

    model_config = pydantic.ConfigDict(frozen=True, defer_build=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise ValueError(f"must be a mapping with keys from: {', '.join(cls.model_fields)}")
        for key, value in given.items():
            if key not in cls.model_fields:
                raise unknown("key", key, cls.model_fields)
            if value is None:
                raise ValueError(f"has no value for `{key}`")
        return given


@functools.cache
def adapter(kind: Any) -> pydantic.TypeAdapter:
    return pydantic.TypeAdapter(kind)


def read(kind: Any, value: object, what: str) -> Any:
    """`value` as one of the types above. A refusal starts with `what`, and names the key."""
    try:
        return adapter(kind).validate_python(value)
    except pydantic.ValidationError as refusal:
        error = refusal.errors()[0]
    keys = [key for key in error["loc"] if isinstance(key, str)]
    where, cause = ": ".join([what, *keys]), error.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        raise InputError(f"{where}: {cause}")
    if cause:
        raise InputError(f"{where} {cause}.")
    if error["type"] == "missing":
        raise InputError(f"{where} is missing.")
    raise InputError(f"{where} is {error['input']!r}. {error['msg']}.")

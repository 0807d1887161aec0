"""Numbers as people write them: grouped digits, decimal commas, currency signs."""

import math
import re
import unicodedata
from collections.abc import Iterable
from numbers import Real

import pandas as pd

from mmmlab.errors import InputError

BLANKS = {"", "na", "n/a", "nan", "null", "none", "#n/a"}
# In Shift-JIS, the yen sign's byte reads as a backslash and the pound sign's as a bracket.
_CURRENCY = (
    r"[A-Z]{0,2}[$€£¥₹₩₽₺₪฿₫₱\\」]|円|元|kr\.?|zł|Kč|руб\.?|Rs\.?|"
    "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|RUB|KRW|SGD|HKD|ZAR"
)
_SIGN = re.compile(_CURRENCY)
_GROUPED = r"[1-9]\d{{0,2}}(?:{0}\d{{2,3}})*{0}\d{{3}}"
_FORMS = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|{_GROUPED.format(f"[{group} '’]")})(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+)?"
    )
    for mark, group in [(".", ","), (",", ".")]
}


def tidy(cell: object) -> str:
    """A cell as trimmed text, with full-width characters and odd spaces made plain."""
    return unicodedata.normalize("NFKC", str(cell)).replace("−", "-").strip()


def is_blank(cell: object) -> bool:
    return tidy(cell).lower() in BLANKS


def readings(cell: object) -> dict[str, float]:
    """The value of a cell under each decimal mark that makes it a number."""
    if isinstance(cell, Real):
        return dict.fromkeys(_FORMS, float(cell)) if math.isfinite(cell) else {}
    text, factor = _SIGN.sub("", tidy(cell)).strip(), 1.0
    if text in {"-", "–", "—"}:  # zero, in accounting formats
        return dict.fromkeys(_FORMS, 0.0)
    if text.startswith("(") and text.endswith(")"):
        text, factor = text[1:-1].strip(), -1.0
    if text.endswith("%"):
        text, factor = text[:-1].strip(), factor / 100
    values = {
        mark: factor * float(re.sub(rf"[^\d{mark}eE+-]", "", text).replace(",", "."))
        for mark, form in _FORMS.items()
        if form.fullmatch(text)
    }
    return {mark: value for mark, value in values.items() if math.isfinite(value)}


def certain_marks(cells: Iterable[object]) -> set[str]:
    """The decimal marks that some cell cannot do without."""
    found = (readings(cell) for cell in set(cells))
    return {mark for each in found if len(each) == 1 for mark in each}


def parse(column: pd.Series, decimal: str | None, fallback: str | None) -> pd.Series:
    """A column as floats, with NaN for blanks.

    The decimal mark is `decimal` if the user gave one, else the one that the column needs,
    else `fallback`, the rest of the file's.
    """

    def refuse(row: object, why: str) -> InputError:
        return InputError(f"Row {row}, column '{column.name}': '{column[row]}' {why}")

    filled = {row: cell for row, cell in column.items() if not is_blank(cell)}
    found = {row: readings(cell) for row, cell in filled.items()}
    needed = next((next(iter(each)) for each in found.values() if len(each) == 1), None)
    mark = decimal or needed or fallback
    currencies: set[str] = set()
    for row, each in found.items():
        if not each:
            raise refuse(row, "is not a number.")
        if mark is None and each["."] != each[","]:
            raise refuse(
                row, f"could be {each['.']:g} or {each[',']:g}. Set `decimal` to '.' or ','."
            )
        if mark and mark not in each:
            raise refuse(row, f"is not a number where the decimal mark (`decimal`) is '{mark}'.")
        currencies.update(_SIGN.findall(tidy(filled[row])))
        if len(currencies) > 1:
            raise refuse(row, "is in another currency than the rows above it.")
    values = {row: each[mark or "."] for row, each in found.items()}
    return pd.Series(values, index=column.index, dtype=float, name=column.name)

"""Numbers as people write them: grouped digits, decimal commas, currency signs."""

import math
import re
import unicodedata
from collections.abc import Iterable
from numbers import Real

import pandas as pd

from mmmlab.errors import InputError

BLANKS = {"", "na", "n/a", "nan", "null", "none", "#n/a"}
UNCALCULATED = "#FORMULA?"  # stands for a formula that was saved without its result
_ERROR = re.compile(r"#[^a-z\d\s][^a-z\s]*[!?]|#{3,}|Err:\d{3}")  # #REF!, #DIV/0!, #WERT!, ####
_CURRENCY = (
    r"[A-Z]{0,2}[$¢£¥֏৳฿\u20a0-\u20c0]|円|元|원|[Kk]r\.?|zł|Kč|Ft|lei|Fr\.|руб\.?|грн\.?|Rs\.?|"
    "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|RMB|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|RUB|KRW|SGD|HKD|"
    "ZAR|AED|SAR|TRY|THB|IDR|MYR|PHP|VND|TWD|HUF|RON|ILS|ARS|CLP|COP|NGN|KES|EGP|UAH|"
    r"Rp\.?|RM|TL|"
    r"R(?= |\d+[., ]|[1-9]\d|$)|"  # the rand, but not a label such as R1
    r"\\"  # the yen sign, in Shift-JIS
)
_SIGN = re.compile(rf"(?<!\d)(?:{_CURRENCY})|(?:{_CURRENCY})(?! ?\d)")  # never between digits
_INVISIBLE = re.compile("[\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")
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
    text = str(cell)
    if not text.isascii():
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text)).replace("−", "-")
    return text.strip()


def is_blank(cell: object) -> bool:
    return tidy(cell).lower() in BLANKS


def error(cell: object) -> str | None:
    """What is wrong with a cell in which a spreadsheet's formula gave no value."""
    if cell == UNCALCULATED:
        return (
            "is a formula that was saved without its result. Open the workbook in a spreadsheet "
            "and save it again."
        )
    return "is not a number, but a formula's error." if _ERROR.fullmatch(tidy(cell)) else None


def refuse_errors(column: pd.Series) -> None:
    for row, cell in column.items():
        if why := error(cell):
            shown = "the cell" if cell == UNCALCULATED else f"'{cell}'"
            raise InputError(f"Row {row}, column '{column.name}': {shown} {why}")


def looks_like_number(cell: object) -> bool:
    """Whether a cell is a number, or a formula that should have given one."""
    return bool(readings(cell) or error(cell))


def readings(cell: object) -> dict[str, float]:
    """The value of a cell under each decimal mark that makes it a number."""
    if isinstance(cell, Real):
        return dict.fromkeys(_FORMS, float(cell)) if math.isfinite(cell) else {}
    text, factor = _SIGN.sub("", tidy(cell)).strip(), 1.0
    text = re.sub(r"^[-–] ?(?=[\d.,])", "-", text)  # -$ 5, or a typographer's minus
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

    refuse_errors(column)
    filled = {row: cell for row, cell in column.items() if not is_blank(cell)}
    found = {row: readings(cell) for row, cell in filled.items()}
    needed = next((next(iter(each)) for each in found.values() if len(each) == 1), None)
    mark = decimal or needed or fallback
    currencies: set[str] = set()
    for row, each in found.items():
        if not each:
            raise refuse(row, "is not a number. Remove any unit or word from the cell.")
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

"""Numbers as people write them: grouped digits, decimal commas, currency signs."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from mmmlab.errors import InputError

BLANKS = {"", "na", "n/a", "nan", "null", "none", "#n/a"}
_REAL = int, float, np.integer, np.floating, np.bool_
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
BARE = re.compile(r"-?[0-9,]+\.?[0-9]*")  # digits, with no sign of a unit or of a date
# A sign never stands between digits. The opening test only passes over digits quickly.
_SIGN = re.compile(rf"(?=[^\d.,])(?:(?<!\d)(?:{_CURRENCY})|(?:{_CURRENCY})(?! ?\d))")
_MINUS = re.compile(r"^[-–] ?(?=[\d.,])")  # as left of "-$ 5", or a typographer's
_INVISIBLE = re.compile("[\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")
_GROUPED = r"[1-9]\d{{0,2}}(?:{0}\d{{2,3}})*{0}\d{{3}}"
_FORMS = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|{_GROUPED.format(f"[{group} '’]")})(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+)?"
    )
    for mark, group in [(".", ","), (",", ".")]
}
_DIGITS, _INNER_ZEROS = str.maketrans("23456789", "1" * 8), re.compile(r"0(?<=[\d.,]0)")
_PLAIN_PATTERN = re.compile(r"\W*[01][01\W]*")  # with no letter, which may be an exponent's
_NOT_DIGITS = {mark: re.compile(rf"[^\d{mark}\n]+") for mark in ".,"}
_UNGROUP = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}


def tidy(cell: object) -> str:
    """A cell as trimmed text, with full-width characters and odd spaces made plain."""
    text = str(cell)
    if not text.isascii():
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text)).replace("−", "-")
    return text.replace("\0", "").strip()


def is_blank(cell: object) -> bool:
    return tidy(cell).lower() in BLANKS


def each(column: pd.Series, function: Callable[[Any], Any]) -> pd.Series:
    """`column.map`, with one call for each distinct cell."""
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    values = pd.Series([function(cell) for cell in distinct], dtype=object).to_numpy()[codes]
    return pd.Series(values, column.index, dtype=object, name=column.name)


def error(cell: object) -> str | None:
    """What is wrong with a cell in which a spreadsheet's formula gave no value."""
    if cell == UNCALCULATED:
        return (
            "is a formula that was saved without its result. Open the workbook in a spreadsheet "
            "and save it again."
        )
    return "is not a number, but a formula's error." if _ERROR.fullmatch(tidy(cell)) else None


def refuse_errors(column: pd.Series) -> None:
    for row, cell in column.drop_duplicates().items():
        if why := error(cell):
            shown = "the cell" if cell == UNCALCULATED else f"'{cell}'"
            raise InputError(f"Row {row}, column '{column.name}': {shown} {why}")


def looks_like_number(cell: object) -> bool:
    """Whether a cell is a number, or a formula that should have given one."""
    return bool(readings(cell) or error(cell))


def _bare(text: str) -> tuple[str, float]:
    """Text without the signs that may surround a number, and the factor that they stand for."""
    text, factor = _SIGN.sub("", text).strip(), 1.0
    if text in {"-", "–", "—"}:  # zero, in accounting formats
        return "0", factor
    if text.startswith("(") and text.endswith(")"):
        text, factor = text[1:-1].strip(), -1.0
    if text.endswith((",-", ".-")):  # a whole amount, in German and Nordic prices
        text = text[:-1]
    elif text.endswith("-"):  # negative, in some accounting exports
        text = f"-{text[:-1]}"
    if text.endswith("%"):
        text, factor = text[:-1].strip(), factor / 100
    return _MINUS.sub("-", text), factor


def readings(cell: object) -> dict[str, float]:
    """The value of a cell under each decimal mark that makes it a number."""
    if isinstance(cell, str) and BARE.fullmatch(cell):  # most cells, so they take the short way
        text, factor = cell, 1.0
    elif isinstance(cell, Real):
        return dict.fromkeys(_FORMS, float(cell)) if math.isfinite(cell) else {}
    else:
        text, factor = _bare(tidy(cell))
    values = {
        mark: factor * float(text.translate(_UNGROUP[mark]))
        for mark, form in _FORMS.items()
        if form.fullmatch(text)
    }
    return {mark: value for mark, value in values.items() if math.isfinite(value)}


def certain_marks(cells: Iterable[object]) -> set[str]:
    """The decimal marks that some cell cannot do without."""
    found = (readings(cell) for cell in set(cells))
    return {mark for each in found if len(each) == 1 for mark in each}


def _mark(cells: pd.Series, decimal: str | None, fallback: str | None) -> str:
    """The decimal mark of some filled cells, after checking that it makes each a number."""

    def refuse(row: object, why: str) -> InputError:
        return InputError(f"Row {row}, column '{cells.name}': '{cells[row]}' {why}")

    found = {row: readings(cell) for row, cell in cells.items()}
    needed = next((next(iter(each)) for each in found.values() if len(each) == 1), None)
    mark = decimal or needed or fallback
    currencies: set[str] = set()
    for row, each in found.items():
        if not each:
            refuse_errors(cells.loc[[row]])
            raise refuse(row, "is not a number. Remove any unit or word from the cell.")
        if mark is None and each["."] != each[","]:
            raise refuse(
                row, f"could be {each['.']:g} or {each[',']:g}. Set `decimal` to '.' or ','."
            )
        if mark and mark not in each:
            raise refuse(row, f"is not a number where the decimal mark (`decimal`) is '{mark}'.")
        currencies.update(_SIGN.findall(tidy(cells[row])))
        if len(currencies) > 1:
            raise refuse(row, "is in another currency than the rows above it.")
    return mark or "."


def has_currency(cell: object) -> bool:
    return bool(readings(cell) and _SIGN.search(tidy(cell)))


def _patterns(texts: pd.Series) -> np.ndarray:
    """Each cell with ones for its digits, but for a leading zero. A pattern has one reading."""
    ones = _INNER_ZEROS.sub("1", "\n".join(texts).translate(_DIGITS))
    patterns = np.array(ones.split("\n")[: len(texts)], dtype=object)
    is_plain = each(pd.Series(patterns), lambda x: "1" in x and bool(_PLAIN_PATTERN.fullmatch(x)))
    return np.where(is_plain.to_numpy(bool), patterns, texts.to_numpy(object))


def _digits(texts: Iterable[str], mark: str) -> np.ndarray:
    """The numbers that cells' digits and decimal marks make, without any sign."""
    return np.array(_NOT_DIGITS[mark].sub("", "\n".join(texts)).replace(mark, ".").split(), float)


def parse(column: pd.Series, decimal: str | None, fallback: str | None) -> pd.Series:
    """A column as floats, with NaN for blanks.

    The decimal mark is `decimal` if the user gave one, else the one that the column needs,
    else `fallback`, the rest of the file's. A long column has few patterns of digits and signs,
    and only one cell of each is read in full.
    """
    values = np.array([x if isinstance(x, _REAL) else np.nan for x in column], dtype=float)
    written = np.flatnonzero(~np.isfinite(values))
    lines = [str(cell).replace("\n", " ") for cell in column.to_numpy(object)[written]]
    texts = pd.Series(lines, column.index[written], dtype=object, name=column.name)
    groups = texts.groupby(_patterns(texts), sort=False).indices
    filled = {pattern: places for pattern, places in groups.items() if not is_blank(pattern)}
    mark = _mark(texts.iloc[sorted(places[0] for places in filled.values())], decimal, fallback)
    cells = texts.to_numpy()
    for pattern, places in filled.items():
        value = readings(pattern)[mark]
        if value and _PLAIN_PATTERN.fullmatch(str(pattern)):  # its signs stand for a factor
            value = value / _digits([str(pattern)], mark) * _digits(cells[places], mark)
        values[written[places]] = value
    return pd.Series(values, column.index, name=column.name)

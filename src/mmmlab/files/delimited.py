"""The rows of a CSV or TSV file."""

import csv
import io
import re
from collections import Counter

import chardet
import numpy as np

from mmmlab.errors import InputError
from mmmlab.files import dates, sheet

# With more candidates, a few Western or Japanese words are sometimes taken for another script.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp932", "cp1252"]
_NON_ASCII_WORD = re.compile(rb"[@-~]{0,3}[\x80-\xff][@-~\x80-\xff]*")
_SAMPLE_BYTES = 16  # chardet rules out Shift-JIS for a longer sample that is mostly katakana
_WINDOW = 1_000_000  # bytes in which words are gathered, from the first
_SEPARATORS = "\t;,|"


def _detect(raw: bytes) -> str | None:
    # A table is mostly digits, which drown the few words that show its encoding, so chardet is
    # given those words. Zero bytes mean wide characters, which cannot be cut up in this way.
    sample = raw
    if b"\0" not in raw:
        start = max(0, int(np.argmax(np.frombuffer(raw + b"\x80", np.int8) < 0)) - 3)
        sample = b" ".join(dict.fromkeys(_NON_ASCII_WORD.findall(raw, start, start + _WINDOW)))
    found = chardet.detect(sample, max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS)
    return found["encoding"]


def _as_utf8(raw: bytes, encoding: str | None) -> bytes:
    try:
        return raw.decode(encoding or _detect(raw) or "utf-8").removeprefix("\ufeff").encode()
    except (LookupError, UnicodeError) as error:
        if encoding:
            raise InputError(
                f"The file cannot be read with `encoding` '{encoding}': {error}."
            ) from None
        raise InputError(
            "The file is not text in a known encoding. Save it as UTF-8 CSV or as xlsx, or set "
            "`encoding`."
        ) from None


def _check_quotes(rows: sheet.Rows, separator: str) -> None:
    """Refuse a cell that has swallowed the dated rows below it."""
    for n, row in rows.items():
        if "\n" not in "".join(row):
            continue
        tall = [str(cell) for cell in row if "\n" in str(cell)]
        below = [line.split(separator) for cell in tall for line in cell.split("\n")[1:]]
        if any(len(x) >= max(2, len(row)) and any(map(dates.looks_like_date, x)) for x in below):
            raise InputError(f"Row {n} opens a quotation mark and does not close it.")


def read(raw: bytes, encoding: str | None) -> sheet.Sheet:
    lines = io.TextIOWrapper(io.BytesIO(_as_utf8(raw, encoding)), "utf-8")

    def split(separator: str, limit: int) -> sheet.Rows:
        lines.seek(0)
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        return sheet.filled(map(tuple, rows), limit)  # the garbage collector soon ignores tuples

    def merit(separator: str) -> tuple[int, int]:
        """How many rows are then dated, and how many share a width."""
        rows = [row for row in split(separator, sheet.SEARCHED).values() if len(row) > 1]
        return sum(map(sheet.has_date, rows)), max(Counter(map(len, rows)).values(), default=0)

    try:
        separator = max(_SEPARATORS, key=merit)
        rows = split(separator, sheet.MAX_ROWS + 1)
    except csv.Error as error:
        raise InputError(f"The file cannot be read as a table: {error}.") from None
    _check_quotes(rows, separator)
    return sheet.Sheet(rows, separator)

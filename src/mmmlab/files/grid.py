"""From a CSV, TSV or xlsx file to named columns of raw cells, indexed by the file's row numbers."""

import csv
import io
import itertools
import zipfile
from collections import Counter
from pathlib import Path
from statistics import median

import charset_normalizer
import pandas as pd

from mmmlab.errors import InputError, unknown
from mmmlab.files import dates, numbers

MAX_MEGABYTES = 20
MAX_ROWS = 10_000
MAX_COLUMNS = 500
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp932", "cp1252"]
_SEARCHED = 60  # rows in which the header is looked for

type Rows = list[list[object]]


def check_size(rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS:
        raise InputError(
            f"The table is past the limit of {MAX_ROWS:,} rows or {MAX_COLUMNS} columns."
        )


def _workbook_rows(raw: bytes, sheet: str | None) -> Rows:
    import openpyxl

    try:
        unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(raw)).infolist())
        if unpacked > 5e6 * MAX_MEGABYTES:
            raise InputError(f"The workbook unpacks past the limit of {5 * MAX_MEGABYTES} MB.")
        book = openpyxl.load_workbook(io.BytesIO(raw), read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError, OSError):
        raise InputError("The file is not a readable xlsx workbook.") from None
    if sheet is not None and sheet not in book.sheetnames:
        raise unknown("sheet", sheet, book.sheetnames)
    sheets = {}
    for page in [book[sheet]] if sheet else book.worksheets:
        page.reset_dimensions()
        cells = itertools.islice(page.iter_rows(values_only=True), MAX_ROWS + 1)
        sheets[page.title] = [["" if cell is None else cell for cell in row] for row in cells]
    tables = [name for name, rows in sheets.items() if _dated(rows) > 3] or list(sheets)[:1]
    if len(tables) > 1:
        raise InputError(f"Several sheets hold dated rows ({', '.join(tables)}). Set `sheet`.")
    return sheets[tables[0]]


def _dated(rows: Rows) -> int:
    return sum(any(map(dates.looks_like_date, row[:MAX_COLUMNS])) for row in rows[:_SEARCHED])


def _text_rows(raw: bytes, encoding: str | None) -> tuple[Rows, str]:
    # The words that tell encodings apart are in the header; the rest is digits.
    guess: dict = {"steps": 1, "chunk_size": 256, "cp_isolation": ENCODINGS}
    try:
        text = (
            raw.decode(encoding) if encoding else charset_normalizer.from_bytes(raw, **guess).best()
        )
    except (LookupError, UnicodeError) as error:
        raise InputError(
            f"The file cannot be read with `encoding` '{encoding}': {error}."
        ) from None
    if text is None:
        raise InputError(
            "The file is not text in a known encoding. Save it as UTF-8 CSV or as xlsx, or set "
            "`encoding`."
        )

    def split(separator: str, limit: int) -> Rows:
        lines = io.StringIO(str(text), newline=None)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        return [list(row) for row in itertools.islice(reader, limit)]

    def merit(separator: str) -> tuple[int, int]:
        rows = split(separator, _SEARCHED)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return _dated(rows), max(widths.values(), default=0)

    try:
        separator = max("\t;,|", key=merit)
        return split(separator, MAX_ROWS + 1), separator
    except csv.Error as error:
        raise InputError(f"The file cannot be read as a table: {error}.") from None


def _is_number(cell: object) -> bool:
    """A dash stands for zero among values, but also for "no unit" in a row of units."""
    return bool(numbers.readings(cell)) and numbers.tidy(cell) != "-"


def _header(rows: dict[int, list[object]]) -> tuple[int, int]:
    """The row numbers of the column names and of the first values, past any title."""
    top = dict(itertools.islice(rows.items(), _SEARCHED))
    counts = {n: sum(map(_is_number, row)) for n, row in top.items()}
    enough = max(2, 0.6 * median(counts.values()))
    has_values = {n: counts[n] >= enough or bool(_dated([row])) for n, row in top.items()}
    runs = [list(run) for values, run in itertools.groupby(top, has_values.get) if values]
    if not runs:
        raise InputError("The file has no rows of dates and numbers.")
    first = next(run for run in runs if len(run) >= min(6, max(map(len, runs))))[0]
    block: list[int] = []  # the unbroken rows of text just above the values
    for n in reversed([n for n in top if n < first]):
        if has_values[n] or (block and n != block[-1] - 1):
            break
        block.append(n)
    if not block:
        raise InputError(f"Row {first} holds values, and no row above it names the columns.")
    return max(block, key=lambda n: len({numbers.tidy(cell) for cell in top[n]} - {""})), first


def read(path: Path, sheet: str | None, encoding: str | None) -> tuple[pd.DataFrame, str | None]:
    """The table in a file, and its separator if it is text."""
    if not path.is_file():
        raise InputError(f"There is no file '{path}'.")
    if path.stat().st_size > 1e6 * MAX_MEGABYTES:
        raise InputError(f"'{path.name}' is past the limit of {MAX_MEGABYTES} MB.")
    if path.suffix.lower() in {".xls", ".ods", ".numbers"}:
        raise InputError(f"Save '{path.name}' as xlsx or CSV first.")
    raw = path.read_bytes()
    is_workbook = path.suffix.lower() in {".xlsx", ".xlsm"}
    cells, separator = (
        (_workbook_rows(raw, sheet), None) if is_workbook else _text_rows(raw, encoding)
    )
    check_size(len(cells), max(map(len, cells), default=0))
    rows = {n: row for n, row in enumerate(cells, 1) if any(map(numbers.tidy, row))}
    if not rows:
        raise InputError(f"'{path.name}' is empty.")
    header, first = _header(rows)
    body = {n: row for n, row in rows.items() if n >= first and row != rows[header]}
    names = [str(name).strip() for name in rows[header]]
    for n, row in body.items() if separator else []:
        if any(map(numbers.tidy, row[len(names) :])):
            raise InputError(
                f"Row {n} has {len(row)} fields, but row {header} names {len(names)} columns. "
                "A number with a comma in it needs quotation marks."
            )
    padded = [[*row, *[""] * len(names)][: len(names)] for row in body.values()]
    return pd.DataFrame(padded, index=list(body), columns=names, dtype=object), separator

"""From a file to named columns of raw cells, indexed by the file's row numbers."""

import itertools
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

from mmmlab.errors import InputError
from mmmlab.files import delimited, numbers, sheet

_ZIP, _OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # how these kinds of file begin
_VALUE_SHARE = 0.6  # of a typical row's numbers: a row of values may have blanks, a title has few
_VALUE_RUN = 6  # rows of values that must follow each other; a summary above the table is shorter


def load(path: Path, sheet_name: str | None, encoding: str | None) -> sheet.Sheet:
    """The rows of a file. Its content tells its kind, since exports are often misnamed."""
    if not path.is_file():
        raise InputError(f"There is no file '{path}'.")
    if path.stat().st_size > 1e6 * sheet.MAX_MEGABYTES:
        raise InputError(f"'{path.name}' is past the limit of {sheet.MAX_MEGABYTES} MB.")
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"'{path}' cannot be opened: {error.strerror}.") from None
    if raw.startswith(_OLD_OFFICE) or path.suffix.lower() in {".ods", ".numbers"}:
        raise InputError(f"Save '{path.name}' as xlsx or CSV first, with no password.")
    if raw.startswith(_ZIP):
        from mmmlab.files import workbook  # openpyxl is slow to import

        found = workbook.read(raw, sheet_name)
    else:
        found = delimited.read(raw, encoding)
    if not found.rows:
        raise InputError(f"'{path.name}' is empty.")
    sheet.check_size(len(found.rows), sheet.widest(found.rows))
    return found


def _heading(rows: sheet.Rows) -> tuple[list[int], int]:
    """The unbroken rows of text just above the values, lowest first, and the values' first row."""
    top = dict(itertools.islice(rows.items(), sheet.SEARCHED))
    counts = {n: sheet.count_numbers(row) for n, row in top.items()}
    has_dates = {n: sheet.has_date(row) for n, row in top.items()}
    fewest = 2 if any(has_dates.values()) else 1  # dates in an unknown form may have one number
    enough = max(fewest, _VALUE_SHARE * median(counts.values()))
    has_values = {n: counts[n] >= enough or has_dates[n] for n in top}
    runs = [list(run) for values, run in itertools.groupby(top, has_values.get) if values]
    if not runs:
        raise InputError("The file has no rows of dates and numbers.")
    first = next(run for run in runs if len(run) >= min(_VALUE_RUN, max(map(len, runs))))[0]
    block: list[int] = []
    for n in reversed([n for n in top if n < first]):
        if has_values[n] or (block and n != block[-1] - 1):
            break
        block.append(n)
    if not block:
        raise InputError(f"Row {first} holds values, and no row above it names the columns.")
    return block, first


def _two_levels(upper: list[str], lower: list[str]) -> list[str] | None:
    """The names from a row of groups over a row of their members, if that is what the rows are."""
    pairs = list(itertools.zip_longest(upper, lower, fillvalue=""))
    groups = pd.Series([own or None for own, _ in pairs], dtype=object).ffill().fillna("")
    spans_columns = any(
        group and not own and member for group, (own, member) in zip(groups, pairs, strict=True)
    )
    is_title = sum(map(bool, upper)) < 2
    if is_title or not spans_columns:
        return None
    return [
        f"{group} {member}".strip() if member and lower.count(member) > 1 else member or own
        for group, (own, member) in zip(groups, pairs, strict=True)
    ]


def _names(rows: sheet.Rows, block: list[int]) -> tuple[int, list[str]]:
    """The header's row number and the columns' names: the most varied row, past any title."""
    texts = {n: [str(cell).strip() for cell in rows[n]] for n in block}
    header = max(block, key=lambda n: len(set(texts[n]) - {""}))
    names = texts[header]
    if len(set(names) - {""}) < max(sheet.width(rows[n]) for n in block):  # some have no own name
        above, below = texts.get(header - 1, []), texts.get(header + 1, [])
        names = _two_levels(above, names) or _two_levels(names, below) or names
    return header, names


def columns(found: sheet.Sheet) -> pd.DataFrame:
    """The table among a file's rows."""
    rows = found.rows
    block, first = _heading(rows)
    header, names = _names(rows, block)
    body = {n: row for n, row in rows.items() if n >= first and row != rows[header]}
    widest = sheet.widest(body)
    if found.separator and widest > len(names):
        n = next(n for n, row in body.items() if sheet.width(row) > len(names))
        raise InputError(
            f"Row {n} has {sheet.width(body[n])} fields, but row {header} names "
            f"{len(names)} columns. A number with a comma in it needs quotation marks."
        )
    if numbers.UNCALCULATED in names:
        raise InputError(f"Row {header}: a column's name {numbers.error(numbers.UNCALCULATED)}")
    names = names[: max(sheet.width(list(names)), widest)]
    count = len(names)
    padded = [x if len(x) == count else [*x, *[""] * count][:count] for x in body.values()]
    cells = np.array(padded, dtype=object).reshape(len(body), count)
    return pd.DataFrame(cells, index=list(body), columns=names, dtype=object, copy=False)

"""The rows of an xlsx workbook, as a spreadsheet shows them."""

import bisect
import io
import re
import warnings
import zipfile
from typing import Any
from xml.etree import ElementTree

import openpyxl
from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries

from mmmlab.errors import InputError, unknown
from mmmlab.files import numbers, sheet

_MAX_UNPACKED_MEGABYTES = 100  # a workbook is many times slower to read than text
_TABLE_ROWS = 4  # a cover sheet may hold a few dates or numbers; a table holds at least so many
_XML = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
_STRICT = b"purl.oclc.org/ooxml/spreadsheetml"

type Place = tuple[int, int]  # a row's number, and a position in that row


def _rows(page: Any, limit: int = sheet.MAX_ROWS + 1) -> sheet.Rows:
    page.reset_dimensions()  # some programs state a wrong size
    rows = page.iter_rows(values_only=True)
    return sheet.filled((["" if x is None else x for x in row] for row in rows), limit)


def _choose(pages: list[Any], name: str | None) -> Any:
    """The named sheet, or else the one that holds a table, with hidden sheets last."""
    by_title = {page.title: page for page in pages}
    if name is not None:
        if str(name) not in by_title:
            raise unknown("sheet of cells", name, by_title)
        return by_title[str(name)]
    if len(pages) == 1:
        return pages[0]
    visible = [page for page in pages if page.sheet_state == "visible"]
    for candidates in visible, pages:
        tops = {page.title: _rows(page, sheet.SEARCHED).values() for page in candidates}
        dated = [x for x, top in tops.items() if sum(map(sheet.has_date, top)) >= _TABLE_ROWS]
        if len(dated) > 1:
            raise InputError(f"Several sheets hold dated rows ({', '.join(dated)}). Set `sheet`.")
        tables = dated or [
            title
            for title, top in tops.items()
            if sum(sheet.count_numbers(row) > 1 for row in top) >= _TABLE_ROWS
        ]
        if tables:
            return by_title[tables[0]]
    return pages[0]


def _layout(page: Any) -> tuple[list[str], dict[Place, str | None]]:
    """What openpyxl leaves out when it streams values: merged ranges, and formulas' results."""
    merges, results = [], {}
    with page._get_source() as source:
        for _, element in ElementTree.iterparse(source):
            if element.tag == f"{_XML}mergeCell":
                merges.append(element.attrib["ref"])
            elif element.tag == f"{_XML}row":
                for cell in element.iterfind(f"{_XML}c[@r][{_XML}f]"):
                    row, column = coordinate_to_tuple(cell.attrib["r"])
                    result = cell.findtext(f"{_XML}v")
                    is_text = cell.get("t") == "str"  # only text can be calculated and empty
                    results[row, column - 1] = result if is_text else result or None
                element.clear()
    return merges, results


def _uncalculated(results: dict[Place, str | None], settings: bytes) -> list[Place]:
    """A program that writes formulas saves no result, or 0 and a request to calculate them."""
    if set(results.values()) == {"0"} and re.search(rb'fullCalcOnLoad="(1|true)"', settings):
        return list(results)
    return [place for place, result in results.items() if result is None]


def _put(rows: sheet.Rows, n: int, position: int, value: object) -> None:
    row = [*rows.get(n, []), *[""] * (position + 1 - len(rows.get(n, [])))]
    rows[n] = [*row[:position], value, *row[position + 1 :]]


def _fill_down(rows: sheet.Rows, merges: list[str]) -> frozenset[Place]:
    """Repeat each merged cell in the rows that it spans, and return their places."""
    places, row_numbers = set(), list(rows)
    for merge in merges:
        column, top, _, bottom = range_boundaries(merge)
        if bottom > top and column <= len(rows.get(top, [])):
            start, stop = (bisect.bisect_left(row_numbers, n) for n in (top, bottom + 1))
            for n in row_numbers[start:stop]:
                _put(rows, n, column - 1, rows[top][column - 1])
            if stop - start > 1:
                places.add((top, column - 1))
    return frozenset(places)


def _read(raw: bytes, name: str | None) -> sheet.Sheet:
    archive = zipfile.ZipFile(io.BytesIO(raw))
    if sum(part.file_size for part in archive.infolist()) > 1e6 * _MAX_UNPACKED_MEGABYTES:
        raise InputError(
            f"The workbook unpacks past the limit of {_MAX_UNPACKED_MEGABYTES} MB. Save it as CSV."
        )
    settings = b"".join(archive.read(x) for x in archive.namelist() if x.endswith("workbook.xml"))
    if _STRICT in settings:  # openpyxl would find no cells
        raise InputError("The workbook is Strict Open XML. Save it as ordinary xlsx, or as CSV.")
    book = openpyxl.load_workbook(io.BytesIO(raw), read_only=True, data_only=True)
    page = _choose(book.worksheets, name)
    rows = _rows(page)
    sheet.check_size(len(rows), sheet.widest(rows))
    merges, results = _layout(page)
    for n, position in _uncalculated(results, settings):
        _put(rows, n, position, numbers.UNCALCULATED)
    rows = dict(sorted(rows.items()))
    return sheet.Sheet(rows, epoch=book.epoch.date(), merged=_fill_down(rows, merges))


def read(raw: bytes, name: str | None) -> sheet.Sheet:
    try:
        # openpyxl warns about the styles and drawings that it drops.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return _read(raw, name)
    except InputError:
        raise
    except Exception as error:  # openpyxl meets a damaged part with errors of every kind
        raise InputError(
            "The file is not a readable xlsx workbook. Save it again, as xlsx or CSV."
        ) from error

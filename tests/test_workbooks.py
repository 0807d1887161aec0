"""A workbook is read as a spreadsheet shows it."""

import datetime as dt
import zipfile

import openpyxl
import pytest
from openpyxl.chart import BarChart, Reference
from openpyxl.styles import PatternFill
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from mmmlab.errors import InputError
from mmmlab.mmm.data import load

DATES = [dt.datetime(2023, 1, 2) + dt.timedelta(weeks=i) for i in range(30)]


@pytest.fixture
def book():
    book = openpyxl.Workbook()
    book.active.append(["date", "sales", "tv", "x"])
    for i, date in enumerate(DATES):
        book.active.append([date, 100 + i, i % 5, i % 3])
    return book


@pytest.fixture
def read(book, tmp_path):
    """Save the book, with text replaced in its parts, and load it."""

    def read(changes=(), name="file.xlsx", channels=("tv",), **options):
        book.save(tmp_path / "saved")
        with (
            zipfile.ZipFile(tmp_path / "saved") as saved,
            zipfile.ZipFile(tmp_path / name, "w") as changed,
        ):
            for part in saved.namelist():
                text = saved.read(part).decode().replace(" />", "/>").replace("<v/>", "<v></v>")
                for old, new in changes:
                    text = text.replace(old, new)
                changed.writestr(part, text)
        return load(tmp_path / name, None, "sales", list(channels), ["x"], **options)

    return read


def test_a_merged_control_holds_in_every_row(book, read):
    for i in range(30):
        book.active.cell(i + 2, 4).value = "sale" if i == 3 else None
    book.active.merge_cells("D5:D10")
    assert read().controls["x=sale"].tolist() == [0] * 3 + [1] * 6 + [0] * 21


def test_merged_spend_is_ambiguous(book, read):
    book.active.merge_cells("C5:C10")
    with pytest.raises(InputError, match="Row 5, column 'tv': the cell is merged"):
        read()


def test_merged_headers(book, read):
    page = book.active
    page.insert_rows(1)
    for row in range(3, 33):
        page.cell(row, 5, 7), page.cell(row, 6, 8)
    for n, names in [
        (1, ["date", "sales", "Spend", None, "Views"]),
        (2, [None, None, "tv", "x", "tv", "web"]),
    ]:
        for column, name in enumerate(names, 1):
            page.cell(n, column).value = name
    for cells in "A1:A2", "B1:B2", "C1:D1", "E1:F1":
        page.merge_cells(cells)
    data = read(channels=["Spend tv", "Views tv"])
    assert data.spend.iloc[1].tolist() == [1, 7]


@pytest.mark.parametrize(("column", "name"), [(1, "date"), (2, "sales"), (3, "tv"), (4, "x")])
@pytest.mark.parametrize("result", ["<v></v>", "<v>0</v>"])
def test_a_formula_without_its_result_is_refused(book, read, column, name, result):
    for row in range(3, 32):
        book.active.cell(row, column, "=1+1")
    with pytest.raises(InputError, match=f"Row 3, column '{name}': the cell is a formula"):
        read([("<v></v>", result)])


def test_calculated_and_unused_formulas_are_read(book, read):
    book.active["C2"], book.active["E1"], book.active["E2"] = "=40+2", "other", "=1+1"
    assert read([("40+2</f><v>", "40+2</f><v>42")]).spend["tv"].iloc[0] == 42


def test_an_error_cell_is_named(book, read):
    book.active["D7"] = "#DIV/0!"
    with pytest.raises(InputError, match="Row 7, column 'x': '#DIV/0!'"):
        read()


def test_booleans_are_ones_and_zeros(book, read):
    for i in range(30):
        book.active.cell(i + 2, 4, i < 20)
    assert read().controls["x"].tolist() == [1] * 20 + [0] * 10


def test_formatting_does_not_count_towards_the_limits(book, read):
    for cell in "A20000", "ZZ3":
        book.active[cell].fill = PatternFill("solid", fgColor="FFFF00")
    assert list(read().dates) == DATES


def test_serial_numbers_follow_the_workbooks_calendar(book, read):
    book.epoch = CALENDAR_MAC_1904
    for row, date in enumerate(DATES, 2):
        book.active.cell(row, 1, (date - dt.datetime(1904, 1, 1)).days).number_format = "General"
    assert list(read().dates) == DATES


def test_the_visible_table_is_chosen(book, read):
    page = book.active
    old = book.copy_worksheet(page)
    old.title, old["B2"] = "2022", 7
    book.create_sheet("Cover", 0)["A1"] = "Exported 2024-01-05"
    chart = BarChart()
    chart.add_data(Reference(page, 2, 2, 2, 31))
    book.create_chartsheet("Chart", 0).add_chart(chart)
    with pytest.raises(InputError, match="Several sheets"):
        read()
    old.sheet_state = "hidden"
    assert read().sales.iloc[0] == 100
    assert read(sheet=2022).sales.iloc[0] == 7
    with pytest.raises(InputError, match="no sheet of cells 'Chart'"):
        read(sheet="Chart")


def test_an_unreadable_workbook_gets_a_plain_message(read):
    with pytest.raises(InputError, match="not a readable xlsx workbook"):
        read([("</sheetData>", "")])
    strict = "schemas.openxmlformats.org/spreadsheetml/2006", "purl.oclc.org/ooxml/spreadsheetml"
    with pytest.raises(InputError, match="Strict Open XML"):
        read([strict])


def test_a_misnamed_workbook_is_read(read):
    assert list(read(name="file.csv").dates) == DATES

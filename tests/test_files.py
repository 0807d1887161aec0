"""The same table, saved in the ways that people save it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmmlab import demands
from mmmlab.errors import InputError
from mmmlab.files import numbers, writing
from mmmlab.mmm.data import load

rng = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "date": pd.date_range("2023-01-02", periods=30, freq="7D"),
        "sales": rng.uniform(1e6, 2e7, 30).round(2),
        "tv": (rng.uniform(1e3, 1e5, 30) * (rng.random(30) < 0.7)).round(2),
        "price": rng.normal(0, 1, 30).round(2),
    }
)


def lines(separator=",", date="%Y-%m-%d", number=str, names=CLEAN.columns):
    rows = [[f"{x.date:{date}}", *map(number, x[1:])] for x in CLEAN.itertuples(index=False)]
    return [separator.join(row) for row in [names, *rows]]


def read(tmp_path, rows, encoding="utf-8", names=("date", "sales", "tv", "price"), **options):
    path = tmp_path / "file.csv"
    path.write_bytes("\r\n".join(rows).encode(encoding))
    return load(path, names[0], names[1], [names[2]], [names[3]], **options)


def assert_clean(data):
    assert list(data.dates) == list(CLEAN["date"])
    found = np.column_stack([data.sales, data.spend, data.controls])
    np.testing.assert_allclose(found, CLEAN[["sales", "tv", "price"]])


def german(x):
    return f"{x:,.2f}".translate(str.maketrans(",.", ".,"))


SAME = {
    "tabs": lines("\t"),
    "decimal commas": lines(";", "%d.%m.%Y", german),
    "spaces between thousands": lines(";", number=lambda x: german(x).replace(".", "\u202f")),
    "currency and grouping": lines(number=lambda x: f'"${x:,.2f}"' if x else " - "),
    "accounting negatives": lines(number=lambda x: f"({-x})" if x < 0 else str(x)),
    "month first": lines(date="%m/%d/%y"),
    "day first": lines(date="%d/%m/%Y"),
    "month names": lines(";", date="%b %d, %Y"),
    "Japanese dates": lines(date="%Y年%m月%d日"),
    "year-weeks": lines(date="%G-W%V"),
    "bare year-weeks": lines(date="%G%V"),
    "times": lines(date="%Y-%m-%dT00:00:00+09:00"),
    "title and total": ["Report", "Exported,2024-01-05", "", *lines(), "Total,1,2,3", "Source: us"],
    "unlabelled total": [*lines(), f",{CLEAN['sales'].sum()},{CLEAN['tv'].sum()},"],
    "units row": [lines()[0], ",EUR,EUR,index", *lines()[1:]],
    "newest first": [lines()[0], *lines()[:0:-1]],
    "header case": lines(names=["Date ", " SALES", "TV", "Price"]),
    "trailing empty rows and columns": [*(x + "," * 600 for x in lines()), *[",,"] * 20_000],
    "rand": lines(number="{} R".format),
    "a sign after the minus": lines(number=lambda x: f"-$ {-x}" if x < 0 else f"$ {x}"),
    "a minus after the number": lines(number=lambda x: f"{-x}-" if x < 0 else str(x)),
    "dust for zero": lines(number=lambda x: str(x or -2.5e-11)),
    "prefixed year-weeks": lines(date="Y%GW%V"),
    "week first": lines(date="KW %V/%G"),
    "weekdays": lines(";", date="%A, %B %d, %Y"),
    "ctime": lines(date="%a %b %d %H:%M:%S %Y"),
    "SAS dates": lines(date="%d%b%Y"),
    "two header rows": ["date,sales,Spend,,price", ",,tv,radio,"]
    + [f"{x.date:%Y-%m-%d},{x.sales},{x.tv},0,{x.price}" for x in CLEAN.itertuples()],
    "future rows": [*lines(), "2023-07-31,,500,", "2023-08-07,,,"],
}


@pytest.mark.parametrize("form", SAME)
def test_forms_give_the_clean_table(tmp_path, form):
    assert_clean(read(tmp_path, SAME[form]))


@pytest.mark.parametrize("encoding", ["cp932", "utf-16", "utf-8-sig"])
def test_japanese_headers(tmp_path, encoding):
    names = ["日付", "売上", "テレビ広告費", "価格"]
    assert_clean(read(tmp_path, lines(names=names), encoding, names))


@pytest.mark.parametrize("sign", "£€")
def test_western_windows_files(tmp_path, sign):
    names = ["Date", "Umsätze", "Télé", "price"]
    assert_clean(read(tmp_path, lines(number=f"{sign}{{}}".format, names=names), "cp1252", names))
    assert_clean(read(tmp_path, lines(number=f"{sign}{{}}".format), "cp1252"))


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        *(("cp1252", x) for x in ["Télévision", "TV (£)", "TV – brand", "Werbeausgaben_TV_Süd"]),
        *(("cp932", x) for x in ["テレビ・ラジオ・デジタル・チラシ", "広告", "CM費"]),
        *((x, "텔레비전") for x in ["utf-8", "utf-16", "utf-32"]),
        *((x, "Télé") for x in ["utf-16-le", "utf-16-be"]),
    ],
)
def test_a_few_words_show_the_encoding_wherever_they_are(tmp_path, encoding, name):
    names = ["date", "sales", name, "price"]
    assert read(tmp_path, lines(names=names), encoding, names).channels == [name]
    rows = [lines()[0], *(x.rpartition(",")[0] + "," for x in lines()[1:])]
    rows[-1] += name
    title = ["A long title. " * 2000, ""]
    assert list(read(tmp_path, title + rows, encoding).controls) == [f"price={name.casefold()}"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "gb18030"])
def test_a_byte_order_mark_goes_with_a_given_encoding(tmp_path, encoding):
    path = tmp_path / "file.csv"
    path.write_bytes(("\ufeff" + "\n".join(lines())).encode(encoding))
    assert_clean(load(path, "date", "sales", ["tv"], ["price"], encoding=encoding))


def test_workbooks_and_data_frames(tmp_path):
    CLEAN.to_excel(tmp_path / "file.xlsx", startrow=2)
    for source in tmp_path / "file.xlsx", CLEAN, CLEAN.set_index("date"):
        assert_clean(load(source, None, "sales", ["t*"], ["price"]))


def changed(row, text):
    rows = lines()
    rows[row - 1 : row] = [text] if text else []
    return rows


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (changed(5, None), "Rows 4 and 5, column 'date'.*missing weeks"),
        (changed(5, "2023-01-16,1,1,1"), "Rows 4 and 5, column 'date': 2023-01-16 appears 2 times"),
        (changed(5, "2023-01-23,1,-1,1"), "Row 5, column 'tv': -1 is negative"),
        (changed(5, "2023-01-23,1,,1"), "Row 5, column 'tv' is blank"),
        (changed(5, "2023-01-23,1,1,"), "Row 5, column 'price' is blank"),
        (changed(5, "2023-01-23,1,1,#REF!"), "Row 5, column 'price': '#REF!' is not a number"),
        (changed(5, "2023-01-23,1,12k,1"), "Row 5, column 'tv': '12k' is not a number"),
        (changed(5, "2023-01-23,1,19€50,1"), "Row 5, column 'tv': '19€50' is not a number"),
        (changed(29, '2023-07-10,1,1,"1'), "Row 29 opens a quotation mark"),
        (changed(5, "Jan 23 - 32 2023,1,1,1"), "Row 5, column 'date'"),
        (changed(5, "soon,1,1,1"), "Row 5, column 'date': 'soon' is not a date"),
        (changed(31, ",1,1,1"), "Row 31, column 'date'"),
        (changed(5, "2023-01-23,1,234,1,1"), "Row 5 has 5 fields"),
        (changed(1, "date,sales,tvs,price"), "no column 'tv'. Did you mean 'tvs'"),
        (changed(1, "date,sales,tv,tv"), "Two columns are named 'tv'"),
        (lines(";", number=lambda x: f"{1 + abs(x) % 9:.3f}"), "could be .* Set `decimal`"),
        ([lines()[0], *(f"{1990 + i},1{i},1,1" for i in range(30))], "annual"),
        ([*lines(), "2023-07-31,-,1,1", "2023-08-07,0,1,1"], "Row 32, column 'sales'.*blank"),
        (lines()[:9], "8 weeks of sales"),
        (lines()[:1], "no rows"),
        (["a"] * 1_100_001, "limit of 1,100,000 rows"),
    ],
)
def test_refusals_name_the_cause(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, rows)


def test_ambiguous_dates_name_the_parameter_that_settles_them():
    table = pd.DataFrame(
        {"day": [f"{m:02}/01/{y}" for y in (21, 22) for m in range(1, 13)], "x": range(24)}
    )
    assert demands.read(table).frequency == "month"  # no other reading is regular
    table["day"] = [f"{d:02}/01/21" for d in range(1, 25)]
    assert demands.read(table).frequency == "day"
    with pytest.raises(InputError, match="Set `date_format`"):
        demands.read(table[:12])


@pytest.mark.parametrize("first", ["2024-12-30", "2024-01-01"])
@pytest.mark.parametrize(
    "form",
    [
        "{0:%b} {0.day} - {1.day}, {1.year}",
        "{0:%b} {0.day}-{1.day}, {1.year}",
        "{0:%b %d} – {1:%b %d, %Y}",
        "{0:%b %d, %Y} - {1:%b %d, %Y}",
        "{0.day}-{1.day} {1:%b %Y}",
        "{0:%d %B} to {1:%d %B %Y}",
        "{0:%d.%m.}-{1:%d.%m.%Y}",
        "{0:%d/%m/%Y}-{1:%d/%m/%Y}",
        "{0:%m/%d/%y} - {1:%m/%d/%y}",
        "{0:%Y-%m-%d}/{1:%Y-%m-%d}",
        "{0:%Y%m%d}-{1:%Y%m%d}",
        "{0:%Y年%m月%d日}～{1:%m月%d日}",
    ],
)
def test_a_range_is_dated_by_its_first_day(form, first):
    starts = pd.date_range(first, periods=30, freq="7D")
    ranges = [form.format(x, x + pd.Timedelta(days=6)) for x in starts]
    data = load(CLEAN.assign(start_end=ranges), "start_end", "sales", ["tv"])
    assert list(data.dates) == list(starts)
    assert data.dates_mark == "start"


@pytest.mark.parametrize("date_format", [None, "Y%GW%V", "Y%YW%V"])
def test_years_of_52_weeks(date_format):
    labels = [f"Y{year}W{week:02}" for year in (2019, 2020, 2021) for week in range(1, 53)]
    table = pd.DataFrame({"week": labels, "sales": range(1, 157), "tv": 1})
    data = load(table, None, "sales", ["tv"], date_format=date_format)
    assert list(data.dates) == list(pd.date_range("2018-12-31", periods=156, freq="7D"))
    assert "no week 53" in data.notes[0]
    with pytest.raises(InputError, match="missing weeks"):
        load(table.drop(70), None, "sales", ["tv"], date_format=date_format)


@pytest.mark.parametrize(("code", "first"), [("%W", "2023-01-02"), ("%U", "2023-01-01")])
def test_a_week_in_a_date_format_means_its_first_day(code, first):
    table = CLEAN.assign(date=CLEAN["date"].dt.strftime(f"%Y wk{code}"))
    data = load(table, "date", "sales", ["tv"], date_format=f"%Y wk{code}")
    assert data.dates[0] == pd.Timestamp(first)


def test_a_date_format_goes_with_footnotes(tmp_path):
    assert_clean(read(tmp_path, [*lines(date="%d|%m|%Y"), "Source: us"], date_format="%d|%m|%Y"))
    with pytest.raises(InputError, match="not a form"):
        read(tmp_path, lines(), date_format="%Q")
    with pytest.raises(InputError, match="has no year"):
        read(tmp_path, lines(date="%d/%m"), date_format="%d/%m")


@pytest.mark.parametrize("name", ["WeekEnding", "week_end", "w/e", "Week ending", "Calendar week"])
def test_a_header_can_say_that_dates_end_their_weeks(name):
    data = load(CLEAN.rename(columns={"date": name}), name, "sales", ["tv"])
    assert data.dates_mark == ("start" if name == "Calendar week" else "end")


def test_controls_are_coded_merged_or_dropped():
    table = CLEAN.assign(copy=CLEAN["price"], flat=1, event=["na"] * 28 + ["Sale", "sale"])
    data = load(table, "date", "sales", ["tv"], ["price", "copy", "flat", "event"])
    assert list(data.controls) == ["price", "event=sale"]
    assert data.controls["event=sale"].sum() == 2
    assert "'price' and 'copy' are identical" in " ".join(data.notes)


@pytest.mark.parametrize("form", ["{} R", "{}°C", "{} Rand", "Ksh {}"])
def test_a_control_with_a_unit_is_numbers(form):
    price = np.resize([19.5, 20.0, 21.5, 18.0], 30)
    data = load(CLEAN.assign(x=[form.format(x) for x in price]), None, "sales", ["tv"], ["x"])
    assert data.controls["x"].tolist() == price.tolist()


@pytest.mark.parametrize(
    "cells", [["900k", "1.2M", "1.1M"], [1.5, 2.5, 3.5, *["tbc"] * 4], ["sale", "", "#REF!"]]
)
def test_numbers_and_errors_never_become_categories(cells):
    with pytest.raises(InputError, match="column 'x'.*is not a number"):
        load(CLEAN.assign(x=(cells * 10)[:30]), None, "sales", ["tv"], ["x"])


@pytest.mark.parametrize("form", ["Q{}", "R{}", "{}月", "Wave {}"])
def test_numbered_labels_stay_categories(form):
    table = CLEAN.assign(x=[form.format(1 + i % 4) for i in range(30)])
    data = load(table, None, "sales", ["tv"], ["x"])
    assert data.controls.shape[1] == 3
    assert "4 categories" in " ".join(data.notes)


SPEND = pd.DataFrame(rng.uniform(5e3, 3e4, (30, 3)), columns=["a_spend", "b_spend", "c_spend"])


@pytest.mark.parametrize(
    ("name", "total", "message"),
    [
        ("x_spend", SPEND.sum(axis=1), "the sum of a_spend, b_spend, c_spend"),
        ("x_spend", SPEND.sum(axis=1).round(-3), "the sum of a_spend, b_spend, c_spend"),
        ("x_spend", SPEND["a_spend"] + SPEND["c_spend"], "the sum of a_spend, c_spend"),
        ("total_spend", 1.15 * SPEND.sum(axis=1) + CLEAN["tv"], "a total"),
    ],
)
def test_a_total_is_not_a_channel(name, total, message):
    table = CLEAN.join(SPEND).assign(**{name: total})
    for channels in ["*_spend"], [name, *SPEND]:
        with pytest.raises(InputError, match=f"'{name}' is {message}"):
            load(table, None, "sales", channels)


def test_fixed_shares_and_a_large_channel_are_not_totals():
    a = SPEND["a_spend"]
    table = CLEAN.assign(x1=a, x2=a, x3=2 * a, x4=100, x5=100, x6=200, total_tv=1e6 + CLEAN["tv"])
    assert len(load(table, None, "sales", ["x*", "total_tv"]).channels) == 7


def test_value_and_prices_put_both_sides_in_money():
    data = load(
        CLEAN.assign(worth=2.5), "date", "sales", ["tv"], value="worth", prices={"tv": "1e2"}
    )
    assert data.value == pytest.approx(2.5)
    np.testing.assert_allclose(data.spend["tv"], 100 * CLEAN["tv"])


@given(st.integers(-(10**13), 10**13))
def test_a_formatted_number_reads_back(cents):
    assert numbers.readings(f"{cents / 100:,.2f}") == {".": cents / 100}
    assert numbers.readings(german(cents / 100) + " €") == {",": cents / 100}


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1),
    st.sampled_from(["{}", "$ {}", "{}%", "Rs. {}"]),
)
def test_a_column_reads_as_its_cells_do(cents, form):
    column = pd.Series([form.format(f"{x / 100:,.2f}") for x in cents] + ["-", "1e3"], dtype=object)
    expected = [numbers.readings(cell)["."] for cell in column]
    np.testing.assert_allclose(numbers.parse(column, ".", None), expected, rtol=1e-14)


def test_a_dash_for_no_cents_is_not_a_minus():
    assert numbers.readings("1.200,-") == {",": 1200}


def test_lakh_grouping():
    assert numbers.readings(" 5,54,97,076.1 ") == {".": 55497076.1}


@pytest.mark.parametrize("small", ["<1", "1 未満", "Weniger als 1"])
def test_trends_export(tmp_path, small):
    rows = [f"{d:%Y-%m-%d},{50 + i},{small if i % 2 else 2}" for i, d in enumerate(CLEAN["date"])]
    path = tmp_path / "multiTimeline.csv"
    path.write_text(
        "\n".join(["カテゴリ: すべて", "", "週,茶: (日本),珈琲: (日本)", *rows]), "utf-8"
    )
    assert demands.read(path, "珈琲").values.iloc[:2].tolist() == [2, 0.5]
    with pytest.raises(InputError, match="Set `keyword` to one of: 茶, 珈琲"):
        demands.read(path)


@pytest.mark.parametrize("keyword", ["Allianz", '"Allianz"', "allianz"])
def test_a_keyword_needs_no_quotation_marks(keyword):
    names = ["Mese", '"Allianz": (Italia)', '"Prima": (Italia)', "altro"]
    demand = demands.read(CLEAN.set_axis(names, axis=1), keyword)
    assert demand.values.tolist() == CLEAN["sales"].tolist()


def test_demand_cautions():
    values = demands.synthetic().values
    assert not demands.Demand("", values).cautions()
    spiked, partial = values.copy(), values.copy()
    spiked.iloc[100], partial.iloc[-1] = 400, 15
    for series, word in [(spiked, "spike"), (partial, "partial"), (values[:52], "too short")]:
        assert word in " ".join(demands.Demand("", series).cautions())


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    writing.write_csv(tmp_path / "x.csv", pd.DataFrame({"=a": ["=1+1", "テレビ"], "n": [-1, 2]}))
    assert (tmp_path / "x.csv").read_text("utf-8") == "\ufeff'=a,n\n'=1+1,-1\nテレビ,2\n"

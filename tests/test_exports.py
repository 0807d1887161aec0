"""Long exports, several files and finer periods give the same data as one clean table."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmmlab.errors import InputError
from mmmlab.mmm.data import load

rng = np.random.default_rng(0)
DAYS = pd.DataFrame(
    {
        "date": pd.date_range("2023-01-02", periods=210),
        "sales": rng.uniform(100, 200, 210),
        "radio": rng.uniform(10, 20, 210) * (rng.random(210) < 0.6),
        "tv": rng.uniform(30, 90, 210) * (rng.random(210) < 0.6),
        "price": rng.uniform(1, 2, 210),
    }
)
WEEKS = DAYS.groupby(np.arange(210) // 7).agg(
    {"date": "first", "sales": "sum", "radio": "sum", "tv": "sum", "price": "mean"}
)
PIVOT = {"names": "campaign", "values": "spent"}


def read(data, channels=("radio", "tv"), **options):
    return load(data, None, "sales", list(channels), ["price"], **options)


def assert_is(data, table):
    assert list(data.dates) == list(table["date"]) and data.channels == ["radio", "tv"]
    found = np.column_stack([data.sales, data.spend, data.controls])
    np.testing.assert_allclose(found, table[["sales", "radio", "tv", "price"]])


def long(table, kept=()):
    rows = table.melt(["date", *kept], ["tv", "radio"], "campaign", "spent")
    return rows if kept else rows[rows["spent"] > 0]


def test_a_long_export_beside_a_file_of_sales(tmp_path):
    ads = long(DAYS).sample(frac=1, random_state=0)
    ads.loc[ads.index[1::5], "campaign"] += " "
    ads.to_csv(tmp_path / "ads.csv", index=False)
    WEEKS[["date", "sales", "price"]].to_excel(tmp_path / "sales.xlsx", index=False)
    files = [tmp_path / "ads.csv", tmp_path / "sales.xlsx"]
    for data in files, ",".join(map(str, files)):
        found = read(data, [], pivot=PIVOT, blanks="zero")
        assert_is(found, WEEKS)
        assert found.file == "ads.csv, sales.xlsx"


def test_sales_that_each_row_repeats_count_once():
    data = read(long(WEEKS, ["sales", "price"]), [], pivot=PIVOT)
    assert_is(data, WEEKS)
    assert "'sales' is repeated in the rows" in " ".join(data.notes)


@given(st.floats(0.05, 0.95))
def test_rows_add_up_however_they_are_split(share):
    parts = [
        WEEKS.assign(shop=name, **{x: WEEKS[x] * size for x in ["sales", "radio", "tv"]})
        for name, size in [("a", share), ("b", 1 - share), ("Total", 1)]
    ]
    assert_is(read(pd.concat(parts, ignore_index=True), sum_over="shop"), WEEKS)


def test_days_add_up_to_whole_weeks_and_months():
    data = read(DAYS[3:-2], frequency="week")
    assert_is(data, WEEKS[1:-1])
    assert "2023-01-02 and 2023-07-24" in " ".join(data.notes) and not len(data.future_spend)
    years = pd.concat([DAYS] * 4, ignore_index=True).assign(
        date=pd.date_range("2021-01-15", periods=840)
    )
    months = read(years, frequency="month")
    assert months.dates[0] == pd.Timestamp("2021-02-01")
    assert months.sales.iloc[0] == pytest.approx(years["sales"][17:45].sum())


def test_weeks_that_are_dated_by_their_end_join_those_dated_by_their_start():
    ending = WEEKS[["tv", "radio"]].assign(**{"week ending": WEEKS["date"] + pd.Timedelta(days=6)})
    assert_is(read([WEEKS[["date", "sales", "price"]], ending]), WEEKS)
    with pytest.raises(InputError, match="start on different days"):
        read([WEEKS[["date", "sales", "price"]], ending.rename(columns={"week ending": "week"})])


def test_daily_files_that_meet_within_a_week_lose_nothing():
    assert_is(read([DAYS[:101], DAYS[101:]], frequency="week", blanks="zero"), WEEKS)
    late = DAYS.assign(tv=DAYS["tv"] * (DAYS.index >= 17))
    data = read([WEEKS.drop(columns="tv"), late[["date", "tv"]][17:]], blanks="zero")
    assert data.observed.all() and data.spend["tv"].sum() == pytest.approx(late["tv"].sum())


def test_totals_copies_and_slips_in_a_long_export():
    rows = long(WEEKS, ["sales", "price"])
    total = WEEKS.assign(campaign="Total", spent=1.1 * (WEEKS["tv"] + WEEKS["radio"]))[list(rows)]
    assert_is(read(pd.concat([rows, total], ignore_index=True), [], pivot=PIVOT), WEEKS)
    halves = pd.concat(
        [rows.assign(ad=x, spent=rows["spent"] / 2) for x in "ab"], ignore_index=True
    )
    assert_is(read(halves, [], pivot=PIVOT, sum_over="ad"), WEEKS)
    with pytest.raises(InputError, match="repeats an earlier row"):
        read(pd.concat([halves, halves[:4]], ignore_index=True), [], pivot=PIVOT)
    with pytest.raises(InputError, match="'sales' repeats one amount.*not on 2023-01-02"):
        read(rows.assign(sales=rows["sales"] + (rows.index == 0)), [], pivot=PIVOT)


def test_files_may_continue_each_other_but_not_disagree():
    assert_is(read([WEEKS[:20], WEEKS[15:]]), WEEKS)
    with pytest.raises(InputError, match="Two files have a column 'tv'"):
        read([WEEKS[:20], WEEKS[15:].assign(tv=1)])


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (
            long(WEEKS, ["sales", "price"]).assign(tv=1, radio=2),
            {},
            "'campaign' tells.*sum_over.*pivot",
        ),
        (
            WEEKS.assign(tv=[None] * 3 + [1] * 27, radio=[None] + [2] * 29),
            {},
            "1 in 'radio', 3 in 'tv'.*blanks: zero",
        ),
        (WEEKS, {"frequency": "day"}, "only known by week"),
        (WEEKS, {"exclude": ["2020-01-01"]}, "not within the data"),
        (WEEKS, {"blanks": "mean"}, "`blanks`"),
        (WEEKS, {"sum_over": "shop"}, "no column 'shop'"),
        (
            pd.concat([WEEKS, WEEKS[:3]], ignore_index=True).assign(shop="a"),
            {"sum_over": "shop"},
            "repeats an earlier row",
        ),
    ],
)
def test_refusals_name_the_parameter_that_would_serve(table, options, message):
    with pytest.raises(InputError, match=message):
        read(table, **options)


def test_blanks_are_zero_in_the_past_and_stay_open_in_the_future():
    table = WEEKS.assign(tv=WEEKS["tv"].mask(WEEKS.index % 4 == 1), sales=WEEKS["sales"][:28])
    data = read(table.drop(10), blanks="zero")
    assert (data.spend["tv"].iloc[1::4] == 0).all() and data.future_spend["tv"].isna().sum() == 1
    assert np.flatnonzero(~data.observed).tolist() == [10]


def test_excluded_and_blank_sales_keep_their_spend():
    data = read(WEEKS.assign(sales=WEEKS["sales"].drop(3)), exclude=["2023-03-08..2023-03-13"])
    assert np.flatnonzero(~data.observed).tolist() == [3, 9, 10]
    np.testing.assert_array_equal(data.spend, WEEKS[["radio", "tv"]])


@pytest.mark.parametrize(
    "options",
    [
        {"channels": ["tv_grp"], "costs": {"*_grp": "*_cost"}},
        {"channels": ["*_cost"], "costs": {"*_grp": "*_cost"}},
        {"channels": [], "costs": {"tv_grp": "tv_cost"}},
        {"channels": ["tv_grp"], "prices": {"tv_grp": "cpp"}},
    ],
)
def test_sales_respond_to_exposure_and_money_is_what_was_paid(options):
    table = DAYS.assign(tv_grp=DAYS["tv"], cpp=np.linspace(1, 3, 210))
    table["tv_cost"] = table["tv_grp"] * table["cpp"]
    data = read(table, frequency="week", organic=["radio"], **options)
    (name,) = data.paid
    np.testing.assert_allclose(data.money[name], table["tv_cost"].groupby(DAYS.index // 7).sum())
    np.testing.assert_allclose(
        data.spend[name] / data.money[name].sum(), WEEKS["tv"] / WEEKS["tv"].sum()
    )
    assert not data.money["radio"].any() and "tv" in data.unused

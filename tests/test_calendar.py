"""Holidays against their published dates."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mmmlab.errors import InputError
from mmmlab.mmm import calendar, holiday_dates


def days(country, year, frequency="week"):
    found = holiday_dates.special(country, range(year - 1, year + 2), frequency)
    return {name: [f"{x:%m-%d}" for x in dates if x.year == year] for name, dates in found.items()}


@pytest.mark.parametrize(
    ("country", "year", "name", "expected"),
    [
        ("US", 2022, "Christmas Day", ["12-25"]),  # a Sunday
        ("US", 2021, "Independence Day", ["07-04"]),  # also a Sunday
        ("GB", 2021, "Boxing Day", ["12-26"]),
        ("US", 2024, "Easter Sunday", ["03-31"]),
        ("GB", 2025, "Easter Sunday", ["04-20"]),
        ("GR", 2024, "Easter Sunday", ["05-05"]),
        ("US", 2024, "Black Friday", ["11-29"]),
        ("gb", 2024, "Cyber Monday", ["12-02"]),
        ("GB", 2024, "Mothering Sunday", ["03-10"]),
        ("United States", 2024, "Mother's Day", ["05-12"]),
        ("DE-Augsburg", 2024, "Augsburg Peace Festival", ["08-08"]),
        ("de-bayern", 2024, "Epiphany", ["01-06"]),
    ],
)
def test_a_day_counts_once_and_on_its_date(country, year, name, expected):
    assert days(country, year)[name] == expected


def test_ramadan_and_easter_only_where_they_are_kept():
    ramadan = days("AE", 2024)["Ramadan"]
    assert (ramadan[0], ramadan[-1], len(ramadan)) == ("03-11", "04-09", 30)
    assert len(set(ramadan) & set(days("SA", 2024)["Ramadan"])) >= 29  # its days off start early
    assert not {"Ramadan", "Easter Sunday"} & set(days("JP", 2024))
    assert set(days("SA", 2024, "month")) == {"Holidays", "Ramadan"}


@pytest.mark.parametrize(("mark", "week"), [("start", "2022-11-21"), ("end", "2022-11-28")])
def test_holidays_fall_in_the_right_week(example, mark, week):
    data = replace(example, country="US", dates_mark=mark)
    counts = calendar.day_counts(
        data, data.dates, calendar.regular(data).holidays["Thanksgiving Day"]
    )
    assert data.dates[counts > 0][0] == pd.Timestamp(week) and counts.sum() == 3


def test_a_calendar_needs_no_library_once_made(example, monkeypatch):
    data = replace(example, country="US")
    found, future = calendar.regular(data), pd.date_range("2024-12-30", periods=106, freq="7D")
    monkeypatch.setattr(holiday_dates, "public", None)
    christmas = found.columns(data, future)[:, list(found.holidays).index("Christmas Day")]
    assert list(future[np.flatnonzero(christmas)].strftime("%F")) == ["2025-12-22", "2026-12-21"]


@pytest.mark.parametrize(
    ("country", "message"), [("Narnia", "not known"), ("DE-BX", "Did you mean")]
)
def test_unknown_places_are_refused(example, country, message):
    with pytest.raises(InputError, match=message):
        calendar.regular(replace(example, country=country))

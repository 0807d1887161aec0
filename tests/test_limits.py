"""Every limit is obeyed as a person would mean it, or refused by name."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from mmmlab.errors import InputError
from mmmlab.files import writing
from mmmlab.files.parameters import convert
from mmmlab.planning import planner

WEEKS = pd.date_range("2024-12-30", periods=13, freq="7D")
CENT = 0.0101


@pytest.fixture(scope="module")
def plan(fitted, verdict):
    def make(limits=None, **options):
        return planner.plan(
            fitted, verdict, limits=convert("limits", limits, dict | None), **options
        )

    return make


@pytest.fixture(scope="module")
def last_year(example):
    return example.spend.iloc[-52:-39].set_axis(WEEKS)


def test_a_percentage_is_of_last_years_same_weeks(plan, last_year):
    spend = plan("{tv: {min: 125%, max: 130%}, search: {weekly_max: 50 %}}").spend
    assert 1.25 - 1e-6 <= spend["tv"].sum() / last_year["tv"].sum() <= 1.3 + 1e-6
    assert (spend["search"] <= 0.5 * last_year["search"] + CENT).all()


@pytest.mark.parametrize("until", ["..", " - ", "-", " – ", "–", " to ", "/", "〜"])
def test_a_range_is_the_whole_range(plan, until):
    spend = plan({"search": {"blackout": [f"2025-01-06{until}2025-02-16"]}}).spend["search"]
    assert list(spend.index[spend == 0]) == list(WEEKS[1:7])


@pytest.mark.parametrize(
    ("committed", "weeks"),
    [
        ("{2025-01-06: 30000, 2025-01-08: 20000}", [1]),
        ("{2025-01-06..2025-01-19: 30000, 2025-01-13: 20000}", [1, 2]),
        ("{2025-01-06..2025-01-19: 30000, 2025-01-13..2025-01-26: '20,000'}", [1, 2, 3]),
    ],
)
def test_bookings_add_up(plan, committed, weeks):
    with pytest.raises(InputError, match="cannot all hold.*committed"):
        plan(f"{{print: {{committed: {committed}, max: 49999}}}}")
    spend = plan(f"{{print: {{committed: {committed}, max: 50000}}}}").spend["print"]
    assert spend.iloc[weeks].sum() == pytest.approx(50_000, abs=CENT)


def test_a_monthly_limit_is_prorated(plan):
    spend = plan({"print": {"monthly_min": 60_000, "monthly_max": 60_000}}).spend["print"]
    # The plan holds one of December's five Mondays, and four of March's five.
    assert spend.resample("MS").sum().tolist() == pytest.approx([12e3, 60e3, 60e3, 48e3], abs=CENT)


def test_a_dearer_channel_is_not_forced_up(plan):
    totals = [
        plan({"tv": {"price": {"2024-12-30..2025-03-30": price}}}).spend["tv"].sum()
        for price in [1, 1.2, 3, 20]
    ]
    assert (np.diff(totals) <= CENT).all()


def test_prices_by_month_by_date_and_by_name(plan):
    months = {"2025-01-01..2025-01-31": 1.7, "2025-02-01..2025-02-28": "100%", "2025-01-15": 3}
    given = {"tv": {"price": months}, "*": {"price": {"2025-01-06": 2}}}
    prices = plan(given).problem.seen.prices
    assert prices[:6, 0].tolist() == pytest.approx([1.7, 1.7, 3, 1.7, 1.5, 1])
    assert prices[:3, 1].tolist() == [1, 2, 1]


def test_all_is_the_sum_in_any_case_and_a_huge_cap_is_harmless(plan):
    assert plan("{All: {weekly_max: 110000}}", budget=1.4e6).spend.sum(axis=1).max() < 110_000.1
    np.testing.assert_allclose(plan("{tv: {max: 1e15}}").spend, plan().spend, atol=50)


def test_blanks_in_the_future_rows_are_open_to_the_plan(fitted, verdict, last_year):
    future = pd.DataFrame(np.nan, WEEKS[:12], fitted.data.channels)
    future.loc[WEEKS[1], "tv"], future.loc[WEEKS[3], "search"] = 80_000, 0
    found = planner.plan(replace(fitted, data=replace(fitted.data, future_spend=future)), verdict)
    assert len(found.spend) == 12 and found.spend["social"].all()
    assert found.spend.loc[WEEKS[1], "tv"] == 80_000 and found.spend.loc[WEEKS[3], "search"] == 0
    assert found.budget == pytest.approx(future.fillna(last_year).sum(axis=None))


def test_rivals_keep_the_limits_or_are_marked(plan):
    best = plan(
        "{search: {blackout: 2025-01-06..2025-02-16}, print: {committed: {2025-03-03: 4e4}}}"
    )
    rivals = planner.rivals(best)
    flat = rivals[planner.FLAT]
    assert not flat["search"].iloc[1:7].any() and flat.loc["2025-03-03", "print"] >= 4e4
    assert flat["search"].iloc[7] > 0 and np.ptp(flat["search"].iloc[7:]) < 2 * CENT
    assert planner.broken(best.limits, best, flat) == []
    assert best.problem.seen.added(flat)[0] < best.problem.seen.added(best.spend)[0]
    breaches = planner.broken(best.limits, best, rivals[planner.LAST_YEAR])
    assert "search: blackout on 2025-01-06..2025-02-16" in breaches


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        (
            "{tv: {min: 5e4, weekly_max: 1e3}, radio: {max: 9}}",
            "hold: tv: min of 50,000; tv: weekly_max of 1,000.$",
        ),
        ("{tv: {min: 100000.02, max: 100000}}", "tv: min of 100,000.02; tv: max of 100,000"),
        ("{tv: {blackout: [2025-01-06], committed: {2025-01-06: 5}}}", "blackout.*committed"),
        ("{tv: {min: 1e14}}", "at least 1e.14, more than the budget"),
        ("{tv: {min: 1e30}}", "'tv': min is 1e.30, past the limit"),
        ("{tv: {max: '-'}}", "'tv': max must be a number"),
        ("{tv: {max: -5}}", "max cannot be negative"),
        ("{tv: {max: +30%}}", "a level, such as"),
        ("{tv: {max: true}}", "max must be a number"),
        ("{tv: {max: }}", "no value for `max`"),
        ("{tv: 5}", "must be a mapping"),
        ("{tv: {weekly_cap: 1}}", "Did you mean 'weekly_max'"),
        ("{tv: {blackout: [2024-01-06]}}", "not within the plan"),
        ("{tv: {blackout: February}}", "must be a date such as"),
        ("{tv: {blackout: 2025-02-30}}", "not in the calendar"),
        ("{tv: {blackout: 2025-02-16..2025-01-06}}", "ends before it starts"),
        ("{tv: {committed: {2025-03-17..2025-04-30: 5}}}", "partly outside the plan"),
        ("{tv: {committed: {2025-03-17: 5, 2025/03/17: 6}}}", "2025-03-17 twice"),
        ("{tv: {price: {2025-01-06: 1e-6}}}", "must be from 0.01 to 100"),
        ("{tv: {price: 1.2}}", "must map dates to numbers"),
        ("{tv: {price: {2025-01-01..2025-02-01: 2, 2025-01-20..2025-03-01: 3}}}", "overlap"),
        ("{tv: {extrapolate: maybe}}", "extrapolate is 'maybe'"),
    ],
)
def test_refusals_name_the_cause(plan, limits, message):
    with pytest.raises(InputError, match=message):
        plan(limits)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": "2024-06-03"}, "after the data"),
        ({"start": "2025-01-06 - 2025-02-16"}, "`start` must be a date"),
        ({"weeks": 200}, "cannot see further"),
        ({"budget": -1}, "negative"),
    ],
)
def test_other_refusals(plan, options, message):
    with pytest.raises(InputError, match=message):
        plan(**options)


def cents(low, high):
    return st.integers(100 * low, 100 * high).map(lambda amount: amount / 100)


DAY = st.integers(0, 90).map(lambda days: WEEKS[0] + pd.Timedelta(days=days))
RANDOM_LIMITS = st.fixed_dictionaries(
    {},
    optional={
        "min": cents(0, 200_000) | st.integers(0, 90).map("{}%".format),
        "max": cents(200_000, 900_000) | st.integers(100, 200).map("{}%".format),
        "weekly_max": cents(40_000, 200_000),
        "monthly_min": cents(0, 30_000),
        "blackout": DAY.map(lambda day: (day, day + pd.Timedelta(days=9))),
        "committed": st.dictionaries(DAY, cents(0, 20_000), max_size=3),
    },
)


@settings(max_examples=25)
@given(
    st.dictionaries(st.sampled_from(["tv", "search", "print"]), RANDOM_LIMITS, min_size=1),
    cents(900_000, 1_400_000),
)
def test_random_limits_hold_in_the_written_plan(tmp_path_factory, plan, last_year, chosen, budget):
    typed = {name: dict(limits) for name, limits in chosen.items()}
    for limits in typed.values():
        if "blackout" in limits:
            limits["blackout"] = "{:%Y-%m-%d} - {:%Y-%m-%d}".format(*limits["blackout"])
    try:
        best = plan(typed, budget=budget)
    except InputError as refusal:
        assert any(name in str(refusal) for name in chosen)
        assume(False)
    path = tmp_path_factory.mktemp("plan") / "plan.csv"
    writing.write_csv(path, best.spend.stack().to_frame("spend"))
    written = pd.read_csv(path, parse_dates=["date"], index_col=["channel", "date"])["spend"]
    assert (
        written.sum() == pytest.approx(budget, abs=CENT) and written.min() >= 0 and best.gap <= 1e-4
    )

    def monday(day):
        return day - pd.Timedelta(days=day.dayofweek)

    for name, limits in chosen.items():
        spend = written[name]
        low, high = (
            float(x[:-1]) / 100 * last_year[name].sum() if isinstance(x, str) else x
            for x in (limits.get("min", 0), limits.get("max", np.inf))
        )
        assert low - CENT <= spend.sum() <= high + CENT
        assert spend.max() <= limits.get("weekly_max", np.inf) + CENT
        floors = limits.get("monthly_min", 0) * np.array([0.2, 1, 1, 0.8])
        assert (spend.resample("MS").sum() >= floors - CENT).all()
        if "blackout" in limits:
            assert not spend[monday(limits["blackout"][0]) : limits["blackout"][1]].any()
        booked = pd.Series(limits.get("committed", {}), dtype=float).groupby(monday).sum()
        assert all(spend[week] >= amount - CENT for week, amount in booked.items())


def test_a_named_channel_overrules_a_wildcard(plan, last_year):
    spend = plan("{tv: {min: 120%, max: 130%}, '*': {max: 105%}}").spend
    ratio = spend.sum() / last_year.sum()
    assert ratio["tv"] >= 1.2 - 1e-6 and (ratio.drop("tv").dropna() <= 1.05 + 1e-6).all()


def test_a_month_is_every_week_that_it_touches(plan):
    spend = plan("{search: {blackout: 2025-02}}").spend["search"]
    assert list(spend.index[spend == 0]) == list(WEEKS[4:9])

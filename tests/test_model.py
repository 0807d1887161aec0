"""The analyst's model against a dense implementation and simulated truths."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mmmlab import business, gp, paths, periods
from mmmlab.business import Channel
from mmmlab.errors import InputError
from mmmlab.mmm import (
    attribution,
    checks,
    design,
    fast_inputs,
    forecast,
    lift,
    model,
    priors,
)
from mmmlab.mmm.data import load
from mmmlab.planning import planner
from mmmlab.reports import fit_text

TV = Channel("tv", 2.0, 0.06, "flighted")


def table_of(table, channels=("tv",), controls=("price", "promotion"), **options):
    return load(table, "date", "sales", list(channels), list(controls), **{"value": 1} | options)


def returns(data, **options):
    fitted = model.fit(data, draws=500, **options)
    assert not fitted.fit.problems
    return fitted, attribution.returns(fitted)[0]


def assert_near(draws, truth):
    assert (abs(draws.mean(axis=0) - truth) < 3 * draws.std(axis=0)).all()


def test_the_shipped_example_is_the_simulated_business():
    shipped = pd.read_csv(paths.DATA / "example.csv", index_col="date")
    np.testing.assert_allclose(shipped, business.example().table.set_index("date"), atol=0.51)


@pytest.mark.parametrize(
    ("channels", "message"),
    [
        ([Channel("price", 2)], "'price' is taken"),
        ([TV, TV], "'tv' is taken"),
        ([replace(TV, pattern="flights")], "Did you mean 'flighted'"),
        ([replace(TV, curve="hil")], "Did you mean 'hill'"),
        ([replace(TV, budget=0)], "above zero"),
    ],
)
def test_a_business_that_cannot_be_simulated_is_refused(channels, message):
    with pytest.raises(InputError, match=message):
        business.simulate(channels, 1)


def test_recovers_the_example(fitted, roi):
    assert not fitted.fit.problems
    assert_near(roi, business.example().roi().to_numpy())
    assert np.quantile(roi[:, -1], 0.05) < 0.1  # print has no effect
    assert fitted.fit["power"].mean() < 0.4  # its sales are multiplicative


def test_each_part_of_sales_is_near_the_simulated_one(fitted):
    truth, found = business.example(), attribution.attribute(fitted)
    parts, weeks = attribution.decomposition(fitted, found), truth.observed
    assert abs(parts["(unexplained)"].sum()) < 0.005 * fitted.data.sales.sum()
    whole = truth.sales(truth.spend)
    for c, name in enumerate(["tv", "search", "social"]):
        lost = (whole - truth.sales(truth.spend * (np.arange(5) != c)))[weeks]
        assert np.corrcoef(parts[name], lost)[0, 1] > 0.95
    assert np.corrcoef(parts["(baseline)"], truth.baseline[weeks])[0, 1] > 0.95
    brought = parts[fitted.data.channels].sum() / fitted.data.spend.sum()
    np.testing.assert_allclose(brought, found["roi"].mean("draw"))


def test_a_confounder_shows_when_it_is_left_out():
    chasing = business.simulate([replace(TV, pattern="demand")], 1, hidden_demand=0.08).table
    data = table_of(chasing, controls=["search_interest"])
    fitted, roi = returns(data)
    bare = checks.without_controls(data, None, None, 1)
    assert_near(roi, 2)
    same = returns(table_of(chasing, controls=[]))[1]
    assert (bare < 2).mean() < 0.003 and abs(bare.mean() - same.mean()) < same.std() / 2
    assert checks.verdict(fitted, roi, bare=bare).control_dependent == ("tv",)


def test_the_basis_forecasts_like_a_dense_process(fitted):
    basis, length = fitted.design.basis, fitted.design.trend_length
    time = np.arange(156 + fitted.design.horizon) / periods.per_year("week")
    for scale in 0.7 * length, length, 1.6 * length:
        spectrum = np.sqrt(2 * np.pi) * scale * np.exp(-0.5 * (scale * basis.frequency) ** 2)
        exact = gp.dense_kernels(time, 1, [1, 1], [scale, 1])[0]
        np.testing.assert_allclose(
            basis.trend(time) * spectrum @ basis.trend(time).T, exact, atol=0.01
        )
    with pytest.raises(InputError, match="no further"):
        forecast.predict(fitted, fitted.design.horizon + 1)


def test_any_currency_gives_stan_the_same_problem(example):
    def problem(data):
        return fast_inputs.stan_data(data, design.build(data), priors.resolve(data), [])

    for value in None, 1:
        plain = replace(example, value=value)
        yen = replace(plain, sales=plain.sales * 1e4, spend=plain.spend * 1e4)
        for ours, theirs in zip(problem(plain).values(), problem(yen).values(), strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-9)


def test_a_sharp_peak_is_not_credited_to_the_advertising_beside_it():
    table = business.simulate([TV], 1, weeks=208, december=1.0).table
    peak = (table["date"].dt.month == 12) & table["date"].dt.day.between(8, 21)
    table["xmas"] = 3e5 * peak + np.random.default_rng(1).gamma(2, 1e4, 208)  # sells nothing
    fitted, roi = returns(table_of(table, ["tv", "xmas"]))
    assert roi[:, 1].mean() < 0.5 and fitted.fit["power"].mean() > 0.5
    assert_near(roi[:, 0], 2)


def test_outliers_zero_sales_and_a_partial_week_are_set_aside():
    table = business.simulate([TV], 2).table
    table.loc[[40, 90, 155], "sales"] *= [1.6, 0, 0.4]
    fitted, roi = returns(table_of(table))
    assert set(table["date"][[40, 90, 155]].astype(str)) <= set(fitted.design.calendar.outliers)
    assert "looks partial" in " ".join(fit_text.cautions(fitted, checks.verdict(fitted, roi)))
    assert_near(roi, 2)


def test_names_channels_that_the_data_cannot_speak_about():
    twin = Channel("twin", 1, 0.06, "tv", variation=0.01)
    table = business.simulate([TV, twin], 3).table.assign(never=0, flat=2e4)
    table["echo"] = table["sales"] * np.random.default_rng(0).normal(1, 0.05, 156)
    fitted, roi = returns(table_of(table, ["tv", "twin", "never", "flat"], ["price", "echo"]))
    found = checks.verdict(fitted, roi)
    assert set(found.entangled) == {"tv", "twin"} and {"never", "flat"} <= set(found.silent)
    assert "'echo' nearly reproduces sales" in " ".join(fit_text.cautions(fitted, found))
    assert not planner.plan(fitted, found).spend["never"].any()


def test_a_lift_test_and_a_prior_pin_the_returns(example):
    test = {"channel": "search", "lift": 3 * example.spend["search"].sum(), "sd": 3e5}
    roi = returns(example, priors={"social": {"roi": [0.9, 1.1]}}, lift_tests=[test])[1]
    assert roi[:, 1].mean() == pytest.approx(3, abs=0.15)
    assert roi[:, 2].mean() == pytest.approx(1, abs=0.1)


def test_a_pause_is_a_lift_test_with_negative_spend(example):
    test = {
        "channel": "tv",
        "start": "2023-01-02",
        "end": "2023-01-15",
        "spend": -200,
        "lift": -5,
        "sd": 1,
    }
    added = lift.resolve(example, [test])[0].without[:, 0] - example.spend["tv"]
    assert added[added > 0].to_dict() == {
        pd.Timestamp("2023-01-02"): 100,
        pd.Timestamp("2023-01-09"): 100,
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"priors": {"tvv": {"roi": [1, 2]}}}, "Did you mean 'tv'"),
        ({"priors": {"tv": {"halflife": [1, 2]}}}, "Did you mean 'half_life'"),
        ({"priors": {"tv": {"roi": [2, 1]}}}, "low end below"),
        ({"lift_tests": [{"channel": "tv", "lift": 1}]}, "Lift test 1: sd is missing"),
        ({"priors": {"tv": {"roi": ["1%", 2]}}}, "must be a number"),
        ({"priors": {"tv": {"roi": [1, 2]}, "TV": {"roi": [2, 3]}}}, "names 'tv' twice"),
        ({"priors": {"tv": {"peak": [30, 40]}}}, "carry-over ends after 26"),
        ({"lift_tests": [{"channel": "tv", "lift": 90, "sd": 1, "spend": -5}]}, "cannot lower"),
        ({"lift_tests": [{"channel": "tv", "lift": "-", "sd": 1}]}, "lift must be a number"),
        ({"lift_tests": [{"channel": "tv", "lift": 1, "sd": 1, "start": "2001-01-01"}]}, "within"),
    ],
)
def test_bad_priors_and_tests_are_refused(example, options, message):
    with pytest.raises(InputError, match=message):
        model.fit(example, **options)


def test_a_test_of_a_channel_that_never_spent_is_refused(example):
    idle = replace(example, spend=example.spend.assign(radio=0.0))
    with pytest.raises(InputError, match="'radio', which never spent"):
        model.fit(idle, lift_tests=[{"channel": "radio", "lift": -5, "sd": 1, "spend": -200}])


def test_a_named_channel_overrules_a_wildcard_in_either_order(example):
    given = [("tv", {"half_life": [3, 6]}), ("*", {"half_life": [1, 2]})]
    for order in given, given[::-1]:
        assert priors.resolve(example, dict(order))["half_life_low"].tolist() == [3, 1, 1, 1, 1]


@pytest.mark.parametrize(("step", "count", "rows"), [("D", 300, 13), ("ME", 48, 3), ("7D", 40, 13)])
def test_daily_monthly_and_short_data(step, count, rows):
    table = business.simulate([TV], 4, weeks=count, season=0).table
    table["date"] = pd.date_range("2020-01-31", periods=count, freq=step)
    table["sales"] += 3e5 * (table["date"].dt.dayofweek == 5) * (step == "D")
    fitted, roi = returns(table_of(table, country="JP" if step != "7D" else None))
    assert_near(roi, 2)
    assert bool(fitted.design.basis.harmonics) == (step == "ME")
    best = planner.plan(fitted, checks.verdict(fitted, roi), budget=float(table["tv"].mean()))
    assert len(best.spend) == rows and best.gap <= 1e-4


def test_holdout_beats_seasonal_naive(example):
    held = checks.holdout(example, 13)
    assert held["naive"].tolist() == example.sales.iloc[-65:-52].tolist()
    assert forecast.error(held["actual"], held["mean"]) < forecast.error(
        held["actual"], held["naive"]
    )


def test_future_controls_repeat_last_year_without_one_off_events(example):
    yearly = (np.arange(156) % 52 == 3) * 1.0
    data = replace(example, controls=example.controls.assign(once=np.eye(156)[110], yearly=yearly))
    data.controls["store"] = 1.0 * (np.arange(156) > 135)
    future = forecast.future_controls(data, 13)
    assert future["store"].all()
    assert future["price"].tolist() == example.controls["price"].iloc[-52:-39].tolist()
    assert not future["once"].any() and future["yearly"].tolist() == yearly[:13].tolist()

"""The analyst's model against a dense implementation and simulated truths."""

import json
from dataclasses import replace
from pathlib import Path

import arviz
import h5netcdf
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

from mmmlab import business, gp, paths, periods
from mmmlab.business import Channel
from mmmlab.errors import InputError
from mmmlab.mmm import (
    attribution,
    calendar,
    checks,
    design,
    forecast,
    inputs,
    lift,
    model,
    priors,
    store,
)
from mmmlab.mmm.data import load
from mmmlab.planning import planner
from mmmlab.stan import compiler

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


def test_recovers_the_example(fitted, roi):
    assert not fitted.fit.problems
    assert_near(roi, business.example().roi().to_numpy())
    assert np.quantile(roi[:, -1], 0.05) < 0.1  # print has no effect
    assert fitted.fit["power"].mean() < 0.4  # its sales are multiplicative


def test_parts_add_up_and_leave_little(fitted):
    parts = attribution.decomposition(fitted)
    np.testing.assert_allclose(parts.sum(axis=1), fitted.data.sales)
    assert abs(parts["(unexplained)"].sum()) < 0.005 * fitted.data.sales.sum()


@pytest.mark.parametrize("groups", [[0, 1, 2, 3, 4], [0, 0, 2, 0, 4]], ids=["apart", "together"])
def test_log_density_and_gradient_match_a_dense_model(example, groups):
    """The dense side takes the Jacobian of the sampler's coordinates by finite differences."""
    layout, chosen = design.build(example), priors.resolve(example)
    together, first = np.equal.outer(groups, groups) * 1.0, np.equal(groups, range(5)) * 1.0
    data = inputs.stan_data(example, layout, chosen, []) | {"together": together, "first": first}
    program = compiler.build(compiler.source("mmm_fast"))
    spend = design.with_run_in(example, example.spend.to_numpy()) / design.typical_spend(example)
    count, rng = data["T"], np.random.default_rng(0)
    raw_names = ["raw_effect", "raw_half_life", "raw_saturation"]

    def media(raw, bend):
        """The quantities that have priors, and the channels' summed response."""
        raw = raw.reshape(3, 5)
        odds, offsets = np.exp(np.where(first, 0, raw[0])), np.where(first, 0, raw[1:])
        split = odds / (together @ odds)
        half_life, saturation = raw[1:, groups] + offsets - (split * offsets) @ together
        weights = 0.5 ** np.outer(np.exp(-half_life), np.arange(data["L"]))
        stock = np.array(
            [np.convolve(s, w / w.sum(), "valid") for s, w in zip(spend.T, weights, strict=True)]
        )
        curves = stock / (stock + np.exp(saturation)[:, None])
        level = curves.mean(axis=1)
        spread = np.sqrt(curves.var(axis=1) + 0.01 * level**2)
        effect = data["unit"] * np.logaddexp(0, raw[0, groups]) * split / spread
        effect *= np.exp(bend * effect @ level)
        share = effect * level / (1 + bend * effect @ level)
        return np.r_[share, half_life, saturation], effect @ curves

    def dense(x):
        power = 0.001 + 0.998 * special.ndtr(x["probit_power"])
        bend, rho = (1 - power) / data["lowest"] ** power, np.tanh(x["atanh_rho"])
        raw, z = np.concatenate([x[name] for name in raw_names]), np.exp(data["log_sales"])
        natural, response = media(raw, bend)
        jacobian = optimize.approx_fprime(raw, lambda raw: media(raw, bend)[0])
        share, half_life, saturation = natural.reshape(3, 5)
        x = x | {"log_half_life": half_life, "log_saturation": saturation}
        residual = special.boxcox(z, power) - np.log1p(bend * response) / bend
        time, fixed = np.arange(count) / periods.per_year("week"), data["basis"][:, : data["X"]]
        covariance = sum(
            gp.dense_kernels(time, 1, np.exp(x["log_amplitude"]), np.exp(x["log_length"]))
        )
        apart = abs(np.subtract.outer(range(count), range(count)))
        covariance += (
            np.exp(2 * x["log_noise_sd"]) * rho**apart / (1 - rho**2)
            + fixed * data["fixed"] @ fixed.T
        )
        total = (
            stats.multivariate_normal(cov=covariance).logpdf(residual)
            + (power - 1) * np.log(z).sum()
        )
        total += -8 * np.log(2 + (share / data["expected_share"]).sum()) - (2 * share.sum()) ** 4
        total += np.linalg.slogdet(jacobian)[1]
        total += stats.norm.logpdf(x["probit_power"]) + stats.norm.logpdf(x["atanh_rho"], 0.2, 0.5)
        for name in ["half_life", "saturation", "amplitude", "length"]:
            total += stats.norm.logpdf(x[f"log_{name}"], *data[f"{name}_prior"]).sum()
        return total + stats.norm.logpdf(x["log_noise_sd"], *data["noise_prior"])

    gaps = []
    for _ in range(3):
        x = {name: rng.normal(0, 0.5, 5) for name in raw_names}
        x |= {"probit_power": rng.normal(), "atanh_rho": rng.normal(0, 0.3), "log_noise_sd": -3.0}
        x |= {"log_amplitude": rng.normal(-2.5, 0.3, 2), "log_length": rng.normal(-0.1, 0.1, 2)}
        ours = program.log_prob(x | {"log_peak": [], "log_shape": []}, data, sig_figs=12).iloc[0]
        gaps.append(ours["lp__"] - dense(x))
        slope = (dense(x | {"atanh_rho": x["atanh_rho"] + 1e-5}) - dense(x)) / 1e-5
        assert ours["g_atanh_rho"] == pytest.approx(slope, abs=0.1)
    assert np.ptp(gaps) < 0.1  # Stan drops the priors' constants


def test_python_sales_match_stan_on_the_same_draws(example):
    chosen = priors.resolve(example, {"tv": {"peak": [1, 3]}, "radio": {"shape": [1.2, 2]}})
    layout = design.build(example)
    fit = model.sample(inputs.stan_data(example, layout, chosen, []) | {"keep_fitted": 1}, 1, 500)
    draws = np.arange(0, 2000, 50)
    response, baseline, stock = attribution.history(
        model.Model(example, layout, chosen, fit), draws
    )
    ours = response.link(response.transformed(baseline, response.channels(stock).sum(axis=0)))[0]
    np.testing.assert_allclose(ours, fit["fitted"][draws], rtol=1e-4)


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
        return inputs.stan_data(data, design.build(data), priors.resolve(data), [])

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
    assert "looks partial" in " ".join(checks.verdict(fitted, roi).cautions)
    assert_near(roi, 2)


def test_names_channels_that_the_data_cannot_speak_about():
    twin = Channel("twin", 1, 0.06, "tv", variation=0.01)
    table = business.simulate([TV, twin], 3).table.assign(never=0, flat=2e4)
    table["echo"] = table["sales"] * np.random.default_rng(0).normal(1, 0.05, 156)
    fitted, roi = returns(table_of(table, ["tv", "twin", "never", "flat"], ["price", "echo"]))
    found = checks.verdict(fitted, roi)
    assert set(found.entangled) == {"tv", "twin"} and {"never", "flat"} <= set(found.silent)
    assert "'echo' nearly reproduces sales" in " ".join(found.cautions)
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
    added = lift.resolve(example, [test])[0].without - example.spend["tv"]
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
        ({"lift_tests": [{"channel": "tv", "lift": 1}]}, "needs `channel`, `lift` and `sd`"),
        ({"lift_tests": [{"channel": "tv", "lift": 1, "sd": 1, "start": "2001-01-01"}]}, "within"),
    ],
)
def test_bad_priors_and_tests_are_refused(example, options, message):
    with pytest.raises(InputError, match=message):
        model.fit(example, **options)


def test_holidays_fall_in_the_right_week(example):
    for mark, week in [("start", "2022-07-04"), ("end", "2022-07-04")]:
        days = calendar.holiday_days(replace(example, country="US", dates_mark=mark), example.dates)
        assert example.dates[days["Independence Day"] > 0][0] == pd.Timestamp(week)
        expected = {"start": "2022-11-21", "end": "2022-11-28"}[mark]
        assert example.dates[days["Thanksgiving Day"] > 0][0] == pd.Timestamp(expected)
    with pytest.raises(InputError, match="not known"):
        calendar.regular(replace(example, country="Narnia"))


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


def test_a_saved_fit_gives_the_same_numbers(tmp_path, command, fitted, verdict, roi):
    store.save(tmp_path / "fit.nc", fitted, verdict, roi)
    assert arviz.from_netcdf(tmp_path / "fit.nc")["posterior/roi"].shape == (4, 1000, 5)
    again, same = store.load(tmp_path / "fit.nc")
    assert same == verdict and again.design == fitted.design
    np.testing.assert_array_equal(attribution.returns(again)[0], roi)
    limits = {"search": {"weekly_max": 30_000}, "tv": {"blackout": ["2025-02-03"]}}
    given = ["-p", "fit", "fit.nc", "-p", "limits", json.dumps(limits)]
    assert command("run", "plan_your_budget", *given, "--out", "plan").returncode == 0
    spend = planner.plan(fitted, verdict, limits=limits).spend.stack()
    assert spend[:, "search"].max() <= 30_000.01 and spend["2025-02-03", "tv"] == 0
    np.testing.assert_allclose(pd.read_csv(tmp_path / "plan/plan.csv")["spend"], spend, atol=0.011)
    assert json.loads((tmp_path / "plan/results.json").read_text())["optimality_gap"] <= 1e-4

    with h5netcdf.File(tmp_path / "fit.nc", "a") as file:
        file.attrs["mmmlab_format"] = 99
    with pytest.raises(InputError, match="newer mmmlab"):
        store.load(tmp_path / "fit.nc")
    with pytest.raises(InputError, match="not a fit.nc"):
        store.load(tmp_path / "plan/plan.csv")


def test_a_fit_in_format_1_still_opens():
    fitted, found = store.load(Path(__file__).with_name("data") / "format_1.nc")
    stored = arviz.from_netcdf(Path(__file__).with_name("data") / "format_1.nc")["posterior/roi"]
    np.testing.assert_allclose(attribution.returns(fitted)[0].ravel(), stored.to_numpy().ravel())
    assert planner.plan(fitted, found).gap <= 1e-4

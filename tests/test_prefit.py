"""What the data choose before Stan starts, against dense sums and simulated truths."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

from mmmlab import business, gp, periods
from mmmlab.business import Channel
from mmmlab.mmm import (
    attribution,
    calendar,
    checks,
    curves,
    design,
    events,
    family,
    forecast,
    linear,
    model,
    prefit,
    store,
)
from mmmlab.mmm.data import load
from mmmlab.planning import evidence, planner
from mmmlab.reports import fit_notes, fit_text

TV = Channel("tv", 1.5, 0.08, "flighted", 0.4)
RADIO = Channel("radio", 3.0, 0.04, "flighted", 0.4, half_life=0.6)
SEARCH = Channel("search", 2.0, 0.05, "steady", 0.6, half_life=0.5)


def simulated(channels, seed=1, **settings):
    world = business.simulate(channels, seed, noise=0.02, **settings)
    names = [channel.name for channel in channels]
    return world, load(world.table, "date", "sales", names, ["price", "promotion"], value=1)


def choose(data, priors=None):
    return prefit.choose(data, design.build(data), priors)


def recovered(world, data):
    """A default fit, whose returns are near the truth."""
    fitted = model.fit(data, draws=500)
    fitted.fit.require()
    roi = attribution.returns(fitted)[0]
    in_money = roi / [channel.price for channel in world.channels]
    assert (abs(in_money.mean(axis=0) - world.roi()) < 3.5 * in_money.std(axis=0)).all()
    spent = world.spend[world.observed].sum(axis=0)
    assert in_money.mean(axis=0) @ spent == pytest.approx(world.roi() @ spent, rel=0.3)
    return fitted, roi


@pytest.mark.parametrize(("precision", "pull"), [(400, 30), (400, -30), (2, 1)])
def test_evidence_is_the_integral_over_the_weight(precision, pull):
    def integrand(weight):
        return np.exp(pull * weight - precision * weight**2 / 2) * stats.expon.pdf(weight, 0, 0.1)

    found = family.evidence(np.array(precision, float), np.array(pull), 0.1)
    assert found == pytest.approx(np.log(integrate.quad(integrand, 0, 5)[0]), abs=1e-6)


@pytest.fixture(scope="module")
def left(example):
    layout = design.build(example)
    fixed = layout.fixed_columns(example, example.controls)
    columns = linear.Columns(fixed, np.sqrt(layout.fixed_variances(example)))
    regression = linear.Regression(example, layout)
    regression.tune(layout.ordinary_sales(example), columns)
    return layout, columns, regression, regression.residual(layout.ordinary_sales(example), columns)


def test_a_columns_score_is_that_of_dense_least_squares(example, left):
    layout, columns, regression, residual = left
    power, scales = regression._settings[0], np.exp(regression._settings[3:])
    waves = layout.waves(np.arange(156) / periods.per_year("week"))
    variances = gp.variances(layout.basis.stan_data(), scales[:2], scales[2:])
    apart = abs(np.subtract.outer(range(156), range(156)))
    covariance = residual.noise_sd**2 * residual.rho**apart / (1 - residual.rho**2)
    covariance += columns.values * columns.sds**2 @ columns.values.T + waves * variances @ waves.T
    x = np.random.default_rng(0).normal(size=(156, 3))
    solved = np.linalg.solve(covariance, x)
    expected = (
        (x * solved).sum(axis=0),
        special.boxcox(layout.ordinary_sales(example), power) @ solved,
    )
    np.testing.assert_allclose(residual.score(x), expected, rtol=1e-6)


@pytest.mark.parametrize(("start", "end", "decay"), [(0, 5, 0), (40, 50, 0.7), (150, 156, 0)])
def test_running_sums_score_a_shock_as_its_column_does(left, start, end, decay):
    residual, week = left[3], np.arange(156)
    column = (week >= start) * decay ** (week - end + 1).clip(0)
    quick = events._run_scores(residual, np.array([start]), np.array([end]), decay)
    np.testing.assert_allclose(quick, events._z(*residual.score(column[:, None])), rtol=1e-6)


def test_a_familys_evidence_is_the_mean_over_its_prior(example, left):
    ranges = {"half_life": (0.3, 4.0), "saturation": (0.6, 8.0)}
    channel = curves.Channel(example, "tv", ranges, set())
    simple = family.Family(ranges, channel._curves)
    for _ in range(2):
        simple.update(left[3], 0.1)
    drawn = np.exp(np.random.default_rng(0).normal(simple.mean, simple.sd, (20_000, 2)))
    each = family.evidence(*left[3].score(channel._curves(*drawn.T)), 0.1)
    plain = special.logsumexp(each) - np.log(len(each))
    assert simple.log_evidence(np.array([0.1]))[0] == pytest.approx(plain, abs=0.25)


def test_clean_businesses_are_left_plain():
    found = [choose(simulated([TV, RADIO, SEARCH], seed)[1]).layout for seed in range(20)]
    # At a true rate of one in twenty, more than three is a one-in-sixty chance.
    assert sum(bool(x.calendar.peaks) for x in found) <= 3
    assert sum(bool(x.calendar.shocks) for x in found) <= 3
    assert sum(bool(x.curves) for x in found) <= 3
    assert all(x.same_unit for x in found)


def test_the_example_has_only_its_december_peak(fitted):
    assert [335 < start < 360 for start, _ in fitted.design.calendar.peaks] == [True]
    assert "no delay" in fit_notes.chosen(fitted)


@pytest.mark.parametrize(
    ("change", "name"),
    [({"half_life": 7}, "long"), ({"curve": "s-shaped"}, "s-shaped")],
)
def test_a_wider_curve_is_chosen_fitted_and_planned(change, name):
    world, data = simulated([replace(TV, roi=3, **change), replace(RADIO, **change)])
    fitted, roi = recovered(world, data)
    assert name in fitted.design.curves["tv"]
    assert f"{fit_notes.CURVES[name]} for tv" in fit_notes.chosen(fitted)
    best = planner.plan(fitted, checks.verdict(fitted, roi))
    assert best.spend.sum(axis=None) == pytest.approx(best.budget)


def test_a_delay_is_found_and_restores_most_of_the_credit():
    """Not all of it: the simulator's lag weights have longer tails than the model's can."""
    data = simulated([replace(TV, roi=3, peak=5), RADIO])[1]
    fitted = model.fit(data, draws=500)
    forced = model.fit(data, {"tv": {"half_life": [0.3, 4]}}, draws=500)
    assert "an effect that peaks after a delay for tv" in fit_notes.chosen(fitted)
    assert fitted.parameters["peak"].sel(channel="tv").mean() == pytest.approx(5, abs=0.5)
    chosen, simple = (abs(attribution.returns(x)[0][:, 0].mean() - 3) for x in (fitted, forced))
    assert chosen < simple / 2


def test_the_users_own_priors_are_not_chosen_over():
    data = simulated([replace(TV, peak=5, curve="s-shaped")])[1]
    found = choose(data, {"tv": {"half_life": [1, 2], "saturation": [1e4, 9e5]}})
    row = found.beliefs.loc["tv"]
    assert not found.layout.curves and row[["peak_low", "shape_low"]].isna().all()
    assert row[["half_life_low", "half_life_high", "saturation_high"]].tolist() == [1, 2, 9e5]


def test_a_deep_lockdown_is_not_credited_to_the_cut_budgets(tmp_path):
    fitted, roi = recovered(*simulated([TV, RADIO, SEARCH], lockdown=0.6))
    assert "a shock to sales" in fit_notes.chosen(fitted)
    verdict = checks.verdict(fitted, roi)
    store.save(tmp_path / "fit.nc", fitted, verdict, roi)
    opened, stored = store.load(tmp_path / "fit.nc")
    assert opened.design == fitted.design and stored == verdict


def test_a_mild_lockdown_with_no_advertising_is_not_taken_for_a_steep_curve():
    world, data = simulated([TV, SEARCH])
    spend, baseline, dark = world.spend.copy(), world.baseline.copy(), slice(100, 112)
    spend[dark], baseline[dark] = 0, 0.8 * baseline[dark]
    closed = replace(world, spend=spend, baseline=baseline)
    change = (closed.sales(spend) - world.sales(world.spend))[world.observed]
    paused = pd.DataFrame(spend[world.observed], data.dates, data.channels)
    recovered(closed, replace(data, sales=data.sales + change, spend=paused))


def test_a_late_change_is_a_caution(example, fitted, verdict):
    found = calendar.Calendar(shocks=(calendar.Shock("2024-11-18", None, 0),))
    late = replace(fitted, design=replace(fitted.design, calendar=found))
    assert "assume that it stays" in " ".join(fit_text.cautions(late, verdict))


def test_a_shift_stays_in_the_forecast():
    world, data = simulated([TV], shift=0.3, trend=0.01)
    earlier = model.fit(data.first(143), draws=500)
    assert any(shock.last is None for shock in earlier.design.calendar.shocks)
    assert forecast.error(data.sales[143:], forecast.predict(earlier, 13)["mean"]) < 0.05


def test_a_shock_fades_by_its_half_life(example):
    shock = calendar.Shock("2022-01-10", "2022-01-17", 2)
    shape = calendar.Calendar(shocks=(shock,)).columns(example, example.dates)[:, 0]
    np.testing.assert_allclose(shape[[0, 1, 2, 4, 6]], [0, 1, 1, 0.5, 0.25])


def test_a_channel_that_runs_in_the_same_weeks_each_year_keeps_its_credit():
    recovered(*simulated([replace(TV, budget=0.03, pattern="yearly", variation=0.15), RADIO]))


def test_a_channel_gets_its_credit_in_any_unit():
    channels = [replace(TV, price=800), replace(RADIO, price=0.004), replace(SEARCH, price=0.5)]
    fitted, roi = recovered(*simulated(channels))
    verdict = checks.verdict(fitted, roi)
    assert "different units" in " ".join(fit_text.cautions(fitted, verdict))
    best = planner.plan(fitted, verdict)
    assert evidence.about_the_plan(verdict, pd.DataFrame(), best) == evidence.Doubt.MIXED_UNITS


def test_a_tiny_channel_in_money_is_not_taken_for_another_unit():
    assert choose(simulated([TV, replace(SEARCH, budget=0.000002)])[1]).layout.same_unit

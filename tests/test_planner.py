"""The planner against closed forms, another solver and its own promises."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import optimize

from mmmlab import optimise
from mmmlab.errors import BudgetTooLarge, NotConverged
from mmmlab.mmm import forecast, response
from mmmlab.planning import budgets, horizon, planner, support
from mmmlab.planning.market import Market
from tests.test_response import one_draw

FREE = {"*": {"extrapolate": True}}


def simple_market(example, effect, saturation, baseline, power):
    """One draw, no carry-over and no noise, over four weeks."""
    data = replace(example, spend=example.spend.iloc[:, : len(effect)])
    span = horizon.horizon(replace(data, future_spend=data.spend[:0]), weeks=4)
    parameters = one_draw(effect, saturation, np.eye(span.lags)[0], power=power)
    level = response.national(np.r_[baseline, np.zeros(span.lags - 1)][None], "draw", "date")
    return Market(span, parameters, level, np.ones((4, len(effect))))


def best(market, budget):
    size = market.prices.size
    found = optimise.maximise(
        market.objective(budget), optimise.unlimited(size), np.ones(size) / size
    )
    return budget * market.horizon.unflatten(found.shares)


def test_no_carry_over_has_a_closed_form(example):
    # Equal slopes of k·e·x/(x + s) give x + s proportional to sqrt(k·e·s).
    effect, saturation, demand = (
        np.array([0.3, 0.2]),
        np.array([50.0, 20.0]),
        np.array([1, 1.2, 1.5, 0.9]),
    )
    root = np.sqrt(np.outer(demand, effect * saturation))
    expected = root / root.sum() * (600 + 4 * saturation.sum()) - saturation
    found = best(simple_market(example, effect, saturation, np.log(demand), 1e-7), 600)
    np.testing.assert_allclose(found, expected, rtol=1e-3)


def test_one_additive_channel_is_spread_evenly(example):
    found = best(simple_market(example, [0.3], [50.0], [0, 0.2, 0.5, -0.1], 1 - 1e-9), 100)
    np.testing.assert_allclose(found, 25, rtol=1e-3)


def test_constant_returns_go_to_the_best_cell(example):
    found = best(simple_market(example, [1e6, 2e6], [1e9, 1e9], [0, 0.2, 0.5, 0.1], 1e-7), 100)
    assert found[2, 1] == pytest.approx(100, rel=1e-5)


@pytest.fixture(scope="module")
def usual(fitted, verdict):
    return planner.plan(fitted, verdict)


def test_gradient_matches_finite_differences(fitted, verdict):
    limits = {"tv": {"price": {"2025-01-13": 1.5}}}
    found = planner.plan(fitted, verdict, start="2025-01-06", weeks=4, limits=limits)
    market, plan = found.problem.seen, found.spend.to_numpy() + 100
    steps = np.eye(plan.size).reshape(-1, *plan.shape)
    slopes = [(market.added(plan + step)[0] - market.added(plan - step)[0]) / 2 for step in steps]
    np.testing.assert_allclose(market.added(plan)[1].ravel(), slopes, rtol=1e-5)


def test_sales_match_the_fitted_function_over_the_whole_series(fitted, usual):
    span, draws = usual.problem.horizon, fitted.spaced(planner.DRAWS)
    future = span.future.copy()
    future.iloc[:13] = usual.spend
    later = forecast.baseline(fitted, draws, len(future))
    baseline = xr.concat([fitted.baseline(draws), later], "date")
    whole = response.sales(
        fitted.parameters.isel(draw=draws), baseline, fitted.spend(future.to_numpy()[:, None])
    )
    expected = whole.expected.sum("region").isel(date=slice(156, None))
    np.testing.assert_allclose(usual.problem.seen.sales(usual.spend), expected)


def test_the_gap_bounds_an_independent_solver(fitted, verdict):
    found = planner.plan(fitted, verdict, 2e5, weeks=3, limits=FREE)
    market = found.problem.seen
    other = optimize.minimize(
        lambda x: -market.added(2e5 * x.reshape(3, 5))[0] / 2e5,
        np.full(15, 1 / 15),
        method="SLSQP",
        bounds=optimize.Bounds(0, 1),
        constraints=optimize.LinearConstraint(np.ones(15), 1, 1),
        options={"ftol": 1e-12},
    )
    ours = market.added(found.spend.to_numpy())[0]
    assert -other.fun * 2e5 <= ours * (1 + found.gap + 1e-9) and found.gap <= 1e-4
    np.testing.assert_allclose(found.spend / 2e5, other.x.reshape(3, 5), atol=0.005)


@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_the_unit_of_money_changes_no_share(fitted, verdict, usual, factor):
    data = replace(fitted.data, spend=fitted.data.spend * factor, sales=fitted.data.sales * factor)
    layout = replace(fitted.design, mean_sales=fitted.design.mean_sales * factor)
    found = planner.plan(replace(fitted, data=data, design=layout), verdict)
    np.testing.assert_allclose(found.spend / found.budget, usual.spend / usual.budget, atol=1e-5)


def test_a_dear_week_gets_less(fitted, verdict, usual):
    found = planner.plan(fitted, verdict, limits={"search": {"price": {"2025-02-03": 3}}})
    assert found.spend.loc["2025-02-03", "search"] < 0.5 * usual.spend.loc["2025-02-03", "search"]


def test_the_largest_budget_named_does_fit(fitted, verdict):
    with pytest.raises(BudgetTooLarge) as refusal:
        planner.plan(fitted, verdict, 1e9)
    assert planner.plan(fitted, verdict, refusal.value.largest).gap <= 1e-4
    with pytest.raises(BudgetTooLarge):
        planner.plan(fitted, verdict, refusal.value.largest * 1.001)


def test_a_budget_of_zero(fitted, verdict):
    found = planner.plan(fitted, verdict, 0)
    assert not found.spend.any(axis=None) and found.gap == 0
    assert not planner.gains(found, planner.rivals(found))["mean"].any()


def with_spend(fitted, channel, rows, amount):
    spend = fitted.data.spend.copy()
    spend.iloc[rows, spend.columns.get_loc(channel)] = amount
    return replace(fitted, data=replace(fitted.data, spend=spend))


def test_a_burst_in_the_last_week_crowds_out_the_first(fitted, verdict):
    quiet, burst = (planner.plan(with_spend(fitted, "search", -1, x), verdict) for x in (0, 3e5))
    assert burst.spend["search"].iloc[0] < 0.5 * quiet.spend["search"].iloc[0]


def test_a_stopped_channel_gets_only_what_is_asked(fitted, verdict):
    stopped = with_spend(fitted, "search", slice(-20, None), 0)
    assert not planner.plan(stopped, verdict).spend["search"].any()
    asked = planner.plan(stopped, verdict, limits={"search": {"min": 1e4}})
    assert asked.spend["search"].sum() == pytest.approx(1e4, abs=0.5)
    assert support.dormant((np.arange(156) % 52 < 4) * 1.0, "week") is None  # runs once a year


def test_a_silent_channel_keeps_its_share(fitted, verdict):
    found = planner.plan(fitted, replace(verdict, silent=("print",)))
    last_year = fitted.data.spend.iloc[-52:-39]
    assert found.spend["print"].sum() == pytest.approx(last_year["print"].sum(), abs=0.011)


def test_defaults_never_clash_whatever_the_units(fitted, verdict):
    data = replace(fitted.data, spend=fitted.data.spend * [1e-5, 1e4, 1, 1e-3, 1e2])
    stopped = with_spend(replace(fitted, data=data), "radio", slice(-45, None), 0)
    found = planner.plan(stopped, replace(verdict, silent=tuple(data.channels)))
    assert found.gap <= 1e-4 and not found.spend["radio"].any()
    assert len(budgets.frontier(found)) > 5 and planner.rivals(found)


def test_future_rows_are_the_users_own_plan(fitted, verdict):
    data = fitted.data
    future = pd.DataFrame(1e4, pd.date_range("2024-12-30", periods=6, freq="7D"), data.channels)
    found = planner.plan(replace(fitted, data=replace(data, future_spend=future)), verdict)
    assert found.budget == 3e5 and len(found.spend) == 6
    idle = planner.plan(replace(fitted, data=replace(data, future_spend=0 * future)), verdict)
    assert idle.budget == data.spend[-52:-39].sum(axis=None)
    gains = planner.gains(found, planner.rivals(found)).xs("in all", level="when")
    assert gains.index[0] == "your own plan" and (gains["mean"] > 0).all()


def test_an_s_shape_has_no_bound(fitted, verdict):
    chosen = fitted.priors.copy()
    chosen.loc["tv", ["shape_low", "shape_high"]] = 1.5, 3
    fit = replace(
        fitted.fit,
        draws=fitted.fit.draws | {"log_shape": np.full((4, 1000, 1), 0.7)},
        counted=("share",),
    )
    found = planner.plan(
        replace(fitted, priors=chosen, fit=replace(fit, sampled=("share",))), verdict
    )
    assert found.gap is None and found.spend.sum(axis=None) == pytest.approx(found.budget)


def test_an_unconverged_search_is_never_a_plan(fitted, verdict, monkeypatch):
    monkeypatch.setattr(optimise, "MAX_STEPS", 1)
    with pytest.raises(NotConverged):
        planner.plan(fitted, verdict)


def test_the_most_profitable_budget_of_a_square_root():
    # With sales k √b and a margin of a half, profit peaks at b = (k / 4)².
    tried, k = np.linspace(0, 100, 41), np.linspace(16, 24, 201)
    curve = xr.DataArray(np.outer(np.sqrt(tried), k), {"budget": tried}, ("budget", "draw"))
    expected = {"best": 25, "low": (16.4 / 4) ** 2, "high": (23.6 / 4) ** 2}
    assert budgets.most_profitable(curve, 0.5) == pytest.approx(expected, abs=0.5)


def test_the_frontier_and_marginal_returns_have_closed_forms(example):
    # One additive channel spreads a budget b evenly, and adds 4 e x / (x + s) with x = b / 4.
    market = simple_market(example, [0.3], [50.0], np.zeros(4), 1 - 1e-9)
    found = planner.solve(
        planner.Problem(market.horizon, market, market, [], support.Support()), 100
    )
    curve = budgets.frontier(found)
    each = curve["budget"].to_numpy() / 4
    assert each.max() == 2.5 * 25
    np.testing.assert_allclose(curve.isel(draw=0), 4 * 0.3 * each / (each + 50), atol=1e-6)
    assert planner.marginal_returns(found).item() == pytest.approx(0.3 * 50 / 75**2, rel=1e-4)


def with_future(fitted, future):
    return replace(fitted, data=replace(fitted.data, future_spend=future))


@pytest.mark.parametrize("budget", [None, 400_000])
def test_a_launch_in_the_users_plan_keeps_its_money_and_is_no_gain(fitted, verdict, budget):
    stopped = with_spend(fitted, "radio", slice(60, None), 0)
    future = pd.DataFrame(
        1e4, pd.date_range("2024-12-30", periods=6, freq="7D"), fitted.data.channels
    )
    found = planner.plan(with_future(stopped, future), verdict, budget)
    for spend in found.spend, *planner.rivals(found).values():
        np.testing.assert_allclose(spend["radio"], 1e4, atol=0.02)
        assert spend.sum(axis=None) == pytest.approx(budget or 300_000)


def test_a_whole_plan_may_leave_out_a_stopped_channel(fitted, verdict):
    stopped = with_spend(fitted, "radio", slice(60, None), 0)
    future = pd.DataFrame(
        1e4, pd.date_range("2024-12-30", periods=6, freq="7D"), fitted.data.channels
    )
    found = planner.plan(with_future(stopped, future.assign(radio=np.nan)), verdict)
    assert found.problem.horizon.has_own_plan and found.budget == 240_000

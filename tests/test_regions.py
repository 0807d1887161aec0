"""The regional model against stan/regions.stan, a dense likelihood and simulated truths."""

from dataclasses import replace

import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import linalg, special, stats

from mmmlab import country
from mmmlab.business import Channel
from mmmlab.errors import InputError
from mmmlab.mmm import (
    attribution,
    checks,
    design,
    differences,
    forecast,
    lift,
    model,
    sampler,
    store,
)
from mmmlab.mmm.data import EXAMPLE, load
from mmmlab.planning import planner
from tests import test_specification as spec
from tests.test_model import assert_near

CHANNELS = [
    Channel("search", 2, 0.04, "demand", 0.1, half_life=0.5),
    Channel("tv", 2, 0.06, "flighted"),
    Channel("radio", 1.5, 0.04, "flighted"),
]
NAMES = [channel.name for channel in CHANNELS]
TEST = {"channel": "radio", "regions": ["region 002"], "lift": 1e5, "sd": 5e4}


def read(table, **options):
    roles = {"region": "region", "population": "population", "value": 1} | options
    return load(table, "date", "sales", NAMES, ["price", "promotion"], **roles)


def with_gaps(table):
    """Region 1 starts late, region 2 lacks three weeks, and one week has no sales anywhere."""
    week, region = table.groupby("region").cumcount(), table["region"].str[-1]
    lacking = ((region == "1") & (week < 9)) | ((region == "2") & week.isin([20, 21, 33]))
    return table.assign(sales=table["sales"].mask(week == 27))[~lacking]


class Regional(spec.Problem):
    program = "regions"

    def curves(self, x):
        """Channel × cell, times each region's multiplier."""
        given, fast = self.plain, self.fast
        step = spec.strides(
            x["log_regional_sd"], fast["regional_information"], fast["regional"] @ x["swing"]
        )
        moved = step * x["raw_multiplier"].reshape(fast["U"], -1).T
        mean = moved.mean(axis=0)
        x["log_multiplier"] = moved - mean + mean * np.exp(x["log_regional_sd"]) / step.mean(axis=0)
        delay = fast["delayed"] @ (np.exp(x["log_peak"]) + 0.5)
        shape = np.exp(np.r_[0, x["log_shape"]][fast["shaped"]])
        rate, lag = np.log(2) / np.exp(x["log_half_life"])[:, None], np.arange(given["L"])
        weights = special.softmax(rate * (delay[:, None] * np.log(lag + 0.5) - lag), axis=1)
        stock = np.einsum("crtl,cl->crt", given["spend"], weights)
        ratio = (stock / np.exp(x["log_saturation"])[:, None, None]) ** shape[:, None, None]
        boost = np.exp(x["log_multiplier"] @ fast["regional"]).T[..., None]
        return (boost * ratio / (1 + ratio)).reshape(given["C"], -1)

    def own_terms(self, x):
        standard = x["log_multiplier"] / np.exp(x["log_regional_sd"])
        return [x["control_weight"], x["raw_slope"], x["log_regional_sd"], standard.T.ravel()]


@pytest.fixture(scope="module", params=["whole", "with gaps, curves, a control and a test"])
def case(request):
    table, is_whole = country.simulate(CHANNELS, 1, 3, 40, ("tv",)).table, request.param == "whole"
    if not is_whole:
        table = with_gaps(table.assign(price=table["price"] + np.sin(table.index)))
    data = read(table)
    own = design.Regional(("search", "radio"), ("search",), 0.3, 0.05, (0.5, 1, 2))
    own = replace(own, slope_sds={} if is_whole else {"price": 0.05})
    layout = replace(design.build(data), regional=own)
    extras = (None, None) if is_whole else (spec.CURVES, [TEST])
    return Regional(**vars(spec.problem_of(data, layout, *extras)))


def test_the_fast_program_has_the_specified_posterior_and_gradient(case):
    rows = spec.points(case, 4)
    densities, gradients = spec.evaluate("mmm_fast", case.fast, rows)
    assert np.ptp(densities - spec.specified(case, rows)) < spec.LOG_DENSITY_ERROR
    expected = spec.slopes(lambda rows: spec.specified(case, rows), rows[0])
    np.testing.assert_allclose(gradients[0], expected, atol=spec.LOG_DENSITY_ERROR)


def test_the_differences_are_those_of_a_dense_normal_with_cells_left_out(case):
    """Contrasts within each week cancel whatever regions share, and need nothing filled in."""
    given, rows = case.plain, spec.points(case, 2)
    fit, seen = spec.held_at(case, rows).fit, given["observed"].T.ravel() > 0
    weeks = np.tile(np.eye(given["T"]), given["R"])[:, seen]
    contrasts = linalg.null_space(weeks)
    own = differences.covariance(case.data, case.layout, case.layout.regional)
    dense = np.kron(np.diag(1 / given["precision"]), own)[seen][:, seen]
    for i, point in enumerate(rows):
        x = spec.meaning(case, point)
        media = np.log1p(x["bend"] * x["effect"] @ x["curves"]) / x["bend"]
        slopes = given["slope_sd"] * x["raw_slope"].reshape(given["Y"], given["R"]).T
        weights = x["control_weight"] + slopes - given["population"] @ slopes
        left = special.boxcox(given["sales"], x["power"])
        left -= np.einsum("ktr,rk->tr", given["controls"], weights)
        z = contrasts.T @ (left.T.ravel() - media)[seen]
        expected = z @ np.linalg.solve(contrasts.T @ dense @ contrasts, z)
        assert fit["regional_squares"][i] == pytest.approx(expected, rel=1e-3)
    assert contrasts.shape[1] == given["observed"].sum() - given["N"]


@pytest.fixture(scope="module")
def world():
    return country.simulate(CHANNELS, 2, 8, 104, ("tv",), 0.4, hidden_demand=0.08)


@pytest.fixture(scope="module")
def regional(world):
    fitted = model.fit(read(with_gaps(world.table)))
    assert not fitted.fit.problems
    found = attribution.attribute(fitted)
    return fitted, found, checks.verdict(fitted, found["roi"], checks.holdout(fitted.data, 13))


def test_regions_remove_a_national_confounder(world, regional):
    fitted, found, verdict = regional
    assert fitted.design.regional.varied == ("search", "radio")
    assert_near(found["roi"].to_numpy(), world.roi().to_numpy())
    summed = model.fit(read(world.table, region=None, population=None, sum_over="region"))
    assert np.quantile(attribution.returns(summed)[0][:, 0], 0.05) > 1.5 * world.roi()["search"]
    radio = found["regional_roi"].sel(channel="radio").to_numpy()
    assert_near(radio, world.roi_by_region()["radio"].to_numpy())
    assert verdict.holdout_error < verdict.naive_error


def test_python_sales_leave_the_noise_that_stan_found(regional):
    fitted = regional[0]
    draws, (sales, seen) = fitted.spaced(50), fitted.design.cell_sales(fitted.data)
    centre = fitted.sales(draws).transformed.transpose("draw", "date", "region").to_numpy()
    left = special.boxcox(sales, fitted.fit["power"][draws, None, None]) - centre
    standard = (left / fitted.acting(draws, slice(0, 104))["noise_sd"].to_numpy()[:, None])[:, seen]
    assert abs(standard.mean()) < 0.2 and 0.8 < standard.std() < 1.2
    low, high = forecast.replicate(fitted, fitted.spaced(400)).quantile([0.05, 0.95], "draw")
    assert fitted.data.recorded.between(low, high)[fitted.data.observed].mean() > 0.85


def test_one_region_gives_the_national_answer(example, roi):
    table = pd.concat([example.sales, example.spend, example.controls], axis=1).assign(area="all")
    fitted = model.fit(load(table, **EXAMPLE, region="area"))
    np.testing.assert_allclose(attribution.returns(fitted)[0], roi)


def test_a_repeated_national_channel_counts_once_and_is_no_surer():
    channel = [Channel("tv", 2, 0.04, "flighted")]
    table = country.simulate(channel, 3, 12, 104, ("tv",), effect_spread=0).table
    repeated = table.assign(tv=table.groupby("date")["tv"].transform("sum"))
    roles = {
        "date": "date",
        "sales": "sales",
        "channels": ["tv"],
        "controls": ["price", "promotion"],
    }
    data = load(repeated, **roles, region="region", population="population")
    np.testing.assert_allclose(data.money["tv"], table.groupby("date")["tv"].sum())
    ours, summed = (
        attribution.returns(model.fit(x))[0]
        for x in (data, load(table, **roles, sum_over="region"))
    )
    assert (
        0.8 < ours.std() / summed.std() < 1.25 and abs(ours.mean() - summed.mean()) < summed.std()
    )


def test_a_control_whose_effect_differs_by_region_is_no_difference_in_media(world):
    rng, table = np.random.default_rng(0), world.table.copy()
    table["rain"] = np.log(table["search"] / table["population"]) * 2 + rng.normal(size=len(table))
    table["rain"] -= table["rain"].mean()
    slopes = np.linspace(-0.04, 0.04, 8)
    table["sales"] *= np.exp(table["rain"] * slopes.repeat(104))
    data = load(
        table,
        "date",
        "sales",
        NAMES,
        ["price", "rain"],
        region="region",
        population="population",
        value=1,
    )
    fitted = model.fit(data, method=sampler.approximate)
    assert list(fitted.design.regional.slope_sds) == ["rain"]
    assert (
        np.corrcoef(fitted.own_slopes(fitted.spaced(100)).mean(axis=0)[:, 1], slopes)[0, 1] > 0.95
    )
    assert_near(attribution.returns(fitted)[0][:, 0], world.roi()["search"])


def test_a_lift_test_touches_only_its_regions(regional):
    data = regional[0].data
    (test,) = lift.resolve(data, [TEST])
    removed = (data.past("spend")[..., 2] - test.without).sum(axis=0)
    np.testing.assert_allclose(removed, data.past("money")[..., 2].sum(axis=0) * np.eye(8)[1])
    assert np.flatnonzero(test.measured.any(axis=0)).tolist() == [1]


def test_a_stored_fit_plans_by_region_within_its_limits(tmp_path, world, regional):
    fitted, found, verdict = regional
    store.save(tmp_path / "fit.nc", fitted, verdict, found["roi"].to_numpy())
    assert az.from_netcdf(tmp_path / "fit.nc")["posterior/regional_effect"].sizes["region"] == 8
    again = store.load(tmp_path / "fit.nc")
    np.testing.assert_array_equal(attribution.returns(again[0])[0], found["roi"])
    limits = {"region 003": {"min": "120%"}, "radio": {"regions": {"region 004": {"max": 0}}}}
    best = planner.plan(*again, limits=limits)
    plan, lines = best.by_region, best.problem.horizon.lines
    usual = lines.by_region(best.problem.horizon.last_year())
    assert best.gap <= 1e-4 and plan.sum(axis=None) == pytest.approx(best.budget)
    assert plan["radio", "region 004"].sum() < 0.01
    third = [x.xs("region 003", axis=1, level="region").sum(axis=None) for x in (plan, usual)]
    assert third[0] >= 1.2 * third[1] - 0.1
    assert np.linalg.matrix_rank(plan["tv"].to_numpy(), tol=1e-3) == 1
    assert world.planned_sales(plan) > world.planned_sales(usual)

    market, point = best.problem.seen, best.spend.to_numpy() + 100
    step = np.random.default_rng(0).normal(size=point.shape)
    slope = (market.added(point + step)[0] - market.added(point - step)[0]) / 2
    assert (market.added(point)[1] * step).sum() == pytest.approx(slope, rel=1e-4)


def test_zeros_around_a_regions_life_and_a_countrys_total_change_nothing(world):
    table = world.table.assign(tv=world.table.groupby("date")["tv"].transform("sum"))
    week = table.groupby("region").cumcount()
    is_shut = (table["region"] == "region 001") & ((week < 9) | (week > 90))
    clean = read(table[~is_shut])
    zeros = table.mask(is_shut, table.assign(**dict.fromkeys(["sales", *NAMES], 0.0)), axis=0)
    total = table[~is_shut].groupby("date", as_index=False).sum().assign(region="USA")
    for other in zeros, pd.concat([table[~is_shut], total], ignore_index=True):
        assert (
            read(other)
            .cells[["sales", "money", "open"]]
            .equals(clean.cells[["sales", "money", "open"]])
        )
    assert clean.money["tv"].sum() == pytest.approx(world.table["tv"].sum())
    with pytest.raises(InputError, match="'region 001' sells"):
        read(
            table.assign(population=table["population"].mask(table["region"] == "region 001", 500))
        )


def test_too_many_regions_are_refused():
    rows = pd.MultiIndex.from_product([pd.date_range("2024-01-01", periods=30), range(251)])
    table = rows.to_frame(False, ["date", "area"]).assign(
        sales=stats.uniform.rvs(size=len(rows), random_state=0), tv=1
    )
    with pytest.raises(InputError, match="251 regions; the limit is 250"):
        load(table, "date", "sales", ["tv"], region="area")

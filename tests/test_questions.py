"""The manager's questions, and data as they come, against simulated truths."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mmmlab import business
from mmmlab.business import Channel
from mmmlab.errors import InputError
from mmmlab.mmm import attribution, checks, comparison, forecast, model, sampler, sources, store
from mmmlab.planning import planner
from mmmlab.reports import comparison_text, fit_tables, fit_text, source_tables
from tests.test_model import TV, assert_near, returns, table_of


@pytest.fixture(scope="module")
def found(fitted):
    return attribution.attribute(fitted, sources.Sources(fitted))


def true_parts():
    """Week × source of the example's sales that would be lost without each source."""
    truth = business.example()
    whole, table = truth.sales(truth.spend), truth.table
    parts = {
        x.name: (whole - truth.sales(truth.spend * keep))[truth.observed]
        for x, keep in zip(truth.channels, 1 - np.eye(5), strict=True)
    }
    sold = whole[truth.observed]
    parts["price"] = sold * (1 - (table["price"] / table["price"].mean()) ** 0.8)
    parts["promotion"] = sold * (1 - np.exp(-0.08 * table["promotion"]))
    return pd.DataFrame(parts).set_axis(table["date"]), sold


def test_controls_have_their_true_effects(fitted):
    table, sold = business.example().table, true_parts()[1]
    price = (-0.8 * sold / table["price"]).mean()
    promotion = (sold / np.exp(0.08 * table["promotion"])).mean() * np.expm1(0.08)
    assert_near(sources.effects(fitted).to_numpy(), [price, promotion])


def test_contributions_hold_the_truth_and_agree_with_the_returns(fitted, found):
    truth, names = true_parts()[0], ["search", "social", "price", "promotion"]
    for span, rows in {"2023": truth.loc["2023"], "2024Q3": truth.loc["2024-07":"2024-09"]}.items():
        assert_near(found["sold"].sel(span=span, source=names).to_numpy(), rows[names].sum())
    table = source_tables.contributions(fitted.data, found["sold"])
    years = table.loc[["2022", "2023", "2024"]].groupby("source").sum().loc[fitted.data.channels]
    np.testing.assert_allclose(years["mean"] / years["spend"], found["roi"].mean("draw"))
    quarters = table["mean"].filter(like="2023Q").groupby("source").sum()
    np.testing.assert_allclose(quarters, table.loc["2023", "mean"][quarters.index], atol=1e-4)
    assert quarters.sum() == pytest.approx(found["expected"].sel(date="2023").sum().item())
    row = table.loc["2023", "tv"]
    assert row["cost_per_unit_low"] == pytest.approx(1 / row["return_high"])


def test_the_change_in_sales_adds_up_and_holds_the_truth(fitted, found):
    steps, truth = sources.change(fitted.data, found["sold"]), true_parts()[0]
    np.testing.assert_allclose(
        steps.sum(axis=1), fitted.data.sales[-52:].sum() - fitted.data.sales[-104:-52].sum()
    )
    names = ["search", "price", "promotion"]
    assert_near(steps[names].to_numpy(), truth[names][-52:].sum() - truth[names][-104:-52].sum())


def test_a_sign_is_kept_even_against_the_data(example):
    signed = model.fit(
        example, {"price": {"sign": "positive"}, "promotion": {"sign": 1}}, draws=250
    )
    effects = sources.effects(signed)
    assert (effects > 0).all(axis=None) and effects["price"].mean() < 5000 < effects[
        "promotion"
    ].min()
    assert checks.contradicted(signed) == ["price"]
    with pytest.raises(InputError, match="no control 'tv'"):
        model.fit(example, {"tv": {"sign": "positive"}})


def test_excluded_sales_play_no_part_and_a_gap_can_be_stored(tmp_path):
    table = business.simulate([TV], 5).table
    ranges = ["2022-06-01..2022-08-31", "2024-12-16..2024-12-23"]
    spoilt = table.assign(
        sales=table["sales"].mask(table["date"].between("2022-06", "2022-08-31"), 7)
    )
    data = table_of(spoilt, exclude=ranges)
    pd.testing.assert_series_equal(data.sales, table_of(table, exclude=ranges).sales)
    fitted, roi = returns(data)
    assert_near(roi, 2)
    store.save(
        tmp_path / "fit.nc", fitted, checks.verdict(fitted, roi, checks.holdout(data, 13)), roi
    )
    again, verdict = store.load(tmp_path / "fit.nc")
    np.testing.assert_array_equal(attribution.returns(again)[0], roi)
    assert verdict.coverage[1] == 11 and planner.plan(again, verdict).spend.index[0].day == 30


def test_organic_media_are_fitted_but_not_planned_and_prices_are_real(tmp_path):
    truth = business.simulate(
        [replace(TV, pattern="steady"), Channel("email", 4, 0.02, "flighted")], 6
    )
    price = 1 + 0.5 * np.sin(2 * np.pi * np.arange(156) / 4)
    table = truth.table.assign(cost=truth.table["tv"] * price, email=truth.table["email"] * 900)
    fitted, roi = returns(table_of(table, organic=["email"], costs={"tv": "cost"}))
    assert_near(roi, [2 * table["tv"].sum() / table["cost"].sum(), 4 / 900])
    store.save(tmp_path / "fit.nc", fitted, checks.verdict(fitted, roi), roi)
    best = planner.plan(*store.load(tmp_path / "fit.nc"))
    assert list(best.spend) == ["tv"] and best.budget == pytest.approx(table["cost"][104:117].sum())
    prices = best.problem.seen.prices[:, 0]
    np.testing.assert_allclose(prices / prices[0], price[104:117])
    assert (
        best.spend["tv"][prices.argmin() :: 4].mean()
        > best.spend["tv"][prices.argmax() :: 4].mean()
    )
    with pytest.raises(InputError, match="organic"):
        planner.plan(fitted, checks.verdict(fitted, roi), limits={"email": {"max": 1}})


def test_rolling_windows_see_only_their_past_and_forecast_as_nuts_does(example):
    held = checks.backtest(example, 13, 3)
    assert held["window"].tolist() == [3] * 13 + [2] * 13 + [1] * 13
    doubled = replace(example, sales=example.sales * np.r_[np.ones(130), np.full(26, 2)])
    np.testing.assert_allclose(checks.backtest(doubled, 13, 2)["mean"][:13], held["mean"][13:26])
    exact, quick = forecast.predict(model.fit(example.first(143)), 13), held[-13:]
    width = (exact["high"] - exact["low"]).mean()
    for end in "mean", "low", "high":
        assert (exact[end] - quick[end]).abs().mean() < 0.1 * width


def test_a_refresh_is_steady_and_a_missing_control_is_found_out(example, fitted, roi, verdict):
    earlier = model.fit(example.first(152))
    assert set(comparison.returns(earlier, fitted, roi)["verdict"]) == {"steady"}
    assert "4 periods were added" in comparison_text.causes(earlier, fitted)[0]
    since = comparison.since(earlier, example)
    np.testing.assert_allclose(since["mean"], forecast.predict(earlier, 4)["mean"])

    bare = replace(
        example, controls=example.controls[["promotion"]], spend=example.spend * [3, 1, 1, 1, 1]
    )
    other = model.fit(bare, method=sampler.approximate)
    assert comparison.returns(other, fitted, roi).loc["tv", "verdict"] == "more than chance"
    causes = " ".join(comparison_text.causes(other, fitted))
    assert "Controls added: price" in causes and "revised: tv in" in causes
    contest = comparison.contest(other, fitted)
    assert comparison_text.forecasts(contest, (verdict, verdict), None)[0].startswith("This fit")


def test_drift_is_noticed_and_a_plan_uses_where_it_has_got_to(tmp_path):
    channels = [replace(TV, drift=1 / 8), Channel("social", 2, 0.05, variation=0.6, drift=4)]
    truth = business.simulate(channels, 1, noise=0.02)
    fitted, roi = returns(table_of(truth.table, ["tv", "social"]))
    assert fitted.design.drifting == ("tv", "social")
    over_time = attribution.over_time(fitted, attribution.attribute(fitted))
    assert "tv has moved" in fit_text.drift(fit_tables.over_time(over_time))[0]
    path = np.log(over_time)
    assert_near((path[..., -1] - path[..., 0]).to_numpy(), np.log([1 / 8, 4]))
    store.save(tmp_path / "fit.nc", fitted, checks.verdict(fitted, roi), roi)
    best = planner.plan(*store.load(tmp_path / "fit.nc"))
    usual, unseen = planner.rivals(best)[planner.LAST_YEAR], best.problem.unseen
    gain = (unseen.sales(best.spend) - unseen.sales(usual)).sum("date").to_numpy()
    assert_near(gain, truth.planned_sales(best.spend) - truth.planned_sales(usual))
    assert best.spend["tv"].sum() < usual["tv"].sum()
    ahead = np.log(fitted.path(fitted.spaced(500), slice(155, 208)))
    assert ((ahead[..., -1] - ahead[..., 0]).std("draw") > 0.1).all()

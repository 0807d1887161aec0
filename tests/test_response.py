"""The one function from spend to sales, against closed forms and finite differences."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from mmmlab.mmm import attribution, response

ADDITIVE, MULTIPLICATIVE = 1 - 1e-9, 1e-7


def one_draw(effect, saturation, weights=(1.0,), shape=1.0, power=ADDITIVE, **others):
    each = ("draw", "channel")
    values = {
        "effect": (each, [effect]),
        "saturation": (each, [saturation]),
        "shape": (each, np.full((1, len(effect)), shape)),
        "lag_weights": ((*each, "lag"), np.tile(weights, (1, len(effect), 1))),
    }
    return xr.Dataset(
        values | {"power": power, "lowest": 0.01, "noise_sd": 0, "mean_sales": 1} | others
    )


def sell(parameters, spend, baseline=0.0):
    spend = response.national(np.array(spend, dtype=float), "date", "channel")
    return response.sales(parameters, xr.DataArray(baseline), spend)


def test_additive_sales_are_baseline_plus_hill_curves_of_carried_over_spend():
    parameters = one_draw([0.3, 0.2], [50, 10], [0.75, 0.25], mean_sales=1000)
    sales = sell(parameters, [[0, 40], [100, 0], [0, 0]], baseline=0.1).expected
    expected = [1100 + 300 * 75 / 125 + 200 * 10 / 20, 1100 + 300 * 25 / 75]
    np.testing.assert_allclose(sales.squeeze(), expected, rtol=1e-6)


def test_multiplicative_sales_have_a_lognormal_mean():
    parameters = one_draw([0.3], [50], power=MULTIPLICATIVE, noise_sd=0.2)
    sales = sell(parameters, [[50]], baseline=np.log(2)).expected.item()
    assert sales == pytest.approx(2 * 1.15 * np.exp(0.2**2 / 2), rel=1e-5)


@pytest.mark.parametrize("shape", [0.7, 1, 2.5])
def test_returns_and_slopes_of_a_hill_curve(shape):
    x = np.array([20.0, 50, 120])
    sales = sell(one_draw([0.3], [50], shape=shape), x[:, None])
    hill = x**shape / (x**shape + 50**shape)
    slope = 0.3 * shape * hill * (1 - hill) / x
    lost, rise = (each.squeeze() for each in sales.by_channel())
    np.testing.assert_allclose(lost, 0.3 * hill, rtol=1e-5)
    np.testing.assert_allclose(rise, slope * x, rtol=1e-5)
    np.testing.assert_allclose(sales.gradient().squeeze(), slope, rtol=1e-5)
    second = slope / x * (shape * (1 - 2 * hill) - 1)
    np.testing.assert_allclose(sales.curvature().squeeze(), (-second).clip(0), rtol=1e-5)


def test_marginal_returns_are_what_a_little_more_spend_brings(fitted):
    draws = fitted.spaced(50)
    parameters, baseline = fitted.parameters.isel(draw=draws), fitted.baseline(draws)

    def total(factors):
        sales = response.sales(parameters, baseline, fitted.spend() * factors)
        return sales.expected.sum(["region", "date"]).to_numpy()

    roi, marginal = (x[draws] for x in attribution.returns(fitted))
    for c, change in enumerate(np.eye(5)):
        spent = fitted.data.spend.iloc[:, c].sum()
        slope = (total(1 + 1e-4 * change) - total(1 - 1e-4 * change)) / 2e-4
        np.testing.assert_allclose(marginal[:, c], slope / spent, rtol=1e-3)
        np.testing.assert_allclose(roi[:, c], (total(1) - total(1 - change)) / spent, rtol=1e-3)


def test_regions_sell_apart_whatever_the_order_of_the_dimensions():
    parameters = one_draw([0.3, 0.2], [50, 10], [0.75, 0.25], power=0.5)
    spend = np.random.default_rng(0).uniform(0, 80, (2, 6, 3))
    named = xr.DataArray(spend, dims=("channel", "date", "region"))
    together = response.sales(parameters, xr.DataArray([0, 0.1, 0.2], dims="region"), named)
    for region in range(3):
        alone = sell(parameters, spend[..., region].T, region / 10)
        np.testing.assert_allclose(together.expected[region], alone.expected[0])


@given(st.floats(0.001, 0.999), st.floats(0.01, 0.9), st.floats(-3, 2), st.floats(0.01, 20))
def test_sales_are_concave_for_any_draw(power, lowest, baseline, effect):
    parameters = one_draw([effect], [1], power=power, lowest=lowest, noise_sd=0.2)
    sales = sell(parameters, np.linspace(0, 3, 200)[:, None], baseline).expected
    assert np.diff(sales.squeeze(), 2).max() < 1e-9

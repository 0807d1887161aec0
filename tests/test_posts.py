"""The two posts' models against published figures, closed forms and dense processes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

from mmmlab import allocate, carryover, cobb_douglas, demands, gp, periods
from mmmlab.stan import compiler
from tests.monte_carlo import assert_agrees

TRUTH = carryover.truth(5, [0.5, 0.8], [0.6, 0.5], 2)
POST = carryover.simulate(TRUTH, carryover.random_draws(None, 100))
PRICES = np.array([30.0, 15.0])


@given(st.lists(st.floats(0, 100), min_size=1, max_size=20), st.floats(0, 0.99))
def test_adstock_is_a_weighted_sum_of_past_spend(spend, decay):
    expected = np.convolve(spend, decay ** np.arange(len(spend)))[: len(spend)]
    np.testing.assert_allclose(carryover.adstock(spend, decay), expected, atol=1e-9)


def test_simulation_and_classical_estimates_match_r():
    assert POST["y"].iloc[[0, -1]].tolist() == pytest.approx([9.94537778559035, 14.4192017819795])
    names = ["effect[x1]", "effect[x2]", "decay[x1]", "decay[x2]"]
    palda = carryover.palda(POST[["x1", "x2"]], POST["y"])["mean"][names]
    assert palda.tolist() == pytest.approx([0.418, 0.635, 0.308, 0.308], abs=1e-3)
    squares = carryover.least_squares(POST[["x1", "x2"]][1:], POST["y"][1:])["mean"][names]
    assert squares.tolist() == pytest.approx([0.493, 0.710, 0.654, 0.575], abs=1e-3)


def test_least_squares_errors_match_curve_fit():
    def curve(_, a, b1, b2, d1, d2):
        return a + b1 * carryover.adstock(POST["x1"], d1) + b2 * carryover.adstock(POST["x2"], d2)

    covariance = optimize.curve_fit(curve, POST.index, POST["y"], [5, 0.5, 0.5, 0.5, 0.5])[1]
    ours = carryover.least_squares(POST[["x1", "x2"]], POST["y"])["sd"][:5]
    np.testing.assert_allclose(ours, np.sqrt(np.diag(covariance)), rtol=0.01)


def test_integrated_model_gives_the_published_table():
    fit = carryover.fit(POST[["x1", "x2"]][1:], POST["y"][1:], seed=1, draws=5000)
    draws = fit.columns(carryover.PARAMETERS)
    means, sds = [4.70, 1.45, 0.50, 0.71, 0.63, 0.56], [0.63, 0.11, 0.08, 0.10, 0.08, 0.07]
    # The post's figures have two decimals, and their own error: its run is worth 10,000 draws.
    error = np.array(sds) / np.sqrt(10_000)
    assert_agrees(draws, means, error=error, rounding=0.005)
    assert_agrees(draws, sds, "sd", error=error, rounding=0.005)


def test_cycle_variances_are_the_bessel_weights():
    data = gp.Basis(0, 1, 1, 1, 26).stan_data()
    for length in 0.2, 1.0, 3.0:
        ours = data["fourier"] @ np.exp((data["cosines"] - 1) / length**2)
        np.testing.assert_allclose(ours[:26], 2 * special.ive(range(1, 27), length**-2), atol=1e-12)


@pytest.fixture(scope="module")
def second():
    return cobb_douglas.simulate(demands.synthetic(), None)


def dense(table, amplitude, length):
    count = len(table)
    time, centre = np.arange(1, count + 1) / count, np.eye(count) - 1 / count
    kernels = gp.dense_kernels(time, periods.per_year("week") / count, amplitude, length)
    return [centre @ kernel @ centre for kernel in kernels]


def residual(table, elasticity):
    return (np.log(table["sales"]) - np.log(table[cobb_douglas.MEDIA]) @ elasticity).to_numpy()[:-6]


def test_log_density_matches_a_dense_gaussian_process(second):
    program = compiler.build("trend_cycle")
    data, gaps = cobb_douglas.stan_data(second, "week", 6, True), []
    for split, sd, amplitude, length in [
        (0.3, 1.0, [1.0, 1.0], [1.0, 0.6]),
        (0.2, 1.2, [0.5, 0.7], [0.5, 1.0]),
        (0.4, 0.9, [1.5, 0.4], [1.8, 0.5]),
    ]:
        values = {"split": [split, 1 - split], "returns": [], "noise_sd": sd}
        values |= {"amplitude": amplitude, "length_scale": length}
        ours = program.log_prob(values, data, jacobian=False, sig_figs=12)["lp__"].item()
        covariance = 100 + sum(dense(second, amplitude, length))[:-6, :-6] + sd**2 * np.eye(255)
        exact = stats.multivariate_normal(cov=covariance).logpdf(residual(second, values["split"]))
        exact += stats.beta(0.5, 0.5).logpdf(split) + stats.norm(0, 2).logpdf(sd)
        exact += stats.norm.logpdf(amplitude).sum() + cobb_douglas.LENGTH_PRIOR.logpdf(length).sum()
        gaps.append(ours - exact)
    assert np.ptp(gaps) < 0.05  # Stan drops the priors' constants


def test_components_and_forecast_match_a_dense_gaussian_process(second):
    fit, parts = cobb_douglas.fit(second, "week", 6, seed=1)
    assert not fit.problems
    # Given the other parameters, each draw of a component is an independent normal.
    weeks, scores = [0, 50, 100, 150, 200, 254, 260], []
    for d in range(0, len(parts.trend), 2):
        kernels = dense(second, fit["amplitude"][d], fit["length_scale"][d])
        covariance = 100 + sum(kernels)[:-6, :-6] + fit["noise_sd"][d] ** 2 * np.eye(255)
        cross = np.vstack([kernel[weeks, :-6] for kernel in kernels])
        gain = np.linalg.solve(covariance, cross.T).T
        prior = np.concatenate([kernel[weeks, weeks] for kernel in kernels])
        ours = np.concatenate([parts.trend[d, weeks], parts.cycle[d, weeks]])
        mean = gain @ residual(second, fit["elasticity"][d])
        scores.append((ours - mean) / np.sqrt(prior - (gain * cross).sum(axis=1)))
    assert_agrees(np.array([scores]), 0)
    assert_agrees(np.array([scores]), 1, "sd")


def test_a_short_series_has_no_cycle():
    table = cobb_douglas.simulate(demands.synthetic(52), 1)
    fit, parts = cobb_douglas.fit(table, "week", 6, seed=1)
    assert not fit.problems and not parts.cycle.any()


@given(st.integers(0, 10**6), st.floats(0.05, 0.95))
def test_constant_returns_match_the_closed_form(seed, first):
    weeks, elasticity = (
        np.random.default_rng(seed).lognormal(size=(1, 6)),
        np.array([[first, 1 - first]]),
    )
    plan, gap = allocate.constant_returns(100, PRICES, weeks, elasticity)
    expected = np.zeros((6, 2))
    expected[weeks.argmax()] = 100 * elasticity[0]
    np.testing.assert_allclose(plan, expected, atol=1e-6)
    assert gap < 1e-9


@given(st.integers(0, 10**6))
def test_diminishing_returns_meet_the_first_order_conditions(seed):
    rng = np.random.default_rng(seed)
    weeks, elasticity = rng.lognormal(0, 0.6, (20, 8)), rng.uniform(0.05, 0.4, (20, 2))
    plan, gap = allocate.diminishing_returns(100, PRICES, weeks, elasticity)
    marginal = allocate.sales(plan, PRICES, weeks, elasticity).T @ elasticity / plan
    assert plan.sum() == pytest.approx(100) and gap <= 1e-4
    np.testing.assert_allclose(marginal, marginal.mean(), rtol=1e-3)

"""What the lessons claim, and the parameters that they refuse."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mmmlab import allocate, business, carryover, cobb_douglas, jin, measured, paths, ranks
from mmmlab.errors import InputError
from mmmlab.mmm import design
from mmmlab.mmm.data import load
from mmmlab.running.sweep import sweep
from mmmlab.stan import compiler
from tools import sweeps

RECIPE = "the post's recipe"


def attempts(measure):
    table = measured.pick(measured.runs("budget"), "post", "attempt").filter(like=measure)
    return table.rename(columns=lambda name: name[len(measure) + 1 : -1])


def test_turns_count_visible_changes_of_direction():
    zigzag, peak = [1, 3, 1, 3, 1, 3], [0, 0, 3, 0, 0, 0]
    rising, ripple = [0, 0, 1, 1, 2, 3], [2, 2.1, 2, 2.1, 2, 2.1]
    assert allocate.turns(np.transpose([zigzag, peak, rising, ripple])).tolist() == [4, 1, 0, 0]


def test_the_sweep_shows_the_posts_jagged_plan_and_its_cause():
    jagged, reached = measured.mean(attempts("jagged")), attempts("reached")
    assert jagged.loc[RECIPE, "low"] > 0.5 > jagged.loc["no noise", "high"]
    assert measured.mean(attempts("more tvcm")).loc[RECIPE, "low"] > 0.5
    assert reached.max(axis=None) <= 1 + 1e-4  # nothing beats the exact plan; rounded to 4 digits
    gains = reached.sub(reached[RECIPE], axis=0).mean().sort_values()
    assert gains.index[-2:].tolist() == ["another solver", "no noise"]


def test_the_lesson_runs_the_posts_solver(tmp_path):
    """One noisy attempt differs between machines, so it is held to the sweep's whole spread."""
    fresh = sweeps.condense(sweep("budget", [1], tmp_path)).iloc[0]
    for variant, stored in attempts("reached").items():
        found = fresh[f"attempt:reached[{variant}]"]
        assert stored.min() - stored.std() <= found <= 1 + 1e-4, variant


def test_centred_spend_starts_the_adstock_from_its_steady_state():
    real = pd.read_csv(paths.DATA / "insurance.csv")
    centred = real[["tv"]] - real["tv"].mean()
    decay = carryover.least_squares(centred, real["quotes"]).loc["decay[tv]", "mean"]
    assert decay == pytest.approx(0.08, abs=0.005)

    run_in = np.r_[np.full(500, real["tv"].mean()), real["tv"]]
    grid = np.arange(0, 0.9, 0.001)
    squares = [
        (carryover.regress(carryover.adstock(run_in, x)[500:], real["quotes"])[1] ** 2).sum()
        for x in grid
    ]
    assert decay == pytest.approx(grid[np.argmin(squares)], abs=0.001)


def test_elasticities_outside_the_model_are_refused():
    assert cobb_douglas.has_constant_returns([0.3, 0.7], published=True)
    assert not cobb_douglas.has_constant_returns([0.1, 0.2])
    with pytest.raises(InputError, match=r"`elasticity` sums to 1\.3"):
        cobb_douglas.has_constant_returns([0.6, 0.7])
    with pytest.raises(InputError, match="`published`"):
        cobb_douglas.has_constant_returns([0.1, 0.2], published=True)


@pytest.mark.parametrize("name", ["keyword", "date_format", "decimal"])
def test_a_files_setting_without_a_file_is_refused(name):
    settings = dict.fromkeys(["demand", "keyword", "date_format", "decimal"]) | {name: ","}
    with pytest.raises(InputError, match=f"`{name}`"):
        cobb_douglas.demand_series(**settings)


def test_a_channel_that_never_spends_is_refused():
    draws = carryover.random_draws(1, 10).assign(x2=0.0)
    with pytest.raises(InputError, match="x2 never spends"):
        carryover.fit(draws[carryover.CHANNELS], draws["noise"], seed=1)


@pytest.mark.parametrize("price", [np.inf, np.nan, 0, "15"])
def test_an_impossible_price_is_refused(price):
    with pytest.raises(InputError, match="`prices`"):
        allocate.checked_prices(100, {"ooh": 30, "tvcm": price}, 6)


def test_a_shorter_trend_gets_quicker_waves():
    table = business.simulate([business.Channel("tv", 2, pattern="waves")], seed=1).table
    data = load(table, "date", "sales", ["tv"])
    usual, quick = design.build(data), design.build(data, trend_length=0.2)
    assert (usual.trend_length, quick.trend_length) == (0.8, 0.2)
    assert quick.basis.frequency.max() > 3 * usual.basis.frequency.max()


def test_a_right_model_passes_on_all_its_quantities_at_the_stated_level():
    trials, quantities = 1000, 4
    uniform = np.random.default_rng(2).integers(ranks.RANKS + 1, size=(trials, quantities, 200))
    passed = np.mean([ranks.passes(dict(enumerate(x))) for x in uniform])
    # The band's own level is simulated too, so both errors count.
    error = np.sqrt(0.95 * 0.05 * (1 / trials + quantities / ranks.SIMULATIONS))
    assert passed == pytest.approx(0.95, abs=3 * error)


def test_a_gain_is_clear_only_beyond_its_error():
    gains = pd.DataFrame({"mean": [0.4, -0.4, 0.2, 0.0], "error": [0.1, 0.1, 0.1, 0.0]})
    words = [measured.direction(row) for _, row in gains.iterrows()]
    assert words == ["a clear gain", "a clear loss", "no clear change", "no clear change"]


def test_jins_simulation_has_the_papers_shares_of_variance():
    parts = [jin.simulate(2, seed)[1] for seed in range(100)]
    shares = np.mean([x.var() / x.sum(axis=1).var() for x in parts], axis=0)
    np.testing.assert_allclose(shares, jin.SHARES, atol=0.02)


def test_jins_program_has_the_papers_density():
    data, true = jin.simulate(2, 1)[0], jin.TRUTH
    program, gaps = compiler.build("delayed_hill"), []
    for stretch in 1, 1.3:
        saturation, effect = stretch * true["saturation"], true["effect"] / stretch
        weights = map(jin.lag_weights, true["decay"], true["delay"])
        stock = np.array([x @ w for x, w in zip(data["spend"], weights, strict=True)]).T
        response = jin.hill(stock, saturation.to_numpy(), true["shape"].to_numpy())
        spread, media = np.hypot(response.std(axis=0, ddof=1), 0.05), response @ effect
        point = {name: true[name].to_numpy() for name in ["decay", "delay", "shape"]}
        point |= {"saturation": saturation.to_numpy(), "swing": effect.to_numpy() * spread}
        point |= {"level": 5.2, "price_effect": -0.5, "noise_sd": 0.05}
        mean = 5.2 - 0.5 * data["price"] + media - media.mean()
        expected = stats.norm.logpdf(data["sales"], mean, 0.05).sum() - np.log(spread).sum()
        expected += stats.beta.logpdf(saturation, 2, 2).sum() + stats.norm.logpdf(effect).sum()
        found = program.log_prob(point, data, jacobian=False, sig_figs=12)["lp__"].iloc[0]
        gaps.append(found - expected)
    assert gaps[0] == pytest.approx(gaps[1], abs=1e-6)

"""A fit's rows and diagnostics, and Stan's failures as plain messages."""

from dataclasses import replace

import numpy as np
import pytest

from mmmlab import carryover, stan
from mmmlab.errors import InputError
from mmmlab.stan import sampling
from tests import monte_carlo

POST = carryover.simulate(
    carryover.truth(5, [0.5, 0.8], [0.6, 0.5], 2), carryover.random_draws(None, 100)
)
DATA = carryover.stan_data(POST[carryover.CHANNELS], POST["y"])


def made_up(**centres):
    """A fit whose draws are independent standard normals around these values."""
    rng = np.random.default_rng(1)
    draws = {name: rng.normal(x, 1, (4, 1000, *np.shape(x))) for name, x in centres.items()}
    return stan.Fit(draws, np.zeros((4, 1000), bool), tuple(draws), tuple(draws))


SHAPES = made_up(one=7, pair=[1, 2], long=[10, 20, 30], grid=[[11, 12], [21, 22], [31, 32]])
LONG = {"long[1]": 10, "long[2]": 20, "long[3]": 30}


@pytest.mark.parametrize(
    ("names", "channels", "rows"),
    [
        (["one", "pair"], ["tv", "ooh"], {"one": 7, "pair[tv]": 1, "pair[ooh]": 2}),
        (["pair"], [], {"pair[1]": 1, "pair[2]": 2}),
        (["long"], ["tv", "ooh"], LONG),
        (["long"], ["a", "b", "c", "d"], LONG),
        (["grid"], ["a", "b"], {f"grid[{i},{j}]": 10 * i + j for i in (1, 2, 3) for j in (1, 2)}),
    ],
)
def test_every_element_gets_its_own_row(names, channels, rows):
    assert SHAPES.estimates(names, channels)["mean"].round().to_dict() == rows


def test_arviz_gets_the_same_labels():
    posterior = SHAPES.to_arviz(["pair", "long", "grid"], ["tv", "ooh"])["posterior"]
    means = posterior.to_dataset().mean(["chain", "draw"]).round()
    assert means["pair"].sel(channel="ooh") == 2 and means["long"].sel(long_dim_0=3) == 30
    assert means["grid"].sel(grid_dim_0=3, grid_dim_1=1) == 31


def test_rows_that_would_mislead_are_refused():
    for channels in ["tv", "tv"], "tv":
        with pytest.raises(InputError, match="different names"):
            SHAPES.estimates(["pair"], channels)
    with pytest.raises(InputError, match="Did you mean 'pair'"):
        SHAPES.estimates(["pairs"])
    with pytest.raises(InputError, match="would pool"):
        stan.summarise({"pair": SHAPES["pair"]})


def test_a_sticky_tail_is_a_problem_though_the_bulk_mixes():
    fit = made_up(x=0)
    assert not fit.problems
    chains = fit.draws["x"].copy()
    for chain in chains:  # each half of a chain makes all its lowest draws in one visit
        for half in np.split(chain, 2):
            lowest = half <= np.quantile(half, 0.05)
            half[:] = np.insert(half[~lowest], 200, half[lowest])
    (problem,) = replace(fit, draws={"x": chains}).problems
    assert "tail effective sample size" in problem


@pytest.mark.parametrize("spoil", [lambda x: 0 * x, lambda x: np.where(x > 3, np.nan, x)])
def test_draws_that_cannot_be_checked_are_a_problem(spoil):
    fit = made_up(x=0, y=0)
    assert (
        "cannot be checked"
        in replace(fit, draws=fit.draws | {"y": spoil(fit.draws["y"])}).problems[0]
    )


def test_a_few_transitions_at_the_largest_depth_are_harmless():
    def with_hits(count):
        hits = np.arange(4000).reshape(4, -1) < count
        return replace(made_up(x=0), stats={"reached_max_treedepth": hits})

    assert with_hits(40).diagnostics["max_depth_hits"] == 40 and not with_hits(40).problems
    assert with_hits(2000).problems == ["50% of transitions stopped at the largest tree depth"]


def test_the_samplers_statistics_are_kept():
    fit = stan.sample("adstock", DATA, 1, 100, 100, attempts=stan.ATTEMPTS[:1], max_treedepth=2)
    found = fit.stats
    assert set(fit.to_arviz(["decay"])["sample_stats"]) == {*found, "diverging"}
    assert {x.shape for x in found.values()} == {(4, 100)}
    assert found["tree_depth"].max() == 2 and found["n_steps"].max() == 3
    assert (found["energy"] >= -found["lp"]).all()  # the rest is kinetic
    assert (found["step_size"] == found["step_size"][:, :1]).all()
    assert fit.diagnostics["max_depth_hits"] == (found["tree_depth"] == 2).sum()
    assert "tree depth" in fit.problems[-1]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"T": 99}, "mismatch in dimension.*name=spend"),
        ({"sales": np.full(100, np.inf)}, "Initialization failed"),
    ],
)
@pytest.mark.parametrize("method", [stan.sample, stan.advi])
def test_a_failed_run_gives_stans_reason(method, change, cause):
    with pytest.raises(InputError, match=cause) as failure:
        method("adstock", DATA | change, 1)
    assert len(str(failure.value)) < 600


def test_a_wrong_name_or_text_is_explained():
    with pytest.raises(InputError, match="Did you mean 'adstock'"):
        stan.sample("adstok", DATA, 1)
    with pytest.raises(InputError, match="(?s)cannot read.*'program.stan', line 1"):
        stan.sample("model { y ~ normal(0, 1); }", DATA, 1)


def test_an_overflowed_curvature_still_gives_a_covariance():
    report = '{"Hessian": [[-4, Inf, 0], [Inf, -Inf, NaN], [0, NaN, -0.25]]}'
    np.testing.assert_allclose(sampling._covariance(report), np.diag([0.25, 1, 4]))


def test_monte_carlo_tolerances_follow_the_draws():
    draws = made_up(x=0).draws["x"]
    monte_carlo.assert_agrees(draws, 0)
    monte_carlo.assert_same_posterior(draws[:2], draws[2:])
    monte_carlo.assert_agrees(draws[:, :10].repeat(100, axis=1), 0)  # worth only 40 draws
    for wrong, expected, statistic in (draws + 0.1, 0, "mean"), (draws * 1.1, 1, "sd"):
        with pytest.raises(AssertionError):
            monte_carlo.assert_agrees(wrong, expected, statistic)

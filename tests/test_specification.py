"""stan/mmm.stan is the specification. Every other form of the model is held to it."""

import json
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import cmdstanpy
import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import special, stats

from mmmlab import business, gp, periods, stan
from mmmlab.business import Channel
from mmmlab.errors import InputError
from mmmlab.mmm import (
    attribution,
    design,
    fast_inputs,
    inputs,
    lift,
    model,
    plain,
    prior_draws,
    priors,
    sampler,
)
from mmmlab.mmm.data import load
from mmmlab.mmm.history import Data
from mmmlab.stan import compiler

CHANNELS = [
    Channel("tv", 2, 0.06, "flighted", half_life=2),
    Channel("search", 3, 0.03, "seasonal", half_life=0.5),
    Channel("radio", 1, 0.02, "flighted"),
]
CURVES = {
    "tv": {"peak": [1, 3]},
    "search": {"shape": [0.7, 2]},
    "radio": {"peak": [0.5, 2], "shape": [1.2, 3]},
}
OWN = {"tv": {"roi": [1, 4], "half_life": [1, 6]}, "radio": {"roi": [0.9, 1.1]}}
LIFTS = [
    {"channel": "radio", "lift": 1e6, "sd": 3e5},
    {"channel": "search", "start": "2022-05-02", "end": "2022-05-29", "until": "2022-06-26"}
    | {"spend": -5e4, "lift": -1e5, "sd": 3e4},
]
CASES = {
    "default": {},
    "delays and S-shapes": {"beliefs": CURVES},
    "some own priors": {"beliefs": OWN},
    "only own priors": {"beliefs": {"*": {"roi": [0.5, 4]}}},
    "lift tests": {"tests": LIFTS},
    "curves, priors and tests": {"beliefs": CURVES | {"tv": OWN["tv"]}, "tests": LIFTS},
    "channels that move as one": {"twin": True, "beliefs": {"tv": CURVES["tv"]}},
    "frequent zero sales": {"zeros": True},
    "no season": {"count": 40},
    "daily": {"step": "D", "count": 120, "beliefs": {"tv": {"peak": [0.2, 1]}}},
    "monthly": {"step": "MS", "count": 48},
    "gaps in sales": {"gaps": [0, 1, 30, 50, 51, 60, 61, 62], "tests": LIFTS},
    "signs": {"beliefs": {"price": {"sign": "negative"}, "promotion": {"sign": "+"}}},
    "drift": {"drifting": ("search", "radio"), "tests": LIFTS},
    "sales in units": {"value": None},
}
# The fast program mixes its lag weights from patterns, which are right to about 1e-5. The
# likelihood of a hundred periods magnifies that, to far less than any draw could show.
LOG_DENSITY_ERROR = 0.002
SIGMAS = 5  # Monte Carlo standard errors: chance passes it once in a million comparisons
STEP = 1e-4  # for central differences
ON_LOG_SCALE = ["half_life", "saturation", "peak", "shape", "noise_sd", "amplitude", "drift_sd"]


@dataclass
class Problem:
    data: Data
    layout: design.Design
    beliefs: pd.DataFrame
    plain: dict
    fast: dict
    program = "mmm"

    def curves(self, x):
        return curves(self, x)

    def own_terms(self, x):
        """The plain program's unbounded values between the curves' and the power's."""
        standard = x["drift"] / np.exp(x["log_drift_sd"])
        return [np.log(abs(x["control_weight"])), x["log_drift_sd"], standard.T.ravel()]


def problem(
    beliefs=None,
    tests=None,
    step="7D",
    count=104,
    twin=False,
    zeros=False,
    value=1,
    gaps=(),
    drifting=(),
) -> Problem:
    """A simulated business, whose first channel never spends."""
    channels = [*CHANNELS, Channel("twin", 1, 0.02, "tv", 0.01)] if twin else CHANNELS
    table = business.simulate(channels, 1, count, multiplicative=True, noise=0.05).table
    table = table.assign(never=0, date=pd.date_range("2022-01-03", periods=count, freq=step))
    if zeros:
        table.loc[3::9, "sales"] = 0
    table.loc[list(gaps), "sales"] = np.nan
    names = ["never", *(channel.name for channel in channels)]
    data = load(table, "date", "sales", names, ["price", "promotion"], value=value)
    layout = replace(design.build(data), signs=priors.signs(data, beliefs), drifting=drifting)
    return problem_of(data, layout, beliefs, tests)


def problem_of(data, layout, beliefs, tests):
    chosen = priors.resolve(data, beliefs)
    given = data, layout, chosen[data.spend.any()], lift.resolve(data, tests)
    return Problem(data, layout, chosen, inputs.plain_data(*given), fast_inputs.stan_data(*given))


@pytest.fixture(scope="module", params=CASES)
def case(request):
    return problem(**CASES[request.param])


def program(name):
    return compiler.build(compiler.source(name))


def evaluate(name, data, rows):
    """A program's log density and gradient at each row of unbounded values, in one call."""
    with tempfile.TemporaryDirectory() as folder:
        given, at, out = (Path(folder, file) for file in ["data.json", "at.json", "out.csv"])
        cmdstanpy.write_stan_json(str(given), data)
        at.write_text(json.dumps({"params_r": np.asarray(rows).tolist()}))
        compiler.run_method(
            compiler.source(name),
            *["log_prob", f"unconstrained_params={at}", "data", f"file={given}"],
            *["output", f"file={out}", "sig_figs=17"],
        )
        table = pd.read_csv(out, comment="#").to_numpy()
    return table[:, 0], table[:, 1:]


def log_density(name, data, values):
    """A program's log density in its declared parameters, with no Jacobian."""
    return program(name).log_prob(values, data, jacobian=False, sig_figs=17)["lp__"].item()


def sizes(case):
    """Of the fast program's parameters, in its order."""
    count = case.fast["C"]
    return {
        **dict.fromkeys(["raw_effect", "raw_half_life", "raw_saturation"], count),
        **{"log_peak": case.fast["D"], "log_shape": case.fast["S"]},
        **dict.fromkeys(["probit_power", "atanh_rho", "log_noise_sd"], 1),
        **dict.fromkeys(["log_amplitude", "log_length"], 2),
        **{"raw_control": case.fast["V"], "log_drift_sd": case.fast["W"]},
        "raw_drift": case.fast["W"] * case.fast["J"],
        **{"log_regional_noise": int(case.fast["R"] > 1)},
        **{"raw_slope": case.fast["R"] * case.fast["Y"], "log_regional_sd": case.fast["U"]},
        "raw_multiplier": case.fast["U"] * case.fast["R"],
    }


def named(case, point):
    parts = np.split(point, np.cumsum(list(sizes(case).values()))[:-1])
    return {
        name: part[0] if name in ["probit_power", "atanh_rho", "log_noise_sd"] else part
        for name, part in zip(sizes(case), parts, strict=True)
    }


def points(case, count, log_noise_sd=-2.5):
    """Scattered values of the fast program's parameters."""
    centres = {"log_shape": 0.5, "log_noise_sd": log_noise_sd, "log_amplitude": -2.5}
    centres |= {"log_drift_sd": -1, "log_regional_noise": -2, "log_regional_sd": -1}
    spreads = {"probit_power": 1, "log_shape": 0.2, "log_noise_sd": 0.2, "log_length": 0.1}
    rng = np.random.default_rng(0)
    return np.hstack(
        [
            rng.normal(centres.get(name, 0), spreads.get(name, 0.4), (count, size))
            for name, size in sizes(case).items()
        ]
    )


def curves(case, x):
    """Channel × period: each response as a share of its largest effect, by plain convolution."""
    data, given = case.data, case.plain
    spend = design.with_run_in(data, data.spend.to_numpy()) / design.typical_spend(data)
    delay, shape, lag = np.zeros(given["C"]), np.ones(given["C"]), np.arange(given["L"])
    delay[given["delayed"] - 1] = np.exp(x["log_peak"]) + 0.5
    shape[given["shaped"] - 1] = np.exp(x["log_shape"])
    rate = np.log(2) / np.exp(x["log_half_life"])[:, None]
    weights = (lag + 0.5) ** (rate * delay[:, None]) * np.exp(-rate * lag)
    pairs = zip(spend.T[1:], weights, strict=True)
    stock = np.array([np.convolve(each, w / w.sum(), "valid") for each, w in pairs])
    ratio = (stock / np.exp(x["log_saturation"])[:, None]) ** shape[:, None]
    path = np.ones_like(ratio)
    if given["W"]:
        path[given["drifting"] - 1] = np.exp(given["drift_basis"] @ x["drift"]).T
    return path * ratio / (1 + ratio)


def strides(log_sd, information, swing):
    return (np.exp(-2 * log_sd) + information * swing**2) ** -0.5


def meaning(case, point):
    """What a point in the fast program's coordinates stands for."""
    x, given = named(case, point), case.fast
    noise = given["regional_noise_prior" if given["R"] > 1 else "noise_prior"][0]
    raw, unit = x["raw_control"], np.exp(noise) / np.sqrt(given["T"] * given["R"])
    x["control_weight"] = unit * np.where(
        given["signs"], given["signs"] * np.logaddexp(0, raw), raw
    )
    together, first = given["together"], given["first"] == 1
    leader = together.argmax(axis=1)
    odds = np.exp(np.where(first, 0, x["raw_effect"]))
    split = odds / (together @ odds)
    x["swing"] = given["unit"] * np.logaddexp(0, x["raw_effect"][leader]) * split
    step = strides(x["log_drift_sd"], given["drift_information"], given["drifting"] @ x["swing"])
    x["drift"] = step * x["raw_drift"].reshape(given["W"], given["J"]).T
    for kind in "half_life", "saturation":
        offset = np.where(first, 0, x[f"raw_{kind}"])
        x[f"log_{kind}"] = x[f"raw_{kind}"][leader] + offset - together @ (split * offset)
    power = given["min_power"] + (0.999 - given["min_power"]) * special.ndtr(x["probit_power"])
    bend, each = (1 - power) / given["lowest"] ** power, case.curves(x)
    cells = each.reshape(given["C"], given["R"], -1)
    level = cells.mean(axis=2) @ given["population"]
    spread = (cells.var(axis=2) + 0.01 * cells.mean(axis=2) ** 2) @ given["population"]
    scale = np.where(given["pinned"], level, np.sqrt(spread))
    effect = x["swing"] / scale
    effect *= np.exp(bend * effect @ level)
    share = effect * level / (1 + bend * effect @ level)
    return x | {"power": power, "bend": bend, "effect": effect, "share": share, "curves": each}


def in_plain_terms(case, point):
    """The plain program's unbounded values, but for `typical_roi` and `weights`."""
    x = meaning(case, point)
    logit_power = special.log_ndtr(x["probit_power"]) - special.log_ndtr(-x["probit_power"])
    return np.hstack(
        [
            np.log(x["share"] / case.plain["cost"]),
            *[x[f"log_{kind}"] for kind in ["half_life", "saturation", "peak", "shape"]],
            *case.own_terms(x),
            *[logit_power, x["atanh_rho"], x["log_noise_sd"], x["log_regional_noise"]],
            *[x["log_amplitude"], x["log_length"]],
        ]
    )


def slopes(function, point):
    """Central differences in every coordinate, of a function that takes many points at once."""
    moves = STEP * np.eye(len(point))
    above, below = np.split(np.asarray(function(np.vstack([point + moves, point - moves]))), 2)
    return (above - below) / (2 * STEP)


def log_jacobian(case, point):
    """Of the map to the plain program's values. Nothing here is derived by hand."""
    jacobian = slopes(lambda rows: [in_plain_terms(case, row) for row in rows], point)
    return np.linalg.slogdet(jacobian)[1]


def specified(case, rows, **changes):
    """The plain program's log density at points of the fast one's, up to a constant.

    The density is quadratic in the weights, so its gradient at M + 1 places integrates them out
    exactly. The typical return is integrated out on a grid, to about nine digits.
    """
    given = case.plain | changes
    count = given["basis"].shape[1]
    grid = np.log(case.plain["central_roi"]) + np.arange(-4, 7, 0.25)
    typical = np.r_[np.full(count + 1, np.log(case.plain["central_roi"])), grid]
    weights = np.vstack([np.zeros(count), np.eye(count), np.zeros((len(grid), count))])
    blocks = []
    for point in rows:
        others = np.tile(in_plain_terms(case, point), (len(typical), 1))
        blocks.append(np.hstack([np.insert(others, given["C"], typical, axis=1), weights]))
    densities, gradients = evaluate(case.program, given, np.vstack(blocks))

    totals = []
    for point, density, gradient in zip(
        rows, np.split(densities, len(rows)), np.split(gradients, len(rows)), strict=True
    ):
        pull = gradient[0, -count:]
        precision = pull - gradient[1 : count + 1, -count:]
        over_weights = pull @ np.linalg.solve(precision, pull) - np.linalg.slogdet(precision)[1]
        over_typical = special.logsumexp(density[count + 1 :])
        totals.append(over_typical + over_weights / 2 + log_jacobian(case, point))
    return np.array(totals)


def test_the_cases_reach_every_option():
    assert problem(twin=True).fast["first"].tolist() == [1, 1, 1, 0]
    assert problem(OWN).fast["pinned"].tolist() == [0, 0, 1]
    assert problem(zeros=True).plain["min_power"] > 0.99
    assert problem(count=40).plain["H"] == 0 < problem().plain["H"]
    assert [problem(CURVES, LIFTS).plain[size] for size in "CDSE"] == [3, 2, 2, 2]


def test_the_fast_program_has_the_specified_posterior(case):
    rows = points(case, 5)
    gaps = evaluate("mmm_fast", case.fast, rows)[0] - specified(case, rows)
    assert np.ptp(gaps) < LOG_DENSITY_ERROR  # Stan drops constants


def test_the_fast_program_has_the_specified_gradient_in_every_parameter(case):
    (point,) = points(case, 1)
    (gradient,) = evaluate("mmm_fast", case.fast, [point])[1]
    expected = slopes(lambda rows: specified(case, rows), point)
    np.testing.assert_allclose(gradient, expected, atol=LOG_DENSITY_ERROR)


@pytest.mark.parametrize(
    "name",
    [
        *["spend", "cost", "lowest", "control_sd", "frequency", "untested", "lift", "lift_sd"],
        *["central_roi", "roi_prior", "half_life_prior", "saturation_prior", "peak_prior"],
        *["shape_prior", "amplitude_prior", "length_prior", "noise_prior"],
    ],
)
def test_a_model_that_is_a_tenth_off_is_told_apart(name):
    case = problem(**CASES["curves, priors and tests"])
    rows = points(case, 5)
    wrong = specified(case, rows, **{name: 0.9 * np.asarray(case.plain[name])})
    assert np.ptp(evaluate("mmm_fast", case.fast, rows)[0] - wrong) > 2 * LOG_DENSITY_ERROR


def lingering_covariance(count, rho, noise_sd):
    apart = abs(np.subtract.outer(range(count), range(count)))
    return noise_sd**2 * rho**apart / (1 - rho**2)


@pytest.mark.parametrize("name", ["default", "channels that move as one", "delays and S-shapes"])
def test_log_density_and_gradient_match_a_dense_model(name):
    """Written from docs/model.md, with exact Gaussian processes in place of the basis."""
    case = problem(**CASES[name])
    given = case.plain
    time = np.arange(given["T"]) / periods.per_year("week")
    controls = given["basis"][:, : given["X"]] * given["control_sd"]

    def dense(point):
        x = meaning(case, point)
        media = np.log1p(x["bend"] * x["effect"] @ x["curves"]) / x["bend"]
        residual = special.boxcox(given["sales"], x["power"]) - media
        covariance = (
            sum(gp.dense_kernels(time, 1, np.exp(x["log_amplitude"]), np.exp(x["log_length"])))
            + controls @ controls.T
            + lingering_covariance(given["T"], np.tanh(x["atanh_rho"]), np.exp(x["log_noise_sd"]))
        )
        total = stats.multivariate_normal(cov=covariance).logpdf(residual)
        total += (x["power"] - 1) * np.log(given["sales"]).sum()
        roi = x["share"] / given["cost"]
        total += -(3 + len(roi)) * np.log(2 + roi.sum() / given["central_roi"]) + np.log(roi).sum()
        total += -((2 * x["share"].sum()) ** 4)
        total += special.log_ndtr(x["probit_power"]) + special.log_ndtr(-x["probit_power"])
        total += stats.norm.logpdf(x["atanh_rho"], 0.2, 0.5)
        total += stats.norm.logpdf(x["log_noise_sd"], *given["noise_prior"])
        for kind in ["half_life", "saturation", "peak", "shape", "amplitude", "length"]:
            total += stats.norm.logpdf(x[f"log_{kind}"], *given[f"{kind}_prior"]).sum()
        return total + log_jacobian(case, point)

    basis_error = 0.1  # in the log density; the basis is right to 1% of the kernel
    rows = points(case, 3)
    densities, gradients = evaluate("mmm_fast", case.fast, rows)
    assert np.ptp(densities - [dense(point) for point in rows]) < basis_error
    expected = slopes(lambda rows: [dense(point) for point in rows], rows[0])
    np.testing.assert_allclose(gradients[0], expected, atol=basis_error)


def as_start(case, point):
    count, x = case.fast["N"], named(case, point)
    multipliers = x["raw_multiplier"].reshape(case.fast["U"], case.fast["R"]).T
    return {
        "core": point[:count],
        "log_regional_sd": x["log_regional_sd"],
        "raw_multiplier": multipliers,
    }


def held_at(case, rows):
    """A fitted model whose draws are the fast program's outputs at these points."""
    run = program("mmm_fast").sample(
        case.fast | {"keep_fitted": 1},
        inits=[as_start(case, point) for point in rows],
        chains=len(rows),
        iter_sampling=1,
        fixed_param=True,
        adapt_engaged=False,
        seed=1,
        sig_figs=17,
        show_progress=False,
    )
    draws = {name: x[:, None] for name, x in run.stan_variables().items()}
    fit = stan.Fit(draws, np.zeros((len(rows), 1), dtype=bool), (), ())
    return model.Model(case.data, case.layout, case.beliefs, fit)


def python_sales(fitted):
    """Draw × period of Box-Cox sales without noise, from the Python response."""
    sales = fitted.sales(np.arange(fitted.fit.diverging.size))
    return sales.transformed.squeeze("region").transpose("draw", "date").to_numpy()


def plain_values(case, draws, i):
    """The plain program's parameters, from one of the fast program's draws."""
    used = [name for name in ON_LOG_SCALE if f"log_{name}" in draws]
    return {
        **{name: np.exp(draws[f"log_{name}"][i]) for name in used},
        "length_scale": np.exp(draws["log_length"][i]),
        "roi": draws["share"][i] / case.plain["cost"],
        "typical_roi": case.plain["central_roi"] * (1 + i),
        "power": draws["power"][i],
        "atanh_rho": np.arctanh(draws["rho"][i]),
        "weights": draws["weights"][i],
        "signed_weight": abs(draws["weights"][i][case.plain["apart"] - 1]),
        "drift": draws["drift"][i] / np.exp(draws["log_drift_sd"][i]) if case.plain["W"] else [],
    }


def exact_share(case, draws, i):
    """The shares of sales that one draw's effects and curves stand for."""
    x = {"log_peak": [], "log_shape": []} | {name: values[i] for name, values in draws.items()}
    brought = x["effect"] * curves(case, x).mean(axis=1)
    bend = (1 - x["power"]) / case.plain["lowest"] ** x["power"]
    return brought / (1 + bend * brought.sum())


def test_python_sales_match_stan_on_the_same_draws(case):
    fitted = held_at(case, points(case, 2))
    fit, ours = fitted.fit, python_sales(fitted)
    np.testing.assert_allclose(special.inv_boxcox(ours, fit["power"][:, None]), fit["fitted"], 1e-4)

    # The plain program writes out no sales, but its likelihood depends on every period's.
    given, count = case.plain | {"E": 0}, case.plain["T"]
    given |= dict.fromkeys(["tested", "untested", "measured", "lift", "lift_sd"], [])
    for i, power in enumerate(fit["power"]):
        # The fast program's `share` has the error of its lag patterns, so work it out exactly.
        draws = {name: fit[name].copy() for name in fit.draws}
        draws["share"][i] = exact_share(case, draws, i)
        values = plain_values(case, draws, i)
        theirs = log_density("mmm", given, values)
        theirs -= log_density("mmm", given | {"prior_only": 1}, values)
        noise = lingering_covariance(count, fit["rho"][i], values["noise_sd"])
        seen = case.data.observed
        law = stats.multivariate_normal(ours[i][seen], noise[seen][:, seen])
        expected = law.logpdf(special.boxcox(given["sales"][seen], power))
        expected += (power - 1) * np.log(given["sales"][seen]).sum()
        assert theirs == pytest.approx(expected, abs=1e-6)


def test_reported_returns_are_the_sales_that_stan_loses_without_a_channel():
    case = problem(**CASES["curves, priors and tests"])
    rows = points(case, 2, log_noise_sd=-6)  # so that mean sales are sales without noise
    fitted = held_at(case, rows)
    reported = np.asarray(attribution.returns(fitted)[0])[:, 1:]
    for i, point in enumerate(rows):
        x = meaning(case, point)
        for name in ["share", "effect", "log_half_life", "log_saturation", "power"]:
            np.testing.assert_allclose(fitted.fit[name][i], x[name], rtol=1e-4)
        others = x["effect"] @ x["curves"] - x["effect"][:, None] * x["curves"]
        baseline = case.plain["basis"] @ fitted.fit["weights"][i]
        without = special.inv_boxcox(
            baseline + np.log1p(x["bend"] * others) / x["bend"], x["power"]
        )
        lost = (fitted.fit["fitted"][i] - without).mean(axis=1)
        np.testing.assert_allclose(reported[i], lost / case.plain["cost"], rtol=1e-3)


def test_the_last_step_of_the_lesson_is_the_specified_model():
    case = problem()
    given, gaps = case.plain, []
    draws = prior_draws.draw(np.random.default_rng(0), case.fast, 3)
    for i in range(3):
        values = plain_values(case, draws, i) | {"noise_sd": 1 + i}
        values["amplitude"] = np.exp(given["amplitude_prior"][0])
        values["length_scale"] = np.exp(given["length_prior"][0])
        parts = np.split(values["weights"], np.cumsum([1, given["X"] - 1, given["F"]]))
        names = ["intercept", "control_weights", "trend_weights", "season_weights"]
        split = dict(zip(names, [parts[0][0], *parts[1:]], strict=True))
        step = log_density("mmm_steps", given | {"step": 8}, values | split)
        gaps.append(step - log_density("mmm", given, values))
    assert np.ptp(gaps) < 1e-3


def mean_and_error(draws):
    """Of chain × draw × quantity."""
    draws = np.asarray(draws, dtype=float)
    error = array_stats.mcse(draws, chain_axis=0, draw_axis=1, method="mean")
    return draws.mean(axis=(0, 1)), error


def as_columns(draws):
    return np.dstack([np.atleast_3d(x) for x in draws.values()])


def in_fast_terms(case, fit):
    """The plain program's draws, named and scaled as the fast one's."""
    draws = {f"log_{name}": np.log(fit.draws[name]) for name in ON_LOG_SCALE if name in fit.draws}
    draws["log_length"] = np.log(fit.draws["length_scale"])
    draws["share"] = fit.draws["roi"] * case.plain["cost"]
    return draws | {name: fit.draws[name] for name in ["power", "rho", "weights"]}


def assert_same_law(ours, theirs):
    """Each quantity is as often below the quartiles in both, within Monte Carlo error."""
    ours, theirs = as_columns(ours), as_columns({name: theirs[name] for name in ours})
    for quantile in np.quantile(ours, [0.25, 0.5, 0.75], axis=(0, 1)):
        (a, a_error), (b, b_error) = (mean_and_error(x < quantile) for x in (ours, theirs))
        assert (abs(a - b) / np.hypot(a_error, b_error)).max() < SIGMAS


def test_both_programs_sample_the_same_posterior(monkeypatch):
    """This also covers the weights, which the fast program draws after sampling."""
    monkeypatch.setattr(plain, "ATTEMPTS", [(0.9, 1)])  # a stray divergence is not worth a retry
    case = problem({"tv": OWN["tv"] | CURVES["tv"]}, LIFTS[:1])
    ours = plain.sample("mmm", case.plain, seed=1, draws=400)
    assert_same_law(in_fast_terms(case, ours), sampler.sample(case.fast, 1, 750).draws)


def prior_of(given):
    """The edge at which media would bring all of sales counts as a divergence, so never retry."""
    start = {"roi": np.ones(given["C"]), "power": 0.9}
    return stan.sample("mmm", given | {"prior_only": 1}, 1, attempts=[(0.9, 1)], inits=start)


def test_the_prior_alone_has_its_closed_forms():
    case = problem(CURVES | {"tv": OWN["tv"]}, LIFTS)
    given = case.plain | {"cost": 1e-6 * case.plain["cost"]}  # far from any limit on the total
    draws, centre = prior_of(given).draws, given["central_roi"]

    def ranged(low, high):
        return stats.lognorm(
            np.log(high / low) / (2 * stats.norm.ppf(0.95)), 0, np.sqrt(low * high)
        )

    spread = given["sales"].std()
    laws = [
        (draws["roi"][..., 0], ranged(1, 4)),
        (draws["roi"][..., 1], stats.lomax(3, scale=2 * centre)),
        (draws["typical_roi"], stats.invgamma(3, scale=2 * centre)),
        (draws["half_life"][..., 0], ranged(1, 6)),
        (draws["half_life"][..., 1], ranged(0.3, 4)),
        (draws["saturation"][..., 2], ranged(0.4, 12)),
        (draws["peak"][..., 0], ranged(0.5, 2)),
        (draws["shape"][..., 0], ranged(0.7, 2)),
        (draws["shape"][..., 1], ranged(1.2, 3)),
        (draws["power"], stats.uniform(0.001, 0.998)),
        (np.arctanh(draws["rho"]), stats.norm(0.2, 0.5)),
        (draws["noise_sd"], stats.lognorm(1, scale=0.3 * spread)),
        (draws["amplitude"][..., 1], stats.lognorm(1, scale=0.6 * spread)),
        (draws["length_scale"][..., 0], stats.lognorm(0.35, scale=0.8)),
        (draws["weights"][..., 0], stats.norm(0, 1)),
    ]
    for chance in 0.05, 0.5, 0.95:
        below, error = mean_and_error(np.dstack([x < law.ppf(chance) for x, law in laws]))
        assert (abs(below - chance) / error).max() < SIGMAS


@pytest.mark.parametrize(
    ("beliefs", "dearer"),
    [(CURVES, 3), ({"tv": {"roi": [10, 40]}}, 1)],
    ids=["at the pooled channels' cap", "at the edge of all sales"],
)
def test_numpy_draws_from_the_specified_prior(beliefs, dearer):
    case = problem(beliefs)
    case.plain["cost"] *= dearer
    case.fast["expected_share"] *= dearer
    drawn = prior_draws.draw(np.random.default_rng(0), case.fast, 8000)
    chained = {name: x.reshape(4, 2000, *x.shape[1:]) for name, x in drawn.items()}
    assert_same_law(in_fast_terms(case, prior_of(case.plain)), chained)


def test_prior_effects_give_their_shares(case):
    drawn = prior_draws.draw(np.random.default_rng(0), case.fast, 5)
    for i, share in enumerate(drawn["share"]):
        np.testing.assert_allclose(exact_share(case, drawn, i), share, rtol=1e-3)


def test_extreme_priors_give_draws_or_a_refusal():
    rng = np.random.default_rng(0)
    wild = {"roi": [3000, 3100], "half_life": [1e-4, 1e4], "shape": [0.01, 100]}
    case = problem({"*": wild | {"saturation": [1e-3, 1e12], "peak": [1e-3, 1e3]}})
    drawn = prior_draws.draw(rng, case.fast, 2000)
    assert all(len(x) == 2000 and np.isfinite(x).all() for x in drawn.values())
    assert (drawn["effect"] > 0).all()
    with pytest.raises(InputError, match="many times all sales"):
        prior_draws.draw(rng, problem({"*": {"roi": [1e9, 2e9]}}).fast, 10)

"""Simulation-based calibration: draw a truth from a model's prior, simulate data, and fit.

Each function returns the fit and, for each quantity, its posterior draws followed by its true
value. Trend and cycle are drawn from dense Gaussian processes, so the basis is on trial too.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats
from scipy.signal import lfilter

from mmmlab import carryover, cobb_douglas, country, demands, gp, paths, periods, stan
from mmmlab.business import Channel
from mmmlab.mmm import data as tables
from mmmlab.mmm import (
    design,
    differences,
    fast_inputs,
    model,
    prior_draws,
    priors,
    response,
    sampler,
)
from mmmlab.mmm.calendar import Calendar
from mmmlab.mmm.history import Data
from mmmlab.ranks import RANKS

CHANNELS = ["tv", "search"]  # of the analyst's model

type Trial = tuple[stan.Fit, dict[str, np.ndarray]]


def _thin(fit: stan.Fit, name: str) -> np.ndarray:
    return fit[name][:: len(fit[name]) // RANKS][:RANKS]


def _with_truth(fit: stan.Fit, truth: dict) -> dict[str, np.ndarray]:
    return {name: np.concatenate([_thin(fit, name), [value]]) for name, value in truth.items()}


def _lingering(rng: np.random.Generator, count: int, rho: float) -> np.ndarray:
    """Stationary AR(1) noise with unit innovations."""
    shocks = rng.normal(size=count)
    shocks[0] /= np.sqrt(1 - rho**2)
    return lfilter([1.0], [1.0, -rho], shocks)


def adstock(seed: int, autocorrelation: float = 0.0) -> Trial:
    """Post 1's model under proper priors. With autocorrelated noise it is the wrong model."""
    rng, prior = np.random.default_rng([seed, 1]), {"precision": 2, "shape": 5, "scale": 8}
    sd = np.sqrt(prior["scale"] / rng.gamma(prior["shape"]))
    intercept, *effect = rng.normal(0, sd / np.sqrt(prior["precision"]), 3)
    truth = {"intercept": intercept, "noise_sd": sd, "effect": effect, "decay": rng.random(2)}
    spend = carryover.random_draws(None, 100)[carryover.CHANNELS]

    def mean(intercept: float, effect: np.ndarray, decay: np.ndarray) -> np.ndarray:
        stocks = [carryover.adstock(spend[c], d) for c, d in zip(spend, decay, strict=True)]
        return intercept + np.dot(effect, stocks)

    noise = sd * np.sqrt(1 - autocorrelation**2) * _lingering(rng, 100, autocorrelation)
    sales = mean(intercept, np.array(effect), truth["decay"]) + noise
    fit = carryover.fit(spend, pd.Series(sales), seed, prior)
    x = _with_truth(fit, truth)
    means = [mean(*each) for each in zip(x["intercept"], x["effect"], x["decay"], strict=True)]
    x["log_lik"] = stats.norm.logpdf(sales, means, x["noise_sd"][:, None]).sum(axis=1)
    return fit, stan.by_channel(x, carryover.CHANNELS, ndim=2)


def trend_cycle(seed: int, weeks: int = 156) -> Trial:
    """The fast model of post 2."""
    rng = np.random.default_rng([seed, 2])
    truth = {
        "elasticity": rng.dirichlet([0.5, 0.5]),
        "noise_sd": abs(rng.normal(0, 2)),
        "amplitude": abs(rng.normal(size=2)),
        "length_scale": cobb_douglas.LENGTH_PRIOR.rvs(2, random_state=rng),
    }
    time, year = np.arange(1, weeks + 1) / weeks, periods.per_year("week") / weeks
    curve = gp.draw(
        rng, np.add(*gp.dense_kernels(time, year, truth["amplitude"], truth["length_scale"]))
    )
    baseline = rng.normal(0, 10) + curve - curve.mean()
    table = cobb_douglas.simulate(demands.synthetic(weeks), None)
    media = np.log(table[cobb_douglas.MEDIA].to_numpy())
    log_sales = rng.normal(baseline + media @ truth["elasticity"], truth["noise_sd"])
    fit, parts = cobb_douglas.fit(table.assign(sales=np.exp(log_sales)), "week", 6, seed)
    x = _with_truth(fit, truth)
    baselines = np.vstack([parts.baseline[:: len(parts.trend) // RANKS][:RANKS], baseline])
    each = stats.norm.logpdf(
        log_sales, baselines + x["elasticity"] @ media.T, x["noise_sd"][:, None]
    )
    return fit, {
        "elasticity[ooh]": x["elasticity"][:, 0],
        "noise_sd": x["noise_sd"],
        **stan.by_channel(
            {n: x[n] for n in ["amplitude", "length_scale"]}, ["trend", "cycle"], ndim=2
        ),
        "forecast": baselines[:, -1],
        "log_lik": each[:, :-6].sum(axis=1),
    }


def _design(weeks: int, regions: int) -> tuple[Data, design.Design]:
    """Spend to simulate from, with every scale and the calendar fixed in advance."""
    roles = "date", "sales", CHANNELS, ["price"]
    if regions == 1:
        data = tables.load(paths.DATA / "example.csv", *roles).first(weeks)
        return data, replace(design.build(data), calendar=Calendar())
    bought = [Channel("tv", 2, 0.05, "flighted"), Channel("search", 3, 0.03)]
    table = country.simulate(bought, 0, regions, weeks).table
    data = tables.load(table, *roles, region="region", population="population")
    precision = tuple(np.geomspace(0.5, 2, regions))
    own = design.Regional(tuple(CHANNELS), (), 0.3, 0.02, precision, (1, 0.3, 0.3, 0.3))
    return data, replace(design.build(data), calendar=Calendar(), regional=own, drifting=("tv",))


def _differences(rng: np.random.Generator, data: Data, layout: design.Design) -> np.ndarray:
    """Region × period of the regions' own baselines and noise, less their weighted mean."""
    assert layout.regional
    precision = np.array(layout.regional.precision)
    own = gp.draw(rng, differences.covariance(data, layout, layout.regional), len(precision))
    own = (own - own.mean(axis=0)) / np.sqrt(precision)  # the model leaves their levels free
    return (own - own @ precision[:, None] / precision.sum()).T


def mmm(seed: int, weeks: int = 104, regions: int = 1) -> Trial:
    """The model of `fit_your_data`. With several regions, TV's effect drifts too."""
    rng, (data, layout) = np.random.default_rng([seed, 3]), _design(weeks, regions)
    beliefs = priors.resolve(data)
    fixed = fast_inputs.stan_data(data, layout, beliefs, [])
    fixed["fixed"] = np.full(fixed["X"], 0.05**2)

    def transformed(draws: dict, baselines: np.ndarray) -> np.ndarray:
        """Region × draw × period of Box-Cox sales without noise, given national baselines."""
        chain = stan.Fit({x: y[None] for x, y in draws.items()}, baselines[None, :, 0], (), ())
        held = model.Model(data, layout, beliefs, chain)
        acting = held.acting(np.arange(len(baselines)), slice(0, weeks))
        level = response.national(baselines, "draw", "date")
        return response.sales(acting, level, held.spend()).transformed.to_numpy()

    powered = np.zeros(1)
    while powered.min() <= 0:  # refusing impossible data leaves every posterior as it was
        drawn = prior_draws.draw(rng, fixed, 1)
        truth = {name: x[0] for name, x in drawn.items() if x.size}
        time = np.arange(weeks) / periods.per_year("week")
        kernels = gp.dense_kernels(
            time, 1, np.exp(truth["log_amplitude"]), np.exp(truth["log_length"])
        )
        baseline = fixed["basis"][:, : fixed["X"]] @ truth["weights"][: fixed["X"]]
        baseline += gp.draw(rng, np.add(*kernels) if layout.basis.harmonics else kernels[0])
        noise = np.exp(truth["log_noise_sd"]) * _lingering(rng, weeks, truth["rho"])
        if regions > 1:
            noise = noise + np.exp(truth["log_regional_noise"]) * _differences(rng, data, layout)
        powered = 1 + truth["power"] * (transformed(drawn, baseline[None])[:, 0] + noise)
    log_sales = np.log(powered) / truth["power"]
    fit = sampler.sample(fixed | {"log_sales": log_sales.T}, seed, draws=500)

    x = _with_truth(fit, truth)
    power, rho, sd = x["power"][:, None], x["rho"][:, None], np.exp(x["log_noise_sd"])[:, None]
    baselines = np.vstack([x["weights"][:-1] @ fixed["basis"].T, baseline])
    left = np.expm1(power * log_sales[:, None]) / power - transformed(x, baselines)
    residual = np.average(left, axis=0, weights=fixed["precision"])
    shocks = np.hstack(
        [residual[:, :1] * np.sqrt(1 - rho**2), residual[:, 1:] - rho * residual[:, :-1]]
    )
    x["log_lik"] = (stats.norm.logpdf(shocks, 0, sd) + (power - 1) * log_sales.mean(0)).sum(axis=1)
    x["log_lik"] += 0.5 * np.log1p(-(x["rho"] ** 2))
    shown = ["share", "log_half_life", "log_saturation", "power", "rho", "log_noise_sd", "log_lik"]
    if regions > 1:
        x["region_gap"] = x["log_multiplier"][:, 0] - x["log_multiplier"][:, 1]
        x["drift_slope"] = x["drift"][:, 0, 0]
        x |= {name: x[name][:, 0] for name in ["log_drift_sd", "log_regional_noise"]}
        shown = ["share", "log_saturation", "log_regional_sd", "region_gap", "log_regional_noise"]
        shown += ["log_drift_sd", "drift_slope", "log_lik"]
    return fit, stan.by_channel({name: x[name] for name in shown}, CHANNELS, ndim=2)

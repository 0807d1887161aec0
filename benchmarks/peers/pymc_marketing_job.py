"""Fit PyMC-Marketing to one job. Runs in the peer's own environment: JOB.json RESULT.json.

The set-up is its documentation's: geometric ad-stock over 8 weeks, logistic saturation, two
yearly Fourier terms, scaled controls, default priors, and nutpie with 4 × (1,000 + 1,000).
"""

import json
import sys
import time
from importlib.metadata import version
from pathlib import Path

started = time.perf_counter()
import arviz as az  # noqa: E402
import pandas as pd  # noqa: E402
from pymc_marketing.mmm import MMM, GeometricAdstock, LogisticSaturation  # noqa: E402

result = {"import_seconds": time.perf_counter() - started, "version": version("pymc-marketing")}
job = json.loads(Path(sys.argv[1]).read_text())
table = pd.read_csv(job["table"], parse_dates=["date"])
channels, controls = job["channels"], job["controls"]
table[controls] = (table[controls] - table[controls].mean()) / table[controls].std()
# Its optimiser fails on amounts in the millions. The fit itself does not depend on the unit.
unit = job.get("weekly_budget", 1)
table[["sales", *channels]] /= unit
rows = len(table) - job.get("holdout", 0)
inputs = table[["date", *channels, *controls]]

started = time.perf_counter()
model = MMM(
    date_column="date",
    target_column="sales",
    channel_columns=channels,
    control_columns=controls,
    adstock=GeometricAdstock(l_max=8),
    saturation=LogisticSaturation(),
    yearly_seasonality=job.get("harmonics", 2),
    time_varying_intercept=job["moving_baseline"],
)
model.fit(
    inputs[:rows],
    table["sales"][:rows],
    nuts_sampler="nutpie",
    chains=4,
    cores=2,
    target_accept=0.9,
    random_seed=job["seed"],
    progressbar=False,
)
result["fit_seconds"] = time.perf_counter() - started

posterior = model.idata["posterior"].to_dataset()
counted = posterior[["adstock_alpha", "saturation_lam", "saturation_beta", "y_sigma"]]
result["min_ess_bulk"] = min(float(each.min()) for each in az.ess(counted).data_vars.values())
result["max_r_hat"] = max(float(each.max()) for each in az.rhat(counted).data_vars.values())
result["divergences"] = int(model.idata["sample_stats"]["diverging"].sum())

scale = float(model.get_scales_as_xarray()["target_scale"])
gained = posterior["channel_contribution"].sum("date").sel(channel=channels) * scale
roi = gained.stack(sample=["chain", "draw"]).to_pandas().T / table[channels][:rows].sum()
result["roi"] = {
    "mean": roi.mean().tolist(),
    "low": roi.quantile(0.05).tolist(),
    "high": roi.quantile(0.95).tolist(),
}

if rows < len(table):
    forecast = model.sample_posterior_predictive(
        inputs[rows:], extend_idata=False, include_last_observations=True, progressbar=False
    )
    result["forecast"] = (forecast["y"].mean("sample") * scale).to_numpy().tolist()

if "weekly_budget" in job:
    started = time.perf_counter()
    first = table["date"].iloc[-1] + pd.Timedelta(weeks=1)
    optimizer = model.budget_optimizer(first, first + pd.Timedelta(weeks=job["weeks"] - 1))
    bounds = dict(
        zip(channels, [(low / unit, high / unit) for low, high in job["bounds"]], strict=True)
    )
    best = optimizer.allocate_budget(1.0, budget_bounds=bounds, return_if_fail=True)
    result["plan_solved"] = bool(best.scipy_result.success)
    result["plan"] = (unit * best.budgets.sel(channel=channels).to_numpy()).tolist()
    result["plan_seconds"] = time.perf_counter() - started

Path(sys.argv[2]).write_text(json.dumps(result))

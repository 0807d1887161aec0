"""Fit Google Meridian to one job. Runs in the peer's own environment: JOB.json RESULT.json.

The default national model and priors, with spend as the media measure, and 4 chains of
500 adaptation, 500 burn-in and 1,000 kept draws.
"""

import json
import sys
import time
from importlib.metadata import version
from pathlib import Path

started = time.perf_counter()
import arviz as az  # noqa: E402
import pandas as pd  # noqa: E402
from meridian.data.data_frame_input_data_builder import DataFrameInputDataBuilder  # noqa: E402
from meridian.model import model, spec  # noqa: E402

result = {"import_seconds": time.perf_counter() - started, "version": version("google-meridian")}
job = json.loads(Path(sys.argv[1]).read_text())
table = pd.read_csv(job["table"]).rename(columns={"date": "time"})
channels = job["channels"]

started = time.perf_counter()
data = (
    DataFrameInputDataBuilder(kpi_type="non_revenue")
    .with_kpi(table, kpi_col="sales")
    .with_controls(table, control_cols=job["controls"])
    .with_media(table, media_cols=channels, media_spend_cols=channels, media_channels=channels)
    .build()
)
fitted = model.Meridian(input_data=data, model_spec=spec.ModelSpec())
fitted.sample_posterior(n_chains=4, n_adapt=500, n_burnin=500, n_keep=1000, seed=job["seed"])
result["fit_seconds"] = time.perf_counter() - started

counted = fitted.inference_data.posterior[["alpha_m", "ec_m", "roi_m", "sigma"]]
result["min_ess_bulk"] = min(float(each.min()) for each in az.ess(counted).data_vars.values())
result["max_r_hat"] = max(float(each.max()) for each in az.rhat(counted).data_vars.values())
result["divergences"] = int(fitted.inference_data.sample_stats["diverging"].sum())
Path(sys.argv[2]).write_text(json.dumps(result))

"""Fit Google Meridian to one job. Runs in the peer's own environment: JOB.json RESULT.json.

The default model and priors, with spend as the media measure, and 4 chains of 500 adaptation,
500 burn-in and 1,000 kept draws. A table with regions gets the regional model, and 2 chains of
half that length.
"""

import json
import sys
import time
from importlib.metadata import version
from pathlib import Path

started = time.perf_counter()
import arviz as az  # noqa: E402
import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402
from meridian.analysis import analyzer  # noqa: E402
from meridian.data.data_frame_input_data_builder import DataFrameInputDataBuilder  # noqa: E402
from meridian.model import model, spec  # noqa: E402

result = {"import_seconds": time.perf_counter() - started, "version": version("google-meridian")}
job = json.loads(Path(sys.argv[1]).read_text())
table = pd.read_csv(job["table"]).rename(columns={"date": "time", "region": "geo"})
channels = job["channels"]

started = time.perf_counter()
is_regional = "geo" in table
builder = (
    DataFrameInputDataBuilder(kpi_type="revenue" if is_regional else "non_revenue")
    .with_kpi(table, kpi_col="sales")
    .with_controls(table, control_cols=job["controls"])
    .with_media(table, media_cols=channels, media_spend_cols=channels, media_channels=channels)
)
chains, length, knots = 4, 500, None
if is_regional:
    if "population" not in table:
        table["population"] = table.groupby("geo")["sales"].transform("mean")
    builder, chains, length = builder.with_population(table), 2, 250
    # By default each week has a level of its own, and a national column is then refused.
    if (table.groupby("time")[job["controls"]].nunique() == 1).all().any():
        knots = table["time"].nunique() - 1
fitted = model.Meridian(input_data=builder.build(), model_spec=spec.ModelSpec(knots=knots))
fitted.sample_posterior(chains, length, length, 2 * length, seed=job["seed"])
result["fit_seconds"] = time.perf_counter() - started

counted = fitted.inference_data.posterior[["alpha_m", "ec_m", "roi_m", "sigma"]]
result["min_ess_bulk"] = min(float(each.min()) for each in az.ess(counted).data_vars.values())
result["max_r_hat"] = max(float(each.max()) for each in az.rhat(counted).data_vars.values())
result["divergences"] = int(fitted.inference_data.sample_stats["diverging"].sum())
roi = np.asarray(analyzer.Analyzer(fitted).roi(use_kpi=not is_regional)).reshape(-1, len(channels))
low, high = np.quantile(roi, [0.05, 0.95], axis=0)
result["roi"] = {"mean": roi.mean(axis=0).tolist(), "low": low.tolist(), "high": high.tolist()}
Path(sys.argv[2]).write_text(json.dumps(result))

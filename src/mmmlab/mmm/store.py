"""`fit.nc`: a fitted model in ArviZ's layout, with all that planning needs."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from mmmlab import gp, stan
from mmmlab.errors import InputError, NotConverged
from mmmlab.files import writing
from mmmlab.mmm.calendar import Calendar
from mmmlab.mmm.checks import Verdict
from mmmlab.mmm.data import Data
from mmmlab.mmm.design import Design
from mmmlab.mmm.model import Model

FORMAT = 1


def save(path: str | Path, model: Model, verdict: Verdict, roi: np.ndarray) -> None:
    data, fit = model.data, model.fit
    if fit.problems:
        raise NotConverged(f"The fit has not converged: {'; '.join(fit.problems)}.")
    sample = {"chain": np.arange(len(fit.diverging)), "draw": np.arange(fit.diverging.shape[1])}
    posterior = {n: ([*sample, f"{n}_index"][: x.ndim], x) for n, x in fit.draws.items()}
    readable = {
        "roi": roi,
        **{name: model.per_channel(name) for name in ["half_life", "saturation"]},
    }
    for name, values in readable.items():
        posterior[name] = [*sample, "channel"], values.reshape(*fit.diverging.shape, -1)
    spend = pd.concat([data.spend, data.future_spend])
    controls = pd.concat([data.controls, data.future_controls]).reindex(spend.index)
    inputs = {"spend": (["date", "channel"], spend), "controls": (["date", "control"], controls)}
    labels = {"date": spend.index, "channel": data.channels, "control": list(controls.columns)}
    settings = {
        "sales": data.sales.name,
        "data": {
            n: getattr(data, n) for n in ["frequency", "dates_mark", "value", "country", "notes"]
        },
        "design": asdict(model.design),
        "priors": model.priors.to_dict("list"),
        "verdict": asdict(verdict),
        "fit": {"sampled": fit.sampled, "counted": fit.counted, "variables": list(fit.draws)},
    }
    groups = {
        "/": xr.Dataset(attrs={"mmmlab_format": FORMAT, "mmmlab": json.dumps(settings)}),
        "posterior": xr.Dataset(posterior, sample | {"channel": data.channels}),
        "sample_stats": xr.Dataset({"diverging": (list(sample), fit.diverging)}, sample),
        "observed_data": xr.Dataset(
            {"sales": ("date", data.sales.to_numpy())}, {"date": data.dates}
        ),
        "constant_data": xr.Dataset(inputs, labels),
    }
    with writing.replacing(Path(path)) as partial:
        xr.DataTree.from_dict(groups).to_netcdf(partial, engine="h5netcdf")


def _frozen(values: dict) -> dict:
    """JSON's lists as the tuples that they were."""

    def freeze(value: object) -> object:
        return tuple(map(freeze, value)) if isinstance(value, list) else value

    return {name: freeze(value) for name, value in values.items()}


def load(path: str | Path) -> tuple[Model, Verdict]:
    if not Path(path).is_file():
        raise InputError(
            f"There is no file '{path}'. `fit` is the fit.nc that fit_your_data wrote."
        )
    try:
        tree = xr.load_datatree(path, engine="h5netcdf")
        version, settings = tree.attrs["mmmlab_format"], json.loads(tree.attrs["mmmlab"])
    except (OSError, ValueError, KeyError):
        raise InputError(f"'{path}' is damaged, or is not a fit.nc from fit_your_data.") from None
    if version > FORMAT:
        raise InputError(f"'{path}' has format {version}, from a newer mmmlab. Upgrade to open it.")
    sales = tree["observed_data/sales"].to_series().rename(settings["sales"])
    spend, controls = (tree[f"constant_data/{name}"].to_pandas() for name in ["spend", "controls"])
    assert isinstance(spend, pd.DataFrame) and isinstance(controls, pd.DataFrame)
    past = len(sales)
    tables = spend.iloc[:past], controls.iloc[:past], spend.iloc[past:], controls.iloc[past:]
    data = Data(sales, *tables, **_frozen(settings["data"]))
    layout = settings["design"]
    layout |= {
        "calendar": Calendar(**_frozen(layout["calendar"])),
        "basis": gp.Basis(**layout["basis"]),
    }
    draws = {
        name: tree[f"posterior/{name}"].to_numpy() for name in settings["fit"].pop("variables")
    }
    fit = stan.Fit(draws, tree["sample_stats/diverging"].to_numpy(), **_frozen(settings["fit"]))
    priors = pd.DataFrame(settings["priors"], pd.Index(data.channels, name="channel"))
    return Model(data, Design(**layout), priors, fit), Verdict(**_frozen(settings["verdict"]))

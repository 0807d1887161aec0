"""`fit.nc`: a fitted model as an ArviZ result, with all that planning needs."""

import contextlib
import math
from dataclasses import asdict, replace
from pathlib import Path

import h5netcdf
import numpy as np
import pandas as pd
import xarray as xr

from mmmlab import gp, stan
from mmmlab.errors import InputError
from mmmlab.files import writing
from mmmlab.mmm import forecast, layout, migrations, predictive, priors
from mmmlab.mmm.calendar import Calendar, Shock
from mmmlab.mmm.checks import Verdict, Window
from mmmlab.mmm.design import Design, Regional
from mmmlab.mmm.history import Data
from mmmlab.mmm.model import Model

PRIOR_DRAWS = 500
# The groups with a value for every draw and period are thinned to about so many values, but to no
# fewer draws than leave-one-out needs.
MAX_VALUES, MIN_DRAWS = 1_000_000, 1000
SAMPLE = ("chain", "draw")
CHANNEL_DIMS = {"peak": "delayed_channel", "shape": "shaped_channel"}


def _header(model: Model, verdict: Verdict) -> layout.Header:
    data, design = model.data, model.design
    ranges = {kind: model.priors[[f"{kind}_low", f"{kind}_high"]] for kind in priors.KINDS}
    return layout.Header(
        data_file=data.file,
        sales_column=str(data.sales.name),
        frequency=data.frequency,
        dates_mark=data.dates_mark,
        value=data.value,
        country=data.country,
        notes=data.notes,
        periods=len(data.sales),
        organic=data.organic,
        unused=data.unused,
        holidays=design.calendar.holidays,
        yearly_peaks=design.calendar.peaks,
        set_aside=design.calendar.outliers,
        shocks=design.calendar.shocks,
        same_unit=design.same_unit,
        chosen_curves=design.curves,
        signs=design.signs,
        drifting=design.drifting,
        regional=layout.Regional(**asdict(design.regional)) if design.regional else None,
        mean_sales=design.mean_sales,
        lowest=design.lowest,
        additive=design.additive,
        horizon=design.horizon,
        trend_length=design.trend_length,
        trend_centre=design.basis.centre,
        trend_boundary=design.basis.boundary,
        trend_functions=design.basis.functions,
        harmonics=design.basis.harmonics,
        prior_ranges={
            kind: [None if np.isnan(low) else (low, high) for low, high in ends.to_numpy()]
            for kind, ends in ranges.items()
        },
        shared_roi_prior=model.priors["pooled"].tolist(),
        sampled=model.fit.sampled,
        counted=model.fit.counted,
        min_tail_ess=model.fit.min_tail_ess,
        media_share=verdict.media_share,
        silent=verdict.silent,
        pairs=verdict.pairs,
        holdout_error=verdict.holdout_error,
        naive_error=verdict.naive_error,
        coverage=verdict.coverage,
        control_dependent=verdict.control_dependent,
        sensitivity=verdict.sensitivity,
        windows=verdict.windows,
    )


def _in_business_terms(model: Model, roi: np.ndarray) -> xr.Dataset:
    """Each kind of parameter, for the channels that have it."""
    found, chains = model.parameters, model.fit.diverging.shape
    group = xr.Dataset(coords=dict(zip(SAMPLE, map(np.arange, chains), strict=True)))
    for kind in priors.KINDS:
        if (used := model.uses(kind)).any():
            values, dim = roi if kind == "roi" else found[kind], CHANNEL_DIMS.get(kind, "channel")
            group[kind] = (*SAMPLE, dim), np.asarray(values)[:, used].reshape(*chains, -1)
            group[dim] = list(model.priors.index[used])
    for name in ["power", "autocorrelation", "noise_sd"]:
        group[name] = SAMPLE, found[name].to_numpy().reshape(chains)
    if model.design.regional:
        relative = model.multipliers.to_numpy()[..., model.active].astype(np.float32)
        group["regional_effect"] = (
            (*SAMPLE, "region", "channel"),
            relative.reshape(*chains, *relative.shape[1:]),
        )
        group["region"] = model.data.regions
    return group


def _by_date(model: Model, values: xr.DataArray, kept: np.ndarray) -> xr.Dataset:
    """A group for sales, from the draws `kept` (chain × draw) in single precision."""
    cells = values.transpose("draw", "date").to_numpy().reshape(*kept.shape, -1)
    dates = model.data.dates[model.data.observed]
    labels = {"chain": np.arange(len(kept)), "draw": kept[0], "date": dates}
    return xr.Dataset({"sales": ((*SAMPLE, "date"), cells.astype(np.float32))}, labels)


def _replicated(model: Model, kept: np.ndarray) -> xr.Dataset:
    sales = forecast.replicate(model, kept.ravel())
    return _by_date(model, sales.isel(date=model.data.observed), kept)


def _sampler(fit: stan.Fit) -> dict:
    axes = ["index", "column"]
    return {x: ([*SAMPLE, *(f"{x}_{a}" for a in axes)][: y.ndim], y) for x, y in fit.draws.items()}


def _groups(model: Model, roi: np.ndarray) -> dict[str, xr.Dataset]:
    data, fit = model.data, model.fit
    spend = pd.concat([data.spend, data.future_spend])
    controls = pd.concat([data.controls, data.future_controls]).reindex(spend.index)
    inputs = {"spend": (["date", "channel"], spend), "controls": (["date", "control"], controls)}
    labels = {"date": spend.index, "channel": data.channels, "control": list(controls.columns)}
    posterior = _in_business_terms(model, roi)
    sample = {dim: posterior[dim] for dim in SAMPLE}
    stats = {name: (SAMPLE, x) for name, x in {"diverging": fit.diverging, **fit.stats}.items()}
    step = math.ceil(fit.diverging.size / max(MIN_DRAWS, MAX_VALUES / data.past("sales").size))
    kept = np.arange(fit.diverging.size).reshape(fit.diverging.shape)[:, ::step]
    groups = {
        "posterior": posterior,
        "sampler": xr.Dataset(_sampler(fit), sample),
        "sample_stats": xr.Dataset(stats, sample),
        "log_likelihood": _by_date(model, predictive.log_likelihood(model, kept.ravel()), kept),
        "posterior_predictive": _replicated(model, kept),
        "observed_data": xr.Dataset(
            {"sales": ("date", data.sales[data.observed].to_numpy())},
            {"date": data.dates[data.observed]},
        ),
        "constant_data": xr.Dataset(inputs, labels),
    }
    if data.panel is not None:
        groups["cells"] = data.cells
    with contextlib.suppress(InputError):  # a prior that only impossible sales could meet
        before, prior_roi = predictive.prior(model, PRIOR_DRAWS)
        every = np.arange(PRIOR_DRAWS)
        groups["prior"] = _in_business_terms(before, prior_roi)
        with np.errstate(over="ignore"):  # the prior's far tail passes single precision
            groups["prior_predictive"] = _replicated(before, every[None])
    return groups


def _is_a_fit(path: Path) -> bool:
    with contextlib.suppress(OSError, ValueError), h5netcdf.File(path) as file:
        return "mmmlab_format" in file.attrs
    return False


def save(path: str | Path, model: Model, verdict: Verdict, roi: np.ndarray) -> None:
    model.fit.require()
    if Path(path).exists() and not _is_a_fit(Path(path)):
        raise InputError(f"'{path}' is not a fit that mmmlab wrote, so it is not replaced.")
    tree = xr.DataTree.from_dict(_groups(model, roi))
    header = _header(model, verdict).model_dump_json()
    tree.attrs = {"mmmlab_format": layout.FORMAT, "mmmlab": header}
    tree.attrs["mmmlab_checksum"] = layout.checksum(header, tree)
    with writing.replacing(Path(path)) as partial:
        tree.to_netcdf(partial, engine="h5netcdf")


def _data(header: layout.Header, tree: xr.DataTree) -> Data:
    sales = tree["observed_data/sales"].to_series().rename(header.sales_column)
    spend, controls = (
        pd.DataFrame(tree[f"constant_data/{name}"].to_pandas()) for name in ["spend", "controls"]
    )
    past = header.periods
    return Data(
        sales=sales.reindex(spend.index[:past]),
        spend=spend.iloc[:past],
        controls=controls.iloc[:past],
        future_spend=spend.iloc[past:],
        future_controls=controls.iloc[past:],
        frequency=header.frequency,
        dates_mark=header.dates_mark,
        value=header.value,
        country=header.country,
        notes=header.notes,
        file=header.data_file,
        organic=header.organic,
        unused=header.unused,
        panel=tree["cells"].to_dataset() if "cells" in tree.children else None,
    )


def _restore(header: layout.Header, tree: xr.DataTree) -> tuple[Model, Verdict]:
    data = _data(header, tree)
    shocks = tuple(Shock(*shock) for shock in header.shocks)
    design = Design(
        calendar=Calendar(header.holidays, header.yearly_peaks, header.set_aside, shocks),
        basis=gp.Basis(
            header.trend_centre,
            header.trend_boundary,
            header.trend_functions,
            1.0,
            header.harmonics,
        ),
        trend_length=header.trend_length,
        horizon=header.horizon,
        mean_sales=header.mean_sales,
        lowest=header.lowest,
        additive=header.additive,
        curves=header.chosen_curves,
        same_unit=header.same_unit,
        signs=header.signs,
        drifting=header.drifting,
        regional=Regional(**dict(header.regional)) if header.regional else None,
    )
    beliefs = pd.DataFrame(index=pd.Index(data.channels, name="channel"))
    for kind, ranges in header.prior_ranges.items():
        beliefs[[f"{kind}_low", f"{kind}_high"]] = [ends or (np.nan, np.nan) for ends in ranges]
    beliefs["pooled"] = header.shared_roi_prior
    draws, stats = (
        {str(name): x.to_numpy() for name, x in tree[group].data_vars.items()}
        for group in ["sampler", "sample_stats"]
    )
    fit = stan.Fit(draws, stats.pop("diverging"), header.sampled, header.counted)
    verdict = Verdict(
        problems=(),  # or it would not have been saved
        media_share=header.media_share,
        silent=header.silent,
        pairs=header.pairs,
        holdout_error=header.holdout_error,
        naive_error=header.naive_error,
        coverage=header.coverage,
        control_dependent=header.control_dependent,
        sensitivity=header.sensitivity,
        windows=tuple(Window(*window) for window in header.windows),
    )
    fit = replace(fit, stats=stats, min_tail_ess=header.min_tail_ess)
    return Model(data, design, beliefs, fit), verdict


def _read(path: str | Path) -> tuple[Model, Verdict]:
    tree = xr.load_datatree(path, engine="h5netcdf")
    version, text = tree.attrs["mmmlab_format"], tree.attrs["mmmlab"]
    if version > layout.FORMAT:
        raise InputError(f"'{path}' has format {version}, from a newer mmmlab. Upgrade to open it.")
    if version == 1:
        return migrations.from_format_1(tree, _restore)
    if tree.attrs["mmmlab_checksum"] != layout.checksum(text, tree):
        raise ValueError("The checksum differs.")
    if version == 2:
        return _restore(migrations.header_from_format_2(text, tree), tree)
    return _restore(layout.Header.model_validate_json(text), tree)


def load(path: str | Path, parameter: str = "fit") -> tuple[Model, Verdict]:
    if not Path(path).is_file():
        raise InputError(
            f"There is no file '{path}'. `{parameter}` is a fit.nc that fit_your_data wrote."
        )
    try:
        return _read(path)
    except InputError:
        raise
    except Exception as error:  # damage can show as any error of the readers beneath
        raise InputError(f"'{path}' is damaged, or is not a fit.nc from fit_your_data.") from error

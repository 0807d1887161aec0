"""The layout of `fit.nc`, declared apart from the classes that hold a fit in memory.

A change to anything here needs a new FORMAT, and a step in `migrations`.
"""

import hashlib

import numpy as np
import pydantic
import xarray as xr

FORMAT = 3
# The groups that are written, and that the checksum covers. All but `sampler` are ArviZ's.
GROUPS = [
    "posterior",  # in business terms, by channel
    "sampler",  # the draws as stan/mmm_fast.stan gave them, from which plans are made
    "sample_stats",
    "log_likelihood",
    "posterior_predictive",
    "prior",
    "prior_predictive",
    "observed_data",  # sales
    "constant_data",  # spend and controls, future rows included
    "cells",  # the data by region, where there are regions or prices that move
]


class Regional(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", defer_build=True)

    varied: tuple[str, ...]
    followed: tuple[str, ...]
    rho: float
    noise_sd: float
    precision: tuple[float, ...]
    amplitudes: tuple[float, ...]
    smoothness: float
    slope_sds: dict[str, float]


class Header(pydantic.BaseModel):
    """What is not an array. It is the JSON in the root's attribute `mmmlab`."""

    model_config = pydantic.ConfigDict(extra="forbid", defer_build=True)

    # The data
    data_file: str | None
    sales_column: str
    frequency: str
    dates_mark: str
    value: float | None
    country: str | None
    notes: tuple[str, ...]
    periods: int  # before the future rows
    organic: tuple[str, ...]
    unused: tuple[str, ...]
    # The calendar
    holidays: dict[str, tuple[str, ...]]  # ISO dates by name, as far as a plan can reach
    yearly_peaks: tuple[tuple[int, int], ...]  # first day of the year, and days
    set_aside: tuple[str, ...]
    shocks: tuple[tuple[str, str | None, float], ...]  # first and last dates; weeks of recovery
    # The scales
    mean_sales: float
    lowest: float
    additive: bool
    horizon: int
    # The basis of trend and cycle, in years
    trend_length: float
    trend_centre: float
    trend_boundary: float
    trend_functions: int
    harmonics: int
    # The priors: 90% ranges, in the order of the channels
    prior_ranges: dict[str, list[tuple[float, float] | None]]
    shared_roi_prior: list[bool]
    same_unit: bool
    chosen_curves: dict[str, tuple[str, ...]]
    signs: dict[str, int]
    drifting: tuple[str, ...]
    regional: Regional | None
    # The sampler
    sampled: tuple[str, ...]
    counted: tuple[str, ...]
    min_tail_ess: int
    # The verdict
    media_share: float
    silent: tuple[str, ...]
    pairs: tuple[tuple[str, str], ...]
    holdout_error: float | None
    naive_error: float | None
    coverage: tuple[int, int] | None
    control_dependent: tuple[str, ...]
    sensitivity: dict[str, float]
    windows: tuple[tuple[str, float, float, int, int], ...]  # as `checks.Window`


def checksum(header: str, tree: xr.DataTree) -> str:
    """Of the header and of every value and label, whatever types a reader gives them."""
    digest = hashlib.sha256(header.encode())
    for group in GROUPS:
        variables = tree[group].to_dataset().variables if group in tree.children else {}
        for name in sorted(variables, key=str):
            values = variables[name].to_numpy()
            digest.update(f"{group}/{name}{values.shape}".encode())
            if values.dtype.kind in "bif":
                digest.update(values.astype("<f8").tobytes())
            elif values.dtype.kind == "M":
                digest.update("".join(np.datetime_as_string(values, "D")).encode())
            else:
                digest.update("\n".join(map(str, values)).encode())
    return digest.hexdigest()

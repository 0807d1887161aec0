"""Posterior draws: their summaries, and whether they can be believed."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from mmmlab.errors import InputError, NotConverged, unknown

# The limits that Vehtari et al. (2021) recommend for four chains.
MAX_R_HAT, MIN_ESS = 1.01, 400
# A transition that is cut short at the largest tree depth is still valid, so a few do no harm.
# More than this share means that the sampler is often unable to cross the posterior.
MAX_DEPTH_SHARE = 0.1


@dataclass(frozen=True)
class Fit:
    """Posterior draws. `fit["decay"]` gives one row per draw, with the chains joined."""

    draws: dict[str, np.ndarray]  # chain × draw × the parameter's own shape
    diverging: np.ndarray  # chain × draw
    sampled: tuple[str, ...]  # R-hat is taken over these
    counted: tuple[str, ...]  # and the effective sample sizes over these
    seconds: float = field(default=0.0, compare=False)
    stats: dict[str, np.ndarray] = field(default_factory=dict)  # chain × draw, by ArviZ's names
    min_tail_ess: int = MIN_ESS  # a stored fit keeps the standard by which it was accepted

    def __getitem__(self, name: str) -> np.ndarray:
        values = self.draws[name]
        return values.reshape(values.shape[0] * values.shape[1], *values.shape[2:])

    def columns(self, names: Sequence[str]) -> np.ndarray:
        """Chain × draw × every element of these parameters."""
        shape = self.diverging.shape
        present = [self.draws[name] for name in names if name in self.draws]
        return np.dstack([values.reshape(*shape, -1) for values in present if values.size])

    @functools.cached_property
    def diagnostics(self) -> dict[str, float]:
        counted = self.columns(self.counted)
        with np.errstate(divide="ignore", invalid="ignore"):  # `problems` reports a NaN
            return {
                "min_ess_bulk": float(ess(counted).min()),
                "max_r_hat": float(r_hat(self.columns(self.sampled)).max()),
                "divergences": int(self.diverging.sum()),
                "min_ess_tail": float(ess_tail(counted).min()),
                "max_depth_hits": int(np.sum(self.stats.get("reached_max_treedepth", 0))),
            }

    @property
    def problems(self) -> list[str]:
        """Why the draws cannot be trusted; empty if they can."""
        found, problems = self.diagnostics, []
        if np.isnan(list(found.values())).any():
            problems.append("some draws are not numbers or never move, so they cannot be checked")
        if found["max_r_hat"] > MAX_R_HAT:
            problems.append(f"R-hat is {found['max_r_hat']:.3f}, above {MAX_R_HAT}")
        for part, least in {"bulk": MIN_ESS, "tail": self.min_tail_ess}.items():
            if (size := found[f"min_ess_{part}"]) < least:
                problems.append(f"the {part} effective sample size is {int(size)}, below {least}")
        if found["divergences"]:
            problems.append(f"there are {found['divergences']} divergent transitions")
        if (share := found["max_depth_hits"] / self.diverging.size) > MAX_DEPTH_SHARE:
            problems.append(f"{share:.0%} of transitions stopped at the largest tree depth")
        return problems

    def followed_by(self, later: "Fit") -> "Fit":
        """With each chain continued by the same one of `later`."""
        draws, stats = (
            {name: np.concatenate([x, second[name]], axis=1) for name, x in first.items()}
            for first, second in [(self.draws, later.draws), (self.stats, later.stats)]
        )
        diverging = np.hstack([self.diverging, later.diverging])
        return replace(self, draws=draws, stats=stats, diverging=diverging)

    def require(self) -> None:
        """The one guard against an unconverged fit: it is not reported, saved or planned on."""
        if self.problems:
            raise NotConverged(f"The fit has not converged: {'; '.join(self.problems)}.")

    def _chosen(self, names: Sequence[str]) -> dict[str, np.ndarray]:
        for name in names:
            if name not in self.draws:
                raise unknown("parameter", name, self.draws)
        return {name: self.draws[name] for name in names}

    def estimates(self, names: Sequence[str], channels: Sequence[str] = ()) -> pd.DataFrame:
        """The rows of `estimates.csv`: one for each element, labelled as by `by_channel`."""
        return summarise(by_channel(self._chosen(names), channels))

    def to_arviz(self, names: Sequence[str], channels: Sequence[str] = ()) -> Any:
        """These parameters and the sampler's statistics, with the labels of `estimates`."""
        import arviz_base

        posterior, dims = self._chosen(names), {}
        coords: dict[str, list] = {}
        for name, values in posterior.items():
            axes = _axes(name, values.shape[2:], channels)
            dims[name] = list(axes)
            coords |= axes
        groups = {
            "posterior": posterior,
            "sample_stats": {"diverging": self.diverging, **self.stats},
        }
        return arviz_base.from_dict(groups, coords=coords, dims=dims)


def ess(draws: np.ndarray) -> np.ndarray:
    return array_stats.ess(draws, chain_axis=0, draw_axis=1, method="bulk")


def ess_tail(draws: np.ndarray) -> np.ndarray:
    """The effective sample size at the ends of the 90% interval."""
    return array_stats.ess(draws, chain_axis=0, draw_axis=1, method="tail", prob=(0.05, 0.95))


def r_hat(draws: np.ndarray) -> np.ndarray:
    return array_stats.rhat(draws, chain_axis=0, draw_axis=1)


def _axes(name: str, shape: tuple[int, ...], channels: Sequence[str]) -> dict[str, list]:
    """The name and the labels of each of a parameter's own axes."""
    if isinstance(channels, str) or len(set(channels)) < len(channels):
        raise InputError(f"`channels` must be a list of different names, not {channels!r}.")
    if shape == (len(channels),):
        return {"channel": list(channels)}
    return {f"{name}_dim_{i}": list(range(1, size + 1)) for i, size in enumerate(shape)}


def by_channel(values: dict[str, Any], channels: Sequence[str], ndim: int = 3) -> dict[str, Any]:
    """Split each array into its elements. `ndim` counts the dimensions that a vector has here.

    A vector with one element for each channel gives names such as "decay[tv]". Any other vector
    or matrix is numbered as in Stan: "x[1]", "x[1,2]".
    """
    spread: dict[str, Any] = {}
    for name, each in values.items():
        shape = np.shape(each)[ndim - 1 :]
        if not shape:
            spread[name] = each
            continue
        axes = _axes(name, shape, channels).values()
        for position in np.ndindex(shape):
            label = ",".join(str(axis[i]) for axis, i in zip(axes, position, strict=True))
            spread[f"{name}[{label}]"] = np.asarray(each)[..., *position][()]
    return spread


def summarise(draws: dict[Any, np.ndarray]) -> pd.DataFrame:
    """One row per quantity. Draws in a chain × draw array get diagnostics too."""
    rows = {}
    for name, x in by_channel(draws, ()).items():
        if x.ndim == 2 and x.shape[0] > x.shape[1]:
            raise InputError(
                f"'{name}' has {x.shape[1]} columns of draws, which one row would pool. "
                "Summarise each column, or use `fit.estimates`."
            )
        low, q25, median, q75, high = np.quantile(x, [0.05, 0.25, 0.5, 0.75, 0.95])
        chained = x.ndim == 2 and np.ptp(x) > 0
        rows[name] = {
            "mean": x.mean(),
            "sd": x.std(ddof=1),
            "low": low,
            "high": high,
            "r_hat": float(r_hat(x)) if chained else np.nan,
            "ess_bulk": float(ess(x)) if chained else np.nan,
            "q25": q25,
            "median": median,
            "q75": q75,
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("parameter")

"""Posterior draws: their summaries, and whether they can be believed."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

MAX_R_HAT, MIN_ESS = 1.01, 400


@dataclass(frozen=True)
class Fit:
    """Posterior draws. `fit["decay"]` gives one row per draw, with the chains joined."""

    draws: dict[str, np.ndarray]  # chain × draw × the parameter's own shape
    diverging: np.ndarray  # chain × draw
    sampled: tuple[str, ...]  # R-hat is taken over these
    counted: tuple[str, ...]  # and the effective sample size over these
    seconds: float = field(default=0.0, compare=False)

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
        return {
            "min_ess_bulk": float(ess(self.columns(self.counted)).min()),
            "max_r_hat": float(r_hat(self.columns(self.sampled)).max()),
            "divergences": int(self.diverging.sum()),
        }

    @property
    def problems(self) -> list[str]:
        """Why the draws cannot be trusted; empty if they can."""
        size, r, divergences = self.diagnostics.values()
        checks = [
            (r <= MAX_R_HAT, f"R-hat is {r:.3f}, above {MAX_R_HAT}"),
            (size >= MIN_ESS, f"the bulk effective sample size is {size:.0f}, below {MIN_ESS}"),
            (divergences == 0, f"there are {divergences} divergent transitions"),
        ]
        return [message for passed, message in checks if not passed]

    def estimates(self, names: Sequence[str], channels: Sequence[str] = ()) -> pd.DataFrame:
        """The rows of `estimates.csv` for scalars and for vectors over channels."""
        return summarise(by_channel({name: self.draws[name] for name in names}, channels))

    def to_arviz(self, names: Sequence[str], channels: Sequence[str] = ()) -> Any:
        import arviz_base

        posterior = {name: self.draws[name] for name in names}
        return arviz_base.from_dict(
            {"posterior": posterior, "sample_stats": {"diverging": self.diverging}},
            coords={"channel": list(channels)},
            dims={name: ["channel"] for name, values in posterior.items() if values.ndim == 3},
        )


def ess(draws: np.ndarray) -> np.ndarray:
    return array_stats.ess(draws, chain_axis=0, draw_axis=1, method="bulk")


def r_hat(draws: np.ndarray) -> np.ndarray:
    return array_stats.rhat(draws, chain_axis=0, draw_axis=1)


def by_channel(values: dict[str, Any], channels: Sequence[str], ndim: int = 3) -> dict[str, Any]:
    """Spread each array of `ndim` dimensions over names such as "decay[tv]"."""
    spread: dict[str, Any] = {}
    for name, each in values.items():
        if np.ndim(each) == ndim:
            spread |= {f"{name}[{c}]": np.take(each, i, axis=-1) for i, c in enumerate(channels)}
        else:
            spread[name] = each
    return spread


def summarise(draws: dict[Any, np.ndarray]) -> pd.DataFrame:
    """One row per quantity. Draws in a chain × draw array get diagnostics too."""
    rows = {}
    for name, x in draws.items():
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

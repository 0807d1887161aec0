"""Post 2: Cobb-Douglas sales on a demand that has a trend and a yearly cycle."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib import pyplot as plt
from matplotlib.figure import Figure
from scipy import stats

from mmmlab import demands, gp, paths, periods, plot, stan
from mmmlab.demands import Demand
from mmmlab.errors import InputError

MEDIA = ["ooh", "tvcm"]
LENGTH_PRIOR = stats.invgamma(5, scale=5)  # in units of the whole series' length
MIN_FITTED = 12  # periods: twice the parameters that NUTS explores


def demand_series(demand: str | None, **settings: str | None) -> Demand:
    """The series that a lesson's parameters name: a file's, or else the synthetic one."""
    if demand is not None:
        return demands.read(demand, **settings)
    given = [name for name, value in settings.items() if value is not None]
    if given:
        raise InputError(f"`{given[0]}` describes a file. Name that file in `demand`.")
    return demands.synthetic()


def has_constant_returns(elasticity: Sequence[float], published: bool = False) -> bool:
    """Whether true elasticities sum to one. Refuses those that the fitted model cannot hold."""
    total = sum(elasticity)
    if np.isclose(total, 1):
        return True
    if total > 1:
        raise InputError(f"`elasticity` sums to {total:g}, but the model allows at most 1.")
    if published:
        raise InputError(f"`elasticity` sums to {total:g}, but the `published` model insists on 1.")
    return False


def simulate(
    demand: Demand, seed: int | None, elasticity: Sequence[float] = (0.3, 0.7), noise_sd: float = 1
) -> pd.DataFrame:
    """The post's recipe. No seed gives its own random draws, where they are long enough."""
    if len(elasticity) != 2 or min(elasticity) <= 0 or noise_sd <= 0:
        raise InputError("`elasticity` needs two values above zero, and `noise_sd` one.")
    draws = pd.read_csv(paths.DATA / "cobb_douglas_seed12345.csv")
    count = len(demand.values)
    if seed is not None or count > len(draws):
        ooh, tvcm, shock = np.random.default_rng(seed or 0).normal(size=(3, count))
        draws = pd.DataFrame({"ooh": abs(ooh), "tvcm": abs(tvcm), "e": np.exp(shock)})
    table = draws[:count].set_axis(demand.values.index).assign(search=demand.search)
    media = (table[MEDIA] ** list(elasticity)).prod(axis=1)
    return table.assign(sales=media * table["search"] * table["e"] ** noise_sd)


def basis(count: int, frequency: str) -> gp.Basis:
    """The basis for `count` periods at times 1/count … 1, held-out ones included."""
    short, long = LENGTH_PRIOR.ppf([0.01, 0.9])
    year = periods.per_year(frequency) / count
    return gp.basis((0, 1), (short, long), year, short, periods.max_harmonics(count, frequency))


def columns(functions: gp.Basis, count: int) -> np.ndarray:
    """Ones, then the trend's and the cycle's functions, centred as the post centres them."""
    time = np.arange(1, count + 1) / count
    waves = np.hstack([functions.trend(time), functions.cycle(time)])
    return np.column_stack([np.ones(count), waves - waves.mean(axis=0)])


def _observed(table: pd.DataFrame, holdout: int) -> dict:
    most = len(table) - MIN_FITTED
    if not 1 <= holdout <= most:
        raise InputError(
            f"Hold out from 1 to {most} periods, not {holdout}. Change `holdout` or `weeks`."
        )
    logs = np.log(table[:-holdout])
    return {
        "N": len(logs),
        "C": 2,
        "log_spend": logs[MEDIA].to_numpy(),
        "log_sales": logs["sales"].to_numpy(),
    }


def stan_data(table: pd.DataFrame, frequency: str, holdout: int, constant_returns: bool) -> dict:
    functions = basis(len(table), frequency)
    return {
        **_observed(table, holdout),
        **functions.stan_data(),
        "basis": columns(functions, len(table))[:-holdout],
        "constant_returns": int(constant_returns),
    }


@dataclass(frozen=True)
class Decomposition:
    """Draws (rows) of the model's parts, on the log scale, over all periods (columns)."""

    elasticity: np.ndarray
    intercept: np.ndarray
    trend: np.ndarray
    cycle: np.ndarray
    noise_sd: np.ndarray

    @property
    def baseline(self) -> np.ndarray:
        return self.intercept[:, None] + self.trend + self.cycle

    @property
    def unit_sales(self) -> np.ndarray:
        """Expected sales at one unit of each channel: the mean of a lognormal."""
        return np.exp(self.baseline + self.noise_sd[:, None] ** 2 / 2)


def fit(
    table: pd.DataFrame, frequency: str, holdout: int, seed: int, constant_returns: bool = True
) -> tuple[stan.Fit, Decomposition]:
    """The fast, identified model under NUTS."""
    data = stan_data(table, frequency, holdout, constant_returns)
    found = stan.sample("trend_cycle", data, seed, 150, 500, ["elasticity", "noise_sd"], inits=0.5)
    weights, waves = found["weights"], columns(basis(len(table), frequency), len(table))
    trend, cycle = (
        weights[:, part] @ waves[:, part].T
        for part in (slice(1, 1 + data["F"]), slice(1 + data["F"], None))
    )
    return found, Decomposition(found["elasticity"], weights[:, 0], trend, cycle, found["noise_sd"])


def fit_published(table: pd.DataFrame, frequency: str, holdout: int, seed: int) -> Decomposition:
    """The model as published: dense processes, three white noises, mean-field ADVI."""
    year = 52 if frequency == "week" else periods.per_year(frequency)
    data = _observed(table, holdout) | {"T": len(table), "year": year}
    draws = stan.advi("trend_cycle_dense", data, seed)
    return Decomposition(*(draws[name] for name in Decomposition.__dataclass_fields__))


def estimates(
    found: stan.Fit, published: Decomposition | None, coverage: pd.DataFrame
) -> pd.DataFrame:
    """The rows of `estimates.csv`. `coverage` has a row for "NUTS", and for "ADVI" if it ran."""
    tables = {"NUTS": found.estimates(["elasticity", "noise_sd"], MEDIA)}
    if published is not None:
        draws = stan.by_channel({"elasticity": published.elasticity}, MEDIA, ndim=2)
        tables["ADVI"] = stan.summarise(draws)
    for method, rows in tables.items():
        for name, share in coverage.loc[method].items():
            rows.loc[f"{name}_coverage", "mean"] = share
    prefixes = {"NUTS": "", "ADVI": "advi_"}
    return pd.concat([rows.add_prefix(prefixes[name], axis=0) for name, rows in tables.items()])


def smooth_trend(log_demand: pd.Series, frequency: str) -> pd.Series:
    """A reference for a series' trend: the centred cubic that fits best beside a cycle."""
    time = np.arange(1, len(log_demand) + 1) / len(log_demand)
    design = np.hstack([np.vander(time, 4), basis(len(time), frequency).cycle(time)])
    trend = design[:, :4] @ np.linalg.lstsq(design, log_demand)[0][:4]
    return pd.Series(trend - trend.mean(), log_demand.index)


def plot_parts(dates: pd.Index, parts: Decomposition, total: pd.Series, trend: pd.Series) -> Figure:
    """The post's figure: trend and cycle side by side above their sum.

    Only the sum has a truth, log demand. `trend` is a reference that splits it in two.
    """
    figure, axes = plt.subplot_mosaic([["Trend", "Cycle"], ["Trend + cycle"] * 2], figsize=(9, 5.2))
    panels = {
        "Trend": (parts.trend, trend, "the best cubic"),
        "Cycle": (parts.cycle, total - trend, "log demand minus that cubic"),
        "Trend + cycle": (parts.trend + parts.cycle, total, "log demand"),
    }
    for name, (draws, dashed, meaning) in panels.items():
        plot.ribbon(axes[name], dates, draws)
        axes[name].plot(dashed, "k--", linewidth=0.8)
        axes[name].set(title=f"{name} (dashed: {meaning})", xlabel="date", ylabel="log units")
    return figure


def end_of_peak(demand: Demand, span: int) -> int:
    """The number of periods to keep so that the last `span` surround the latest yearly peak."""
    count, year = len(demand.values), round(periods.per_year(demand.frequency))
    level = demand.values.rolling(max(1, span // 4), center=True).mean().to_numpy()
    ends = np.arange(max(count - year, 2 * count // 3, span + MIN_FITTED), count + 1)
    return int(ends[np.nanargmax(level[ends - span // 2 - 1])])

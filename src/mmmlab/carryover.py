"""Post 1: sales as a regression on ad-stocked advertising."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import optimize, stats
from scipy.signal import lfilter

from mmmlab import paths, stan
from mmmlab.errors import InputError

CHANNELS = ["x1", "x2"]
PARAMETERS = ["intercept", "noise_sd", "effect", "decay"]
SPEND_DESIGNS = ["post", "predecessor"]
MIN_WEEKS, MAX_WEEKS = 10, 10_000  # a few more than the six parameters; a fit of minutes
POST_WEEKS = 100


def adstock(spend: np.ndarray | pd.Series, decay: float) -> np.ndarray:
    """a[t] = spend[t] + decay · a[t - 1], starting from zero."""
    return lfilter([1.0], [1.0, -decay], spend)


def random_draws(seed: int | None, weeks: int, design: str = "post") -> pd.DataFrame:
    """Spend and standard normal noise. No seed gives the post's own, where they suffice."""
    if design not in SPEND_DESIGNS:
        raise InputError(f"`spend_design` must be one of {', '.join(SPEND_DESIGNS)}.")
    if not MIN_WEEKS <= weeks <= MAX_WEEKS:
        raise InputError(f"`weeks` must be from {MIN_WEEKS} to {MAX_WEEKS:,}.")
    if seed is None and weeks <= POST_WEEKS and design == "post":
        own = pd.read_csv(paths.DATA / "adstock_seed123.csv", index_col="week")[:weeks]
        return own[CHANNELS].assign(noise=own["error"] / np.sqrt(2))
    rng = np.random.default_rng(seed or 0)
    if design == "post":
        spend = rng.gamma([3, 2], size=(weeks, 2)) * (rng.random((weeks, 2)) < [0.7, 0.8])
    else:
        spend = rng.normal(2, 1, (weeks, 2)) * (rng.random((weeks, 2)) < [0.7, 0.2])
    table = pd.DataFrame(spend, pd.RangeIndex(1, weeks + 1, name="week"), CHANNELS)
    return table.assign(noise=rng.normal(size=weeks))


def truth(
    intercept: float, effect: Sequence[float], decay: Sequence[float], noise_variance: float
) -> pd.Series:
    """The true values, checked, under the names that the estimates use."""
    if len(effect) != 2 or len(decay) != 2:
        raise InputError("`effect` and `decay` each need two values, one per channel.")
    if not all(0 <= each < 1 for each in decay) or noise_variance <= 0:
        raise InputError("Each `decay` must be in [0, 1), and `noise_variance` above zero.")
    values = {"intercept": intercept, "noise_sd": np.sqrt(noise_variance)}
    return pd.Series(stan.by_channel(values | {"effect": effect, "decay": decay}, CHANNELS, ndim=1))


def simulate(true: pd.Series, draws: pd.DataFrame) -> pd.DataFrame:
    media = sum(true[f"effect[{c}]"] * adstock(draws[c], true[f"decay[{c}]"]) for c in CHANNELS)
    return draws[CHANNELS].assign(y=true["intercept"] + media + true["noise_sd"] * draws["noise"])


def stan_data(spend: pd.DataFrame, sales: pd.Series) -> dict:
    return {
        "T": len(sales),
        "C": spend.shape[1],
        "spend": spend.to_numpy().T,
        "sales": sales.to_numpy(),
    }


def fit(
    spend: pd.DataFrame, sales: pd.Series, seed: int, prior: dict | None = None, draws: int = 500
) -> stan.Fit:
    """The post's posterior by way of adstock_fast.stan. The default priors are flat."""
    idle = [str(name) for name in spend if not spend[name].any()]
    if idle and prior is None:
        raise InputError(
            f"{idle[0]} never spends, so its effect cannot be estimated. Use more `weeks`."
        )
    flat = {"precision": 0, "scale": 0, "shape": -(spend.shape[1] + 2) / 2}
    data = stan_data(spend, sales) | (prior or flat)
    attempts = [(0.6, 1), *stan.ATTEMPTS[1:]]  # a few nearly normal parameters allow long steps
    return stan.sample("adstock_fast", data, seed, 150, draws, PARAMETERS, attempts, inits=0.5)


def regress(columns: np.ndarray, sales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Least squares with an intercept: the coefficients and the residuals."""
    design = np.column_stack([np.ones(len(sales)), columns])
    coefficients = np.linalg.lstsq(design, sales)[0]
    return coefficients, sales - design @ coefficients


def classical(
    names: list[str], values: np.ndarray, slopes: np.ndarray, residuals: np.ndarray
) -> pd.DataFrame:
    """Estimates with t intervals, given the fitted values' slopes in the parameters."""
    freedom = len(residuals) - len(names)
    noise = np.sqrt(residuals @ residuals / freedom)
    sd = noise * np.sqrt(np.diag(np.linalg.pinv(slopes.T @ slopes)))
    levels = {"low": 0.05, "high": 0.95, "q25": 0.25, "median": 0.5, "q75": 0.75}
    p = np.array(list(levels.values()))
    rows = np.column_stack([values, sd, values[:, None] + np.outer(sd, stats.t.ppf(p, freedom))])
    spread = noise * np.sqrt(freedom / stats.chi2.ppf(1 - p, freedom))
    rows = np.vstack([rows, [noise, noise / np.sqrt(2 * freedom), *spread]])
    index = pd.Index([*names, "noise_sd"], name="parameter")
    return pd.DataFrame(rows, index, ["mean", "sd", *levels])


def _names(spend: pd.DataFrame) -> list[str]:
    return ["intercept", *(f"{kind}[{c}]" for kind in ("effect", "decay") for c in spend)]


def palda(spend: pd.DataFrame, sales: pd.Series) -> pd.DataFrame:
    """Regress sales on spend and last week's sales, whose coefficient is every channel's decay."""
    columns = np.column_stack([spend, sales.shift()])[1:]
    (constant, *effects, decay), residuals = regress(columns, sales.to_numpy()[1:])
    intercept = constant / (1 - decay)  # the regression's constant is intercept · (1 - decay)
    slopes = np.column_stack([np.full(len(columns), 1 - decay), columns])
    slopes[:, -1] -= intercept
    names = _names(spend)
    table = classical(
        names[: len(effects) + 2], np.r_[intercept, effects, decay], slopes, residuals
    )
    for name in names[len(effects) + 2 :]:
        table.loc[name] = table.loc[names[len(effects) + 1]]
    return table


def least_squares(spend: pd.DataFrame, sales: pd.Series) -> pd.DataFrame:
    """Search for the decays that leave the smallest residuals, as the post does with `optim`."""
    x, y = spend.to_numpy().T, sales.to_numpy()

    def stocks(series: np.ndarray, decays: np.ndarray) -> np.ndarray:
        return np.column_stack([adstock(*pair) for pair in zip(series, decays, strict=True)])

    searches = [
        optimize.least_squares(
            lambda decays: regress(stocks(x, decays), y)[1], np.full(len(x), start), bounds=(0, 1)
        )
        for start in (0.2, 0.8)
    ]
    decays = min(searches, key=lambda search: search.cost).x
    stock = stocks(x, decays)
    coefficients, residuals = regress(stock, y)
    # d stock / d decay is the ad-stock of last week's ad-stock.
    shifted = np.vstack([np.zeros(len(x)), stock[:-1]])
    slopes = np.column_stack([np.ones(len(y)), stock, stocks(shifted.T, decays) * coefficients[1:]])
    return classical(_names(spend), np.r_[coefficients, decays], slopes, residuals)

"""Simulated businesses whose true sales function is known.

They share no code with the fitted model, and most settings lie outside its family.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from mmmlab.errors import InputError, unknown

RUN_IN = 26  # weeks of advertising before the first row, and the length of carry-over
FUTURE = 104  # weeks simulated beyond the last row, for scoring plans
WAVE = 37  # weeks from one campaign's height to the next, out of step with the seasons
GROWTH = 6  # of a growing channel's spend, from the first observed week to the last
LOCKDOWN_CUT = 0.7  # of every budget
COLUMNS = ["date", "sales", "price", "promotion", "search_interest"]  # beside the channels
PATTERNS = ["steady", "flighted", "yearly", "waves", "seasonal", "demand", "growing"]
SCALING_ROUNDS = 30  # far more than the returns need to settle

CURVES = {
    "hill": lambda a: a / (1 + a),
    "s-shaped": lambda a: a**2.5 / (1 + a**2.5),
    "tanh": lambda a: np.tanh(0.55 * a),
    "power": lambda a: (a + 0.01) ** 0.6 - 0.01**0.6,
    "log": lambda a: np.log1p(2 * a),
}


@dataclass(frozen=True)
class Channel:
    """One channel's true behaviour."""

    name: str
    roi: float  # sales gained per unit of spend over the observed weeks
    budget: float = 0.02  # mean weekly spend as a share of baseline sales
    pattern: str = "steady"  # one of PATTERNS, or the name of an earlier channel to run with
    variation: float = 0.4  # sd of log spend from week to week
    half_life: float = 1.0  # weeks
    peak: float = 0.0  # weeks until the effect is largest
    curve: str = "hill"  # a key of CURVES
    saturation: float = 1.0  # the curve's unit, relative to typical carried-over spend
    price: float = 1.0  # the table holds spend over this, such as ratings or impressions
    drift: float = 1.0  # its effect in the last observed week, over that in the first


@dataclass(frozen=True)
class Business:
    """The table that an analyst would see, and the truth behind it."""

    table: pd.DataFrame
    channels: tuple[Channel, ...]
    spend: np.ndarray  # RUN_IN + observed + FUTURE weeks, by channel
    baseline: np.ndarray  # expected sales without advertising, over the same weeks
    units: np.ndarray  # carried-over spend at which each curve's argument is 1
    effects: np.ndarray
    multiplicative: bool
    later: pd.DataFrame  # the dates and controls of the weeks after the table

    @property
    def observed(self) -> slice:
        return slice(RUN_IN, RUN_IN + len(self.table))

    def sales(self, spend: np.ndarray) -> np.ndarray:
        """True expected sales in every simulated week under any spend."""
        lift = np.zeros(len(spend))
        for c, channel in enumerate(self.channels):
            carried = _carry(spend[:, c], channel) / self.units[c]
            time = (np.arange(len(spend)) - RUN_IN) / len(self.table)
            lift += (
                self.effects[c]
                * channel.drift**time
                * CURVES[channel.curve](np.maximum(carried, 0))
            )
        if self.multiplicative:
            return self.baseline * np.exp(lift)
        return self.baseline + self.baseline[self.observed].mean() * lift

    def roi(self) -> pd.Series:
        """Sales that the observed weeks would lose without each channel, per unit spent."""
        names, weeks = [channel.name for channel in self.channels], self.observed
        lost = [
            (self.sales(self.spend) - self.sales(self.spend * keep))[weeks].sum()
            for keep in 1 - np.eye(len(names))
        ]
        return pd.Series(lost / self.spend[weeks].sum(axis=0), index=names)

    def planned_sales(self, plan: np.ndarray) -> float:
        """True sales during and after a weeks × channels plan that follows the table."""
        start = self.observed.stop
        spend = self.spend.copy()
        spend[start : start + len(plan)] = plan
        return float(self.sales(spend)[start : start + len(plan) + RUN_IN].sum())


def _carry(spend: np.ndarray, channel: Channel) -> np.ndarray:
    weights = 0.5 ** (np.abs(np.arange(RUN_IN) - channel.peak) / channel.half_life)
    return np.convolve(spend, weights / weights.sum())[: len(spend)]


def wander(rng: np.random.Generator, n: int, memory: float) -> np.ndarray:
    """An AR(1) series with unit variance."""
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=n))


def _flights(rng: np.random.Generator, n: int) -> np.ndarray:
    on: list[float] = []
    while len(on) < n:
        on += [0.0] * rng.integers(2, 10) + [rng.lognormal(0, 0.3)] * rng.integers(2, 7)
    return np.array(on[:n])


def _upheavals(seed: int, n: int, weeks: int) -> tuple[np.ndarray, np.ndarray]:
    """The depth of a lockdown, which eases along a straight line, and a lasting step."""
    rng, week = np.random.default_rng([seed, 1]), np.arange(n) - RUN_IN
    start, step = (rng.uniform(0.2, 0.7, 2) * weeks).astype(int)
    corners = start + np.cumsum([-1, rng.integers(1, 3), rng.integers(6, 16), rng.integers(1, 16)])
    return np.interp(week, corners, [0, 1, 1, 0]), week >= step


def _check(channels: list[Channel]) -> None:
    names: list[str] = []
    for channel in channels:
        if channel.name in [*COLUMNS, *PATTERNS, *names]:
            raise InputError(f"The name '{channel.name}' is taken. Give the channel another.")
        if channel.pattern not in [*PATTERNS, *names]:
            raise unknown("pattern", channel.pattern, [*PATTERNS, *names])
        if channel.curve not in CURVES:
            raise unknown("curve", channel.curve, CURVES)
        sizes = channel.budget, channel.half_life, channel.saturation, channel.price, channel.drift
        if channel.roi < 0 or min(sizes) <= 0:
            raise InputError(
                f"Channel '{channel.name}' needs a `roi` of zero or more, and a `budget`, "
                "`half_life`, `saturation`, `price` and `drift` above zero."
            )
        names.append(channel.name)


def simulate(
    channels: list[Channel],
    seed: int,
    weeks: int = 156,
    multiplicative: bool = False,
    season: float = 0.12,
    december: float = 0.0,
    trend: float = 0.06,
    hidden_demand: float = 0.0,
    noise: float = 0.03,
    autocorrelation: float = 0.2,
    outliers: int = 0,
    lockdown: float = 0.0,
    shift: float = 0.0,
) -> Business:
    """Simulate weekly sales. Sizes such as `season` and `noise` are shares of sales.

    `hidden_demand` is a fast-moving driver of sales that the "demand" pattern chases.
    Where there is one, the table holds it as `search_interest`. A `lockdown` takes that
    share of sales for some months, and budgets are cut in it. A `shift` changes sales for good.
    The table flags neither.
    """
    _check(channels)
    rng = np.random.default_rng(seed)
    n, observed = RUN_IN + weeks + FUTURE, slice(RUN_IN, RUN_IN + weeks)
    dates = pd.date_range("2022-01-03", periods=n, freq="7D") - pd.Timedelta(weeks=RUN_IN)
    angle = 2 * np.pi * dates.dayofyear.to_numpy() / 365.25 + rng.uniform(0, 2 * np.pi)
    cycle = np.sin(angle) + 0.4 * np.sin(2 * angle + rng.uniform(0, 2 * np.pi))
    christmas = (dates.month == 12) & (dates.day >= 8) & (dates.day < 22)
    drift = gaussian_filter1d(rng.normal(size=n).cumsum(), 8)
    drift = (drift - drift[observed].mean()) / drift[observed].std()
    price, demand = 20 * np.exp(0.04 * wander(rng, n, 0.8)), wander(rng, n, 0.5)
    promotion = rng.random(n) < 0.08
    drivers = season * cycle + december * christmas + trend * drift + hidden_demand * demand
    drivers += 0.08 * promotion - 0.8 * np.log(price / 20)
    baseline = 1e6 * (np.exp(drivers) if multiplicative else np.maximum(1 + drivers, 0.2))

    closed, shifted = _upheavals(seed, n, weeks)
    baseline *= (1 - lockdown * closed) * (1 + shift * shifted)

    patterns = {
        "yearly": np.isin(dates.month, [3, 10]) & (dates.day <= 21),
        "steady": np.ones(n),
        "waves": 1 + np.sin(2 * np.pi * np.arange(n) / WAVE),
        "seasonal": np.exp(0.45 * cycle + 0.7 * christmas),
        "demand": np.exp(0.4 * demand),
        "growing": GROWTH ** (np.arange(n) / weeks),
    }
    for channel in channels:
        level = _flights(rng, n) if channel.pattern == "flighted" else patterns[channel.pattern]
        level = level * np.exp(channel.variation * wander(rng, n, 0.4))
        if lockdown:
            level = level * (1 - LOCKDOWN_CUT * (closed > 0.5))
        patterns[channel.name] = level * 1e6 * channel.budget / level[observed].mean()
    spend = np.column_stack([patterns[channel.name] for channel in channels])

    carried = np.column_stack([_carry(spend[:, c], each) for c, each in enumerate(channels)])
    typical = (carried[observed] ** 2).sum(axis=0) / carried[observed].sum(axis=0)
    units = typical * [channel.saturation for channel in channels]
    table = pd.DataFrame({"date": dates[observed]})
    effects = np.full(len(channels), 0.01)
    controls = pd.DataFrame({"date": dates, "price": price, "promotion": promotion.astype(int)})
    truth = tuple(channels), spend, baseline, units, effects, multiplicative
    business = Business(table, *truth, later=controls[observed.stop :])
    for _ in range(SCALING_ROUNDS):  # scale the effects until each channel has its stated return
        effects *= [each.roi for each in channels] / np.maximum(business.roi().to_numpy(), 1e-12)

    expected = business.sales(spend)[observed]
    shocks = noise * wander(rng, weeks, autocorrelation)
    shocks[rng.choice(weeks, outliers, replace=False)] += rng.choice([-0.3, 0.4], outliers)
    noisy = expected + shocks * (expected if multiplicative else expected.mean())
    table["sales"] = np.maximum(noisy, 0.05 * expected)
    table[[channel.name for channel in channels]] = spend[observed] / [x.price for x in channels]
    table["price"] = price[observed]
    table["promotion"] = promotion[observed].astype(int)
    if hidden_demand:
        table["search_interest"] = 50 + 10 * demand[observed]
    return business


def example() -> Business:
    """The business behind the shipped `example.csv`."""
    channels = [
        Channel("tv", 1.8, 0.05, "flighted", 0.2, half_life=2.5, curve="tanh"),
        Channel("search", 4.0, 0.025, "seasonal", half_life=0.4, curve="log"),
        Channel("social", 2.8, 0.02, "steady", 0.6, half_life=0.8, curve="power"),
        Channel("radio", 1.2, 0.015, "flighted", 0.2, half_life=1.2),
        Channel("print", 0.0, 0.012, "flighted", 0.2),
    ]
    return simulate(channels, seed=1, multiplicative=True, december=0.25, noise=0.025, outliers=1)

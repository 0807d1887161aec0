"""A simulated business in several regions, whose true sales function is known."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from mmmlab import business
from mmmlab.business import Business, Channel

PEOPLE = 1_000_000  # in the typical region
WEALTH, TREND = 0.15, 0.03  # sds of the log of a region's sales per head, and of their slow moves
SMALL_IS_NOISY = 0.25  # a region's noise falls with this power of its population


@dataclass(frozen=True)
class Country:
    """The table that an analyst would see, and each region's own truth."""

    table: pd.DataFrame  # with `region` and `population`
    regions: dict[str, Business]

    def roi_by_region(self) -> pd.DataFrame:
        return pd.DataFrame({name: each.roi() for name, each in self.regions.items()}).T

    def roi(self) -> pd.Series:
        returns = self.roi_by_region()
        spend = np.array([x.spend[x.observed].sum(axis=0) for x in self.regions.values()])
        return (returns * spend).sum() / spend.sum(axis=0)

    def planned_sales(self, plan: pd.DataFrame) -> float:
        """True sales under a plan with a column for each channel and region."""
        return sum(
            each.planned_sales(plan.xs(name, axis=1, level=1).to_numpy())
            for name, each in self.regions.items()
        )


def simulate(
    channels: list[Channel],
    seed: int,
    regions: int = 20,
    weeks: int = 156,
    national: tuple[str, ...] = (),
    local_spend: float = 0.3,
    effect_spread: float = 0.3,
    noise: float = 0.04,
    **settings: float,
) -> Country:
    """The regions share the season, demand and budgets of `business.simulate(**settings)`.

    Each spends more or less than its share by a log sd of `local_spend`, except on the `national`
    channels. Its effects differ from the country's by a log sd of `effect_spread`. The table does
    not show national demand.
    """
    whole = business.simulate(channels, seed, weeks, **settings)  # type: ignore[arg-type]
    rng, count = np.random.default_rng([seed, 2]), len(whole.baseline)
    people = np.round(PEOPLE * rng.lognormal(0, 0.6, regions), -3)
    is_local = np.array([channel.name not in national for channel in channels])
    common = whole.table["sales"] / whole.sales(whole.spend)[whole.observed]
    found = {}
    for number, size in enumerate(people / people.sum(), 1):
        moves = np.column_stack([business.wander(rng, count, 0.4) for _ in channels])
        habits = rng.normal(0, 0.5, len(channels))
        spend = size * whole.spend * np.exp(is_local * local_spend * (moves + habits))
        slow = gaussian_filter1d(rng.normal(size=count).cumsum(), 12)
        slow = TREND * (slow - slow[whole.observed].mean()) / slow[whole.observed].std()
        own = replace(
            whole,
            spend=spend,
            baseline=size * whole.baseline * np.exp(rng.normal(0, WEALTH) + slow),
            units=size * whole.units,
            effects=whole.effects * rng.lognormal(0, effect_spread, len(channels)),
        )
        shocks = noise * (size * regions) ** -SMALL_IS_NOISY * business.wander(rng, weeks, 0.2)
        name, table = f"region {number:03}", whole.table[["date", "price", "promotion"]].copy()
        table.insert(1, "region", name)
        table.insert(2, "population", people[number - 1])
        table.insert(3, "sales", own.sales(spend)[own.observed] * common * np.exp(shocks))
        table[[channel.name for channel in channels]] = spend[own.observed]
        found[name] = replace(own, table=table)
    return Country(pd.concat([x.table for x in found.values()], ignore_index=True), found)

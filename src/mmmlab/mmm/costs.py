"""Channels whose price moves: sales respond to what was bought, and returns are in real money."""

import numpy as np
import pandas as pd

from mmmlab import periods
from mmmlab.errors import InputError

# Of a channel's mean purchase when it is on. A smaller one, beside a fee or a late invoice, shows
# no price at which a campaign could be bought.
SMALL_PURCHASE = 0.1


def usual_prices(bought: np.ndarray, money: np.ndarray, count: int, frequency: str) -> np.ndarray:
    """Money for each unit `bought` (period × column), in the `count` periods that come next.

    That is last year's in the same period, or the latest year's mean where little was bought then.
    """
    year = periods.YEAR[frequency]
    with np.errstate(divide="ignore", invalid="ignore"):
        is_known = (bought > SMALL_PURCHASE * bought.sum(0) / (bought > 0).sum(0)) & (money > 0)
        mean = (is_known * money)[-year:].sum(axis=0) / (is_known * bought)[-year:].sum(axis=0)
        mean = np.nan_to_num(mean, nan=1)
        prices = np.where(is_known, money / bought, mean)
    if len(bought) < year:
        return np.tile(mean, (count, 1))
    return prices[np.arange(count) % year - year]


def at_mean_price(
    name: str, units: pd.DataFrame, money: pd.DataFrame, past: int, frequency: str
) -> tuple[pd.DataFrame, pd.DataFrame, float]:
    """A channel's units valued at their mean price, its money, and that price.

    A future row that gives only one of the two gets the other at the usual price.
    """
    totals = units[:past].sum(axis=None), money[:past].sum(axis=None)
    if (totals[0] > 0) != (totals[1] > 0):
        raise InputError(
            f"Channel '{name}' has {totals[0]:g} units at a cost of {totals[1]:g} in all. If it "
            "costs nothing, list it under `organic`."
        )
    price = totals[1] / totals[0] if totals[0] else 1.0
    bought, money = price * units, money.copy()
    earlier = [table[:past].fillna(0).to_numpy() for table in (bought, money)]
    usual = usual_prices(earlier[0], earlier[1], len(units) - past, frequency)
    bought[past:] = bought[past:].fillna(money[past:] / usual)
    money[past:] = money[past:].fillna(bought[past:] * usual)
    return bought, money, price

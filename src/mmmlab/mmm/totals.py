"""The refusal of a column that adds up channels, and so would count their spend twice."""

import re

import numpy as np
import pandas as pd

from mmmlab.errors import InputError

_ROUNDING = 0.02  # of a total's size: enough for one that is rounded to two digits
# Channels that keep fixed shares, such as 1:1:2, add up by chance. A true total is matched far
# better by the sum of its parts than by a multiple of any one of them.
_CHANCE = 0.2
_EXACT = 1e-9  # of a total's size: a smaller misfit is floating-point error
_ALL = re.compile(r"total\w?|all|overall|sum|gesamt|合計|総", re.IGNORECASE)
_SPEND = re.compile(r"grand|media|marketing|spends?|costs?|budget|paid|ads?|広告費|[\W_]", re.I)


def _parts(total: pd.Series, channels: pd.DataFrame) -> list[str]:
    """The channels, two or more, of which a column is the sum; or none."""
    size = np.linalg.norm(total)
    smaller = channels.loc[:, channels.any() & (channels.sum() < total.sum())]
    smaller = smaller.loc[:, smaller.sub(total, axis=0).max() <= _ROUNDING * size]
    if smaller.shape[1] < 2:
        return []
    weights = np.linalg.lstsq(smaller, total)[0]
    parts = smaller.loc[:, weights.round() >= 1]
    if parts.shape[1] < 2:
        return []
    misfit = np.linalg.norm(total - parts.sum(axis=1))
    multiples = parts * (parts.T @ total) / (parts**2).sum()
    rival = np.linalg.norm(multiples.sub(total, axis=0), axis=0).min()
    is_sum = misfit < _ROUNDING * size and misfit + _EXACT * size < _CHANCE * rival
    return list(parts.columns) if is_sum else []


def _is_named_total(total: pd.Series, channels: pd.DataFrame) -> bool:
    """Whether a column such as "total_spend" covers the channels, perhaps with fees or others."""
    if channels.empty or not _ALL.fullmatch(_SPEND.sub("", str(total.name))):
        return False
    return bool(total.sum() >= (1 - _ROUNDING) * channels.sum(axis=None))


def refuse(spend: pd.DataFrame, controls: pd.DataFrame) -> None:
    for role, columns in [("channels", spend), ("controls", controls)]:
        for name, column in columns.items():
            others = spend.drop(columns=name, errors="ignore")
            if parts := _parts(column, others):
                fault = f"is the sum of {', '.join(parts)}"
            elif role == "channels" and _is_named_total(column, others):
                fault = "is a total that includes the channels"
            else:
                continue
            raise InputError(
                f"Column '{name}' {fault}, so their spend would count twice. Give `{role}` "
                "without it."
            )

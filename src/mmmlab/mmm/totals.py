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


def _parts(total: np.ndarray, channels: np.ndarray) -> np.ndarray:
    """The places of the channels, two or more, of which a column is the sum; or none."""
    size, none = np.linalg.norm(total), np.array([], dtype=int)
    sums = channels.sum(axis=0)
    fits_inside = (channels - total[:, None]).max(axis=0) <= _ROUNDING * size
    places = np.flatnonzero(fits_inside & (sums > 0) & (sums < total.sum()))
    places = places[np.linalg.lstsq(channels[:, places], total)[0].round() >= 1]
    if len(places) < 2:
        return none
    parts = channels[:, places]
    misfit = np.linalg.norm(total - parts.sum(axis=1))
    multiples = parts * (total @ parts) / (parts**2).sum(axis=0)
    rival = np.linalg.norm(multiples - total[:, None], axis=0).min()
    is_sum = misfit < _ROUNDING * size and misfit + _EXACT * size < _CHANCE * rival
    return places if is_sum else none


def _is_named_total(name: str, spend: pd.DataFrame) -> bool:
    """Whether a channel such as "total_spend" covers the others, perhaps with fees on top."""
    if not _ALL.fullmatch(_SPEND.sub("", name)):
        return False
    others = spend.drop(columns=name).to_numpy().sum()
    return bool(0 < (1 - _ROUNDING) * others <= spend[name].sum())


def refuse(spend: pd.DataFrame, controls: pd.DataFrame) -> None:
    channels = spend.to_numpy()
    for role, columns in [("channels", spend), ("controls", controls)]:
        for name, column in columns.items():
            if len(parts := _parts(column.to_numpy(), channels)):
                fault = f"is the sum of {', '.join(spend.columns[parts])}"
            elif role == "channels" and _is_named_total(str(name), spend):
                fault = "is a total that includes the other channels"
            else:
                continue
            raise InputError(
                f"Column '{name}' {fault}, so their spend would count twice. Give `{role}` "
                "without it."
            )

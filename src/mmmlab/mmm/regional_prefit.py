"""Before Stan starts, find how regions differ, and which channels they can speak for."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mmmlab.mmm import curves, design, priors
from mmmlab.mmm.curves import MIN_SHARE, ROUGH_WEEKS, ROUNDS, Channel
from mmmlab.mmm.design import Design, Regional
from mmmlab.mmm.family import Residual
from mmmlab.mmm.history import Data
from mmmlab.mmm.linear import Columns
from mmmlab.mmm.regional_linear import Regression, as_columns

# A channel's effect is read from regions alone if they give it with under this share of its
# expected size for an sd, or with at least the second share of the national series' precision, or
# if the two disagree by the third number of sds.
SURE, MATCHED, DISAGREE = 0.3, 0.25, 2.5

type Judged = tuple[Channel, Residual]  # a channel, and what is left of sales without it


def _estimate(channel: Channel, left: Residual) -> tuple[float, float]:
    """Of its share of sales: the value and its precision."""
    precision, pull = np.ravel(left.score(channel.column[:, None]))
    precision = max(precision, design.TINY)
    return pull / precision, precision


def _regions_speak(regional: Judged, national: Judged, expected_share: float) -> bool:
    (own, precision), (whole, other) = _estimate(*regional), _estimate(*national)
    is_sure = precision * (SURE * expected_share) ** 2 > 1
    disagrees = abs(own - whole) > DISAGREE * np.sqrt(1 / precision + 1 / other)
    return is_sure or precision > MATCHED * other or disagrees


def _control_columns(controls: np.ndarray, slope_sds: np.ndarray) -> Columns:
    """One for each control, and where its weight differs, one more for each region."""
    regions = controls.shape[1]
    columns = Columns(as_columns(controls), np.ones(controls.shape[2]))
    for place in np.flatnonzero(slope_sds):
        each = controls[..., place, None] * np.eye(regions)
        columns += Columns(as_columns(each), np.full(regions, slope_sds[place]))
    return columns


def choose(
    data: Data, layout: Design, national: list[Judged], make: Callable[[str, np.ndarray], Channel]
) -> tuple[Regional, list[Channel]]:
    """How regions differ, and each channel with its curves judged where its effect is read.

    `make` gives a channel for a name and its spend by period and region.
    """
    shares, spend = priors.expected_shares(data).clip(MIN_SHARE), design.per_head(data)
    (mean, sd), is_regional = design.control_scales(data), design.regional_controls(data)
    controls = ((data.past("controls") - mean) / sd)[..., is_regional]
    regression = Regression(data, layout)
    varied = data.spend.columns.isin(regression.found.varied)
    rough = [design.rough_responses(data, weeks, spend)[..., varied] for weeks in ROUGH_WEEKS]
    regression.tune(columns := np.dstack([controls, *rough]))
    slope_sds = regression.slope_sds(controls, columns)

    kept, shown = regression.shown, regression.of_shown()
    local = [make(x, spend[:, kept, data.channels.index(x)]) for x in regression.found.varied]
    baseline = _control_columns(controls[:, kept], slope_sds)

    def left_without(channel: Channel) -> Residual:
        others = [x.as_columns(shares) for x in local if x is not channel]
        return shown.residual(sum(others, baseline))

    for _ in range(ROUNDS):
        for channel in local:
            channel.update(left_without(channel), shares[channel.name])
        curves.share_evidence(local)

    judged = {channel.name: (channel, left) for channel, left in national}
    followed = {
        x.name: x
        for x in local
        if _regions_speak((x, left_without(x)), judged[x.name], shares[x.name])
    }
    sds = zip(data.controls.columns[is_regional], slope_sds, strict=True)
    sloped = {name: float(sd) for name, sd in sds if sd}
    found = replace(regression.found, followed=tuple(followed), slope_sds=sloped)
    return found, [followed.get(channel.name, channel) for channel, _ in national]

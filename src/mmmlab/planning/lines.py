"""What a plan can buy: each paid channel, in each region where it is bought by region."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from mmmlab import periods
from mmmlab.files.export import NATIONAL
from mmmlab.mmm.history import Data


@dataclass(frozen=True)
class Lines:
    """A line is a channel, or for a regional fit a (channel, region). A channel that is bought for
    the whole country has the region NATIONAL.
    """

    labels: pd.Index
    channel: np.ndarray  # each one's place among the data's channels
    cover: np.ndarray  # line × region: where its money goes
    money: Data  # with a column of spend for each line: what was paid
    bought: Data  # likewise: what sales responded to

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def names(self) -> pd.Index:
        """Each line's channel."""
        return self.labels.get_level_values(0)

    def placing(self, channels: int) -> sparse.csr_array:
        """Line × (region, channel): where each line's spend acts."""
        line, region = np.nonzero(self.cover)
        places = line, region * channels + self.channel[line]
        shape = len(self), self.cover.shape[1] * channels
        return sparse.csr_array((self.cover[line, region], places), shape)

    def by_channel(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table with a column for each line, added up over regions."""
        return table.T.groupby(self.names, sort=False).sum().T

    def by_region(self, table: pd.DataFrame) -> pd.DataFrame:
        """With a column for each channel and region, and national money shared out."""
        regions, channels = self.money.regions, self.names.unique()
        own = np.eye(len(channels))[channels.get_indexer(self.names)]
        values = np.einsum("tl,lc,lr->tcr", table.to_numpy(), own, self.cover, optimize=True)
        columns = pd.MultiIndex.from_product([channels, regions], names=["channel", "region"])
        return pd.DataFrame(values.reshape(len(table), -1), table.index, columns)


def of(data: Data, varied: tuple[str, ...] = ()) -> Lines:
    """`varied` are the channels that are bought by region. A closed region has no lines."""
    past, regions = len(data.sales), data.cells["region"].to_numpy()
    is_open = data.is_open(slice(past, past + 1))[0]
    recent = data.past("spend")[-periods.YEAR[data.frequency] :].sum(axis=0)
    labels, covers = [], []
    for name in data.paid:
        if name in varied:
            labels += [(name, str(region)) for region in regions[is_open]]
            covers += list(np.eye(len(regions))[is_open])
        else:
            usual = is_open * recent[:, data.channels.index(name)]
            usual = usual if usual.any() else is_open * data.population
            labels.append((name, NATIONAL))
            covers.append(usual / usual.sum())
    index = pd.MultiIndex.from_tuples(labels, names=["channel", "region"])
    channel, cover = data.spend.columns.get_indexer(index.get_level_values(0)), np.array(covers)
    columns = index if data.regions else index.get_level_values(0)

    def view(amounts: str) -> Data:
        each = data.cells[amounts].where(data.cells["open"], 0).to_numpy()[..., channel]
        is_covered = (cover > 0) | (index.get_level_values(1) == NATIONAL)[:, None]
        values = np.where(is_covered.T, each, 0).sum(axis=1)
        table = pd.DataFrame(values, data.cells.indexes["date"], columns)
        return replace(data, spend=table.iloc[:past], future_spend=table.iloc[past:])

    return Lines(columns, channel, cover, view("money"), view("spend"))

"""The data sets that we and the peers are measured on."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from mmmlab import business, country


@dataclass(frozen=True)
class Case:
    """A clean table with `date` and `sales` columns, and which other columns play which part."""

    name: str
    table: pd.DataFrame
    channels: list[str]
    controls: list[str]

    def arguments(self) -> dict:
        roles = {"channels": self.channels, "controls": self.controls}
        roles |= {name: name for name in ["region", "population"] if name in self.table}
        return {"data": self.table, "date": "date", "sales": "sales", **roles}


KINDS = ["plain", "delayed", "long", "s-shaped", "lockdown", "shift", "yearly", "units"]


def _of_kind(
    kind: str, drawn: list[business.Channel], rng: np.random.Generator
) -> tuple[list[business.Channel], dict]:
    """The channels and the settings that make a plain business one of another kind."""
    if kind == "delayed":
        return [replace(x, peak=rng.uniform(2, 7), half_life=rng.uniform(1, 3)) for x in drawn], {}
    if kind == "long":
        return [replace(x, peak=0, half_life=rng.uniform(4, 10)) for x in drawn], {}
    if kind == "s-shaped":
        return [replace(x, curve="s-shaped", saturation=rng.uniform(0.7, 1.4)) for x in drawn], {}
    if kind == "yearly":
        return [replace(drawn[0], pattern="yearly", variation=0.15), *drawn[1:]], {}
    if kind == "units":  # one channel in ratings, and the others in impressions
        return [replace(x, price=0.005 if c else 500) for c, x in enumerate(drawn)], {}
    settings = {
        "lockdown": {"lockdown": rng.uniform(0.2, 0.7)},
        "shift": {"shift": rng.choice([-1, 1]) * rng.uniform(0.1, 0.3)},
    }
    return drawn, settings.get(kind, {})


def _clear_channels(rng: np.random.Generator, count: int = 4) -> list[business.Channel]:
    patterns = rng.permutation(np.resize(["flighted", "flighted", "seasonal", "steady"], count))
    typical_roi = rng.lognormal(np.log(1.5), 0.4)
    return [
        business.Channel(
            name=f"channel_{c + 1}",
            roi=typical_roi * rng.lognormal(0, 0.4),
            budget=rng.uniform(0.06, 0.14) / typical_roi * (4 / count),
            pattern=str(pattern),
            variation=rng.uniform(0.3, 0.7),
            half_life=rng.lognormal(0, 0.5),
            curve=str(rng.choice(["hill", "tanh", "power", "log"])),
            saturation=rng.lognormal(0, 0.4),
        )
        for c, pattern in enumerate(patterns)
    ]


def clear_business(seed: int, kind: str = "plain") -> business.Business:
    """Four large channels with simple curves, and little noise: here the data can speak."""
    rng = np.random.default_rng([seed, 1000])
    return _simulate(seed, 156, _clear_channels(rng), kind, rng, noise=(0.015, 0.035))


def random_business(
    seed: int, channels: int = 5, weeks: int = 156, kind: str = "plain"
) -> business.Business:
    """A business with every setting drawn at random. Its last channel has no effect."""
    rng = np.random.default_rng([seed, channels])
    patterns = rng.permutation(np.resize(["flighted", "seasonal", "steady"], channels))
    typical_roi = rng.lognormal(np.log(2), 0.3)
    drawn = [
        business.Channel(
            name=f"channel_{c + 1}",
            roi=typical_roi * rng.lognormal(0, 0.5) * (c < channels - 1),
            budget=rng.uniform(0.04, 0.2) / channels,
            pattern=str(pattern),
            variation=rng.uniform(0.2, 0.6),
            half_life=rng.lognormal(0, 0.7),
            peak=rng.choice([0, 0, 0, 1]),
            curve=str(rng.choice(list(business.CURVES))),
            saturation=rng.lognormal(0, 0.4),
        )
        for c, pattern in enumerate(patterns)
    ]
    return _simulate(seed, weeks, drawn, kind, rng, noise=(0.02, 0.05))


def _simulate(
    seed: int,
    weeks: int,
    drawn: list[business.Channel],
    kind: str,
    rng: np.random.Generator,
    noise: tuple[float, float],
) -> business.Business:
    drawn, settings = _of_kind(kind, drawn, np.random.default_rng([seed, 0]))
    return business.simulate(
        drawn,
        seed,
        weeks,
        multiplicative=bool(seed % 2),
        season=rng.uniform(0.05, 0.2),
        december=rng.choice([0, 0.3]),
        trend=rng.uniform(0.02, 0.1),
        noise=rng.uniform(*noise),
        autocorrelation=rng.uniform(0, 0.6),
        outliers=rng.choice([0, 2]),
        **settings,
    )


def drifting_business(seed: int) -> business.Business:
    """A clear business whose first channel wears out to about an eighth, while its second grows."""
    rng, drawn = np.random.default_rng([seed, 1001]), list(clear_business(seed).channels)
    drawn[0] = replace(drawn[0], drift=1 / rng.uniform(6, 10))
    drawn[1] = replace(drawn[1], drift=rng.uniform(2, 6))
    return _simulate(seed, 156, drawn, "plain", rng, noise=(0.015, 0.035))


def random_country(
    seed: int, regions: int = 20, channels: int = 5, weeks: int = 156, weak: bool = False
) -> country.Country:
    """Its first channel chases national demand, and its second is bought for the whole country.

    The channels are a clear business's, or if `weak` a random one's.
    """
    rng = np.random.default_rng([seed, 1002])
    clear = _clear_channels(np.random.default_rng([seed, 1000]), channels)
    drawn = list(random_business(seed, channels + 1, weeks).channels[:-1]) if weak else clear
    drawn[0] = replace(drawn[0], pattern="demand", variation=0.1, half_life=0.5, peak=0)
    drawn[1] = replace(drawn[1], pattern="flighted")
    return country.simulate(
        drawn,
        seed,
        regions,
        weeks,
        national=(drawn[1].name,),
        local_spend=rng.uniform(0.2, 0.5),
        effect_spread=rng.uniform(0.1, 0.4),
        noise=rng.uniform(0.02, 0.05),
        multiplicative=bool(seed % 2),
        hidden_demand=rng.uniform(0.03, 0.08),
        december=rng.choice([0, 0.3]),
    )


def simulated(seed: int, channels: int = 5, weeks: int = 156) -> Case:
    truth = random_business(seed, channels, weeks)
    names = [channel.name for channel in truth.channels]
    return Case(f"simulated {seed}", truth.table, names, ["price", "promotion"])


# Name: file, date, sales, channels and controls, the last two as wildcards.
FILES = {
    "Robyn": ("robyn_dt_simulated_weekly.csv", "DATE", "revenue", "*_S",
              "competitor_sales_B,newsletter"),
    "Meridian": ("meridian_national_all_channels.csv", "time", "conversions", "*_spend",
                 "*_control,Promo"),
    "Meridian xlsx": ("meridian_national_media.xlsx", "time", "conversions", "*_spend",
                      "GQV,Discount,Competitor_Sales"),
    "PyMC example": ("pymc_mmm_example.csv", "date_week", "y", "x1,x2", "event_*,t"),
    "Retailer": ("sibylhe_retailer.csv", "wk_strt_dt", "sales", "mdsp_*", "me_*,st_ct,mrkdn_*"),
    "Haircare": ("wild_haircare_lakh_commas.csv", "Week_Ending", "Sales", "*Spends",
                 "Discount*,Holiday Dummy,Total SKU,Average Price"),
    "Dotted dates": ("wild_semicolon_dotted_dates.csv", "Week", "Sales", "TV_?,Press", "*_price"),
}  # fmt: skip


def outside(folder: Path | None) -> list[Case]:
    """The known weekly files that are anywhere under `folder`, cleaned by our reader."""
    from mmmlab.mmm.data import load

    cases = []
    for name, (file, date, sales, channels, controls) in FILES.items():
        for path in folder.rglob(file) if folder else []:
            data = load(path, date, sales, channels.split(","), controls.split(","))
            table = pd.concat([data.sales.rename("sales"), data.spend, data.controls], axis=1)
            table = table.rename_axis("date").reset_index()
            cases.append(Case(name, table, list(data.spend), list(data.controls)))
    return cases

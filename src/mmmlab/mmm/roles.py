"""Which column plays which part."""

import re
from dataclasses import dataclass
from typing import Any

from mmmlab.errors import InputError
from mmmlab.files import table, typed

MAX_CHANNELS = 40


@dataclass(frozen=True)
class Roles:
    sales: str
    channels: dict[str, str]  # each paid channel's name, and the column that sales respond to
    organic: list[str]
    controls: list[str]
    costs: dict[str, str]  # for some channels, the column of what was paid
    price_columns: dict[str, str]  # for others, the column of the price of a unit
    prices: dict[str, float]  # and for others, one price throughout
    value: str | None  # a column
    population: str | None

    @property
    def media(self) -> list[str]:
        """The columns of spend and exposure."""
        return [*self.channels.values(), *self.costs.values(), *self.organic]

    @property
    def used(self) -> list[str]:
        others = [self.value, self.population, *self.price_columns.values()]
        return [self.sales, *self.media, *self.controls, *filter(None, others)]


def _is_name(pattern: str, names: list[str]) -> bool:
    return pattern in names or not set(pattern) & set("*?[")


def per_channel(
    channels: list[str], given: dict | None, what: str, kind: str = "channel"
) -> list[tuple[str, list[str], Any]]:
    """Each key of a parameter that is set by channel or wildcard, its channels, and its value.

    The widest come first, so that a setting for fewer channels overrules one for more.
    """
    if not isinstance(given or {}, dict):
        raise InputError(f"{what} must be a mapping with {kind}s for keys.")
    found = [
        (str(pattern), table.match(channels, str(pattern), kind), value)
        for pattern, value in (given or {}).items()
    ]
    named = [matches[0] for pattern, matches, _ in found if _is_name(pattern, channels)]
    if len(set(named)) < len(named):
        raise InputError(f"{what} names '{max(named, key=named.count)}' twice. Merge the two.")
    return sorted(found, key=lambda entry: (_is_name(entry[0], channels), -len(entry[1])))


def _select(names: list[str], patterns: list[str], taken: list[str]) -> list[str]:
    """The columns for one role. A wildcard passes over those that already have a role."""
    chosen: list[str] = []
    for pattern in patterns:
        found = table.match(names, pattern)
        if set(found) <= set(taken):
            raise InputError(f"Column '{found[0]}' is given two roles.")
        chosen += [name for name in found if name not in taken + chosen]
    return chosen


def _twin(names: list[str], exposure: str, pattern: str, paired: str) -> str | None:
    """The column that `paired` names, once its * stands for what `pattern`'s does in `exposure`."""
    if _is_name(pattern, names):
        return table.match_one(names, paired)
    if pattern.count("*") != 1 or paired.count("*") != 1:
        raise InputError(f"`costs` pairs '{pattern}' with '{paired}'. Each needs exactly one *.")
    form = re.escape(table.key(pattern)).replace(r"\*", "(.*)")
    stem = re.fullmatch(form, table.key(exposure))
    wanted = table.key(table.key(paired).replace("*", stem[1] if stem else ""))
    return next((name for name in names if table.key(name) == wanted), None)


def _with_costs(
    names: list[str], listed: list[str], costs: dict | None, taken: list[str]
) -> tuple[dict[str, str], dict[str, str]]:
    """The channels and their costs. Either column of a pair may be listed, and gives its name."""
    channels, paid = {name: name for name in listed}, {}
    for pattern, found, paired in per_channel(names, costs, "`costs`", "column"):
        pairs = {x: _twin(names, x, pattern, str(paired)) for x in found if x not in taken}
        is_listed = bool({*pairs, *pairs.values()} & set(listed))
        for exposure, spend in pairs.items():
            if is_listed and exposure not in listed and spend not in listed:
                continue
            if spend in {None, exposure, *taken}:
                raise InputError(
                    f"`costs` finds no column of spend for '{exposure}'. If it costs nothing, "
                    "list it under `organic`."
                )
            name = str(spend) if spend in listed and exposure not in listed else exposure
            if name == exposure:
                channels.pop(str(spend), None)
            channels[name], paid[name] = exposure, str(spend)
    spends = list(paid.values())
    if len(set(spends)) < len(spends):
        raise InputError(f"`costs` gives '{max(spends, key=spends.count)}' to two channels.")
    return channels, paid


def resolve(
    names: list[str],
    pivoted: list[str],
    sales: str,
    channels: list[str],
    controls: list[str],
    organic: list[str],
    costs: dict | None,
    prices: dict | None,
    value: float | str | None,
    population: str | None,
) -> Roles:
    """`pivoted` are the columns that `pivot` made. All are channels, unless some are listed."""
    sales = table.match_one(names, sales)
    free = _select(names, organic, [sales])
    listed = _select(names, channels, [sales, *free])
    paid, cost_columns = _with_costs(names, listed, costs, [sales, *free])
    media = [*paid.values(), *cost_columns.values()]
    if not set(media) & set(pivoted):
        others = [name for pattern in controls for name in table.match(names, pattern)]
        paid |= {name: name for name in pivoted if name not in [sales, *free, *others]}
    if not paid:
        raise InputError("`channels` is empty. List the columns of spend, or give `pivot`.")
    if (count := len(paid) + len(free)) > MAX_CHANNELS:
        raise InputError(f"There are {count} channels; give from 1 to {MAX_CHANNELS}.")

    priced: dict[str, Any] = {}
    for pattern, matches, price in per_channel(list(paid), prices, "`prices`"):
        if both := [name for name in matches if name in cost_columns]:
            raise InputError(f"Channel '{both[0]}' has both `costs` and `prices`. Give it one.")
        if isinstance(price, str) and table.matches(names, price) and not typed.is_number(price):
            priced |= dict.fromkeys(matches, table.match_one(names, price))
        else:
            what = f"`prices`: {pattern}, unless it names a column,"
            priced |= dict.fromkeys(matches, typed.read(typed.Positive, price, what))
    is_column = isinstance(value, str) and not typed.is_number(value)
    return Roles(
        sales,
        paid,
        free,
        _select(names, controls, [sales, *free, *paid.values(), *cost_columns.values()]),
        cost_columns,
        {name: x for name, x in priced.items() if isinstance(x, str)},
        {name: x for name, x in priced.items() if not isinstance(x, str)},
        table.match_one(names, str(value)) if is_column else None,
        table.match_one(names, population) if population else None,
    )

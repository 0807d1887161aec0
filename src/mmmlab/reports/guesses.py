"""Roles for a file's columns, from their names. A role stays empty where a guess would be weak."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mmmlab.errors import InputError
from mmmlab.files import export, numbers, table
from mmmlab.files.export import Export
from mmmlab.mmm.controls import MAX_LEVELS


def _words(english: str, others: str = "") -> re.Pattern[str]:
    """Any of these whole words, in a name that `_spaced` has split. `others` match anywhere."""
    return re.compile(rf"(?<![a-z])(?:{english})s?(?![a-z])" + (f"|{others}" if others else ""))


MONEY = _words("revenue|turnover|gmv|umsatz|receita|ingreso", "売上高|売上金額")
SOLD = _words(
    "sale|revenue|turnover|gmv|conversion|order|purchase|booking|signup|install|units sold|umsatz"
    "|venta|vente|venda|receita|ingreso|kpi",
    "^y$|売上|销售额|매출",
)
PLAIN = _words("total|net|gross|weekly|daily|monthly|amount|value|usd|eur|gbp|jpy")
RIVAL = _words("competitors?|competition|comp|rival|category|market|industry", "competit|競合")
SURE_RIVAL = _words("rival", "competit|競合")
UNITS = _words("k|m|000|thousand|million|usd|eur|gbp|jpy|chf|cad|aud|inr|brl", "[$€£¥円]|千|万")
SCALE = re.compile("k|m|000s?|thousands?|millions?|千|万")
RATE = _words(
    "per|cpc|cpm|cpa|cpp|cpl|ctr|roas|roi|rate|ratio|share|avg|average|pct|frequency", "%|単価"
)
DERIVED = _words(
    "lag|lagged|log|adstock|forecast|target|budget|plan|planned|cum|cumulative|ytd"
    "|ly|last year|prior year"
)
TOTAL = _words("total|all|overall|sum|gesamt", "合計|総")
SPEND = _words(
    "spend|spent|spending|mdsp|investment|ausgaben|inversion", r"spend| s$|広告費|出稿金額"
)
COST = _words("cost|expense|kosten", "費")
NOT_MEDIA = _words(
    "good|cogs|shipping|freight|labou?r|unit|production|product|material|operating|fixed|consumer"
    "|customer|household|living|fuel|salary|rent|delivery|discount|promo|promotion|government|basket",
    "原価|人件費|消費",
)
MEDIA = _words(
    "[a-z]*tv|tvcm|television|radio|print|press|newspaper|magazine|ooh|outdoor|billboard|cinema"
    "|search|sem|ppc|social|display|video|online|digital|internet|banner|affiliate|influencer"
    "|podcast|audio|sms|mail|flyer|sponsorship|facebook|fb|meta|instagram|google|youtube|bing"
    "|tiktok|twitter|snapchat|pinterest|linkedin|amazon|wechat|channel|media|ad|advertising"
    "|marketing|programmatic|retargeting|outbrain|taboola|criteo|reddit|spotify|comparison",
    "テレビ|ラジオ|新聞|雑誌|検索|動画|広告",
)
EXPOSURE = _words(
    "impression|imp|mdip|click|grp|trp|rating|view|reach|send|sent|opens",
    " i$|clicks|impressions|表示|視聴率",
)
FREE = _words("organic|email|newsletter", "e mail|メール")
RESULT = _words(
    "visit|session|traffic|lead|interest|trend|query|volume|profit|margin|unsubscribe|bounce"
)
CONTROL = _words(
    "price|promo|promotion|discount|markdown|mrkdn|holiday|hldy|event|control|temperature|weather"
    "|rain|rainfall|distribution|cpi|cci|unemployment|inflation|index|covid|lockdown|black friday",
    "価格|値引|気温|休日|祝日",
)
CALENDAR = _words("year|yr|month|week|wk|day|dayofyear|quarter|qtr|period|prd|date|id|row|unnamed")
POPULATION = _words("population|pop|households", "人口")
CAMPAIGN = _words(
    "channel|platform|medium|media|source|network|publisher|campaign", "媒体|キャンペーン"
)
SAMPLED = 200


def _spaced(name: str) -> str:
    """Lower case, with a space for each break between words, as in "DisplayImpression"."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})", " ", name)
    return re.sub(r"[\s_.\-()\[\]/:]+", " ", table.key(parted)).strip()


@dataclass
class Guess:
    parameters: dict[str, Any] = field(default_factory=dict)
    kinds: dict[str, str] = field(default_factory=dict)  # what each column holds
    roles: dict[str, str] = field(default_factory=dict)  # each column's role, or why it has none
    doubts: list[str] = field(default_factory=list)  # what the user has to settle
    likely: list[str] = field(default_factory=list)  # channels, where there may be more


def _is_counter(rows: table.Table, name: str) -> bool:
    values = [numbers.readings(x).get(".", np.nan) for x in rows.cells[name].iloc[:SAMPLED]]
    return bool((abs(np.diff(values)) == 1).mean() > 0.9 and len(set(values)) > 2)


def _is_flag(rows: table.Table, name: str) -> bool:
    return rows.cells[name].nunique() <= 2


def _nature(rows: table.Table, name: str) -> str:
    """What a numeric column is, as far as its name and its values show. The first match wins."""
    words = _spaced(name)
    is_paid, is_media = SPEND.search(words) or COST.search(words), MEDIA.search(words)
    is_sold = SOLD.search(words) and not _is_flag(rows, name)
    is_outcome = is_sold or RESULT.search(words) or EXPOSURE.search(words)
    is_one_channel = MEDIA.search(re.sub("media|marketing|advertising|ads?|広告", "", words))
    tests = [
        ("a counter", _is_counter(rows, name)),
        ("population", POPULATION.fullmatch(words)),
        ("derived", DERIVED.search(words)),
        ("control", RIVAL.search(words)),
        ("control", CONTROL.search(words) and not (is_paid or is_outcome)),
        ("a rate", RATE.search(words)),
        ("not advertising", is_paid and NOT_MEDIA.search(words)),
        ("a total", is_paid and TOTAL.search(words) and not is_one_channel),
        ("spend", SPEND.search(words) or (is_paid and (is_media or FREE.search(words)))),
        ("a cost", is_paid),
        ("a result", is_sold and CONTROL.search(words)),
        ("sales", is_sold),
        ("a result", FREE.search(words) and (RESULT.search(words) or "search" in words)),
        ("organic", FREE.search(words)),
        ("exposure", EXPOSURE.search(words)),
        ("a result", RESULT.search(words)),
        ("media", is_media),
        ("the calendar", CALENDAR.search(words)),
        ("a flag", _is_flag(rows, name)),
    ]
    return next((nature for nature, holds in tests if holds), "unknown")


def _sales(candidates: list[str]) -> str | None:
    """The one column that is plainly sales. Among a few of those, the one in money."""
    bare = [x for x in candidates if not PLAIN.sub("", SOLD.sub("", _spaced(x))).strip()]
    in_money = [name for name in bare if MONEY.search(_spaced(name))]
    only = candidates if not MEDIA.search(_spaced(" ".join(candidates))) else []
    return next((each[0] for each in (only, bare, in_money) if len(each) == 1), None)


def _unsure(natures: dict[str, str], channels: list[str]) -> list[str]:
    """Columns that were set aside or taken for controls, though their names suggest a channel."""
    known = {word for name in channels for word in MEDIA.findall(_spaced(name))} - {"ad", "ads"}
    found = []
    for name, nature in natures.items():
        words = _spaced(name)
        if nature in {"derived", "control", "a rate", "not advertising"}:
            media = set(MEDIA.findall(words))
            is_spend = bool(re.search("spend(ing)?$", words)) and not media & known
            if (is_spend or (media and not media & known)) and not SURE_RIVAL.search(words):
                found.append(name)
    return found


def _units(name: str) -> set[str]:
    return set(UNITS.findall(_spaced(name)))


def _is_one_unit(names: list[str]) -> bool:
    """False if only some are in thousands, or if they name different currencies."""
    units = [_units(name) for name in names]
    scales = {frozenset(x for x in each if SCALE.fullmatch(x)) for each in units}
    return len(scales) == 1 and len({frozenset(each) for each in units if each}) <= 1


def _stem(name: str) -> str:
    words = re.sub(r" [sip]$", "", _spaced(name))
    for marks in SPEND, COST, EXPOSURE, PLAIN:
        words = marks.sub("", words)
    return words.replace(" ", "")


def _channels(natures: dict[str, str], found: Guess) -> tuple[list[str], list[str]]:
    """Paid and organic channels. None are paid if any other column might be a channel too."""

    def having(*wanted: str) -> list[str]:
        return [name for name, nature in natures.items() if nature in wanted]

    spend, bare = having("spend"), having("media")
    stems = [_stem(name) for name in spend + bare]
    alone = [x for x in having("exposure", "organic") if _stem(x) not in stems]
    free = [name for name in alone if natures[name] == "organic"]
    unpriced = [name for name in alone if name not in free]
    doubtful = unpriced + having("a cost") + _unsure(natures, spend or bare)
    doubtful += [name for name in spend if list(map(_stem, spend)).count(_stem(name)) > 1]
    if spend:
        doubtful += [name for name in bare if stems.count(_stem(name)) == 1]
    else:  # only their names mark these channels, so any column could be one more
        unmarked = [
            x for x in free if not EXPOSURE.search(_spaced(x)) and "organic" not in _spaced(x)
        ]
        doubtful += having("unknown") + unmarked
    if len({frozenset(_units(name)) for name in spend} - {frozenset()}) > 1:
        found.doubts.append("The channels seem to be in different units. Give `prices`.")
        doubtful += spend
    if doubtful or not (spend or bare):
        likely = f" These look like channels: {', '.join(spend or bare)}." if spend or bare else ""
        maybe = f" These may be channels: {', '.join(doubtful)}." if doubtful else ""
        units = " One that is not in money needs `prices` or `costs`." if unpriced else ""
        found.doubts.append(f"Choose `channels`.{likely}{maybe}{units}")
        found.likely = spend or bare
        return [], [name for name in free if name not in doubtful]
    return spend or bare, free


def _layout(file: Export, natures: dict[str, str], found: Guess) -> None:
    """Regions, or a long export, where several rows share a date."""
    apart = file.telling_apart()
    spend = [name for name in file.names if natures.get(name) == "spend"]
    regions = [name for name in apart if export.REGION.search(_spaced(name))]
    names = [name for name in apart if CAMPAIGN.search(_spaced(name))]
    if len(regions) == 1:
        found.parameters["region"] = regions[0]
    if len(spend) == 1 and names and "pivot" not in found.parameters:
        fewest = min(names, key=lambda name: file.rows.cells[name].nunique())
        found.parameters["pivot"] = {"names": fewest, "values": spend[0]}
        found.roles |= {fewest: "the channels' names", spend[0]: "the channels' spend"}
    elif others := [name for name in apart if name != found.parameters.get("region")]:
        found.doubts.append(
            f"Rows of one date differ in '{others[0]}'. Give it as `sum_over`, as `region`, or as "
            "the `names` of `pivot`."
        )


def _value(file: Export, sales: str, natures: dict[str, str]) -> float | str | None:
    has_sign = any(map(numbers.has_currency, file.rows.cells[sales].iloc[:SAMPLED]))
    if (
        has_sign
        or MONEY.search(_spaced(sales))
        or re.search(r"(?i)\b(usd|eur|gbp|jpy)\b|[$€£¥円]", _spaced(sales))
    ):
        return 1
    unit = _spaced(sales).removesuffix("s")
    worth = [
        x for x in natures if re.fullmatch(f"(revenue|value) per {re.escape(unit)}", _spaced(x))
    ]
    return worth[0] if worth else None


def _read(raws: list[table.Table], date_format: str | None, found: Guess) -> list[Export]:
    files = []
    for raw in raws:
        found.kinds |= {name: raw.kind(name) for name in raw.names}
        found.roles[raw.date_column()] = "date"
        try:
            files.append(export.of("", raw, None, date_format))
        except InputError as error:
            found.doubts.append(str(error))
    found.parameters["date"] = raws[0].date_column()
    return files


def guess(raws: list[table.Table], date_format: str | None = None) -> Guess:
    found = Guess()
    files = _read(raws, date_format, found)
    holder = {name: file for file in files for name in file.names if file.names.count(name) == 1}
    natures = {x: _nature(file.rows, x) for x, file in holder.items() if found.kinds[x] == "number"}
    for file in files:
        _layout(file, natures, found)

    long = [x for x in files if "the channels' spend" in map(found.roles.get, x.names)]
    rest = {x: nature for x, nature in natures.items() if not any(holder[x] is y for y in long)}
    # Beside another file, an export's sales are only those that the platform claims.
    candidates = [name for name, nature in (rest or natures).items() if nature == "sales"]
    if (sales := _sales(candidates)) is None:
        hint = f" It may be one of: {', '.join(candidates)}." if candidates else ""
        found.doubts.append(f"Choose `sales`.{hint}")
    channels: list[str] = []
    free = [name for name, nature in rest.items() if nature == "organic"]
    if not long or {"spend", "media", "exposure", "a cost"} & set(rest.values()):
        channels, free = _channels(rest, found)
        if not channels:  # or it would run on the long export's channels alone
            found.parameters.pop("pivot", None)
    controls = [name for name, nature in natures.items() if nature == "control"]
    controls += [
        name
        for name, file in holder.items()
        if found.kinds[name] == "text"
        and CONTROL.search(_spaced(name))
        and file.rows.cells[name].nunique() <= MAX_LEVELS
    ]
    chosen: dict[str, Any] = {
        "sales": sales,
        "channels": channels,
        "organic": free,
        "controls": controls,
    }
    if "region" in found.parameters:
        chosen["population"] = next((x for x in natures if natures[x] == "population"), None)
    spend = channels or [x for x, role in found.roles.items() if role == "the channels' spend"]
    if sales and _is_one_unit([sales, *spend]):
        chosen["value"] = _value(holder[sales], sales, natures)
    found.parameters |= chosen

    for role in ["sales", "channels", "organic", "controls", "value", "region", "population"]:
        found.roles |= dict.fromkeys(map(str, np.ravel(found.parameters.get(role, []))), role)
    why = {"unknown": "", "exposure": " (exposure)", "sales": " (another outcome)"}
    for name in found.kinds:
        nature = natures.get(name, "unknown")
        found.roles.setdefault(name, "unused" + why.get(nature, f" ({nature})"))
    return found

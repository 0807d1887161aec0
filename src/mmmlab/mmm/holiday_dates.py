"""The dates of a country's public holidays, and of the moving days that shift its sales."""

import datetime as dt
import re
from collections import defaultdict

from dateutil import easter
from dateutil.relativedelta import SU, TH, relativedelta

from mmmlab.errors import InputError, unknown

RAMADAN_DAYS = 30
# Easter is no public holiday in these countries, but people shop and travel for it.
UNOFFICIAL_EASTER = {"US", "MX"}
# Days that fall in different months in different years, so that monthly data can see them.
BETWEEN_MONTHS = {"Easter Sunday", "Ramadan"}

type Dates = dict[str, list[dt.date]]


def place(country: str) -> tuple[str, str | None]:
    """The codes of the country and of its part, from a text such as "de-by" or "Japan"."""
    import holidays

    name, _, part = country.strip().replace("_", "-").partition("-")
    try:
        known = holidays.country_holidays(
            name.upper() if len(name) <= 3 else name.title().replace(" ", "")
        )
    except NotImplementedError:
        raise InputError(
            f"`country` '{country}' is not known. Give an ISO code such as US, JP or DE-BY."
        ) from None
    if not part:
        return known.country, None
    for each in [*known.subdivisions, *known.subdivisions_aliases]:
        if each.casefold() == part.casefold():
            return known.country, each
    raise unknown(f"part of {known.country} called", part, known.subdivisions)


def public(country: str, years: range, observed: bool = False) -> Dates:
    """Each public holiday's own days. `observed` adds the days off that stand in for them."""
    import holidays

    found = holidays.country_holidays(*place(country), years, observed=observed, language="en_US")
    named = defaultdict(list)
    for day in sorted(found):
        for name in found.get_list(day):
            named[re.sub(r" \(.*\)$", "", name)].append(day)
    return dict(named)


def _easter(code: str, official: Dates, years: range) -> list[dt.date]:
    """Easter Sundays, Western or Orthodox, if the country has a holiday that moves with them."""
    for church in easter.EASTER_WESTERN, easter.EASTER_ORTHODOX:
        sundays = [easter.easter(year, church) for year in years]
        for days in official.values():
            distances = {min(abs(day - sunday).days for day in days) for sunday in sundays}
            if code in UNOFFICIAL_EASTER or distances in ({0}, {1}, {2}):
                return sundays
    return []


def _ramadan(official: Dates) -> list[dt.date]:
    """The month of fasting before each Eid al-Fitr."""
    feast = {day for name, days in official.items() if "Fitr" in name for day in days}
    month = dt.timedelta(RAMADAN_DAYS)
    starts = [day for day in sorted(feast) if not any(day - month < x < day for x in feast)]
    return [start - dt.timedelta(back) for start in starts for back in range(RAMADAN_DAYS, 0, -1)]


def moving(country: str, official: Dates, years: range) -> Dates:
    """Days that shift sales without being public holidays."""
    code = place(country)[0]
    thanksgivings = [dt.date(year, 11, 1) + relativedelta(weekday=TH(4)) for year in years]
    found = {
        "Easter Sunday": _easter(code, official, years),
        "Ramadan": _ramadan(official),
        "Black Friday": [day + dt.timedelta(1) for day in thanksgivings],
        "Cyber Monday": [day + dt.timedelta(4) for day in thanksgivings],
    }
    if code in {"GB", "IE"}:
        found["Mothering Sunday"] = [easter.easter(year) - dt.timedelta(weeks=3) for year in years]
    if code in {"US", "CA", "AU", "NZ"}:
        mays = [dt.date(year, 5, 1) for year in years]
        found["Mother's Day"] = [day + relativedelta(weekday=SU(2)) for day in mays]
    return {name: days for name, days in found.items() if days}


def special(country: str, years: range, frequency: str) -> Dates:
    """All the days that get an effect, each once. Monthly data get one count of the holidays."""
    official = public(country, years)
    extra = moving(country, official, years)
    if frequency == "month":
        official = {"Holidays": [day for days in official.values() for day in days]}
        extra = {name: days for name, days in extra.items() if name in BETWEEN_MONTHS}
    return {name: sorted(set(days)) for name, days in (official | extra).items()}

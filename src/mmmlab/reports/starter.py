"""For a file whose columns have no roles yet: what it holds, and parameters to start from."""

import json
import re

import pandas as pd

from mmmlab.files.table import Table

_SALES = re.compile(r"sales|revenue|conversions|orders|^y$|売上", re.IGNORECASE)
_SPEND = re.compile(
    r"spend|cost|mdsp|_S$|^(tv|radio|print|press|search|social|ooh)$|広告|費", re.IGNORECASE
)


def columns(table: Table) -> pd.DataFrame:
    """Names and kinds alone: a report is handed on, and cells may be private."""
    kinds = [table.kind(name) for name in table.names]
    return pd.DataFrame({"holds": kinds}, pd.Index(table.names, name="column"))


def parameters(table: Table, path: str) -> str:
    """YAML whose roles are guesses from the columns' names."""

    def quoted(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)

    date = table.date_column()
    numeric = [name for name in table.names if name != date and table.kind(name) == "number"]
    sales = min(filter(_SALES.search, numeric), key=len, default=next(iter(numeric), ""))
    channels = [name for name in numeric if name != sales and _SPEND.search(name)]
    others = [name for name in table.names if name not in {date, sales, *channels}]
    channel = quoted(channels[0] if channels else "tv")
    return f"""\
# The roles are guesses from the columns' names. Check them, then run
# `mmmlab run fit_your_data` with this file after -f, and a folder after --out.
data: {quoted(path)}
date: {quoted(date)}
sales: {quoted(sales)}
channels: {quoted(channels)}
controls: []  # other causes of sales, from: {quoted(others)}
# value: 1            # money per unit of sales (1 if they are money), or a column that holds it
# country: "US"       # adds public holidays
# holdout: 13         # last periods to test the forecast on; 0 skips the test
# prices:             # money per unit, for channels in ratings or impressions
#   {channel}: 120
# priors:             # 90% ranges
#   {channel}:
#     roi: [1, 4]
#     half_life: [1, 6]          # weeks
#     peak: [0.5, 3]             # weeks until the largest effect; without it, decay is geometric
#     saturation: [1000, 20000]  # spend per period that gives half the largest effect
#     shape: [1.2, 3]            # makes the response S-shaped
# lift_tests:
#   - channel: {channel}
#     start: 2024-03-04
#     end: 2024-03-31
#     lift: 52000     # sales that the channel's spend in those dates caused
#     sd: 15000       # the standard error of that
"""

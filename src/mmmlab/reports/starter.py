"""For a file whose columns have no roles yet: what it holds, and parameters to start from."""

import json
import textwrap
from pathlib import Path
from typing import Any

import pandas as pd

from mmmlab.files import table
from mmmlab.reports.guesses import Guess

ALWAYS_SHOWN = {"data", "date", "sales", "channels", "controls"}
OPTIONS = """\
# value: 1            # money per unit of sales (1 if they are money), or a column that holds it
# country: "US"       # adds public holidays
# frequency: week     # adds daily data up
# blanks: zero        # a blank in spend means none
# exclude: [2020-03-16..2020-05-31]  # sales that are not fitted
# organic: [emails]   # media that cost nothing
# costs: {tv_grp: tv_spend}  # sales respond to the first, and the second is what it cost
# prices: {tv_grp: 120}      # or one price for each unit
# priors:             # 90% ranges
#   tv:
#     roi: [1, 4]
#     half_life: [1, 6]          # weeks
#   price: {sign: negative}      # for a control
# lift_tests:
#   - channel: tv
#     start: 2024-03-04
#     end: 2024-03-31
#     lift: 52000     # sales that the channel's spend in those dates caused
#     sd: 15000       # the standard error of that
"""


def names(files: list) -> str | list[str]:
    """What to write for `data`."""
    given = [str(x) if isinstance(x, str | Path) else "your_file.csv" for x in files]
    return given if len(given) > 1 else given[0]


def folder(data: Any) -> str | None:
    """Where JupyterLab saves the results for the user's own data."""
    if data is None:
        return None
    first = table.sources(data)[0]
    return f"results/{Path(first).stem if isinstance(first, str | Path) else 'table'}"


def shown(path: Path) -> str:
    """A path in quotation marks, from the current folder where it lies within that."""
    here = Path.cwd()
    return f'"{(path.relative_to(here) if path.is_relative_to(here) else path).as_posix()}"'


def columns(found: Guess) -> pd.DataFrame:
    """Names, kinds and roles alone: a report is handed on, and cells may be private."""
    kinds = pd.DataFrame({"holds": found.kinds}).rename_axis("column")
    return kinds.assign(role=[found.roles[name] for name in kinds.index])


def _given(found: Guess, settings: dict[str, Any]) -> dict[str, Any]:
    """The guesses, after the `settings` that the user has already made."""
    chosen = {name: x for name, x in settings.items() if x not in (None, [])}
    merged = chosen | {name: x for name, x in found.parameters.items() if name not in chosen}
    return {name: x for name, x in merged.items() if x or name in ALWAYS_SHOWN}


def _comments(lines: list[str]) -> list[str]:
    return [
        f"# {part}" for line in lines for part in textwrap.wrap(line, 98, subsequent_indent="  ")
    ]


def _notes(found: Guess) -> list[str]:
    unused = [name for name, role in found.roles.items() if role.startswith("unused")]
    notes = [f"NOT READY. {doubt}" for doubt in found.doubts]
    if found.likely:
        notes.append(f"To start from: {json.dumps(found.likely, ensure_ascii=False)}")
    return _comments([*notes, f"Unused columns: {', '.join(unused)}"] if unused else notes)


def as_yaml(found: Guess, settings: dict[str, Any]) -> str:
    given = _given(found, settings)
    opening = (
        "The roles are guesses from the columns' names. Check them, then run "
        "`mmmlab run fit_your_data` with this file after -f, and a folder after --out."
    )
    lines = [f"{name}: {json.dumps(x, ensure_ascii=False)}" for name, x in given.items()]
    options = [x for x in OPTIONS.splitlines() if x[2:].partition(":")[0] not in given]
    return "\n".join([*_comments([opening]), *lines, *_notes(found), *options]) + "\n"


def as_python(found: Guess, settings: dict[str, Any]) -> str:
    """Lines for the end of the notebook's parameters."""
    given = _given(found, settings)
    lines = [
        f"{name} = {x!r}" for name, x in given.items() if name not in settings or not settings[name]
    ]
    return "\n".join([*lines, *_notes(found)])

"""Put the measured tables into docs/benchmarks.md, each between its pair of markers."""

import platform
import re
from importlib.metadata import version
from pathlib import Path

import cmdstanpy
import pandas as pd
import psutil

from benchmarks import peers
from mmmlab import paths
from mmmlab.files import writing
from mmmlab.stan import compiler

PAGE = Path(__file__).parents[1] / "docs/benchmarks.md"


def result_file(part: str) -> Path:
    """The notebooks quote the posts' timings, so those travel with the package."""
    return paths.MEASURED / "timings.csv" if part == "posts" else peers.WORK / f"{part}.csv"


def _machine() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    compiler.cmdstan()
    pinned = sorted({pin.replace("==", " ") for _, pins, _ in peers.PEERS.values() for pin in pins})
    return (
        f"{named[1] if named else platform.processor()}, {psutil.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}. Python "
        f"{platform.python_version()}, mmmlab {version('mmmlab')}, CmdStan "
        f"{'.'.join(map(str, cmdstanpy.cmdstan_version()))}, {', '.join(pinned)}."
    )


def _markdown(path: Path) -> str:
    table = pd.read_csv(path, dtype=str).fillna("")
    rows = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def write() -> None:
    def fill(block: re.Match) -> str:
        part = block[1]
        if part != "machine" and not result_file(part).exists():
            return block[0]
        content = _machine() if part == "machine" else _markdown(result_file(part))
        return f"<!-- {part} -->\n\n{content}\n\n<!-- end -->"

    text = PAGE.read_text(encoding="utf-8")
    writing.write_text(
        PAGE, re.sub(r"<!-- (\w+) -->\n.*?<!-- end -->", fill, text, flags=re.DOTALL)
    )

"""A sweep's folder: `sweep.json`, a file in `runs/` for each finished run, and `results.csv`."""

import contextlib
import hashlib
import io
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import pandas as pd

from mmmlab.errors import InputError
from mmmlab.files import writing

FORMAT = 1
LOCK = ".mmmlab-sweep.lock"  # taking a lock empties its file, so the name is plainly ours
RUN_KEYS = {"seed", "point", "grid", "status", "message", "estimates"}
MOST_NAMED = 10  # damaged files in one message


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _mapping(path: Path) -> dict[str, Any]:
    """The JSON object in a file; empty if it holds anything else."""
    try:
        found = json.loads(path.read_bytes())
    except (ValueError, IsADirectoryError, FileNotFoundError):
        return {}
    return found if isinstance(found, dict) else {}


def _require_own_table(out: Path) -> None:
    """`sweep.json` holds the checksums of the tables that the sweep wrote."""
    table, written = out / "results.csv", _mapping(out / "sweep.json").get("written", [])
    if os.path.lexists(table) and not (table.is_file() and digest(table.read_bytes()) in written):
        raise InputError(
            f"'{table}' is not as this sweep wrote it, so it was not replaced. Move it away and "
            "repeat the command. No finished run is lost."
        )


def _require_usable(out: Path, identity: dict[str, Any]) -> None:
    if out.exists() and not out.is_dir():
        raise InputError(f"'{out}' is a file. --out is a folder.")
    if not os.path.lexists(out / "sweep.json"):
        for name in "results.csv", "runs", "results.json":
            if os.path.lexists(out / name):
                raise InputError(f"'{out / name}' is not from a sweep. Choose another --out.")
        return
    earlier = _mapping(out / "sweep.json")
    if not set(identity) <= set(earlier):
        raise InputError(
            f"'{out / 'sweep.json'}' is damaged, or is not from mmmlab. Choose another --out."
        )
    if changed := [part for part in identity if identity[part] != earlier[part]]:
        raise InputError(
            f"'{out}' holds a sweep with other {' and '.join(changed)}. Choose another --out."
        )
    _require_own_table(out)


@contextlib.contextmanager
def claim(out: Path, identity: dict[str, Any]) -> Iterator[None]:
    """Tie the folder to one experiment, so that no other's results can join it, and lock it."""
    identity = {"format": FORMAT} | identity
    _require_usable(out, identity)  # before the lock, so that a refusal leaves no trace
    out.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(filelock.FileLock(out / LOCK, timeout=0))
        except filelock.Timeout:
            raise InputError(f"Another sweep is running in '{out}'.") from None
        _require_usable(out, identity)
        if not (out / "sweep.json").exists():
            writing.write_json(out / "sweep.json", identity)
        yield


def _name(run: dict[str, Any]) -> str:
    return f"{run['point']}-{run['seed']}.json"


def add(out: Path, run: dict[str, Any]) -> None:
    writing.write_json(out / "runs" / _name(run), run)


def _runs(out: Path) -> list[dict[str, Any]]:
    """Every recorded run, in order. Files with other names are not ours, and are passed over."""
    files = [x for x in (out / "runs").glob("*") if re.fullmatch(r"\d+-\d+\.json", x.name)]
    runs = {file.name: _mapping(file) for file in sorted(files)}
    damaged = [name for name, run in runs.items() if not set(run) >= RUN_KEYS or _name(run) != name]
    if damaged:
        named = ", ".join(damaged[:MOST_NAMED])
        raise InputError(
            f"Damaged runs in '{out / 'runs'}' ({len(damaged)}): {named}. "
            "Delete them and repeat the sweep, which runs them again."
        )
    return sorted(runs.values(), key=lambda run: (run["point"], run["seed"]))


def finished(out: Path) -> set[tuple[int, int]]:
    """The grid point and seed of each run that need not be run again."""
    return {(run["point"], run["seed"]) for run in _runs(out) if not run.get("lost")}


def collect(out: str | Path) -> pd.DataFrame:
    """Every finished run in a sweep's folder, as the table in `results.csv`."""
    tables = []
    for run in _runs(Path(out)):
        text = io.StringIO(run["estimates"] or 'parameter\n""\n')
        try:
            rows = pd.read_csv(text, float_precision="round_trip")
        except ValueError as error:
            file = Path(out, "runs", _name(run))
            raise InputError(f"The estimates in '{file}' are not a table: {error}") from None
        grid = {
            k: json.dumps(x) if isinstance(x, list | dict) else x for k, x in run["grid"].items()
        }
        labels = {"seed": run["seed"], **grid, "status": run["status"], "message": run["message"]}
        tables.append(pd.concat([pd.DataFrame(labels, rows.index), rows], axis=1))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def publish(out: Path, results: pd.DataFrame) -> None:
    """Write `results.csv`, unless someone else has changed it."""
    if results.empty:
        return
    _require_own_table(out)
    table = out / "results.csv"
    with writing.replacing(table) as partial:
        writing.write_csv(partial, results)
        # Both checksums are kept, as a kill at this moment could leave either table in place.
        written = [digest(x.read_bytes()) for x in (table, partial) if x.exists()]
        writing.write_json(out / "sweep.json", _mapping(out / "sweep.json") | {"written": written})

"""Write files whole or not at all."""

import contextlib
import json
import uuid
from collections.abc import Iterator
from pathlib import Path

import pandas as pd


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that takes the place of `path` only once it is fully written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str, encoding: str = "utf-8") -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding=encoding, newline="\n")


def as_json(value: object) -> str:
    return json.dumps(value, indent=1, ensure_ascii=False) + "\n"


def write_json(path: Path, value: object) -> None:
    write_text(path, as_json(value))


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """A table that a spreadsheet opens with its text intact and nothing run as a formula."""
    table = table.reset_index(drop=not any(table.index.names))
    for name in table.select_dtypes(["object", "str"]):
        table[name] = table[name].map(_as_text)
    text = table.rename(columns=_as_text).to_csv(
        index=False, lineterminator="\n", date_format="%Y-%m-%d"
    )
    write_text(path, text, "utf-8" if text.isascii() else "utf-8-sig")

"""Check parameter values against the annotations in a notebook's parameters cell."""

import ast
import datetime
import math
import os
import re
import types
import typing
from numbers import Real
from typing import Any

import yaml

from mmmlab.errors import InputError, unknown

_WORDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    list: "a list",
    dict: "a mapping such as {name: value}",
}


def declared(cell: str) -> dict[str, Any]:
    """Each parameter's type: its annotation, or else the type of its default."""
    namespace: dict[str, Any] = {}
    exec(cell, namespace)
    hints = {name: Any if x is None else type(x) for name, x in namespace.items() if name[0] != "_"}
    for node in ast.parse(cell).body:
        if isinstance(node, ast.AnnAssign):
            hints[ast.unparse(node.target)] = eval(ast.unparse(node.annotation), namespace)
    return hints


def _kinds(hint: Any) -> tuple:
    return typing.get_args(hint) if isinstance(hint, types.UnionType) else (hint,)


def _describe(hint: Any) -> str:
    if item := typing.get_args(hint):
        return f"a list in which each item is {_describe(item[0])}"
    return _WORDS.get(hint, str(hint))


def read_yaml(text: str | bytes, what: str = "A value") -> Any:
    try:
        return yaml.safe_load(text)
    except (yaml.YAMLError, ValueError) as error:  # a ValueError is an impossible date
        raise InputError(f"{what} is not valid YAML: {error}") from None


def _plain(value: Any) -> Any:
    """A nested value as papermill can write it: dates as text, NumPy numbers as Python's."""
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if value is None or isinstance(value, bool):
        return value
    return float(value) if isinstance(value, Real) else str(value)


def _items(text: str, nested: bool) -> list:
    """A list typed with commas, with or without brackets around it."""
    if nested:
        return read_yaml(text if text.startswith("[") else f"[{text}]")
    if wrapped := re.fullmatch(r"\[([^]]*|['\"].*)\]|\(([^)]*)\)", text):
        text = wrapped[1] or wrapped[2] or ""
    parts = re.findall(r"""\s*(?:"([^"]*)"|'([^']*)'|([^,]+))""", text)
    return [item for part in parts if (item := "".join(part).strip())]


def _as(kind: Any, value: Any) -> Any:
    """`value` as one type. Raises ValueError where that would change its meaning."""
    text = value.strip() if isinstance(value, str) else None
    plain = isinstance(value, Real) and not isinstance(value, bool)
    base = typing.get_origin(kind) or kind
    if kind is bool and str(value).lower() in {"true", "false"}:
        return str(value).lower() == "true"
    if kind in (int, float) and (plain or text):
        number = float(value)
        if math.isfinite(number) and (kind is float or number.is_integer()):
            return kind(number)
    if kind is str and (isinstance(value, str | os.PathLike | datetime.date) or plain):
        return str(value)
    if base is dict and isinstance(found := read_yaml(text) if text else value, dict):
        return _plain(found)
    if base is list:
        (item,) = typing.get_args(kind) or (Any,)
        if text is not None:
            value = _items(text, nested=item is dict or item is Any)
        items = value if isinstance(value, list | tuple) else [value]
        return [_as(item, each) for each in items]
    if base not in _WORDS:
        return value
    raise ValueError


def convert(name: str, value: Any, hint: Any) -> Any:
    """A value as typed on a command line, in YAML or in Python, as the declared type."""
    kinds = _kinds(hint)
    if hasattr(value, "columns") and str in kinds:  # a DataFrame stands for a file
        return value
    absent = value is None or (isinstance(value, str) and value in {"None", "null"})
    if absent and (type(None) in kinds or hint is Any):
        return None
    allowed = [kind for kind in kinds if kind is not type(None)]
    for kind in allowed:
        try:
            converted = _as(kind, value)
        except InputError:
            raise
        except ValueError:
            continue
        if name == "seed" and isinstance(converted, int) and not 0 <= converted < 2**31:
            raise InputError(f"`seed` must be from 0 to {2**31 - 1}, not {converted}.")
        return converted
    wanted = " or ".join(map(_describe, allowed))
    quote = " YAML reads NO, yes, on and off as true or false unless they are quoted."
    raise InputError(f"`{name}` must be {wanted}, not {value!r}.{quote * isinstance(value, bool)}")


def check(given: dict[str, Any], hints: dict[str, Any]) -> dict[str, Any]:
    for name in given:
        if name not in hints:
            raise unknown("parameter", name, hints)
    return {name: convert(name, value, hints[name]) for name, value in given.items()}

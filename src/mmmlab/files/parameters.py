"""A notebook's parameters: read them from YAML, and give each the type that it declares."""

import ast
import datetime
import functools
import os
import re
import types
import typing
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Annotated, Any

import pydantic
from pydantic import BeforeValidator
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.constructor import DuplicateKeyError, SafeConstructor

from mmmlab.errors import InputError, unknown
from mmmlab.files import typed

MAX_SEED = 2**31 - 1  # Stan's
MAX_VALUES = 100_000  # in one parameter; YAML's aliases can make a short text enormous
_WORDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    list: "a list",
    dict: "a mapping such as {name: value}",
}


class _Constructor(SafeConstructor):
    """YAML 1.2, less the numbers that it would read otherwise than their writer meant."""

    def checked_float(self, node: Any) -> float:
        typed.refuse_dotted(node.value)
        return self.construct_yaml_float(node)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        for key, value in node.value:
            if value.value == "" and re.fullmatch(r"\d+(\.\d+)?%?", str(key.value)):
                raise InputError(
                    f"a comma before {key.value} splits a number in two. Inside braces, write "
                    "500000 and not 500,000, and 1.5 and not 1,5."
                )
        return super().construct_mapping(node, deep)


_Constructor.add_constructor("tag:yaml.org,2002:float", _Constructor.checked_float)
_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def read_yaml(text: str | bytes, what: str) -> Any:
    reader = YAML(typ="safe", pure=True)
    reader.Constructor = _Constructor
    try:
        return reader.load(text)
    except InputError as error:
        raise InputError(f"{what}: {error}") from None
    except DuplicateKeyError as error:
        key = str(error.problem).partition(" with value")[0].removeprefix("found duplicate key ")
        line = error.problem_mark.line + 1
        raise InputError(f"{what}, line {line}: {key} is given twice. Merge the two.") from None
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{what} is not valid YAML: {error}") from None


def annotations(cells: Iterable[str], namespace: dict[str, Any]) -> dict[str, Any]:
    """The names that some cells annotate, and their types.

    They are read from the source, since a notebook keeps no annotations from Python 3.14 on.
    """
    return {
        node.target.id: eval(ast.unparse(node.annotation), namespace)
        for cell in cells
        for node in statements(cell)
        if isinstance(node, ast.AnnAssign)
        and isinstance(node.target, ast.Name)
        and node.target.id in namespace
    }


def statements(cell: str) -> list[ast.stmt]:
    try:
        return ast.parse(cell).body
    except SyntaxError:  # such a cell never ran
        return []


def declared(cell: str) -> dict[str, Any]:
    """Each parameter's type: its annotation, or else the type of its default."""
    namespace: dict[str, Any] = {}
    exec(cell, namespace)
    hints = {name: Any if x is None else type(x) for name, x in namespace.items() if name[0] != "_"}
    return hints | annotations([cell], namespace)


def _plain(whole: Any) -> Any:
    """A nested value as papermill can write it: dates as text, NumPy numbers as Python's."""
    count = 0

    def plain(value: Any) -> Any:
        nonlocal count
        if (count := count + 1) > MAX_VALUES:
            raise RecursionError
        if isinstance(value, dict):
            return {str(key): plain(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [plain(each) for each in value]
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, Real):
            return int(value) if isinstance(value, Integral) else float(value)
        return str(value)

    try:
        return plain(whole)
    except RecursionError:
        raise InputError(f"It is past the limit of {MAX_VALUES:,} values.") from None


def _text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | os.PathLike | datetime.date | Real):
        raise ValueError
    return str(value)


def _mapping(value: Any) -> Any:
    return _plain(read_yaml(value, "Its text") if isinstance(value, str) else value)


def items(value: Any, nested: bool) -> Any:
    """A list, or one typed with commas, with or without brackets around it."""
    if not isinstance(value, str):
        return typed.as_list(value.tolist() if hasattr(value, "tolist") else value)
    text = value.strip()
    if nested:
        return _plain(read_yaml(text if text.startswith("[") else f"[{text}]", "Its text"))
    if wrapped := re.fullmatch(r"\[([^]]*|['\"].*)\]|\(([^)]*)\)", text):
        text = wrapped[1] or wrapped[2] or ""
    parts = re.findall(r"""\s*(?:"([^"]*)"|'([^']*)'|([^,]+))""", text)
    return [item for part in parts if (item := "".join(part).strip())]


@functools.cache
def _strict(kind: Any) -> Any:
    """The type that pydantic checks for a declared one. Types that we do not know pass as given."""
    base = typing.get_origin(kind) or kind
    if base is list:
        (item,) = typing.get_args(kind) or (Any,)
        split = functools.partial(items, nested=item in (dict, Any))
        return Annotated[types.GenericAlias(list, _strict(item)), BeforeValidator(split)]
    return {
        bool: bool,
        int: Annotated[int, BeforeValidator(lambda x: typed.read(typed.Number, x, "It"))],
        float: typed.Number,
        str: Annotated[str, BeforeValidator(_text)],
        dict: Annotated[dict, BeforeValidator(_mapping)],
    }.get(base, Any)


def _describe(kind: Any) -> str:
    if typing.get_origin(kind) is list:
        return f"a list in which each item is {_describe(typing.get_args(kind)[0])}"
    return _WORDS.get(typing.get_origin(kind) or kind, str(kind))


def has_frames(value: Any) -> bool:
    return any(hasattr(each, "columns") for each in (value if isinstance(value, list) else [value]))


def convert(name: str, value: Any, hint: Any) -> Any:
    """A value as typed on a command line, in YAML or in Python, as the declared type."""
    is_union = typing.get_origin(hint) in (types.UnionType, typing.Union)
    kinds = typing.get_args(hint) if is_union else (hint,)
    if has_frames(value) and str in kinds:  # a DataFrame stands for a file
        return value
    absent = value is None or (isinstance(value, str) and value in {"None", "null"})
    if absent and (type(None) in kinds or hint is Any):
        return None
    allowed = [kind for kind in kinds if kind is not type(None)]
    for kind in allowed:
        try:
            converted = typed.adapter(_strict(kind)).validate_python(value)
        except pydantic.ValidationError as refusal:
            cause = refusal.errors()[0].get("ctx", {}).get("error")
            if isinstance(cause, InputError) and kind is not int:
                raise InputError(f"`{name}`: {str(cause).removeprefix('Its text: ')}") from None
            continue
        if name == "seed" and isinstance(converted, int) and not 0 <= converted <= MAX_SEED:
            raise InputError(f"`seed` must be from 0 to {MAX_SEED}, not {converted}.")
        return converted
    raise InputError(f"`{name}` must be {' or '.join(map(_describe, allowed))}, not {value!r}.")


def check(given: dict[str, Any], hints: dict[str, Any]) -> dict[str, Any]:
    for name in given:
        if name not in hints:
            raise unknown("parameter", name, hints)
    return {name: convert(name, value, hints[name]) for name, value in given.items()}

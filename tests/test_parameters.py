"""What a user types is read as they meant it, or refused by name."""

import numpy as np
import pytest

from mmmlab import notebook
from mmmlab.errors import InputError
from mmmlab.files.parameters import convert, read_yaml


@pytest.mark.parametrize(
    ("typed", "hint", "expected"),
    [
        ("false", bool | None, False),
        ("None", int | None, None),
        (np.int64(7), int, 7),
        ("1e3", int, 1000),
        ("[1,2]", list[float], [1.0, 2.0]),
        ("(0.5, 0.8)", list[float], [0.5, 0.8]),
        ("a b, c*", list[str], ["a b", "c*"]),
        ('["a, b", "c [x]"]', list[str], ["a, b", "c [x]"]),
        ("[TV] a,b [EUR]", list[str], ["[TV] a", "b [EUR]"]),
        ("{tv: {committed: {2025-03-03: 5}}}", dict, {"tv": {"committed": {"2025-03-03": 5}}}),
        ("2024", str | None, "2024"),
        ("1e6", float | str, 1e6),
        ("price", float | str, "price"),
        ("1.125", float, 1.125),
        ("{ooh: 30, tvcm: 15}", list[float] | dict, {"ooh": 30, "tvcm": 15}),
        ("{tv: {blackout: [2025-01-06]}}", dict, {"tv": {"blackout": ["2025-01-06"]}}),
        ("{on: {max: 0500000}, NO: 1:30}", dict, {"on": {"max": 500000}, "NO": "1:30"}),
        ("{a: 1}, {a: 2}", list[dict], [{"a": 1}, {"a": 2}]),
    ],
)
def test_typed_values_take_the_declared_type(typed, hint, expected):
    assert convert("x", typed, hint) == expected


@pytest.mark.parametrize(
    ("typed", "hint", "message"),
    [
        ("1.5", int, "must be a whole number"),
        (True, int, "must be a whole number"),
        ("nan", float, "must be a number"),
        ("1e999", float, "must be a number"),
        ("-", float, "must be a number"),
        (False, str, "must be text"),
        ("a", dict, "must be a mapping"),
        ("500.000", float, "could be 500 or 500000"),
        ("1.000", int, "must be a whole number"),
        ("{tv: {max: 1.500}}", dict, "could be 1.5 or 1500"),
        ("{tv: {max: 500,000}}", dict, "comma before 000"),
        ("{tv: {max: 1,000,000}}", dict, "comma before 000"),
        ("{tv: {max: 1}, tv: {min: 1}}", dict, '"tv" is given twice'),
        ("&a {x: *a}", dict, "past the limit"),
    ],
)
def test_other_values_are_refused_by_name(typed, hint, message):
    with pytest.raises(InputError, match=f"`x`.*{message}"):
        convert("x", typed, hint)


def test_a_key_twice_in_a_file_names_its_line():
    with pytest.raises(InputError, match='my.yaml, line 3: "controls" is given twice'):
        read_yaml(b"controls: [a]\nsales: y\ncontrols: [b]\n", "my.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_of_parameters_as_editors_save_it(encoding):
    assert read_yaml("sales: 売上\r\ncountry: NO\r\n".encode(encoding), "") == {
        "sales": "売上",
        "country": "NO",
    }


def test_a_notebook_needs_no_stored_annotations():
    """From Python 3.14 on, it has none."""
    namespace = {"In": ["seed: int = 1", "not python!", "# Parameters\nseed = '7'"], "seed": "7"}
    notebook.start(namespace)
    assert namespace["seed"] == 7

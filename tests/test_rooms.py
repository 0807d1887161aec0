"""The package's rooms import each other only as docs/map.md says."""

import ast

import pytest

from mmmlab import paths

DRAWING = {"matplotlib", "seaborn", "mmmlab.plot", "mmmlab.notebook", "mmmlab.reports"}
MODEL = {"mmmlab.mmm", "mmmlab.planning"}
FORBIDDEN = {
    "stan": DRAWING | MODEL | {"mmmlab.running"},
    "files": DRAWING | MODEL | {"mmmlab.running", "mmmlab.stan"},
    "mmm": DRAWING | {"mmmlab.planning", "mmmlab.running"},
    "planning": DRAWING | {"mmmlab.running"},
    "reports": {"mmmlab.running"},
    "running": DRAWING | MODEL,
    ".": {"mmmlab.running", "mmmlab.reports", "mmmlab.planning"},
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("room", FORBIDDEN)
def test_a_room_keeps_to_its_job(room):
    modules = [path for path in (paths.PACKAGE / room).glob("*.py") if path.stem != "cli"]
    found = [
        (path.name, name)
        for path in modules
        for name in imports(path)
        if any(f"{name}.".startswith(f"{other}.") for other in FORBIDDEN[room])
    ]
    assert modules and found == []

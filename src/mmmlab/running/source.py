"""Find a notebook and read its source."""

from pathlib import Path
from typing import Any

import jupytext
from nbformat import NotebookNode

from mmmlab import paths
from mmmlab.errors import InputError, unknown
from mmmlab.files import parameters
from mmmlab.files.page import tags


def name(path: Path) -> str:
    number, _, rest = path.stem.partition("_")
    return rest if number.isdigit() and rest else path.stem


def find(wanted: str) -> Path:
    """One of our notebooks by name, or the user's own by its path."""
    ours = {name(path): path for path in sorted(paths.NOTEBOOKS.glob("*.py"))}
    if Path(wanted).suffix in {".py", ".ipynb"} and Path(wanted).is_file():
        return Path(wanted)
    if wanted not in ours:
        raise unknown("notebook", wanted, ours)
    return ours[wanted]


def read(path: Path) -> NotebookNode:
    """The notebook without outputs, and with the same cell ids on every reading."""
    notebook = jupytext.read(path)
    notebook.nbformat_minor = 5
    notebook.metadata = {
        "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}
    }
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
        cell.metadata = {"tags": sorted(tags(cell))} if tags(cell) else {}
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
    return notebook


def check(notebook: NotebookNode, given: dict[str, Any]) -> dict[str, Any]:
    """The given parameters, converted to the types that the notebook declares."""
    if "out" in given:
        raise InputError("Give the output folder with --out.")
    cell = "\n".join(cell.source for cell in notebook.cells if "parameters" in tags(cell))
    return parameters.check(given, parameters.declared(cell))

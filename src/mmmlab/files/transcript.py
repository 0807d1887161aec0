"""What a notebook has shown so far, so that it can write its own report with no command."""

import difflib
from pathlib import Path
from typing import Any

import nbformat
from IPython import get_ipython

SAME_CELL = 0.6  # how alike an edited cell has to be to the one that it is taken for

_shown: dict[
    str, tuple[int, list[dict]]
] = {}  # by a cell's text: when it last ran, and its outputs


def _keep(message: dict[str, Any]) -> dict[str, Any]:
    shell = get_ipython()
    if shell and message["msg_type"] == "display_data":
        cell, count = shell.user_ns["In"][-1].strip(), len(shell.user_ns["In"])
        if _shown.get(cell, (0, []))[0] != count:
            _shown.pop(cell, None)  # so that the latest version of a cell comes last
            _shown[cell] = count, []
        _shown[cell][1].append(message["content"])
    return message


def begin() -> bool:
    """Start afresh. False where there is no kernel to listen to."""
    _shown.clear()
    publisher: Any = getattr(get_ipython(), "display_pub", None)
    if not hasattr(publisher, "register_hook"):
        return False
    publisher.unregister_hook(_keep)
    publisher.register_hook(_keep)
    return True


def report(source: Path, title: str) -> str:
    """The page of the notebook in `source`, with what its cells have shown in this kernel."""
    import jupytext  # these two are slow to import

    from mmmlab.files import page

    notebook = jupytext.read(source)
    cells = {x.source.strip(): x for x in notebook.cells if x.cell_type == "code"}
    for text, (_, contents) in _shown.items():
        for match in (
            [text] if text in cells else difflib.get_close_matches(text, cells, 1, SAME_CELL)
        ):
            cells[match].outputs = [
                nbformat.v4.new_output("display_data", x["data"], metadata=x["metadata"])
                for x in contents
            ]
    return page.render(notebook, title)

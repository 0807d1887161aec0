"""Execute a notebook through papermill, on a kernel that is already running."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode
from papermill.clientwrap import PapermillNotebookClient
from papermill.engines import NotebookExecutionManager
from papermill.iorw import load_notebook_node
from papermill.parameterize import parameterize_notebook

from mmmlab.running.kernel import QUIET, Kernel

logging.getLogger("blib2to3").setLevel(logging.ERROR)
logging.getLogger("papermill").setLevel(logging.ERROR)


@dataclass(frozen=True)
class Outcome:
    notebook: NotebookNode  # executed, with no timestamps or paths added
    error: str | None  # the class of the exception that stopped it
    message: str


def execute(
    kernel: Kernel,
    notebook: NotebookNode,
    values: dict[str, Any],
    out: Path,
    on_cell: Callable[..., None] | None = None,
) -> Outcome:
    """Run a notebook in an empty namespace, with its files going to `out`."""
    path = Path(kernel.folder.name, "notebook.ipynb")
    nbformat.write(notebook, path)
    notebook = load_notebook_node(str(path))
    if values:
        notebook = parameterize_notebook(notebook, values, kernel_name="python3", language="python")
    progress = NotebookExecutionManager(notebook, progress_bar=False, autosave_cell_every=0)
    progress.notebook_start()
    runner = PapermillNotebookClient(
        progress, km=kernel.manager, log=QUIET, record_timing=False, on_cell_start=on_cell
    )
    runner.kc = kernel.client
    kernel.reset(out)
    runner.execute()
    notebook.metadata.pop("papermill")
    failure = NotebookNode(ename=None, evalue="")
    for cell in notebook.cells:
        cell.metadata.pop("papermill", None)
        if not cell.metadata.get("tags"):
            cell.metadata.pop("tags", None)
        failure = next((x for x in cell.get("outputs", []) if x.output_type == "error"), failure)
    return Outcome(notebook, failure.ename, failure.evalue)

"""Execute notebooks through papermill on a kernel that can be used many times."""

import logging
import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbformat import NotebookNode
from papermill.clientwrap import PapermillNotebookClient
from papermill.engines import NotebookExecutionManager
from papermill.iorw import load_notebook_node
from papermill.parameterize import parameterize_notebook

QUIET = logging.getLogger("mmmlab.kernel")
QUIET.setLevel(logging.CRITICAL)
logging.getLogger("blib2to3").setLevel(logging.ERROR)
logging.getLogger("papermill").setLevel(logging.ERROR)


@dataclass(frozen=True)
class Outcome:
    notebook: NotebookNode  # executed, with no timestamps or paths added
    error: str | None  # the class of the exception that stopped it
    message: str


class Kernel:
    """This interpreter's own kernel, whatever kernelspecs the user has installed."""

    def __init__(self) -> None:
        self.folder = tempfile.TemporaryDirectory()
        # Parallel kernels race for TCP ports, so use socket files where there are any.
        sockets = {"transport": "ipc", "ip": str(Path(self.folder.name, "k"))}
        self.manager = AsyncKernelManager(
            kernel_name="python3",
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
            connection_file=str(Path(self.folder.name, "kernel.json")),
            log=QUIET,
            **(sockets if os.name == "posix" else {}),
        )
        options = ["--HistoryManager.enabled=False", "--log-level=ERROR"]
        run_sync(self.manager.start_kernel)(extra_arguments=options)
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.allow_stdin = False
        run_sync(self.client.wait_for_ready)(timeout=120)

    def close(self) -> None:
        self.client.stop_channels()
        run_sync(self.manager.shutdown_kernel)(now=True)
        self.folder.cleanup()

    def execute(
        self,
        notebook: NotebookNode,
        values: dict[str, Any],
        out: Path,
        on_cell: Callable[..., None] | None = None,
    ) -> Outcome:
        """Run a notebook in an empty namespace, with its files going to `out`."""
        clear = f"__import__('os').environ['MMMLAB_OUT'] = {str(out)!r}\n%reset -f"
        run_sync(self.client.execute_interactive)(
            clear, silent=True, timeout=60, output_hook=lambda _: None
        )
        path = Path(self.folder.name, "notebook.ipynb")
        nbformat.write(notebook, path)
        notebook = load_notebook_node(str(path))
        if values:
            notebook = parameterize_notebook(
                notebook, values, kernel_name="python3", language="python"
            )
        progress = NotebookExecutionManager(notebook, progress_bar=False, autosave_cell_every=0)
        progress.notebook_start()
        runner = PapermillNotebookClient(
            progress, km=self.manager, log=QUIET, record_timing=False, on_cell_start=on_cell
        )
        runner.kc = self.client
        runner.execute()
        notebook.metadata.pop("papermill")
        failure = NotebookNode(ename=None, evalue="")
        for cell in notebook.cells:
            cell.metadata.pop("papermill", None)
            if not cell.metadata.get("tags"):
                cell.metadata.pop("tags", None)
            failure = next(
                (x for x in cell.get("outputs", []) if x.output_type == "error"), failure
            )
        return Outcome(notebook, failure.ename, failure.evalue)

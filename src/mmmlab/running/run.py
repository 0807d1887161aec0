"""`mmmlab run`: execute one notebook and publish its results in a folder."""

import contextlib
import pickle
import re
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode
from tqdm import tqdm

from mmmlab import errors
from mmmlab.files import output, page, parameters, writing
from mmmlab.running import source
from mmmlab.running.execute import Outcome, execute
from mmmlab.running.kernel import Kernel


@contextlib.contextmanager
def _progress(name: str, cells: int) -> Iterator[Callable[..., None]]:
    """A bar that names the current section, and whose clock runs during a long cell."""
    form = "{desc}: {percentage:3.0f}%|{bar:20}| {elapsed}{postfix}"
    live, done = sys.stderr.isatty(), threading.Event()
    with tqdm(total=cells, desc=name, bar_format=form, mininterval=0.1 if live else 10) as bar:

        def tick() -> None:
            while not done.wait(1 if live else 10):
                bar.refresh()

        def on_cell(cell: NotebookNode, cell_index: int) -> None:
            headings = re.findall(r"^#+ (.*)", cell.source, re.MULTILINE)
            if cell.cell_type == "markdown" and headings:
                bar.set_postfix_str(headings[-1][:40], refresh=False)
            bar.update(min(cell_index + 1, cells) - bar.n)

        threading.Thread(target=tick, daemon=True).start()
        try:
            yield on_cell
        finally:
            done.set()


def _send_frames(notebook: NotebookNode, values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Have the notebook load each DataFrame from beside its output. Returns the other values."""
    frames = {name: value for name, value in values.items() if parameters.has_frames(value)}
    if frames:
        lines = ["import os", "import pandas"]
        for name, frame in frames.items():
            (folder / name).write_bytes(pickle.dumps(frame))
            lines.append(f'{name} = pandas.read_pickle(os.environ["MMMLAB_OUT"] + "/../{name}")')
        place = max(i for i, x in enumerate(notebook.cells) if "parameters" in source.tags(x))
        notebook.cells.insert(place + 1, nbformat.v4.new_code_cell("\n".join(lines), id="frames"))
    return {name: value for name, value in values.items() if name not in frames}


def _raised(outcome: Outcome, kind: type[Exception]) -> bool:
    """Whether the notebook stopped on one of our errors of this kind. A kernel sends only names."""
    return outcome.error in [each.__name__ for each in [kind, *kind.__subclasses__()]]


def _write_report(outcome: Outcome, name: str, staging: Path) -> None:
    warning = None
    if _raised(outcome, errors.NotConverged):
        warning = f"Not converged: no answer. {outcome.message}"
        writing.write_json(staging / output.RESULTS, output.results(staging) | {"converged": False})
    nbformat.write(outcome.notebook, staging / f"{name}.ipynb")
    html = page.render(outcome.notebook, name.replace("_", " "), warning)
    writing.write_text(staging / output.REPORT, html)


def run(wanted: str, out: str | Path, given: dict[str, Any] | None = None) -> dict[str, Any]:
    """Run a notebook and return its `results.json`. Nothing in `out` changes until it ends."""
    with contextlib.closing(Kernel()) as kernel:
        return run_on(kernel, wanted, out, given or {})


def run_on(kernel: Kernel, wanted: str, out: str | Path, given: dict[str, Any]) -> dict[str, Any]:
    path = source.find(wanted)
    name, notebook = source.name(path), source.read(path)
    values = source.check(notebook, given)
    files = output.Output(Path(out), name, expected=(output.REPORT, f"{name}.ipynb"))
    with files.scratch:
        values = _send_frames(notebook, values, files.staging.parent)
        with _progress(name, len(notebook.cells)) as on_cell:
            outcome = execute(kernel, notebook, values, files.staging, on_cell)
        if _raised(outcome, errors.InputError):
            raise errors.InputError(outcome.message)
        _write_report(outcome, name, files.staging)
        unconverged = _raised(outcome, errors.NotConverged)
        crashed = outcome.error not in {None, "SystemExit"} and not unconverged
        folder, notices = files.publish(outcome.error is None, crashed)
    target = Path(out, folder.relative_to(files.out))
    if unconverged:
        raise errors.NotConverged(f"{outcome.message} See {target / output.REPORT}.")
    if crashed:
        raise RuntimeError(f"{outcome.error}: {outcome.message} See {target / name}.ipynb.")
    return output.results(folder) | {"report": str(target / output.REPORT), "notices": notices}

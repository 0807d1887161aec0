"""`mmmlab run`: execute one notebook and publish its results in a folder."""

import contextlib
import json
import re
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import filelock
import nbformat
from nbformat import NotebookNode
from tqdm import tqdm

from mmmlab.errors import InputError, NotConverged
from mmmlab.running import page, source
from mmmlab.running.execute import Outcome, execute
from mmmlab.running.kernel import Kernel

STARTER = "starter.yaml"  # the user edits it, so it is never replaced or removed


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
            if cell.cell_type == "markdown" and (heading := re.match(r"#+ (.*)", cell.source)):
                bar.set_postfix_str(heading[1][:40], refresh=False)
            bar.update(min(cell_index + 1, cells) - bar.n)

        threading.Thread(target=tick, daemon=True).start()
        try:
            yield on_cell
        finally:
            done.set()


def _results(folder: Path) -> dict[str, Any]:
    path = folder / "results.json"
    try:
        return dict(json.loads(path.read_text(encoding="utf-8"))) if path.exists() else {}
    except (ValueError, TypeError):
        raise InputError(f"'{path}' is not an mmmlab result. Choose another --out.") from None


def _publish(staging: Path, out: Path) -> None:
    """Move a finished run into place, and remove what only the run before it wrote."""
    files = _results(staging)["files"]
    stale = set(_results(out).get("files", [])) - {*files, STARTER}
    for file in [*files, "results.json"]:
        if file == STARTER and (out / file).exists():
            continue
        (out / file).parent.mkdir(parents=True, exist_ok=True)
        (staging / file).replace(out / file)
    for file in stale:
        if out.resolve() in (out / file).resolve().parents:
            (out / file).unlink(missing_ok=True)


def _write(outcome: Outcome, name: str, staging: Path) -> dict[str, Any]:
    warning = (
        f"Not converged: no answer. {outcome.message}" if outcome.error == "NotConverged" else None
    )
    nbformat.write(outcome.notebook, staging / f"{name}.ipynb")
    html = page.render(outcome.notebook, name.replace("_", " "), warning)
    (staging / "report.html").write_text(html, encoding="utf-8")
    results = _results(staging) | ({"converged": False} if warning else {})
    written = [x.relative_to(staging).as_posix() for x in staging.rglob("*") if x.is_file()]
    files = sorted(set(written) - {"results.json"})
    results |= {"notebook": name, "answer": outcome.error is None, "files": files}
    (staging / "results.json").write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8")
    return results


def run(wanted: str, out: str | Path, given: dict[str, Any] | None = None) -> dict[str, Any]:
    """Run a notebook and return its `results.json`. Nothing in `out` changes until it ends."""
    with contextlib.closing(Kernel()) as kernel:
        return run_on(kernel, wanted, out, given or {})


def run_on(kernel: Kernel, wanted: str, out: str | Path, given: dict[str, Any]) -> dict[str, Any]:
    path, out = source.find(wanted), Path(out)
    name, notebook = source.name(path), source.read(path)
    values = source.check(notebook, given)
    if (earlier := _results(out)) and earlier.get("notebook", name) != name:
        raise InputError(f"'{out}' holds results of {earlier['notebook']}. Choose another --out.")
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".running-", dir=out) as folder:
        staging = Path(folder).resolve()
        with _progress(name, len(notebook.cells)) as on_cell:
            outcome = execute(kernel, notebook, values, staging, on_cell)
        if outcome.error == "InputError":
            raise InputError(outcome.message)
        results = _write(outcome, name, staging)
        # A run that gives no answer never takes the place of one that did.
        crashed = outcome.error not in {None, "NotConverged", "SystemExit"}
        aside = crashed or (outcome.error and earlier and earlier.get("answer", True))
        target = out / "no_answer" if aside else out
        with filelock.FileLock(out / ".lock"):
            _publish(staging, target)
    if outcome.error == "NotConverged":
        raise NotConverged(f"{outcome.message} See {target / 'report.html'}.")
    if crashed:
        raise RuntimeError(f"{outcome.error}: {outcome.message} See {target / name}.ipynb.")
    return results | {"report": str(target / "report.html")}

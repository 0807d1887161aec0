"""One seed of a sweep, as a message that any worker can run with no shared disk."""

import atexit
import functools
import hashlib
import tempfile
import threading
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import nbformat
from nbclient.exceptions import DeadKernelError

from mmmlab import paths
from mmmlab.errors import InputError
from mmmlab.running.execute import Outcome, execute
from mmmlab.running.kernel import Kernel

# A kernel's sockets belong to one thread's event loop, and lose messages on any other.
_kernels: dict[threading.Thread, Kernel] = {}


@atexit.register
def close_kernels() -> None:
    while _kernels:
        _kernels.popitem()[1].close()


def fingerprint() -> str:
    """A hash of everything outside the notebook that its numbers depend on."""
    digest = hashlib.sha256()
    for folder, pattern in [(paths.PACKAGE, "*.py"), (paths.STAN, "*.stan"), (paths.DATA, "*.csv")]:
        for path in sorted(folder.rglob(pattern)):
            if not {paths.NOTEBOOKS, paths.MEASURED} & set(path.parents):
                digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    for library in ["numpy", "scipy", "pandas", "cmdstanpy"]:
        digest.update(version(library).encode())
    return digest.hexdigest()


@functools.cache
def _code_at_first_use() -> str:
    """Kernels keep what they have imported, so this is the code that they run."""
    return fingerprint()


@dataclass(frozen=True)
class Task:
    notebook: str  # as JSON
    values: dict[str, Any]
    files: dict[str, bytes]  # the contents of the parameters that name a file
    code: str  # the fingerprint of the sender's mmmlab


def lost(cause: str) -> dict[str, Any]:
    """The result of a run whose process died. The machine may be to blame, so it is run again."""
    message = f"{cause} Repeat the command to try this run again."
    return {"status": "failed", "message": message, "estimates": "", "lost": True}


def _contents(file: str) -> bytes | None:
    try:
        return Path(file).read_bytes()
    except OSError:
        return None


def flat(values: dict[str, Any]) -> dict[str, Any]:
    """The values, with each of several files of data under a name such as "data/0"."""
    several = values["data"] if isinstance(values.get("data"), list) else []
    return values | {f"data/{place}": file for place, file in enumerate(several)}


def _missing(task: Task) -> list[str]:
    """The file parameters that do not name the same contents here as where the sweep began."""
    values = flat(task.values)
    return [name for name, sent in task.files.items() if _contents(values[name]) != sent]


def _result(outcome: Outcome, out: Path) -> dict[str, Any]:
    tables = [out / "estimates.csv", out / "unconverged_estimates.csv"]
    estimates = next((x.read_text(encoding="utf-8-sig") for x in tables if x.exists()), "")
    if outcome.error == "NotConverged":
        return {"status": "unconverged", "message": outcome.message, "estimates": estimates}
    if outcome.error or not estimates:
        cause = f"{outcome.error}: {outcome.message}" if outcome.error else "No estimates.csv."
        return {"status": "failed", "message": cause, "estimates": ""}
    return {"status": "ok", "message": "", "estimates": estimates}


def perform(task: Task, tries: int = 2) -> dict[str, Any]:
    """The task's status, its message, and the text of its `estimates.csv`."""
    if not task.code == _code_at_first_use() == fingerprint():
        raise InputError(
            "A worker runs other mmmlab code or library versions than this sweep began with. "
            "Install the same everywhere, and restart the workers after any change."
        )
    thread = threading.current_thread()
    if thread not in _kernels:
        _kernels[thread] = Kernel()
    with tempfile.TemporaryDirectory() as folder:
        out, values, missing = Path(folder, "out"), flat(task.values), _missing(task)
        out.mkdir()
        for name in missing:
            copy = Path(folder, "inputs", name, Path(values[name]).name)
            copy.parent.mkdir(parents=True)
            copy.write_bytes(task.files[name])
            values[name] = str(copy)
        if several := [values.pop(name) for name in list(values) if name.startswith("data/")]:
            values["data"] = several
        try:
            outcome = execute(_kernels[thread], nbformat.reads(task.notebook, 4), values, out)
        except (DeadKernelError, TimeoutError):
            _kernels.pop(thread).close()
            return perform(task, tries - 1) if tries > 1 else lost("The kernel died twice.")
        if set(_missing(task)) - set(missing):  # a file changed while the notebook could read it
            return perform(task, tries - 1) if tries > 1 else lost("An input file kept changing.")
        return _result(outcome, out)

"""Build a notebook's .ipynb and figures from its .py, without ever overwriting an edit."""

import hashlib
import os
import shutil
import sys
from pathlib import Path

import nbformat

from mmmlab.files import writing
from mmmlab.running import run, source


def digest(path: Path) -> str:
    """A hash of a notebook's cells, the same for a .py and an .ipynb that are in step."""
    cells = [
        (x.cell_type, x.source.strip(), sorted(source.tags(x))) for x in source.read(path).cells
    ]
    return hashlib.sha256(repr(cells).encode()).hexdigest()[:16]


def built_from(notebook: Path) -> str | None:
    """The digest of the source whose outputs the .ipynb holds."""
    return nbformat.read(notebook, 4).metadata.get("built_from")


def protect(script: Path) -> None:
    """Stop if the .ipynb holds cells that are neither the last build's nor the .py's."""
    notebook = script.with_suffix(".ipynb")
    if notebook.exists() and digest(notebook) not in {built_from(notebook), digest(script)}:
        sys.exit(
            f"{notebook} has edits that {script} lacks, so it was left alone.\n"
            f"  To keep them: .conda/bin/jupytext --to py:percent {notebook}\n"
            f"  To drop them: rm {notebook}"
        )


def build(script: Path) -> None:
    protect(script)
    name, notebook, before = source.name(script), script.with_suffix(".ipynb"), digest(script)
    out = Path("build/runs", name)
    run.run(str(script), out)
    if digest(script) != before:
        sys.exit(f"{script} was saved during the build. Run make again.")
    protect(script)
    executed = nbformat.read(out / f"{name}.ipynb", 4)
    executed.metadata = {"kernelspec": executed.metadata.kernelspec, "built_from": before}
    executed.metadata["language_info"] = {"name": "python", "pygments_lexer": "ipython3"}
    writing.write_text(notebook, nbformat.writes(executed) + "\n")
    # JupyterLab will not open a pair whose .ipynb is the newer file.
    os.utime(notebook, ns=(script.stat().st_atime_ns, script.stat().st_mtime_ns))
    built, committed = Path("build/figures", name), Path("figures", name)
    for earlier in built.glob("*.png"):  # any other file in figures/ is not ours to remove
        (committed / earlier.name).unlink(missing_ok=True)
    shutil.rmtree(built, ignore_errors=True)
    if (out / "figures").exists():
        for folder in built, committed:
            shutil.copytree(out / "figures", folder, dirs_exist_ok=True)


if __name__ == "__main__":
    build(Path(sys.argv[1]))

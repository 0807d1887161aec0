"""`make teach`: student copies of the notebooks, with the solutions taken out."""

import re
import sys
from pathlib import Path

import nbformat

from mmmlab import paths
from mmmlab.files import writing
from mmmlab.running import source
from tools.pairs import built_from, digest


def student_copy(script: Path) -> nbformat.NotebookNode:
    notebook = source.read(script)
    for cell in notebook.cells:
        if "solution" in source.tags(cell):
            cell.source, cell.metadata = "# Your answer", {}
        if "parameters" in source.tags(cell):  # the published fit takes too long for a class
            cell.source = cell.source.replace(
                "published: bool | None = None", "published: bool | None = False"
            )
        if cell.cell_type == "markdown":  # the manual is not handed out with the copies
            cell.source = re.sub(r"\[([^]]+)\]\(\.\./docs/[^)]+\)", r"\1", cell.source)
    return notebook


def _untouched(path: Path) -> bool:
    """Whether a copy is still just as it was handed out."""
    try:
        ran = any(cell.get("outputs") for cell in nbformat.read(path, 4).cells)
        return not ran and digest(path) == built_from(path)
    except (ValueError, nbformat.ValidationError):
        return False


def main(folder: Path) -> None:
    for script in sorted(paths.NOTEBOOKS.glob("*.py")):
        path = folder / script.with_suffix(".ipynb").name
        if path.exists() and not _untouched(path):
            print(f"Kept {path}, which has been worked on.")
            continue
        copy = student_copy(script)
        writing.write_text(path, nbformat.writes(copy))
        copy.metadata["built_from"] = digest(path)
        writing.write_text(path, nbformat.writes(copy))
    print(f"Student copies are in {folder}.")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "build/teach"))

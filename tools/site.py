"""Build the site from the executed notebooks, docs/ and the README. It needs no network."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import nbformat

from mmmlab.running.source import tags

ROOT = Path(__file__).parents[1]
MANUAL = [
    "install",
    "notebooks",
    "data",
    "model",
    "planning",
    "sweeps",
    "benchmarks",
    "api",
    "teaching",
    "glossary",
    "map",
]


def _page(path: Path) -> nbformat.NotebookNode:
    """A notebook with its solutions folded, its figures described, and a download link."""
    notebook = nbformat.read(path, 4)
    notebook.cells[0].source += f"\n\n{{download}}`Download this notebook </downloads/{path.name}>`"
    is_report = any("guide" in tags(cell) for cell in notebook.cells)
    for cell in notebook.cells:
        if cell.cell_type != "code":
            continue
        settings = {}
        if "solution" in tags(cell):
            cell.metadata["tags"] = ["hide-cell"]
            settings |= {
                "code_prompt_show": "Show the solution",
                "code_prompt_hide": "Hide the solution",
            }
        elif is_report:
            cell.metadata["tags"] = ["hide-input"]
        cell.outputs = [x for x in cell.outputs if x.get("data", {}).get("text/html") != ""]
        for output in cell.outputs:
            if "image/png" in output.get("data", {}):
                settings["image"] = {"alt": output.metadata["image/png"]["alt"]}
        cell.metadata["mystnb"] = settings
    return notebook


def _contents(caption: str, pages: list[str]) -> str:
    return "\n".join(["", "```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```", ""])


def _stage(folder: Path) -> None:
    for name in ["docs", "figures"]:
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "CHANGELOG.md", folder)
    mathjax = Path(sys.prefix, "lib/mathjax/es5/tex-svg-full.js")
    shutil.copy(mathjax, folder / "docs/_static")
    for name in ["notebooks", "downloads"]:
        (folder / name).mkdir()
    notebooks = sorted((ROOT / "notebooks").glob("*.ipynb"))
    for path in notebooks:
        nbformat.write(_page(path), folder / "notebooks" / path.name)
        shutil.copy(path, folder / "downloads")
    front = (ROOT / "README.md").read_text(encoding="utf-8")
    front = re.sub(r"\[([^]]+)\]\((src/|LICENSE|CITATION)[^)]*\)", r"\1", front)  # not on the site
    front += _contents("Notebooks", [f"notebooks/{path.stem}" for path in notebooks])
    front += _contents("Manual", [*(f"docs/{name}" for name in MANUAL), "CHANGELOG"])
    (folder / "index.md").write_text(front, encoding="utf-8")


def build(site: Path) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        staged, built = Path(temporary, "source"), Path(temporary, "html")
        _stage(staged)
        options = ["-q", "-W", "-c", staged / "docs", "-d", Path(temporary, "cache")]
        subprocess.run([sys.executable, "-m", "sphinx", *options, staged, built], check=True)
        shutil.rmtree(site, ignore_errors=True)
        shutil.copytree(built, site, copy_function=shutil.copy)


if __name__ == "__main__":
    build(ROOT / "build/site")

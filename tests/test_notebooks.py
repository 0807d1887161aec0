"""The committed notebooks, the build that protects them, and the student copies."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import jupytext
import nbformat
import pytest

from mmmlab import paths
from mmmlab.files import parameters
from mmmlab.running import source
from tools import pairs, teach

ROOT = Path(__file__).parents[1]
SCRIPTS = sorted(paths.NOTEBOOKS.glob("*.py"))
every_notebook = pytest.mark.parametrize("path", SCRIPTS, ids=source.name)


@every_notebook
def test_the_pair_is_in_step(path):
    notebook = path.with_suffix(".ipynb")
    assert pairs.digest(path) == pairs.digest(notebook) == pairs.built_from(notebook), "run make"


@every_notebook
def test_it_reads_well(path):
    text = path.with_suffix(".ipynb").read_text("utf-8")
    outputs = [x for cell in nbformat.reads(text, 4).cells for x in cell.get("outputs", [])]
    assert len(text) < 1.5e6 and not re.search(r"/(tmp|home|root|Users)/\w+/", text)
    assert {output.output_type for output in outputs} == {"display_data"}
    images = [x.metadata["image/png"]["alt"] for x in outputs if "image/png" in x.data]
    assert all(images) and len(images) == len(
        list((ROOT / "figures" / source.name(path)).glob("*.png"))
    )


@every_notebook
def test_its_parameters_are_in_the_manual(path):
    (cell,) = [x for x in source.read(path).cells if "parameters" in source.tags(x)]
    manual = (ROOT / "docs/notebooks.md").read_text("utf-8")
    assert [name for name in parameters.declared(cell.source) if f"`{name}`" not in manual] == []


@every_notebook
def test_a_lesson_has_its_parts(path):
    text = path.read_text("utf-8")
    if '"guide"' not in text:
        assert all(part in text for part in ["**You will learn**", "**You need**", "**It takes**"])
        assert text.count('tags=["solution"]') >= 3


def test_the_build_never_overwrites_an_edit(tmp_path, script, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = script("print(1)")
    notebook = path.with_suffix(".ipynb")
    pairs.build(path)
    first = notebook.read_bytes()
    pairs.build(path)
    assert notebook.read_bytes() == first

    pairs.build(script("print(2)"))  # an edit to the .py goes through
    edited = nbformat.read(notebook, 4)
    assert edited.cells[-1].outputs[0].text == "2\n"
    edited.cells[-1].source = "print(3)"
    nbformat.write(edited, notebook)
    with pytest.raises(SystemExit, match="has edits"):
        pairs.build(path)
    assert "print(3)" in notebook.read_text()

    jupytext.write(edited, path, fmt="py:percent")  # JupyterLab saves both files
    pairs.build(path)
    assert nbformat.read(notebook, 4).cells[-1].outputs[0].text == "3\n"


def test_jupyterlab_saves_an_edit_to_the_source_too(tmp_path):
    folder = shutil.copytree(paths.NOTEBOOKS, tmp_path / "notebooks")
    name, script = SCRIPTS[0].with_suffix(".ipynb").name, folder / SCRIPTS[0].name
    script.touch()
    lab = jupytext.TextFileContentsManager(root_dir=str(folder))  # as `make lab` starts it
    opened = lab.get(name)
    opened["content"].cells[2].source += "\nmine = 1"
    lab.save(opened, name)
    assert script.read_text("utf-8").replace("mine = 1\n", "") == SCRIPTS[0].read_text("utf-8")
    assert pairs.digest(script) == pairs.digest(folder / name) != pairs.digest(SCRIPTS[0])


def test_student_copies_have_no_solutions_and_keep_work(tmp_path):
    teach.main(tmp_path)
    copies = sorted(tmp_path.glob("*.ipynb"))
    assert len(copies) == len(SCRIPTS) and not any(
        '"solution"' in x.read_text("utf-8") for x in copies
    )
    assert "published: bool | None = False" in (tmp_path / "03_trend_cycle.ipynb").read_text(
        "utf-8"
    )
    worked = copies[1].read_text("utf-8").replace("# Your answer", "42", 1)
    copies[1].write_text(worked, "utf-8")
    copies[2].unlink()
    teach.main(tmp_path)
    assert copies[1].read_text("utf-8") == worked and copies[2].exists()


def test_make_says_what_to_install(tmp_path):
    for name in ["Makefile", "environment.yml", "pyproject.toml"]:
        shutil.copy(ROOT / name, tmp_path)
    env = os.environ | {"PATH": str(tmp_path), "MAKEFLAGS": ""}
    done = subprocess.run(
        [shutil.which("make"), "env"], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert done.returncode and "Install micromamba" in done.stderr

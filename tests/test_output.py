"""mmmlab never replaces or deletes a file that it did not write, whatever starts the notebook."""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from mmmlab import notebook, paths, stan
from mmmlab.errors import InputError, NotConverged
from mmmlab.files import output


def publish(out, files, name="fit_your_data", answer=True):
    run = output.Output(out, name)
    for file, text in files.items():
        (run.staging / file).parent.mkdir(exist_ok=True)
        (run.staging / file).write_text(text)
    return run.publish(answer)[1]


def contents(folder):
    files = [x for x in folder.rglob("*") if x.is_file() and output.PRIVATE not in x.parts]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.mark.parametrize(
    "name", ["roi.csv", "figures/fit.png", "figures", "results.json", "starter.yaml"]
)
def test_a_foreign_file_stops_the_run(tmp_path, name):
    (tmp_path / "keep.txt").write_text("mine")
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text('{"files": ["keep.txt"]}')
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"{name}', which mmmlab did not write"):
        publish(
            tmp_path, dict.fromkeys(["a.csv", "roi.csv", "figures/fit.png", "starter.yaml"], "ours")
        )
    assert contents(tmp_path) == before


def test_only_our_own_unedited_files_give_way(tmp_path):
    publish(tmp_path, {"a.csv": "1", "old.csv": "1", "noted.csv": "1", "figures/a.png": "1"})
    (tmp_path / "noted.csv").write_text("my notes")
    (tmp_path / "figures/logo.png").write_text("my logo")
    publish(tmp_path, {"a.csv": "2"})
    assert set(contents(tmp_path)) == {"a.csv", "noted.csv", "figures/logo.png", "results.json"}
    (tmp_path / "a.csv").write_text("edited")
    with pytest.raises(InputError, match="a.csv"):
        publish(tmp_path, {"a.csv": "3"})


def test_a_folder_from_the_first_release_is_ours_until_it_is_edited(tmp_path):
    for name in "a.csv", "b.csv":
        (tmp_path / name).write_text("1")
    listed = {"notebook": "fit_your_data", "answer": True, "files": ["a.csv", "b.csv"]}
    (tmp_path / "results.json").write_text(json.dumps(listed))
    os.utime(tmp_path / "b.csv", (2**32, 2**32))
    publish(tmp_path, {"a.csv": "2"})
    assert contents(tmp_path)["a.csv"] == b"2" and contents(tmp_path)["b.csv"] == b"1"
    assert (tmp_path / output.UNVERIFIED / "a.csv").read_text() == "1"


def test_a_new_starter_takes_the_name_and_no_edit_is_lost(tmp_path):
    publish(tmp_path, {"starter.yaml": "a"}, answer=False)
    (tmp_path / "starter.yaml").write_text("a, edited")
    publish(tmp_path, {"starter.yaml": "a"}, answer=False)
    publish(tmp_path, {"fit.nc": "a"})
    assert contents(tmp_path)["starter.yaml"] == b"a, edited"
    (notice,) = publish(tmp_path, {"starter.yaml": "b"}, answer=False)
    found = contents(tmp_path)
    assert "starter-1.yaml" in notice and found["fit.nc"] == b"a"
    assert (found["starter.yaml"], found["starter-1.yaml"]) == (b"b", b"a, edited")


def test_a_refit_marks_the_plan_beside_it_as_stale(tmp_path):
    def plan():
        results = {"optimality_gap": 0, "fit_checksum": output.checksum(tmp_path / "fit.nc")}
        files = {"report.html": "<body>", "results.json": json.dumps(results)}
        publish(tmp_path / "plan", files, "plan_your_budget")

    publish(tmp_path, {"fit.nc": "a"})
    plan()
    assert publish(tmp_path, {"fit.nc": "a"}) == []
    assert "stale" in publish(tmp_path, {"fit.nc": "b"})[0]
    assert output.results(tmp_path / "plan")["stale"] and (tmp_path / "plan/STALE.txt").exists()
    assert "Stale" in (tmp_path / "plan/report.html").read_text()
    plan()
    assert set(contents(tmp_path / "plan")) == {"report.html", "results.json"}
    (tmp_path / "fit.nc").rename(tmp_path / "kept.nc")
    assert "stale" in publish(tmp_path, {"fit.nc": "c"})[0]


def test_cells_run_again_in_jupyterlab_never_mix_two_fits(tmp_path):
    def conclude(draws):
        x = np.random.default_rng(0).normal(size=(4, draws))
        fit = stan.Fit({"x": x}, np.zeros(x.shape, bool), ("x",), ("x",))
        run.conclude(fit, fit.estimates(["x"]))

    run = notebook.start({"out": tmp_path}, "fit_your_data")
    conclude(1000)
    run.save("roi", pd.DataFrame({"a": [1]}))
    assert contents(tmp_path) == {}
    run.finish()
    answer = contents(tmp_path)
    with pytest.raises(NotConverged):
        conclude(10)
    aside = {"no_answer/results.json", "no_answer/unconverged_estimates.csv"}
    assert set(contents(tmp_path)) == set(answer) | aside and output.last_run_failed(tmp_path)
    assert all(contents(tmp_path)[name] == content for name, content in answer.items())
    conclude(2000)
    run.finish()
    assert set(contents(tmp_path)) == {"estimates.csv", "results.json"}


def test_a_notebook_with_no_name_writes_as_it_goes(tmp_path):
    notebook.start({"out": tmp_path}).save("a", pd.DataFrame({"a": [1]}))
    assert contents(tmp_path)["a.csv"] == b"a\n1\n"


def test_papermill_has_the_commands_guard(tmp_path):
    publish(tmp_path / "fit", {"estimates.csv": "the fit's"})
    before = contents(tmp_path / "fit")
    words = [paths.NOTEBOOKS / "08_plan_your_budget.ipynb", "out.ipynb", "-p", "out", "fit"]
    done = subprocess.run(
        [sys.executable, "-m", "papermill", *words], cwd=tmp_path, capture_output=True, text=True
    )
    assert "holds results of fit_your_data" in done.stderr and contents(tmp_path / "fit") == before


def test_the_command_leaves_a_notebook_in_its_own_folder_alone(tmp_path, command):
    mine = (paths.NOTEBOOKS / "00_first_steps.ipynb").read_bytes()
    (tmp_path / "mine.ipynb").write_bytes(mine)
    done = command("run", "mine.ipynb", "--out", ".")
    assert done.returncode == 1 and "mine.ipynb', which mmmlab did not write" in done.stderr
    assert contents(tmp_path) == {"mine.ipynb": mine}

"""`mmmlab run`, plain papermill, and an installation outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest

from mmmlab import paths
from mmmlab.files.parameters import read_yaml
from mmmlab.running.run import run
from tests.conftest import MMMLAB

ROOT = Path(__file__).parents[1]
FORMAT_1 = ROOT / "tests/data/format_1.nc"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["adstok"], "Did you mean 'adstock'"),
        (["adstock", "-p", "sead", "1"], "Did you mean 'seed'"),
        (["adstock", "-p", "seed", "x"], "`seed` must be a whole number"),
        (["adstock", "-p", "seed", "1", "-p", "seed", "2"], "-p seed is given twice"),
        (["plan_your_budget", "-p", "fit", FORMAT_1, "-p", "budget", "1e9"], "mmmlab: A budget of"),
        (["trend_cycle", "-p", "demand", "none.csv"], "There is no file 'none.csv'"),
    ],
)
def test_mistakes_end_in_one_plain_message(command, arguments, message):
    done = command("run", *arguments, "--out", "out")
    assert done.returncode == 1 and message in done.stderr and "Traceback" not in done.stderr


def test_plain_papermill_converts_text_and_refuses_a_misspelling(tmp_path):
    def papermill(*arguments):
        words = [
            sys.executable,
            "-m",
            "papermill",
            paths.NOTEBOOKS / "02_estimators.ipynb",
            "out.ipynb",
        ]
        return subprocess.run([*words, *arguments], cwd=tmp_path, capture_output=True, text=True)

    assert (
        papermill("-p", "seed", "7", "-p", "decay", "[0.3,0.4]", "-p", "out", "x").returncode == 0
    )
    table = pd.read_csv(tmp_path / "x/estimates.csv", index_col="parameter")
    assert set(table.loc["decay[x2]", "truth"]) == {0.4}
    assert "Did you mean 'seed'" in papermill("-p", "sead", "7").stderr


@pytest.mark.parametrize("notebook", ["trend_cycle", "budget"])
def test_post_2_runs_on_a_monthly_export(tmp_path, command, notebook):
    months = pd.date_range("2018-01-01", periods=72, freq="MS")
    values = 50 + 20 * np.sin(months.month / 2) + np.arange(72) / 3
    pd.DataFrame({"Time": months, "tea": values.round()}).to_csv(
        tmp_path / "trends.csv", index=False
    )
    assert command("run", notebook, "-p", "demand", "trends.csv", "--out", "out").returncode == 0
    row = pd.read_csv(tmp_path / "out/estimates.csv", index_col="parameter").loc["elasticity[ooh]"]
    assert abs(row["mean"] - 0.3) < 3 * row["sd"]
    if notebook == "budget":
        assert pd.read_csv(tmp_path / "out/plan.csv")["spend"].sum() == pytest.approx(100)


def test_from_a_bare_file_to_a_report(tmp_path, command):
    hostile = "=<script>$a$ テレビ spend"
    table = pd.read_csv(paths.DATA / "example.csv").rename(columns={"tv": hostile})
    table = table.rename(columns={x: f"{x} spend" for x in ["search", "social", "radio", "print"]})
    table.to_csv(tmp_path / "mine.csv", index=False)
    offered = command("run", "fit_your_data", "-p", "data", "mine.csv", "--out", "out")
    assert offered.returncode == 0 and 'sales: "sales"' in offered.stdout
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert str(table["sales"][0])[:6] not in page and "2022-01-03" not in page
    assert hostile in read_yaml((tmp_path / "out/starter.yaml").read_bytes(), "")["channels"]

    fit = ["run", "fit_your_data", "-f", "out/starter.yaml", "-p", "holdout", "0", "--out", "out"]
    assert command(*fit).returncode == 0
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "<script" not in page and "<math" not in page and "break even" not in page
    assert "=&lt;script&gt;$a$ テレビ spend" in page and (tmp_path / "out/starter.yaml").exists()
    assert pd.read_csv(tmp_path / "out/roi.csv")["channel"][0] == f"'{hostile}"
    cells = nbformat.read(tmp_path / "out/fit_your_data.ipynb", 4).cells
    assert not [x for cell in cells for x in cell.get("outputs", []) if x.output_type == "stream"]

    before = (tmp_path / "out/fit.nc").read_bytes()
    assert command(*fit, "-p", "draws", "10").returncode == 3
    assert (tmp_path / "out/fit.nc").read_bytes() == before
    aside = tmp_path / "out/no_answer"
    assert '<body><p class="warning">Not converged' in (aside / "report.html").read_text("utf-8")
    assert not json.loads((aside / "results.json").read_text())["converged"]
    assert not {"roi.csv", "estimates.csv", "fit.nc"} & {x.name for x in aside.iterdir()}
    assert "Choose another --out" in command("run", "adstock", "--out", "out").stderr


def test_a_killed_run_leaves_the_earlier_one(tmp_path, command, script):
    path = script(
        "(out / 'a.csv').write_text(str(seed))",
        "open('began', 'w').close()\nimport time; time.sleep(seed)",
    )
    assert command("run", path, "--out", "out").returncode == 0
    (tmp_path / "began").unlink()
    running = subprocess.Popen(
        [*MMMLAB, "run", path, "-p", "seed", "60", "--out", "out"], cwd=tmp_path
    )
    while not (tmp_path / "began").exists() and running.poll() is None:
        time.sleep(0.05)
    running.kill()
    assert running.wait() != 0 and (tmp_path / "out/a.csv").read_text() == "0"
    left = {path.name for path in (tmp_path / "out").iterdir()}
    assert left == {".mmmlab", "a.csv", "report.html", "results.json", "trial.ipynb"}


def test_a_data_frame_reaches_the_notebook(tmp_path, script):
    path = script("(out / 'a.txt').write_text(str(data['x'].sum()))")
    run(str(path), tmp_path / "out", {"data": pd.DataFrame({"x": [1, 2]})})
    assert (tmp_path / "out/a.txt").read_text() == "3"


def test_a_warning_stays_out_of_the_report(tmp_path, script):
    run(str(script("import warnings\nwarnings.warn('lo' + 'ud')")), tmp_path / "out")
    assert "loud" not in (tmp_path / "out/report.html").read_text("utf-8")


def test_without_cmdstan_it_says_how_to_get_it(tmp_path, command):
    done = command("check", env=os.environ | {"CMDSTAN": str(tmp_path)})
    assert done.returncode == 1 and "conda install -c conda-forge cmdstan" in done.stderr


def test_installed_from_a_git_url_it_carries_its_notebooks(tmp_path):
    clone, site = tmp_path / "clone", tmp_path / "site"
    for name in ["src", "stan", "notebooks"]:
        shutil.copytree(ROOT / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ["pyproject.toml", "README.md", "LICENSE"]:
        shutil.copy(ROOT / name, clone)
    git = ["git", "-C", clone, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in ["init"], ["add", "."], ["commit", "-m", "test"]:
        subprocess.run([*git, *step], check=True, capture_output=True)
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
    ]
    subprocess.run(
        [*pip, "--target", site, f"git+{clone.as_uri()}"], check=True, capture_output=True
    )
    shutil.rmtree(clone)
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(site), sysconfig.get_path("purelib")])}
    where = [sys.executable, "-c", "from mmmlab import paths; print(paths.STAN)"]
    assert str(site) in subprocess.check_output(where, cwd=tmp_path, env=env, text=True)
    subprocess.run([*MMMLAB, "run", "adstock", "--out", "out"], cwd=tmp_path, env=env, check=True)
    means = pd.read_csv(tmp_path / "out/estimates.csv")["mean"]
    np.testing.assert_allclose(means, [4.70, 1.45, 0.50, 0.71, 0.63, 0.56], atol=0.04)

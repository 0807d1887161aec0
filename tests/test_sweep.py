"""Sweeps: the same numbers by every route, nothing lost, nothing mixed."""

import contextlib
import json
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

from mmmlab import measured, paths, ranks
from mmmlab.errors import InputError
from mmmlab.running.run import run
from mmmlab.running.sweep import sweep, tally
from tests.conftest import MMMLAB
from tools import sweeps

WRITE = "(out / 'estimates.csv').write_text(f'parameter,mean\\nx,{seed * size}\\n')"


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def finished(folder):
    return len(list(folder.glob("runs/*.json")))


def test_a_seed_is_the_same_alone_and_at_any_worker_count(tmp_path):
    run("estimators", tmp_path / "alone", {"seed": 3})
    alone = pd.read_csv(tmp_path / "alone/estimates.csv", float_precision="round_trip")
    for workers in 1, 2:
        results = sweep("estimators", [1, 2, 3], tmp_path / str(workers), workers=workers)
        assert list(results) == ["seed", "status", "message", *alone]
        pd.testing.assert_frame_equal(
            results[results["seed"] == 3][list(alone)].reset_index(drop=True),
            alone,
            check_exact=True,
        )


def test_grids_and_failures(tmp_path, command, script):
    path = script(
        "from mmmlab.errors import NotConverged\nassert 'left' not in globals()\nleft = 1",
        "if seed == 2: raise ValueError('no luck')\nif seed == 4: os._exit(1)",
        WRITE,
        "if seed == 3: raise NotConverged('R-hat')",
    )
    done = command("sweep", path, "--seeds", "1-3,5", "--grid", "size", "1,2.5", "--out", "out")
    assert "4 ok, 2 unconverged, 2 failed" in done.stdout
    table = pd.read_csv(tmp_path / "out/results.csv").set_index(["size", "seed"])
    assert (
        table.loc[(2.5, 5), "mean"] == 12.5
        and table.loc[(1, 2), "message"] == "ValueError: no luck"
    )
    assert table.loc[(1, 3), ["status", "mean"]].tolist() == ["unconverged", 3]
    assert "kernel died" in sweep(str(path), [4], tmp_path / "dead")["message"][0]


def test_never_mixes_parameters_code_or_inputs(tmp_path, script):
    path, data, out = str(script(WRITE)), tmp_path / "in.csv", tmp_path / "out"
    data.write_text("a")
    sweep(path, [1], out, {"data": str(data)})
    assert sweep(path, [2], out, {"data": str(data)})["seed"].tolist() == [1, 2]
    with pytest.raises(InputError, match="other parameters"):
        sweep(path, [3], out, {"data": str(data), "size": 2})
    data.write_text("b")
    with pytest.raises(InputError, match="other input files"):
        sweep(path, [3], out, {"data": str(data)})
    with pytest.raises(InputError, match="other notebook"):
        sweep(str(script("size = 2", WRITE)), [3], out, {"data": str(data)})


def test_a_killed_sweep_resumes(tmp_path, command, script):
    path, out = script("import time; time.sleep(0.2)", WRITE), tmp_path / "out"
    arguments = ["sweep", str(path), "--seeds", "1-20", "--out", str(out)]
    running = subprocess.Popen([*MMMLAB, *arguments])
    wait_for(lambda: finished(out) >= 3)
    running.kill()
    running.wait()
    kept = {x: x.stat().st_mtime_ns for x in out.glob("runs/*.json")}
    assert len(kept) < 20 and command(*arguments).returncode == 0
    assert pd.read_csv(out / "results.csv")["mean"].tolist() == list(range(1, 21))
    assert all(x.stat().st_mtime_ns == written for x, written in kept.items())


def test_a_dask_cluster_that_loses_a_worker(tmp_path, script):
    def dask(*arguments):
        home = tmp_path / f"machine{len(started)}"
        home.mkdir()
        quiet = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--host", "127.0.0.1"]
        started.append(
            subprocess.Popen([sys.executable, "-m", "dask", *arguments, *quiet], cwd=home)
        )
        stack.callback(started[-1].wait)
        stack.callback(started[-1].kill)

    started, card = [], tmp_path / "scheduler.json"
    with contextlib.ExitStack() as stack:
        dask("scheduler", "--port", "0", "--scheduler-file", card)
        wait_for(lambda: card.exists() and card.read_text().endswith("}"))
        address = json.loads(card.read_text())["address"]
        for _ in range(2):
            dask("worker", address, "--nthreads", "1", "--no-nanny")
        arguments = ["estimators", "--seeds", "1-24", "--out", "cluster", "--scheduler", address]
        running = subprocess.Popen([*MMMLAB, "sweep", *arguments], cwd=tmp_path)
        stack.callback(running.kill)
        wait_for(lambda: finished(tmp_path / "cluster") >= 6)
        started[1].kill()
        assert running.wait(180) == 0

        # A relative path means nothing on a worker, so the file has to travel with the task.
        (tmp_path / "in.csv").write_text("7")
        path = script("size = float(open(data).read())", WRITE)
        with contextlib.chdir(tmp_path):
            assert (
                sweep(str(path), [2], "sent", {"data": "in.csv"}, scheduler=address)["mean"][0]
                == 14
            )
    assert tally(sweep("estimators", range(1, 25), tmp_path / "local"))["ok"] == 24
    assert (tmp_path / "local/results.csv").read_text() == (
        tmp_path / "cluster/results.csv"
    ).read_text()


SPOT_CHECKS = [
    ("estimators", "post"),
    ("estimators", "predecessor"),
    ("trend_cycle", "post"),
    ("budget", "post"),
    *(("calibration", model) for model in sweeps.STUDIES["calibration"]),
]


@pytest.mark.parametrize(("notebook", "setting"), SPOT_CHECKS)
def test_committed_tables_agree_with_the_code(tmp_path, notebook, setting):
    """Another processor's rounding sends NUTS down another path, so allow Monte Carlo error."""
    fresh = sweeps.condense(sweep(notebook, [1, 2], tmp_path, sweeps.STUDIES[notebook][setting]))
    stored = pd.read_csv(paths.MEASURED / f"{notebook}.csv").query("setting == @setting")
    assert set(pd.read_csv(paths.MEASURED / f"{notebook}.csv")["setting"]) == set(
        sweeps.STUDIES[notebook]
    )
    assert stored["seed"].nunique() >= sweeps.SEEDS
    both = fresh.merge(stored, on=["seed", "method"], suffixes=("", " stored"))
    for column in fresh.filter(regex="^(error|score|rank):"):
        # Four standard errors: of two ranks among 99 draws, or of two means of 400 draws.
        noise = 28 if notebook == "calibration" else 0.28 * stored[column].std() + 1e-3
        allowed = np.where(both["method"] == "stan", noise, 1e-3)
        assert (abs(both[column] - both[f"{column} stored"]) <= allowed).all(), column


def test_calibration_passes_right_models_and_fails_the_wrong_one():
    for model in sweeps.STUDIES["calibration"]:
        found = measured.pick(measured.runs("calibration"), model, "rank")
        assert ranks.passes({name: x.to_numpy() for name, x in found.items()}) == (
            model != "wrong_adstock"
        )


def test_the_rank_band_has_its_stated_level():
    uniform = np.random.default_rng(1).integers(100, size=(1000, 200))
    inside = (abs(ranks.ecdf_gap(uniform)) <= ranks.ecdf_band(200)).all(axis=1)
    assert inside.mean() == pytest.approx(0.95, abs=0.025)

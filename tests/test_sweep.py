"""Sweeps: the same numbers by every route, nothing lost, nothing mixed."""

import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

from mmmlab.errors import InputError
from mmmlab.running import pools
from mmmlab.running.run import run
from mmmlab.running.sweep import collect, sweep, tally
from tests.conftest import MMMLAB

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


def contents(folder):
    return {x: x.read_bytes() for x in folder.rglob("*") if x.is_file()}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("sweep.json", "[1, 2]"),
        ("sweep.json", '{"format": 1}'),
        ("sweep.json", "method: bayes"),
        ("results.csv", "mine"),
        ("runs/0-1.json", "mine"),
        ("results.json", '{"notebook": "adstock", "files": []}'),
    ],
)
def test_a_folder_with_foreign_results_is_left_untouched(tmp_path, script, name, text):
    file = tmp_path / "out" / name
    file.parent.mkdir(parents=True)
    file.write_text(text)
    with pytest.raises(InputError, match="Choose another --out"):
        sweep(str(script(WRITE)), [1], tmp_path / "out")
    assert contents(tmp_path / "out") == {file: text.encode()}


def test_users_files_and_damage_beside_a_sweep(tmp_path, script):
    out, edit = tmp_path / "out", "if seed == 3: pathlib.Path({!r}).write_text('edited')"
    path = str(script(edit.format(str(out / "results.csv")), WRITE))
    out.mkdir()
    (out / ".lock").write_text("mine")
    sweep(path, [1, 2], out)
    (out / "runs/notes.json").write_text("mine")
    for _ in "edited during the sweep", "edited before it":
        with pytest.raises(InputError, match="results.csv' is not as this sweep wrote it"):
            sweep(path, [3], out)
        assert (out / "results.csv").read_text() == "edited"
    (out / "results.csv").unlink()
    assert sweep(path, [1], out)["mean"].tolist() == [1, 2, 3]

    for damage in b"", b'{"seed": 2, "poi', b"\xff\0", (out / "runs/0-1.json").read_bytes():
        (out / "runs/0-2.json").write_bytes(damage)
        with pytest.raises(InputError, match="Damaged runs.*0-2.json"):
            sweep(path, [2], out)
    (out / "runs/0-2.json").unlink()
    assert sweep(path, [2], out)["mean"].tolist() == [1, 2, 3]
    assert (out / ".lock").read_text() == (out / "runs/notes.json").read_text() == "mine"


def test_a_sweep_in_format_1_still_opens():
    folder = Path(__file__).with_name("data") / "sweep_format_1"
    written = pd.read_csv(folder / "results.csv", float_precision="round_trip")
    pd.testing.assert_frame_equal(
        collect(folder), written.fillna({"message": ""}), check_dtype=False
    )
    assert tally(written).tolist() == [2, 2, 2]


def test_text_beside_a_file_of_that_name_stays_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(
        '# %% tags=["parameters"]\nseed: int = 0\nsales = label = data = ""\n'
        "# %%\nraise ValueError(sales, label, open(data).read())\n"
    )
    for name in "sales", "notes.txt", "table":
        Path(name).write_text("7")
    given = {"sales": "sales", "label": "notes.txt", "data": "table"}
    assert sweep("mine.py", [1], "out", given)["message"][0].endswith("('sales', 'notes.txt', '7')")
    assert set(json.loads(Path("out/sweep.json").read_text())["input files"][0]) == {
        "label",
        "data",
    }


def test_a_file_that_changes_during_a_sweep_is_read_as_it_was(tmp_path, script):
    data = tmp_path / "in.csv"
    data.write_text("7")
    path = script(
        f"pathlib.Path({str(data)!r}).write_text('0')\nsize = int(open(data).read())", WRITE
    )
    results = sweep(str(path), [1, 2], tmp_path / "out", {"data": str(data)}, workers=1)
    assert results["mean"].tolist() == [7, 14]


class Cluster:
    """A Dask scheduler on this machine. Each process runs in a folder of its own."""

    def __init__(self, folder):
        self.folder, self.processes, card = folder, [], folder / "scheduler.json"
        self.scheduler = self.start("scheduler", "--port", "0", "--scheduler-file", card)
        wait_for(lambda: card.exists() and card.read_text().endswith("}"))
        self.address = json.loads(card.read_text())["address"]

    def start(self, *arguments):
        home = self.folder / f"machine{len(self.processes)}"
        home.mkdir()
        quiet = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--host", "127.0.0.1"]
        env = os.environ | {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "1"}
        words = [sys.executable, "-m", "dask", *arguments, *quiet]
        self.processes.append(subprocess.Popen(words, cwd=home, env=env))
        return self.processes[-1]

    def worker(self):
        return self.start("worker", self.address, "--nthreads", "1", "--no-nanny")


@pytest.fixture
def cluster(tmp_path):
    started = Cluster(tmp_path)
    yield started
    for process in started.processes:
        process.kill()
        process.wait()


def test_a_dask_cluster_that_loses_a_worker(tmp_path, script, cluster):
    workers, address = [cluster.worker(), cluster.worker()], cluster.address
    arguments = ["estimators", "--seeds", "1-24", "--out", "cluster", "--scheduler", address]
    running = subprocess.Popen([*MMMLAB, "sweep", *arguments], cwd=tmp_path)
    wait_for(lambda: finished(tmp_path / "cluster") >= 6)
    workers[0].kill()
    assert running.wait(180) == 0

    # A relative path means nothing on a worker, so the file has to travel with the task.
    (tmp_path / "in.csv").write_text("7")
    path = script("size = float(open(data).read())", WRITE)
    with contextlib.chdir(tmp_path):
        assert sweep(str(path), [2], "sent", {"data": "in.csv"}, scheduler=address)["mean"][0] == 14
    assert tally(sweep("estimators", range(1, 25), tmp_path / "local"))["ok"] == 24
    assert (tmp_path / "local/results.csv").read_text() == (
        tmp_path / "cluster/results.csv"
    ).read_text()


def test_a_cluster_that_fails_in_every_way_is_resumed(
    tmp_path, script, cluster, monkeypatch, capsys
):
    fatal, hang, out = tmp_path / "fatal", tmp_path / "hang", tmp_path / "out"
    path = script(
        f"if os.path.exists({str(fatal)!r}): os.kill(os.getppid(), 9); os._exit(1)",  # its worker
        f"import time\nwhile seed == 3 and os.path.exists({str(hang)!r}): time.sleep(0.1)",
        WRITE,
    )
    with monkeypatch.context() as patch, pytest.raises(InputError, match="has no worker. Start"):
        patch.setattr(pools, "WORKER_WAIT", 0)
        sweep(str(path), [1], out, scheduler=cluster.address)
    assert "has no worker. Waiting" in capsys.readouterr().err

    fatal.touch()
    cluster.worker(), cluster.worker()
    killed = sweep(str(path), [1], out, scheduler=cluster.address).iloc[0]
    assert killed["status"] == "failed" and "worker that tried it died" in killed["message"]
    fatal.unlink()

    hang.touch()
    cluster.worker(), cluster.worker()
    arguments = ["sweep", path, "--seeds", "2-3", "--out", out, "--scheduler", cluster.address]
    running = subprocess.Popen([*MMMLAB, *arguments], stderr=subprocess.PIPE, text=True)
    wait_for(lambda: finished(out) == 2)
    cluster.scheduler.kill()
    said = running.communicate(timeout=120)[1]
    hang.unlink()
    assert running.returncode == 1 and "was lost" in said and "Traceback" not in said, said
    assert pd.read_csv(out / "results.csv")["status"].tolist() == ["failed", "ok"]
    assert sweep(str(path), [1, 2, 3], out)["mean"].tolist() == [1, 2, 3]

"""Notebook 07 as it runs in JupyterLab: cell by cell, with no command and no papermill."""

import contextlib
import shutil

import pytest
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

from mmmlab import paths
from mmmlab.mmm import store
from mmmlab.running import source


@pytest.fixture
def run_all(tmp_path):
    """The outputs of "Run All", with some lines pasted at the end of the parameters."""
    shutil.copy(paths.DATA / "example.csv", tmp_path / "shop.csv")

    def run(*lines):
        notebook = source.read(source.find("fit_your_data"))
        (cell,) = [x for x in notebook.cells if "parameters" in source.tags(x)]
        cell.source += "\n".join(["", 'data = "shop.csv"', *lines])
        with contextlib.suppress(CellExecutionError):
            NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
        return [x for cell in notebook.cells for x in cell.get("outputs", [])]

    return run


def test_from_a_calm_stop_to_a_saved_report(run_all, tmp_path):
    stopped = run_all()
    assert "error" not in [x.output_type for x in stopped]
    (offer,) = [x.text for x in stopped if x.output_type == "stream"]

    done = run_all(offer, "holdout = 0")
    assert {x.output_type for x in done} == {"display_data"}
    last = done[-1].data["text/markdown"]
    assert "08_plan_your_budget" in last and "results/shop/fit.nc" in last
    assert store.load(tmp_path / "results/shop/fit.nc")[0].data.paid[0] == "tv"
    page = (tmp_path / "results/shop/report.html").read_text("utf-8")
    places = [page.index(x) for x in ["shop.csv", "How far to trust it", "<img", "<table"]]
    assert places == sorted(places) and str(tmp_path) not in page
    assert page.count("<img") == sum("image/png" in x.data for x in done)


def test_a_mistake_is_one_plain_line(run_all):
    error = run_all('sales = "sale"', 'channels = ["tv"]')[-1]
    assert len(error.traceback) == 1 and error.traceback[0].startswith("There is no column 'sale'")

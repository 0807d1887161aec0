"""The committed tables of `make sweeps` against fresh runs of the code."""

import nbformat
import numpy as np
import pandas as pd
import pytest

from mmmlab import measured, paths, ranks
from mmmlab.running import source
from mmmlab.running.sweep import sweep
from tests.monte_carlo import assert_close
from tools import sweeps

ROUNDING = 2e-4  # the tables have four decimals
SOLVER_PRECISION = 1e-3  # of the estimators that do not sample
# Data seeds and sampler seeds. Means and ranks have known errors, so each run is on new data.
# A score's error has to be measured, by sampling the same data again.
NEW_DATA, SAME_DATA = (range(1, 7), [0]), ([1], range(8))
OTHER_SAMPLER_SEED = """
import cmdstanpy

def reseed(shift, model=cmdstanpy.CmdStanModel):
    sample = getattr(model.sample, "original", model.sample)  # kernels are reused
    model.sample = lambda *given, seed, **more: sample(*given, seed=seed + 1000 * shift, **more)
    model.sample.original = sample

reseed(shift)
"""


def stored(notebook, setting):
    table = pd.read_csv(paths.MEASURED / f"{notebook}.csv")
    return table[table["setting"] == setting].dropna(axis=1, how="all")


def rerun(folder, notebook, values, seeds, shifts):
    """A sweep in which `shift` changes the sampler's seed, and leaves the data alone."""
    copy = source.read(source.find(notebook))
    at = next(i for i, cell in enumerate(copy.cells) if "parameters" in source.tags(cell))
    copy.cells[at].source += "\nshift: int = 0"
    copy.cells.insert(at + 1, nbformat.v4.new_code_cell(OTHER_SAMPLER_SEED))
    nbformat.write(copy, folder / "copy.ipynb")
    results = sweep(str(folder / "copy.ipynb"), seeds, folder / "out", values, {"shift": [*shifts]})
    assert (results["status"] != "failed").all(), results["message"].dropna().unique()
    return results.assign(method=results.get("method", "stan"))


def assert_matches(results, table):
    """Each number in the table is within Monte Carlo error of the fresh runs' mean."""
    keys = ["seed", "method"]
    # The draws of a fit that has not converged could lie anywhere.
    stuck = {seed for x in (results, table) for seed in x.loc[x["status"] != "ok", "seed"]}
    sound = ~results["seed"].isin(stuck)
    assert sound.mean() >= 0.5, "Most fits have not converged."
    results = results[sound]
    fresh = pd.concat(sweeps.condense(x.reset_index()) for _, x in results.groupby("shift"))
    reruns, columns = results["shift"].nunique(), list(fresh.filter(like=":"))
    assert set(columns) == set(table.filter(like=":"))
    for column in columns:
        measure, parameter = column.split(":", 1)
        values = fresh.set_index(keys)[column].dropna().astype(float).groupby(keys)
        new = values.mean()
        old = table.set_index(keys)[column][new.index]
        rounding, freedom = ROUNDING, np.inf
        if measure == "inside":  # it jumps when an interval's end passes the truth
            continue
        if measure == "attempt":  # a chaotic solver repeats nothing but its distribution
            margin = table[column].std() + ROUNDING  # this seed may be the table's extreme
            low, high = table[column].min() - margin, table[column].max() + margin
            assert low <= fresh[column].median() <= high, column
            continue
        if measure == "rank":  # a binomial count, whose chance is kept off 0 and 1
            chance = (old + reruns * new + 2) / ((1 + reruns) * ranks.RANKS + 4)
            error = np.sqrt(ranks.RANKS * chance * (1 - chance))
        elif measure == "error":
            rows = results[results["parameter"] == parameter].set_index(keys)
            error = (rows["sd"] / np.sqrt(rows["ess_bulk"])).groupby(keys).mean()[new.index]
            error, rounding = error.fillna(0), np.where(error.isna(), SOLVER_PRECISION, ROUNDING)
        else:
            # A few reruns can miss a score's rare steps. It is taken to be no more precise than
            # a mean of as many draws, beside its spread over data sets.
            least = table[column].std() / np.sqrt(results["ess_bulk"].min())
            error, freedom = np.maximum(values.std(), least), reruns - 1
        error = error * np.sqrt(1 + 1 / reruns)
        assert_close(new, old, error, rounding, freedom, column)
        # The seeds are independent, so their sum shows a bias that is too small to see in one.
        together = np.linalg.norm(error), np.broadcast_to(rounding, len(new)).sum(), freedom
        assert_close(new.sum(), old.sum(), *together, f"{column}, summed over seeds,")


SPOT_CHECKS = [
    ("estimators", "post", NEW_DATA),
    ("estimators", "predecessor", NEW_DATA),
    ("trend_cycle", "post", SAME_DATA),
    ("budget", "post", SAME_DATA),
    *(("calibration", model, NEW_DATA) for model in sweeps.STUDIES["calibration"]),
]


@pytest.mark.parametrize(
    ("notebook", "setting", "runs"), SPOT_CHECKS, ids=[f"{x[0]}-{x[1]}" for x in SPOT_CHECKS]
)
def test_committed_tables_agree_with_the_code(tmp_path, notebook, setting, runs):
    settings = pd.read_csv(paths.MEASURED / f"{notebook}.csv")["setting"]
    table = stored(notebook, setting)
    assert set(settings) == set(sweeps.STUDIES[notebook])
    assert table["seed"].nunique() >= sweeps.SEEDS
    assert_matches(rerun(tmp_path, notebook, sweeps.STUDIES[notebook][setting], *runs), table)


@pytest.mark.parametrize(
    ("notebook", "setting", "wrong"),
    [("estimators", "post", "all weeks"), ("calibration", "adstock", "wrong_adstock")],
)
def test_the_spot_check_fails_a_wrong_model(tmp_path, notebook, setting, wrong):
    results = rerun(tmp_path, notebook, sweeps.STUDIES[notebook][wrong], *NEW_DATA)
    with pytest.raises(AssertionError, match="is off by"):
        assert_matches(results[results["method"] == "stan"], stored(notebook, setting))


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

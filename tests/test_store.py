"""`fit.nc`: whole, readable by ArviZ, and open to every later release."""

import json
import shutil
from pathlib import Path

import arviz as az
import h5netcdf
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from mmmlab.errors import InputError
from mmmlab.mmm import attribution, holiday_dates, predictive, store
from mmmlab.planning import planner

FORMAT_1 = Path(__file__).with_name("data") / "format_1.nc"


@pytest.fixture(scope="module")
def saved(tmp_path_factory, fitted, verdict, roi):
    path = tmp_path_factory.mktemp("saved") / "fit.nc"
    store.save(path, fitted, verdict, roi)
    return path


def test_a_saved_fit_gives_the_same_numbers(saved, tmp_path, command, fitted, verdict, roi):
    again, same = store.load(saved)
    assert same == verdict and again.design == fitted.design and again.data.file == "example.csv"
    pd.testing.assert_frame_equal(again.priors, fitted.priors)
    assert again.fit.diagnostics == fitted.fit.diagnostics
    np.testing.assert_array_equal(attribution.returns(again)[0], roi)
    limits = {"search": {"weekly_max": 30_000}, "tv": {"blackout": ["2025-02-03"]}}
    given = ["-p", "fit", saved, "-p", "limits", json.dumps(limits)]
    assert command("run", "plan_your_budget", *given, "--out", "plan").returncode == 0
    spend = planner.plan(fitted, verdict, limits=limits).spend.stack()
    np.testing.assert_allclose(pd.read_csv(tmp_path / "plan/plan.csv")["spend"], spend, atol=0.011)
    assert json.loads((tmp_path / "plan/results.json").read_text())["optimality_gap"] <= 1e-4
    assert "of example.csv, 2022-01-03" in (tmp_path / "plan/report.html").read_text("utf-8")


def test_arviz_works_on_it(saved, roi, fitted):
    tree = az.from_netcdf(saved)
    assert saved.stat().st_size < 10e6
    summary = az.summary(tree, round_to="none")
    assert summary.loc["roi[search]", "mean"] == pytest.approx(roi[:, 1].mean())
    assert (az.bfmi(tree)["energy"] > 0.3).all()
    assert az.compare({"a": tree, "b": tree})["elpd_diff"].tolist() == [0, 0]
    # Leave-one-out scores about as a normal forecast with the model's own one-step error would.
    error = fitted.data.sales.mean() * np.exp(fitted.fit["log_noise_sd"]).mean()
    assert az.loo(tree).elpd / 156 == pytest.approx(-stats.norm(0, error).entropy(), abs=0.3)
    low, high = tree["posterior_predictive/sales"].quantile([0.05, 0.95], ["chain", "draw"])
    inside = (low < tree["observed_data/sales"]) & (tree["observed_data/sales"] < high)
    assert 0.85 < inside.mean() < 0.99
    assert (tree["prior/roi"].std(["chain", "draw"]) > roi.std(axis=0)).all()
    for draw in az.plot_trace, az.plot_ppc_dist, az.plot_prior_posterior:
        assert draw(tree).viz["figure"].item().axes
    plt.close("all")


def test_the_log_likelihood_is_that_of_a_dense_normal(fitted):
    draws, sales = np.array([7]), fitted.design.ordinary_sales(fitted.data)
    power, rho, log_sd = (fitted.fit[name][7] for name in ["power", "rho", "log_noise_sd"])
    residual = special.boxcox(sales, power) - fitted.sales(draws).transformed.to_numpy().ravel()
    apart = abs(np.subtract.outer(range(156), range(156)))
    covariance = np.exp(2 * log_sd) * rho**apart / (1 - rho**2)
    whole = stats.multivariate_normal(cov=covariance).logpdf(residual)
    ours = predictive.log_likelihood(fitted, draws).to_numpy()[0]
    for week in 0, 1, 70, 155:
        rest = np.arange(156) != week
        others = stats.multivariate_normal(cov=covariance[rest][:, rest]).logpdf(residual[rest])
        slope = sales[week] ** (power - 1) / fitted.design.mean_sales
        assert ours[week] == pytest.approx(whole - others + np.log(slope))


@pytest.mark.parametrize("is_old", [False, True])
def test_damage_never_changes_a_plan(saved, tmp_path, is_old):
    source = FORMAT_1 if is_old else saved
    whole, refused = source.read_bytes(), 0
    expected = planner.plan(*store.load(source)).spend
    for start in np.linspace(0, len(whole) - 65536, 8, dtype=int):
        (tmp_path / "fit.nc").write_bytes(whole[:start] + bytes(65536) + whole[start + 65536 :])
        try:
            assert planner.plan(*store.load(tmp_path / "fit.nc")).spend.equals(expected)
        except InputError as error:
            refused += "is damaged" in str(error)
    assert refused >= 7


def test_one_draw_slightly_changed_in_format_1_is_damage(tmp_path):
    with h5netcdf.File(shutil.copy(FORMAT_1, tmp_path / "fit.nc"), "a") as file:
        file["posterior/effect"][0, 5, 0] *= 1.02
    with pytest.raises(InputError, match="is damaged"):
        store.load(tmp_path / "fit.nc")


def test_other_files_are_neither_read_nor_replaced(saved, tmp_path, fitted, verdict, roi):
    (tmp_path / "sales.csv").write_text("mine")
    with pytest.raises(InputError, match="not a fit.nc"):
        store.load(tmp_path / "sales.csv")
    with pytest.raises(InputError, match="not replaced"):
        store.save(tmp_path / "sales.csv", fitted, verdict, roi)
    with h5netcdf.File(shutil.copy(saved, tmp_path), "a") as file:
        file.attrs["mmmlab_format"] = 99
    with pytest.raises(InputError, match="newer mmmlab"):
        store.load(tmp_path / "fit.nc")


@pytest.mark.parametrize("renamed", [False, True])
def test_format_1_gives_the_plan_that_its_release_gave(tmp_path, monkeypatch, renamed):
    public = holiday_dates.public

    def with_other_names(*arguments, **options):
        return {name.upper(): days for name, days in public(*arguments, **options).items()}

    if renamed:
        monkeypatch.setattr(holiday_dates, "public", with_other_names)
    fitted, found = store.load(FORMAT_1)
    roi = attribution.returns(fitted)[0]
    np.testing.assert_allclose(roi.ravel(), az.from_netcdf(FORMAT_1)["posterior/roi"].data.ravel())
    store.save(tmp_path / "fit.nc", fitted, found, roi)  # and it survives in today's format
    released = pd.read_csv(FORMAT_1.with_name("format_1_plan.csv"), index_col="date")
    for opened in (fitted, found), store.load(tmp_path / "fit.nc"):
        spend = planner.plan(*opened).spend
        np.testing.assert_allclose(spend, released, atol=1e-5 * released.sum(axis=None))


def test_format_2_gives_the_plan_that_it_gave(tmp_path):
    old = FORMAT_1.with_name("format_2.nc")
    fitted, found = store.load(old)
    roi = attribution.returns(fitted)[0]
    np.testing.assert_allclose(roi.ravel(), az.from_netcdf(old)["posterior/roi"].data.ravel())
    store.save(tmp_path / "fit.nc", fitted, found, roi)
    before = pd.read_csv(old.with_name("format_2_plan.csv"), index_col="date")
    for opened in (fitted, found), store.load(tmp_path / "fit.nc"):
        spend = planner.plan(*opened).spend
        np.testing.assert_allclose(spend, before, atol=1e-5 * before.sum(axis=None))

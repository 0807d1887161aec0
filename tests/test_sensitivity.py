"""A return's sensitivity to the prior, and the default limits that follow it."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from mmmlab.mmm import attribution, checks, predictive, sensitivity
from mmmlab.planning import planner, support
from mmmlab.reports import fit_tables


def test_with_no_data_every_return_is_wholly_the_priors(fitted):
    beliefs = fitted.priors.copy()
    beliefs.loc["radio", ["roi_low", "roi_high", "pooled"]] = 0.5, 3, False
    # Additive sales, since a multiplicative prior is cut where media would exceed them.
    additive = replace(fitted, priors=beliefs, design=replace(fitted.design, additive=True))
    before, roi = predictive.prior(additive, 20_000)
    np.testing.assert_allclose(sensitivity.to_priors(before, roi), 1, atol=0.07)


def test_it_is_the_slope_of_the_reweighted_mean(fitted, roi):
    beliefs = fitted.priors.copy()
    beliefs.loc["print", ["roi_low", "roi_high", "pooled"]] = 0.1, 3, False
    worth = fitted.design.mean_sales / fitted.data.spend["print"].mean()
    sd = np.log(30) / 2 / stats.norm.ppf(0.95)
    own = fitted.fit["share"][:, -1] * worth
    moved = stats.lognorm.pdf(own, sd, 0, 0.3**0.5 * 1.001) / stats.lognorm.pdf(
        own, sd, 0, 0.3**0.5
    )
    slope = (np.average(roi[:, -1], weights=moved) / roi[:, -1].mean() - 1) / 0.001
    found = sensitivity.to_priors(replace(fitted, priors=beliefs), roi)
    assert found["print"] == pytest.approx(slope, rel=0.01)


def test_labels_follow_the_number(fitted, roi):
    verdict = checks.verdict(fitted, roi)
    graded = replace(
        verdict, silent=("radio",), sensitivity=verdict.sensitivity | {"social": 0.5, "radio": 0.9}
    )
    table = fit_tables.returns(fitted, attribution.attribute(fitted), graded)
    assert table.loc[["tv", "social", "radio"], "evidence"].tolist() == [
        "informed by data",
        "partly the prior's",
        "data say nothing",
    ]


def test_a_channels_budget_has_no_cliff(fitted, verdict):
    levels, totals = np.arange(0.0, 0.81, 0.05), []
    for level in levels:
        silent = ("radio",) if level >= sensitivity.SILENT else ()
        graded = replace(verdict, silent=silent, sensitivity={"radio": level})
        best = planner.plan(fitted, graded)
        totals.append(best.spend["radio"].sum() / best.problem.horizon.last_year()["radio"].sum())
    assert totals[0] < 0.5 and totals[-1] == pytest.approx(1, abs=1e-4)
    steepest = 2 * 0.05 / (sensitivity.SILENT - support.FREE)  # of a square, at its end
    assert np.diff(totals).min() > -1e-3 and np.diff(totals).max() < steepest

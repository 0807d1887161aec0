"""A report's words follow from its numbers, and it advises no more than the evidence carries."""

from dataclasses import replace

import matplotlib.pyplot as plt
import pytest

from mmmlab.mmm import checks
from mmmlab.planning import budgets, evidence, planner
from mmmlab.reports import fit_text, plan_figures, plan_tables, plan_text

TESTED = {"holdout_error": 0.03, "naive_error": 0.1, "coverage": (12, 13)}


@pytest.fixture(scope="module")
def planned(fitted, verdict):
    best = planner.plan(fitted, verdict)
    rivals = planner.rivals(best)
    return best, rivals, planner.gains(best, rivals), budgets.frontier(best)


def words(planned, verdict, margin):
    best, rivals, gains, curve = planned
    doubt = evidence.about_the_budget(verdict, gains, best)
    profitable = budgets.most_profitable(curve, margin) if margin and not doubt else None
    action = plan_text.advice(best, rivals, evidence.about_the_plan(verdict, gains, best))[0]
    return action, plan_text.budget(best, curve, margin, doubt, profitable)


@pytest.mark.parametrize("flaw", [{"holdout_error": 0.2}, {"coverage": (49, 91)}])
def test_a_fit_that_fails_its_test_gives_no_advice(planned, example, verdict, flaw):
    flawed = replace(verdict, **TESTED | flaw)
    action, budget = words(planned, flawed, 0.4)
    assert action == "Keep your plan." and budget.startswith("There is no advice")
    assert len(fit_text.warnings(example, flawed)) == 1


def test_advice_on_the_budget_needs_a_margin_and_has_an_interval(planned, example, verdict):
    sound = replace(verdict, **TESTED)
    assert not fit_text.warnings(example, sound)
    action, budget = words(planned, sound, None)
    assert action.startswith("Spend") and "give `margin`" in budget
    assert "most profitable budget is about" in (advised := words(planned, sound, 0.15)[1])
    assert "90% interval" in advised
    unknown = replace(sound, silent=tuple(example.channels))
    action, budget = words(planned, unknown, 0.15)
    assert action == "Keep your plan." and budget.startswith("There is no advice")


def test_no_other_budget_is_advised_where_this_one_may_be_best(planned):
    best, _, _, curve = planned
    near = {"best": 1.1 * best.budget, "low": 0.9 * best.budget, "high": 1.2 * best.budget}
    assert "no evidence for another budget" in plan_text.budget(best, curve, 0.4, None, near)


def test_a_plan_that_the_limits_rule_out_cannot_simply_be_kept(fitted, verdict):
    best = planner.plan(fitted, verdict, limits={"search": {"max": "50%"}})
    action, reason = plan_text.advice(best, planner.rivals(best), evidence.Doubt.NO_CLEAR_GAIN)
    assert "as far as your limits allow" in action and "search: max of 50% of last year" in reason


def test_the_top_says_what_is_wrong(example, fitted, verdict, roi):
    assert "85% of sales" in fit_text.warnings(example, replace(verdict, media_share=0.85))[0]
    diverging = fitted.fit.diverging.copy()
    diverging[0, :3] = True
    troubled = checks.verdict(replace(fitted, fit=replace(fitted.fit, diverging=diverging)), roi)
    assert "not converged: there are 3 divergent" in fit_text.headline(example, troubled)


def test_a_kept_share_is_the_one_in_the_table(fitted, verdict):
    best = planner.plan(fitted, replace(verdict, silent=("radio",)))
    row = plan_tables.totals(best).loc["radio"]
    assert row["change"] == "+0%" and row["share"] == row["its share"]
    assert "share of the budget is kept for radio." in " ".join(plan_text.notes(best))


def test_a_years_plan_shows_every_amount(fitted, verdict):
    best = planner.plan(fitted, verdict, weeks=52)
    assert sum(len(figure.axes[0].texts) for _, figure in plan_figures.calendars(best)) == 52 * 5
    months = plan_tables.by_month(best)
    assert sum(table.loc["(all)"].sum() for table in months) == pytest.approx(best.budget)
    plt.close("all")

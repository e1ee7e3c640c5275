"""Judging a growing log on the way to its planned size."""

import math

import polars as pl
import pytest
from scipy import stats

from evalframe import InputError, UsageError, evaluate
from tests.support.logs import binary


def paired(fixed, broken, cases):
    same = (cases - fixed - broken) // 2
    cells = {
        "y_true": [1, 0, 1, 1],
        "new": [1, 0, 1, 0],
        "old": [1, 0, 0, 1],
        "k": [same, same, fixed, broken],
    }
    return evaluate(cells, prediction=["new", "old"], count="k")


@pytest.mark.parametrize("planned", [2000, 4000, 20_000])
def test_a_check_has_obrien_and_flemings_bounds(planned):
    evaluation = paired(110, 90, 2000)
    once, looking = (
        evaluation.check("new", "old", metrics="accuracy", planned_cases=each).table
        for each in (None, planned)
    )
    ratio = (looking["difference"] - looking["lower"]).item() / (once["difference"] - once["lower"]).item()
    assert ratio == pytest.approx(1.959964 / 1.644854 * math.sqrt(planned / 2000))


def test_an_early_lead_must_be_far_larger():
    evaluation = paired(130, 90, 2000)
    z = stats.norm.isf(stats.binomtest(130, 220).pvalue / 2)
    kinds = [evaluation.verdict(rank_by="accuracy", planned_cases=each).kind for each in (None, 2000, 8000)]
    assert kinds == ["best", "best", "too_close"]
    p_value = evaluation.leaderboard(rank_by="accuracy", planned_cases=8000)["p_adjusted"][1]
    assert p_value == pytest.approx(4 * stats.norm.sf(z / 2))
    assert "2,000 of 8,000 planned cases" in evaluation.report(planned_cases=8000).to_text()


def test_skill_and_weak_slices_wait_too():
    cells = {
        "y_true": [1, 1, 0, 0] * 2,
        "y_pred": [1, 0, 0, 1] * 2,
        "site": [*"aaaabbbb"],
        "k": [70, 30, 70, 30, 45, 55, 50, 50],
    }
    evaluation = evaluate(cells, count="k", by="site")
    found = [
        (
            evaluation.verdict(planned_cases=each).kind,
            "weak_slice" in [f.code for f in evaluation.findings(planned_cases=each)],
        )
        for each in (None, 40_000)
    ]
    assert found == [("only_model", True), ("no_skill", False)]


def test_a_log_that_has_outgrown_its_plan_is_refused():
    assert paired(110, 90, 2000).verdict(planned_cases=1900).kind == "too_close"
    with pytest.raises(InputError, match="2,000 cases, well past planned_cases=1000"):
        paired(110, 90, 2000).check("new", "old", planned_cases=1000)


@pytest.mark.parametrize("planned", [0, -5, 2.5, True, "many"])
def test_a_plan_is_a_count(planned):
    for ask in (paired(1, 1, 100).verdict, lambda **given: paired(1, 1, 100).check("new", "old", **given)):
        with pytest.raises(UsageError, match="whole number"):
            ask(planned_cases=planned)


def test_a_whole_baseline_does_not_make_a_growing_candidate_look_finished():
    old, new = (
        binary(*cells).sample(fraction=1, shuffle=True, seed=0).with_row_index("id")
        for cells in [(800, 200, 200, 800)] * 2
    )
    new = new.head(400).with_columns(y_pred=pl.when(pl.col("id") < 60).then("y_true").otherwise("y_pred"))
    whole, trimmed = (evaluate({"old": each, "new": new}, id="id") for each in (old, old.head(400)))
    assert "400 of 2,000 planned" in whole.verdict(planned_cases=2000).message
    tables = [each.check("new", "old", planned_cases=2000).table["lower"].item() for each in (whole, trimmed)]
    assert tables[0] == pytest.approx(tables[1], abs=0.002)

"""Small inputs with known answers, and public logs with published ones."""

import json

import polars as pl
import pytest

import evalframe
from tests.support.logs import CASES, assert_summary, cases


def check(data, case):
    if "refused" in case:
        with pytest.raises(evalframe.InputError, match=case["refused"]):
            evalframe.evaluate(data, **case["options"])
        return None
    assert_summary(evaluation := evalframe.evaluate(data, **case["options"]), case["summary"])
    return evaluation


@pytest.mark.parametrize("case", cases("worked"), ids=lambda case: case["name"])
def test_worked_example(case):
    evaluation = evalframe.from_matrix(case["matrix"], **case["options"])
    assert_summary(evaluation, case["summary"])
    assert set(case["findings"]) <= {finding.code for finding in evaluation.findings()}


@pytest.mark.parametrize("case", cases("edge"), ids=lambda case: case["name"])
def test_edge_case(case):
    check(case["data"], case)


@pytest.mark.parametrize("case", cases("files"), ids=lambda case: case["data"])
def test_untidy_file(case):
    check(CASES / case["data"], case)


@pytest.mark.parametrize("needs", ["labels", "files", "scores"])
def test_reference_logs(reference_logs, needs):
    entries = [e for e in json.loads((reference_logs / "expected.json").read_text()) if e["needs"] == needs]
    assert entries
    for entry in entries:
        check(reference_logs / entry["data"], entry)


def test_more_reference_logs(reference_logs, subtests):
    entries = json.loads((reference_logs / "expected-more.json").read_text())
    for entry in (entry for entry in entries if "gaps" not in entry):
        with subtests.test(entry["name"]):
            data, options = entry["data"], entry["options"]
            data = (
                {name: reference_logs / path for name, path in data.items()}
                if isinstance(data, dict)
                else reference_logs / data
            )
            if "truth_from" in options:
                options["truth_from"] = reference_logs / options["truth_from"]
            if evaluation := check(data, entry):
                _assert_further_figures(evaluation, entry)


def _assert_further_figures(evaluation, entry):
    for share, values in entry.get("at_prevalence", {}).items():
        assert_summary(evaluation.at_prevalence(float(share)), {"model": values})
    for label, values in entry.get("per_class", {}).get("model", {}).items():
        row = evaluation.per_class(metrics=list(values)).filter(label=label).row(0, named=True)
        assert {name: row[name] for name in values} == pytest.approx(values, abs=1e-9)
    for metric, (low, high) in entry.get("bootstrap", {}).get("by_cluster", {}).items():
        found = evaluation.intervals(metrics=metric).select("lower", "upper").row(0)
        assert found == pytest.approx((low, high), abs=0.2 * (high - low)), metric


def test_delong_matches_proc(reference_logs):
    options = {"truth": "outcome", "positive": "Poor", "score": ["wfns", "s100b", "ndka"]}
    evaluation = evalframe.evaluate(reference_logs / "proc/aSAH.csv", **options)
    interval = evaluation.intervals(metrics=["roc_auc"]).filter(model="ndka")
    assert interval.select("lower", "upper").row(0) == pytest.approx((0.501245, 0.722671), abs=1e-6)
    p_values = evaluation.compare(metrics=["roc_auc"])["p_value"].to_list()
    assert p_values == pytest.approx([0.0271758, 0.00514558, 0.164295], rel=1e-5)
    assert evaluation.summary()["accuracy"].null_count() == 3
    assert [evaluation.verdict(rank_by=by).model for by in (None, "roc_auc")] == ["s100b", "wfns"]


def test_corrected_fold_test_on_digits(reference_logs):
    evaluation = evalframe.evaluate(reference_logs / "digits_cv.csv", positive="eight")
    tests = evaluation.compare(baseline="logreg", metrics=["f1"], method="folds")
    assert tests.filter(model="logreg_balanced")["p_value"].item() == pytest.approx(0.066, abs=5e-4)


def test_forest_wins_digits_once_its_cutoff_is_right(reference_logs):
    options = {"positive": "eight", "id": "sample_id", "score": "y_score"}
    evaluation = evalframe.evaluate(reference_logs / "digits_cv.csv", **options)
    verdict = evaluation.verdict(miss_cost=10)
    assert (verdict.kind, verdict.model) == ("probably_best", "forest")
    assert verdict.threshold == pytest.approx(0.11, abs=0.005)
    best = evaluation.best_threshold(miss_cost=10)
    assert best.filter(model="forest").select("tp", "fp", "held_out").row(0) == (55, 53, True)
    assert best.filter(model="logreg_balanced").select("threshold", "tp", "fp").row(0) == (None, 55, 125)
    page = evaluation.report(miss_cost=10).to_text()
    for fact in ("cut-off lowered to 0.11", "about 55 of 60, with about 53 false alarms", "misses 24 of 60"):
        assert fact in page
    assert "82% to 96%" in page
    assert "As logged, forest misses 44" in page


def test_confidence_is_not_taken_for_a_score(reference_logs):
    log = pl.read_csv(reference_logs / "pycaret/predictions_classification.csv")
    with pytest.raises(evalframe.InputError, match="confidence in the predicted class"):
        evalframe.evaluate(log, truth="PCR", score="prediction_score")

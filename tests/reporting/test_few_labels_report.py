"""A report on few labels says how few, and quotes estimates as estimates."""

import json

import polars as pl
import pytest

from evalframe import evaluate, plan_audit
from tests.support.audits import fully_labelled, queue, weighted
from tests.support.reports import words


def test_page_1_has_the_labels_the_estimates_and_what_to_label_next():
    log = queue()
    report, rows = evaluate(log, prediction="old", missing="estimate").report(), weighted(log, "old")
    text, positives = " ".join(report.to_text().split()), (rows["y_true"] * rows["w"]).sum()
    assert (
        report.headline
        == f"The model catches an estimated {log.filter(old=1)['y_true'].sum()} of {positives:.0f} “1” cases"
    )
    for part in ("One model, 6,000 cases", f"Only {len(rows):,} cases have a label", "picked at random"):
        assert part in text
    assert "label more of the cases where the model answers “0”" in text
    assert f"One label stands for 1 to {rows['w'].max():.0f} cases" in words(report)


def test_a_planned_audit_is_reported_as_its_whole_log():
    todo = plan_audit(fully_labelled(), 500, prediction="old")
    text = " ".join(
        evaluate(todo, prediction="old", weight="weight", strata="stratum").report().to_text().split()
    )
    assert "One model, 6,000 cases" in text
    assert "Only 500 cases have a label" in text
    scaled = todo.with_columns(pl.col("weight") / 6000)
    assert "sums of weights" in words(
        evaluate(scaled, prediction="old", weight="weight", strata="stratum").report()
    )


@pytest.mark.parametrize("language", ["en", "ko"])
def test_a_stratum_without_labels_leaves_no_count_of_misses(language):
    log = queue(audit=0)
    report = evaluate(log, prediction=["old", "new"], missing="estimate").report(language=language)
    assert f"{log['y_true'].null_count():,}" in report.to_text()
    assert not any(word in words(report) for word in ("Missed", "catches", "accurate", "놓친"))
    assert [each["recall"] for each in json.loads(report.to_json())["summary"]] == [None, None]

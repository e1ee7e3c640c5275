import numpy as np
import polars as pl
import pytest

from evalframe import InputError, evaluate, from_matrix
from tests.support.logs import binary, scored, worked


def found(evaluation, code):
    return [finding for finding in evaluation.findings() if finding.code == code]


def test_the_imbalanced_example():
    evaluation = worked("imbalanced")
    accurate, other = evaluation.models
    assert evaluation.findings()[0].severity == "critical"
    assert accurate in [each.model for each in found(evaluation, "no_better_than_majority")]
    assert [(each.model, each.label) for each in found(evaluation, "class_never_found")] == [
        (accurate, label) for label in "BCD"
    ]
    (misranks,) = found(evaluation, "accuracy_misranks")
    assert (misranks.model, misranks.evidence["leader"]) == (accurate, other)
    winners = found(evaluation, "metrics_disagree")[0].evidence["winners"]
    assert {name for name, model in winners.items() if model == other} == {"macro_f1", "balanced_accuracy"}


def test_balanced_data_has_nothing_to_warn_of():
    assert not {each.code for each in worked("four_classes").findings()} & {"imbalanced", "accuracy_misranks"}


def test_a_tie_with_the_majority_guess_counts():
    assert found(evaluate(binary(5, 5, 5, 85)), "no_better_than_majority")
    assert not found(evaluate(binary(5, 5, 4, 86)), "no_better_than_majority")


def test_different_class_supports():
    evaluation = from_matrix({"a": [[50, 0], [0, 50]], "b": [[60, 0], [0, 40]]}, rows="truth")
    assert [each.model for each in found(evaluation, "different_test_sets")] == ["b"]


def test_dropped_rows_few_examples_and_a_fold_without_a_class():
    log = {"y_true": [0, 0, 1, 0, None], "y_pred": [0, 0, 1, 0, 0], "fold": [0, 1, 1, 0, 0]}
    evaluation = evaluate(log, missing="drop")
    assert found(evaluation, "rows_dropped")[0].evidence == {"rows": 1, "kept": 4, "columns": {"y_true": 1}}
    assert [(each.label, each.group) for each in found(evaluation, "fold_missing_class")] == [
        (1, {"fold": 0})
    ]
    assert found(evaluation, "few_examples")[0].evidence == {"n": 1, "classes": 2}


def test_labels_that_look_alike():
    log = {"y_true": ["fraud", "Fraud.", "ok"], "y_pred": ["fraud", "ok", "ok"]}
    evaluation = evaluate(log, allow="labels_look_alike")
    assert found(evaluation, "labels_look_alike")[0].evidence == {"labels": ["Fraud.", "fraud"]}


def test_a_weak_slice_stands_out_from_many():
    rng = np.random.default_rng(0)
    site, truth = np.arange(40_000) % 200, rng.integers(0, 2, 40_000)
    for weak_rate, expected in ((0.9, []), (0.6, [{"site": 7}])):
        right = rng.random(40_000) < np.where(site == 7, weak_rate, 0.9)
        log = {"site": site, "y_true": truth, "y_pred": np.where(right, truth, 1 - truth)}
        assert [each.group for each in found(evaluate(log, by="site"), "weak_slice")] == expected


def test_a_slice_is_not_weak_for_its_mix_of_classes():
    log = pl.concat([binary(500, 500, 1, 99, site="hard"), binary(50, 50, 10, 990, site="easy")])
    assert not found(evaluate(log, by="site"), "weak_slice")


def test_a_good_ranking_with_the_wrong_cut_off_wins():
    log = scored(n=2000, skills=(3.5, 1.5))
    squeezed = pl.when(model="m0").then(pl.col("score") / 2).otherwise("score")
    evaluation = evaluate(log.with_columns(score=squeezed).drop("y_pred"), score="score", id="id")
    assert evaluation.summary(metrics="macro_f1")["macro_f1"].arg_max() == 1
    verdict, finding = evaluation.verdict(), found(evaluation, "better_threshold")[0]
    assert (verdict.kind, verdict.model, verdict.threshold) == ("best", "m0", finding.evidence["threshold"])
    assert "If no cut-off may move, m1 leads" in verdict.message


@pytest.mark.parametrize(
    ("kind", "matrices"),
    [
        ("best", {"b": [[900, 20], [40, 40]], "a": [[900, 20], [5, 75]]}),
        ("too_close", {"b": [[900, 20], [7, 73]], "a": [[900, 20], [5, 75]]}),
        ("no_skill", {"a": [[920, 0], [80, 0]], "b": [[100, 820], [70, 10]]}),
        ("too_few", {"b": [[900, 20], [9, 0]], "a": [[920, 0], [0, 9]]}),
        ("only_model", {"a": [[900, 20], [5, 75]]}),
    ],
)
def test_each_kind_of_verdict(kind, matrices):
    verdict = from_matrix(matrices, rows="truth").verdict()
    assert (verdict.kind, verdict.model, verdict.runner_up) == (kind, "a", "b" if "b" in matrices else None)


def test_a_lead_that_one_fold_carries_is_only_probable():
    truth = np.arange(1000) % 2
    log = {
        "y_true": truth,
        "fold": np.arange(1000) // 200,
        "a": truth,
        "b": np.where(np.arange(1000) < 60, 1 - truth, truth),
    }
    verdict = evaluate(log, prediction=["a", "b"]).verdict()
    assert verdict.kind == "probably_best"
    assert "probably" in verdict.message
    assert "between folds" in verdict.message


def test_a_cost_decides_the_leader():
    evaluation = from_matrix({"shy": [[920, 0], [40, 40]], "keen": [[820, 100], [0, 80]]}, rows="truth")
    assert [evaluation.verdict(miss_cost=cost).model for cost in (2, 3)] == ["shy", "keen"]
    with pytest.raises(InputError, match="leave out rank_by="):
        evaluation.verdict(miss_cost=2, rank_by="mcc")

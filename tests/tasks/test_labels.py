import unicodedata

import numpy as np
import polars as pl
import pytest

from evalframe import InputError, evaluate, merge
from tests.support.logs import binary


def run(truth, prediction, **options):
    return evaluate({"y_true": truth, "y_pred": prediction}, **options)


@pytest.mark.parametrize(
    ("truth", "prediction", "labels"),
    [
        ([1, 0], [1.0, 0.0], [0, 1]),
        ([True, False], ["1", "0"], [0, 1]),
        ([True, False], ["TRUE", "false"], [False, True]),
        (["007", "7"], ["007", "7"], ["7", "007"]),
        (["NA", "None"], [" NA", "None "], ["NA", "None"]),
        (["Fraud", "Ok"], ["fraud", "ok"], ["Fraud", "Ok"]),
        (["고양이", "é"], [unicodedata.normalize("NFD", text) for text in ("고양이", "é")], ["é", "고양이"]),
        ([10, 2], ["10.0", "2"], [2, 10]),
        ([2**53 + 1, 2**53], [str(2**53 + 1), str(2**53)], [2**53, 2**53 + 1]),
    ],
)
def test_spellings_of_one_class(truth, prediction, labels):
    evaluation = run(truth, prediction)
    assert evaluation.labels == labels
    assert list(map(type, evaluation.labels)) == list(map(type, labels))
    assert evaluation.summary()["accuracy"].item() == 1


@pytest.mark.parametrize("stray", ["Fraud", "Fraud.", "\uff46\uff52\uff41\uff55\uff44", "fraud\u200b"])
def test_a_stray_spelling_is_refused_or_kept_apart(stray):
    log = {"y_true": ["fraud", "fraud", "ok"], "y_pred": ["fraud", stray, "ok"]}
    with pytest.raises(InputError, match="look alike"):
        evaluate(log)
    evaluation = evaluate(log, allow="labels_look_alike")
    assert len(evaluation.labels) == 3
    assert "labels_look_alike" in [finding.code for finding in evaluation.findings()]


def test_merged_shards_settle_labels_as_the_whole_log_would():
    shards = [run(["Cat", "dog"], ["cat", "dog"]), run(["cat", "dog"], ["cat", "dog"])]
    assert [shard.summary()["accuracy"].item() for shard in shards] == [1, 1]
    with pytest.raises(InputError, match="look alike"):
        merge(shards)
    assert merge(shards, allow="labels_look_alike").summary()["accuracy"].item() == 0.75


def test_the_positive_class_is_never_guessed_from_order():
    assert run([0, 1], [0, 1]).positive == 1
    assert run([True, False], [True, True]).positive is True
    assert run(["no", "yes"], ["no", "yes"]).positive is None
    assert run([1, 2], [1, 2]).positive is None


def test_declared_labels_set_the_order():
    assert run(["b", "a"], ["b", "a"], labels=["b", "c", "a"]).matrix().columns == ["truth", "b", "c", "a"]


@pytest.mark.parametrize(
    ("truth", "prediction", "options", "cause"),
    [
        ([], [], {}, "no rows"),
        ([0, 1], [0.2, 0.9], {}, 'score="y_pred" prediction=None'),
        (["cat", "dog"], [0, 1], {}, "share no label"),
        (["a", "b"], ["a", "c"], {"labels": ["a", "b"]}, "does not declare: 'c'"),
        (["fraud", "ok"], ["ok", "ok"], {"positive": "frad"}, "Did you mean 'fraud'"),
        ([1.0, float("nan")], [1, 0], {}, "'y_true' in 1 row"),
        (["a", "b"], ["a", "  "], {}, "'y_pred' in 1 row"),
        ([None], [1], {"missing": "drop"}, "Every row has a missing value"),
        ([0, 1], [0], {}, "differ in length"),
        ([[0], [1]], [0, 1], {}, "holds one label a row, and the other side holds several"),
        (np.arange(100_001), np.zeros(100_001, int), {}, "looks like an id"),
    ],
)
def test_refusals(truth, prediction, options, cause):
    with pytest.raises(InputError, match=cause):
        run(truth, prediction, **options)


def test_dropped_rows_are_a_finding():
    evaluation = run([1, None, 0, 1], [1, 1, None, 0], missing="drop")
    (finding,) = (each for each in evaluation.findings() if each.code == "rows_dropped")
    assert finding.evidence == {"rows": 2, "kept": 2, "columns": {"y_pred": 1, "y_true": 1}}


@pytest.mark.parametrize(
    ("role", "value"),
    [("weight", -1.0), ("weight", float("inf")), ("weight", float("nan")), ("count", 1.5), ("count", -1.0)],
)
def test_bad_masses(role, value):
    with pytest.raises(InputError, match="'x'"):
        evaluate(binary(1, 0, 0, 1).with_columns(x=pl.Series([1.0, value])), **{role: "x"})


def test_model_names_are_text_in_natural_order():
    log = pl.concat([binary(1, 0, 0, 1, model=number) for number in (10, 2)])
    assert evaluate(log).models == ["2", "10"]
    assert evaluate(log, model=None).summary()["n"].to_list() == [4]


def test_a_no_break_space_is_a_space():
    assert evaluate({"y_true": ["not\xa0ok", "ok"], "y_pred": ["not ok", "ok"]}).labels == ["not ok", "ok"]

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import evalframe
from evalframe import InputError, evaluate, from_matrix
from tests.support.logs import binary, scored, worked


def test_matrix_orientations():
    by_truth = from_matrix([[15, 5], [15, 65]], rows="truth", labels=["yes", "no"], positive="yes")
    assert_frame_equal(by_truth.per_class(), worked("binary").per_class())
    assert by_truth.matrix().to_dicts() == [
        {"truth": "yes", "yes": 15, "no": 5},
        {"truth": "no", "yes": 15, "no": 65},
    ]


def test_matrix_from_numpy_and_a_crosstab():
    assert from_matrix(np.array([[9, 1], [3, 7]]), rows="truth").summary()["recall"].item() == 0.7
    crosstab = pd.crosstab(pd.Series(list("aabc")), pd.Series(list("abbb")))
    assert from_matrix(crosstab, rows="truth").per_class()["tp"].to_list() == [1, 1, 0]


@pytest.mark.parametrize(
    ("matrix", "options", "cause"),
    [
        ([[1, 2, 3], [4, 5, 6]], {}, "not square"),
        ([[0.9, 0.1], [0.2, 0.8]], {}, "whole counts"),
        ([[1, -1], [0, 1]], {}, "whole counts"),
        ([[0, 0], [0, 0]], {}, "no cases"),
        ([[1, 0], [0, 1]], {"labels": ["a"]}, "2 classes, not 1"),
        ([[1, 0], [0, 1]], {"rows": "columns"}, "'truth' or 'prediction'"),
    ],
)
def test_bad_matrix(matrix, options, cause):
    with pytest.raises(InputError, match=cause):
        from_matrix(matrix, **{"rows": "truth"} | options)


def test_class_a_of_the_four_class_example():
    assert worked("four_classes").per_class().select("label", "tp", "fp", "fn", "tn").row(0) == (
        "A",
        9,
        6,
        1,
        64,
    )


def test_fold_summary_skips_undefined_folds():
    log = pl.concat([binary(3, 1, 0, 4, fold=0), binary(1, 1, 0, 4, fold=1), binary(0, 0, 1, 4, fold=2)])
    row = evaluate(log).fold_summary(metrics=["recall"]).row(0, named=True)
    spread = np.std([0.75, 0.5], ddof=1)
    assert list(row.values()) == pytest.approx(["model", "recall", 0.625, spread, 0.5, 0.75, 2, 4 / 6])


def test_one_row():
    row = evaluate({"y_true": ["a"], "y_pred": ["a"]}).summary().row(0, named=True)
    assert (row["n"], row["accuracy"], row["mcc"]) == (1, 1, None)


def test_slices_are_keys_and_a_null_is_a_group():
    log = binary(1, 1, 1, 1).with_columns(precision=pl.Series(["fp16", None, "fp16", "fp32"]))
    with pytest.raises(InputError, match=r'by=\{"precision": "precision_slice"\}'):
        evaluate(log, by="precision")
    evaluation = evaluate(log, by={"precision": "dtype"})
    assert evaluation.summary(metrics=["accuracy"]).rows() == [
        ("model", "fp16", 2, 0.5),
        ("model", "fp32", 1, 1.0),
        ("model", None, 1, 0.0),
    ]
    assert evaluation.summary(by=[], metrics=["accuracy"]).rows() == [("model", 4, 0.5)]


def test_counts_are_integers_unless_weighted():
    assert evaluate(scored()).per_class().schema["tp"] == pl.Int64
    weighted = evaluate(scored(), weight="w")
    assert weighted.per_class().schema["tp"] == pl.Float64
    assert weighted.summary()["n"].to_list() == [600, 600]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda ev: ev.summary(metrics=["macro_f11x"]), "Did you mean 'macro_f1'"),
        (lambda ev: ev.summary(metrics=["f1"]), "positive="),
        (lambda ev: ev.summary(metrics=["roc_auc"]), "needs scores"),
        (lambda ev: ev.summary(by="region"), "no slice 'region'"),
        (lambda ev: ev.per_class(metrics=["accuracy"]), "whole model"),
        (lambda ev: ev.fold_summary(), "needs folds"),
        (lambda ev: ev.matrix(), "several models"),
        (lambda ev: ev.intervals(level=95), "between 0 and 1"),
        (lambda ev: ev.compare(method="examples"), "id="),
        (lambda ev: ev.verdict(miss_cost=5), "positive="),
        (lambda ev: ev.verdict(miss_cost=5, rank_by="mcc"), "leave out rank_by"),
    ],
)
def test_a_bad_question_names_its_fix(call, cause):
    with pytest.raises(InputError, match=cause):
        call(worked("imbalanced"))


def test_evaluation_describes_itself():
    evaluation = worked("cancer")
    assert (evaluation.models, evaluation.labels) == (["A", "B"], ["cancer", "healthy"])
    assert evaluation.positive == "cancer"
    assert "0.690" in repr(evaluation)
    assert isinstance(evaluation, evalframe.Evaluation)


def test_the_totals_of_a_crosstab_are_no_class():
    sides = pd.Series(list("aabc")), pd.Series(list("abbb"))
    clean, margins = pd.crosstab(*sides), pd.crosstab(*sides, margins=True)
    named = pd.crosstab(*sides, margins=True, margins_name="Total")
    for table in (margins, margins.iloc[:-1], margins.iloc[:, :-1], named):
        assert_frame_equal(*(from_matrix(each, rows="truth").per_class() for each in (table, clean)))
    with pytest.raises(InputError, match="add up the others"):
        from_matrix([[1, 1, 2], [0, 2, 2], [1, 3, 4]], rows="truth")
    classes = ["Some", "All"]
    assert from_matrix(pd.DataFrame([[5, 0], [5, 0]], classes, classes), rows="truth").labels == classes


CELLS = [[9, 1], [3, 7]]


@pytest.mark.parametrize(
    ("frame", "labels", "hits"),
    [
        (pd.DataFrame(CELLS, range(1, 3), range(1, 3)), None, {1: 9, 2: 7}),
        (pd.DataFrame(CELLS, range(1, 3), range(1, 3)), ["a", "b"], {"a": 9, "b": 7}),
        (pd.DataFrame(CELLS, range(1, 3), ["a", "b"]), None, {"a": 9, "b": 7}),
        (pd.DataFrame(CELLS).iloc[::-1], None, {0: 9, 1: 7}),
        (pd.DataFrame(CELLS), [1, 0], {1: 9, 0: 7}),
        (pd.DataFrame(CELLS, ["b", "a"]), ["a", "b"], {"b": 9, "a": 7}),
        (pd.DataFrame(CELLS, columns=["1", "0"]), None, {1: 9, 0: 7}),
        (pl.DataFrame(CELLS, ["1", "0"], orient="row"), None, {1: 9, 0: 7}),
        (pl.DataFrame(CELLS, ["b", "a"], orient="row"), ["a", "b"], {"b": 9, "a": 7}),
        (pl.DataFrame(CELLS, ["b", "a"], orient="row"), None, {0: 9, 1: 7}),
        (pl.DataFrame(CELLS, ["pred_0", "pred_1"], orient="row"), ["x", "y"], {"x": 9, "y": 7}),
    ],
)
def test_a_frame_brings_its_labels_but_not_its_headings(frame, labels, hits):
    assert dict(from_matrix(frame, rows="truth", labels=labels).per_class()["label", "tp"].rows()) == hits


def test_inventing_a_class_does_not_lower_the_miss_rate():
    log = {"y_true": list("aabb"), "invents": list("acbb"), "errs": list("abbb")}
    table = evaluate(log, prediction=["invents", "errs"]).summary(metrics=["macro_fnr", "macro_recall"])
    assert table.drop("n").rows() == [("invents", 0.5, 0.5), ("errs", 0.25, 0.75)]

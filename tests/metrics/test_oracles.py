import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from sklearn import metrics as sk

import evalframe
from evalframe.doubts import CODES
from evalframe.metrics import measures, registry
from tests.support import oracles
from tests.support.logs import grouped_logs

# scikit-learn warns of every empty class.
pytestmark = pytest.mark.filterwarnings("ignore")

AVERAGED = [f"{average}_{name}" for average in measures.AVERAGES for name in ("precision", "recall", "f1")]
OF_A_MODEL = oracles.OF_A_MODEL | oracles.OF_ORDERED_CLASSES
LABEL_METRICS = [*OF_A_MODEL, *oracles.OF_A_CLASS, *AVERAGED]
CLASSES = {"labels": range(4), "positive": 1, "allow": CODES}


def same(ours, theirs):
    return ours is None if np.isnan(theirs) else ours == pytest.approx(theirs, abs=1e-9)


def groups(log, table, weighted):
    """Each row of a table by fold, with the arrays of its group."""
    for row in table.iter_rows(named=True):
        rows = log.filter(model=row["model"], fold=row["fold"])
        weights = rows["w"].to_numpy() if weighted else np.ones(rows.height)
        if weights.sum():
            yield row, rows["y_true"].to_numpy(), rows["y_pred"].to_numpy(), rows["score"].to_numpy(), weights


def test_every_metric_has_an_oracle():
    assert registry.REGISTRY.keys() <= {*oracles.OF_A_CLASS, *OF_A_MODEL, *oracles.OF_SCORES}


@given(grouped_logs(), st.booleans())
def test_summary_agrees_with_scikit_learn(log, weighted):
    evaluation = evalframe.evaluate(log, weight="w" if weighted else None, **CLASSES)
    for row, y, p, _, w in groups(log, evaluation.summary(by="fold", metrics=LABEL_METRICS), weighted):
        expected = {name: oracle(y, p, w) for name, oracle in OF_A_MODEL.items()}
        expected |= {name: oracle(y == 1, p == 1, w) for name, oracle in oracles.OF_A_CLASS.items()}
        for average in measures.AVERAGES:
            values = sk.precision_recall_fscore_support(
                y, p, average=average, sample_weight=w, zero_division=0
            )
            expected |= zip((f"{average}_{n}" for n in ("precision", "recall", "f1")), values, strict=False)
        assert row["n"] == len(y)
        assert [name for name, value in expected.items() if not same(row[name], value)] == []


@given(grouped_logs(classes=3), st.booleans())
def test_per_class_agrees_with_scikit_learn(log, weighted):
    log = log.with_columns(model=pl.lit("a"))
    evaluation = evalframe.evaluate(log, weight="w" if weighted else None, **CLASSES)
    table = evaluation.per_class(by="fold", metrics=["precision", "specificity", "f2"])
    for row, y, p, _, w in groups(log, table, weighted):
        y, p = y == row["label"], p == row["label"]
        counts = sk.confusion_matrix(y, p, labels=[False, True], sample_weight=w).ravel()
        assert [row[name] for name in ("tn", "fp", "fn", "tp")] == pytest.approx(counts)
        assert all(same(row[name], oracles.OF_A_CLASS[name](y, p, w)) for name in table.columns[-3:])


@given(grouped_logs(classes=3), st.booleans())
def test_score_metrics_agree_with_scikit_learn(log, weighted):
    evaluation = evalframe.evaluate(log, score="score", weight="w" if weighted else None, **CLASSES)
    for row, y, _, s, w in groups(
        log, evaluation.summary(by="fold", metrics=list(oracles.OF_SCORES)), weighted
    ):
        assert [
            name for name, oracle in oracles.OF_SCORES.items() if not same(row[name], oracle(y == 1, s, w))
        ] == []


@given(grouped_logs(), st.randoms())
def test_row_order_and_relabelling_change_nothing(log, random):
    names = dict(zip(range(4), random.sample(["z", "007", "NA", "고양이"], 4), strict=True))
    renamed = log.sample(fraction=1, shuffle=True, seed=1).with_columns(
        pl.col("y_true", "y_pred").replace_strict(names)
    )
    wanted = [name for name in (*LABEL_METRICS, *oracles.OF_SCORES) if name not in oracles.OF_ORDERED_CLASSES]
    first = evalframe.evaluate(log, score="score", **CLASSES)
    second = evalframe.evaluate(renamed, score="score", labels=sorted(names.values()), positive=names[1])
    assert_frame_equal(*(each.summary(by="fold", metrics=wanted) for each in (first, second)), abs_tol=1e-12)


@given(grouped_logs(), st.sampled_from([None, "w"]))
def test_a_count_is_repeated_rows(log, weight):
    options = {"score": "score", "weight": weight, **CLASSES}
    counted = evalframe.evaluate(log, count="times", **options)
    repeated = evalframe.evaluate(log[np.repeat(np.arange(log.height), log["times"])], **options)
    for table in ("summary", "per_class", "confusion", "thresholds", "calibration"):
        assert_frame_equal(getattr(counted, table)(by="fold"), getattr(repeated, table)(by="fold"))
    wanted = ["recall", "mcc", "roc_auc"]
    assert_frame_equal(counted.intervals(metrics=wanted), repeated.intervals(metrics=wanted))


@given(grouped_logs(), st.sampled_from([None, "w"]))
def test_the_confusion_table_is_a_log(log, weight):
    first = evalframe.evaluate(log, weight=weight, **CLASSES)
    cells = first.confusion(by="fold")
    second = evalframe.evaluate(cells, count="n", weight=weight and "weight", **CLASSES)
    assert_frame_equal(first.summary(by="fold"), second.summary(by="fold"))


def test_counts_of_ten_billion_stay_right():
    cells = {"y_true": [1, 1, 0, 0], "y_pred": [1, 0, 1, 0], "n": [4 * 10**10, 10**10, 10**10, 4 * 10**10]}
    evaluation = evalframe.evaluate(cells | {"s": [0.9, 0.1, 0.9, 0.1]}, count="n", score="s")
    row = evaluation.summary(metrics=["mcc", "kappa", "f1", "roc_auc"]).row(0)
    assert row == pytest.approx(("model", 10**11, 0.6, 0.6, 0.8, 0.8))
    assert evaluation.per_class()["tn"].to_list() == [4 * 10**10] * 2
    interval = evaluation.intervals(metrics=["macro_f1"]).row(0, named=True)
    assert 0.79999 < interval["lower"] < 0.8 < interval["upper"] < 0.80001

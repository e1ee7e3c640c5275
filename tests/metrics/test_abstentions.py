import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from sklearn import metrics as sk

from evalframe import InputError, evaluate, load
from tests.support import oracles
from tests.support.logs import assert_summary, grouped_logs

LOG = {"y_true": ["a", "a", "b", "b", "b"], "y_pred": ["a", "Refused ", "b", None, "a"]}
OPTIONS = {"abstain": "refused", "missing": "abstain"}


@pytest.mark.filterwarnings("ignore")
@given(grouped_logs(), st.booleans())
def test_an_abstention_is_a_miss_and_no_class(log, weighted):
    log = log.with_columns(pl.col("y_pred").replace(0, oracles.SILENT), model=pl.lit("a"), w=pl.col("w") + 1)
    y, p, w = (log[name].to_numpy() for name in ("y_true", "y_pred", "w"))
    w = w if weighted else np.ones(len(w))
    options = {"labels": sorted({*y, *p} - {oracles.SILENT}), "sample_weight": w, "zero_division": 0}
    names = ("accuracy", "answered", "answered_accuracy", "balanced_accuracy", "mcc", "kappa")
    expected = {name: oracles.OF_A_MODEL[name](y, p, w) for name in names}
    for average in ("macro", "micro", "weighted"):
        values = sk.precision_recall_fscore_support(y, p, average=average, **options)
        expected |= zip((f"{average}_{name}" for name in ("precision", "recall", "f1")), values, strict=False)
    if not expected["answered"]:
        expected["micro_precision"] = np.nan
    evaluation = evaluate(log, abstain=[oracles.SILENT], labels=range(4), weight="w" if weighted else None)
    ours = evaluation.summary(metrics=list(expected)).drop("model", "n").fill_null(np.nan).row(0, named=True)
    assert ours == pytest.approx(expected, abs=1e-9, nan_ok=True)


def test_the_tables_show_abstentions(tmp_path):
    evaluate(LOG, **OPTIONS).save(tmp_path / "saved.zip")
    evaluation = load(tmp_path / "saved.zip")
    assert evaluation.labels == ["a", "b"]
    assert evaluation.summary().select("accuracy", "answered").row(0) == pytest.approx((0.4, 0.6))
    assert evaluation.matrix().rows() == [("a", 1, 0, 1), ("b", 1, 1, 1)]
    again = evaluate(evaluation.confusion(), count="n", missing="abstain")
    assert_frame_equal(again.summary(), evaluation.summary())
    assert "gives no answer in 2 cases" in evaluation.report().to_text()


def test_a_blank_is_paired_like_any_answer():
    log = {"y_true": [0, 1] * 20, "a": [0, 1] * 20, "b": [0, 1] * 15 + [None] * 10}
    wide = evaluate(log, prediction=["a", "b"], missing="abstain")
    rows = pl.DataFrame(log).with_row_index("id").unpivot(["a", "b"], index=["id", "y_true"])
    long = evaluate(rows, model="variable", prediction="value", id="id", missing="abstain")
    for evaluation in (wide, long):
        test = evaluation.compare(metrics="accuracy").select("difference", "p_value", "n").row(0)
        assert test == pytest.approx((-0.25, 2 / 2**10, 40))


@pytest.mark.parametrize(
    ("log", "options", "cause"),
    [
        (LOG, {}, 'missing="abstain"'),
        (LOG | {"y_true": [None, "a", "b", "b", "b"]}, OPTIONS, "Only a prediction can be an abstention"),
        (LOG, OPTIONS | {"abstain": "b"}, "abstain="),
        (LOG, {"abstain": [""]}, 'missing="abstain"'),
        ({"y_true": [0, 1], "p": [0.1, 0.9]}, {"score": "p", "abstain": "refused"}, "prediction"),
    ],
)
def test_refusals(log, options, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(log, **options)


def test_five_language_models(reference_logs):
    entries = json.loads((reference_logs / "expected-more.json").read_text())
    (entry,) = (each for each in entries if each["name"].startswith("mmlu_pro: five models"))
    evaluation = evaluate(f"{reference_logs}/{entry['data']}", **entry["options"])
    assert_summary(evaluation, entry["summary"])
    assert evaluation.verdict().model == "gemini-1.5-flash-002"


@pytest.mark.parametrize("id", ["question_id", None])
def test_phi_3_does_not_beat_yi_by_its_blanks(reference_logs, id):
    log = pl.concat(
        pl.read_ndjson(reference_logs / f"mmlu_pro/{model}.jsonl.gz").with_columns(model=pl.lit(model))
        for model in ("Yi-34B", "Phi-3-mini-4k-instruct")
    )
    dropping, abstaining = (evaluate(log, truth="answer", id=id, missing=how) for how in ("drop", "abstain"))
    for metric in ("macro_f1", "accuracy", "mcc"):
        assert dropping.verdict(rank_by=metric).kind == "not_comparable"
    assert "comes from silence" in abstaining.verdict().message
    if id:
        assert abstaining.compare(metrics="accuracy")["p_value"].item() == pytest.approx(0.230753296069)

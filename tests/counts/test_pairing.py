import polars as pl
import pytest
from polars.testing import assert_frame_equal

from evalframe import InputError, evaluate
from evalframe.counts import raw
from tests.support.logs import scored

LOG = scored()
METRICS = ["accuracy", "macro_f1", "roc_auc"]


def test_ids_pair_as_columns_do():
    wide = LOG.pivot("model", index=["id", "y_true"], values=["y_pred", "score"])
    wide = wide.rename({"y_pred_m0": "m0", "y_pred_m1": "m1"})
    by_column = evaluate(wide, prediction=["m0", "m1"], score=["score_m0", "score_m1"])
    by_id = evaluate(LOG.sample(fraction=1, shuffle=True, seed=0), id="id", score="score")
    assert_frame_equal(by_column.compare(metrics=METRICS), by_id.compare(metrics=METRICS))


def test_ids_pair_across_files_of_different_types(tmp_path):
    LOG.filter(model="m0").write_parquet(tmp_path / "a.parquet")
    LOG.filter(model="m1").write_csv(tmp_path / "b.csv")
    expected = evaluate(LOG, id="id", score="score").compare(metrics=METRICS)
    assert_frame_equal(evaluate(tmp_path, id="id", score="score").compare(metrics=METRICS), expected)


def test_a_repeated_id_is_refused_unless_it_is_a_repeat():
    twice = pl.concat([LOG.with_columns(run=run) for run in (0, 1)])
    with pytest.raises(InputError, match="more than once"):
        evaluate(twice, id="id")
    assert evaluate(twice, id="id", repeat="run").compare(metrics=["accuracy"])["n"].item() == 1200


def test_a_truth_that_differs_between_models_is_refused():
    flipped = (pl.col("id") == 3) & (pl.col("model") == "m1")
    with pytest.raises(InputError, match="truth differs"):
        evaluate(LOG.with_columns(y_true=(pl.col("y_true") + flipped) % 2), id="id")


def test_only_shared_examples_are_paired():
    evaluation = evaluate(LOG.head(1100), id="id")
    assert evaluation.compare(metrics=["accuracy"])["n"].item() == 500
    (finding,) = (each for each in evaluation.findings() if each.code == "different_test_sets")
    assert finding.evidence["paired"] == 500


def test_past_the_cap_scores_fall_back_to_folds_and_say_so(monkeypatch):
    monkeypatch.setattr(raw, "MAX_JOINT_SCORES", 100)
    evaluation = evaluate(LOG, id="id", score="score")
    labels, _, scores = evaluation.compare(metrics=METRICS)["method"]
    assert ("paired examples" in labels, "folds" in scores) == (True, True)
    assert "could not be paired" in evaluation.report(rank_by="roc_auc").to_html()

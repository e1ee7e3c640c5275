import numpy as np
import polars as pl
import pytest
from scipy.special import logsumexp, softmax
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

from evalframe import InputError, evaluate
from tests.support.logs import scored

LOG = scored(skills=[2])
Y, S = LOG["y_true"].to_numpy(), LOG["score"].to_numpy()


def test_thresholds_match_the_roc_curve():
    fpr, recall, cuts = sk.roc_curve(Y, S.round(2), drop_intermediate=False)
    table = evaluate(LOG.with_columns(score=S.round(2)), score="score").thresholds()
    np.testing.assert_allclose(table["threshold", "recall", "fpr"], np.column_stack([cuts, recall, fpr])[1:])
    assert (table["tp"] + table["fp"] + table["fn"] + table["tn"] == len(Y)).all()


def test_calibration_matches_scikit_learn():
    table = evaluate(LOG, score="score").calibration(bins=7)
    assert (table.height, table["n"].sum()) == (7, len(Y))
    np.testing.assert_allclose(
        table["positive_rate", "mean_score"].drop_nulls().to_numpy().T, calibration_curve(Y, S, n_bins=7)
    )


def test_class_probabilities_are_matched_by_name():
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 3, 300)
    chances = rng.dirichlet([1, 1, 1], 300) + np.eye(3)[truth] * 0.3
    chances /= chances.sum(axis=1, keepdims=True)
    names = np.array(["ant", "bee", "cow"])
    log = {"y_true": names[truth], **{f"p_{name}": chances[:, at] for at, name in enumerate(names)}}
    evaluation = evaluate(log, score={"cow": "p_cow", "ant": "p_ant", "bee": "p_bee"})
    expected = {
        "accuracy": sk.accuracy_score(truth, chances.argmax(axis=1)),
        "macro_roc_auc": sk.roc_auc_score(truth, chances, multi_class="ovr"),
        "weighted_roc_auc": sk.roc_auc_score(truth, chances, multi_class="ovr", average="weighted"),
        "micro_roc_auc": sk.roc_auc_score(truth, chances, multi_class="ovr", average="micro"),
        "macro_average_precision": sk.average_precision_score(truth, chances),
        "log_loss": sk.log_loss(truth, chances),
        "brier": sk.brier_score_loss(truth, chances),
    }
    assert evaluation.summary(metrics=list(expected)).row(0)[2:] == pytest.approx(tuple(expected.values()))
    with pytest.raises(InputError, match="no column for 'cow'"):
        evaluate(log, score={"ant": "p_ant", "bee": "p_bee"})


def test_logits_rank_as_they_are_and_have_no_label_metrics():
    log = {"y_true": Y, "logit": np.log(S / (1 - S))}
    row = evaluate(log, score="logit").summary(metrics=["roc_auc", "accuracy", "log_loss"]).row(0)
    assert row[2:] == (pytest.approx(sk.roc_auc_score(Y, S)), None, None)
    cut = evaluate(log, score="logit", threshold=0).summary()
    assert cut["accuracy"].item() == sk.accuracy_score(Y, S >= 0.5)


def test_a_score_equal_to_the_threshold_is_positive():
    log = pl.DataFrame({"y_true": [1, 0], "s": pl.Series([0.7, 0.2], dtype=pl.Float32)})
    assert evaluate(log, score="s", threshold=0.7).summary()["recall"].item() == 1


def test_score_columns_follow_prediction_columns():
    log = LOG.select("y_true", a="y_pred", b=0 * pl.col("y_pred"), sa="score", sb=pl.lit(0.1))
    rows = evaluate(log, prediction=["a", "b"], score=["sa", "sb"]).summary(metrics=["roc_auc"]).rows()
    assert rows == [("a", 600, pytest.approx(sk.roc_auc_score(Y, S))), ("b", 600, 0.5)]


@pytest.mark.parametrize(
    ("log", "options", "cause"),
    [
        (LOG, {"threshold": 0.3}, "prediction=None"),
        (LOG.with_columns(score=float("nan")), {}, "'score' in 600 rows"),
        ({"y_true": ["no", "yes"], "score": [0.1, 0.9]}, {}, "'no', 'yes'.*positive="),
        ({"y_true": [0, 1], "score": ["low", "0.9"]}, {}, "'low'"),
    ],
)
def test_bad_scores(log, options, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(log, score="score", **options)


def test_nan_scores_can_be_dropped():
    evaluation = evaluate({"y_true": [0, 1, 1], "s": [0.1, 0.9, float("nan")]}, score="s", missing="drop")
    assert evaluation.summary(metrics=["roc_auc"]).rows() == [("model", 2, 1.0)]


@pytest.mark.parametrize("shift", [0, -12, 12, None], ids=["plain", "near 0", "near 1", "logits"])
def test_binned_auc_is_close(shift):
    rng = np.random.default_rng(1)
    truth = rng.random(50_000) < 0.1
    logits = rng.normal(size=len(truth)) + 1.5 * truth
    score = logits if shift is None else 1 / (1 + np.exp(-logits - shift))
    evaluation = evaluate({"y_true": truth, "s": score}, score="s", score_bins=True)
    assert evaluation.summary()["roc_auc"].item() == pytest.approx(sk.roc_auc_score(truth, score), abs=5e-4)
    cut = evaluation.thresholds().row(200, named=True)
    assert cut["tp"] == (truth & (score >= cut["threshold"])).sum()
    assert "approximate" in evaluation.report().to_text()


def test_the_class_listed_first_wins_a_tie():
    for labels in (["a", "b"], ["b", "a"]):
        tied = evaluate({"y_true": ["a", "b"], "p": [[0.5, 0.5]] * 2}, score="p", labels=labels)
        assert tied.confusion()["prediction"].unique().to_list() == labels[:1]


def logits_of(classes, spread=5, n=500):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, classes, n)
    return truth, np.eye(classes)[truth] + rng.normal(size=(n, classes)) + rng.normal(0, spread, (n, 1))


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("scale", [1, 100], ids=["plain", "past a float's softmax"])
def test_class_logits_rank_by_their_softmax(classes, scale):
    truth, logits = logits_of(classes)
    logits *= scale
    odds = [logits[:, at] - logsumexp(np.delete(logits, at, axis=1), axis=1) for at in range(classes)]
    evaluation = evaluate({"y_true": truth, "z": logits}, score="z", labels=range(classes))
    row = evaluation.summary(metrics=["macro_roc_auc", "accuracy", "log_loss", "ece"]).row(0)[2:]
    aucs = [sk.roc_auc_score(truth == at, each) for at, each in enumerate(odds)]
    assert row == (
        pytest.approx(np.mean(aucs)),
        pytest.approx(np.mean(logits.argmax(axis=1) == truth)),
        None,
        None,
    )
    assert "rank by their softmax" in evaluation.report().to_html()


def test_only_the_model_with_logits_is_transformed_and_votes_are_not():
    truth, logits = logits_of(3)
    shares = softmax(logits, axis=1)
    sources = {
        name: {"y_true": truth, "p": each}
        for name, each in {"z": logits, "p": shares, "%": 100 * shares}.items()
    }
    table = evaluate(sources, score="p", labels=range(3)).summary(metrics=["macro_roc_auc", "log_loss"])
    assert table["macro_roc_auc"].to_list() == pytest.approx(
        [sk.roc_auc_score(truth, shares, multi_class="ovr")] * 3
    )
    assert table["log_loss"].to_list() == [None, pytest.approx(sk.log_loss(truth, shares)), None]


def test_a_cut_off_found_on_class_logits_can_be_given_back():
    truth, logits = logits_of(2)
    log, options = {"y_true": truth, "z": logits}, {"score": "z", "labels": [0, 1]}
    cut = evaluate(log, **options).thresholds().row(100, named=True)
    counts = evaluate(log, threshold=cut["threshold"], **options).per_class().row(1, named=True)
    assert (counts["tp"], counts["fp"]) == (cut["tp"], cut["fp"])


@pytest.mark.parametrize(
    "column", [np.array, lambda values: pl.Series(np.array(values)), list], ids=["NumPy", "Polars", "lists"]
)
def test_a_column_of_shape_n_1_is_a_column(column):
    log = {"y_true": np.array([[0], [0], [1], [1]]), "p": column([[0.1], [0.6], [0.4], [0.9]])}
    assert evaluate(log, score="p").summary(metrics="roc_auc").row(0)[2] == 0.75

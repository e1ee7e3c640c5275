"""Skill, and what a constant answer would get, against SciPy and scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from sklearn import metrics as sk

from evalframe import evaluate, from_matrix
from evalframe.doubts import CODES
from evalframe.metrics.measures import measure
from evalframe.stats.evidence import evidence_of
from evalframe.stats.methods.binomial import fisher_greater

TRUTH = np.repeat([0, 1, 2], [300, 200, 100])
SHARES = np.tile([3 / 6, 2 / 6, 1 / 6], (600, 1))


def of_classes(skill, scale=1.0):
    scores = special.softmax(scale * np.random.default_rng(0).normal(skill * np.eye(3)[TRUTH]), axis=1)
    return evidence_of(evaluate({"y_true": TRUTH, "p": scores}, score="p", labels=range(3))._tally)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("log_loss", sk.log_loss(TRUTH, SHARES)),
        ("brier", sk.brier_score_loss(TRUTH, SHARES)),
        ("top2_accuracy", sk.top_k_accuracy_score(TRUTH, SHARES, k=2)),
        ("macro_average_precision", 1 / 3),
        ("macro_f1", sk.f1_score(TRUTH, 0 * TRUTH, average="macro")),
    ],
)
def test_the_majority_guess(name, expected):
    assert of_classes(1).majority_value("model", measure(name)) == pytest.approx(expected)


@given(st.tuples(*[st.integers(0, 25)] * 3, st.integers(0, 5000)))
def test_short_tails_have_fishers_exact_mid_p(counts):
    tp, fp, fn, tn = counts
    null = stats.hypergeom(sum(counts), tp + fn, tp + fp)
    expected = null.sf(tp) + null.pmf(tp) / 2 if tp * tn > fp * fn else 1
    assert fisher_greater(*np.array(counts, float)[:, None]) == pytest.approx([expected])


@pytest.mark.parametrize(
    "counts", [(165, 315, 135, 385), (3, 100, 100, 100_000), (900, 90, 80, 20), (520, 480, 470, 530)]
)
def test_long_tails_come_close_to_it(counts):
    null = stats.hypergeom(sum(counts), counts[0] + counts[2], counts[0] + counts[1])
    expected = null.sf(counts[0]) + null.pmf(counts[0]) / 2
    assert fisher_greater(*np.array(counts, float)[:, None]) == pytest.approx([expected], rel=0.15)


def kind(matrix, **criteria):
    return from_matrix(matrix, rows="truth", positive=1).verdict(**criteria).kind


@pytest.mark.parametrize("metric", ["macro_f1", "accuracy", "recall", "precision", "f1", "mcc", "fpr"])
@pytest.mark.parametrize(
    ("matrix", "expected"),
    [
        ([[15_840, 3960], [20, 180]], "only_model"),
        ([[990, 0], [8, 2]], "only_model"),
        ([[700, 700], [300, 300]], "no_skill"),
        ([[100, 900], [90, 10]], "no_skill"),
    ],
    ids=["screening", "shy", "coin", "backwards"],
)
def test_skill_does_not_hang_on_the_ranking_metric(matrix, expected, metric):
    assert kind(matrix, rank_by=metric) == expected


def test_skill_is_found_on_one_rare_class_and_when_spread_thinly_over_many():
    assert kind([[500, 500, 0], [500, 500, 0], [4, 4, 4]]) == "only_model"
    assert kind(np.ones((30, 30), int) + 3 * np.eye(30, dtype=int)) == "only_model"
    assert kind(np.ones((30, 30), int)) == "no_skill"


def test_scores_that_rank_every_pair_wrongly_have_an_auc_of_zero():
    log = {"y_true": [0] * 30 + [1] * 20, "score": np.linspace(0.9, 0.1, 50)}
    tally = evaluate(log, score="score", allow=[*CODES])._tally
    skill = evidence_of(tally).skill("model", of_scores=True)
    assert (skill.value, skill.is_shown) == (sk.roc_auc_score(*log.values()), False)


def test_weights_of_a_class_add_no_evidence():
    log = {"y_true": [1, 1, 0, 0], "y_pred": [1, 0, 1, 0], "k": [12, 8, 9, 11]}
    kinds = [
        evaluate(log | {"w": each}, count="k", weight="w").verdict().kind
        for each in ([1] * 4, [9, 9, 500, 500])
    ]
    assert kinds == ["no_skill"] * 2


def test_a_class_that_the_verdict_is_about_borrows_no_skill_from_the_others():
    evaluation = from_matrix([[400, 0, 100], [0, 400, 100], [20, 20, 10]], rows="truth", positive=2)
    assert [evaluation.verdict(rank_by=by).kind for by in ("macro_f1", "f1")] == ["only_model", "no_skill"]

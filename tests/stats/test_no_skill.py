"""What a rule that ignores its input would get, against scikit-learn on such a rule's answers."""

import numpy as np
import pytest
from scipy import special
from sklearn import metrics as sk

from evalframe import evaluate, from_matrix
from evalframe.metrics.measures import measure
from evalframe.stats.evidence import evidence_of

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


@pytest.mark.parametrize("name", ["log_loss", "brier"])
def test_a_loss_shows_skill_only_if_it_beats_the_classes_shares_beyond_noise(name):
    skills = [of_classes(*each).skill("model", measure(name)) for each in ((2, 1), (0.62, 0.5), (1, 9))]
    assert [(each.measure.name, each.is_ahead, each.is_shown) for each in skills] == [
        (name, True, True),
        (name, True, False),
        (name, False, False),
    ]


@pytest.mark.parametrize("average", ["macro", "weighted"])
def test_the_best_blind_answers_are_as_good_as_any_mix_of_them(average):
    truth, answer = np.divmod(np.arange(9), 3)
    mixes = [np.array([a, b, 12 - a - b]) for a in range(13) for b in range(13 - a)]
    best = max(
        sk.f1_score(truth, answer, average=average, sample_weight=SHARES[0, truth] * mix[answer])
        for mix in mixes
    )
    assert of_classes(1).skill("model", measure(f"{average}_f1")).dummy == pytest.approx(best, abs=0.002)


@pytest.mark.parametrize(
    ("name", "judged_on"),
    [
        ("f1", "f1"),
        ("recall", "balanced_accuracy"),
        ("precision", "balanced_accuracy"),
        ("macro_recall",) * 2,
    ],
)
def test_a_metric_that_a_guess_can_win_does_not_judge_skill(name, judged_on):
    evidence = evidence_of(from_matrix([[80, 20], [10, 40]], rows="truth", positive=1)._tally)
    assert evidence.skill("model", measure(name)).measure.name == judged_on

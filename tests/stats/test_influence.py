"""A case's influence on a metric is the metric's derivative by that case's weight."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import (
    average_precision_score,
    cohen_kappa_score,
    f1_score,
    matthews_corrcoef,
    roc_auc_score,
)

from evalframe import evaluate
from evalframe.metrics.measures import measure
from evalframe.metrics.ranking import Ranking, Side
from evalframe.stats.groups import cases_of
from evalframe.stats.statistics.average_precision import average_precision_influence
from evalframe.stats.statistics.choice import statistic_of
from evalframe.stats.statistics.roc_auc import roc_auc_influence

ORACLES = {"average_precision": average_precision_score, "roc_auc": roc_auc_score}
INFLUENCES = {"average_precision": average_precision_influence, "roc_auc": roc_auc_influence}
TRUTH = np.arange(36) % 3 == 0


def tied_scores(skill, seed):
    return np.round(2 * np.random.default_rng(seed).normal(skill * TRUTH)) / 2


def derivatives(metric, scores, weights):
    def value(nudge):
        return ORACLES[metric](TRUTH, scores, sample_weight=weights + nudge)

    return np.array([(value(nudge) - value(-nudge)) / 2e-5 for nudge in 1e-5 * np.eye(len(TRUTH))])


@pytest.mark.parametrize("metric", ORACLES)
@pytest.mark.parametrize("mass", [None, "n", "weight"])
def test_influence_is_the_derivative_by_a_cases_weight(metric, mass):
    scores, turn = tied_scores(1, seed=0), np.arange(len(TRUTH)) % 4
    weights = {None: np.ones(len(TRUTH)), "n": 1 + turn, "weight": 0.3 + turn / 2}[mass]
    assert set(scores[TRUTH]) & set(scores[~TRUTH])
    assert len(set(scores[TRUTH])) < TRUTH.sum()
    ranking = Ranking(
        *(Side.of(scores[rows], {mass: weights[rows]} if mass else {}) for rows in (TRUTH, ~TRUTH))
    )
    expected = derivatives(metric, scores, weights)
    for positive, rows in ((True, TRUTH), (False, ~TRUTH)):
        found = INFLUENCES[metric](ranking, scores[rows], positive)
        assert found == pytest.approx(expected[rows], abs=1e-8)


@pytest.mark.parametrize(("metric", "df"), [("average_precision", TRUTH.sum() - 1), ("roc_auc", np.inf)])
def test_a_paired_test_has_the_variance_that_the_derivatives_give(metric, df):
    scores = {"a": tied_scores(2, seed=1), "b": tied_scores(0.5, seed=2)}
    log = pl.concat(
        pl.DataFrame({"model": model, "id": np.arange(len(TRUTH)), "y_true": TRUTH * 1, "score": own})
        for model, own in scores.items()
    )
    row = evaluate(log, score="score", id="id").compare(baseline="b", metrics=metric).row(0, named=True)

    gap = np.subtract(*(ORACLES[metric](TRUTH, own) for own in scores.values()))
    influences = np.subtract(*(derivatives(metric, own, np.ones(len(TRUTH))) for own in scores.values()))
    # Not centred within a class: average precision also varies with the share of positives.
    sizes = np.where(TRUTH, TRUTH.sum(), (~TRUTH).sum())
    error = np.sqrt(influences**2 @ (sizes / (sizes - 1)))
    assert row["difference"] == pytest.approx(gap)
    assert row["p_value"] == pytest.approx(2 * stats.t.sf(abs(gap) / error, df), rel=1e-5)


OF_LABELS = {
    "macro_f1": partial(f1_score, average="macro"),
    "mcc": matthews_corrcoef,
    "quadratic_kappa": partial(cohen_kappa_score, weights="quadratic"),
}


@pytest.mark.parametrize(
    ("metric", "classes", "tolerance"),
    [*((metric, 4, 1e-4) for metric in OF_LABELS), ("mcc", 250, 0.02)],
)
def test_a_label_metrics_influence_is_its_derivative_too(metric, classes, tolerance):
    """Very many classes share their slopes, which is near enough."""
    rng = np.random.default_rng(0)
    truth = np.arange(classes).repeat(rng.integers(8, 30, classes))
    answers = np.where(rng.random(len(truth)) < 0.6, truth, rng.permutation(truth))
    tally = evaluate(truth, answers, labels=range(classes))._tally
    ((units, found, _),) = statistic_of(cases_of(tally, "model"), measure(metric)).influences()
    for at, (true, said) in enumerate(units.rows["truth", "prediction"].head(6).iter_rows()):
        low, high = (
            OF_LABELS[metric]([*truth, true], [*answers, said], sample_weight=[1] * len(truth) + [weight])
            for weight in (0, 1e-4)
        )
        assert found[at] == pytest.approx((high - low) / 1e-4, rel=tolerance)

"""Intervals and tests that can be worked out by hand, or by another library."""

import math

import numpy as np
import polars as pl
import pytest
from scipy import special, stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.proportion import proportion_confint, proportions_ztest

from evalframe import evaluate, from_matrix
from evalframe.metrics.measures import measure
from evalframe.stats.evidence import Subset, evidence_of
from tests.support.logs import binary, scored

ONE = scored(skills=(2.0,))
TRUTH, SCORES = ONE["y_true"].to_numpy() == 1, ONE["score"].to_numpy()


def bounds(evaluation, metric):
    return evaluation.intervals(metrics=metric).select("lower", "upper").row(0)


@pytest.mark.parametrize("lift", [0, 0.17])
def test_roc_auc_has_delongs_interval_or_near_1_wilsons_on_the_trials_that_it_implies(lift):
    scores = SCORES + lift * TRUTH
    order = (scores[TRUTH, None] > scores[~TRUTH]) * 1.0
    auc, variance = order.mean(), sum(stats.sem(order.mean(axis=axis)) ** 2 for axis in (0, 1))
    trials = auc * (1 - auc) / variance * (stats.norm.ppf(0.975) / stats.t.ppf(0.975, TRUTH.sum() - 1)) ** 2
    expected = (
        proportion_confint(auc * trials, trials, method="wilson")
        if lift
        else stats.norm.interval(0.95, auc, variance**0.5)
    )
    assert bounds(evaluate({"y_true": TRUTH, "s": scores}, score="s"), "roc_auc") == pytest.approx(expected)


def test_ten_positives_in_perfect_order_leave_room_for_a_model_that_would_often_give_that():
    """At an AUC of 0.95, about one binormal sample of this size in a hundred has no pair out of order."""
    lower, upper = bounds(evaluate({"y_true": [0] * 90 + [1] * 10, "s": range(100)}, score="s"), "roc_auc")
    assert (0.8 < lower < 0.95, upper) == (True, 1)


def test_very_large_matrices_get_the_z_test():
    matrices = {"a": [[50_000, 11_000], [9000, 30_000]], "b": [[25_000, 6000], [4300, 14_700]]}
    p_value = from_matrix(matrices, rows="truth").compare(metrics="accuracy")["p_value"].item()
    assert p_value == pytest.approx(proportions_ztest([80_000, 39_700], [100_000, 50_000])[1])


def of_classes(copies=1):
    rng, truth = np.random.default_rng(1), np.arange(80) % 5
    scores = {
        name: special.softmax(rng.normal(skill * np.eye(5)[truth]), axis=1)
        for name, skill in (("a", 2), ("b", 1))
    }
    case = np.tile(np.arange(80), copies)
    shared = {"id": np.arange(len(case)), "case": case, "y_true": truth[case]}
    logs = {name: shared | {"p": own[case]} for name, own in scores.items()}
    evaluation = evaluate(logs, score="p", labels=range(5), id="id", cluster="case" if copies > 1 else None)
    return evaluation, truth, list(scores.values())


def test_top_k_is_no_surer_than_mcnemars_test():
    evaluation, truth, scores = of_classes()
    a, b = ((own > own[np.arange(80), truth, None]).sum(axis=1) < 2 for own in scores)
    exact = mcnemar([[0, np.sum(a & ~b)], [np.sum(~a & b), 0]]).pvalue
    assert evaluation.compare(metrics="top2_accuracy")["p_value"].item() == pytest.approx(exact)


def test_a_paired_loss_has_the_degrees_of_freedom_of_the_cases_outside_the_commonest_class():
    evaluation, truth, scores = of_classes()
    gaps = np.subtract(*(np.log(own[np.arange(80), truth]) for own in scores))
    t = gaps.mean() / gaps.std() * math.sqrt(80)
    assert evaluation.compare(metrics="log_loss")["p_value"].item() == pytest.approx(2 * stats.t.sf(t, 63))


@pytest.mark.parametrize("metric", ["top2_accuracy", "log_loss", "macro_roc_auc"])
def test_copies_of_a_case_with_class_scores_prove_no_more_than_the_case(metric):
    for ask in ("intervals", "compare"):
        once, often = (getattr(of_classes(copies)[0], ask)(metrics=metric) for copies in (1, 10))
        ratios = (often["upper"] - often["lower"]) / (once["upper"] - once["lower"])
        assert ratios.is_between(0.9, 1.25).all()


@pytest.mark.parametrize("side", [1, -1])
def test_a_value_is_beyond_a_limit_when_its_one_sided_bound_is(side):
    evaluation = evaluate(binary(60, 40, 30, 870))
    edge = evaluation.intervals(metrics="f1", level=0.9)["lower" if side > 0 else "upper"].item()
    evidence = evidence_of(evaluation._tally)
    found = [
        evidence.is_beyond(Subset("model"), measure("f1"), edge + side * step, side, 0.05)
        for step in (-1e-3, 1e-3)
    ]
    assert found == [True, False]


@pytest.mark.parametrize("clusters", [30, 1000, 20_000])
def test_clusters_are_counted_from_their_buckets(clusters):
    log = pl.DataFrame({"user": np.arange(clusters), "y_true": 1, "y_pred": 1, "times": 10})
    evidence = evidence_of(evaluate(log, cluster="user", count="times")._tally)
    assert evidence.cases("model") == pytest.approx(clusters, rel=0.15)


def test_weighted_cases_are_kishs():
    evidence = evidence_of(
        evaluate({"y_true": [1] * 3, "y_pred": [1] * 3, "w": [2, 2, 8]}, weight="w")._tally
    )
    assert evidence.cases("model") == pytest.approx(12**2 / 72)


@pytest.mark.parametrize(("copies", "narrowing"), [(True, 1), (False, 0.5)])
def test_an_average_over_labels_is_no_surer_than_its_labels_allow(copies, narrowing):
    """Four copies of a label prove what it does. Four that share no positive case may prove twice as much."""
    rng, case = np.random.default_rng(0), np.arange(4000)
    truths = [case % 20 == (0 if copies else at) for at in range(4)]
    noise = [rng.normal(size=4000)] * 4 if copies else rng.normal(size=(4, 4000))
    log = pl.DataFrame(
        {f"is{at}": truths[at] * 1 for at in range(4)}
        | {f"p{at}": 1 / (1 + np.exp(-1.0 * truths[at] - noise[at])) for at in range(4)}
    )
    columns = {
        role: {at: f"{stem}{at}" for at in range(4)} for role, stem in (("truth", "is"), ("score", "p"))
    }
    evaluation = evaluate(log, **columns)
    whole, each = (
        table.select((pl.col("upper") - pl.col("lower")).mean()).item()
        for table in (
            evaluation.intervals(metrics="macro_roc_auc"),
            evaluation.intervals(metrics="roc_auc", per_class=True),
        )
    )
    assert narrowing - 0.01 < whole / each < narrowing + 0.2


def test_clusters_without_an_error_prove_as_much_as_one_row_of_each():
    log = pl.DataFrame({"user": range(3000), "times": 10}).with_columns(y_true=pl.col("user") % 2)
    lower, _ = bounds(evaluate(log.with_columns(y_pred="y_true"), cluster="user", count="times"), "accuracy")
    assert 1 - lower == pytest.approx(1 - proportion_confint(3000, 3000, method="wilson")[0], rel=0.1)

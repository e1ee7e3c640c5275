"""The noise of training seeds, against the analysis of variance and Student's test."""

import math

import numpy as np
import polars as pl
import pytest
from scipy import stats

from evalframe import evaluate
from evalframe.metrics.measures import measure
from evalframe.stats.answers import Difference, Method
from evalframe.stats.design import repeat_variance
from evalframe.stats.design.effect import RepeatVariance
from evalframe.stats.evidence import Subset, evidence_of

CASES = 4000


def runs(accuracies, seed=0):
    """Whether each run gets each case right. Some cases are hard for all."""
    rng = np.random.default_rng(seed)
    ease = np.random.default_rng(9).choice([-0.15, 0.15], CASES)
    return rng.random((len(accuracies), CASES)) < np.add.outer(accuracies, ease)


def log_of(**models):
    truth = np.arange(CASES) % 2
    return pl.concat(
        pl.DataFrame(
            {"model": name, "repeat": at, "id": np.arange(CASES), "y_true": truth, "y_pred": truth ^ ~right}
        )
        for name, table in models.items()
        for at, right in enumerate(table)
    )


def mean_squares(table):
    """Of a two-way layout: between its rows, and of what rows and columns leave."""
    rows, columns = table.shape
    left = table - table.mean(axis=1, keepdims=True) - table.mean(axis=0) + table.mean()
    return columns * table.mean(axis=1).var(ddof=1), np.sum(left**2) / (rows - 1) / (columns - 1)


def test_the_variance_of_seeds_and_of_cases_are_those_of_a_two_way_analysis():
    right = runs([0.79, 0.81, 0.8, 0.815]) * 1.0
    between, left = mean_squares(right)
    assert 2 * left < between < 8 * left
    found = evidence_of(evaluate(log_of(a=right > 0), id="id")._tally).estimate(
        Subset("a"), measure("accuracy")
    )
    assert found.repeat_variances == (
        RepeatVariance(pytest.approx((between - left) / right.size, rel=0.03), 4),
    )

    of_cases = 1.96 * right.mean(axis=0).std() / math.sqrt(CASES)
    of_seeds = stats.t.ppf(0.975, 3) * math.sqrt((between - left) / right.size)
    reaches = found.value - found.lower, found.upper - found.value
    assert reaches == pytest.approx([math.hypot(of_cases, of_seeds)] * 2, rel=0.04)


def test_a_model_that_ran_once_is_taken_to_vary_as_its_rival_does():
    many = runs([0.7, 0.8, 0.75, 0.85, 0.72])
    row = evaluate(log_of(a=many, b=runs([0.7], 1)), id="id").compare(metrics="accuracy").row(0, named=True)
    spread = stats.t.ppf(0.975, 4) * many.mean(axis=1).std(ddof=1) * math.sqrt(1 + 1 / 5)
    assert (row["upper"] - row["lower"]) / 2 == pytest.approx(spread, rel=0.05)


def difference(value, down, up):
    return Difference(value, value - down, value + up, 1e-9, Method.PERMUTATION)


def test_with_no_noise_but_that_of_seeds_the_test_is_students():
    gaps = [0.02, 0.05, 0.01, 0.04, 0.03]
    theirs = stats.ttest_1samp(gaps, 0)
    ours = repeat_variance.with_repeat_variance(
        difference(0.03, 0, 0), [RepeatVariance(stats.sem(gaps) ** 2, 5)], 0.95
    )
    assert (ours.p_value, *ours.bounds) == pytest.approx((theirs.pvalue, *theirs.confidence_interval()), 1e-4)


@pytest.mark.parametrize(("value", "down", "up"), [(0.05, 0.03, 0.01), (-0.05, 0.01, 0.03)])
def test_the_p_value_is_the_level_at_which_the_nearer_end_reaches_zero(value, down, up):
    tail = (
        repeat_variance.with_repeat_variance(
            difference(value, down, up), [RepeatVariance(1e-4, 4)], 0.95
        ).p_value
        / 2
    )
    reaches = 0.03 / stats.norm.isf(0.025) * stats.norm.isf(tail), 0.01 * stats.t.isf(tail, 3)
    assert math.hypot(*reaches) == pytest.approx(0.05, rel=1e-4)


def by_repeat_and_fold(table):
    return dict(np.ndenumerate(table))


def test_repeats_add_variance_to_folds_when_the_f_test_says_so():
    rng, outcomes = np.random.default_rng(0), []
    for table in rng.normal(rng.normal(0, 0.8, (200, 3, 1)), 1, (200, 3, 4)):
        found = repeat_variance.among_folds(by_repeat_and_fold(table))
        outcomes.append(is_clear := stats.f_oneway(*table).pvalue < 0.05)
        extra = table.mean(axis=1).var(ddof=1) / 3 - table.var(axis=1, ddof=1).mean() / 12
        assert found == ((RepeatVariance(pytest.approx(extra), 3),) if is_clear else ())
    assert 0.2 < np.mean(outcomes) < 0.8
    assert (
        repeat_variance.among_folds({(0, 0): 0.1, (1, 0): 0.5})
        == repeat_variance.among_folds({(0, 0): 0.1, (0, 1): 0.5})
        == ()
    )


def test_repeats_are_one_round_when_the_f_test_says_that_their_folds_are_the_same():
    rng, outcomes = np.random.default_rng(0), []
    for table in rng.normal(rng.normal(0, 1.5, (200, 1, 4)), 1, (200, 3, 4)):
        between, left = mean_squares(table.T)
        outcomes.append(are_copies := stats.f.sf(between / left, 3, 6) < 0.01)
        expected = table.mean(axis=0) if are_copies else table.ravel()
        assert list(repeat_variance.without_copies(by_repeat_and_fold(table)).values()) == pytest.approx(
            expected
        )
    assert 0.2 < np.mean(outcomes) < 0.8


def test_models_that_share_one_repeat_are_tested_on_the_means_of_all():
    first, second = runs([0.7, 0.8, 0.75, 0.85, 0.72]), runs([0.66, 0.78, 0.7, 0.8, 0.68], 1)
    log = log_of(a=first, b=second)
    log = log.with_columns(pl.col("repeat") + 4 * (pl.col("model") == "b"))
    row = evaluate(log, id="id").compare(metrics="accuracy").row(0, named=True)
    error = math.hypot(*(each.mean(axis=1).std(ddof=1) for each in (first, second))) / math.sqrt(5)
    assert (
        stats.t.ppf(0.975, 8) * 0.95
        < (row["upper"] - row["lower"]) / 2 / error
        < stats.t.ppf(0.975, 4) * 1.05
    )

"""When the test on folds is trusted, and what it adds for folds that share clusters."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from evalframe import evaluate
from tests.support.logs import binary


def compared(log, **options):
    return evaluate(log, **options).compare(baseline="b", metrics="accuracy").row(0, named=True)


@pytest.mark.parametrize(("last", "is_on_folds"), [(100, True), (100_000, False)])
def test_folds_do_not_speak_for_a_pooled_gap_outside_their_interval(last, is_on_folds):
    """`a` wins nine folds, and loses the last, which may hold nearly all the cases."""
    folds = [(100, 80 + at % 2, 70) for at in range(9)] + [(last, 69 * last // 100, 70 * last // 100)]
    log = pl.concat(
        binary(1, 1, 0, 0, model=model, fold=at).with_columns(n=pl.Series([hits, size - hits]))
        for at, (size, *own) in enumerate(folds)
        for model, hits in zip("ab", own, strict=True)
    )
    row = compared(log, count="n")
    assert (row["difference"] > 0, "Nadeau" in row["method"]) == (is_on_folds, is_on_folds)


def test_folds_that_share_clusters_add_their_covariance():
    rng, clusters, folds = np.random.default_rng(0), 400, 5
    skills = {model: rng.choice([0.4, 0.95], (clusters, 1)) for model in "ab"}
    right = {model: rng.random((clusters, folds)) < skill for model, skill in skills.items()}
    cluster, fold = np.indices((clusters, folds)).reshape(2, -1)
    log = pl.concat(
        pl.DataFrame(
            {
                "model": model,
                "user": cluster,
                "fold": fold,
                "y_true": cluster % 2,
                "y_pred": cluster % 2 ^ ~own.ravel(),
            }
        )
        for model, own in right.items()
    )
    gaps = right["a"] * 1.0 - right["b"]
    shared = np.cov(gaps.T)[np.triu_indices(folds, 1)].mean() / clusters
    variance = gaps.mean(axis=0).var(ddof=1) * (1 / folds + 1 / (folds - 1)) + shared
    row = compared(log, cluster="user")
    assert "Nadeau" in row["method"]
    assert (row["upper"] - row["lower"]) / 2 == pytest.approx(
        stats.t.ppf(0.975, folds - 1) * variance**0.5, rel=0.08
    )

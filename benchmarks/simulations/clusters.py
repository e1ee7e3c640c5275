"""Logs in which a patient has several rows."""

import math
from functools import partial

import numpy as np
import polars as pl
from scipy import special

from benchmarks.simulations.claims import Claims
from benchmarks.simulations.logs import a_wins, any_winner, covered, long_log, widths
from evalframe import evaluate

claims = Claims(
    "Clusters",
    "Three patients in ten are ill, and 64% of the variance of a model's error belongs to the patient. Four "
    "figures of coverage are for accuracy / recall / macro F1 / ROC AUC.",
)
ILL = 0.3


def visits(rng, sizes, **separations):
    """Each model has a column of answers, and one of scores. A patient's rows lie in all folds."""
    patient = np.repeat(np.arange(len(sizes)), sizes)
    y_true = rng.binomial(1, ILL, len(sizes))[patient]
    log = {"patient": patient, "y_true": y_true, "ward": patient % 4, "visit": np.arange(len(patient))}
    log["w"] = rng.lognormal(0, 0.5, len(sizes))[patient]
    for name, separation in separations.items():
        score = rng.normal(separation * (y_true - 0.5) + rng.normal(0, 0.8, len(sizes))[patient], 0.6)
        log |= {name: (score > 0) * 1, f"{name}_score": special.expit(score)}
    return pl.DataFrame(log)


def of_patients(sizes, separation, rng, **options):
    right = special.ndtr(separation / 2)
    f1 = np.mean([2 * share * right / (2 * share * right + 1 - right) for share in (ILL, 1 - ILL)])
    truth = {
        "accuracy": right,
        "recall": right,
        "macro_f1": f1,
        "roc_auc": special.ndtr(separation / math.sqrt(2)),
    }
    log = visits(rng, sizes(rng) if callable(sizes) else sizes, a=separation)
    return covered(evaluate(log, prediction="a", score="a_score", cluster="patient", **options), truth)


claims.covers("200 patients of 20 rows", partial(of_patients, [20] * 200, 2))
claims.covers("400 patients of unequal size", partial(of_patients, lambda rng: rng.geometric(0.1, 400), 2))
claims.covers("30 patients of 50 rows", partial(of_patients, [50] * 30, 2))
claims.covers("5,000 patients of 4 rows", partial(of_patients, [4] * 5000, 2), quick=12)
claims.covers("one row in a hundred is wrong", partial(of_patients, [20] * 150, 4.6))
claims.covers("weights", partial(of_patients, [20] * 200, 2, weight="w"))
claims.covers("`score_bins`", partial(of_patients, [20] * 200, 2, score_bins=True), quick=12)


def width_of_lone_rows(rng):
    log = visits(rng, [1] * 4000, a=2)
    with_clusters, without = (
        widths(evaluate(log, prediction="a", score="a_score", cluster=cluster), ["macro_f1", "roc_auc"])
        for cluster in ("patient", None)
    )
    return with_clusters / without


claims.ratio("Width with clusters of one row, over that without: macro F1 / ROC AUC", width_of_lone_rows, 1.1)


def pairwise(rng, separation, patients=300, rank_by=None, **options):
    log = visits(rng, [20] * patients, a=separation, b=2)
    return evaluate(log, prediction=["a", "b"], cluster="patient", **options).verdict(rank_by=rank_by)


def unpaired_duel(rng, separation, folds):
    log = visits(rng, [20] * 300, a=separation, b=2)
    shared = {**log.select("patient", "y_true").to_dict(), "fold": log["visit"] % 5}
    both = long_log({name: {"y_pred": log[name]} for name in "ab"}, **shared)
    return evaluate(both, cluster="patient", fold="fold" if folds else None).verdict()


SCORES = ["a_score", "b_score"]
for words, verdict in {
    "paired": pairwise,
    "paired and weighted": partial(pairwise, weight="w"),
    "by ROC AUC": partial(pairwise, rank_by="roc_auc", score=SCORES),
    "by log loss": partial(pairwise, rank_by="log_loss", score=SCORES),
    "with thresholds that may move": partial(pairwise, score=SCORES),
    "unpaired": partial(unpaired_duel, folds=False),
    "on folds that share patients": partial(unpaired_duel, folds=True),
}.items():
    claims.seldom(
        f"A false `best`, {words}", lambda rng, verdict=verdict: any_winner(verdict(rng, 2)), quick=16
    )
    claims.mostly(
        f"A lead is found, {words}", lambda rng, verdict=verdict: a_wins(verdict(rng, 3.2)), quick=3
    )
claims.seldom("A false `best` on 40 patients", lambda rng: any_winner(pairwise(rng, 2, patients=40)))


def has_skill(separation, rng):
    log = visits(rng, [20] * 200, a=separation)
    return evaluate(log, prediction="a", cluster="patient").verdict().kind != "no_skill"


claims.seldom("Noise has skill", partial(has_skill, 0))
claims.mostly("A weak model has skill", partial(has_skill, 0.8))


def finds_weak_ward(separation, rng):
    log = visits(rng, [20] * 300, a=2.5, there=separation)
    log = log.with_columns(y_pred=pl.when(ward=0).then("there").otherwise("a"))
    return "weak_slice" in {
        finding.code for finding in evaluate(log, by="ward", cluster="patient").findings()
    }


claims.seldom("A false weak slice", partial(finds_weak_ward, 2.5))
claims.mostly("A weak slice is found", partial(finds_weak_ward, 0.3))

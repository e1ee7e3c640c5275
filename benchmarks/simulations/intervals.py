"""Intervals on independent cases."""

import json
import math
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy import special, stats
from sklearn import metrics as sk

from benchmarks.simulations.claims import Claims
from benchmarks.simulations.logs import covered, widths
from evalframe import evaluate, from_matrix

claims = Claims(
    "Intervals",
    "Two figures are for balanced accuracy / macro F1, unless the row names others. In a weighted log, "
    "weights are log-normal, and an error weighs twice as much as a right answer.",
)
SCENARIOS = json.loads((Path(__file__).parents[2] / "tests/cases/coverage.json").read_text())
METRICS = ["balanced_accuracy", "macro_f1"]


def true_values(matrices):
    """METRICS of matrices shaped (..., truth, prediction), without evalframe."""
    tp, support, named = np.diagonal(matrices, 0, -2, -1), matrices.sum(-1), matrices.sum(-2)
    with np.errstate(invalid="ignore"):
        return np.stack([np.nanmean(tp / support, -1), np.nanmean(2 * tp / (support + named), -1)], -1)


def _matrices(rng, shares, n, size=()):
    return rng.multinomial(n, shares.ravel() / shares.sum(), size).reshape(*size, *shares.shape)


def of_matrix(shares, n, rng):
    truth = dict(zip(METRICS, true_values(shares), strict=True))
    return covered(from_matrix(_matrices(rng, shares, n), rows="truth"), truth)


def of_weighted_log(shares, n, rng):
    classes = len(shares)
    y_true, y_pred = np.divmod(rng.choice(classes**2, n, p=shares.ravel() / shares.sum()), classes)
    log = {"y_true": y_true, "y_pred": y_pred, "w": rng.lognormal(0, 0.75, n) * (1 + (y_true != y_pred))}
    truth = dict(zip(METRICS, true_values(shares * (2 - np.eye(classes))), strict=True))
    return covered(evaluate(log, weight="w"), truth)


for each in SCENARIOS:
    for suffix, draw in (("", of_matrix), (", weighted", of_weighted_log)):
        claims.covers(each["name"] + suffix, partial(draw, np.array(each["shares"]), each["n"]), 0.92, 60)


def normal_scores_truth(separation, negatives_per_positive):
    recalls = (np.arange(100_000) + 0.5) / 100_000
    false_alarms = negatives_per_positive * special.ndtr(special.ndtri(recalls) - separation)
    return {
        "roc_auc": special.ndtr(separation / math.sqrt(2)),
        "average_precision": np.mean(recalls / (recalls + false_alarms)),
    }


def sampled(rng, positives, stands_for, **separations):
    """Ten negatives for each positive, each of which may stand for more."""
    y_true = np.repeat([1, 0], [positives, 10 * positives])
    scores = {name: rng.normal(separation * y_true) for name, separation in separations.items()}
    log = {"y_true": y_true, "w": np.where(y_true, 1, stands_for), **scores}
    return evaluate(log, score=list(scores), weight="w" if stands_for > 1 else None)


def of_scores(positives, separation, stands_for, rng):
    truth = normal_scores_truth(separation, 10 * stands_for)
    return covered(sampled(rng, positives, stands_for, a=separation), truth)


for positives, separation in ((10, 1.5), (10, 3), (100, 1.5), (100, 3)):
    name = f"ROC AUC / average precision, {positives} positives, {separation} sd apart"
    claims.covers(name, partial(of_scores, positives, separation, 1), 0.92, 100)
for positives, stands_for in ((300, 100), (100, 10), (50, 1000)):
    name = f"ROC AUC / average precision, {positives} positives, negatives sampled 1 in {stands_for:,}"
    claims.covers(name, partial(of_scores, positives, 3, stands_for))


def of_losses(n, rng):
    """The scores are the true chances, so the expected losses are known."""
    grid = special.expit(2 * special.ndtri((np.arange(100_000) + 0.5) / 100_000) - 3)
    truth = {
        "log_loss": np.mean(special.entr(grid) + special.entr(1 - grid)),
        "brier": np.mean(grid - grid**2),
    }
    chance = rng.choice(grid, n)
    return covered(evaluate({"y_true": rng.binomial(1, chance), "p": chance}, score="p"), truth)


for n in (150, 3000):
    claims.covers(f"log loss / Brier score, {n:,} rows", partial(of_losses, n))


def of_long_tail(shares, n, accuracy, rng):
    """A model that does not know answers by the classes' shares."""
    shares = shares / shares.sum()
    y_true, guess = rng.choice(len(shares), (2, n), p=shares)
    evaluation = evaluate({"y_true": y_true, "y_pred": np.where(rng.random(n) < accuracy, y_true, guess)})
    lower, upper = evaluation.intervals(metrics="macro_f1").select("lower", "upper").row(0)
    return lower <= accuracy + (1 - accuracy) / len(shares) <= upper and upper - lower <= 0.2


for name, shares, n, accuracy in (
    ("200 classes of 5 cases", np.ones(200), 1000, 0.7),
    ("a long tail of 300 classes", 1 / np.arange(1, 301), 3000, 0.7),
    ("a long tail of 1,000 classes", 1 / np.arange(1, 1001), 8000, 0.85),
):
    claims.covers(
        f"macro F1, at most 0.2 wide, {name}", partial(of_long_tail, shares, n, accuracy), quick=8, logs=100
    )


def width_over_bootstrap(support, recall, rng):
    classes = len(support)
    matrix = rng.multinomial(support, np.where(np.eye(classes), recall, (1 - recall) / (classes - 1)))
    low, high = np.quantile(
        true_values(_matrices(rng, matrix, sum(support), (2000,))), [0.025, 0.975], axis=0
    )
    return widths(from_matrix(matrix, rows="truth"), METRICS) / (high - low)


for support, recall in (([900, 100], 0.9), ([100] * 4, 0.8), ([2000, *[100] * 9], 0.9), ([100] * 30, 0.7)):
    name = f"Width over a percentile bootstrap's: {len(support)} classes, {sum(support):,} rows"
    claims.ratio(name, partial(width_over_bootstrap, support, recall), 1.15)


def _bootstrap_width(metric, y_true, scores, rng):
    """Of a percentile bootstrap, with scikit-learn's metric."""
    draws = rng.integers(len(y_true), size=(300, len(y_true)))
    return np.ptp(np.quantile([metric(y_true[rows], scores[rows]) for rows in draws], [0.025, 0.975]))


def _logit_delong_width(y_true, scores):
    ranks, sides = stats.rankdata(scores), (y_true == 1, y_true == 0)
    above, below = ((ranks[side] - stats.rankdata(scores[side])) / (~side).sum() for side in sides)
    auc, error = above.mean(), np.hypot(stats.sem(above), stats.sem(below))
    return np.ptp(special.expit(special.logit(auc) + np.array([-1.96, 1.96]) * error / (auc * (1 - auc))))


def width_of_scores(positives, separation, rng):
    y_true = np.repeat([1, 0], [positives, 10 * positives])
    scores = rng.normal(separation * y_true)
    standard = (
        _logit_delong_width(y_true, scores),
        _bootstrap_width(sk.average_precision_score, y_true, scores, rng),
    )
    return (
        widths(evaluate({"y_true": y_true, "s": scores}, score="s"), ["roc_auc", "average_precision"])
        / standard
    )


for positives, separation in ((100, 1.5), (100, 3), (300, 3)):
    name = "Width of ROC AUC over DeLong's on the logit / of average precision over a bootstrap's"
    claims.ratio(
        f"{name}: {positives} positives, {separation} sd apart",
        partial(width_of_scores, positives, separation),
        1.15,
    )


def width_of_losses(rng):
    chance = special.expit(rng.normal(-3, 2, 1000))
    y_true = rng.binomial(1, chance)
    losses = -np.log(np.where(y_true, chance, 1 - chance)), (y_true - chance) ** 2
    standard = [np.ptp(stats.t.interval(0.95, 999, scale=stats.sem(each))) for each in losses]
    return widths(evaluate({"y_true": y_true, "p": chance}, score="p"), ["log_loss", "brier"]) / standard


claims.ratio("Width over Student's: log loss / Brier score, 1,000 rows", width_of_losses, 1.15)

AVERAGES = {"macro_roc_auc": sk.roc_auc_score, "macro_average_precision": sk.average_precision_score}


def class_scores(rng, classes, cases):
    one_hot = np.eye(classes)[rng.integers(classes, size=classes * cases)]
    scores = special.softmax(rng.normal(1.5 * one_hot), axis=1)
    return (
        evaluate({"y_true": one_hot.argmax(1), "p": scores}, score="p", labels=range(classes)),
        one_hot,
        scores,
    )


@cache
def true_averages(classes):
    _, one_hot, scores = class_scores(np.random.default_rng(0), classes, 30_000)
    return {name: metric(one_hot, scores) for name, metric in AVERAGES.items()}


def holds_averages(classes, cases, rng):
    return covered(class_scores(rng, classes, cases)[0], true_averages(classes))


def width_of_averages(classes, rng):
    evaluation, *log = class_scores(rng, classes, 120)
    return widths(evaluation, list(AVERAGES)) / [
        _bootstrap_width(each, *log, rng) for each in AVERAGES.values()
    ]


for classes, cases in ((3, 120), (10, 45), (10, 10)):
    claims.covers(
        f"macro ROC AUC / average precision, {classes} classes of {cases} cases",
        partial(holds_averages, classes, cases),
        logs=200,
        quick=10,
    )
claims.ratio("Width of those over a bootstrap's: 3 classes of 120 cases", partial(width_of_averages, 3), 1.15)

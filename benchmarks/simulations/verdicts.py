"""Verdicts on independent cases. Each way to be wrong has a twin, in which there is something to find."""

from functools import partial

import numpy as np
import polars as pl
from scipy import special

from benchmarks.simulations.claims import Claims
from benchmarks.simulations.intervals import sampled
from benchmarks.simulations.logs import a_wins, answering, any_winner, flagging, long_log
from evalframe import evaluate

claims = Claims("Verdicts", "A false `best` is one among models that are truly equal.")


def field(recalls, positives, basis, rng):
    """Models with 2% false alarms on 1,000 cases, paired on "examples", "folds", "nothing" or "scores"."""
    y_true = np.repeat([1, 0], [positives, 1000 - positives])
    shared = {"y_true": y_true, "id": np.arange(1000)}
    shared |= {"fold": np.arange(1000) % 5} if basis in ("folds", "scores") else {}
    options = {"examples": {"id": "id"}, "scores": {"id": "id", "score": "s"}}.get(basis, {})
    scores = (rng.normal(special.ndtri(np.where(y_true, recall, 0.02))) for recall in recalls)
    models = {f"m{at}": {"s": score, "y_pred": (score >= 0) * 1} for at, score in enumerate(scores)}
    return any_winner(evaluate(long_log(models, **shared), **options).verdict())


for basis in ("examples", "folds", "nothing", "scores"):
    for models, positives, logs, quick in ((2, 10, 400, 60), (2, 100, 400, 60), (10, 100, 100, 10)):
        name = f"A false `best`: {models} models, {positives} positives, paired on {basis}"
        claims.seldom(name, partial(field, [0.7] * models, positives, basis), logs=logs, quick=quick)
claims.mostly(
    "Recall 0.9 beats 0.5, on 100 paired positives", partial(field, [0.9, 0.5], 100, "examples"), quick=40
)


def has_skill(prevalence, recall, fpr, rng, models=1, metrics=("macro_f1", "f1", "recall")):
    y_true = rng.binomial(1, prevalence, 2000)
    answers = {f"m{at}": flagging(rng, y_true, recall, fpr) for at in range(models)}
    evaluation = evaluate({"y_true": y_true, **answers}, prediction=list(answers))
    return [evaluation.verdict(rank_by=metric).kind != "no_skill" for metric in metrics]


claims.seldom("A coin flip has skill, by macro F1 / F1 / recall", partial(has_skill, 0.3, 0.5, 0.5))
claims.seldom("So has flagging 5% at random, with 5% positives", partial(has_skill, 0.05, 0.05, 0.05))
claims.seldom(
    "So has the best of 8 coin flips",
    partial(has_skill, 0.5, 0.5, 0.5, models=8, metrics=["macro_f1"]),
    logs=200,
)
claims.mostly("A model that is 60% right has skill", partial(has_skill, 0.3, 0.6, 0.4, metrics=["macro_f1"]))


def tested_apart(rng, a, b):
    """Each model has its own cases: a prevalence, and a recall."""
    truths = {name: rng.binomial(1, prevalence, 4000) for name, (prevalence, _) in (("a", a), ("b", b))}
    models = {
        name: {"y_true": truth, "y_pred": flagging(rng, truth, recall, 0.05)}
        for (name, truth), (_, recall) in zip(truths.items(), (a, b), strict=True)
    }
    return evaluate(long_log(models)).verdict()


claims.mostly(
    "Equal models tested at 30% and 3% positives are `not_comparable`",
    lambda rng: tested_apart(rng, (0.3, 0.7), (0.03, 0.7)).kind == "not_comparable",
    0.95,
)
claims.seldom(
    "A false `best`, tested at 8% and 6% positives",
    lambda rng: any_winner(tested_apart(rng, (0.08, 0.7), (0.06, 0.7))),
)
claims.seldom(
    "Models tested on like mixes are `not_comparable`",
    lambda rng: tested_apart(rng, (0.1, 0.7), (0.1, 0.7)).kind == "not_comparable",
)
claims.mostly("An unpaired lead is found", lambda rng: a_wins(tested_apart(rng, (0.3, 0.85), (0.3, 0.7))))


def skipping(rng, skipped, lead, missing):
    """Both models guess on the hard fifth of the cases, where the first leaves a share blank."""
    y_true, is_hard = rng.binomial(1, 0.4, 3000), rng.random(3000) < 0.2
    a, b = (answering(rng, y_true, np.where(is_hard, 0.5, accuracy)) for accuracy in (0.88 + lead, 0.88))
    blanked = pl.Series(a).set(pl.Series(is_hard & (rng.random(3000) < skipped)), None)
    log = long_log({"a": {"y_pred": blanked}, "b": {"y_pred": b}}, y_true=y_true)
    return evaluate(log, missing=missing).verdict()


claims.seldom(
    "A model wins by having all / 30% / 8% of its hard rows dropped",
    lambda rng: [a_wins(skipping(rng, share, 0, "drop")) for share in (1, 0.3, 0.08)],
    quick=12,
)
claims.mostly(
    "A lead is found past a few dropped rows", lambda rng: a_wins(skipping(rng, 0.01, 0.08, "drop"))
)


def refuser_wins(rng):
    y_true, words = rng.binomial(1, 0.5, 2000), np.array(["no", "yes", "refused"])
    refusing = np.where(rng.random(2000) < 0.005, 2, answering(rng, y_true, 0.995))
    log = {"y_true": words[y_true], "a": words[refusing], "b": words[answering(rng, y_true, 0.9)]}
    return a_wins(evaluate(log, prediction=["a", "b"]).verdict())


claims.mostly("A 99% model that sometimes answers “refused” beats a 90% one", refuser_wins, 0.95)


def by_average_precision(rng, a, b):
    return sampled(rng, 300, 100, a=a, b=b).verdict(rank_by="average_precision")


claims.seldom(
    "A false `best` by average precision, negatives sampled 1 in 100",
    lambda rng: any_winner(by_average_precision(rng, 3, 3)),
)
claims.mostly("A lead by it is found", lambda rng: a_wins(by_average_precision(rng, 4, 1.5)))


def by_losses(rng, a, b):
    """Each model sees the true odds through its own noise."""
    odds = rng.normal(-2.5, 2, 4000)
    scores = {name: special.expit(rng.normal(odds, noise)) for name, noise in (("a", a), ("b", b))}
    evaluation = evaluate({"y_true": rng.binomial(1, special.expit(odds)), **scores}, score=["a", "b"])
    return [evaluation.verdict(rank_by=metric) for metric in ("log_loss", "brier")]


claims.seldom(
    "A false `best` by log loss / Brier score", lambda rng: [*map(any_winner, by_losses(rng, 0.7, 0.7))]
)
claims.mostly("A lead by them is found", lambda rng: [*map(a_wins, by_losses(rng, 0.2, 1.2))])


def within_two_points(rng, cases, gap):
    y_true = rng.binomial(1, 0.5, cases)
    log = {"y_true": y_true, "a": answering(rng, y_true, 0.9), "b": answering(rng, y_true, 0.9 - gap)}
    return evaluate(log, prediction=["a", "b"]).verdict(rank_by="accuracy", margin=0.02)


def is_settled(gap, rng):
    """About 4,800 cases are enough nine times in ten, so three times that is wasteful."""
    needed = within_two_points(rng, 500, gap).cases_needed
    return needed is None or (needed < 15_000 and within_two_points(rng, needed, gap).kind != "too_close")


claims.seldom(
    "Models a margin apart are `equivalent`",
    lambda rng: within_two_points(rng, 3000, 0.02).kind == "equivalent",
)
claims.mostly(
    "Equal models are, on 10,000 cases", lambda rng: within_two_points(rng, 10_000, 0).kind == "equivalent"
)
for gap, words in ((0, "equal models"), (0.01, "a gap of half the margin")):
    claims.mostly(f"`cases_needed` settles {words}, without waste", partial(is_settled, gap))


def alike_but_for_a_few(positives, rng):
    """One model loses one positive in 45 outright, which takes 0.02 off a ROC AUC of 0.9."""
    y_true = np.repeat([1, 0], [positives, 1000])
    old = rng.normal(1.8124 * y_true)
    log = {"y_true": y_true, "old": old, "new": np.where(y_true * rng.random(len(old)) > 44 / 45, -9, old)}
    verdict = evaluate(log, score=["old", "new"]).verdict(rank_by="roc_auc", margin=0.02, tune=False)
    return verdict.kind == "equivalent"


claims.seldom(
    "Scores a margin apart, on a few of 60 / 100 / 160 positives, are `equivalent`",
    lambda rng: [alike_but_for_a_few(each, rng) for each in (60, 100, 160)],
    logs=200,
    quick=10,
)

"""Choosing a threshold."""

from functools import partial

import numpy as np
from scipy import special

from benchmarks.simulations.claims import Claims
from benchmarks.simulations.clusters import visits
from benchmarks.simulations.intervals import sampled
from benchmarks.simulations.logs import any_winner
from evalframe import evaluate

claims = Claims("Thresholds", "A floor is missed when the chosen threshold's true rate is under it.")


def misses_floor(positives, rng):
    evaluation = sampled(rng, positives, 1, a=2)
    recall, specificity, precision = (
        evaluation.best_threshold(**{floor: least}, level=0.95)["threshold"].item()
        for floor, least in (("min_recall", 0.9), ("min_specificity", 0.95), ("min_precision", 0.5))
    )
    return [
        special.ndtr(2 - recall) < 0.9,
        special.ndtr(specificity) < 0.95,
        precision is not None and special.ndtr(2 - precision) < 10 * special.ndtr(-precision),
    ]


for positives in (50, 500):
    name = f"A floor at `level=0.95` is missed: recall / specificity / precision, {positives} positives"
    claims.seldom(name, partial(misses_floor, positives))


def misses_floor_in_clusters(rng):
    evaluation = evaluate(visits(rng, [20] * 300, a=2), score="a_score", cluster="patient")
    cut = evaluation.best_threshold(min_recall=0.8, level=0.95)["threshold"].item()
    return special.ndtr(1 - special.logit(cut)) < 0.8


def on_a_plateau(plateau, rng):
    """The threshold for a sure precision of 0.9, and its true precision, which levels off at high scores."""

    def chance(score):
        return plateau * special.expit(25 * (score - 0.4))

    score = rng.random(5000)
    evaluation = evaluate({"y_true": rng.binomial(1, chance(score)), "p": score}, score="p")
    cut = evaluation.best_threshold(min_precision=0.9, level=0.95)["threshold"].item()
    return (1, 1) if cut is None else (cut, chance(np.linspace(cut, 1, 2000)).mean())


claims.seldom("The same for recall, with 20 rows a patient", misses_floor_in_clusters)
claims.seldom(
    "The same for precision, where it levels off at the floor / just under it",
    lambda rng: [on_a_plateau(plateau, rng)[1] < 0.9 for plateau in (0.9, 0.89)],
)
claims.mostly(
    "Where it levels off at 0.97, the threshold finds nine tenths of what it could",
    lambda rng: on_a_plateau(0.97, rng)[0] < 0.42,
)


def moves(rng, threshold, **criteria):
    odds = rng.normal(-2.5, 2, 4000)
    log = {"y_true": rng.binomial(1, special.expit(odds)), "p": special.expit(rng.normal(odds, 0.5))}
    return evaluate(log, score="p", threshold=threshold).verdict(**criteria).threshold is not None


claims.seldom(
    "A threshold moves when ranking by recall / when it was given",
    lambda rng: [moves(rng, None, rank_by="recall"), moves(rng, 0.9)],
    at_most=0,
    logs=100,
    quick=4,
)
claims.mostly("A bad one moves with `tune=True`", partial(moves, threshold=0.9, tune=True))


def tuned_noise_has_skill(rng):
    log = {"y_true": rng.binomial(1, 0.05, 1000), "p": rng.random(1000) * 0.6}
    return evaluate(log, score="p").verdict().kind != "no_skill"


claims.seldom("Random scores have skill once they are tuned", tuned_noise_has_skill)


def equal_and_badly_cut(stands_for, rng):
    y_true = np.repeat([1, 0], [200, 2000])
    scores = {name: special.expit(rng.normal(3 * y_true)) for name in "ab"}
    log = {"y_true": y_true, "w": np.where(y_true, 1, stands_for), **scores}
    return any_winner(evaluate(log, score=["a", "b"], weight="w").verdict())


for stands_for, words in ((1, "no folds"), (100, "negatives sampled 1 in 100")):
    claims.seldom(f"A false `best` between tuned models, {words}", partial(equal_and_badly_cut, stands_for))

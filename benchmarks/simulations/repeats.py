"""The two things that `repeat` means: training seeds, and sampled answers to one question."""

import numpy as np
import polars as pl

from benchmarks.simulations.claims import Claims
from benchmarks.simulations.logs import a_wins, answering, any_winner, covered, long_log
from evalframe import evaluate

claims = Claims(
    "Repeats",
    "Accuracy varies by 0.02 between training seeds, on 10,000 cases. Sampled answers are 8 to each of 500 "
    "questions.",
)


def repeated(rng, cases, accuracies, id="id"):
    """For each model, an accuracy for each repeat: one number, or one for each case."""
    y_true = rng.binomial(1, 0.5, cases)
    log = pl.concat(
        long_log(
            {model: {"y_pred": answering(rng, y_true, each)}}, y_true=y_true, id=np.arange(cases), repeat=at
        )
        for model, repeats in accuracies.items()
        for at, each in enumerate(repeats)
    )
    return evaluate(log, id=id)


def seeds(rng, lead, runs=(5, 5), id="id"):
    accuracies = {"a": rng.normal(0.8 + lead, 0.02, runs[0]), "b": rng.normal(0.8, 0.02, runs[1])}
    return repeated(rng, 10_000, accuracies, id).verdict(rank_by="accuracy")


for words, options in {
    "5 seeds": {},
    "3 seeds": {"runs": (3, 3)},
    "5 seeds against 1": {"runs": (5, 1)},
    "5 seeds and no id": {"id": None},
}.items():
    claims.seldom(f"A false `best`, {words}", lambda rng, o=options: any_winner(seeds(rng, 0, **o)), quick=16)
claims.mostly("A lead of 0.07 is found past 5 seeds", lambda rng: a_wins(seeds(rng, 0.07)))
claims.covers(
    "the mean accuracy of 5 seeds",
    lambda rng: covered(repeated(rng, 10_000, {"a": rng.normal(0.8, 0.02, 5)}), {"accuracy": 0.8}),
)


def sampled_answers(rng, lead, taste):
    """`taste` is how much better a question suits one model, and worse the other."""
    ease, suits = rng.uniform(0.55, 0.85, 500), taste * rng.choice([-1, 1], 500)
    return repeated(rng, 500, {"a": [ease + suits + lead] * 8, "b": [ease - suits] * 8}).verdict(
        rank_by="accuracy"
    )


claims.seldom("A false `best` among sampled answers", lambda rng: any_winner(sampled_answers(rng, 0, 0.15)))
claims.mostly("A lead of 0.05 is found among them", lambda rng: a_wins(sampled_answers(rng, 0.05, 0)), 0.85)

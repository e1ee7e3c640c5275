"""Metrics of the ROC curve, whose threshold is estimated from the same cases."""

from functools import cache, partial

import numpy as np
from scipy import special

from benchmarks.simulations.claims import Claims
from benchmarks.simulations.logs import a_wins, any_winner, covered
from evalframe import evaluate

METRICS = [
    "recall@fpr=0.01",
    "precision@recall=0.8",
    "recall@precision=0.5",
    "lift@flagged=0.1",
    "roc_auc@fpr=0.1",
    "ks",
]
PREVALENCE = 0.05
claims = Claims(
    "Operating points",
    f"The figures are for {' / '.join(f'`{name}`' for name in METRICS)}. Scores are normal in each class, "
    "and 5% of the cases are positive.",
)


@cache
def true_values(separation):
    cuts = np.linspace(8, -8, 400_001)
    recall, fpr = special.ndtr(separation - cuts), special.ndtr(-cuts)
    flagged = PREVALENCE * recall + (1 - PREVALENCE) * fpr
    precision, is_low = PREVALENCE * recall / flagged, fpr <= 0.1
    values = [
        np.interp(0.01, fpr, recall),
        np.interp(0.8, recall, precision),
        recall[precision >= 0.5].max(),
        np.interp(0.1, flagged, precision) / PREVALENCE,
        0.5 + (np.trapezoid(recall[is_low], fpr[is_low]) - 0.005) / 0.19,
        (recall - fpr).max(),
    ]
    return dict(zip(METRICS, values, strict=True))


def scored(rng, positives, *separations, rows_a_patient=1, stands_for=1):
    """The models share half of their noise, as do a patient's rows."""
    patients = round(positives / PREVALENCE / rows_a_patient)
    y_true = np.repeat(rng.random(patients) < PREVALENCE, rows_a_patient)

    def noise():
        own = rng.normal(size=patients).repeat(rows_a_patient)
        return own if rows_a_patient == 1 else (own + rng.normal(size=len(own))) / np.sqrt(2)

    shared, is_kept = noise(), y_true | (rng.random(len(y_true)) < 1 / stands_for)
    scores = {
        "ab"[at]: each * y_true + (shared + noise()) / np.sqrt(2) for at, each in enumerate(separations)
    }
    log = {
        "y_true": y_true,
        "w": np.where(y_true, 1, stands_for),
        "p": np.arange(len(y_true)) // rows_a_patient,
    }
    return evaluate(
        {name: column[is_kept] for name, column in (log | scores).items()},
        score=list(scores),
        weight="w" if stands_for > 1 else None,
        cluster="p" if rows_a_patient > 1 else None,
    )


def coverage(positives, separation, rng, **design):
    return covered(scored(rng, positives, separation, **design), true_values(separation))


for positives, separation in ((50, 1.5), (50, 2.5), (50, 4), (500, 2)):
    claims.covers(f"{positives} positives, {separation} sd apart", partial(coverage, positives, separation))
claims.covers("100 positives, negatives sampled 1 in 5", partial(coverage, 100, 2.5, stands_for=5))
claims.covers("60 positive patients of 5 rows", partial(coverage, 300, 2.5, rows_a_patient=5), quick=10)


def verdicts(event, positives, separations, rng):
    evaluation = scored(rng, positives, *separations)
    return [event(evaluation.verdict(rank_by=metric)) for metric in METRICS]


for positives in (50, 300):
    name = f"A false `best`, with {positives} positives"
    claims.seldom(name, partial(verdicts, any_winner, positives, (2, 2)), quick=10)
claims.mostly("2.5 sd beats 1.8, with 300 positives", partial(verdicts, a_wins, 300, (2.5, 1.8)), quick=4)


def has_skill(rng):
    evaluation = scored(rng, 50, 0)
    values = evaluation.to_dict(metrics=METRICS)
    return [name in values and evaluation.verdict(rank_by=name).kind != "no_skill" for name in METRICS]


claims.seldom("Random scores have skill", has_skill, quick=10, logs=200)

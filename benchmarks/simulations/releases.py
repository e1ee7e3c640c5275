"""Release checks."""

from functools import partial

import numpy as np
import polars as pl

from benchmarks.simulations.claims import Claims
from benchmarks.simulations.clusters import visits
from benchmarks.simulations.logs import answering, flagging, long_log
from evalframe import evaluate

claims = Claims(
    "Release checks", "The margin is 0.02. A wrong pass is of a candidate that is worse by exactly that."
)
MARGIN = 0.02


def checked(log, metric="accuracy", **options):
    options = options if "model" in log else options | {"prediction": ["new", "old"]}
    return evaluate(log, **options).check("new", "old", metrics=metric, margin=MARGIN)


def independent(rng, cases, drop):
    y_true = rng.binomial(1, 0.3, cases)
    return {"y_true": y_true, "new": answering(rng, y_true, 0.9 - drop), "old": answering(rng, y_true, 0.9)}


def only_broken(rng, positives):
    """The candidate is the baseline, but for some positives that it misses."""
    y_true = np.repeat([1, 0], [positives, 1000])
    old = flagging(rng, y_true, 0.8, 0.05)
    return {"y_true": y_true, "old": old, "new": old * (y_true * rng.random(len(old)) < 1 - MARGIN / 0.8)}


def unpaired(rng):
    logs = {name: independent(rng, 4000, MARGIN) for name in ("new", "old")}
    return long_log({name: {"y_true": log["y_true"], "y_pred": log[name]} for name, log in logs.items()})


def balanced(rng):
    """With even classes and even errors, macro F1 is the accuracy."""
    y_true = rng.binomial(1, 0.5, 2000)
    return {"y_true": y_true, "new": answering(rng, y_true, 0.88), "old": answering(rng, y_true, 0.9)}


def in_clusters(rng, drop):
    """Each model has good and bad users."""
    y_true, user = rng.binomial(1, 0.3, 4000), np.arange(4000) // 20
    rates = {
        name: rng.beta(8 * mean, 8 * (1 - mean), 200)[user]
        for name, mean in (("new", 0.9 - drop), ("old", 0.9))
    }
    return {
        "y_true": y_true,
        "user": user,
        **{name: answering(rng, y_true, rate) for name, rate in rates.items()},
    }


def by_auc(rng):
    """Separations of 1.812 and 1.662 give areas of 0.9 and 0.88."""
    y_true, shared = rng.binomial(1, 0.1, 2000), rng.normal(size=2000)
    scores = {
        name: gap * y_true + 0.8 * shared + rng.normal(0, 0.6, 2000)
        for name, gap in (("new", 1.6617), ("old", 1.8124))
    }
    return evaluate({"y_true": y_true, **scores}, score=list(scores)).check(
        "new", "old", metrics="roc_auc", margin=MARGIN
    )


for name, draw in {
    "accuracy on 300 / 3,000 cases": lambda rng: [
        checked(independent(rng, n, MARGIN)).passed for n in (300, 3000)
    ],
    "macro F1": lambda rng: checked(balanced(rng), "macro_f1").passed,
    "recall, with only broken cases, on 140 / 250 / 1,000 positives": lambda rng: [
        checked(only_broken(rng, n), "recall").passed for n in (140, 250, 1000)
    ],
    "ROC AUC": lambda rng: by_auc(rng).passed,
    "unpaired": lambda rng: checked(unpaired(rng)).passed,
    "200 clusters": lambda rng: checked(in_clusters(rng, MARGIN), cluster="user").passed,
}.items():
    claims.seldom(f"A wrong pass: {name}", draw, quick=20, logs=1000)


def equal_fails(slices, metrics, rng):
    log = independent(rng, 2000, 0) | {"site": rng.integers(0, slices, 2000)}
    return checked(log, metrics, by="site" if slices > 1 else ()).outcome == "fail"


claims.seldom("An equal candidate fails", partial(equal_fails, 1, "macro_f1"), quick=40)
claims.seldom("The same, with 20 slices", partial(equal_fails, 20, "macro_f1"), quick=6, logs=300)
claims.seldom(
    "The same, with 20 slices and 3 metrics",
    partial(equal_fails, 20, ["accuracy", "recall", "fpr"]),
    logs=200,
    quick=4,
)
claims.seldom(
    "The same, with clusters and 4 slices",
    lambda rng: (
        checked(pl.DataFrame(visits(rng, [20] * 200, new=2, old=2)), cluster="patient", by="ward").outcome
        == "fail"
    ),
    quick=10,
)
claims.mostly(
    "A candidate that is worse by twice the margin fails",
    lambda rng: checked(independent(rng, 3000, 2 * MARGIN)).outcome == "fail",
)


def is_settled(metrics, rng):
    needed = checked(independent(rng, 400, 0), metrics).cases_needed
    return needed is None or checked(independent(rng, needed, 0), metrics).passed


claims.mostly(
    "Given `cases_needed`, an equal candidate passes: accuracy / recall / both and macro F1",
    lambda rng: [
        is_settled(each, rng) for each in ("accuracy", "recall", ["accuracy", "recall", "macro_f1"])
    ],
    0.8,
    logs=200,
)


def names_the_slice(rng):
    y_true, site = rng.binomial(1, 0.3, 4000), rng.integers(0, 20, 4000)
    log = {"y_true": y_true, "site": site, "old": answering(rng, y_true, 0.88)}
    check = checked(
        log | {"new": answering(rng, y_true, np.where(site == 7, 0.65, 0.93))}, "macro_f1", by="site"
    )
    failed = check.table.filter(outcome="fail")["site"].to_list()
    return check.outcome == "fail" and failed == [7] and "site = 7" in check.to_markdown()


claims.mostly(
    "One that is better overall, and far worse in 5% of the rows, fails and names them",
    names_the_slice,
    quick=4,
)

"""How often an honest log is refused for a doubt, and how often a mistaken one is."""

import re
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import softmax

from benchmarks.simulations.claims import Claims
from evalframe import InputError, evaluate, merge

claims = Claims(
    "Doubts",
    "An honest log has 20 to 3,000 cases of 2 to 10 classes, even or rare, shuffled, sorted or dealt in "
    "turn. Its model is good, weak, random, constant, a stratified dummy or each fold's prior. A row counts "
    "a refusal for any doubt. Mistaken logs are shuffled, and have a good model and at least 300 cases.",
)
KINDS = ("good", "weak", "random", "constant", "dummy", "prior")
WORDS = np.array(["ash", "birch", "cedar", "elm", "fir", "larch", "maple", "oak", "pine", "yew"])


def pick(rng, *options):
    return options[rng.integers(len(options))]


def truths(rng, n, classes, order):
    shares = pick(rng, np.ones(classes), 1 / np.arange(1, classes + 1), np.r_[30, np.ones(classes - 1)])
    truth = np.r_[np.arange(classes), rng.choice(classes, n - classes, p=shares / shares.sum())]
    return {"shuffled": rng.permutation(truth), "sorted": np.sort(truth), "dealt": np.arange(n) % classes}[
        order
    ]


def answered(rng, truth, classes, kind):
    """With the columns p0, p1 and so on."""
    n, fold = len(truth), rng.permutation(len(truth)) % 5
    prior = np.bincount(truth, minlength=classes) + 1.0
    skill = {"good": 2.5, "weak": 0.5}.get(kind, 0)
    scores = softmax(
        skill * np.eye(classes)[truth] + rng.normal(size=(n, classes)) + np.log(prior) / 2, axis=1
    )
    if kind == "constant":
        scores = np.tile(prior / prior.sum(), (n, 1))
    elif kind == "prior":
        held = np.array([prior - np.bincount(truth[fold == at], minlength=classes) for at in range(5)])
        scores = (held / held.sum(axis=1, keepdims=True))[fold]
    answer = scores.argmax(axis=1)
    if kind == "dummy":
        # scikit-learn's draws its answers and its scores apart.
        answer, drawn = rng.choice(classes, (2, n), p=prior / prior.sum())
        scores = np.eye(classes)[drawn]
    columns = {"y_true": truth, "y_pred": answer, "fold": fold}
    return pl.DataFrame(columns | {f"p{at}": scores[:, at].round(pick(rng, 2, 6)) for at in range(classes)})


def honest(rng, classes=None, parts=1):
    """Logs of one model on as many different sets of cases, which may be of one size and one design."""
    classes, n = classes or pick(rng, 2, 2, 3, 10), pick(rng, 20, 50, 100, 300, 1000, 3000)
    order, kind, is_even = pick(rng, "shuffled", "sorted", "dealt"), pick(rng, *KINDS), rng.random() < 0.5
    sizes = [n if is_even else int(n * rng.uniform(1, 1.5)) for _ in range(parts)]
    return [answered(rng, truths(rng, size, classes, order), classes, kind) for size in sizes]


def good(rng, classes=2, truth=None):
    truth = truths(rng, pick(rng, 300, 1000, 3000), classes, "shuffled") if truth is None else truth
    return answered(rng, truth, classes, "good")


def refused(call, *arguments, **options):
    try:
        call(*arguments, **options)
    except InputError as error:
        return bool(re.search(r"allow=", str(error)))
    return False


def in_files(parts, names, **options):
    with tempfile.TemporaryDirectory() as folder:
        for name, part in zip(names, parts, strict=False):
            part.write_csv(Path(folder) / f"{name}.csv")
        return refused(evaluate, folder, **options)


def by_class(log):
    return {int(name[1:]): name for name in log.columns if re.fullmatch(r"p\d", name)}


def labels(rng):
    (log,) = honest(rng)
    names = pick(rng, np.arange(10), np.arange(1, 11), WORDS)
    return refused(evaluate, {side: names[log[side]] for side in ("y_true", "y_pred")})


def signed_labels(rng):
    (log,) = honest(rng, classes := pick(rng, 2, 3))
    names = rng.permutation([-1, 1, 0][:classes])
    return refused(evaluate, {side: names[log[side]] for side in ("y_true", "y_pred")})


def one_score(rng):
    (log,) = honest(rng, 2)
    return refused(evaluate, log, score="p1", score_bins=False, **pick(rng, {}, {"prediction": None}))


def class_scores(rng):
    (log,) = honest(rng)
    return refused(evaluate, log, score=by_class(log), **pick(rng, {}, {"prediction": None}))


def binned(rng):
    truth = truths(rng, pick(rng, 20, 100, 1000, 3000), 2, "shuffled")
    return refused(evaluate, answered(rng, truth, 2, pick(rng, *KINDS[:5])), score="p1", score_bins=True)


def in_groups(rng):
    parts = [part.drop("fold").with_row_index("idx") for part in honest(rng, parts=pick(rng, 2, 3, 5))]
    name = pick(rng, "site", "batch", "fold", "region")
    log = pl.concat(part.with_columns(pl.lit(f"g{at}").alias(name)) for at, part in enumerate(parts))
    log = log.with_columns(method=rng.choice(["card", "cash", "wire"], log.height))
    return refused(evaluate, log.drop(pick(rng, [], ["idx"])), by=name if name == "region" else ())


def shards(rng):
    parts = [
        part.with_row_index("idx").drop(pick(rng, [], ["idx"]))
        for part in honest(rng, parts=pick(rng, 2, 3, 5))
    ]
    scores = pick(rng, {}, {"score": "p1", "positive": 1}, {"score": by_class(parts[0]), "prediction": None})
    return in_files(parts, [f"part-{at}" for at in range(5)], **scores)


def sites(rng):
    classes, n, kind = pick(rng, 2, 3), pick(rng, 20, 100, 1000), pick(rng, *KINDS)
    return in_files(
        [answered(rng, truths(rng, n, classes, "shuffled"), classes, kind) for _ in range(3)], WORDS
    )


def with_texts(rng):
    (log,), pieces = honest(rng), ["Thanks", " and so on", ", ", "\n", '"', "1", " 2"]
    texts = ["".join(rng.choice(pieces, rng.integers(1, 9))) for _ in range(min(log.height, 300))]
    log = log.head(300).select("y_true", "y_pred", text=pl.Series(texts))
    return in_files([log[list(rng.permutation(log.columns))]], ["log"])


def tagged(rng):
    """One tag in 20 is given twice."""
    n, most = pick(rng, 20, 100), pick(rng, 2, 5)

    def lists():
        sets = (rng.choice(WORDS, rng.integers(1, most + 1), replace=False).tolist() for _ in range(n))
        return [own + own[:1] * (rng.random() < 0.05) for own in sets]

    truths = lists()
    return refused(evaluate, {"y_true": truths, "y_pred": pick(rng, truths, lists())})


def visits(rng):
    patients, each = pick(rng, 12, 40, 200), pick(rng, 2, 20)
    truth = truths(rng, patients, 2, "shuffled").repeat(each)
    score = 1 / (1 + np.exp(rng.normal(size=patients).repeat(each) + 0.1 * rng.normal(size=len(truth))))
    log = {"patient_id": np.arange(patients).repeat(each), "y_true": truth, "p": score}
    return refused(evaluate, log, score="p")


def merged(rng, shared):
    n = pick(rng, 300, 3000)
    ids = rng.permutation(10 * n) if rng.random() < 0.5 else np.arange(10 * n)
    starts = np.arange(3) * round(n * (1 - shared))
    logs = [
        {"id": ids[start : start + n], "y_true": np.arange(n) % 2, "y_pred": np.ones(n)} for start in starts
    ]
    return refused(merge, [evaluate(log, id="id") for log in logs])


def two_models(rng):
    first = good(rng, classes := pick(rng, 2, 3, 10))
    return [each.drop("fold") for each in (first, good(rng, classes, first["y_true"].to_numpy()))]


def models_in_a_column(rng):
    return refused(
        evaluate,
        pl.concat(
            log.with_columns(setup=pl.lit(name)) for name, log in zip("AB", two_models(rng), strict=True)
        ),
    )


def copied(rng):
    log = good(rng).with_row_index("id")
    return refused(evaluate, pl.concat([log, log]).sample(fraction=1, shuffle=True, seed=0))


def scored_as(rng, score, **options):
    return refused(evaluate, good(rng).with_columns(p=score), score="p", **options)


def swapped_classes(rng):
    columns = by_class(log := good(rng, pick(rng, 3, 10)))
    return refused(evaluate, log, score=columns | {0: "p1", 1: "p0"}, prediction=None)


for name, draw in {
    "labels as numbers or words": labels,
    "labels -1 and 1, or -1, 0 and 1": signed_labels,
    "one score, with or without predictions": one_score,
    "a score for each class": class_scores,
    "`score_bins`": binned,
    "a column, fold or slice of different cases": in_groups,
    "numbered files of different cases": shards,
    "a file for each site": sites,
    "texts with commas, quotes and line breaks": with_texts,
    "lists of tags": tagged,
    "a model with no skill, on patients' visits": visits,
    "three shards that share no id": partial(merged, shared=0),
}.items():
    claims.seldom(f"Refused: {name}", draw, 0.001, logs=5000, quick=60)

P = pl.col("p1")
for name, draw in {
    "two models in a column of any name": models_in_a_column,
    "two models in two files": lambda rng: in_files(two_models(rng), ["0", "1"]),
    "each row twice, shuffled": copied,
    "-1 predicted for 0": lambda rng: refused(evaluate, good(rng).with_columns(pl.col("y_pred") * 2 - 1)),
    "the other class's score": partial(scored_as, score=1 - P),
    "the same, without predictions": partial(scored_as, score=1 - P, prediction=None),
    "the same, in one of two files": lambda rng: in_files(
        [good(rng), good(rng).with_columns(p1=1 - P)], "ab", score="p1"
    ),
    "confidence as the score": partial(scored_as, score=pl.max_horizontal(P, 1 - P)),
    "two classes' scores swapped": swapped_classes,
    "shards that share a third of their ids": partial(merged, shared=1 / 3),
}.items():
    claims.mostly(f"Caught: {name}", draw, logs=300, quick=10)

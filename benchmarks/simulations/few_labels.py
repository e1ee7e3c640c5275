"""Logs in which only some rows have a truth."""

from functools import cache, partial

import numpy as np
import polars as pl
from scipy import special, stats

from benchmarks.simulations.claims import Claims
from benchmarks.simulations.logs import a_wins, any_winner, covered, flagging, widths
from evalframe import InputError, evaluate, plan_audit

claims = Claims(
    "Few labels",
    "In a queue, 2% of 20,000 cases are positive. Every flagged case has its truth, and a share of the rest "
    "is audited. With two models, only the flags of the second are reviewed. Three figures are for recall / "
    "precision / F1, unless the row names others.",
)
SCORED = ["roc_auc", "average_precision", "log_loss"]


def hidden(truth, is_known):
    return pl.Series(truth).scatter(np.flatnonzero(~is_known), None)


def reviewed(rng, log, is_queued, audit, **options):
    """Hide the truth outside the queue and the audit, and estimate it."""
    is_known = is_queued | (rng.random(len(is_queued)) < audit)
    return evaluate({**log, "y_true": hidden(log["y_true"], is_known)}, missing="estimate", **options)


def figures(log, metrics, **options):
    return evaluate(log, **options).summary(metrics=metrics).select(metrics).row(0, named=True)


def refused(*arguments, **options):
    try:
        evaluate(*arguments, **options)
    except InputError:
        return True
    return False


# One model


def queue(rng, recall=0.5, fpr=0.01):
    truth = rng.binomial(1, 0.02, 20_000)
    return {"y_true": truth, "y_pred": flagging(rng, truth, recall, fpr)}


def queue_covers(audit, rng):
    log = queue(rng)
    truth = {"recall": 0.5, "precision": 0.01 / 0.0198, "f1": 0.02 / 0.0398}
    return covered(reviewed(rng, log, log["y_pred"] == 1, audit), truth)


for audit in (0.1, 0.03, 0.016, 0.005):
    claims.covers(f"a queue, with {audit:.1%} audited", partial(queue_covers, audit))


def weights_alone(rng):
    flagged = np.repeat([1, 0], 500)
    truth = rng.binomial(1, np.where(flagged, 0.64, 0.0036))
    return evaluate({"y_true": truth, "y_pred": flagged, "w": np.where(flagged, 1, 99)}, weight="w"), truth


def precision_over_wilsons(rng):
    evaluation, truth = weights_alone(rng)
    wilson = stats.binomtest(int(truth[:500].sum()), 500).proportion_ci(method="wilson")
    return widths(evaluation, ["precision"]) / np.diff(wilson)


claims.covers(
    "recall / precision of 500 flagged cases and 500 others, with weights and no strata",
    lambda rng: covered(weights_alone(rng)[0], {"recall": 0.64 / (0.64 + 99 * 0.0036), "precision": 0.64}),
)
claims.ratio("Width of that precision over Wilson's", precision_over_wilsons, 1.15)


def five_classes(rng, rows=20_000, **accuracies):
    truth = rng.choice(5, rows, p=[0.8, 0.1, 0.05, 0.03, 0.02])
    guesses = {name: rng.choice(5, rows, p=[0.9, *[0.025] * 4]) for name in accuracies}
    answers = {
        name: np.where(rng.random(rows) < each, truth, guesses[name]) for name, each in accuracies.items()
    }
    return {"y_true": truth, **answers}


@cache
def of_five_classes():
    log = five_classes(np.random.default_rng(0), 4_000_000, y_pred=0.7)
    return figures(log, ["accuracy", "balanced_accuracy", "macro_f1", "mcc"])


def classes_cover(rng):
    log = five_classes(rng, y_pred=0.7)
    audit = np.array([0.02, 0.1, 0.2, 0.3, 0.5])[log["y_pred"]]
    return covered(reviewed(rng, log, audit > 1, audit), of_five_classes())


claims.covers(
    "accuracy / balanced accuracy / macro F1 / MCC, five classes audited at five rates", classes_cover
)


def of_disagreements(rng):
    truth = rng.integers(0, 40, 20_000)
    said = {name: np.where(rng.random(20_000) < 0.8, truth, rng.integers(0, 40, 20_000)) for name in "ab"}
    evaluation = reviewed(rng, {"y_true": truth, **said}, said["a"] != said["b"], 0.03, prediction=["a", "b"])
    return covered_by_first(evaluation, dict.fromkeys(("accuracy", "balanced_accuracy", "macro_f1"), 0.805))


claims.covers(
    "accuracy / balanced accuracy / macro F1, 40 classes, with every disagreement labelled",
    of_disagreements,
    logs=100,
    quick=3,
)


def on_random_labels(rng):
    truth = rng.integers(0, 10, 10_000)
    said = {
        f"m{at}": np.where(rng.random(10_000) < 0.6, truth, rng.integers(0, 10, 10_000)) for at in range(5)
    }
    log = pl.DataFrame(said | {"y_true": hidden(truth, np.arange(10_000) < 300)})
    return evaluate(log, prediction=list(said), missing="estimate"), evaluate(
        log.head(300), prediction=list(said)
    )


def random_labels_cover(rng):
    return covered_by_first(on_random_labels(rng)[0], {"accuracy": 0.64, "macro_f1": 0.64})


def covered_by_first(evaluation, truth):
    table = evaluation.intervals(metrics=list(truth)).head(len(truth))
    return (
        (table["lower"] <= pl.Series(truth.values())) & (pl.Series(truth.values()) <= table["upper"])
    ).to_numpy()


claims.covers(
    "accuracy / macro F1, five models of ten classes on 300 random labels",
    random_labels_cover,
    logs=200,
    quick=5,
)
claims.ratio(
    "Width of those over that of the labelled rows alone",
    lambda rng: np.divide(*(widths(each, ["accuracy", "macro_f1"])[:2] for each in on_random_labels(rng))),
    1.15,
)


# Scores and clusters


def scored(rng, rows=20_000, size=1, **gaps):
    """Cases in clusters of a size, which share their truth and half the variance of their scores."""
    patient = np.arange(rows) // size
    truth = rng.binomial(1, 0.02 if size == 1 else 0.05, rows // size)[patient]
    log = {"y_true": truth} | ({"patient": patient} if size > 1 else {})
    for name, gap in gaps.items():
        noise = (rng.normal(size=rows // size)[patient] + rng.normal(size=rows)) / 2**0.5
        log[name] = special.expit(2 * (gap * truth + noise - 2.3))
    return log


@cache
def of_scores(size):
    return figures(
        scored(np.random.default_rng(0), 4_000_000, size, a=2.3),
        ["recall", "precision", "f1", *SCORED],
        score="a",
    )


def scores_cover(audit, rng):
    log = scored(rng, a=2.3)
    return covered(
        reviewed(rng, log, log["a"] >= 0.5, audit, score="a"), {name: of_scores(1)[name] for name in SCORED}
    )


for audit in (0.1, 0.02, 0.005):
    claims.covers(
        f"ROC AUC / average precision / log loss, with {audit:.1%} audited", partial(scores_cover, audit)
    )


def in_clusters(rng, whole, **gaps):
    log = scored(rng, size=10, **gaps)
    audit = (rng.random(2000) < 0.1)[log["patient"]] if whole else 0.1
    return reviewed(rng, log, log[[*gaps][-1]] >= 0.5, audit, score=[*gaps], cluster="patient")


def clusters_cover(whole, rng):
    return covered(
        in_clusters(rng, whole, a=2.3),
        {name: of_scores(10)[name] for name in ("recall", "precision", "f1", *SCORED[:2])},
    )


claims.covers(
    "those three / ROC AUC / average precision, in clusters of 10, with rows audited",
    partial(clusters_cover, False),
    quick=10,
)
claims.covers("the same, with whole clusters audited", partial(clusters_cover, True), quick=10)


# A planned audit


def planned(rng, blind=0.0):
    """1,000 of 200,000 rows, of which 1% are positive. The score is `blind` to a share of those."""
    truth = rng.binomial(1, 0.01, 200_000)
    shown = truth * (rng.random(len(truth)) >= blind)
    log = pl.DataFrame(
        {"y_true": truth, "p": special.expit(3 * (3 * shown + rng.normal(size=len(truth))) - 9.1)}
    )
    options = {"score": "p", "threshold": 0.3}
    todo = plan_audit(log, 1000, seed=int(rng.integers(1 << 30)), **options)
    return log, options, evaluate(todo, weight="weight", strata="stratum", **options)


def plan_covers(blind, rng):
    log, options, evaluation = planned(rng, blind)
    return covered(evaluation, figures(log, ["recall", "precision", "f1", *SCORED[:2]], **options))


def plan_over_random(rng):
    log, options, evaluation = planned(rng)
    return widths(evaluation, ["f1"]) / widths(evaluate(log.head(4000), **options), ["f1"])


claims.covers(
    "those three / ROC AUC / average precision, from 1,000 planned labels at 1%",
    partial(plan_covers, 0),
    logs=200,
    quick=4,
)
claims.covers(
    "the same, when the score is blind to a third of the positives",
    partial(plan_covers, 1 / 3),
    logs=200,
    quick=4,
)
claims.ratio("Width of F1 from those labels, over that from 4,000 random ones", plan_over_random, 1)


def planned_for_a_long_tail(rng):
    shares = 1 / np.arange(1, 41)
    truth = rng.choice(40, 20_000, p=shares / shares.sum())
    said = {
        name: np.where(rng.random(20_000) < right, truth, rng.integers(0, 40, 20_000))
        for name, right in zip("abc", (0.88, 0.8, 0.7), strict=True)
    }
    log, options = {"y_true": truth, **said}, {"prediction": list(said)}
    todo = plan_audit(log, 800, seed=int(rng.integers(1 << 30)), **options)
    found = evaluate(todo, weight="weight", strata="stratum", **options).intervals(
        metrics="balanced_accuracy"
    )
    whole = evaluate(log, **options).summary(metrics="balanced_accuracy")["balanced_accuracy"]
    return ((found["lower"] <= whole) & (whole <= found["upper"])).to_numpy()


claims.covers(
    "balanced accuracy of three models, from 800 planned labels of a long tail of 40 classes",
    planned_for_a_long_tail,
    logs=100,
    quick=3,
)


# A judge


def judged(rng, passes, fails, accuracy=0.8, labels=300):
    """Whether each of 20,000 answers is right, the judge's view of that, and their evaluation."""
    right, said = rng.binomial(1, accuracy, 20_000), rng.integers(0, 2, 20_000)
    judge = flagging(rng, right, passes, 1 - fails)
    log = {
        "y_true": hidden(np.where(right, said, 1 - said), np.arange(20_000) < labels),
        "y_pred": said,
        "judge": judge,
    }
    return right, judge, evaluate(log, missing="estimate", strata="judge")


claims.covers(
    "accuracy from 300 labels and a judge that is biased / useless / all but perfect",
    lambda rng: [
        covered(judged(rng, *rates)[2], {"accuracy": 0.8})[0]
        for rates in ((0.95, 0.7), (0.5, 0.5), (0.988, 0.999))
    ],
    quick=10,
)


def small_strata_cover(rng):
    right, site = rng.binomial(1, 0.7, 20_000), rng.integers(0, 8, 20_000)
    log = {
        "y_pred": (said := rng.integers(0, 2, 20_000)),
        "y_true": np.where(right, said, 1 - said),
        "site": site,
    }
    return covered(
        reviewed(rng, log, np.arange(20_000) < 100, 0, strata="site"), {"accuracy": 0.7, "f1": 0.7}
    )


claims.covers("accuracy / F1 from 100 labels in 16 strata", small_strata_cover, quick=10)


# Decisions


def old_and_new(rng, recall, audit=0.1):
    truth = rng.binomial(1, 0.02, 20_000)
    log = {"y_true": truth, "a": flagging(rng, truth, recall, 0.01), "b": flagging(rng, truth, 0.5, 0.01)}
    return reviewed(rng, log, log["b"] == 1, audit, prediction=["a", "b"])


def of_two_scores(rng, gap):
    log = scored(rng, a=gap, b=2.3)
    evaluation = reviewed(rng, log, log["b"] >= 0.5, 0.1, score=["a", "b"])
    return [evaluation.verdict(rank_by=name) for name in (None, *SCORED[:2])]


def of_two_classifiers(rng, accuracy):
    log = five_classes(rng, a=accuracy, b=0.7)
    return reviewed(rng, log, log["b"] > 2, 0.05, prediction=["a", "b"]).verdict()


claims.seldom(
    "A false `best`, with 10% / 2% / none audited",
    lambda rng: [any_winner(old_and_new(rng, 0.5, audit).verdict()) for audit in (0.1, 0.02, 0)],
    quick=10,
)
claims.mostly(
    "Recall 0.9 beats 0.5, with 20% audited", lambda rng: a_wins(old_and_new(rng, 0.9, 0.2).verdict())
)
claims.seldom(
    "A false `best` among five classes", lambda rng: any_winner(of_two_classifiers(rng, 0.7)), quick=10
)
claims.mostly("A lead among them is found", lambda rng: a_wins(of_two_classifiers(rng, 0.92)))
claims.seldom(
    "A false `best` by macro F1 with thresholds that may move / ROC AUC / average precision",
    lambda rng: [*map(any_winner, of_two_scores(rng, 2.3))],
    logs=200,
    quick=5,
)
claims.mostly(
    "A lead by each of those is found",
    lambda rng: [*map(a_wins, of_two_scores(rng, 4.5))],
    at_least=0.8,
    logs=50,
    quick=3,
)
claims.seldom(
    "A false `best` in clusters, with rows / whole clusters audited",
    lambda rng: [
        any_winner(in_clusters(rng, whole, a=2.3, b=2.3).verdict(tune=False)) for whole in (False, True)
    ],
    logs=200,
    quick=5,
)
claims.mostly(
    "A lead in clusters is found",
    lambda rng: a_wins(in_clusters(rng, False, a=4, b=2.3).verdict(tune=False)),
    logs=50,
    quick=3,
)


def has_skill(rng, recall, audit):
    log = queue(rng, recall, 0.02)
    return reviewed(rng, log, log["y_pred"] == 1, audit).verdict().kind == "only_model"


claims.seldom(
    "Flags at random have skill, with 5% / 0.3% audited",
    lambda rng: [has_skill(rng, 0.02, audit) for audit in (0.05, 0.003)],
    quick=10,
)
claims.mostly("A recall of 0.5 has, with 0.3% audited", lambda rng: has_skill(rng, 0.5, 0.003))
claims.seldom(
    "A candidate whose recall is lower by the margin of 0.1 passes, with 30% / 3% audited",
    lambda rng: [
        old_and_new(rng, 0.4, audit).check("a", "b", metrics="recall", margin=0.1).outcome == "pass"
        for audit in (0.3, 0.03)
    ],
    quick=10,
)
claims.mostly(
    "One whose recall is higher by 0.2 passes, with 30% audited",
    lambda rng: old_and_new(rng, 0.7, 0.3).check("a", "b", metrics="recall", margin=0.1).outcome == "pass",
)


def sure_cutoffs(rng, audit):
    log = scored(rng, a=2.3)
    evaluation = reviewed(rng, log, log["a"] >= 0.5, audit, score="a")
    cuts = (
        evaluation.best_threshold(**floor, level=0.95)["threshold"].item()
        for floor in ({"min_recall": 0.6}, {"min_precision": 0.4})
    )
    return [np.nan if cut is None else special.logit(cut) / 2 + 2.3 for cut in cuts]


def misses_floor(rng):
    for_recall, for_precision = sure_cutoffs(rng, 0.05)
    hits, alarms = 0.02 * special.ndtr(2.3 - for_precision), 0.98 * special.ndtr(-for_precision)
    return [special.ndtr(2.3 - for_recall) < 0.6, hits < 0.4 * (hits + alarms)]


claims.seldom("A floor at `level=0.95` is missed: recall / precision, with 5% audited", misses_floor)
claims.mostly("Each floor gets a threshold, with 20% audited", lambda rng: ~np.isnan(sure_cutoffs(rng, 0.2)))


def in_regions(rng, audit, recall=0.6):
    """Whether the first of eight regions, and any, is called weak."""
    truth, region = rng.binomial(1, 0.05, 40_000), rng.integers(0, 8, 40_000)
    log = {
        "y_true": truth,
        "y_pred": flagging(rng, truth, np.where(region, 0.6, recall), 0.01),
        "region": region,
    }
    found = reviewed(rng, log, log["y_pred"] == 1, audit, explore="region").weak_slices()["slice"]
    return "region = 0" in found, len(found) > 0


claims.seldom(
    "A false weak slice, with 20% / 2% audited",
    lambda rng: [in_regions(rng, audit)[1] for audit in (0.2, 0.02)],
    logs=200,
    quick=10,
)
claims.mostly(
    "A region with a third of the recall is found, with 20% audited",
    lambda rng: in_regions(rng, 0.2, 0.2)[0],
    at_least=0.8,
)


# Refusals


def at_random(rng):
    """Whether labels at random are refused: when the others are dropped, and when they are estimated."""
    rows, classes = int(10 ** rng.uniform(1.5, 3.7)), rng.choice([2, 2, 5, 30])
    truth = rng.choice(classes, rows, p=rng.dirichlet([1] * classes))
    answer = np.where(rng.random(rows) < rng.uniform(0.3, 1), truth, rng.integers(0, classes, rows))
    score = special.expit(rng.normal(4 * (answer == 1) - 2))
    is_known = (rng.random(rows) < rng.uniform(0.05, 0.95)) | (np.arange(rows) < 5)
    log = {"y_true": hidden(truth, is_known), "y_pred": answer, "p": score, "site": rng.integers(0, 12, rows)}
    options = {
        "labels": range(classes),
        "score": "p",
        "positive": 1,
        "by": "site",
        "allow": ["reversed_scores", "confidence_scores"],
    }
    try:
        has_no_verdict = (
            evaluate(log, missing="estimate", **options)
            .summary(metrics="accuracy", by=[])["accuracy"]
            .has_nulls()
        )
    except InputError:
        has_no_verdict = True
    return [refused(log, missing="drop", **options), has_no_verdict]


def selectively(rng):
    log = scored(rng, a=2.3)
    is_audited, is_flagged = rng.random(20_000) < 0.03, log["a"] >= 0.5
    queued, near = (
        log | {"y_true": hidden(log["y_true"], is_audited | (log["a"] >= cut))} for cut in (0.5, 0.3)
    )
    ids = np.arange(20_000)
    reviews = {"id": ids[is_flagged], "y_true": log["y_true"][is_flagged]}
    return [
        refused(queued, score="a", missing="drop"),
        refused({"id": ids, "a": log["a"]}, score="a", id="id", truth_from=reviews, truth_default=0),
        refused(near, score="a", missing="estimate"),
    ]


claims.seldom(
    "Labels at random are refused, or leave no figure: dropped / estimated",
    at_random,
    at_most=0.001,
    logs=3000,
)
claims.mostly(
    "Refused: a queue that is dropped / given a default / chosen by score without strata", selectively
)


def with_an_unused_score(rng, is_planned):
    """Whether an estimate is refused, for one model and for two, if its labels are a queue's or a plan's."""
    log = pl.DataFrame(scored(rng, p_a=2.3, p_b=2.0)).with_row_index("row")
    log = log.with_columns(a=pl.col("p_a") >= 0.5, b=pl.col("p_b") >= 0.5)
    is_known = pl.col("a") | pl.Series(rng.random(log.height) < 0.03)
    if is_planned:
        todo = plan_audit(log, 1000, prediction="a", score="p_a", seed=int(rng.integers(1 << 30)))
        is_known = pl.col("row").is_in(todo["row"].implode())
    log = log.with_columns(pl.when(is_known).then("y_true"))
    return [refused(log, prediction=each, missing="estimate") for each in ("a", ["a", "b"])]


claims.seldom(
    "A review queue with unused scores is refused: one model / two",
    partial(with_an_unused_score, is_planned=False),
    at_most=0.005,
    logs=400,
)
claims.mostly(
    "Refused: a plan's labels without their weights or `score`, for one model / two",
    partial(with_an_unused_score, is_planned=True),
)


def bands_cover(bands, rng):
    score = rng.beta(1, 2, 5000)
    band = (score * bands).astype(int)
    log = {"y_true": (rng.random(5000) < score) * 1, "y_pred": (score > 0.5) * 1, "band": band}
    evaluation = reviewed(rng, log, band < 0, 0.02 + 0.1 * band / bands, strata="band")
    return covered(evaluation, {"accuracy": 3 / 4, "recall": 1 / 2})


for bands in (20, 40):
    claims.covers(
        f"accuracy / recall in {bands} bands, labelled at rising rates", partial(bands_cover, bands)
    )

"""Every kind of statistic under every kind of design, so that no figure changes unnoticed. It is no oracle.

The logs are small, since that is where each allowance for few cases shows.
"""

import math

import numpy as np
import polars as pl
import pytest
from scipy import signal, special

from evalframe import InputError, evaluate
from evalframe.doubts import CODES
from evalframe.stats import periods, shortfalls
from tests.support.logs import flags_of, tagged
from tests.support.pinned import assert_pinned

ID, MODEL, TRUTH = pl.col("id"), pl.col("model"), pl.col("y_true")
SKILLS = {"a": 2.1, "b": 1.9, "c": 1.5}


def log_of(cases=400, classes=2, seeds=1, cluster_size=5):
    """Three models. Some users and runs of days are hard for all, and one region for `b`."""
    rng, case = np.random.default_rng(0), np.arange(cases)
    shares, user, day = 1 / np.arange(1, classes + 1) ** 1.5, case // cluster_size, case * 20 // cases
    truth, region = rng.choice(classes, cases, p=shares / shares.sum()), rng.choice([*"nsw"], cases)
    ease = rng.normal(0, 0.7, cases)[user] + signal.lfilter([1], [1, -0.8], rng.normal(0, 0.5, 20))[day]
    shared = {"id": case, "y_true": truth, "user": user, "region": region, "part": case % 4}
    shared |= {"day": np.datetime64("2026-01-01") + day, "w": rng.lognormal(0, 1, cases).round(2)}
    shared |= {"chance": rng.random(cases), "age": rng.integers(18, 80, cases)}
    noise, frames = rng.normal(size=(cases, classes)), []
    for model, skill in SKILLS.items():
        own = skill + ease - 1.5 * (model == "b") * ((region == "w") - 0.3)
        for seed in range(seeds):
            lift = (own + rng.normal(0, 0.4 * (seeds > 1)))[:, None] * np.eye(classes)[truth]
            logits = lift + 0.7 * (noise + rng.normal(size=noise.shape)) + 1.5 * np.log(shares)
            scores = special.softmax(logits, axis=1)
            answers = {
                "y_pred": scores.argmax(axis=1),
                "p": scores[:, 1].round(4) if classes == 2 else scores,
            }
            frames.append(pl.DataFrame({"model": model, "round": seed} | shared | answers))
    return pl.concat(frames)


def audited(log, rate=0.2):
    """All that the first model flags is labelled, and a share of the rest."""
    is_flagged = pl.col("y_pred").filter(MODEL == "a").first().over("id") > 0
    log = log.with_columns(queue=is_flagged, rate=pl.when(is_flagged).then(1).otherwise(1 / rate))
    return log.with_columns(pl.when(is_flagged | (pl.col("chance") < rate)).then(TRUTH))


TWO, FOUR, SEEDED, AUDITED = log_of(), log_of(300, 4), log_of(200, seeds=3), audited(log_of(900))
PAIRED, ESTIMATED = {"id": "id"}, {"id": "id", "missing": "estimate", "strata": "queue"}
TAGS = {role: flags_of(stem) for role, stem in (("truth", "is"), ("prediction", "said"), ("score", "p"))}
DESIGNS = {
    "paired": (TWO, PAIRED),
    "tiny": (TWO.filter(ID < 50), PAIRED),
    "unpaired": (TWO, {}),
    "partly-paired": (TWO.filter((MODEL == "a") | (ID > 90), (MODEL == "c") | (ID < 370)), PAIRED),
    "dropped": (
        TWO.with_columns(pl.when((MODEL != "b") | (ID % 30 > 0)).then("y_pred")),
        {"missing": "drop"},
    ),
    "weights": (TWO, PAIRED | {"weight": "w"}),
    "sampled-negatives": (TWO.with_columns(w=40 - 39 * TRUTH), {"weight": "w"}),
    "prevalence": (TWO, PAIRED | {"prevalence": 0.03}),
    "clusters": (log_of(1200, cluster_size=8), PAIRED | {"cluster": "user"}),
    "few-weighted-clusters": (log_of(cluster_size=25), {"cluster": "user", "weight": "w"}),
    "repeats": (SEEDED, PAIRED | {"repeat": "round"}),
    "unequal-repeats": (SEEDED.filter((MODEL != "b") | (pl.col("round") == 0)), {"repeat": "round"}),
    "repeated-folds": (SEEDED, {"repeat": "round", "fold": "part"}),
    "periods": (log_of(1200), PAIRED | {"time": "day"}),
    "periods-clusters-folds": (log_of(1200), {"time": "day", "cluster": "user", "fold": "part"}),
    "estimated": (AUDITED, ESTIMATED),
    "estimated-clusters": (AUDITED, ESTIMATED | {"cluster": "user"}),
    "estimated-prevalence": (AUDITED, ESTIMATED | {"prevalence": 0.05}),
    "given-strata": (AUDITED.drop_nulls(), {"weight": "rate", "strata": "queue"}),
    "unlabelled-stratum": (AUDITED.with_columns(pl.when(ID > 99).then(TRUTH), queue=ID > 99), ESTIMATED),
    "classes": (FOUR, PAIRED),
    "unpaired-weighted-classes": (FOUR, {"weight": "w"}),
    "clustered-classes": (log_of(1500, 3), PAIRED | {"cluster": "user"}),
    "estimated-classes": (audited(log_of(900, 4)), ESTIMATED),
    "tiny-classes": (log_of(150, 25), PAIRED),
    "labels": (tagged(300), PAIRED | TAGS),
    "clustered-labels": (tagged(300).with_columns(user=ID // 4), TAGS | {"cluster": "user"}),
}
OF_TWO = "accuracy recall macro_f1 lr_positive roc_auc average_precision log_loss ks"
OF_CURVES = "recall@fpr=0.2 recall@precision=0.7 roc_auc@fpr=0.3"
OF_MANY = "accuracy macro_f1 quadratic_kappa macro_roc_auc macro_average_precision brier top2_accuracy"
OF_LABELS = "hamming_loss macro_f1 micro_f1 macro_roc_auc macro_average_precision macro_brier"
GOALS = [{"metric": "f1"}, {"min_precision": 0.5, "level": 0.9}, {"min_recall": 0.7, "level": 0.9}]


def evaluated(name):
    log, options = DESIGNS[name]
    options = {"score": "p", "fold": None, "cluster": None, "repeat": None} | options
    share, scores = options.pop("prevalence", None), log.schema.get("p")
    if isinstance(scores, pl.Array):
        options["labels"] = range(scores.size)
    evaluation = evaluate(log, by="region", allow=[*CODES], **options)
    metrics = OF_LABELS if scores is None else OF_MANY if "labels" in options else f"{OF_TWO} {OF_CURVES}"
    return evaluation.at_prevalence(share) if share else evaluation, metrics.split()


def spelled(values):
    return " ".join(f"{round(each, 12) + 0:.6g}" if isinstance(each, float) else str(each) for each in values)


def answered(question, *arguments, keep=True, **options):
    shown = (f"{name}={value}" for name, value in options.items() if name not in ("by", "metrics"))
    yield spelled(["#", question.__name__, *arguments, *shown])
    try:
        table = question(*arguments, **options).filter(keep)
    except InputError as error:
        yield str(error)
    else:
        yield from map(spelled, table.drop("method", "baseline", "where", strict=False).iter_rows())


def estimates(evaluation, metrics):
    is_first = evaluation.models[0] == MODEL
    yield from answered(evaluation.intervals, by=[], metrics=metrics, keep=is_first)
    is_few = is_first & (pl.col("label").rank("dense") < 4)
    yield from answered(evaluation.intervals, by=[], metrics=["f1", "recall"], per_class=True, keep=is_few)
    yield from answered(evaluation.gaps, "region", metrics=metrics[:2], keep=evaluation.models[1] == MODEL)
    yield from answered(evaluation.weak_slices)
    if "ks" in metrics:
        yield from answered(evaluation.calibration, by=[], bins=3, strategy="quantile", keep=is_first)
        for goal in GOALS:
            yield from answered(evaluation.best_threshold, **goal, keep=is_first)


def comparisons(evaluation, metrics):
    first, second = evaluation.models[:2]
    yield from answered(evaluation.compare, by=[], metrics=metrics, baseline=first, keep=second == MODEL)
    yield "# check"
    for metric in (metrics[1], metrics[4], metrics[6 % len(metrics)]):
        try:
            check = evaluation.check(second, first, metrics=metric, margin=0.05, by=[])
        except InputError as error:
            yield str(error)
        else:
            yield spelled([*check.table.row(0), check.cases_needed])


def verdicts(evaluation, metrics):
    for criteria in ({}, {"rank_by": metrics[4]}):
        yield from answered(evaluation.leaderboard, **criteria)
        yield evaluation.verdict(**criteria).message


@pytest.mark.filterwarnings("ignore::evalframe.EvalframeWarning")
@pytest.mark.parametrize("questions", [estimates, comparisons, verdicts])
@pytest.mark.parametrize("design", DESIGNS)
def test_a_designs_figures(design, questions):
    assert_pinned(f"{questions.__name__}/{design}", questions(*evaluated(design)), 1e-4)


def series(rng):
    """Shares with or without a step, some of which vary by more than their sampling explains."""
    size, cases = rng.integers(1, 25), rng.choice([30, 300, 3000])
    level = (
        0.7
        + rng.choice([0, 0.1]) * (np.arange(size) > size / 2)
        + rng.choice([0, 0.02]) * rng.normal(size=size)
    )
    return [periods.Reading(each / cases, 1 / (4 * cases)) for each in rng.binomial(cases, level)]


def test_a_period_against_earlier_ones():
    rng, lines = np.random.default_rng(0), []
    for scale in [periods.Transform(0, 1), periods.Transform(0, math.inf)] * 15:
        earlier, now = series(rng), series(rng)[0]
        changes = (
            periods.change(now, earlier, scale, 0.05),
            periods.change(now, earlier[:1], scale, 0.05, earlier),
        )
        steps = periods.change_points(earlier, scale), periods.last_improvement(earlier, scale, 0.09, 5)
        lines.append(spelled([*changes[0], *changes[1], *steps]))
    assert_pinned("changes", lines, 1e-4)


def test_the_least_loss_of_rows_that_is_a_shortfall():
    rng, lines = np.random.default_rng(0), []
    for mean, spread, nights, growth in [
        (20, 0, 3, 0),
        (200, 0.1, 9, 0),
        (200, 0.2, 30, 0),
        (5000, 0.01, 30, 0),
        (5000, 0.1, 35, 0.05),
    ]:
        counts = rng.poisson(mean * rng.lognormal(growth * np.arange(nights), spread))
        every = [shortfalls.Observed({"rows": rows}, at % 7) for at, rows in enumerate(counts)]
        alike, low, high = every[nights % 7 :: 7] or every, 0, 10 * mean
        for _ in range(24):
            is_short = shortfalls.shortfalls({"rows": (middle := (low + high) / 2)}, alike, every)
            low, high = (middle, high) if is_short else (low, middle)
        lines.append(spelled([mean, spread, nights, growth, float(low)]))
    assert_pinned("shortfalls", lines, 1e-4)

"""One log over many days, whose bad days may come in runs."""

from functools import partial

import numpy as np
from scipy import signal

from benchmarks.simulations.claims import Claims
from benchmarks.simulations.logs import a_wins, any_winner, covered, widths
from evalframe import evaluate

claims = Claims(
    "Periods",
    "A day has 200 cases, and its accuracy varies around 0.85 with a standard deviation of 0.03. In a run, "
    "that is autocorrelated at 0.7. Two figures are for accuracy / macro F1.",
)
METRICS = ["accuracy", "macro_f1"]
ROWS, ACCURACY, SPREAD = 200, 0.85, 0.03


def wandering(rng, days, correlation, spread):
    shocks = rng.normal(0, spread * np.sqrt(1 - correlation**2), days + 50)
    return signal.lfilter([1], [1, -correlation], shocks)[50:]


def daily_log(rng, days, correlation=0.7, spread=SPREAD, levels=(ACCURACY,), fall=0.0, patients=0):
    day = np.arange(days).repeat(ROWS)
    log = {"y_true": rng.binomial(1, 0.5, len(day)), "day": np.datetime64("2026-01-01") + day}
    own = 0
    if patients:
        log["patient"] = rng.integers(0, patients, len(day))
        own = rng.uniform(-0.08, 0.08, patients)[log["patient"]]
    for name, level in zip("ab", levels, strict=False):
        accuracy = level + own + wandering(rng, days, correlation, spread)[day] - fall * day / days
        log[name] = log["y_true"] ^ (rng.random(len(day)) >= accuracy)
    return log, {"prediction": list("ab"[: len(levels)]), "cluster": "patient" if patients else None}


def over_time(rng, days, **options):
    log, keywords = daily_log(rng, days, **options)
    return evaluate(log, time="day", **keywords)


def coverage(days, rng, **options):
    return covered(over_time(rng, days, **options), dict.fromkeys(METRICS, ACCURACY))


def widening(days, rng):
    log, keywords = daily_log(rng, days, spread=0)
    return widths(evaluate(log, time="day", **keywords), METRICS) / widths(evaluate(log, **keywords), METRICS)


claims.covers("14 days in runs, which are too few", partial(coverage, 14), 0.8, quick=10)
for days in (60, 365):
    claims.covers(f"{days} days in runs", partial(coverage, days), 0.88, quick=10)
claims.covers("60 days that vary independently", partial(coverage, 60, correlation=0), quick=10)
claims.covers("60 days in runs, and 40 patients", partial(coverage, 60, patients=40), 0.88, quick=5, logs=200)
for days in (14, 60):
    # A width rests on a few cosines, so it varies widely from log to log.
    name = f"Width beside that without `time`, on {days} days that are alike"
    claims.ratio(name, partial(widening, days), 1.3, logs=400, quick=150)


def judged(event, rng, **options):
    return event(over_time(rng, 60, **options).verdict())


claims.seldom(
    "A false `best`, when each model has runs of its own",
    partial(judged, any_winner, levels=(ACCURACY, ACCURACY)),
    0.12,
    quick=10,
)


def on_folds(rng):
    log, keywords = daily_log(rng, 60, levels=(ACCURACY, ACCURACY))
    evaluation = evaluate(log | {"fold": np.arange(60 * ROWS) % 5}, time="day", **keywords)
    return evaluation.compare(metrics="accuracy", method="folds")["p_value"].item() < 0.05


claims.seldom("A false difference on folds that share those days", on_folds, quick=10)
claims.mostly("Accuracy 0.88 beats 0.81 all the same", partial(judged, a_wins, levels=(0.88, 0.81)))


def has_trend(rng, **options):
    return any(each.code == "trend" for each in over_time(rng, 60, **options).findings())


claims.seldom("A trend is found in days that are alike", partial(has_trend, spread=0), quick=10)
claims.seldom("A trend is found in runs", has_trend, quick=10)
claims.mostly("A fall of 0.06 is found, in days otherwise alike", partial(has_trend, spread=0, fall=0.06))
claims.mostly("A fall of 0.2 is found among runs", partial(has_trend, fall=0.2))

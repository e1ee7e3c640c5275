"""A job's gates, night after night."""

from functools import partial

import numpy as np
import polars as pl

from benchmarks.simulations.claims import Claims
from benchmarks.simulations.clusters import visits
from evalframe import evaluate, from_matrix
from evalframe.jobs import gates
from evalframe.jobs.config import Gate
from evalframe.jobs.past import RECENT

claims = Claims(
    "Gates",
    "The gate is `max_drop = 0.05` on recall, unless the row names another. A log is a job's first 60 "
    "nights, and a rate of failure is over all of them.",
)
DROP, NIGHTS, SETTLED = Gate(metric="recall", max_drop=0.05), 60, 35


def fails(gate, tonight, healthy):
    past = gates.PastPeriods([*map(gates.Reference, healthy[-RECENT:])], is_rolling=True)
    return gates.check(gate, tonight, past).has_failed


def failures(nights, gate=DROP):
    """As in a job, a night that fails never joins the baseline."""
    healthy = []
    for tonight in nights:
        yield (has_failed := fails(gate, tonight, healthy))
        healthy += [] if has_failed else [tonight]


def night(rng, recall, positives=60, negatives=940, fpr=0.01):
    caught, alarms = rng.binomial(positives, min(recall, 1)), rng.binomial(negatives, fpr)
    return from_matrix([[negatives - alarms, alarms], [positives - caught, caught]], rows="truth")._tally


def healthy_nights(draw, rng, gate=DROP):
    return [[each] for each in failures((draw(rng) for _ in range(NIGHTS)), gate)]


def varying(positives, rng):
    return night(rng, rng.normal(0.9, 0.03), positives, 15 * positives)


def with_a_moving_mix(rng):
    positives = int(20_000 * rng.uniform(0.01, 0.1))
    return night(rng, 0.9, positives, 20_000 - positives)


def of_patients(rng, separation=2):
    log = visits(rng, [10] * 200, a=separation)
    log = log.with_columns(log["patient"] + rng.integers(10**9))
    return evaluate(log, prediction="a", cluster="patient")._tally


for positives in (60, 500, 5000):
    claims.seldom(
        f"It fails when true recall varies by 0.03 a night, on {positives:,} positives",
        partial(healthy_nights, partial(varying, positives)),
        0.03,
        logs=15,
        quick=1,
    )
for metric in ("precision", "macro_f1"):
    gate = Gate(metric=metric, max_drop=0.05)
    claims.seldom(
        f"It fails on `{metric}` when positives move between 1% and 10%",
        partial(healthy_nights, with_a_moving_mix, gate=gate),
        0.03,
        logs=2,
        quick=1,
    )
claims.seldom("It fails with 10 rows a patient", partial(healthy_nights, of_patients), 0.03, logs=6, quick=1)


def a_fall(draw, fallen, rng, gate=DROP):
    healthy = [draw(rng) for _ in range(SETTLED)]
    return [[fails(gate, fallen(rng), healthy)] for _ in range(5)]


claims.mostly(
    "A fall from 0.9 to 0.6 is caught that night, on 60 positives",
    partial(a_fall, partial(varying, 60), partial(night, recall=0.6)),
    logs=40,
    quick=3,
)
claims.mostly(
    "A fall from 0.84 to 0.6 is, with 10 rows a patient",
    partial(a_fall, of_patients, partial(of_patients, separation=0.5)),
    0.8,
    logs=8,
    quick=1,
)
claims.mostly(
    "Three times the false alarms are, by `precision`, when the mix moves",
    partial(
        a_fall,
        with_a_moving_mix,
        partial(night, recall=0.9, positives=1000, negatives=19_000, fpr=0.03),
        gate=Gate(metric="precision", max_drop=0.05),
    ),
    logs=6,
    quick=1,
)


def a_slide(positives, rng):
    healthy = [night(rng, 0.9, positives) for _ in range(SETTLED)]
    for lost in np.arange(1, 20) / 100:
        if fails(DROP, tonight := night(rng, 0.9 - lost, positives), healthy):
            return True
        healthy.append(tonight)
    return False


for positives in (60, 500):
    name = f"A slide of 0.01 a night is caught before it has lost 0.2, on {positives} positives"
    claims.mostly(name, partial(a_slide, positives), logs=40, quick=3)


def in_slices(floor, weak, rng):
    """Twenty slices of 5 to 200 positives. A far larger and better one keeps the whole above the floor."""
    cases = np.append(np.geomspace(5, 200, 20).astype(int), 20_000)
    recalls = np.append(np.where(np.arange(20) == 12, weak, floor), 0.99)
    caught = rng.binomial(cases, recalls)
    log = pl.DataFrame(
        {
            "country": np.tile(np.arange(21), 2),
            "y_pred": np.repeat([1, 0], 21),
            "times": np.append(caught, cases - caught),
        }
    )
    tally = evaluate(log.with_columns(y_true=1), count="times", by="country")._tally
    return fails(Gate(metric="recall", min=floor, by=["country"]), tally, [])


claims.seldom(
    "One of 20 slices that are right at a floor of 0.5 / 0.9 fails it",
    lambda rng: [in_slices(floor, floor, rng) for floor in (0.5, 0.9)],
)
claims.mostly(
    "One of 51 positives that is 0.3 under it does",
    lambda rng: [in_slices(each, each - 0.3, rng) for each in (0.5, 0.9)],
)

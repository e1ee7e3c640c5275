"""A job's gates, night after night."""

from functools import partial

from benchmarks.simulations.claims import Claims
from benchmarks.simulations.clusters import visits
from evalframe import evaluate, from_matrix
from evalframe.jobs import gates
from evalframe.jobs.config import Gate

claims = Claims(
    "Gates",
    "The gate is `max_drop = 0.05` on recall, against the last 7 passing nights. Each log is 50 nights.",
)
GATE, NIGHTS = Gate(metric="recall", max_drop=0.05), 50


def failures(night, healthy, tonight, rng):
    passed, failed = [night(rng, healthy).raw for _ in range(gates.BASELINE_PERIODS)], []
    for _ in range(NIGHTS):
        steady = night(rng, healthy)
        fails = next(gates.check(GATE, steady, passed)).failed
        failed.append(
            [fails if tonight == healthy else next(gates.check(GATE, night(rng, tonight), passed)).failed]
        )
        passed = passed if fails else [*passed[1:], steady.raw]
    return failed


def of_60_positives(rng, recall):
    caught = rng.binomial(60, recall)
    return from_matrix([[930, 10], [60 - caught, caught]], rows="truth")._tally


def of_patients(rng, separation):
    log = visits(rng, [10] * 200, a=separation)
    log = log.with_columns(log["patient"] + rng.integers(10**9))
    return evaluate(log, prediction="a", cluster="patient")._tally


claims.seldom(
    "It fails at a steady 0.9, on 60 positives",
    partial(failures, of_60_positives, 0.9, 0.9),
    logs=40,
    quick=20,
)
claims.mostly(
    "It fails on a fall to 0.6", partial(failures, of_60_positives, 0.9, 0.6), 0.95, logs=20, quick=2
)
claims.seldom(
    "It fails at a steady 0.84, with 10 rows a patient",
    partial(failures, of_patients, 2, 2),
    logs=20,
    quick=1,
)
claims.mostly(
    "It fails on a fall to 0.6, with the same", partial(failures, of_patients, 2, 0.5), logs=4, quick=1
)

"""Closed-form intervals and tests."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special


class Interval(NamedTuple):
    estimate: float | None
    lower: float | None
    upper: float | None
    method: str


class Test(NamedTuple):
    """A model's value minus its baseline's."""

    difference: float | None
    lower: float | None
    upper: float | None
    p_value: float | None
    method: str
    n: int
    """Paired rows, or paired folds; 0 when nothing was paired."""


def untestable(reason: str, difference: float | None = None, n: int = 0) -> Test:
    return Test(difference, None, None, None, f"none: {reason}", n)


def z_of(level: float) -> float:
    return float(special.ndtri((1 + level) / 2))


def wilson(share: Any, trials: Any, level: float) -> tuple[Any, Any]:
    """For numbers or arrays."""
    pull = z_of(level) ** 2 / trials
    centre, reach = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return np.clip((centre - reach) / (1 + pull), 0, share), np.clip((centre + reach) / (1 + pull), share, 1)


def mcnemar(only_first: int, only_second: int) -> float:
    """The exact two-sided test, on the cases that one model alone gets right."""
    fewer, more = sorted((only_first, only_second))
    return 1.0 if fewer == more else min(2 * float(special.betainc(more, fewer + 1, 0.5)), 1.0)


def fisher(hits: tuple[float, float], trials: tuple[float, float], alternative: str = "two-sided") -> float:
    from scipy import stats

    table = [[round(hit), round(total) - round(hit)] for hit, total in zip(hits, trials, strict=True)]
    if min(map(min, table)) > 10_000 or sum(trials) > 1e9:
        # The exact sum is slow here, and no longer differs from the normal approximation.
        share = sum(hits) / sum(trials)
        spread = math.sqrt(share * (1 - share) * (1 / trials[0] + 1 / trials[1]))
        z = (hits[0] / trials[0] - hits[1] / trials[1]) / spread if spread else 0.0
        return float(
            {"less": special.ndtr(z), "greater": special.ndtr(-z)}.get(alternative, 2 * special.ndtr(-abs(z)))
        )
    return float(stats.fisher_exact(table, alternative).pvalue)


def from_standard_error(
    difference: float, error: float, freedom: float, level: float, method: str, n: int
) -> Test:
    """Student's test; with infinite `freedom`, the normal one."""
    if error == 0:
        return Test(difference, difference, difference, float(difference == 0), method, n)
    reach = float(special.stdtrit(freedom, (1 + level) / 2)) * error
    p_value = 2 * float(special.stdtr(freedom, -abs(difference) / error))
    return Test(difference, difference - reach, difference + reach, p_value, method, n)


def from_two_intervals(first: Interval, second: Interval, level: float, method: str) -> Test:
    """Newcombe's combination of two independent intervals."""
    if first.estimate is None or second.estimate is None:
        return untestable("undefined for one of the models")
    difference = first.estimate - second.estimate
    if first.lower is None or first.upper is None or second.lower is None or second.upper is None:
        return untestable("this metric is tested only across folds", difference)
    down = math.hypot(first.estimate - first.lower, second.upper - second.estimate)
    up = math.hypot(first.upper - first.estimate, second.estimate - second.lower)
    error = (down if difference > 0 else up) / z_of(level)
    p_value = 2 * float(special.ndtr(-abs(difference) / error)) if error else 1.0
    return Test(difference, difference - down, difference + up, p_value, method, 0)


def nadeau_bengio(differences: Sequence[float], k: float, level: float) -> Test | None:
    """The t-test on folds, widened because folds share training data. None if the folds show no spread."""
    if len(differences) < 2 or k < 2:
        return None
    mean, spread = float(np.mean(differences)), float(np.std(differences, ddof=1))
    if spread < 1e-12:
        if abs(mean) > 1e-12:
            return None
        mean = spread = 0.0
    error = spread * math.sqrt(1 / len(differences) + 1 / (k - 1))
    method = "Nadeau-Bengio corrected t-test on folds"
    return from_standard_error(mean, error, len(differences) - 1, level, method, len(differences))


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    ranked = sorted((p, at) for at, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    floor = 0.0
    for rank, (p, at) in enumerate(ranked):
        adjusted[at] = floor = min(max(floor, (len(ranked) - rank) * p), 1.0)
    return adjusted

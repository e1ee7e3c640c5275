"""Whether one period differs from earlier ones by more than healthy periods differ from each other.

Values are compared on a scale where sampling noise does not depend on them: the arcsine for a bounded metric,
and the logarithm for a loss or a count. A metric without limits keeps its own.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from evalframe.stats.answers import Estimate
from evalframe.stats.methods.normal import z_of

_PRIOR_PERIODS = 2
_PRIOR_SHARE = 1 / 3
"""A few periods can agree by luck, so two are added that vary by this share of the change that matters."""
_STEP_ERRORS = 5
"""A step in a series must be this many standard errors, since it is the largest of many that were tried."""


@dataclass(frozen=True)
class Transform:
    """The variance-stabilizing transform of a metric with these limits."""

    low: float
    high: float

    def __call__(self, value: float) -> float:
        if self.low == -math.inf:
            return value
        if self.high == math.inf:
            return math.log(max(value - self.low, 1e-12))
        return math.asin(math.sqrt(min(max((value - self.low) / (self.high - self.low), 0), 1)))


class Reading(NamedTuple):
    """A period's value, and its sampling variance after the transform."""

    value: float
    variance: float

    @classmethod
    def of(cls, estimate: Estimate, scale: Transform, shift: float = 0) -> "Reading | None":
        if estimate.value is None or estimate.lower is None or estimate.upper is None:
            return None
        return cls(
            estimate.value + shift, ((scale(estimate.upper) - scale(estimate.lower)) / 2 / z_of(0.95)) ** 2
        )

    @classmethod
    def of_count(cls, rows: float) -> "Reading":
        return cls(rows, 1 / max(rows, 1))


class Change(NamedTuple):
    """The usual value in the earlier periods, and how surely this one lies above it."""

    baseline: float
    p_higher: float
    """One-sided: the chance that a healthy period would lie as far above the baseline."""


def change(
    now: Reading,
    baseline: Sequence[Reading],
    scale: Transform,
    limit: float,
    neighbours: Sequence[Reading] = (),
) -> Change:
    """Test a period against a baseline, by a random-effects model with a prior on the variance between
    periods.

    `limit` is the change that matters. A baseline of one period takes its variance from the `neighbours`.
    """
    values, variances = np.array(baseline).T
    spread, periods = _spread(baseline, scale) if len(baseline) > 1 else _steps(neighbours, scale)
    noise = float(
        np.mean([each.variance for each in (baseline if len(baseline) > 1 else [now, *neighbours])])
    )
    between, df = 0.0, math.inf
    if periods:
        usual = float(np.mean(values))
        toward = -1 if usual - limit > scale.low else 1
        prior = (_PRIOR_SHARE * (scale(usual + toward * limit) - scale(usual))) ** 2 + noise
        df = periods + _PRIOR_PERIODS
        between = max((periods * spread + _PRIOR_PERIODS * prior) / df - noise, 0)
    weights = 1 / np.maximum(variances + between, 1e-300)
    usual = float(np.average(values, weights=weights / weights.max()))
    gap = scale(
        max(now.value, 0.5) if now.value == 0 and scale == Transform(0, math.inf) else now.value
    ) - scale(usual)
    error = math.sqrt(now.variance + between + 1 / weights.sum())
    # Only the part of the error that was estimated has a heavy tail.
    df = df * max(error**2 / (between + noise), 1) ** 2 if between else math.inf
    return Change(usual, float(special.stdtr(min(df, 1e9), -gap / error)) if error else 0.5)


def _spread(readings: Sequence[Reading], scale: Transform) -> tuple[float, int]:
    """The variance between periods, with sampling and without any steps, and its degrees of freedom."""
    runs = np.split([scale(each.value) for each in readings], change_points(readings, scale))
    df = len(readings) - len(runs)
    return sum(float(np.var(run)) * len(run) for run in runs) / df, df


def change_points(readings: Sequence[Reading], scale: Transform) -> list[int]:
    """The positions at which a series steps to another level, by binary segmentation.

    Each level lasts two periods at least, so that one odd period stays part of the noise.
    """
    if (size := len(readings)) < 4:
        return []
    values, before = np.array([scale(each.value) for each in readings]), np.arange(2, size - 1)
    explained = np.cumsum(values - values.mean())[before - 1] ** 2 * size / (before * (size - before))
    at, best = int(before[explained.argmax()]), explained.max()
    # The median of the differences between neighbours is not moved by the other steps.
    noise = max(
        min((size * values.var() - best) / (size - 2), 3 * np.median(np.diff(values) ** 2)),
        np.mean([each.variance for each in readings]),
    )
    if best <= _STEP_ERRORS**2 * noise:
        return []
    return [
        *change_points(readings[:at], scale),
        at,
        *(at + each for each in change_points(readings[at:], scale)),
    ]


def last_improvement(readings: Sequence[Reading], scale: Transform, gain: float, lasting: int) -> int:
    """The last change point that `lasting` periods follow, on levels that all `gain` so much; or 0."""
    points = change_points(readings, scale)
    levels = np.array([run.mean() for run in np.split([each.value for each in readings], points)])
    for run, at in reversed(list(enumerate(points))):
        if len(readings) - at >= lasting and ((levels[run + 1 :] - levels[run]) / gain >= 1).all():
            return at
    return 0


def _steps(readings: Sequence[Reading], scale: Transform) -> tuple[float, int]:
    """Like `_spread`, but from successive differences, so that a slide does not pass for noise."""
    steps = np.diff([scale(each.value) for each in readings])
    return (float(np.mean(steps**2)) / 2, len(steps)) if len(steps) else (0.0, 0)

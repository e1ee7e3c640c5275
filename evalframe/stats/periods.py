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

_STANDARD_ERRORS = 4
_PRIOR_PERIODS = 2
_PRIOR_SHARE = 1 / 3
"""A few periods can agree by luck, so two are added that vary by this share of the change that matters."""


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
    """The variance between periods, sampling included, and its degrees of freedom."""
    return float(np.var([scale(each.value) for each in readings], ddof=1)), len(readings) - 1


def _steps(readings: Sequence[Reading], scale: Transform) -> tuple[float, int]:
    """Like `_spread`, but from successive differences, so that a slide does not pass for noise."""
    steps = np.diff([scale(each.value) for each in readings])
    return (float(np.mean(steps**2)) / 2, len(steps)) if len(steps) else (0.0, 0)


def is_unusual_count(observed: float, expected: float) -> bool:
    """Whether a count differs from its expectation by many standard errors of a Poisson count."""
    return abs(observed - expected) > _STANDARD_ERRORS * math.sqrt(expected)

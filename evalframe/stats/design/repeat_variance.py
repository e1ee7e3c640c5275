"""Repeats that differ by more than their cases explain, as training seeds do, widen every interval.

The two sources of noise are combined by their half-widths, each at its own degrees of freedom (Banerjee,
1960). That holds its level better than Satterthwaite's approximation when there are only a few repeats.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
from scipy import special

from evalframe.metrics.ranking import Group
from evalframe.stats.answers import ALPHA, Difference, Estimate
from evalframe.stats.design.effect import DesignEffect, RepeatVariance
from evalframe.stats.methods.normal import z_of

Answer = TypeVar("Answer", Estimate, Difference)
Gaps = Mapping[Group, float | None]
"""The difference between two models in each repeat and fold."""
_SMALLEST_P = 1e-15
_SURELY = 0.99


def of_one_repeat(others: Sequence[DesignEffect]) -> tuple[RepeatVariance, ...]:
    """The repeat variance to assume for a model that was run once: that of a single run of the most variable
    other.
    """
    repeat_variances = [
        RepeatVariance(each.variance * each.repeats, each.repeats)
        for other in others
        for each in other.repeat_variances
    ]
    return (max(repeat_variances),) if repeat_variances else ()


def without_copies(gaps: Gaps) -> Gaps:
    """Average the repeats of each fold, if an F test shows that the repeats deal the same folds again."""
    folds: dict[Group, list[float]] = {}
    for fold, gap in gaps.items():
        if gap is not None:
            folds.setdefault(fold[-1:], []).append(gap)
    if len(folds) < 2 or len({len(own) for own in folds.values()}) > 1 or len(gaps) < 2 * len(folds):
        return gaps
    table = np.array(list(folds.values()))
    means, spare = table.mean(axis=1), (len(table) - 1) * (table.shape[1] - 1)
    noise = np.sum((table - means[:, None] - table.mean(axis=0) + table.mean()) ** 2) / max(spare, 1)
    if not spare or means.var(ddof=1) * table.shape[1] <= noise * special.fdtri(
        len(table) - 1, spare, _SURELY
    ):
        return gaps
    return dict(zip(folds, means.tolist(), strict=True))


def among_folds(gaps: Gaps) -> tuple[RepeatVariance, ...]:
    """The repeat variance of the gaps, if an F test shows that the folds of a repeat move together."""
    repeats: dict[Group, list[float]] = {}
    for fold, gap in gaps.items():
        if gap is not None:
            repeats.setdefault(fold[:-1], []).append(gap)
    count, size = len(repeats), sum(map(len, repeats.values()))
    spare = size - count
    if count < 2 or not spare:
        return ()
    between = float(np.var([np.mean(own) for own in repeats.values()], ddof=1)) / count
    within = sum(float(np.var(own)) * len(own) for own in repeats.values()) / spare / size
    is_clear = between > within * special.fdtri(count - 1, spare, 1 - ALPHA) + 1e-24
    return (RepeatVariance(between - within, count),) if is_clear else ()


def half_width_of(repeat_variances: Sequence[RepeatVariance], level: float) -> float:
    """The half-width that some repeat variances give together."""
    return math.hypot(*(each.half_width(level) for each in repeat_variances))


def widened(answer: Answer, level: float) -> Answer:
    """Widen an interval by its repeat variances."""
    value, (lower, upper) = answer.value, answer.bounds
    if not answer.repeat_variances or value is None or lower is None or upper is None:
        return answer
    half_width = half_width_of(answer.repeat_variances, level)
    return replace(
        answer,
        lower=value - math.hypot(value - lower, half_width),
        upper=value + math.hypot(upper - value, half_width),
    )


def with_repeat_variance(
    test: Difference, repeat_variances: Sequence[RepeatVariance], level: float
) -> Difference:
    """Widen a test, and raise its p-value to the level at which the widened interval reaches zero."""
    if (
        not repeat_variances
        or test.value is None
        or test.lower is None
        or test.upper is None
        or test.p_value is None
    ):
        return test
    from scipy.optimize import brentq

    gap = abs(test.value)
    error = (test.value - test.lower if test.value > 0 else test.upper - test.value) / z_of(level)

    def overshoot(log_p: float) -> float:
        sureness = 1 - math.exp(log_p)
        return math.hypot(z_of(sureness) * error, half_width_of(repeat_variances, sureness)) - gap

    low = math.log(_SMALLEST_P)
    p_value = math.exp(low if overshoot(low) <= 0 else brentq(overshoot, low, 0, xtol=1e-6))
    return widened(
        replace(test, p_value=max(p_value, test.p_value), repeat_variances=tuple(repeat_variances)), level
    )

"""The variance of a sum over periods that are serially correlated, and a test for a trend in them.

Both project the periods' influences on the slowest cosines. The projections are nearly independent, and each
has the long-run variance (the equal-weighted cosine estimator of Lazarus, Lewis, Stock and Watson, 2018).
"""

import math
from dataclasses import replace

import numpy as np

from evalframe.counts.fast.codes import Array
from evalframe.stats.design.effect import DesignEffect
from evalframe.stats.methods.normal import two_sided

_FEWEST_COSINES = 4


def _cosines(periods: int) -> int:
    """Their rule, with a floor that keeps a week's interval of some use."""
    return max(round(0.4 * periods ** (2 / 3)), _FEWEST_COSINES)


def _projections(influence: Array, count: int) -> Array:
    periods = len(influence)
    frequencies = np.arange(1, min(count, periods - 1) + 1)[:, None] * np.pi / periods
    projections: Array = math.sqrt(2) * np.cos(frequencies * (np.arange(periods) + 0.5)) @ influence
    return projections


def long_run_variance(influence: Array) -> tuple[Array, int]:
    """The variance of the sum over the first axis, which is the periods, and its degrees of freedom."""
    projections = _projections(influence, _cosines(len(influence)))
    return np.mean(projections**2, axis=0), len(projections)


def with_serial_correlation(effect: DesignEffect, influence: Array, independent: float) -> DesignEffect:
    """Add what periods cost beyond clusters, as in two-way clustering (Cameron, Gelbach and Miller, 2011).

    `influence` is shaped (periods, buckets), and `independent` is the variance if all rows were.
    """
    (periods, buckets), by_period = influence.shape, influence.sum(axis=1)
    variance, cosines = long_run_variance(by_period)
    serial = float(variance) / independent
    shared = float(np.sum(influence**2)) / independent if buckets > 1 else effect.estimate
    if serial <= shared:
        return effect
    estimate = effect.estimate + serial - shared
    df = estimate**2 / (effect.estimate**2 / effect.df + serial**2 / cosines)
    # At worst, all that the periods vary by beyond their noise is one long run.
    excess = float(by_period @ by_period) / (1 - 1 / periods) / independent - shared
    ceiling = max(effect.ceiling + excess * periods, effect.ceiling + serial - shared)
    return replace(effect, estimate=estimate, df=df, ceiling=ceiling)


def trend_p_value(influence: Array, noise: float) -> float:
    """Test the slowest cosine, which is nearly a straight line, against the next few and against `noise`."""
    first, *others = _projections(influence, _cosines(len(influence)) + 1).tolist()
    variance = float(np.mean(np.square(others)))
    return max(
        two_sided(first / math.sqrt(max(variance, noise / 100)), len(others)),
        two_sided(first / math.sqrt(noise)),
    )

"""Intervals and tests for counts of independent trials. Counts may be fractions, as effective sizes are."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from evalframe.stats.methods.normal import two_sided, z_of


def upper_tail(hits: Any, misses: Any, chance: Any) -> Any:
    """The probability of at least so many hits in `hits + misses` trials, for numbers or arrays."""
    return special.betainc(hits, misses + 1, chance)


def wilson(share: Any, trials: Any, level: float) -> tuple[Any, Any]:
    """Wilson's (1927) score interval, for numbers or arrays."""
    shrinkage = z_of(level) ** 2 / trials
    centre, half_width = share + shrinkage / 2, np.sqrt(shrinkage * share * (1 - share) + shrinkage**2 / 4)
    lower, upper = (centre - half_width) / (1 + shrinkage), (centre + half_width) / (1 + shrinkage)
    return np.clip(lower, 0, share), np.clip(upper, share, 1)


def clopper_pearson(hits: Any, trials: Any, level: float) -> tuple[Any, Any]:
    """Clopper and Pearson's (1934) exact interval, for numbers or arrays."""
    of_hits, of_misses = (
        np.nan_to_num(special.betaincinv(own, trials - own + 1, (1 - level) / 2))
        for own in (hits, trials - hits)
    )
    return of_hits, 1 - of_misses


def mcnemar(only_first: float, only_second: float) -> float:
    """McNemar's (1947) exact two-sided p-value, from the cases that one model alone gets right."""
    fewer, more = sorted((only_first, only_second))
    return 1.0 if fewer == more else min(2 * float(upper_tail(more, fewer, 0.5)), 1.0)


def fisher(hits: Sequence[float], trials: Sequence[float]) -> float:
    """Fisher's (1935) exact two-sided p-value for two independent shares."""
    from scipy import stats

    table = [[round(hit), round(total) - round(hit)] for hit, total in zip(hits, trials, strict=True)]
    if min(map(min, table)) > 10_000 or sum(trials) > 1e9:
        # The exact sum is slow here, and no longer differs from the normal approximation.
        share = sum(hits) / sum(trials)
        spread = math.sqrt(share * (1 - share) * (1 / trials[0] + 1 / trials[1]))
        return two_sided((hits[0] / trials[0] - hits[1] / trials[1]) / spread if spread else 0.0)
    return float(stats.fisher_exact(table).pvalue)

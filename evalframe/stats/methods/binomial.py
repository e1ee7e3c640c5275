"""Intervals and tests for counts of independent trials. Counts may be fractions, as effective sizes are."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from evalframe.stats.methods.normal import t_of, two_sided, z_of

_SHORT_TAIL = 30


def upper_tail(hits: Any, misses: Any, chance: Any) -> Any:
    """The probability of at least so many hits in `hits + misses` trials, for numbers or arrays."""
    return special.betainc(hits, misses + 1, chance)


def wilson(share: Any, trials: Any, level: float) -> tuple[Any, Any]:
    """Wilson's (1927) score interval, for numbers or arrays."""
    shrinkage = z_of(level) ** 2 / trials
    centre, half_width = share + shrinkage / 2, np.sqrt(shrinkage * share * (1 - share) + shrinkage**2 / 4)
    lower, upper = (centre - half_width) / (1 + shrinkage), (centre + half_width) / (1 + shrinkage)
    return np.clip(lower, 0, share), np.clip(upper, share, 1)


def korn_graubard(share: float, variance: float, df: float, most: float, level: float) -> tuple[float, float]:
    """Wilson's interval on the trials that a share's variance implies (Korn and Graubard, 1998).

    Those are reduced by (z / t)² and limited to `most`.
    """
    trials = most
    if variance > 1e-30 and 0 < share < 1:
        trials = min(share * (1 - share) / variance * (z_of(level) / t_of(level, df)) ** 2, most)
    lower, upper = wilson(min(share, 1.0), trials, level)
    return float(lower), float(upper)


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


def fisher_greater(tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
    """The one-sided mid-p value of Fisher's test that a flag goes with the truth, for arrays of counts.

    A short hypergeometric tail is summed. A long one is that of a binomial on the smallest margin, with the
    finite population correction.
    """
    total, margins = tp + fp + fn + tn, np.array([tp + fn, tp + fp, tn + fp, tn + fn])
    smallest, trials = margins.argmin(axis=0), margins.min(axis=0)
    with np.errstate(all="ignore"):
        chance, scale = np.choose(smallest ^ 1, margins) / total, total / (total - trials)
        hits = np.where(smallest < 2, tp, tn) * scale
        binomial = sum(upper_tail(hits + step, trials * scale - hits - step, chance) for step in (0, 1)) / 2

        logs = special.gammaln(np.array([*margins, total, tp, fp, fn, tn]) + 1)
        step = np.arange(_SHORT_TAIL)[:, None]
        ratios = (fp - step).clip(0) * (fn - step).clip(0) / (tp + step + 1) / (tn + step + 1)
        summed = np.exp(logs[:4].sum(axis=0) - logs[4:].sum(axis=0)) * (
            0.5 + ratios.cumprod(axis=0).sum(axis=0)
        )
    return np.where(tp * tn > fp * fn, np.where(np.minimum(fp, fn) < _SHORT_TAIL, summed, binomial), 1)

"""Whether a period has fewer rows of some kind than earlier periods lead one to expect.

Counts are compared after Anscombe's transform, where Poisson noise has a variance of 1/4.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from scipy import special

from evalframe.counts.fast.codes import Array

K = TypeVar("K", bound=Hashable)

_ALPHA = 0.004
"""The chance that a healthy period shows any shortfall, which all the counts share."""
_MATERIAL = 0.82
"""A shortfall leaves less than this share, so that the loss of a quarter still shows when traffic grows."""
_PRIOR_SPREAD = 0.05
"""A few periods can agree by luck, so one is added whose root differs by this share, and its count by 10%."""
LEVEL_PERIODS = 4
"""The usual level is the median of so many periods, the latest that are alike."""
_EMPTY = 0.1
"""An hour or a day with under this share of its usual rows is empty."""
_FEWEST_STEPS, _CEILING = 10, 3
"""Differences show a third of the variance at an autocorrelation of 0.7, which is still taken for noise."""
_MEDIAN_OF_SQUARES = 0.455
"""That of a standard normal variable."""
_STANDARD_ERRORS = 4


class Observed(NamedTuple, Generic[K]):
    """An earlier period's counts, scaled to the size of the one that is judged."""

    counts: Mapping[K, float]
    season: Hashable
    """Periods of one season, such as a day of the week, have one level."""


class Shortfall(NamedTuple):
    """A count, and what was expected of it."""

    found: float
    expected: float

    @property
    def missing(self) -> float:
        return self.expected - self.found


def shortfalls(
    now: Mapping[K, float], alike: Sequence[Observed[K]], every: Sequence[Observed[K]]
) -> dict[K, Shortfall]:
    """Find the counts that lie materially, and beyond noise, under their median in the last periods `alike`.

    Noise is Poisson's or, if that is more, how much `every` period differs from the others of its season. A
    period that lacks a key says nothing of it, and one that has it as 0 does.
    """
    recent = alike[-LEVEL_PERIODS:]
    if not (keys := [key for key in now if any(key in each.counts for each in recent)]):
        return {}

    def table(periods: Sequence[Observed[K]]) -> Array:
        return np.array([[each.counts.get(key, math.nan) for key in keys] for each in periods], float)

    found, usual = np.array([now[key] for key in keys], float), table(recent)
    expected = np.nanmedian(usual, axis=0)
    spread, df = _spread(_root(table(every)), [each.season for each in every])
    poisson = 1 / (2 * _root(expected)) ** 2
    variance = np.maximum((df * spread + _PRIOR_SPREAD**2 + poisson) / (df + 1), poisson)
    variance *= 1 + 1 / np.isfinite(usual).sum(axis=0)
    errors = (1 - _root(found) / _root(expected)) / np.sqrt(variance)
    is_short = (found < _MATERIAL * expected) & (errors > -special.ndtri(_ALPHA / len(keys)))
    return {keys[at]: Shortfall(float(found[at]), float(expected[at])) for at in np.flatnonzero(is_short)}


def _spread(roots: Array, seasons: list[Hashable]) -> tuple[Array, Array]:
    """The relative variance of each column within its seasons, and its degrees of freedom.

    Growth, a step or a promotion would pass for noise. They hardly move the median of the second differences,
    by season and then by time, so a multiple of that is a ceiling.
    """
    squares, df, changes = np.zeros(roots.shape[1]), np.zeros(roots.shape[1]), np.full(roots.shape, math.nan)
    for season in dict.fromkeys(seasons):
        own = roots[rows := np.flatnonzero([each == season for each in seasons])]
        sizes = np.maximum(np.isfinite(own).sum(axis=0), 1)
        squares += np.nansum((own * sizes / np.nansum(own, axis=0) - 1) ** 2, axis=0)
        df += sizes - 1
        changes[rows[1:]] = 2 * np.diff(own, axis=0) / (own[1:] + own[:-1])
    steps = np.diff(changes, axis=0) ** 2
    is_known, ceiling = np.isfinite(steps).sum(axis=0) >= _FEWEST_STEPS, np.full(len(df), math.inf)
    if is_known.any():
        ceiling[is_known] = _CEILING * np.nanmedian(steps[:, is_known], axis=0) / (4 * _MEDIAN_OF_SQUARES)
    return np.minimum(squares / np.maximum(df, 1), ceiling), df


def _root(counts: Array) -> Array:
    return np.sqrt(counts + 3 / 8)


def longest_gap(now: Sequence[float], alike: Sequence[Sequence[float]], is_smooth: bool) -> range:
    """Find the longest run of empty hours or days that has rows, beyond noise, in the last periods `alike`.

    Rows that only came at another time, as a batch does when it starts late, leave no gap. Where the
    true rate `is_smooth`, as from hour to hour, second differences show how bursty the traffic is.
    """
    found, usual = np.array(now, float), np.array(alike[-LEVEL_PERIODS:], float)
    level = np.median(usual, axis=0)
    is_empty = found < _EMPTY * level
    edges = np.flatnonzero(np.diff(is_empty | (level == 0), prepend=False, append=False)).reshape(-1, 2)
    dispersion = np.median(np.diff(_root(usual), 2) ** 2) / (6 / 4 * _MEDIAN_OF_SQUARES)
    least = -math.log(_ALPHA / len(found)) * max(dispersion * is_smooth, 1)
    gaps = [np.flatnonzero(is_empty[a:b]) + a for a, b in edges if level[a:b].sum() > least]
    if 2 * found[level < _EMPTY * found].sum() >= sum(level[gap].sum() for gap in gaps):
        return range(0)
    return max((range(gap[0], gap[-1] + 1) for gap in gaps), key=len)


def is_unusual_count(observed: float, expected: float) -> bool:
    """Whether a count differs from its expectation by many standard errors of a Poisson count."""
    return abs(observed - expected) > _STANDARD_ERRORS * math.sqrt(expected)

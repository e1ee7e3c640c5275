"""How much less some rows prove than as many independent ones would.

Each row pulls a statistic a little: that is its influence. Independent rows pull in unrelated directions, and
the rows of a cluster pull together, so the buckets' total pulls show how much the variance really is. Its
ratio to the independent variance is the design effect, and every method runs on its counts divided by that.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import special

from evalframe.counts.fast.codes import Array
from evalframe.rows.buckets import BUCKETS
from evalframe.stats.methods.formulas import t_of, two_sided, z_of
from evalframe.tasks.tally import Tally

_MOST_UNITS = 1 << 20
_NO_VARIANCE = 1e-14
"""As a share of what is at stake."""


class RepeatVariance(NamedTuple):
    """The variance that repeats add to their mean, beyond what the choice of cases explains."""

    variance: float
    repeats: int

    def half_width(self, level: float) -> float:
        return t_of(level, self.repeats - 1) * math.sqrt(self.variance)


@dataclass(frozen=True)
class DesignEffect:
    estimate: float = 1
    """Of the design effect, with `df` degrees of freedom."""
    df: float = math.inf
    ceiling: float = 1
    """The effect if the rows of a cluster were copies of each other."""
    repeats: int = 1
    repeat_variances: tuple[RepeatVariance, ...] = ()

    def effect(self, level: float = 0.95) -> float:
        """The rows that one independent case is worth, allowing for how roughly few clusters show that."""
        if self.df == math.inf:
            return self.estimate
        return max(min(self.estimate * (t_of(level, self.df) / z_of(level)) ** 2, self.ceiling), 1)

    def tail(self, p_value: float, level: float) -> float:
        """A p-value that was found at `effect(level)`, with the heavier tail of few clusters."""
        if self.df == math.inf or not 0 < p_value < 1 - level:
            return p_value
        z = float(special.ndtri(p_value / 2)) * math.sqrt(self.effect(level))
        student = two_sided(z / math.sqrt(self.estimate), self.df) if self.estimate else 0
        return max(p_value, min(student, two_sided(z / math.sqrt(self.ceiling))))


INDEPENDENT = DesignEffect()


class Influence(NamedTuple):
    """Sums over the rows of each bucket and repeat, and the same sums of squares over all rows."""

    influence: Array
    influence_sq: float
    max_influence: Array
    """How far the rows could pull, whether or not they do."""
    max_influence_sq: float


def is_independent(tally: Tally) -> bool:
    return not (tally.settings.buckets or tally.settings.repeat)


class SamplingUnits:
    """Some rows of a tally, by bucket and by repeat."""

    def __init__(self, tally: Tally, rows: pl.DataFrame, buckets: int = BUCKETS) -> None:
        self.mass = rows[tally.mass].cast(pl.Float64).to_numpy()
        self.mass_sq = rows["weight_sq"].to_numpy() if tally.settings.weight else self.mass
        # Where the repeats of an example cannot be told apart, they are a cluster like any other.
        self._has_clusters = tally.settings.cluster or "repeat" not in rows.columns
        self.unit, rounds = np.zeros(rows.height, np.intp), 1
        buckets = buckets if "bucket" in rows.columns else 1
        if "repeat" in rows.columns and rows.height:
            self.unit = rows["repeat"].rank("dense").fill_null(0).to_numpy().astype(np.intp)
            self.unit -= self.unit.min()
            rounds = int(self.unit.max()) + 1
        if "bucket" in rows.columns:
            while buckets > 2 and buckets * rounds > _MOST_UNITS:
                buckets //= 2
            self.unit += (rows["bucket"].to_numpy().astype(np.intp) & (buckets - 1)) * rounds
        self.shape = buckets, rounds

    def design_effect(self, influence: Array, max_influence: Array) -> DesignEffect:
        """From each row's influence, and the size that its influence could have."""
        size = math.prod(self.shape)
        influences, max_influences = (
            np.bincount(self.unit, each * self.mass, size) for each in (influence, max_influence)
        )
        return self.of_sums(
            Influence(
                influences,
                float(influence**2 @ self.mass_sq),
                max_influences,
                float(max_influence**2 @ self.mass_sq),
            )
        )

    def of_share(self, hit: Array, strata: Array | None = None, among: Array | None = None) -> DesignEffect:
        """Of the share of the rows that are a `hit`; with `strata`, at a fixed mix of `among` those."""
        strata = np.zeros(len(hit), np.intp) if strata is None else strata
        shares = _ratio(np.bincount(strata, hit * self.mass), np.bincount(strata, self.mass))
        max_influence = np.full(len(hit), 1 / (self.mass.sum() or 1)) * (1 if among is None else among)
        return self.design_effect((hit - shares[strata]) * max_influence, max_influence)

    def of_sums(self, sums: Influence) -> DesignEffect:
        buckets, repeats = self.shape
        influence, max_influence = (
            sums.influence.reshape(self.shape),
            sums.max_influence.reshape(self.shape),
        )
        influence = influence - influence.sum() * _ratio(max_influence, max_influence.sum())
        floor = _NO_VARIANCE * sums.max_influence_sq
        by_repeat = influence.sum(axis=0)
        within = influence - by_repeat * _ratio(max_influence, max_influence.sum(axis=0))
        found = DesignEffect(repeats, ceiling=repeats)
        if buckets > 1 and self._has_clusters:
            ceiling = cluster_size(max_influence.sum(axis=1), sums.max_influence_sq)
            found = _of_buckets(
                influence.sum(axis=1), max_influence.sum(axis=1), sums.influence_sq, floor, ceiling
            )
        elif buckets > 1:
            # Against the same buckets a repeat at a time, copies of one repeat give exactly their number.
            found = _of_buckets(
                influence.sum(axis=1), max_influence.sum(axis=1), float(np.sum(within**2)), floor, repeats
            )
        if repeats == 1:
            return found
        noise = sums.influence_sq
        if buckets > 1:
            residual = within - within.sum(axis=1, keepdims=True) * _ratio(
                max_influence, max_influence.sum(axis=1, keepdims=True)
            )
            noise = float(np.sum(residual**2)) * repeats / (repeats - 1)
        excess = float(by_repeat @ by_repeat) * repeats / (repeats - 1) - noise
        return replace(
            found,
            repeats=repeats,
            repeat_variances=(RepeatVariance(excess, repeats),) if excess > floor else (),
        )


def cluster_size(totals: Array, squares: float) -> float:
    """Kish's mean size of a row's cluster.

    Clusters fall into buckets at random, so larger ones fill them less evenly.
    """
    spread = float(np.sum((totals - totals.mean()) ** 2)) / (1 - 1 / len(totals))
    return max(spread / squares, 1) if squares else 1


def _of_buckets(
    influence: Array, max_influence: Array, independent: float, floor: float, ceiling: float
) -> DesignEffect:
    squares = influence**2
    total = float(squares.sum())
    if total <= floor or independent <= floor or not max_influence.any():
        # Nothing varies, which shows nothing about the clusters: assume the worst.
        return DesignEffect(ceiling, ceiling=ceiling)
    ceiling, leverage = max(ceiling, total / independent), max_influence / max_influence.sum()
    # A bucket pulls the estimate towards itself, which hides part of its pull.
    estimate = float(np.sum(squares / np.maximum(1 - leverage, 1e-9))) / independent
    telling = 1 / float(np.sum((squares / total) ** 2))
    # Where a few buckets hold all the errors, they cannot show how far errors go together.
    estimate *= max(ceiling / estimate, 1) ** (1 / (1 + telling) ** 2)
    df = max(min(1 / float(leverage @ leverage) - 1, 3 * telling), 1)
    return DesignEffect(estimate, df, ceiling)


def _ratio(part: Array, whole: Array) -> Array:
    ratio: Array = np.divide(part, whole, out=np.zeros(part.shape), where=whole > 0)
    return ratio

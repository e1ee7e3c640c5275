"""The design effect (Kish, 1965): the variance of a statistic, over what it would be for independent rows.

It is estimated by linearization. Each row has an influence on the statistic, and those of a cluster's
rows add up before they are squared. Clusters are hashed into buckets, so the buckets' summed influences give
the true variance. Every interval and test then runs on its counts divided by the design effect (Rao and
Scott, 1992).
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from evalframe.counts.fast.codes import Array
from evalframe.stats.methods.normal import t_of, two_sided, z_of

NO_VARIANCE = 1e-14
"""A variance under this share of the largest possible one is rounding error."""


class RepeatVariance(NamedTuple):
    """The variance that repeats, such as training seeds, add to their mean beyond what the cases explain."""

    variance: float
    repeats: int

    def half_width(self, level: float) -> float:
        """The half-width of a t interval from this variance alone."""
        return t_of(level, self.repeats - 1) * math.sqrt(self.variance)


@dataclass(frozen=True)
class DesignEffect:
    """An estimate of the design effect, and how precise it is."""

    estimate: float = 1
    """The design effect, estimated with `df` degrees of freedom."""
    df: float = math.inf
    ceiling: float = 1
    """The design effect if the rows of a cluster were copies of each other."""
    repeats: int = 1
    repeat_variances: tuple[RepeatVariance, ...] = ()

    def at(self, level: float = 0.95) -> float:
        """The design effect to use at a confidence level: inflated by (t / z)² for few clusters (Korn and
        Graubard, 1998).
        """
        if self.df == math.inf:
            return self.estimate
        return max(min(self.estimate * (t_of(level, self.df) / z_of(level)) ** 2, self.ceiling), 1)

    def corrected_p(self, p_value: float, level: float) -> float:
        """Give a p-value found with `at(level)` the heavier tail of Student's t beyond that level."""
        if self.df == math.inf or not 0 < p_value < 1 - level:
            return p_value
        z = float(special.ndtri(p_value / 2)) * math.sqrt(self.at(level))
        student = two_sided(z / math.sqrt(self.estimate), self.df) if self.estimate else 0
        return max(p_value, min(student, two_sided(z / math.sqrt(self.ceiling))))


INDEPENDENT = DesignEffect()


class UnitSums(NamedTuple):
    """Influences summed in each bucket and repeat, as arrays shaped (buckets, repeats)."""

    influence: Array
    influence_sq: float
    """The sum of the rows' squared influences, which is the variance if they are independent."""
    max_influence: Array
    max_influence_sq: float


def estimate_design_effect(sums: UnitSums, has_clusters: bool) -> DesignEffect:
    """Estimate the design effect, and the variance between repeats that their cases do not explain.

    Without clusters, a bucket holds the repeats of some examples.
    """
    (buckets, repeats), most = sums.influence.shape, sums.max_influence
    influence = sums.influence - sums.influence.sum() * _ratio(most, most.sum())
    floor = NO_VARIANCE * sums.max_influence_sq
    by_bucket, by_repeat = influence.sum(axis=1), influence.sum(axis=0)
    within = influence - by_repeat * _ratio(most, most.sum(axis=0))

    found = DesignEffect(repeats, ceiling=repeats)
    if buckets > 1 and has_clusters:
        ceiling = _cluster_size(most.sum(axis=1), sums.max_influence_sq)
        found = _of_buckets(by_bucket, most.sum(axis=1), sums.influence_sq, floor, ceiling)
    elif buckets > 1:
        # With this baseline, identical repeats have a design effect equal to their number.
        found = _of_buckets(by_bucket, most.sum(axis=1), float(np.sum(within**2)), floor, repeats)
    if repeats == 1:
        return found

    # A two-way analysis of variance, of buckets by repeats.
    noise = sums.influence_sq
    if buckets > 1:
        residual = within - within.sum(axis=1, keepdims=True) * _ratio(most, most.sum(axis=1, keepdims=True))
        noise = float(np.sum(residual**2)) * repeats / (repeats - 1)
    excess = float(by_repeat @ by_repeat) * repeats / (repeats - 1) - noise
    variances = (RepeatVariance(excess, repeats),) if excess > floor else ()
    return replace(found, repeats=repeats, repeat_variances=variances)


def _cluster_size(totals: Array, squares: float) -> float:
    """Kish's mean size of a row's cluster. Clusters fall into buckets at random, so larger ones fill them
    less evenly.
    """
    spread = float(np.sum((totals - totals.mean()) ** 2)) / (1 - 1 / len(totals))
    return max(spread / squares, 1) if squares else 1


def _of_buckets(
    influence: Array, max_influence: Array, independent: float, floor: float, ceiling: float
) -> DesignEffect:
    """The design effect from each bucket's summed influence, given the variance for `independent` rows."""
    squares = influence**2
    total = float(squares.sum())
    if total <= floor or independent <= floor or not max_influence.any():
        # Nothing varies, which shows nothing about the clusters: assume the worst.
        return DesignEffect(_rounded(ceiling), ceiling=_rounded(ceiling))
    ceiling, leverage = max(ceiling, total / independent), max_influence / max_influence.sum()
    # Bell and McCaffrey (2002): a bucket draws the estimate towards itself, hiding part of its influence.
    estimate = float(np.sum(squares / np.maximum(1 - leverage, 1e-9))) / independent
    effective_buckets = 1 / float(np.sum((squares / total) ** 2))
    # A few buckets that hold all the errors cannot show their correlation, so shrink towards the ceiling.
    # The exponent is our own, and rests on the coverage rows of benchmarks/simulations/clusters.py.
    estimate *= max(ceiling / estimate, 1) ** (1 / (1 + effective_buckets) ** 2)
    # Satterthwaite's df, from the leverages and from the influences, where 3 is the normal's kurtosis.
    df = max(min(1 / float(leverage @ leverage) - 1, 3 * effective_buckets), 1)
    return DesignEffect(_rounded(estimate), _rounded(df), _rounded(ceiling))


def _rounded(value: float) -> float:
    """The last digits of a sum depend on the order of the cells, which differs from run to run."""
    return float(f"{value:.11g}")


def _ratio(part: Array, whole: Array) -> Array:
    ratio: Array = np.divide(part, whole, out=np.zeros(part.shape), where=whole > 0)
    return ratio

"""A confidence interval for the leader that allows for its having been picked as the best of many."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from evalframe.counts.fast.codes import Array
from evalframe.stats.answers import LEVEL, TOLERANCE, Estimate
from evalframe.stats.design.units import SamplingUnits
from evalframe.stats.groups import joint_of, joint_rows
from evalframe.stats.methods.hybrid import hybrid_bounds
from evalframe.stats.methods.normal import two_sided, z_of
from evalframe.stats.statistics.statistic import Statistic

_MOST_ERRORS = 8
"""Further out than this, a confidence level rounds to 1."""


class Estimand(NamedTuple):
    """A figure of the leader, which need not be the one that it was picked on."""

    estimate: Callable[[float], Estimate]
    """Gives its usual interval at any level."""
    influence_on: Callable[[pl.DataFrame], Array | None]


def after_selection(
    estimand: Estimand, ranked: Sequence[Statistic], own: Estimate, widening: float
) -> Estimate:
    """The estimand's hybrid interval, given each model's statistic on the ranking metric, the leader's first.

    `own` is the leader's usual interval on that metric.
    Each bound is that of the usual interval at the level which the hybrid asks for, and so keeps its skew and
    its design effect. The interval always holds the estimate. The better of two needs no correction.
    """
    usual = estimand.estimate(LEVEL)
    if usual.value is None or usual.lower is None:
        return usual
    down = up = z_of(LEVEL)
    if len(ranked) > 2 and (limits := _limits(estimand, ranked, own)):
        lower, upper = hybrid_bounds(limits.lowest, limits.highest, len(ranked), LEVEL)
        # Rough limits leave it open which way the luck went.
        down, up = (-lower, upper) if limits.is_exact else (max(-lower, down), max(upper, up))

    def bound(errors: float, end: int) -> float | None:
        level = 1 - two_sided(min(errors * widening, _MOST_ERRORS))
        found = usual if math.isclose(level, LEVEL) else estimand.estimate(level) if errors > 0 else None
        return found.bounds[end] if found else usual.value

    return replace(usual, lower=bound(down, 0), upper=bound(up, 1))


class _Limits(NamedTuple):
    """How far the estimand could have moved, in its standard errors, with the leader still ahead of all."""

    lowest: float
    highest: float
    is_exact: bool


def _limits(estimand: Estimand, ranked: Sequence[Statistic], own: Estimate) -> _Limits | None:
    leader, *rivals = ranked
    by = leader.measure
    if own.value is None or own.lower is None or own.upper is None or own.lower == own.upper:
        return None
    error = (own.upper - own.lower) / 2 / z_of(LEVEL)
    rivals = [each for each in rivals if each.value is not None]
    leads = np.array([by.sign * (own.value - (each.value or 0)) for each in rivals]).clip(0)

    found = _loadings(estimand, leader, rivals)
    # Without paired examples the models are taken as independent, and the estimand as the ranking metric.
    on_leader, on_rivals = found or (1.0, np.zeros(len(rivals)))
    # The luck of a training seed is the model's own.
    of_cases = max(1 - sum(each.variance for each in own.repeat_variances) / error**2, 0)
    slopes = (
        error
        * (on_leader - of_cases * on_rivals)
        * (by.sign if found or estimand.estimate(LEVEL) == own else 1)
    )
    rises, falls = slopes > 1e-6 * error, slopes < -1e-6 * error
    # In a tie the counts are too coarse to show by how much the leader won.
    is_exact = bool(found) and bool((leads[rises | falls] > TOLERANCE).all())
    lowest = np.max(-leads[rises] / slopes[rises], initial=-np.inf)
    return _Limits(float(lowest), float(np.min(-leads[falls] / slopes[falls], initial=np.inf)), is_exact)


def _loadings(
    estimand: Estimand, leader: Statistic, rivals: Sequence[Statistic]
) -> tuple[float, Array] | None:
    """How far the leader's value, and each rival's, moves with one standard error of the estimand.

    The unit is the leader's standard error. None if the log has no paired examples to show it.
    """
    tally, design = leader.cases.tally, leader.cases.design
    joint = joint_of(tally, True)
    if (rows := joint_rows(tally, [leader.cases.model], joint)) is None:
        return None
    rows = rows.filter(pl.col(design.mass) > 0)
    units, of_estimand, own = (
        SamplingUnits(design, rows),
        estimand.influence_on(rows),
        leader.influence_on(rows),
    )
    if of_estimand is None or own is None:
        return None
    if not (scale := math.sqrt(units.covariance(of_estimand, of_estimand) * units.covariance(own, own))):
        return None

    def covariance(rival: Statistic) -> float:
        if (both := joint_rows(tally, [leader.cases.model, rival.cases.model], joint)) is None:
            return 0
        both = both.filter(pl.col(design.mass) > 0)
        on_both = of_estimand if both.height == rows.height else estimand.influence_on(both)
        if on_both is None or (theirs := rival.influence_on(both)) is None:
            return 0
        # On fewer rows each has more influence than it has on either model's own value.
        share = float(both["n"].sum()) ** 2 / leader.cases.n / rival.cases.n
        return share * SamplingUnits(design, both).covariance(on_both, theirs)

    return units.covariance(of_estimand, own) / scale, np.array(list(map(covariance, rivals))) / scale

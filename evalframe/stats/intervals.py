"""Confidence intervals for any metrics, in any groups."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evalframe.metrics.measures import Measure
from evalframe.metrics.tables import class_metric_table, metric_table
from evalframe.metrics.unlabelled import Possible, possible_values
from evalframe.stats.answers import Estimate, Method
from evalframe.stats.design import repeat_variance
from evalframe.stats.groups import Groups, ModelCases
from evalframe.stats.methods.binomial import upper_tail
from evalframe.stats.statistics.choice import statistic_kind, statistic_of
from evalframe.stats.statistics.statistic import Intervals
from evalframe.utils.cache import memoized


def find_intervals(
    groups: Groups, measures: Sequence[Measure], level: float, per_class: bool, seed: int
) -> Intervals:
    """Ask each kind of statistic for its bounds, and put them around the values that the tables show."""
    tally, keys = groups.tally, groups.keys
    kinds = {each: statistic_kind(tally.design, each) for each in measures}
    found: Intervals = {}
    for kind in dict.fromkeys(kinds.values()):
        found |= kind.intervals(
            groups, [each for each in measures if kinds[each] is kind], level, per_class, seed
        )

    table = (class_metric_table if per_class else metric_table)(tally, keys, measures)
    rows = table.select([*keys, "label"] if per_class else keys).rows()
    for each in measures:
        possible = possible_values(tally, keys, each)
        values = dict(zip(rows, table[each.name], strict=True)) | {
            row: own.value for row, own in possible.items()
        }
        for row, value in values.items():
            estimate = found.get((row, each.name), Estimate.lacking(Method.NO_PREDICTIONS))
            estimate = bounded(replace(estimate, value=value), level, each.metric.range)
            found[row, each.name] = (
                _for_any_truth(estimate, possible[row], each) if row in possible else estimate
            )
    return found


def _for_any_truth(estimate: Estimate, possible: Possible, by: Measure) -> Estimate:
    """Move each bound as far as the strata without labels could move the value."""
    low, high = by.metric.range
    if estimate.value is None or estimate.lower is None or estimate.upper is None:
        return Estimate(estimate.value if possible.is_known else None, low, high, Method.ANY_TRUTH)
    down, up = possible.shifts
    return replace(
        estimate,
        value=estimate.value if possible.is_known else None,
        lower=max(estimate.lower - down, low),
        upper=min(estimate.upper + up, high),
        method=Method.ANY_TRUTH if down or up else estimate.method,
    )


def estimate_of(cases: ModelCases, measure: Measure, level: float) -> Estimate:
    """One group's value and interval. Those of its sibling groups are computed with it, and kept."""
    return _of_all_groups(cases.groups, measure, level)[cases.group, measure.name]


@memoized
def _of_all_groups(groups: Groups, measure: Measure, level: float) -> Intervals:
    return find_intervals(groups, [measure], level, False, 0)


def is_beyond(cases: ModelCases, by: Measure, limit: float, side: int, alpha: float) -> bool | None:
    """Test, one-sided, whether a value is above (1) or below (-1) a limit. None if no result could show it.

    A share gets the exact binomial test, since Wilson's bound is too bold far out in a tail.
    """
    level, statistic = max(1 - 2 * alpha, 0.5), statistic_of(cases, by)
    if (counts := statistic.binomial_counts(level)) and not statistic.design_effect(level).repeat_variances:
        hits, trials = counts
        against, chance = (hits, limit) if side > 0 else (trials - hits, 1 - limit)
        if chance**trials >= alpha:
            return None
        return bool(against) and bool(upper_tail(against, trials - against, chance) < alpha)
    lower, upper = estimate_of(cases, by, level).bounds
    if lower is None or upper is None:
        return None
    return lower > limit if side > 0 else upper < limit


def bounded(estimate: Estimate, level: float, limits: tuple[float, float]) -> Estimate:
    """Widen an interval for repeat variance, make it hold its value, and keep it within the metric's
    `limits`.
    """
    if (value := estimate.value) is None:
        return Estimate.lacking(
            estimate.method if estimate.method is Method.GOAL_NOT_MET else Method.UNDEFINED
        )
    lower, upper = repeat_variance.widened(estimate, level).bounds
    if lower is None or upper is None or np.isnan(lower):
        return Estimate.lacking(estimate.method, value)
    low, high = limits
    return replace(
        estimate,
        lower=float(max(min(lower, value), low)),
        upper=float(min(max(upper, value), high)),
    )

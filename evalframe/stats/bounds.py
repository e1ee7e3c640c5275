"""Whether a value is shown to lie past a fixed limit."""

from scipy import special

from evalframe.metrics.measures import Measure
from evalframe.metrics.ranking import Group
from evalframe.stats.groups import Groups
from evalframe.stats.intervals import Found, find_intervals, has_closed_form
from evalframe.stats.unpaired import Party


def estimates(groups: Groups, by: Measure, level: float) -> Found:
    key = ("estimates", *groups.keys, by, level)
    return groups.tally.cached(key, lambda: find_intervals(groups, [by], level, False, 0))


def is_beyond(
    groups: Groups, group: Group, by: Measure, limit: float, side: int, alpha: float
) -> bool | None:
    """One-sided. A share gets the exact binomial test, since Wilson's bound is too bold far out in a tail."""
    level = max(1 - 2 * alpha, 0.5)
    if has_closed_form(groups.tally, by) and not groups.design_effect(group, by).repeat_variances:
        hits, trials = Party(groups, group, level, 0).proportion(by)
        against, chance = (hits, limit) if side > 0 else (trials - hits, 1 - limit)
        if chance**trials >= alpha:
            return None
        return bool(against) and bool(special.betainc(against, trials - against + 1, chance) < alpha)
    lower, upper = estimates(groups, by, level)[group, by.name].bounds
    if lower is None or upper is None:
        return None
    return lower > limit if side > 0 else upper < limit

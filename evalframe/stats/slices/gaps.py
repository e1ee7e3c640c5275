"""How far apart are the groups that a model serves best and worst?"""

from typing import Any, NamedTuple

import numpy as np

from evalframe.counts.fast.codes import Array
from evalframe.metrics.measures import Measure
from evalframe.metrics.ranking import Group
from evalframe.stats.groups import Groups
from evalframe.stats.intervals import estimate_of
from evalframe.stats.methods.binomial import clopper_pearson
from evalframe.stats.methods.normal import two_sided, z_of
from evalframe.stats.statistics.choice import statistic_of

_MOST_CONTENDERS = 500


class Gap(NamedTuple):
    """The groups with the `lowest` and `highest` values, those values, and their difference's interval."""

    lowest: Any = None
    highest: Any = None
    low: float | None = None
    high: float | None = None
    lower: float | None = None
    upper: float | None = None
    p_adjusted: float | None = None

    @property
    def difference(self) -> float | None:
        return None if self.low is None or self.high is None else self.high - self.low

    @property
    def ratio(self) -> float | None:
        """The lowest value over the highest. None for a negative one, where it would mislead."""
        return self.low / self.high if self.low is not None and self.low >= 0 and self.high else None


def gap(groups: Groups, model: str, by: Measure, level: float, metrics: int) -> Gap:
    """Find the range of a metric over a model's groups.

    By Bonferroni's correction the intervals of all pairs of groups, on so many `metrics`, hold together. So
    the interval allows for the extremes having been picked.
    """
    known = {
        group: value for group, value in groups.values(by).items() if group[0] == model and value is not None
    }
    if not known:
        return Gap()
    order = sorted(known, key=known.__getitem__)
    values = np.array([known[group] for group in order])
    found = Gap(order[0][1], order[-1][1], float(values[0]), float(values[-1]))
    if len(order) < 2 or not by.has_interval:
        return found
    pairs = metrics * len(order) * (len(order) - 1) // 2
    each_level = 1 - (1 - level) / pairs
    lows, highs = _bounds(groups, order, by, each_level)
    down, up = np.maximum(values - lows, 0), np.maximum(highs - values, 0)
    # Newcombe's combination. Among very many groups, only those with extreme bounds can decide.
    tops, bottoms = np.argsort(-lows)[:_MOST_CONTENDERS], np.argsort(highs)[:_MOST_CONTENDERS]
    leads, half_width = values[tops, None] - values[bottoms], np.hypot(down[tops, None], up[bottoms])
    surest = float(np.max(np.divide(leads, half_width, out=0 * leads, where=half_width > 0)))
    lower = max(float(np.max(leads - half_width)), 0.0)
    tops, bottoms = np.argsort(-highs)[:_MOST_CONTENDERS], np.argsort(lows)[:_MOST_CONTENDERS]
    widest = values[tops, None] - values[bottoms] + np.hypot(up[tops, None], down[bottoms])
    upper = float(np.max(widest[tops[:, None] != bottoms]))
    return found._replace(
        lower=lower, upper=upper, p_adjusted=min(pairs * two_sided(surest * z_of(each_level)), 1.0)
    )


def _bounds(groups: Groups, members: list[Group], by: Measure, level: float) -> tuple[Array, Array]:
    """Each group's interval. One that has none could have any value."""
    counts = [statistic_of(groups[group], by).binomial_counts(level) for group in members]
    if all(counts) and not groups.tally.design.has_repeats:
        # Wilson's interval is too bold this far out for a small group.
        hits, trials = np.array(counts).T
        return clopper_pearson(hits, trials, level)
    lows, highs = np.array([estimate_of(groups[group], by, level).bounds for group in members], float).T
    return np.where(np.isnan(lows), by.metric.range[0], lows), np.where(
        np.isnan(highs), by.metric.range[1], highs
    )

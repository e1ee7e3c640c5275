"""Unweighted shares, such as accuracy and recall: Wilson's interval, and Fisher's test when unpaired."""

from dataclasses import replace
from typing import Self

import numpy as np

from evalframe.metrics.measures import Measure
from evalframe.metrics.outcomes import class_table, ready
from evalframe.metrics.ranking import Group
from evalframe.stats.answers import Difference, Estimate, Method
from evalframe.stats.design.effect import INDEPENDENT, DesignEffect
from evalframe.stats.groups import Groups
from evalframe.stats.methods.binomial import fisher, wilson
from evalframe.stats.statistics.labels import LabelStatistic
from evalframe.stats.statistics.statistic import Intervals, newcombe
from evalframe.utils.cache import memoized


class Proportion(LabelStatistic):
    """A label metric that is a count of hits over a count of trials."""

    def binomial_counts(self, level: float) -> tuple[float, float]:
        hits, trials = _hits_and_trials(self.cases.groups, self.measure, False)[self.cases.group]
        effect = self.design_effect(level).at(level)
        return hits / effect, trials / effect

    @classmethod
    def intervals(
        cls, groups: Groups, measures: list[Measure], level: float, per_class: bool, seed: int
    ) -> Intervals:
        found = {}
        # Independent rows need no look at any one group, and there may be very many.
        dependent = [] if groups.tally.design.is_independent else [groups[group] for group in groups.cells]
        for each in measures:
            if not (counts := _hits_and_trials(groups, each, per_class)):
                continue
            known: dict[Group, DesignEffect] = {}
            for cases in dependent:
                known |= cls.of(cases, each).design_effects(per_class) if cases.has_predictions else {}
            effects = [known.get(row, INDEPENDENT) for row in counts]
            hits, trials = np.array(list(counts.values())).T
            bounds = wilson(hits / trials, trials / [effect.at(level) for effect in effects], level)
            for row, lower, upper, effect in zip(counts, *bounds, effects, strict=True):
                found[row, each.name] = Estimate(None, lower, upper, Method.WILSON, effect)
        return found

    def unpaired_test(self, other: Self, level: float, seed: int) -> Difference:
        """Newcombe's interval from two of Wilson's, and Fisher's exact p-value."""
        if not (self.cases.has_predictions and other.cases.has_predictions):
            return Difference.lacking(Method.NO_PREDICTIONS)
        hits, trials = zip(self.binomial_counts(level), other.binomial_counts(level), strict=True)
        first, second = (
            Estimate(hit / total, *wilson(hit / total, total, level), Method.WILSON)
            for hit, total in zip(hits, trials, strict=True)
        )
        return replace(newcombe(first, second, level), p_value=fisher(hits, trials), method=Method.FISHER)


@memoized
def _hits_and_trials(groups: Groups, measure: Measure, per_class: bool) -> dict[Group, tuple[float, float]]:
    """In rows, for each group that has any trials."""
    tally, keys = groups.tally, groups.keys
    table = ready(class_table(tally, keys).lazy(), tally.positive_code)
    hits, trials = measure.for_task(tally.task.name).hits_and_trials(per_class)
    counts = {"hits": hits, "trials": trials}
    table = table.select(*keys, "label", **counts) if per_class else table.group_by(keys).agg(**counts)
    return {row[:-2]: row[-2:] for row in table.collect(engine="in-memory").iter_rows() if row[-1]}

"""What all metrics of scores share. By itself it serves those with no interval, such as calibration error."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Self

import numpy as np
import polars as pl

from evalframe.counts.fast.codes import Array
from evalframe.metrics.kinds import ScoreMetric
from evalframe.metrics.measures import Measure
from evalframe.metrics.ranking import Group, Ranking, Side, on_each
from evalframe.metrics.scores import score_value
from evalframe.stats.answers import Difference, Estimate, Method
from evalframe.stats.design.effect import DesignEffect
from evalframe.stats.design.units import Influence
from evalframe.stats.groups import Groups
from evalframe.stats.statistics.statistic import Intervals, PairedTest, Statistic, newcombe
from evalframe.utils.cache import memoized


class ScoreStatistic(Statistic):
    """A metric of scores, which no threshold changes."""

    @property
    def metric(self) -> ScoreMetric:
        assert isinstance(self.measure.metric, ScoreMetric)
        return self.measure.metric

    def value_on(self, rankings: Mapping[int, Ranking]) -> float | None:
        """The value for other scores or masses than the model's own."""
        return score_value(self.cases.tally, self.measure, self.cases.model, rankings)

    def influences(self) -> list[Influence]:
        return []

    def design_effect(self, level: float) -> DesignEffect:
        return self.estimate(level).design_effect

    @memoized
    def estimate(self, level: float) -> Estimate:
        """The value, with its confidence interval if there is one."""
        value = self._own_value()
        return Estimate.lacking(self._why_undefined()) if value is None else self._interval(value, level)

    def _why_undefined(self) -> Method:
        return Method.UNDEFINED

    def class_estimate(self, code: int, level: float) -> Estimate:
        """The same for one class against the rest."""
        value = self.metric.value(self.cases.rankings[code])
        return (
            Estimate.lacking(Method.UNDEFINED) if value is None else self._class_interval(code, value, level)
        )

    def _own_value(self) -> float | None:
        """`value`, without computing that of every other group."""
        return self.value_on(self.cases.rankings)

    def _interval(self, value: float, level: float) -> Estimate:
        return Estimate.lacking(Method.NO_INTERVAL, value)

    def _class_interval(self, code: int, value: float, level: float) -> Estimate:
        return Estimate.lacking(Method.NO_INTERVAL, value)

    @classmethod
    def intervals(
        cls, groups: Groups, measures: list[Measure], level: float, per_class: bool, seed: int
    ) -> Intervals:
        def of_group(group: Group, classes: Collection[int]) -> Intervals:
            statistics = [cls.of(groups[group], each) for each in measures]
            if not per_class:
                return {(group, each.measure.name): each.estimate(level) for each in statistics}
            return {
                ((*group, code), each.measure.name): each.class_estimate(code, level)
                for each in statistics
                if group[0] in groups.tally.probabilities or not each.metric.needs_probabilities
                for code in classes
            }

        return {
            key: each for found in on_each(groups.tally, groups.keys, of_group) for key, each in found.items()
        }

    @staticmethod
    def paired_tests(
        pairs: Sequence[tuple[Any, Any]], joint: pl.DataFrame, level: float, seed: int
    ) -> Sequence[PairedTest | None]:
        return [first.paired_test(second, joint, level) for first, second in pairs]

    def paired_test(self, other: Self, joint: pl.DataFrame, level: float) -> PairedTest | None:
        """Test against another model on the rows that both scored. None if those cannot give a test."""
        return None

    def unpaired_test(self, other: Self, level: float, seed: int) -> Difference:
        return newcombe(self.estimate(level), other.estimate(level), level)

    def dummy_value(self) -> float | None:
        return self.value_on({code: _at_its_prior(each) for code, each in self.cases.rankings.items()})

    def gain_from_shift(self, factors: Array, others: Array) -> float:
        shifted = {}
        for code, each in self.cases.rankings.items():
            own, rest = (factors[code], others[code]) if code >= 0 else (1, 1)
            shifted[code] = Ranking(each.positives.scaled(own), each.negatives.scaled(rest))
        return (self.value_on(shifted) or 0) - (self.value or 0)

    def bias_from_dropped_rows(self, skipped: Array) -> float:
        """A dropped case has no score, so it is taken to be ranked wrongly against every other."""
        return self.measure.sign * float(skipped.sum()) / max(len(skipped) - 1, 1)


def _at_its_prior(ranking: Ranking) -> Ranking:
    """The same cases, each with the class's prevalence as its score."""
    share = np.array([ranking.per_case(ranking.positives.total) or 0.0])
    return Ranking(
        *(Side(share, {"n": np.array([side.total])}) if side.total else side for side, _ in ranking.sides)
    )

"""`Statistic`: all that inference needs to know about one kind of metric."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, cast

import polars as pl

from evalframe.counts.fast.codes import Array
from evalframe.metrics.measures import Measure
from evalframe.metrics.ranking import Group
from evalframe.stats.answers import Constant, Difference, Estimate, Method
from evalframe.stats.design.effect import DesignEffect
from evalframe.stats.design.units import Influence
from evalframe.stats.groups import Groups, ModelCases
from evalframe.stats.methods.normal import t_test, z_of
from evalframe.utils.cache import memoized

Intervals = dict[tuple[Group, str], Estimate]
"""By group, which ends with the class where there is one, and by the measure's name."""


class PairedTest(NamedTuple):
    """A test on shared examples, before it is corrected for few clusters and for repeat variance."""

    difference: Difference
    design_effect: DesignEffect


@dataclass(frozen=True, eq=False)
class Statistic(ABC):
    """A metric on one model's cases in one group, with its sampling distribution.

    Intervals, tests, skill, confounds, gaps and gates are written against this interface alone.
    """

    cases: ModelCases
    measure: Measure

    @classmethod
    def of(cls, cases: ModelCases, measure: Measure) -> Self:
        """The one instance for these cases, which keeps what has been computed."""
        return cast(Self, _instance(cases, cls, measure))

    @property
    def value(self) -> float | None:
        """The point estimate. None if it is undefined, or the model has no such group."""
        return self.cases.groups.values(self.measure).get(self.cases.group)

    @abstractmethod
    def influences(self) -> list[Influence]:
        """The influence function, in one part for each table of rows. Empty if it has none."""

    @abstractmethod
    def design_effect(self, level: float) -> DesignEffect: ...

    def binomial_counts(self, level: float) -> tuple[float, float] | None:
        """The effective hits and trials, if the statistic is a binomial share."""
        return None

    @classmethod
    @abstractmethod
    def intervals(
        cls, groups: Groups, measures: list[Measure], level: float, per_class: bool, seed: int
    ) -> Intervals:
        """The confidence intervals of some measures of this kind, in all groups at once."""

    @staticmethod
    @abstractmethod
    def paired_tests(
        pairs: Sequence[tuple[Any, Any]], joint: pl.DataFrame, level: float, seed: int
    ) -> Sequence[PairedTest | None]:
        """Test pairs of statistics of the same two models on their `joint` rows. None where that cannot be.

        Kinds that inherit one implementation are tested together, on the same draws.
        """

    @abstractmethod
    def unpaired_test(self, other: Self, level: float, seed: int) -> Difference:
        """Test against the same measure on an independent sample. Both values must be defined."""

    def influences_of_a_change(self) -> list[Influence]:
        """The `influences`, where `max` is how far a change to one case would move the value."""
        return self.influences()

    @abstractmethod
    def dummy_value(self) -> float | None:
        """The value of the simplest dummy classifier: one constant answer, or one score for every case."""

    def best_constant(self) -> Constant | None:
        """The constant answer that does best on this measure, if any has a value."""
        return None if (value := self.dummy_value()) is None else Constant(None, value)

    def influence_on(self, joint: pl.DataFrame) -> Array | None:
        """The influence of each of some rows of the joint table that the model answered, if it has any."""
        return None

    @abstractmethod
    def gain_from_shift(self, factors: Array, others: Array) -> float:
        """The change under label shift: each class's cases times `factors`, and its rest times `others`."""

    @abstractmethod
    def bias_from_dropped_rows(self, skipped: Array) -> float:
        """The value, less what it would be if these shares of each class, which were dropped, were misses."""

    def gain_from_abstaining(self) -> float:
        """The value, less what it would be if the model gave a wrong class wherever it gave none."""
        return 0


@memoized
def _instance(cases: ModelCases, kind: type[Statistic], measure: Measure) -> Statistic:
    return kind(cases, measure)


def newcombe(first: Estimate, second: Estimate, level: float) -> Difference:
    """Combine two independent intervals into one for their difference (Newcombe, 1998), with a z-test."""
    if first.value is None or second.value is None:
        return Difference.lacking(Method.UNDEFINED_FOR_ONE)
    difference = first.value - second.value
    if first.lower is None or first.upper is None or second.lower is None or second.upper is None:
        return Difference.lacking(Method.FOLDS_ONLY, difference)
    down = math.hypot(first.value - first.lower, second.upper - second.value) / z_of(level)
    up = math.hypot(first.upper - first.value, second.value - second.lower) / z_of(level)
    lower, upper, p_value = t_test(difference, (down, up), math.inf, level)
    is_heavy = first.heavy_weights or second.heavy_weights
    return Difference(
        difference, lower, upper, p_value if down or up else 1.0, Method.UNPAIRED_Z, heavy_weights=is_heavy
    )

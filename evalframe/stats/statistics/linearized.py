"""The paired test of any score metric that has an influence function: a t-test on the influences' gaps."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import ClassVar, Self

import numpy as np
import polars as pl

from evalframe.counts.design import Design
from evalframe.counts.fast.codes import Array
from evalframe.counts.raw import MASSES, among, score_column
from evalframe.metrics.ranking import Ranking, Side
from evalframe.stats import unseen
from evalframe.stats.answers import LEVEL, Difference, Method
from evalframe.stats.design.units import Influence, SamplingUnits, design_effect_of
from evalframe.stats.groups import ModelCases
from evalframe.stats.methods.normal import t_of, t_test
from evalframe.stats.statistics.scores import ScoreStatistic
from evalframe.stats.statistics.statistic import PairedTest
from evalframe.tasks.tally import Tally
from evalframe.utils.cache import memoized
from evalframe.utils.sorting import argsort


@dataclass(frozen=True)
class Linearization:
    """A model's value on some shared examples, and their influence on it."""

    value: float
    influence: Array
    max_influence: Array
    cases: float
    """The effective size of the scarcest class that the value rests on."""
    unseen_drop: float = 0
    """How far one heavy case that the sample lacks could worsen the value."""
    unseen_variance: float = 0
    """What tiny classes add to an average: they show no variance of their own, and have their full share."""


def places_by_side(scores: Array, is_true: Array) -> list[Array]:
    """The rows of the positives and those of the negatives, each in ascending order of score."""
    order = argsort(scores)
    is_true = is_true.take(order)
    return [order[is_true], order[~is_true]]


def max_influence(ranking: Ranking, is_true: Array, share: float) -> Array:
    """How far each row could move an average in which a class has this share."""
    return np.where(is_true, *(share / side.total if side.total else 0.0 for side, _ in ranking.sides))


class JointScores:
    """One model's scores on the rows of a joint table, by the code of each scored class."""

    def __init__(self, cases: ModelCases, units: SamplingUnits) -> None:
        tally, joint, self.mass = cases.tally, units.rows, units.mass
        self.scores = {
            code: joint[score_column(cases.model, at)].to_numpy() for at, code in enumerate(tally.scored)
        }
        truth = joint["truth"].to_numpy()
        self.is_true = {code: tally.task.holds(truth, [code]) for code in self.scores}
        is_one_each = not cases.design.is_weighted and joint["n"].max() == 1
        masses = {} if is_one_each else {each.name: each.to_numpy() for each in among(joint, *MASSES)}
        self.rankings: dict[int, Ranking] = {}
        self.places: dict[int, list[Array]] = {}
        """For each side of each ranking, the row that each of its scores is of."""
        for code, scores in self.scores.items():
            places = self.places[code] = places_by_side(scores, self.is_true[code])
            self.rankings[code] = Ranking(
                *(
                    Side(scores.take(at), {name: mass.take(at) for name, mass in masses.items()})
                    for at in places
                )
            )

    @memoized
    def max_influence(self, shares: Sequence[tuple[int, float]]) -> Array:
        """How far each row could move an average in which some classes have these shares."""
        return reduce(
            np.add, (max_influence(self.rankings[code], self.is_true[code], share) for code, share in shares)
        )

    def mean_of(self, function: Callable[[Array, Array], Array]) -> Linearization:
        """Linearize the mean of a function of each case's row of scores, and of its one-hot truth."""
        values = function(*(np.column_stack(list(each.values())) for each in (self.scores, self.is_true)))
        most = np.full(len(values), 1 / self.mass.sum())
        mean, sizes = (
            float(values @ (self.mass * most)),
            [each.positives.size for each in self.rankings.values()],
        )
        return Linearization(mean, (values - mean) * most, most, sum(sizes) - max(sizes))


class Linearized(ScoreStatistic):
    """A score metric whose variance comes from its influence function. For ROC AUC that is DeLong's."""

    paired_method: ClassVar[Method]

    @abstractmethod
    def _linearize(self, examples: JointScores, level: float) -> Linearization | None:
        """None if the value is undefined on these examples."""

    def _df(self, cases: float) -> float:
        return max(cases - 1, 1)

    def _unseen_step(self, first: float, second: float) -> float:
        """How far a case that the sample lacks could move one class's total, given the two values."""
        return 1

    def _least_p_value(self, gap: Influence, difference: float, design_effect: float) -> float:
        """A floor from an exact test, where a t-test is too bold."""
        return 0

    def paired_test(self, other: Self, joint: pl.DataFrame, level: float) -> PairedTest | None:
        if not {score_column(each.cases.model, 0) for each in (self, other)} <= set(joint.columns):
            return None
        first, second = self._on(joint, level), other._on(joint, level)
        if first is None or second is None:
            return None
        design, tally = self.cases.design, self.cases.tally
        units = _all_units(tally) if _is_whole(tally, joint) else _units(joint, design)
        gap = Influence(units, first.influence - second.influence, first.max_influence)
        design_effect = design_effect_of(design, lambda: gap)
        effect, difference = design_effect.at(level), first.value - second.value
        error, df = math.sqrt(effect * (gap.variance + first.unseen_variance)), self._df(first.cases / effect)
        down, up = (
            math.hypot(error, each.unseen_drop / t_of(level, df))
            for each in (first, second)[:: self.measure.sign]
        )
        if abs(difference) < 1e-12 and error < 1e-12:
            difference = down = up = 0.0
        elif error < 1e-12 or (first.cases < 2 and not self.measure.average):
            return None

        lower, upper, p_value = t_test(difference, (down, up), df, level)
        if not first.unseen_variance:
            # The rule of three (Hanley and Lippman-Hand, 1983) fades as more cases carry the difference.
            weight = min(unseen.FEW_DISAGREEMENTS * effect / max(gap.effective_cases, 1), 1) ** 2
            allowance = weight * -math.log(1 - level) * effect / max(first.cases, 1)
            allowance *= self._unseen_step(first.value, second.value)
            lower = difference - math.hypot(difference - lower, allowance)
            upper = difference + math.hypot(upper - difference, allowance)
        test = Difference(
            difference,
            lower,
            upper,
            max(p_value, self._least_p_value(gap, difference, effect)),
            self.paired_method,
            int(joint["n"].sum()),
            (first.value, second.value),
            heavy_weights=first.unseen_drop > 0,
        )
        return PairedTest(test, design_effect)

    def influence_on(self, joint: pl.DataFrame) -> Array | None:
        found = self._on(joint, LEVEL) if score_column(self.cases.model, 0) in joint.columns else None
        return found.influence if found else None

    def _on(self, joint: pl.DataFrame, level: float) -> Linearization | None:
        if _is_whole(self.cases.tally, joint):
            return self._on_all(level)
        return self._linearize(JointScores(self.cases, _units(joint, self.cases.design)), level)

    @memoized
    def _on_all(self, level: float) -> Linearization | None:
        """On the whole joint table, a model's side is the same against every rival."""
        return self._linearize(_all_scores(self.cases), level)


@memoized
def _all_scores(cases: ModelCases) -> JointScores:
    return JointScores(cases, _all_units(cases.tally))


@memoized
def _all_units(tally: Tally) -> SamplingUnits:
    assert tally.joint is not None
    return _units(tally.joint, tally.design)


def _units(joint: pl.DataFrame, design: Design) -> SamplingUnits:
    return SamplingUnits(design, joint.filter(pl.col(design.mass) > 0) if design.is_weighted else joint)


def _is_whole(tally: Tally, joint: pl.DataFrame) -> bool:
    return tally.joint is not None and joint.height == tally.joint.height

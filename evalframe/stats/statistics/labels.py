"""Any metric of the confusion matrix: a bootstrap interval, and a permutation test on paired examples."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import polars as pl

from evalframe.counts.fast.codes import Array
from evalframe.counts.raw import answer_column
from evalframe.metrics.draws import observed, values_of
from evalframe.metrics.measures import Measure
from evalframe.metrics.ranking import Group
from evalframe.stats.answers import TOLERANCE, Constant, Difference, Estimate, Method
from evalframe.stats.design.effect import INDEPENDENT, DesignEffect
from evalframe.stats.design.units import Influence, design_effect_of
from evalframe.stats.groups import Groups, ModelCases
from evalframe.stats.methods.binomial import mcnemar
from evalframe.stats.methods.bootstrap import Draws, resample
from evalframe.stats.methods.permutation import permutation_test
from evalframe.stats.predictions import Predictions
from evalframe.stats.statistics.statistic import Intervals, PairedTest, Statistic
from evalframe.tasks.sample import Sample
from evalframe.utils import progress
from evalframe.utils.cache import memoized
from evalframe.utils.parallel import in_parallel


class LabelStatistic(Statistic):
    """A metric of predicted labels, whose sampling distribution comes from resampling the confusion cells."""

    @property
    def _sample(self) -> Sample:
        return self.cases.predictions.sample

    def influences(self) -> list[Influence]:
        return [self.cases.predictions.influence(self.measure)] if self.cases.has_predictions else []

    def design_effect(self, level: float) -> DesignEffect:
        return self._design_effect() if self.cases.has_predictions else INDEPENDENT

    @memoized
    def _design_effect(self) -> DesignEffect:
        return design_effect_of(self.cases.design, lambda: self.cases.predictions.influence(self.measure))

    def design_effects(self, per_class: bool) -> dict[Group, DesignEffect]:
        """The design effect of each row that this group has in a table of intervals."""
        group = self.cases.group
        if not per_class:
            return {group: self._design_effect()}
        effects = self.cases.predictions.class_design_effects(self.measure)
        return {(*group, int(code)): each for code, each in zip(self._sample.codes, effects, strict=True)}

    @classmethod
    def intervals(
        cls, groups: Groups, measures: list[Measure], level: float, per_class: bool, seed: int
    ) -> Intervals:
        def of_group(cases: ModelCases) -> Intervals:
            sample = cases.predictions.sample
            rows = [(*cases.group, int(code)) for code in sample.codes] if per_class else [cases.group]
            wanted = [(row, each.name) for row in rows for each in measures]
            if len(sample.codes) < 2 or not sample.mass.any():
                return dict.fromkeys(wanted, Estimate.lacking(Method.ONE_CLASS))
            known = {each.name: cls.of(cases, each).design_effects(per_class) for each in measures}
            effects = [known[name][row] for row, name in wanted]
            # Each group starts from the seed, so its interval depends on its own rows alone.
            draws = resample(sample, measures, effects, level, seed, per_class)
            method = Method.STRATIFIED if sample.strata else Method.RESAMPLED
            return {
                key: Estimate(None, *draws.interval(at, level), method, effects[at])
                for at, key in enumerate(wanted)
            }

        found: Intervals = {}
        predicting = [groups[group] for group in groups.cells if groups[group].has_predictions]
        with progress.task("Resampling", len(predicting)) as advance:
            for each in in_parallel(of_group, predicting):
                found |= each
                advance(1)
        return found

    @staticmethod
    def paired_tests(
        pairs: Sequence[tuple[Statistic, Statistic]], joint: pl.DataFrame, level: float, seed: int
    ) -> Sequence[PairedTest | None]:
        """A bootstrap interval from the joint cells, with a permutation test or McNemar's."""
        both, measures = [each.cases for each in pairs[0]], [first.measure for first, _ in pairs]
        if not all(each.has_predictions for each in both):
            return [None] * len(pairs)
        predictions = Predictions(both[0].tally, joint, [answer_column(each.model) for each in both])
        sample, effects = predictions.sample, [predictions.design_effect(each) for each in measures]
        oriented, sign = sample.oriented()
        draws = resample(oriented, measures, effects, level, seed).times(sign)
        # Answers cannot be swapped between strata that they define.
        p_values = (
            [*map(draws.p_value, range(len(measures)))]
            if sample.strata
            else permutation_test(oriented, measures, effects, level, seed).tolist()
        )
        sides = zip(*(observed(oriented, measures, model).tolist() for model in (0, 1)[::sign]), strict=True)

        tests = []
        for at, (each, effect, p_value, values) in enumerate(
            zip(measures, effects, p_values, sides, strict=True)
        ):
            method, bounds = (
                Method.PAIRED_STRATIFIED if sample.strata else Method.PERMUTATION,
                draws.interval(at, level),
            )
            if each.is_share_correct and not both[0].design.is_weighted:
                first, second = (answer == sample.truth for answer in sample.answers)
                sizes = sample.size / effect.at(level)
                method, p_value = (
                    Method.MCNEMAR,
                    mcnemar(sizes[first & ~second].sum(), sizes[second & ~first].sum()),
                )
            if sample.weighting_loss or (
                both[0].design.has_weights and len(np.unique(sample.unit.astype(np.float32))) > 1
            ):
                # No permutation can show a heavy case that the sample lacks.
                p_value = max(p_value, draws.p_value(at))
            if bounds[0] == bounds[1] and len(sample.codes) < 2:
                # With one class there is no error to resample, so this is the Poisson bound for none seen.
                half_width = min(-math.log((1 - level) / 2) * effect.at(level) / sample.size.sum(), 1)
                bounds = -half_width, half_width
            test = Difference.lacking(Method.UNDEFINED_FOR_ONE, n=sample.n)
            if not np.isnan(difference := float(draws.estimate[at])):
                test = Difference(difference, *bounds, p_value, method, sample.n, values)
            tests.append(PairedTest(test, effect))
        return tests

    def unpaired_test(self, other: Self, level: float, seed: int) -> Difference:
        """The difference between two independent bootstraps."""
        if not (self.cases.has_predictions and other.cases.has_predictions):
            return Difference.lacking(Method.NO_PREDICTIONS)
        difference = (self.value or 0) - (other.value or 0)
        # The two sides need random streams of their own, which their names must not choose.
        is_higher = (round(difference, 12), self.cases.n) >= (0, other.cases.n)
        draws = self._draws(level, seed, is_higher).minus(other._draws(level, seed, not is_higher))
        return Difference(difference, *draws.interval(0, level), draws.p_value(0), Method.UNPAIRED_BOOTSTRAP)

    @memoized
    def _draws(self, level: float, seed: int, is_higher: bool) -> Draws:
        return resample(self._sample, [self.measure], [self._design_effect()], level, [seed, int(is_higher)])

    def dummy_value(self) -> float | None:
        commonest = next(iter(self._sample.constants()))
        return self._of_constants().get(commonest)

    def best_constant(self) -> Constant | None:
        constants = (Constant(*each) for each in self._of_constants().items())
        return max(constants, key=lambda each: round(self.measure.sign * each.value, 12), default=None)

    @memoized
    def _of_constants(self) -> dict[int | None, float]:
        sample, constants = self._sample, self._sample.constants()
        counts = sample.dummy_counts(sample.counts(), np.array(list(constants.values())))
        values = values_of(sample, [self.measure], counts)[:, 0].tolist()
        return {
            code: value
            for code, value in zip(constants, values, strict=True)
            if sample.mass.any() and not math.isnan(value)
        }

    def beats_dummy(self, level: float) -> bool:
        """Bootstrap the lead over the commonest constant answer, two-sided."""
        by, lead = self.measure, replace(self._sample, dummy=next(iter(self._sample.constants().values())))
        if not (lead.mass.any() and by.sign * observed(lead, [by])[0] > TOLERANCE):
            return False
        effect = self.cases.predictions.design_effect(by, lead)
        return effect.corrected_p(resample(lead, [by], [effect], level, seed=0).p_value(0), level) < 1 - level

    def influence_on(self, joint: pl.DataFrame) -> Array | None:
        if not self.cases.has_predictions:
            return None
        return (
            Predictions(self.cases.tally, joint, [answer_column(self.cases.model)])
            .influence(self.measure)
            .values
        )

    def gain_from_shift(self, factors: Array, others: Array) -> float:
        sample = self._sample
        return -self._lead_over(sample.shifted_counts(factors[sample.codes], others[sample.codes]))

    def bias_from_dropped_rows(self, skipped: Array) -> float:
        sample = self._sample
        counts, share = sample.counts(), skipped[sample.codes].clip(0, 1 - 1e-9)
        # A miss adds to row 2, the false negatives, and to any row 3: distances, or inexact sets of tags.
        counts[0, 2:4] += sample.support * share / (1 - share)
        return self._lead_over(counts)

    def gain_from_abstaining(self) -> float:
        counts = self._sample.counts_without_abstaining() if self.cases.has_predictions else None
        return 0 if counts is None else self._lead_over(counts)

    def _lead_over(self, counts: Array) -> float:
        """The value, less what it would be for other counts. 0 if either is undefined."""
        sample, measures = self._sample, [self.measure]
        return float(np.nan_to_num(observed(sample, measures)[0] - values_of(sample, measures, counts)[0, 0]))

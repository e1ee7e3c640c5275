"""Does one model differ from another? This chooses the test: on paired examples, on folds, or unpaired."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from evalframe.metrics.measures import Measure
from evalframe.metrics.ranking import Group
from evalframe.metrics.unlabelled import possible_values
from evalframe.stats import unseen
from evalframe.stats.answers import Difference, Method
from evalframe.stats.design.repeat_variance import Gaps, of_one_repeat, with_repeat_variance
from evalframe.stats.folds import FoldTests
from evalframe.stats.groups import groups_of, joint_of, joint_rows, partition
from evalframe.stats.methods.normal import two_sided, z_of
from evalframe.stats.statistics.choice import statistic_of
from evalframe.stats.statistics.statistic import PairedTest, Statistic
from evalframe.tasks.tally import Tally
from evalframe.utils.cache import memoized

Pair = tuple[str, str]
"""A model and its baseline."""
Statistics = tuple[Statistic, Statistic]

ENOUGH_PAIRS = 100
"""Models are paired if they share this many rows, or half of those of the smaller one."""
_ENOUGH_OF_A_CLASS = 5


class Comparer:
    """Tests pairs of models on some measures, within each group of some slices."""

    def __init__(
        self, tally: Tally, measures: Sequence[Measure], slices: Sequence[str], level: float, seed: int
    ) -> None:
        self._tally, self._measures, self._level, self._seed = tally, list(measures), level, seed
        self._slices, self._groups = list(slices), groups_of(tally, slices)
        self._folds = FoldTests(self._groups, self._measures, level)

    def tests(self, pair: Pair, group: Group = (), method: str = "auto") -> list[Difference]:
        """A two-sided test for each measure: the best that the log allows, or the one asked for."""
        statistics, paired = self._statistics(pair, group), {}
        joint = None if method == "folds" else self._shared(pair, group, False)
        if joint is not None and (method == "examples" or self._is_enough(joint, pair, group)):
            paired = self._paired(statistics, pair, group, joint)
        tests = (
            paired.get(both)
            or (self._folds.test_of_pooled(*both) if method == "auto" else None)
            or (self._folds.test(*both) if method == "folds" else None)
            or self._unpaired(*both)
            for both in statistics
        )
        return list(map(self._for_any_truth, tests, statistics))

    def _for_any_truth(self, test: Difference, both: Statistics) -> Difference:
        """Widen a test by all that the strata without labels could do to either model's value."""
        by = both[0].measure
        possible = possible_values(self._tally, self._groups.keys, by)
        ours, theirs = (
            possible[each.cases.group].shifts if each.cases.group in possible else (0, 0) for each in both
        )
        if not any(ours + theirs):
            return test
        if (
            any(each.value is None for each in both)
            or test.value is None
            or test.lower is None
            or test.upper is None
        ):
            return Difference.lacking(Method.NO_LABELS)
        lower, upper = test.lower - ours[0] - theirs[1], test.upper + ours[1] + theirs[0]
        half_width = test.value - lower if test.value > 0 else upper - test.value
        p_value = two_sided(z_of(self._level) * test.value / half_width) if half_width else 1
        return replace(test, lower=lower, upper=upper, p_value=max(p_value, test.p_value or 0))

    def changes(self, pair: Pair, group: Group) -> list[Difference]:
        """`tests` for non-inferiority: with both `sides`, and bounds that hold however few cases differ."""
        tests = [Difference.lacking(Method.UNDEFINED_FOR_ONE)] * len(self._measures)
        if all((model, *group) in self._groups.cells for model in pair) and self.shares_slices:
            tests = self.tests(pair, group)

        changes = []
        for both, test in zip(self._statistics(pair, group), tests, strict=True):
            ours, theirs = sides = test.sides or (both[0].value, both[1].value)
            measure = both[0].measure
            if ours is None or theirs is None:
                test = Difference.lacking(Method.UNDEFINED_FOR_ONE)
            elif test.lower is None or test.upper is None or not measure.has_interval:
                test = replace(test, value=ours - theirs)
            else:
                step = unseen.CHANGED_CASES * max(self._step(each, test) for each in both)
                widest = measure.metric.range[1] - measure.metric.range[0]
                lower, upper = max(test.lower - step, -widest), min(test.upper + step, widest)
                test = replace(test, value=ours - theirs, lower=lower, upper=upper)
            changes.append(replace(test, sides=sides))
        return changes

    def on_folds(self, pair: Pair) -> Difference | None:
        """Test the first measure on the folds of the whole log."""
        return self._folds.test(*self._statistics(pair, ())[0])

    def fold_gaps(self, pair: Pair) -> Gaps:
        """The difference in the first measure in each fold of the whole log."""
        return self._folds.gaps(*self._statistics(pair, ())[0])

    @property
    def shares_slices(self) -> bool:
        """Whether an example is in the same slice for every model, as it is not in a band of confidence."""
        return self._tally.joint is None or all(key in self._tally.joint for key in self._slices)

    def _shared(self, pair: Pair, group: Group, with_scores: bool) -> pl.DataFrame | None:
        """The joint rows that both models answered, or None if there are none."""
        joint = self._joints(with_scores).get(group)
        return None if joint is None else joint_rows(self._tally, pair, joint)

    def _is_enough(self, joint: pl.DataFrame, pair: Pair, group: Group) -> bool:
        """Whether the shared examples can speak for both models: in number, in repeats and in classes."""
        cells = [self._groups.cells[model, *group] for model in pair]
        if joint["n"].sum() == max(rows["n"].sum() for rows in cells):
            return True
        if self._tally.design.has_repeats and joint["repeat"].n_unique() < max(
            rows["repeat"].n_unique() for rows in cells
        ):
            return False
        shared, *own = (self._tally.by_class(rows, "n") for rows in (joint, *cells))
        common = np.minimum(*own) >= 2 * _ENOUGH_OF_A_CLASS
        return bool(
            joint["n"].sum() >= min(*(int(rows["n"].sum()) / 2 for rows in cells), ENOUGH_PAIRS)
            and np.sum(shared[common] < _ENOUGH_OF_A_CLASS) <= common.sum() / 4
        )

    def _statistics(self, pair: Pair, group: Group) -> list[Statistics]:
        first, second = (self._groups[model, *group] for model in pair)
        return [(statistic_of(first, each), statistic_of(second, each)) for each in self._measures]

    def _paired(
        self, statistics: list[Statistics], pair: Pair, group: Group, joint: pl.DataFrame
    ) -> dict[Statistics, Difference]:
        level, tests = self._level, {}
        batches: dict[Callable[..., Sequence[PairedTest | None]], list[Statistics]] = {}
        for both in statistics:
            batches.setdefault(both[0].paired_tests, []).append(both)
        for paired_tests, batch in batches.items():
            rows = self._shared(pair, group, True) if batch[0][0].measure.uses_scores else joint
            for both, found in zip(batch, paired_tests(batch, rows, level, self._seed), strict=True):
                if found:
                    tests[both] = self._corrected(found, both)
        return tests

    def _corrected(self, found: PairedTest, both: Statistics) -> Difference:
        """Allow in a paired test for few clusters, and for the variance between repeats."""
        (test, effect), level = found, self._level
        if test.p_value is None:
            return test
        variances = effect.repeat_variances
        if effect.repeats == 1 and self._tally.design.has_repeats:
            # The pairs hold one repeat of each model, and the others show how far off that may be.
            variances = 2 * of_one_repeat([each.design_effect(level) for each in both])
        return with_repeat_variance(
            replace(test, p_value=effect.corrected_p(test.p_value, level)), variances, level
        )

    def _unpaired(self, first: Statistic, second: Statistic) -> Difference:
        if first.value is None or second.value is None:
            return Difference.lacking(Method.UNDEFINED_FOR_ONE)
        level = self._level
        if (test := first.unpaired_test(second, level, self._seed)).p_value is None:
            return test
        effects = [first.design_effect(level), second.design_effect(level)]
        test = replace(test, p_value=max(each.corrected_p(test.p_value, level) for each in effects))
        ours, theirs = (
            each.repeat_variances if each.repeats > 1 else of_one_repeat(effects) for each in effects
        )
        return with_repeat_variance(test, [*ours, *theirs], level)

    def _step(self, statistic: Statistic, test: Difference) -> float:
        """How far one independent case, of those in a test, can move the value."""
        rows, influences = statistic.cases.n, statistic.influences_of_a_change()
        tested = test.n if test.method.pairing == "paired" else rows
        # The mean is weighted by influence, so that a rare class has its say.
        squares = sum(float(each.max**2 @ each.units.mass_sq) for each in influences)
        total = sum(float(each.max @ each.units.mass) for each in influences)
        effect = statistic.design_effect(self._level).at(self._level)
        return squares / total * effect * rows / tested if total else 0

    @memoized
    def _joints(self, with_scores: bool) -> dict[Group, pl.DataFrame]:
        joint = joint_of(self._tally, with_scores)
        return partition(joint, self._slices) if joint is not None and self.shares_slices else {}

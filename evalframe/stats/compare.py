"""Does one model differ from another? The choice of test: on paired examples, on folds, or unpaired."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from evalframe.counts.raw import answer_column
from evalframe.metrics.measures import Measure
from evalframe.metrics.ranking import Group
from evalframe.metrics.tables import fold_keys, metric_table
from evalframe.stats.answers import Difference, Method
from evalframe.stats.design import repeat_variance
from evalframe.stats.design.effect import DesignEffect
from evalframe.stats.groups import Groups
from evalframe.stats.methods import formulas
from evalframe.stats.methods.resampling import permutation_test, resample
from evalframe.stats.statistics import paired_scores
from evalframe.stats.statistics.influence import CellRows
from evalframe.stats.statistics.samples import partition
from evalframe.stats.unpaired import Party, unpaired_test
from evalframe.tasks.tally import Tally

Pair = tuple[str, str]
"""A model and its baseline."""
ENOUGH_PAIRS = 100
"""Models are paired if they share this many rows, or half of those of the smaller one."""
_ENOUGH_OF_A_CLASS = 5
_UNSEEN_CHANGES = 1.5
"""With this many more cases against it, a bound on a few changed answers is as sure as an exact one."""


class Comparer:
    """Tests pairs of models on some measures, within each group of `slices`."""

    def __init__(
        self, tally: Tally, measures: Sequence[Measure], slices: Sequence[str], level: float, seed: int
    ) -> None:
        self._tally, self._measures, self._level, self._seed = tally, list(measures), level, seed
        self._slices, self._groups = list(slices), Groups.of(tally, ["model", *slices])

    def tests(self, pair: Pair, group: Group = (), method: str = "auto") -> list[Difference]:
        """A test for each measure: the best that the log allows, or the one asked for."""
        paired: dict[Measure, Difference] = {}
        joint = None if method == "folds" else self.shared(pair, group)
        if joint is not None and (method == "examples" or self._is_enough(joint, pair, group)):
            paired = self._on_examples(joint, pair, group)
        return [
            paired.get(each)
            or (self._trusted_folds(pair, each, group) if method == "auto" else None)
            or (self.on_folds(pair, each, group) if method == "folds" else None)
            or unpaired_test(*self._parties(pair, group), each)
            for each in self._measures
        ]

    def changes(self, pair: Pair, group: Group) -> list[Difference]:
        """`tests` whose value is the gap between their `sides`, and whose bounds each hold on their own."""
        parties = self._parties(pair, group)
        tests = [Difference.lacking(Method.UNDEFINED_FOR_ONE)] * len(self._measures)
        if all(party.group in self._groups.cells for party in parties) and self.shares_slices:
            tests = self.tests(pair, group)
        changes = []
        for each, test in zip(self._measures, tests, strict=True):
            ours, theirs = sides = test.sides or (parties[0].value(each), parties[1].value(each))
            if ours is None or theirs is None:
                test = Difference.lacking(Method.UNDEFINED_FOR_ONE)
            elif test.lower is None or test.upper is None or not each.has_interval:
                test = replace(test, value=ours - theirs)
            else:
                step = _UNSEEN_CHANGES * max(party.step(each, test) for party in parties)
                widest = each.metric.range[1] - each.metric.range[0]
                lower, upper = max(test.lower - step, -widest), min(test.upper + step, widest)
                test = replace(test, value=ours - theirs, lower=lower, upper=upper)
            changes.append(replace(test, sides=sides))
        return changes

    @property
    def shares_slices(self) -> bool:
        """False if an example's slice depends on the model, as a band of confidence does."""
        return self._tally.joint is None or set(self._slices) <= set(self._tally.joint.columns)

    def shared(self, pair: Pair, group: Group = ()) -> pl.DataFrame | None:
        """The joint rows that both models answered."""
        joint, answers = self._joints.get(group), [answer_column(model) for model in pair]
        if joint is None or not set(answers) <= set(joint.columns):
            return None
        joint = joint.drop_nulls(answers)
        return joint if joint[self._tally.mass].sum() else None

    def _is_enough(self, joint: pl.DataFrame, pair: Pair, group: Group) -> bool:
        """Whether the shared examples can speak for both models: in number, in repeats and in classes."""
        cells = [self._groups.cells[model, *group] for model in pair]
        if joint["n"].sum() == max(rows["n"].sum() for rows in cells):
            return True
        if self._tally.settings.repeat and joint["repeat"].n_unique() < max(
            rows["repeat"].n_unique() for rows in cells
        ):
            return False
        shared, *own = (self._tally.by_class(rows, "n") for rows in (joint, *cells))
        common = np.minimum(*own) >= 2 * _ENOUGH_OF_A_CLASS
        return bool(
            joint["n"].sum() >= min(*(int(rows["n"].sum()) / 2 for rows in cells), ENOUGH_PAIRS)
            and np.sum(shared[common] < _ENOUGH_OF_A_CLASS) <= common.sum() / 4
        )

    def _parties(self, pair: Pair, group: Group) -> tuple[Party, Party]:
        first, second = (Party(self._groups, (model, *group), self._level, self._seed) for model in pair)
        return first, second

    def _on_examples(self, joint: pl.DataFrame, pair: Pair, group: Group) -> dict[Measure, Difference]:
        tally, level = self._tally, self._level
        labelled = [each for each in self._measures if not each.uses_scores]
        found: dict[Measure, tuple[Difference, DesignEffect]] = {}
        if labelled and not tally.unpredicted.intersection(pair):
            rows = CellRows(tally, joint, [answer_column(model) for model in pair])
            found |= zip(labelled, self._on_joint_cells(rows, labelled), strict=True)
        for each in self._measures:
            if each.uses_scores and (scored := paired_scores.paired_test(tally, each, joint, pair, level)):
                found[each] = scored
        tests = {}
        for each, (test, design_effect) in found.items():
            spread = design_effect.repeat_variances
            if design_effect.repeats == 1 and tally.settings.repeat and test.p_value is not None:
                # The pairs hold one repeat of each model, and the others show how far off that may be.
                spread = 2 * repeat_variance.of_one_repeat(
                    [party.design_effect(each) for party in self._parties(pair, group)]
                )
            if test.p_value is not None:
                test = replace(test, p_value=design_effect.tail(test.p_value, level))
            tests[each] = repeat_variance.with_repeat_variance(test, spread, level)
        return tests

    def _on_joint_cells(
        self, rows: CellRows, measures: list[Measure]
    ) -> list[tuple[Difference, DesignEffect]]:
        sample, level = rows.sample, self._level
        design_effects = [rows.design_effect(each) for each in measures]
        draws = resample(sample, measures, design_effects, level, self._seed)
        p_values = permutation_test(sample, measures, design_effects, level, self._seed)
        ours, theirs = (sample.observed(measures, model).tolist() for model in (0, 1))
        tests = []
        for at, each in enumerate(measures):
            p_value, method = float(p_values[at]), Method.PERMUTATION
            if each.name == "accuracy" and not self._tally.settings.weight:
                first, second = (answer == sample.truth for answer in sample.answers)
                cases = sample.size / design_effects[at].effect(level)
                p_value = formulas.mcnemar(cases[first & ~second].sum(), cases[second & ~first].sum())
                method = Method.MCNEMAR
            if sample.unevenness:
                # Swapping cannot imagine a heavy case that the sample lacks.
                p_value = max(p_value, draws.p_value(at))
            if np.isnan(difference := float(draws.estimate[at])):
                tests.append(Difference.lacking(Method.UNDEFINED_FOR_ONE, n=sample.n))
            else:
                bounds = draws.interval(at, level)
                if bounds[0] == bounds[1] and len(sample.codes) < 2:
                    # Where both are right on the one class seen, resampling has no error to imagine.
                    half_width = min(
                        -math.log((1 - level) / 2) * design_effects[at].effect(level) / sample.size.sum(), 1
                    )
                    bounds = -half_width, half_width
                tests.append(
                    Difference(difference, *bounds, p_value, method, sample.n, (ours[at], theirs[at]))
                )
        return list(zip(tests, design_effects, strict=True))

    def fold_gaps(self, pair: Pair, measure: Measure, group: Group = ()) -> dict[Group, float | None]:
        """The difference in each fold that both models have; None where it is undefined."""
        keys, values = fold_keys(self._tally), []
        for model in pair:
            if (table := self._by_fold.get((model, *group))) is None:
                return {}
            values.append(dict(zip(table.select(keys).iter_rows(), table[measure.name], strict=True)))
        ours, theirs = values
        return {
            fold: None if own is None or theirs[fold] is None else own - theirs[fold]
            for fold, own in ours.items()
            if fold in theirs and fold[-1] is not None
        }

    def on_folds(self, pair: Pair, measure: Measure, group: Group = ()) -> Difference | None:
        return self._nadeau_bengio(pair, measure, group, self.fold_gaps(pair, measure, group))

    def _trusted_folds(self, pair: Pair, measure: Measure, group: Group) -> Difference | None:
        """The test on folds, if it speaks for the gap between the pooled values."""
        gaps = self.fold_gaps(pair, measure, group)
        test = self._nadeau_bengio(pair, measure, group, repeat_variance.without_copies(gaps))
        if test is None or test.lower == test.upper:
            return None
        test = repeat_variance.with_repeat_variance(test, repeat_variance.among_folds(gaps), self._level)
        ours, theirs = (party.value(measure) for party in self._parties(pair, group))
        return test if ours is None or theirs is None or test.holds(ours - theirs) else None

    def _nadeau_bengio(
        self, pair: Pair, measure: Measure, group: Group, shared: repeat_variance.Gaps
    ) -> Difference | None:
        """A t-test, widened as folds share training data. None if a gap shows no spread."""
        gaps = {fold: gap for fold, gap in shared.items() if gap is not None}
        folds = len(shared) / max(len({fold[:-1] for fold in shared}), 1)
        if len(gaps) < 2 or folds < 2:
            return None
        mean, spread = float(np.mean(list(gaps.values()))), float(np.std(list(gaps.values()), ddof=1))
        if spread < 1e-12:
            if abs(mean) > 1e-12:
                return None
            mean = spread = 0.0
        variance = spread**2 * (1 / len(gaps) + 1 / (folds - 1))
        variance += self._covariance_of_folds(pair, measure, group) * folds / (folds - 1)
        bounds = formulas.student(mean, (math.sqrt(variance),) * 2, len(gaps) - 1, self._level)
        return Difference(mean, *bounds, Method.NADEAU_BENGIO, len(gaps))

    def _covariance_of_folds(self, pair: Pair, measure: Measure, group: Group) -> float:
        """Folds that share clusters agree too well, and their spread hides this much of the variance."""
        if not (self._tally.settings.cluster and measure.has_interval):
            return 0
        if not (measure.uses_scores or all(self._groups.has_answers((model,)) for model in pair)):
            return 0
        ours, theirs = (self._groups.fold_influences((model, *group), measure) for model in pair)
        keys, influence = fold_keys(self._tally), pl.col("pull")
        gaps = (
            pl.concat([ours, theirs.with_columns(-influence)]).group_by(*keys, "bucket").agg(influence.sum())
        )
        crossed = gaps.group_by(*keys[:-1], "bucket").agg(influence.sum() ** 2 - (influence**2).sum())
        # Each repeat deals the same clusters again.
        return max(float(crossed["pull"].sum()), 0) * (gaps.n_unique(keys[:-1]) if keys[:-1] else 1)

    @cached_property
    def _joints(self) -> dict[Group, pl.DataFrame]:
        joint = self._tally.joint
        return partition(joint, self._slices) if joint is not None and self.shares_slices else {}

    @cached_property
    def _by_fold(self) -> dict[Group, pl.DataFrame]:
        if not (folds := fold_keys(self._tally)):
            return {}
        keys = self._groups.keys
        return partition(metric_table(self._tally, list(dict.fromkeys(keys + folds)), self._measures), keys)

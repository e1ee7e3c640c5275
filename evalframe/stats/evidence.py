"""`Evidence`: how much some counts prove. Verdicts, findings, gates and reports ask it, and test nothing."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from evalframe.counts.design import Stratum
from evalframe.counts.raw import answer_column
from evalframe.metrics.measures import Measure
from evalframe.metrics.ranking import Group
from evalframe.schema.spellings import key_of
from evalframe.stats import periods, sample_size
from evalframe.stats.answers import (
    ALPHA,
    LEVEL,
    TOLERANCE,
    Constant,
    Difference,
    Estimate,
    Method,
    SampleSize,
    Skill,
)
from evalframe.stats.calibration import error_if_calibrated
from evalframe.stats.compare import Comparer, Pair
from evalframe.stats.confounds import Confound, find_confound
from evalframe.stats.design.effective_cases import count_cases
from evalframe.stats.design.next_labels import most_informative
from evalframe.stats.groups import Groups, ModelCases, cases_of, groups_of, joint_rows
from evalframe.stats.hit_rates import hit_influence, hit_rates
from evalframe.stats.intervals import estimate_of, find_intervals, is_beyond
from evalframe.stats.label_shift import gain_from_mix, shares_like
from evalframe.stats.methods.multiplicity import holm
from evalframe.stats.methods.normal import check_level
from evalframe.stats.no_skill import find_skill, is_one_sided
from evalframe.stats.periods import Reading
from evalframe.stats.selection import Estimand, after_selection
from evalframe.stats.sequential import Look
from evalframe.stats.shortfalls import (
    LEVEL_PERIODS,
    Observed,
    Shortfall,
    is_unusual_count,
    longest_gap,
    shortfalls,
)
from evalframe.stats.slices import search
from evalframe.stats.slices.conditions import Condition
from evalframe.stats.slices.gaps import Gap, gap
from evalframe.stats.slices.search import WeakSlice
from evalframe.stats.statistics.choice import statistic_of
from evalframe.stats.statistics.statistic import Intervals, Statistic
from evalframe.stats.thresholds import retuning
from evalframe.stats.thresholds.cutoffs import Cutoff, choose_cutoffs
from evalframe.stats.thresholds.goals import Confusion, Floor, Goal
from evalframe.stats.trends import Trend, trend_of
from evalframe.tasks.tally import Tally
from evalframe.utils import progress
from evalframe.utils.cache import memoized
from evalframe.utils.parallel import in_parallel

__all__ = [
    "LEVEL_PERIODS",
    "Condition",
    "Confound",
    "Confusion",
    "Cutoff",
    "Evidence",
    "Floor",
    "Goal",
    "Look",
    "Observed",
    "Reading",
    "Shortfall",
    "Subset",
    "WeakSlice",
    "error_if_calibrated",
    "evidence_of",
    "is_one_sided",
    "is_unusual_count",
    "last_step",
    "longest_gap",
    "shortfalls",
    "significant_among",
]

_ONE_SIDED = 1 - 2 * ALPHA
"""The two-sided level at which each bound alone holds at `LEVEL`."""
_MOST_WEAK_SLICES = 100


class Subset(NamedTuple):
    """A model's rows, or those of them with one value of a slice."""

    model: str
    name: str | None = None
    value: Any = None


def evidence_of(tally: Tally, look: Look | None = None) -> "Evidence":
    """The one `Evidence` of a tally at a look, which keeps its answers."""
    return _evidence_of(tally, look or Look())


@memoized
def _evidence_of(tally: Tally, look: Look) -> "Evidence":
    return Evidence(tally, look)


def significant_among(tests: Sequence[Difference], suspects: Sequence[bool], alpha: float) -> list[bool]:
    """Whether each suspect test is significant, after Holm's adjustment over all the tests."""
    adjusted = holm(
        [test.p_value if is_suspect else 1 for test, is_suspect in zip(tests, suspects, strict=True)]
    )
    return [p_value is not None and p_value < alpha for p_value in adjusted]


def last_step(readings: Sequence[Reading], by: Measure, size: float, lasting: int) -> int:
    """Where a series last stepped to a level that is better by `size`, and held for so many periods; or 0."""
    return periods.last_improvement(readings, periods.Transform(*by.metric.range), size * by.sign, lasting)


class Evidence:
    """Answers statistical questions about a tally, allowing for its design, pairing and dropped rows."""

    def __init__(self, tally: Tally, look: Look) -> None:
        self.tally, self.look = tally, look

    def only(self, models: Collection[str]) -> "Evidence":
        """The evidence about some of the models."""
        return evidence_of(self.tally.only(models), self.look)

    def _statistic(self, model: str, by: Measure) -> Statistic:
        return statistic_of(cases_of(self.tally, model), by)

    def _cells(self, model: str) -> pl.DataFrame:
        return cases_of(self.tally, model).cells

    # How many independent cases is this?

    def cases(self, model: str, classes: Collection[int] | None = None, by_cluster: bool = True) -> float:
        """The effective number of a model's cases of these true classes, or of all."""
        rows = self._cells(model)
        wanted = (
            True if classes is None else pl.Series(self.tally.task.holds(rows["truth"].to_numpy(), classes))
        )
        return count_cases(self.tally, rows, pl.lit(wanted), by_cluster).get(True, 0)

    def usable_cases(self, model: str, classes: Collection[int]) -> float:
        """Like `cases`, but a cluster counts as more than one if its rows are shown to err independently."""
        clusters, rows = self.cases(model, classes), self.cases(model, classes, by_cluster=False)
        if rows == clusters or model in self.tally.unpredicted:
            return clusters
        effect = self.hit_rates(model, classes)[None][1].design_effect
        return max(clusters, rows * effect.repeats / effect.at(LEVEL))

    def cases_by_class(self, model: str) -> dict[int, float]:
        """The effective number of a model's cases of each true class."""
        rows = self.tally.task.of_classes(self._cells(model), range(len(self.tally.classes)))
        return count_cases(self.tally, rows, pl.col("truth"))

    @memoized
    def shared_rows(self, pair: Pair) -> int | None:
        """The number of rows that both models answered, or None if the log pairs no examples."""
        rows = joint_rows(self.tally, pair)
        return None if self.tally.joint is None else 0 if rows is None else int(rows["n"].sum())

    def fixed_and_broken(self, pair: Pair) -> tuple[int, int] | None:
        """The shared rows that only the first model gets right, and those that only the second does."""
        joint = joint_rows(self.tally, pair)
        if joint is None or self.tally.unpredicted.intersection(pair):
            return None
        first, second = (joint[answer_column(model)] == joint["truth"] for model in pair)
        return int(joint["n"].filter(first & ~second).sum()), int(joint["n"].filter(second & ~first).sum())

    def cases_tested(self, model: str, test: Difference) -> float:
        """The number of rows in one repeat that a test on the whole log rests on."""
        cases = cases_of(self.tally, model)
        return (test.n if test.method.pairing == "paired" else cases.n) / cases.design.repeats_in(cases.cells)

    def sample_size_to_settle(self, model: str, test: Difference, margin: float) -> SampleSize | None:
        """The sample size at which the interval of a `lead` has a half-width of half the margin."""
        return self._sample_size(model, test, LEVEL, margin / 2)

    def sample_size_to_pass(
        self, model: str, test: Difference, margin: float, tests: int
    ) -> SampleSize | None:
        """The sample size at which an equal candidate would usually pass so many `changes`."""
        return self._sample_size(
            model, test, _ONE_SIDED, sample_size.half_width_to_pass(margin, _ONE_SIDED, tests)
        )

    def _sample_size(
        self, model: str, test: Difference, level: float, half_width: float
    ) -> SampleSize | None:
        repeats = self.tally.design.repeats_in(self._cells(model))
        # A new plan would end at the size that is found, where a look costs least.
        half_width /= math.sqrt(self.look.fraction)
        return sample_size.to_narrow(test, level, half_width, self.cases_tested(model, test), repeats)

    def stratum_to_label(self, model: str, by: Measure) -> Stratum | None:
        """The stratum, if any has room, in which one more label would narrow a label metric most."""
        return most_informative(cases_of(self.tally, model), by)

    # What is this value's confidence interval?

    def intervals(
        self,
        measures: Sequence[Measure],
        slices: Sequence[str] = (),
        level: float = LEVEL,
        per_class: bool = False,
        seed: int = 0,
    ) -> Intervals:
        """The intervals of some measures, for each model in each group of some slices' keys."""
        return find_intervals(groups_of(self.tally, slices), measures, level, per_class, seed)

    def trend(self, model: str, by: Measure) -> Trend | None:
        """How a model's value moves over the log's periods, if it has enough of them to tell."""
        return trend_of(self._statistic(model, by)) if self.tally.design.has_periods else None

    def values_of(self, model: str, name: str) -> list[Any]:
        """The values that a slice takes in a model's rows."""
        if name not in self.tally.settings.by:
            return []
        cells = evidence_of(self.tally.all_rows)._by(name).cells
        return sorted((value for own, value in cells if own == model), key=str)

    def _by(self, name: str) -> Groups:
        return groups_of(self.tally, list(self.tally.keys([name]))[1:])

    def _locate(self, subset: Subset) -> ModelCases | None:
        if subset.name is None:
            return cases_of(self.tally, subset.model)
        found = [
            each for each in self.values_of(subset.model, subset.name) if key_of(each) == key_of(subset.value)
        ]
        groups = self._by(subset.name)
        return groups[subset.model, found[0]] if found and (subset.model, found[0]) in groups.cells else None

    def estimate(self, subset: Subset, by: Measure | None) -> Estimate:
        """A subset's value and interval. Without a measure, the value is its number of rows."""
        cases = (self if by else evidence_of(self.tally.all_rows))._locate(subset)
        if by is None:
            return Estimate.lacking(Method.NO_INTERVAL, cases.n if cases else 0)
        if cases is None or (by.uses_scores and self.tally.scores is None):
            return Estimate.lacking(Method.UNDEFINED)
        return estimate_of(cases, by, LEVEL)

    def hit_rates(
        self, model: str, classes: Collection[int] | None, key: str | None = None
    ) -> dict[Any, tuple[float, Estimate]]:
        """The rows, and the share that is right, for each value of a slice's key or else under None."""
        return hit_rates(cases_of(self.tally, model), classes, key, LEVEL)

    @memoized
    def leader_estimate(self, models: Sequence[str], by: Measure, of: Measure) -> Estimate:
        """The interval `of` some measure for the first model, which was the best of these `by` another."""
        alone = cases_of(self.tally.only(models[:1]), models[0])
        estimand = Estimand(partial(estimate_of, alone, of), self._statistic(models[0], of).influence_on)
        return self._after_selection(estimand, models, by)

    def leader_hit_rate(
        self, models: Sequence[str], by: Measure, classes: Collection[int] | None
    ) -> Estimate | None:
        """The same for the share of its cases of some classes, or of all, that it gets right."""
        cases = cases_of(self.tally, models[0])
        if not self.hit_rates(models[0], classes):
            return None
        estimand = Estimand(
            lambda level: hit_rates(cases, classes, None, level)[None][1],
            partial(hit_influence, cases, classes),
        )
        return self._after_selection(estimand, models, by)

    def _after_selection(self, estimand: Estimand, models: Sequence[str], by: Measure) -> Estimate:
        own = estimate_of(cases_of(self.tally.only(models[:1]), models[0]), by, LEVEL)
        return after_selection(
            estimand, [self._statistic(model, by) for model in models], own, self.look.widening(LEVEL)
        )

    # Does this differ from that?

    @memoized
    def comparer(
        self, measures: Sequence[Measure], slices: Sequence[str] = (), level: float = LEVEL, seed: int = 0
    ) -> Comparer:
        return Comparer(self.tally, measures, slices, level, seed)

    @memoized
    def lead(self, pair: Pair, by: Measure) -> Difference:
        """The first model minus the second, by the best test that the log allows."""
        return self.look.adjusted(self.comparer([by]).tests(pair)[0], by, LEVEL)

    def leads(self, pairs: Sequence[Pair], by: Measure) -> list[tuple[Difference, float | None]]:
        """The `lead` of each pair, and its p-value after Holm's adjustment over all of them."""
        tests = []
        with progress.task("Comparing", len(pairs)) as advance:
            for test in in_parallel(lambda pair: self.lead(pair, by), pairs):
                tests.append(test)
                advance(1)
        return list(zip(tests, holm([test.p_value for test in tests]), strict=True))

    def changes(
        self, pair: Pair, measures: Sequence[Measure], slices: Sequence[str] = (), group: Group = ()
    ) -> list[Difference]:
        """Like `lead`, but with both `sides`, and with bounds that are each one-sided at `LEVEL`."""
        tests = self.comparer(measures, slices, _ONE_SIDED).changes(pair, group)
        return [self.look.adjusted(*each, _ONE_SIDED) for each in zip(tests, measures, strict=True)]

    def lead_on_folds(self, pair: Pair, by: Measure) -> Difference | None:
        """The test on cross-validation folds, if the log has them."""
        test = self.comparer([by]).on_folds(pair)
        return test and self.look.adjusted(test, by, LEVEL)

    def folds_won(self, pair: Pair, by: Measure) -> tuple[int, int]:
        """The number of folds in which the first model is ahead, and that in which both have a value."""
        gaps = [gap for gap in self.comparer([by]).fold_gaps(pair).values() if gap is not None]
        return sum(gap * by.sign > TOLERANCE for gap in gaps), len(gaps)

    def confound(self, pair: Pair, by: Measure, margin: float | None = None) -> Confound | None:
        """The reason, if there is one, why `lead` says nothing about the models themselves."""
        test = self.lead(pair, by)
        return self.confound_of(pair, by, test, lambda shift: test.is_overturned_by(shift, margin))

    def confound_of(
        self, pair: Pair, by: Measure, test: Difference, overturns: Callable[[float], bool]
    ) -> Confound | None:
        """The same for any test. `overturns` says whether a bias of some size would change its result."""
        return find_confound(self.tally, pair, by, test, overturns)

    def leads_by_abstaining(self, pair: Pair, by: Measure) -> bool:
        """Whether the first model would lose its lead if giving no class counted as giving a wrong one."""
        first, second = (self._statistic(model, by).gain_from_abstaining() for model in pair)
        test, gain = self.lead(pair, by), first - second
        lead = (test.value or 0) * by.sign
        return gain * by.sign >= lead > TOLERANCE or (lead > 0 and test.is_overturned_by(gain))

    @memoized
    def skill(self, model: str, of_scores: bool, of_one_class: bool = False) -> Skill:
        """Test a model's predictions or scores for skill, with Bonferroni's correction over the models."""
        alpha = self.look.alpha(ALPHA / len(self.tally.models))
        found = find_skill(cases_of(self.tally, model), of_scores, of_one_class, alpha)
        return found if self.tally.unlabelled is None else replace(found, is_shown=False)

    def best_constant(self, model: str, by: Measure) -> Constant | None:
        """The constant answer that does best on a model's cases."""
        return self._statistic(model, by).best_constant() if self.tally.task.has_classes else None

    def majority_value(self, model: str, by: Measure) -> float | None:
        """The value of always giving the commonest answer, or one score, on a model's cases."""
        return self._statistic(model, by).dummy_value()

    def is_beyond(
        self, subset: Subset, by: Measure | None, limit: float, side: int, alpha: float
    ) -> bool | None:
        """Whether the value is shown to lie above (1) or below (-1) a limit. None if no value could be."""
        cases = self._locate(subset)
        if by is None or cases is None:
            return ((self.estimate(subset, by).value or 0) - limit) * side > 0
        return is_beyond(cases, by, limit, side, alpha)

    def reading(
        self, subset: Subset, by: Measure | None, like: "tuple[Evidence, Subset] | None" = None
    ) -> Reading | None:
        """A period's value for `change`. With `like`, it is adjusted to the mix of classes that is there."""
        estimate, cases = self.estimate(subset, by), self._locate(subset)
        if by is None:
            return Reading.of_count(estimate.value) if estimate.value else None
        if cases is None or estimate.value is None:
            return None
        shift = 0.0
        if like and (by.average or not by.metric.ignores_mix) and (theirs := like[0]._locate(like[1])):
            shift = gain_from_mix(cases, by, shares_like(cases, theirs))
        return Reading.of(estimate, periods.Transform(*by.metric.range), shift)

    def change(
        self,
        subset: Subset,
        by: Measure | None,
        baseline: Sequence[Reading],
        limit: float,
        neighbours: Sequence[Reading],
    ) -> periods.Change | None:
        """Test this period against earlier ones, where `limit` is the change that matters."""
        now = self.reading(subset, by) or (None if by else Reading.of_count(0))
        transform = periods.Transform(*by.metric.range) if by else periods.Transform(0, math.inf)
        return None if now is None else periods.change(now, baseline, transform, limit, neighbours)

    @memoized
    def weak_slices(self, most: int = _MOST_WEAK_SLICES) -> list[WeakSlice]:
        """Up to so many weak slices of each model, the strongest first."""
        found = (
            each._replace(p_adjusted=self.look.p_value(each.p_adjusted))
            for each in search.weak_slices(self.tally, most)
        )
        return [each for each in found if each.p_adjusted < ALPHA]

    def gaps(self, model: str, key: str, measures: Sequence[Measure], level: float = LEVEL) -> list[Gap]:
        """For each measure, the gap between the lowest and the highest of a slice's groups."""
        check_level(level)
        return [gap(groups_of(self.tally, [key]), model, each, level, len(measures)) for each in measures]

    # What would another cut-off do?

    @property
    def can_retune(self) -> bool:
        return retuning.can_retune(self.tally)

    @memoized
    def cutoffs(self, goal: Goal) -> dict[str, Cutoff]:
        """Each model's best cut-off for a goal."""
        return choose_cutoffs(self.tally, goal)

    def at_cutoffs(self, moved: Mapping[str, Cutoff]) -> "Evidence":
        """The evidence if some models predicted at these cut-offs."""
        return evidence_of(retuning.retuned(self.tally, moved), self.look)

    def gains_by_moving(self, model: str, cutoff: Cutoff, by: Measure) -> bool:
        """Whether a cut-off's gain is beyond noise: one standard error if held out, and otherwise two."""
        return retuning.gains_beyond_noise(self.tally, by, model, cutoff, 1 if cutoff.held_out else 2)

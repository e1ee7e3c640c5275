"""`Evidence`: how much some counts prove. Verdicts, findings, gates and reports ask it, and test nothing."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from evalframe.counts.raw import answer_column
from evalframe.metrics.measures import Measure
from evalframe.metrics.ranking import Group
from evalframe.schema.spellings import key_of
from evalframe.stats import periods, sample_size
from evalframe.stats.answers import ALPHA, LEVEL, TOLERANCE, Difference, Estimate, Method, SampleSize, Skill
from evalframe.stats.compare import Comparer, Pair
from evalframe.stats.confounds import Confound, find_confound
from evalframe.stats.design.effective_cases import count_cases
from evalframe.stats.groups import Groups, ModelCases, cases_of, groups_of
from evalframe.stats.hit_rates import hit_rates
from evalframe.stats.intervals import estimate_of, find_intervals, is_beyond
from evalframe.stats.label_shift import gain_from_mix, shares_like
from evalframe.stats.methods.multiplicity import holm
from evalframe.stats.methods.normal import check_level
from evalframe.stats.no_skill import find_skill, is_one_sided
from evalframe.stats.periods import Reading, is_unusual_count
from evalframe.stats.slices import search
from evalframe.stats.slices.conditions import Condition
from evalframe.stats.slices.gaps import Gap, gap
from evalframe.stats.slices.search import WeakSlice
from evalframe.stats.statistics.choice import statistic_of
from evalframe.stats.statistics.statistic import Intervals, Statistic
from evalframe.stats.thresholds import retuning
from evalframe.stats.thresholds.cutoffs import Cutoff, choose_cutoffs
from evalframe.stats.thresholds.goals import Confusion, Floor, Goal
from evalframe.tasks.tally import Tally
from evalframe.utils.cache import memoized

__all__ = [
    "Condition",
    "Confound",
    "Confusion",
    "Cutoff",
    "Evidence",
    "Floor",
    "Goal",
    "Reading",
    "Subset",
    "WeakSlice",
    "evidence_of",
    "is_one_sided",
    "is_unusual_count",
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


@memoized
def evidence_of(tally: Tally) -> "Evidence":
    """The one `Evidence` of a tally, which keeps its answers."""
    return Evidence(tally)


def significant_among(tests: Sequence[Difference], suspects: Sequence[bool], alpha: float) -> list[bool]:
    """Whether each suspect test is significant, after Holm's adjustment over all the tests."""
    adjusted = holm(
        [test.p_value if is_suspect else 1 for test, is_suspect in zip(tests, suspects, strict=True)]
    )
    return [p_value is not None and p_value < alpha for p_value in adjusted]


class Evidence:
    """Answers statistical questions about a tally, allowing for its design, pairing and dropped rows."""

    def __init__(self, tally: Tally) -> None:
        self.tally = tally

    def only(self, models: Collection[str]) -> "Evidence":
        """The evidence about some of the models."""
        return evidence_of(self.tally.only(models))

    def _statistic(self, model: str, by: Measure) -> Statistic:
        return statistic_of(cases_of(self.tally, model), by)

    def _cells(self, model: str) -> pl.DataFrame:
        return cases_of(self.tally, model).cells

    # How many independent cases is this?

    def cases(self, model: str, classes: Collection[int] | None = None) -> float:
        """The effective number of a model's cases of these true classes, or of all."""
        rows = self._cells(model)
        wanted = (
            True if classes is None else pl.Series(self.tally.task.holds(rows["truth"].to_numpy(), classes))
        )
        return count_cases(self.tally, rows, pl.lit(wanted)).get(True, 0)

    def cases_by_class(self, model: str) -> dict[int, float]:
        """The effective number of a model's cases of each true class."""
        rows = self.tally.task.of_classes(self._cells(model), range(len(self.tally.classes)))
        return count_cases(self.tally, rows, pl.col("truth"))

    def shared_rows(self, pair: Pair) -> int | None:
        """The number of rows that both models answered, or None if the log pairs no examples."""
        joint, answers = self.tally.joint, [answer_column(model) for model in pair]
        if joint is None:
            return None
        return (
            int(joint.select("n", *answers).drop_nulls()["n"].sum())
            if set(answers) <= set(joint.columns)
            else 0
        )

    def fixed_and_broken(self, pair: Pair) -> tuple[int, int] | None:
        """The shared rows that only the first model gets right, and those that only the second does."""
        joint = self.comparer([]).shared(pair)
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
        return sample_size.to_narrow(test, level, half_width, self.cases_tested(model, test), repeats)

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

    def values_of(self, model: str, name: str) -> list[Any]:
        """The values that a slice takes in a model's rows."""
        if name not in self.tally.settings.by:
            return []
        return sorted((value for own, value in self._by(name).cells if own == model), key=str)

    def _by(self, name: str) -> Groups:
        return groups_of(self.tally, list(self.tally.keys([name]))[1:])

    def _locate(self, subset: Subset) -> ModelCases | None:
        if subset.name is None:
            return cases_of(self.tally, subset.model)
        found = [
            each for each in self.values_of(subset.model, subset.name) if key_of(each) == key_of(subset.value)
        ]
        return self._by(subset.name)[subset.model, found[0]] if found else None

    def estimate(self, subset: Subset, by: Measure | None) -> Estimate:
        """A subset's value and interval. Without a measure, the value is its number of rows."""
        cases = self._locate(subset)
        if by is None:
            return Estimate.lacking(Method.NO_INTERVAL, cases.n if cases else 0)
        if cases is None or (by.uses_scores and self.tally.scores is None):
            return Estimate.lacking(Method.UNDEFINED)
        return estimate_of(cases, by, LEVEL)

    def hit_rates(
        self, model: str, classes: Collection[int] | None, key: str | None = None
    ) -> dict[Any, tuple[float, Estimate]]:
        """The rows, and the share that is right, for each value of a slice's key or else under None."""
        return hit_rates(cases_of(self.tally, model), classes, key)

    # Does this differ from that?

    @memoized
    def comparer(
        self, measures: Sequence[Measure], slices: Sequence[str] = (), level: float = LEVEL, seed: int = 0
    ) -> Comparer:
        return Comparer(self.tally, measures, slices, level, seed)

    @memoized
    def lead(self, pair: Pair, by: Measure) -> Difference:
        """The first model minus the second, by the best test that the log allows."""
        return self.comparer([by]).tests(pair)[0]

    def leads(self, pairs: Sequence[Pair], by: Measure) -> list[tuple[Difference, float | None]]:
        """The `lead` of each pair, and its p-value after Holm's adjustment over all of them."""
        tests = [self.lead(pair, by) for pair in pairs]
        return list(zip(tests, holm([test.p_value for test in tests]), strict=True))

    def changes(
        self, pair: Pair, measures: Sequence[Measure], slices: Sequence[str] = (), group: Group = ()
    ) -> list[Difference]:
        """Like `lead`, but with both `sides`, and with bounds that are each one-sided at `LEVEL`."""
        return self.comparer(measures, slices, _ONE_SIDED).changes(pair, group)

    def lead_on_folds(self, pair: Pair, by: Measure) -> Difference | None:
        """The test on cross-validation folds, if the log has them."""
        return self.comparer([by]).on_folds(pair)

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

    def skill(self, model: str, by: Measure, is_tuned: bool = False) -> Skill:
        """Test a model against the best dummy classifier."""
        return find_skill(cases_of(self.tally, model), by, is_tuned)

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
        return search.weak_slices(self.tally, most)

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
        return evidence_of(retuning.retuned(self.tally, moved))

    def gains_by_moving(self, model: str, cutoff: Cutoff, by: Measure) -> bool:
        """Whether a cut-off's gain is beyond noise: one standard error if held out, and otherwise two."""
        return retuning.gains_beyond_noise(self.tally, by, model, cutoff, 1 if cutoff.held_out else 2)

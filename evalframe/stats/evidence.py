"""`Evidence`: how much some counts prove. Verdicts, findings, gates and reports ask it, and test nothing."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from evalframe.counts.raw import answer_column
from evalframe.metrics.measures import Measure
from evalframe.metrics.ranking import Group
from evalframe.schema.spellings import key_of
from evalframe.stats import bounds, confounds, label_shift, no_skill, periods, sample_size
from evalframe.stats.answers import ALPHA, TOLERANCE, Difference, Estimate, Method, SampleSize
from evalframe.stats.compare import Comparer, Pair
from evalframe.stats.confounds import Confound
from evalframe.stats.design import cases
from evalframe.stats.groups import Groups
from evalframe.stats.intervals import Found, find_intervals
from evalframe.stats.methods.formulas import check_level, holm
from evalframe.stats.no_skill import Skill, is_one_sided
from evalframe.stats.periods import Reading
from evalframe.stats.slices import search
from evalframe.stats.slices.conditions import Condition
from evalframe.stats.slices.gaps import Gap, gap
from evalframe.stats.slices.search import WeakSlice
from evalframe.stats.thresholds import cutoffs, retuning
from evalframe.stats.thresholds.cutoffs import Cutoff
from evalframe.stats.thresholds.goals import Confusion, Floor, Goal
from evalframe.tasks.tally import Tally

__all__ = [
    "Condition",
    "Confound",
    "Confusion",
    "Cutoff",
    "Evidence",
    "Floor",
    "Goal",
    "Reading",
    "Skill",
    "Subset",
    "WeakSlice",
    "holm",
    "is_one_sided",
]

LEVEL = 1 - ALPHA
_ONE_SIDED = 1 - 2 * ALPHA
"""Each end of such an interval holds at `LEVEL`."""
_MOST_WEAK_SLICES = 100
_FREE_OF_MIX = ("recall", "fnr", "balanced_accuracy", "prevalence")


class Subset(NamedTuple):
    """A model's rows, or those of them with one value of a slice."""

    model: str
    name: str | None = None
    value: Any = None


class Evidence:
    """Some counts, and what stands behind them: weights, repeats, clusters, pairing and dropped rows."""

    def __init__(self, tally: Tally) -> None:
        self.tally = tally
        self._groups = Groups.of(tally)

    def only(self, models: Collection[str]) -> "Evidence":
        return Evidence(self.tally.only(models))

    # How many independent cases is this?

    def cases(self, model: str, classes: Collection[int] | None = None) -> float:
        """Of these true classes, or of all."""
        rows = self._groups.cells[model,]
        wanted = True if classes is None else pl.Series(self.tally.holds(rows["truth"].to_numpy(), classes))
        return cases.count_cases(self.tally, rows, pl.lit(wanted)).get(True, 0)

    def cases_by_class(self, model: str) -> dict[int, float]:
        rows = cases.of_classes(self.tally, self._groups.cells[model,], range(len(self.tally.classes)))
        return cases.count_cases(self.tally, rows, pl.col("truth"))

    def shared_rows(self, pair: Pair) -> int | None:
        """The rows that both models answered; None if the log does not pair them."""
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
        """The rows of one repeat that a test on the whole log rests on."""
        cells = self._groups.cells[model,]
        return (test.n if test.method.pairing == "paired" else int(cells["n"].sum())) / self.tally.rounds(
            cells
        )

    def sample_size_to_settle(self, model: str, test: Difference, margin: float) -> SampleSize | None:
        """For a `lead` to show either itself or a gap under the margin, of which half is left for the gap."""
        return self._sample_size(model, test, LEVEL, margin / 2)

    def sample_size_to_pass(
        self, model: str, test: Difference, margin: float, tests: int
    ) -> SampleSize | None:
        """For each of so many `changes` between equal models to lie clear of the margin."""
        return self._sample_size(
            model, test, _ONE_SIDED, sample_size.half_width_to_pass(margin, _ONE_SIDED, tests)
        )

    def _sample_size(
        self, model: str, test: Difference, level: float, half_width: float
    ) -> SampleSize | None:
        repeats = self.tally.rounds(self._groups.cells[model,])
        return sample_size.to_narrow(test, level, half_width, self.cases_tested(model, test), repeats)

    # What range could this value have?

    def intervals(
        self,
        measures: Sequence[Measure],
        slices: Sequence[str] = (),
        level: float = LEVEL,
        per_class: bool = False,
        seed: int = 0,
    ) -> Found:
        return find_intervals(Groups.of(self.tally, ["model", *slices]), measures, level, per_class, seed)

    def values_of(self, model: str, name: str) -> list[Any]:
        """Of a slice."""
        if name not in self.tally.settings.by:
            return []
        groups = Groups.of(self.tally, list(self.tally.keys([name]))).cells
        return sorted((value for own, value in groups if own == model), key=str)

    def _locate(self, subset: Subset) -> tuple[Groups, Group] | None:
        if subset.name is None:
            return self._groups, (subset.model,)
        found = [
            each for each in self.values_of(subset.model, subset.name) if key_of(each) == key_of(subset.value)
        ]
        return (
            (Groups.of(self.tally, list(self.tally.keys([subset.name]))), (subset.model, found[0]))
            if found
            else None
        )

    def estimate(self, subset: Subset, by: Measure | None) -> Estimate:
        """Without a measure, the number of rows."""
        found = self._locate(subset)
        if by is None:
            return Estimate.lacking(
                Method.NO_INTERVAL, int(found[0].cells[found[1]]["n"].sum()) if found else 0
            )
        if found is None or (by.uses_scores and self.tally.scores is None):
            return Estimate.lacking(Method.UNDEFINED)
        return bounds.estimates(found[0], by, LEVEL)[found[1], by.name]

    def hit_rates(
        self, model: str, classes: Collection[int] | None, key: str | None = None
    ) -> dict[Any, tuple[float, Estimate]]:
        """The rows, and the share that is right, for each value of a slice; without one, under None."""
        return cases.hit_rates(self.tally, self._groups.cells[model,], classes, key)

    # Does this differ from that?

    def comparer(
        self, measures: Sequence[Measure], slices: Sequence[str] = (), level: float = LEVEL, seed: int = 0
    ) -> Comparer:
        key = ("comparer", *measures, *slices, level, seed)
        return self.tally.cached(key, lambda: Comparer(self.tally, measures, slices, level, seed))

    def lead(self, pair: Pair, by: Measure) -> Difference:
        """The first model minus the second, by the best test that the log allows."""
        return self.tally.cached(("lead", pair, by), lambda: self.comparer([by]).tests(pair)[0])

    def changes(
        self, pair: Pair, measures: Sequence[Measure], slices: Sequence[str] = (), group: Group = ()
    ) -> list[Difference]:
        """As `lead`, with both `sides`, and with bounds that each hold at 95% however few cases differ."""
        return self.comparer(measures, slices, _ONE_SIDED).changes(pair, group)

    def lead_on_folds(self, pair: Pair, by: Measure) -> Difference | None:
        return self.comparer([by]).on_folds(pair, by)

    def folds_won(self, pair: Pair, by: Measure) -> tuple[int, int]:
        gaps = [gap for gap in self.comparer([by]).fold_gaps(pair, by).values() if gap is not None]
        return sum(gap * by.sign > TOLERANCE for gap in gaps), len(gaps)

    def confound(self, pair: Pair, by: Measure, margin: float | None = None) -> Confound | None:
        """The reason, if any, that `lead` says nothing about the models themselves."""
        test = self.lead(pair, by)
        return self.confound_of(pair, by, test, lambda shift: test.is_overturned_by(shift, margin))

    def confound_of(
        self, pair: Pair, by: Measure, test: Difference, overturns: Callable[[float], bool]
    ) -> Confound | None:
        """`overturns` says whether so much of the difference, if it came from the cases, would decide."""
        return confounds.find_confound(self.tally, pair, by, test, overturns)

    def leads_by_silence(self, pair: Pair, by: Measure) -> bool:
        """Whether the first model would lose its lead if giving no class counted as giving a wrong one."""
        first, second = (confounds.gain_from_silence(self.tally, model, by) for model in pair)
        test, gain = self.lead(pair, by), first - second
        lead = (test.value or 0) * by.sign
        return gain * by.sign >= lead > TOLERANCE or (lead > 0 and test.is_overturned_by(gain))

    def skill(self, model: str, by: Measure, is_tuned: bool = False) -> Skill:
        """Against the best rule that ignores the input.

        A tuned cut-off can find skill in noise; a ranking cannot.
        """
        level = no_skill.level_for(len(self.tally.models))
        if by.uses_scores:
            return no_skill.of_scores(self._groups, model, by, level)
        skill = no_skill.of_answers(self._groups, model, by, level)
        if is_tuned and skill.is_shown:
            ranking = no_skill.of_ranking(self._groups, model, level)
            return skill if ranking.is_shown else ranking
        return skill

    def majority_value(self, model: str, by: Measure) -> float | None:
        return no_skill.majority_value(self._groups, model, by)

    def is_beyond(
        self, subset: Subset, by: Measure | None, limit: float, side: int, alpha: float
    ) -> bool | None:
        """Whether the value is shown to lie above (1) or below (-1) a limit. None if no value could be."""
        found = self._locate(subset)
        if by is None or found is None:
            return ((self.estimate(subset, by).value or 0) - limit) * side > 0
        return bounds.is_beyond(*found, by, limit, side, alpha)

    def reading(
        self, subset: Subset, by: Measure | None, like: "tuple[Evidence, Subset] | None" = None
    ) -> Reading | None:
        """The value, for `change`; with `like`, as it would be on the mix of classes that is there."""
        estimate, found = self.estimate(subset, by), self._locate(subset)
        if by is None:
            return Reading.of_count(estimate.value) if estimate.value else None
        if found is None or estimate.value is None:
            return None
        shift = 0.0
        if (
            like
            and (by.metric.same_as or by.name) not in _FREE_OF_MIX
            and (theirs := like[0]._locate(like[1]))
        ):
            shift = label_shift.gain_from_mix(*found, by, label_shift.shares_like(*found, *theirs))
        return Reading.of(estimate, periods.Transform(*by.metric.range), shift)

    def change(
        self,
        subset: Subset,
        by: Measure | None,
        baseline: Sequence[Reading],
        limit: float,
        neighbours: Sequence[Reading],
    ) -> periods.Change | None:
        """This period against earlier ones, where `limit` is the change that matters."""
        now = self.reading(subset, by) or (None if by else Reading.of_count(0))
        scale = periods.Transform(*by.metric.range) if by else periods.Transform(0, math.inf)
        return None if now is None else periods.change(now, baseline, scale, limit, neighbours)

    def weak_slices(self, most: int = _MOST_WEAK_SLICES) -> list[WeakSlice]:
        """Up to so many for each model, the strongest first."""
        return self.tally.cached(("weak slices", most), lambda: search.weak_slices(self.tally, most))

    def gaps(self, model: str, key: str, measures: Sequence[Measure], level: float = LEVEL) -> list[Gap]:
        """For each measure, between the lowest and the highest of a slice's groups."""
        check_level(level)
        groups = Groups.of(self.tally, ["model", key])
        return [gap(groups, model, each, level, len(measures)) for each in measures]

    # What would another cut-off do?

    @property
    def can_retune(self) -> bool:
        return retuning.can_retune(self.tally)

    def cutoffs(self, goal: Goal) -> dict[str, Cutoff]:
        return self.tally.cached(("cutoffs", goal), lambda: cutoffs.choose_cutoffs(self.tally, goal))

    def at_cutoffs(self, moved: Mapping[str, Cutoff]) -> "Evidence":
        return Evidence(retuning.retuned(self.tally, moved))

    def gains_by_moving(self, model: str, cutoff: Cutoff, by: Measure) -> bool:
        """A gain measured on the rows that chose the cut-off flatters, so it must be clearer."""
        return retuning.gains_beyond_noise(self.tally, by, model, cutoff, 1 if cutoff.held_out else 2)

"""Which slices does a model serve worse than the rest, beyond noise?

Each slice's errors are held against the same classes elsewhere, so that its mix of classes cannot make it
look weak. The strongest is reported, its excess errors are taken out of every slice that overlaps it, and the
search goes on, so that one cause is reported once.
"""

from collections.abc import Iterator
from functools import cache
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from evalframe.counts import slice_counts
from evalframe.counts.fast.codes import Array
from evalframe.metrics.outcomes import class_table
from evalframe.stats.answers import ALPHA
from evalframe.stats.design.effect import DesignEffect
from evalframe.stats.design.units import Influence, SamplingUnits
from evalframe.stats.groups import cases_of
from evalframe.stats.slices.conditions import Condition
from evalframe.stats.slices.excess import Sums, chance_and_strength, excess_of, is_material
from evalframe.stats.slices.regions import WHOLE, slice_table
from evalframe.tasks.tally import NO_ANSWER, Tally

_SIMPLER = 3
"""The log-likelihood by which a pair must beat one of its conditions, and all classes beat one."""
_UNEXPLAINED = 1 / 3
"""The share of its excess that a slice must keep once the stronger ones are taken out."""
_FEWEST_OUTCOMES, _MOST_WORK = 30, 20_000_000

Region = tuple[range, ...]
"""The conditions that a slice may meet on each of its one or two columns."""


class ErrorKind(NamedTuple):
    """A kind of error that a slice may have too many of."""

    kind: Literal["misses", "false_alarms"]
    label: int | None
    """None for the misses of every class."""

    def marks(self, tally: Tally, truth: Array, answer: Array) -> tuple[Array, Array, Array]:
        """Mark the cells at risk of this error and those that are it, and give the stratum of each."""
        if self.label is None:
            return np.full(len(truth), True), truth != answer, truth
        is_true, is_given = (tally.task.holds(each, [self.label]) for each in (truth, answer))
        is_at_risk = is_true if self.kind == "misses" else ~is_true
        return is_at_risk, is_at_risk & (is_true != is_given), tally.task.stratum(truth)


class WeakSlice(NamedTuple):
    """A slice with significantly more errors than the same classes have elsewhere."""

    model: str
    conditions: tuple[Condition, ...]
    outcome: ErrorKind
    n: int
    cases: float
    """The cases that were at risk of this kind of error."""
    errors: float
    expected: float
    p_adjusted: float

    @property
    def where(self) -> str:
        return " AND ".join(each.sql for each in self.conditions)


def weak_slices(tally: Tally, most: int) -> list[WeakSlice]:
    """Find each model's weak slices, the strongest first. Bonferroni's correction covers every model, slice
    and class.
    """
    if not (tally.settings.by or tally.raw.discretizers):
        return []
    conditions, table = slice_table(tally)
    table = table.filter(pl.col(tally.mass) > 0)
    models = [model for model in tally.models if model not in tally.unpredicted]
    found: list[WeakSlice] = []
    for model in models:
        if (rows := table.filter(model=model)).height:
            found += _Search(tally, model, conditions, rows.sort("first", "second"), len(models)).run(most)
    return found


def _with(region: Region, side: int, span: range) -> Region:
    return (*region[:side], span, *region[side + 1 :])


class _Search:
    """One model's slices, as arrays with a row for each and a column for each outcome. Row 0 is the log."""

    def __init__(
        self, tally: Tally, model: str, conditions: list[Condition], rows: pl.DataFrame, models: int
    ) -> None:
        self._tally, self._model, self._conditions, self._rows = tally, model, conditions, rows
        self._truth, self._answer = rows["truth"].to_numpy(), rows["prediction"].to_numpy()
        self._mass = rows[tally.mass].cast(pl.Float64).to_numpy()
        runs = rows.select(pl.struct("first", "second").rle()).to_series().struct.unnest().unnest("value")
        self._first, self._second = runs["first"].to_numpy(), runs["second"].to_numpy()
        self._starts = np.append(0, np.cumsum(runs["len"].to_numpy(), dtype=np.intp))
        self._outcomes = self._worth_testing()
        self._sums = self._summed()
        is_test = (self._sums.cases > 0) & (self._sums.cases < self._sums.cases[0] * (1 - 1e-9))
        # Single conditions and pairs each get half of the allowance, however many more pairs there are.
        # The factor of 2 makes the tests two-sided, like all others.
        is_pair = self._first != self._second
        sizes = np.bincount(is_pair, is_test.sum(axis=1), 2)
        self._tests = (2 * sizes * np.count_nonzero(sizes) * models)[is_pair.astype(int)]
        self._repeats = tally.design.repeats_in(cases_of(tally, model).cells)
        self._effect = cache(self._effect_on_gap)
        self._design_effect = cache(self._design_effect_of)

    def _worth_testing(self) -> list[ErrorKind]:
        """The kinds of error to test. Where there are very many, those with the most errors."""
        tally = self._tally
        table = class_table(tally, ["model"]).filter(model=self._model)
        kinds: dict[Literal["misses", "false_alarms"], str] = {"misses": "fn", "false_alarms": "fp"}
        # With two classes, the false alarms of one are the misses of the other.
        if tally.task.is_binary(len(tally.classes)) and NO_ANSWER not in self._answer:
            del kinds["false_alarms"]
        sizes = {
            ErrorKind(kind, code): size
            for kind, column in kinds.items()
            for code, size in table.select("label", column).iter_rows()
            if size
        }
        most = max(_FEWEST_OUTCOMES, _MOST_WORK // len(self._truth)) * tally.task.has_classes
        return [ErrorKind("misses", None), *sorted(sizes, key=lambda each: -sizes[each])[:most]]

    def _marks(self, outcome: int, rows: slice | Array = slice(None)) -> tuple[Array, Array, Array]:
        return self._outcomes[outcome].marks(self._tally, self._truth[rows], self._answer[rows])

    def _summed(self) -> Sums:
        mass, log, sums = self._mass, slice(self._starts[1]), []
        squared = self._rows[self._tally.design.mass_sq].cast(pl.Float64).to_numpy()
        for at in range(len(self._outcomes)):
            is_at_risk, is_error, kind = self._marks(at)
            cases, errors = mass * is_at_risk, mass * is_error
            rates = np.bincount(kind[log], errors[log]) / np.bincount(kind[log], cases[log]).clip(1e-300)
            columns = errors, squared * is_error, cases, squared * is_at_risk, cases * rates[kind]
            sums.append([np.add.reduceat(each, self._starts[:-1]) for each in columns])
        return Sums(*np.transpose(sums, (1, 2, 0)))

    def _tested(self, slices: Array, outcomes: Array, effects: Array | float = 1) -> tuple[Array, Array]:
        """The adjusted p-values of some slices, and their log-likelihood ratios."""
        p_values, strengths = chance_and_strength(
            self._sums.at((slices, outcomes)), self._sums.at((0, outcomes)), effects
        )
        return p_values * self._tests[slices], strengths

    def run(self, most: int) -> Iterator[WeakSlice]:
        sums = self._sums
        logged, is_open = sums.errors.copy(), np.full(sums.errors.shape, True)
        for _ in range(most):
            is_own = sums.errors - sums.expected >= _UNEXPLAINED * (logged - sums.expected)
            slices, outcomes = np.nonzero(is_open & is_own & is_material(sums, sums.at(0)))
            # Clusters and repeats only raise a p-value, so they are looked at where it is low without them.
            is_low = self._tested(slices, outcomes)[0] < ALPHA
            slices, outcomes = slices[is_low], outcomes[is_low]
            effects = np.array([*map(self._effect, slices.tolist(), outcomes.tolist())])
            p_adjusted, strengths = self._tested(slices, outcomes, effects)
            if not (p_adjusted < ALPHA).any():
                return
            best = np.where(p_adjusted < ALPHA, strengths - _SIMPLER * (outcomes == 0), -np.inf).argmax()
            region = self._grown(int(slices[best]), int(outcomes[best]), float(effects[best]))
            yield self._described(region, int(outcomes[best]), float(p_adjusted[best]))
            self._take_out(region, int(outcomes[best]))
            is_open[[slices[best], *self._members(region)]] = False

    def _design_effect_of(self, at: int, outcome: int) -> DesignEffect:
        start, end = self._starts[at : at + 2]
        is_at_risk, is_error, kind = self._marks(outcome, slice(start, end))
        units = SamplingUnits(
            self._tally.design, self._rows.slice(start, end - start), buckets=slice_counts.BUCKETS
        )
        return Influence.of_share(
            units, is_error, kind + ~is_at_risk * (kind.max() + 1), is_at_risk
        ).design_effect()

    def _effect_on_gap(self, at: int, outcome: int) -> float:
        """The design effect of the gap between a slice and the rest."""
        if not self._tally.design.has_buckets:
            return self._repeats
        own, whole = self._design_effect(at, outcome), self._design_effect(0, outcome)
        level = 1 - 2 * ALPHA / max(self._tests[at], 1)
        # A few clusters may agree by luck, so they count as at least as alike within as the log's are.
        alike = max(whole.estimate - 1, 0) / max(whole.ceiling - 1, 1e-9)
        share = self._sums.cases[at, outcome] / self._sums.cases[0, outcome]
        effect = max(own.at(level), 1 + min(alike, 1) * (own.ceiling - 1))
        return max(float((1 - share) * effect + share * whole.at(level)), 1)

    def _members(self, region: Region) -> Array:
        one, other = region[0], region[-1]
        is_within = (self._first >= one.start) & (self._first < one.stop)
        is_within &= (self._second >= other.start) & (self._second < other.stop)
        return np.flatnonzero(is_within)

    def _total(self, region: Region, outcome: int | slice) -> Sums:
        return Sums(*(each.sum(axis=0) for each in self._sums.at((self._members(region), outcome))))

    def _grown(self, at: int, outcome: int, effect: float) -> Region:
        """A slice takes in the neighbouring spans that share its weakness, and sheds a needless condition."""

        def tails(region: Region) -> tuple[Array, Array]:
            return chance_and_strength(self._total(region, outcome), self._sums.at((0, outcome)), effect)

        def merit(region: Region) -> float:
            return float(tails(region)[1]) - _SIMPLER * len(region)

        region = tuple(
            range(each, each + 1) for each in sorted({int(self._first[at]), int(self._second[at])})
        )
        while True:
            wider = [
                (_with(region, side, span), _with(region, side, added))
                for side, span, added in self._spans(region)
            ]
            simpler = [(own,) for own in region]
            better = max([region, *simpler, *(each for each, _ in wider)], key=merit)
            also_weak = (each for each, added in wider if tails(added)[0] * self._tests[at] < ALPHA)
            if better == region and (better := next(also_weak, region)) == region:
                return region
            region = better

    def _spans(self, region: Region) -> Iterator[tuple[int, range, range]]:
        """Each way to widen one side by a span: that side, what it becomes, and the span."""
        for side, own in enumerate(region):
            if self._conditions[own[0]].low is not None:
                yield side, range(own.start - 1, own.stop), range(own.start - 1, own.start)
            if self._conditions[own[-1]].high is not None:
                yield side, range(own.start, own.stop + 1), range(own.stop, own.stop + 1)

    def _described(self, region: Region, at: int, p_adjusted: float) -> WeakSlice:
        def by_class(rows: Array) -> Iterator[Array]:
            *marks, kind = self._marks(at, rows)
            return (np.bincount(kind, self._mass[rows] * mark, self._truth.max() + 1) for mark in marks)

        rows = np.concatenate([np.arange(*self._starts[at : at + 2]) for at in self._members(region)])
        (cases, errors), (all_cases, all_errors) = by_class(rows), by_class(np.arange(self._starts[1]))
        others = all_cases - cases
        expected = np.divide(
            cases * (all_errors - errors), others, out=errors.copy(), where=others > 1e-9 * all_cases
        )
        conditions = tuple(self._conditions[own[0]].up_to(self._conditions[own[-1]]) for own in region)
        n, totals = int(self._rows["n"].gather(rows).sum()), np.sum([cases, errors, expected.clip(0)], axis=1)
        if totals[1] - totals[2] < (excess := excess_of(self._total(region, at), self._sums.at((0, at)))) / 2:
            # Stronger slices make up so much of the errors elsewhere that they would hide this one.
            totals[2] = max(totals[1] - excess, 0)
        return WeakSlice._make((self._model, conditions, self._outcomes[at], n, *totals.tolist(), p_adjusted))

    def _take_out(self, region: Region, outcome: int) -> None:
        """Remove a region's excess errors from every slice, so that one cause is not found again."""
        sums, whole = self._sums, self._sums.errors[0].copy()
        excess = excess_of(self._total(region, slice(None)), sums.at(0)).clip(0, whole)
        sums.expected[:] *= np.divide(whole - excess, whole, out=0 * whole, where=whole > 0)
        left = np.maximum(sums.errors - self._overlaps(region, outcome, excess[outcome])[:, None] * excess, 0)
        sums.error_squares[:] *= np.divide(left, sums.errors, out=0 * left, where=sums.errors > 0)
        sums.errors[:] = left

    def _overlaps(self, region: Region, outcome: int, excess: float) -> Array:
        """The share of a region's excess errors that lies in each slice.

        Counts of pairs cannot say exactly. But a condition holds no more of that excess than it holds
        together with either of the region's own, and excess is rare enough for that bound to be close.
        """
        first, second, size = self._first, self._second, len(self._conditions)
        errors, _, cases, squares, expected = (each[:, outcome] for each in self._sums)
        noise = expected * np.divide(squares, cases, out=0 * cases, where=cases > 0)
        held = np.full(size, np.inf)
        for own in region:
            is_first, is_second = ((own.start <= each) & (each < own.stop) for each in (first, second))
            rows = is_first | is_second
            partner = np.where(is_first, second, first)[rows]
            surplus, variance = (
                np.bincount(partner, each[rows], size) for each in (errors - expected, noise)
            )
            held = np.minimum(held, surplus + np.sqrt(variance))
        shares = (held / max(excess, 1e-300)).clip(0, 1)
        alone = np.bincount(first[1:], (cases * (first == second))[1:], size).clip(1e-300)
        one, other = shares[first], shares[second]
        # Two conditions that go together in the log are taken to do so in the region as well.
        both = np.maximum(
            one * np.maximum(other, cases / alone[first]), other * np.maximum(one, cases / alone[second])
        )
        return np.where(first == WHOLE, 1, np.minimum(both, np.minimum(one, other)))

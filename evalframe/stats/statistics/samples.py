"""A group's cells as arrays: how many cases each holds, and the measures of any such counts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from evalframe.counts.fast.codes import Array
from evalframe.metrics.kinds import DISTANCES, OF_CASES
from evalframe.metrics.measures import Measure
from evalframe.metrics.outcomes import ready
from evalframe.metrics.ranking import Group
from evalframe.tasks.tally import NO_ANSWER

SILENT = -1
"""A sample's number for an abstention."""
_POWERS = (-1, 0, 0.5, 1, 1.25, 1.5, 2, 3, 5)
"""Random rules answer each class in proportion to its share, raised to one of these."""


@dataclass(frozen=True)
class Counter:
    """Turns masses shaped (draws, cells) into counts shaped (draws, kinds, classes)."""

    matrix: sparse.sparray
    classes: int

    def __call__(self, masses: Array) -> Array:
        counts: Array = (self.matrix @ masses.T).T
        return counts.reshape(len(masses), -1, self.classes)


@dataclass(frozen=True, eq=False)
class Sample:
    """Cells of one model, or the joint cells of two. Classes are numbered within the sample.

    The kinds of its counts are tp, fp and fn, and then the `sums`, of which only the totals matter.
    """

    codes: Array
    truth: Array
    answers: tuple[Array, ...]
    mass: Array
    size: Array
    """Effective cases: fewer than the rows under unequal weights, or once thinned."""
    positive: int | None
    n: int
    unevenness: float = 0
    """The share of the cases that unequal weights make redundant; 0 without weights."""
    may_abstain: bool = False
    sums: tuple[str, ...] = ()
    has_fixed_mix: bool = False
    """The positive class's share was set, not sampled."""
    grades: Array | None = None
    """Where each class lies, if the `sums` are of distances."""
    guess: Array | None = None
    """If set, every value is a lead over answering each class with these chances, whatever the input."""

    def numbered(self, labels: pl.Series) -> Array:
        """A column of the rows that this was made of, as its own numbers."""
        numbers = np.full(self.codes[-1] + 2, SILENT)
        numbers[self.codes] = np.arange(len(self.codes))
        found: Array = numbers[np.maximum(labels.to_numpy(), -1)]
        return found

    def thinned(self, effect: float) -> "Sample":
        """The same shares, on fewer cases."""
        return self if effect == 1 else replace(self, size=self.size / effect)

    @cached_property
    def unit(self) -> Array:
        """The weight of one effective case in each cell."""
        return np.divide(self.mass, self.size, out=np.zeros_like(self.mass), where=self.size > 0)

    def by_class(self, values: Array) -> Array:
        """A value of each cell, summed for each true class."""
        return np.bincount(self.truth, values, len(self.codes))

    @cached_property
    def support(self) -> Array:
        return self.by_class(self.mass)

    def counter(self, answer: Array, truth: Array | None = None) -> Counter:
        truth, classes = self.truth if truth is None else truth, len(self.codes)
        cell, wrong = np.arange(len(truth)), truth != answer
        alarm = wrong & (answer != SILENT)
        cells = [cell[~wrong], cell[alarm], *[cell[wrong]] * (1 + len(self.sums))]
        slots = [truth[~wrong], answer[alarm], *[truth[wrong]] * (1 + len(self.sums))]
        values = [*(np.ones(len(each)) for each in cells[:3]), *self._distances(truth[wrong], answer[wrong])]
        places = (
            np.concatenate([kind * classes + each for kind, each in enumerate(slots)]),
            np.concatenate(cells),
        )
        return Counter(
            sparse.csr_array((np.concatenate(values), places), (len(slots) * classes, len(truth))), classes
        )

    def _distances(self, truth: Array, answer: Array) -> list[Array]:
        if self.grades is None:
            return []
        apart = abs(self.grades[truth] - self.grades[answer])
        return [apart, apart**2]

    def counts(self, model: int = 0) -> Array:
        """As observed, in one draw."""
        return self._counts[model].copy()

    @cached_property
    def counters(self) -> list[Counter]:
        return list(map(self.counter, self.answers))

    @cached_property
    def _counts(self) -> list[Array]:
        return [counter(self.mass[None]) for counter in self.counters]

    def observed(self, measures: Sequence[Measure], model: int = 0, each_class: bool = False) -> Array:
        values: Array = self.values(measures, self.counts(model), each_class)[0]
        return values

    def values(self, measures: Sequence[Measure], counts: Array, each_class: bool = False) -> Array:
        """The measures for some counts: one row a draw, NaN where undefined."""
        if self.guess is None:
            return self._values(measures, counts, each_class)
        both = np.concatenate([counts, self.guessed(counts, self.guess)])
        own, guess = np.split(self._values(measures, both, each_class), 2)
        lead: Array = own - guess
        return lead

    def _values(self, measures: Sequence[Measure], counts: Array, each_class: bool) -> Array:
        draws, _, classes = counts.shape
        tp, fp, fn, total = counts[:, 0], counts[:, 1], counts[:, 2], self.totals(counts)
        tn = total - tp - fp - fn
        tn[tn < total * 1e-14] = 0
        columns = {"tp": tp, "fp": fp, "fn": fn, "tn": tn, "label": np.broadcast_to(self.codes, tp.shape)}
        measures = [each.for_tags for each in measures] if self.sums == OF_CASES else measures
        if any(each.sums for each in measures):
            # Two classes are one step apart.
            columns["grade"] = np.broadcast_to(self.codes if self.grades is None else self.grades, tp.shape)
            columns |= dict.fromkeys(DISTANCES, fn) | {
                name: counts[:, at] for at, name in enumerate(self.sums, 3)
            }
        frame = pl.LazyFrame({name: values.ravel() for name, values in columns.items()})
        if each_class:
            table = frame.select(each.of_each_class for each in measures).collect(engine="in-memory")
            return table.to_numpy().reshape(draws, classes * len(measures))
        draw = pl.Series("draw", np.repeat(np.arange(draws, dtype=np.int32), classes)).set_sorted()
        frame = ready(frame.with_columns(draw).filter(pl.Series(self.present(counts).ravel())), self.positive)
        query = frame.group_by("draw", maintain_order=True).agg(each.of_group for each in measures)
        return query.drop("draw").collect(engine="in-memory").to_numpy().astype(float)

    def totals(self, counts: Array) -> Array:
        """The mass of each draw's cases, as a column."""
        return np.asarray((counts[:, 0] + counts[:, 2]).sum(axis=1, keepdims=True))

    def present(self, counts: Array) -> Array:
        """The classes that count in each draw's averages."""
        present: Array = (counts[:, 0] + counts[:, 1] + counts[:, 2] > 0) | self._weightless
        present[~present.any(axis=1), 0] = True
        return present

    @cached_property
    def _weightless(self) -> Array:
        """Classes whose rows all weigh nothing still count in averages."""
        slots = len(self.codes) + 1
        weight = sum(np.bincount(labels % slots, self.mass, slots) for labels in (self.truth, *self.answers))
        return np.asarray(weight == 0)[:-1]

    def pseudo_counts(self, right: Array, wrong: Array, source: Array) -> Array:
        """The counts of more cases of each class. A class is the answer to the wrong ones of its `source`."""
        taken = np.take_along_axis(wrong, source, axis=1)
        apart = [taken * each for each in self._distances(source, np.arange(len(self.codes)))]
        return np.stack([right, taken * (0.5 if self.may_abstain else 1), wrong, *apart], axis=1)

    def guessed(self, counts: Array, chances: Array) -> Array:
        """The same cases, answered by chance alone. Either argument may hold a row for each draw."""
        numbers = np.arange(len(self.codes))
        apart = [
            (counts[:, 0] + counts[:, 2]) * (chances @ each)
            for each in self._distances(numbers[:, None], numbers)
        ]
        return np.stack([*self._by_chance(counts, chances), *apart], axis=1)

    def _by_chance(self, counts: Array, chances: Array) -> tuple[Array, Array, Array]:
        support = counts[:, 0] + counts[:, 2]
        return support * chances, (self.totals(counts) - support) * chances, support * (1 - chances)

    def dummy_classifiers(self) -> Array:
        """The chances of each class under each rule that might be the best. The first names the commonest."""
        support, own, numbers = self.support, self.counts()[0, :2].sum(axis=0), np.arange(len(self.codes))
        constants = [int(support.argmax()), *np.flatnonzero(self.codes == self.positive).tolist()]
        rules = [(numbers == number) * 1.0 for number in constants]
        shares = np.where(support > 0, support / (support.max() or 1), 1)
        rules += [shares**power * (support > 0) for power in _POWERS] + ([own] if own.any() else [])
        if np.count_nonzero(support) == 2:
            first, second = (numbers == number for number in np.flatnonzero(support).tolist())
            rules += [chance * first + (1 - chance) * second for chance in np.linspace(0, 1, 51)]
        chances: Array = np.array(rules) / np.maximum(np.sum(rules, axis=1, keepdims=True), 1e-300)
        return chances

    def constant_of(self, chances: Array) -> int | None:
        """The class that a rule always answers, if there is one."""
        return int(self.codes[chances.argmax()]) if chances.max() == 1 else None

    def remixed(self, factors: Array, others: Array) -> Array:
        """The counts with so many times each class's cases, and so many times the `others`."""
        return self.counters[0]((self.mass * factors[self.truth])[None])

    def influences(self, slopes: Array, truth: Array, answer: Array) -> Array:
        """How far one more case in each of some cells moves a measure that has these slopes."""
        tp, fp, fn, *sums = slopes
        influence: Array = np.where(answer == truth, tp[truth], fn[truth] + fp[answer])
        for slope, apart in zip(sums, self._distances(truth, answer) if sums else (), strict=False):
            influence += slope[truth] * apart
        return influence

    def max_influences(self, slopes: Array, truth: Array) -> Array:
        """How far such a case could move it, by being right or wrong."""
        tp, fp, fn, *sums = slopes
        max_influence: Array = abs(tp - fn - sum(sums))[:-1] + (abs(fp).sum() - abs(fp[:-1])) / max(
            len(self.codes) - 1, 1
        )
        return np.asarray(max_influence[truth])


def numbers_of(labels: Array) -> tuple[Array, Array]:
    """The codes in some columns, and those columns as places among them."""
    codes = np.unique(labels[labels != NO_ANSWER])
    return codes, np.where(labels == NO_ANSWER, SILENT, np.searchsorted(codes, labels))


TWO_CLASSES = Sample(np.arange(2), np.arange(2), (np.arange(2),), np.ones(2), np.ones(2), positive=1, n=2)


def of_two_classes(measure: Measure, tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    counts = np.array([[tn, tp], [fn, fp], [fp, fn]], float).transpose(2, 0, 1)
    return TWO_CLASSES.values([measure], counts)[:, 0]


def partition(table: pl.DataFrame, keys: Sequence[str]) -> dict[Group, pl.DataFrame]:
    return table.partition_by(list(keys), as_dict=True) if keys else {(): table}

"""The `Sample` of a single-label log."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from evalframe.counts.fast.codes import Array
from evalframe.tasks.sample import Cells, Counter, Sample, stacked
from evalframe.tasks.single_label.task import SingleLabel
from evalframe.tasks.tally import NO_ANSWER, Tally
from evalframe.tasks.task import DISTANCES

_ABSTAINED = -1
"""A sample's number for an abstention."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassSample(Sample):
    """Cells whose truths and answers are classes. It has only the classes that its cells hold."""

    task = SingleLabel.name
    may_abstain: bool = False

    @classmethod
    def of(cls, tally: Tally, labels: Array, cells: Cells) -> "ClassSample":
        codes = np.unique(labels[labels != NO_ANSWER])
        truth, *answers = np.where(labels == NO_ANSWER, _ABSTAINED, np.searchsorted(codes, labels))
        has_distances = tally.is_ordered and len(tally.classes) > 2
        return cls(
            codes=codes,
            truth=truth,
            answers=tuple(answers),
            may_abstain=tally.settings.may_abstain,
            sums=DISTANCES if has_distances else (),
            grades=tally.grades.to_numpy()[codes] if has_distances else None,
            **cells,
        )

    def numbered(self, labels: pl.Series) -> Array:
        numbers = np.full(self.codes[-1] + 2, _ABSTAINED)
        numbers[self.codes] = np.arange(len(self.codes))
        found: Array = numbers[np.maximum(labels.to_numpy(), -1)]
        return found

    def by_class(self, values: Array) -> Array:
        return np.bincount(self.truth, values, len(self.codes))

    def counter(self, answer: Array, truth: Array | None = None) -> Counter:
        truth, classes = self.truth if truth is None else truth, len(self.codes)
        is_wrong = truth != answer
        # Each cell has a tp or an fn, an fp, and its sums. Those that it lacks are zeros.
        slots = [truth + 2 * classes * is_wrong, classes + answer.clip(0)]
        slots += [truth + kind * classes for kind in range(3, 3 + len(self.sums))]
        values = [np.ones(len(truth)), is_wrong & (answer != _ABSTAINED), *self._distances(truth, answer)]
        starts = np.arange(len(truth) + 1) * len(slots)
        entries = np.column_stack(values).ravel(), np.column_stack(slots).ravel(), starts
        return Counter(sparse.csc_array(entries, ((len(slots) + 1) * classes, len(truth))), classes)

    def _distances(self, truth: Array, answer: Array) -> list[Array]:
        if self.grades is None:
            return []
        apart = abs(self.grades[truth] - self.grades[answer])
        return [apart, apart**2]

    def totals(self, counts: Array) -> Array:
        return np.asarray((counts[:, 0] + counts[:, 2]).sum(axis=1, keepdims=True))

    def present(self, counts: Array) -> Array:
        present: Array = (counts[:, 0] + counts[:, 1] + counts[:, 2] > 0) | self._weightless
        present[~present.any(axis=1), 0] = True
        return present

    @cached_property
    def _weightless(self) -> Array:
        """Marks the classes whose rows all weigh nothing, which still count in averages."""
        slots = len(self.codes) + 1
        weight = sum(np.bincount(labels % slots, self.mass, slots) for labels in (self.truth, *self.answers))
        return np.asarray(weight == 0)[:-1]

    def pseudo_counts(self, right: Array, wrong: Array, source: Array) -> Array:
        taken = np.take_along_axis(wrong.T, source.T, axis=0).T
        apart = [taken * each for each in self._distances(source, np.arange(len(self.codes)))]
        return stacked([right, taken * (0.5 if self.may_abstain else 1), wrong, *apart])

    def constants(self) -> dict[int | None, Array]:
        commonest = np.argsort(-self.support, kind="stable")[:2].tolist()
        numbers = [*commonest, *np.flatnonzero(self.codes == self.positive).tolist()]
        return {int(self.codes[at]): (self.codes == self.codes[at]) * 1.0 for at in numbers}

    def dummy_counts(self, counts: Array, chances: Array) -> Array:
        numbers = np.arange(len(self.codes))
        apart = [
            (counts[:, 0] + counts[:, 2]) * (chances @ each)
            for each in self._distances(numbers[:, None], numbers)
        ]
        return np.stack([*self._by_chance(counts, chances), *apart], axis=1)

    def shifted_counts(self, factors: Array, others: Array) -> Array:
        return self.counters[0]((self.mass * factors[self.truth])[None])

    def counts_without_abstaining(self) -> Array | None:
        """The wrong classes are spread over the other true classes, in proportion to their support."""
        (answer,), support = self.answers, self.support
        is_silent = (answer == _ABSTAINED) | (support[answer] == 0)
        others = support.sum() - support
        if not is_silent.any() or not others.all():
            return None
        rates = self.by_class(self.mass * is_silent) / others
        counts = self.counts()
        counts[0, 1] = np.where(support > 0, counts[0, 1] + support * (rates.sum() - rates), 0)
        return counts

    def influences(self, slopes: Array, truth: Array, answer: Array) -> Array:
        tp, fp, fn, *sums = slopes
        influence: Array = np.where(answer == truth, tp[truth], fn[truth] + fp[answer])
        for slope, apart in zip(sums, self._distances(truth, answer) if sums else (), strict=False):
            influence += slope[truth] * apart
        return influence

    def max_influences(self, slopes: Array, truth: Array) -> Array:
        tp, fp, fn, *sums = slopes
        of_other_classes = (abs(fp).sum() - abs(fp[:-1])) / max(len(self.codes) - 1, 1)
        return np.asarray((abs(tp - fn - sum(sums))[:-1] + of_other_classes)[truth])

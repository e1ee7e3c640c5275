"""A `Sample` of a multilabel log. Its cells are whole cases, so resampling keeps a case's labels together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from evalframe.counts.fast.codes import Array
from evalframe.tasks.multilabel.tag_sets import TagSets
from evalframe.tasks.multilabel.task import MultiLabel
from evalframe.tasks.sample import Cells, Counter, Sample
from evalframe.tasks.task import OF_CASES


@dataclass(frozen=True, eq=False, kw_only=True)
class TagSample(Sample):
    """Cells whose truths and answers are the numbers of sets. It has every label of the log."""

    task = MultiLabel.name
    sets: TagSets

    @classmethod
    def of(cls, sets: TagSets, labels: Array, cells: Cells) -> "TagSample":
        codes = np.arange(sets.matrix.shape[1])
        return cls(codes=codes, truth=labels[0], answers=tuple(labels[1:]), sums=OF_CASES, sets=sets, **cells)

    def numbered(self, labels: pl.Series) -> Array:
        return labels.to_numpy()

    def by_class(self, values: Array) -> Array:
        return np.asarray(self.sets.by_label(self.truth, values))

    def counter(self, answer: Array, truth: Array | None = None) -> Counter:
        truth = self.truth if truth is None else truth
        marks = [np.full(len(truth), True), truth == answer, truth == self._commonest]
        sums = (
            sparse.csr_array(
                (np.ones(each.sum()), np.zeros(each.sum(), int), np.append(0, each.cumsum())),
                (len(truth), len(self.codes)),
            )
            for each in marks
        )
        return Counter(
            sparse.hstack([*self.sets.outcomes(truth, answer), *sums], format="csr", dtype=float).T,
            len(self.codes),
        )

    @cached_property
    def _commonest(self) -> int:
        return int(np.bincount(self.truth, self.mass).argmax())

    def totals(self, counts: Array) -> Array:
        return np.asarray(counts[:, 3].sum(axis=1, keepdims=True))

    def present(self, counts: Array) -> Array:
        return np.full(counts[:, 0].shape, True)

    def pseudo_counts(self, right: Array, wrong: Array, source: Array) -> Array:
        taken = np.take_along_axis(wrong, source, axis=1)
        return np.stack([right, taken, wrong, right + wrong, right, 0 * right], axis=1)

    def dummy_counts(self, counts: Array, chances: Array) -> Array:
        """No dummy classifier gets more exact matches than one that names the commonest set."""
        planes = (*self._by_chance(counts, chances), counts[:, 3], counts[:, 5], counts[:, 5])
        return np.stack(np.broadcast_arrays(*planes), axis=1)

    def constants(self) -> dict[int | None, Array]:
        return {None: np.zeros(len(self.codes))}

    def shifted_counts(self, factors: Array, others: Array) -> Array:
        counts = self.counts()
        counts[0, :3] *= [factors, others, factors]
        return counts

    def influences(self, slopes: Array, truth: Array, answer: Array) -> Array:
        return np.asarray(slopes[:, :-1].ravel() @ self.counter(answer, truth).matrix)

    def max_influences(self, slopes: Array, truth: Array) -> Array:
        tp, fp, fn, _, exact, _ = slopes[:, :-1]
        return np.asarray((self.sets.matrix @ abs(tp - fn))[truth] + abs(fp).mean() + abs(exact).max())

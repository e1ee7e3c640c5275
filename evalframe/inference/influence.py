"""How far one case moves a label metric. It is found by nudging the counts, so every metric has it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from evalframe.counting.tally import Tally
from evalframe.inference.dependence import INDEPENDENT, Dependence, Influence, Layout, is_independent
from evalframe.inference.samples import Counter, Sample
from evalframe.metrics.measures import Measure
from evalframe.metrics.ranking import Array

_NUDGE = 1e-6
_JUMP = 1e-3
"""A nudge that moves a metric this far has crossed a 0/0."""
_MOST_CLASSES = 200
"""Past this, classes of about one size are nudged together: one at a time would cost their square."""


def _slopes(changes: Array, steps: Array) -> Array:
    slopes: Array = np.where(abs(changes) < _JUMP, changes, 0) / steps
    return slopes


def gradient(sample: Sample, measure: Measure, model: int) -> Array:
    """The slope along each class's tp, fp and fn, and a last column of zeros for abstentions."""
    counts = sample.counts(model)
    sizes = counts[0].sum(axis=0)
    sizes[sizes == 0] = sizes.max() or 1
    pool = np.arange(len(sizes))
    if len(sizes) > _MOST_CLASSES:
        steps = np.round(np.log(sizes / sizes.max()) * 4).clip(-60)
        pool = np.unique(np.where(sample.codes == sample.positive, 1, steps), return_inverse=True)[1]
    members = (pool == np.arange(pool.max() + 1)[:, None]) * sizes * _NUDGE
    observed, slopes = sample.values([measure], counts)[0, 0], np.zeros((3, len(sizes) + 1))
    for kind in range(3):
        nudged = np.repeat(counts, len(members), axis=0)
        nudged[:, kind] += members
        slopes[kind, :-1] = _slopes(sample.values([measure], nudged)[:, 0] - observed, members.sum(axis=1))[
            pool
        ]
    return slopes


def pulls(sample: Sample, measure: Measure, truth: Array, answers: Sequence[Array]) -> tuple[Array, Array]:
    """Cases' influence on a model's value, or on its lead over a second; and what each has at stake."""
    pull, stake = np.zeros(len(truth)), np.zeros(len(sample.codes))
    for model, answer in enumerate(answers):
        tp, fp, fn = gradient(sample, measure, model)
        pull += (-1) ** model * np.where(answer == truth, tp[truth], fn[truth] + fp[answer])
        stake += abs(tp - fn)[:-1] + (abs(fp).sum() - abs(fp[:-1])) / max(len(sample.codes) - 1, 1)
    return pull, stake[truth]


class Rows:
    """One model's cells, or the joint cells of two, with the buckets and repeats that they lie in."""

    def __init__(self, tally: Tally, rows: pl.DataFrame, answers: Sequence[str] = ("prediction",)) -> None:
        self._tally, self.table, self._answers = tally, rows, answers
        self.sample = Sample.of(tally, rows, answers)

    @cached_property
    def _layout(self) -> Layout:
        return Layout(self._tally, self.table)

    @cached_property
    def _labels(self) -> list[Array]:
        return [self.sample.numbered(self.table[name]) for name in ("truth", *self._answers)]

    def pulls(self, measure: Measure, sample: Sample | None = None) -> tuple[Array, Array]:
        truth, *answers = self._labels
        pull, stake = pulls(sample or self.sample, measure, truth, answers)
        mass = self._layout.mass
        return pull - pull @ mass / (mass.sum() or 1), stake

    def dependence(self, measure: Measure, sample: Sample | None = None) -> Dependence:
        """`sample` stands in for this one's own, to set a guess against it."""
        return (
            INDEPENDENT
            if is_independent(self._tally)
            else self._layout.dependence(*self.pulls(measure, sample))
        )

    def class_dependences(self, measure: Measure) -> list[Dependence]:
        """Of a metric of one class, for each class of the sample."""
        classes = len(self.sample.codes)
        if is_independent(self._tally):
            return [INDEPENDENT] * classes
        layout, (truth, answer) = self._layout, self._labels
        counter, units = Counter(truth, answer, classes).matrix, layout.shape[0] * layout.shape[1]
        by_unit = sparse.csr_array((layout.mass, (np.arange(len(truth)), layout.unit)), (len(truth), units))
        sums, totals = (counter @ by_unit).tocsr(), np.bincount(layout.unit, layout.mass, units)
        squares = (counter @ layout.mass_sq).reshape(3, classes)
        squares = np.vstack([squares, np.maximum(layout.mass_sq.sum() - squares.sum(axis=0), 0)])
        found = []
        for at, slopes in enumerate(self._class_slopes(measure).T):
            outcomes = np.zeros((4, units))
            for kind in range(3):
                start, end = sums.indptr[kind * classes + at : kind * classes + at + 2]
                outcomes[kind, sums.indices[start:end]] = sums.data[start:end]
            outcomes[3] = np.maximum(totals - outcomes.sum(axis=0), 0)
            own, other = abs(slopes[0] - slopes[2]), abs(slopes[1] - slopes[3])
            stakes = np.array([own, other, own, other])
            influence = Influence(
                slopes @ outcomes, slopes**2 @ squares[:, at], stakes @ outcomes, stakes**2 @ squares[:, at]
            )
            found.append(layout.of_sums(influence))
        return found

    def _class_slopes(self, measure: Measure) -> Array:
        """Along each class's own tp, fp, fn and tn."""
        counts = self.sample.counts()[0]
        counts = np.vstack([counts, np.maximum(self.sample.mass.sum() - counts.sum(axis=0), 0)])
        steps = _NUDGE * np.maximum(counts, counts[:3].sum(axis=0) + 1e-300)
        nudged = counts + np.vstack([np.zeros(4), np.eye(4)])[:, :, None] * steps
        frame = pl.DataFrame(
            {name: nudged[:, at].ravel() for at, name in enumerate(("tp", "fp", "fn", "tn"))}
        )
        values = frame.select(measure.of_each_class).to_numpy().reshape(5, -1)
        return _slopes(values[1:] - values[0], steps)

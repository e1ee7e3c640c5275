"""How far one case moves a label metric. It is found by nudging the counts, so every metric has it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from evalframe.counts.fast.codes import Array
from evalframe.counts.raw import MASSES
from evalframe.metrics.kinds import DISTANCES, OF_CASES
from evalframe.metrics.measures import Measure
from evalframe.stats.design.effect import INDEPENDENT, DesignEffect, Influence, SamplingUnits, is_independent
from evalframe.stats.statistics.samples import Sample, numbers_of
from evalframe.stats.statistics.tag_samples import TagSample
from evalframe.tasks.tally import Tally

_NUDGE = 1e-6
_JUMP = 1e-3
"""A nudge that moves a metric this far has crossed a 0/0."""
_MOST_CLASSES = 200
"""Past this, classes of about one size are nudged together: one at a time would cost their square."""


def _slopes(nudged: Array, observed: Array, steps: Array) -> Array:
    changes = nudged - observed
    slopes: Array = np.where(abs(changes) < _JUMP * np.maximum(abs(observed), 1), changes, 0) / steps
    return slopes


def gradient(sample: Sample, measure: Measure, model: int) -> Array:
    """The slope along each kind of count of each class, and a last column of zeros for abstentions."""
    counts = sample.counts(model)
    sizes = counts[0, :3].sum(axis=0)
    is_empty = sizes == 0
    sizes[is_empty] = sizes.max() or 1
    pool = np.arange(len(sizes))
    if len(sizes) > _MOST_CLASSES:
        steps = np.where(is_empty, 2, np.round(np.log(sizes / sizes.max()) * 4).clip(-60))
        pool = np.unique(np.where(sample.codes == sample.positive, 1, steps), return_inverse=True)[1]
    members = (pool == np.arange(pool.max() + 1)[:, None]) * sizes * _NUDGE
    kinds = 3 if sample.sums == DISTANCES and not measure.sums else counts.shape[1]
    observed, slopes = sample.values([measure], counts)[0, 0], np.zeros((kinds, len(sizes) + 1))
    for kind in range(kinds):
        nudged = np.repeat(counts, len(members), axis=0)
        nudged[:, kind] += members
        slopes[kind, :-1] = _slopes(sample.values([measure], nudged)[:, 0], observed, members.sum(axis=1))[
            pool
        ]
    return slopes


def influences(
    sample: Sample, measure: Measure, truth: Array, answers: Sequence[Array]
) -> tuple[Array, Array]:
    """Cases' influence on a model's value, or on its lead over a second; and what each has at stake."""
    influence, max_influence = np.zeros((2, len(truth)))
    for model, answer in enumerate(answers):
        slopes = gradient(sample, measure, model)
        influence += (-1) ** model * sample.influences(slopes, truth, answer)
        max_influence += sample.max_influences(slopes, truth)
    return influence, max_influence


def _sample_of(tally: Tally, rows: pl.DataFrame, answers: Sequence[str]) -> Sample:
    labels, settings = ["truth", *answers], tally.settings
    masses = [name for name in MASSES if name in rows.columns]
    cells = rows.select(*labels, *masses).group_by(labels).sum().sort(labels)
    mass, given = cells[tally.mass].to_numpy().astype(float), cells.select(labels).to_numpy().T
    size, n, unevenness = mass, int(cells["n"].sum()), 0.0
    if settings.weight and mass.any():
        size = np.divide(mass**2, cells["weight_sq"].to_numpy(), out=np.zeros_like(mass), where=mass > 0)
        # Sums of floats differ in their last digits from run to run, which would change seeded draws.
        size = size.astype(np.float32).astype(float)
        # Weights that only set a prevalence hide no heavy case.
        if tally.raw.settings.weight:
            unevenness = max(round(1 - mass.sum() ** 2 / float(cells["weight_sq"].sum()) / n, 9), 0)
    shared = mass, size, tally.positive_code, n, unevenness, settings.may_abstain
    if tally.sets:
        return TagSample(
            np.arange(len(tally.classes)), given[0], tuple(given[1:]), *shared, OF_CASES, sets=tally.sets
        )
    codes, (truth, *answered) = numbers_of(given)
    sums = DISTANCES if tally.is_ordered and len(tally.classes) > 2 else ()
    grades = tally.grades.to_numpy()[codes] if sums else None
    return Sample(codes, truth, tuple(answered), *shared, sums, settings.prevalence is not None, grades)


class CellRows:
    """One model's cells, or the joint cells of two, with the buckets and repeats that they lie in."""

    def __init__(self, tally: Tally, rows: pl.DataFrame, answers: Sequence[str] = ("prediction",)) -> None:
        self._tally, self.table, self._answers = tally, rows, answers
        self.sample = _sample_of(tally, rows, answers)

    @cached_property
    def _units(self) -> SamplingUnits:
        return SamplingUnits(self._tally, self.table)

    @cached_property
    def _labels(self) -> list[Array]:
        return [self.sample.numbered(self.table[name]) for name in ("truth", *self._answers)]

    def influences(self, measure: Measure, sample: Sample | None = None) -> tuple[Array, Array]:
        truth, *answers = self._labels
        influence, max_influence = influences(sample or self.sample, measure, truth, answers)
        mass = self._units.mass
        return influence - influence @ mass / (mass.sum() or 1), max_influence

    def design_effect(self, measure: Measure, sample: Sample | None = None) -> DesignEffect:
        """`sample` stands in for this one's own, to set a guess against it."""
        return (
            INDEPENDENT
            if is_independent(self._tally)
            else self._units.design_effect(*self.influences(measure, sample))
        )

    def class_design_effects(self, measure: Measure) -> list[DesignEffect]:
        """Of a metric of one class, for each class of the sample."""
        classes = len(self.sample.codes)
        if is_independent(self._tally):
            return [INDEPENDENT] * classes
        units, (truth, answer) = self._units, self._labels
        counter, unit_count = (
            self.sample.counter(answer, truth).matrix.tocsr()[: 3 * classes],
            units.shape[0] * units.shape[1],
        )
        by_unit = sparse.csr_array(
            (units.mass, (np.arange(len(truth)), units.unit)), (len(truth), unit_count)
        )
        sums, totals = (counter @ by_unit).tocsr(), np.bincount(units.unit, units.mass, unit_count)
        squares = (counter @ units.mass_sq).reshape(3, classes)
        squares = np.vstack([squares, np.maximum(units.mass_sq.sum() - squares.sum(axis=0), 0)])
        found = []
        for at, slopes in enumerate(self._class_slopes(measure).T):
            outcomes = np.zeros((4, unit_count))
            for kind in range(3):
                start, end = sums.indptr[kind * classes + at : kind * classes + at + 2]
                outcomes[kind, sums.indices[start:end]] = sums.data[start:end]
            outcomes[3] = np.maximum(totals - outcomes.sum(axis=0), 0)
            own, other = abs(slopes[0] - slopes[2]), abs(slopes[1] - slopes[3])
            max_influences = np.array([own, other, own, other])
            influence = Influence(
                slopes @ outcomes,
                slopes**2 @ squares[:, at],
                max_influences @ outcomes,
                max_influences**2 @ squares[:, at],
            )
            found.append(units.of_sums(influence))
        return found

    def _class_slopes(self, measure: Measure) -> Array:
        """Along each class's own tp, fp, fn and tn."""
        counts = self.sample.counts()[0, :3]
        counts = np.vstack([counts, np.maximum(self.sample.mass.sum() - counts.sum(axis=0), 0)])
        steps = _NUDGE * np.maximum(counts, counts[:3].sum(axis=0) + 1e-300)
        nudged = counts + np.vstack([np.zeros(4), np.eye(4)])[:, :, None] * steps
        frame = pl.DataFrame(
            {name: nudged[:, at].ravel() for at, name in enumerate(("tp", "fp", "fn", "tn"))}
        )
        values = frame.select(measure.of_each_class).to_numpy().reshape(5, -1)
        return _slopes(values[1:], values[0], steps)

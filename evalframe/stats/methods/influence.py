"""The influence function (Hampel, 1974) of any label metric, by finite differences in its counts."""

from collections.abc import Sequence

import numpy as np

from evalframe.counts.fast.codes import Array
from evalframe.metrics.class_arrays import ClassArray
from evalframe.metrics.draws import values_of
from evalframe.metrics.kinds import COUNTS, Outcomes
from evalframe.metrics.measures import Measure
from evalframe.tasks.sample import Sample
from evalframe.tasks.task import DISTANCES

_NUDGE = 1e-6
_JUMP = 1e-3
"""A nudge that moves a metric this far has crossed a 0/0."""
_MOST_CLASSES = 200
"""Past this, classes of about one size are nudged together: one at a time would cost their square."""


def _slopes(nudged: Array, actual: Array, steps: Array) -> Array:
    changes = nudged - actual
    slopes: Array = np.where(abs(changes) < _JUMP * np.maximum(abs(actual), 1), changes, 0) / steps
    return slopes


def gradient(sample: Sample, measure: Measure, model: int) -> Array:
    """The slope of a model's metric along each kind of count of each class. A last column of zeros is for
    abstentions.
    """
    counts = sample.counts(model)
    sizes = counts[0, :3].sum(axis=0)
    is_empty = sizes == 0
    sizes[is_empty] = sizes.max() or 1
    pool = np.arange(len(sizes))
    if len(sizes) > _MOST_CLASSES:
        # Classes within a quarter of a log unit in size share a slope. Their steps are at most 0, which
        # leaves 1 for the positive class and 2 for the empty ones.
        steps = np.where(is_empty, 2, np.round(np.log(sizes / sizes.max()) * 4).clip(-60))
        pool = np.unique(np.where(sample.codes == sample.positive, 1, steps), return_inverse=True)[1]
    members = (pool == np.arange(pool.max() + 1)[:, None]) * sizes * _NUDGE
    kinds = 3 if sample.sums == DISTANCES and not measure.sums else counts.shape[1]
    nudged = np.repeat(counts, kinds * len(members) + 1, axis=0)
    for kind in range(kinds):
        nudged[kind * len(members) : (kind + 1) * len(members), kind] += members
    values = values_of(sample, [measure], nudged)[:, 0]
    slopes = np.zeros((kinds, len(sizes) + 1))
    slopes[:, :-1] = _slopes(values[:-1].reshape(kinds, -1), values[-1], members.sum(axis=1))[:, pool]
    return slopes


def cell_influences(
    sample: Sample, measure: Measure, truth: Array, answers: Sequence[Array]
) -> tuple[Array, Array]:
    """The influence of a case in each cell on a model's metric, or on its lead over a second model; and the
    largest that each could be.
    """
    influence, max_influence = np.zeros((2, len(truth)))
    for model, answer in enumerate(answers):
        slopes = gradient(sample, measure, model)
        influence += (-1) ** model * sample.influences(slopes, truth, answer)
        max_influence += sample.max_influences(slopes, truth)
    return influence, max_influence


def class_gradients(sample: Sample, measure: Measure) -> Array:
    """The slopes of a metric of one class along its tp, fp, fn and tn, with a column for each class."""
    counts = sample.counts()[0, :3]
    counts = np.vstack([counts, np.maximum(sample.mass.sum() - counts.sum(axis=0), 0)])
    steps = _NUDGE * np.maximum(counts, counts[:3].sum(axis=0) + 1e-300)
    nudged = counts + np.vstack([np.zeros(4), np.eye(4)])[:, :, None] * steps
    outcomes = Outcomes(lambda name: ClassArray(nudged[:, COUNTS.index(name)]))
    with np.errstate(all="ignore"):
        values = measure.by_class(outcomes).values
    return _slopes(values[1:], values[0], steps)

"""Label metrics of many draws at once, from the counts of a `Sample`."""

from collections.abc import Sequence

import numpy as np

from evalframe.counts.fast.codes import Array
from evalframe.metrics.class_arrays import ClassArray
from evalframe.metrics.kinds import COUNTS, Outcomes
from evalframe.metrics.measures import Measure
from evalframe.tasks.sample import Sample
from evalframe.tasks.single_label.sample import ClassSample
from evalframe.tasks.task import DISTANCES
from evalframe.utils.cache import memoized

_TWO_CLASSES = ClassSample(
    codes=np.arange(2),
    truth=np.arange(2),
    answers=(np.arange(2),),
    mass=np.ones(2),
    size=np.ones(2),
    positive=1,
    n=2,
)


def values_of(sample: Sample, measures: Sequence[Measure], counts: Array, each_class: bool = False) -> Array:
    """Compute measures from counts: a row for each draw, with NaN where a measure is undefined.

    There is a column for each measure or, with `each_class`, for each class and measure.
    """
    if sample.dummy is None:
        return _values(sample, measures, counts, each_class)
    both = np.concatenate([counts, sample.dummy_counts(counts, sample.dummy)])
    own, dummy = np.split(_values(sample, measures, both, each_class), 2)
    lead: Array = own - dummy
    return lead


def observed(sample: Sample, measures: Sequence[Measure], model: int = 0, each_class: bool = False) -> Array:
    """Compute measures from one model's observed counts."""
    values: Array = _observed(sample, list(measures), each_class)[model].copy()
    return values


@memoized
def _observed(sample: Sample, measures: list[Measure], each_class: bool) -> Array:
    counts = np.concatenate([sample.counts(model) for model in range(len(sample.answers))])
    return values_of(sample, measures, counts, each_class)


def of_two_classes(measure: Measure, tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    """Compute a measure for each of some binary confusion matrices."""
    counts = np.array([[tn, tp], [fn, fp], [fp, fn]], float).transpose(2, 0, 1)
    return values_of(_TWO_CLASSES, [measure], counts)[:, 0]


def _values(sample: Sample, measures: Sequence[Measure], counts: Array, each_class: bool) -> Array:
    tp, fp, fn, *sums = counts.transpose(1, 2, 0)
    total = sample.totals(counts).T
    tn = total - tp - fp - fn
    tn[tn < total * 1e-14] = 0
    columns = {
        **dict(zip(COUNTS, (tp, fp, fn, tn), strict=True)),
        "is_positive": (sample.codes == sample.positive)[:, None],
        # Without sums of its own the sample has two classes, which are one step apart.
        "grade": (sample.codes if sample.grades is None else sample.grades)[:, None],
        **dict.fromkeys(DISTANCES, fn),
        **dict(zip(sample.sums, sums, strict=True)),
    }
    kept = None if each_class or (present := sample.present(counts)).all() else present.T
    outcomes = Outcomes(lambda name: ClassArray(columns[name], kept))
    measures = [each.for_task(sample.task) for each in measures]
    with np.errstate(all="ignore"):
        values = [(each.by_class if each_class else each.overall)(outcomes).values for each in measures]
    return np.stack(values, axis=1, dtype=float).reshape(-1, len(counts)).T

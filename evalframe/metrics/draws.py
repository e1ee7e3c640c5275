"""Label metrics of many draws at once, from the counts of a `Sample`."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evalframe.counts.fast.codes import Array
from evalframe.metrics.measures import Measure
from evalframe.metrics.outcomes import ready
from evalframe.tasks.sample import Sample
from evalframe.tasks.single_label.sample import ClassSample
from evalframe.tasks.task import DISTANCES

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
    values: Array = values_of(sample, measures, sample.counts(model), each_class)[0]
    return values


def of_two_classes(measure: Measure, tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    """Compute a measure for each of some binary confusion matrices."""
    counts = np.array([[tn, tp], [fn, fp], [fp, fn]], float).transpose(2, 0, 1)
    return values_of(_TWO_CLASSES, [measure], counts)[:, 0]


def _values(sample: Sample, measures: Sequence[Measure], counts: Array, each_class: bool) -> Array:
    """The draws become groups of one class table, so the registry's expressions serve here too."""
    draws, _, classes = counts.shape
    tp, fp, fn, total = counts[:, 0], counts[:, 1], counts[:, 2], sample.totals(counts)
    tn = total - tp - fp - fn
    tn[tn < total * 1e-14] = 0
    columns = {"tp": tp, "fp": fp, "fn": fn, "tn": tn, "label": np.broadcast_to(sample.codes, tp.shape)}
    measures = [each.for_task(sample.task) for each in measures]
    if any(each.sums for each in measures):
        # Without sums of its own the sample has two classes, which are one step apart.
        columns["grade"] = np.broadcast_to(sample.codes if sample.grades is None else sample.grades, tp.shape)
        columns |= dict.fromkeys(DISTANCES, fn)
        columns |= {name: counts[:, at] for at, name in enumerate(sample.sums, 3)}
    frame = pl.LazyFrame({name: values.ravel() for name, values in columns.items()})
    if each_class:
        table = frame.select(each.of_each_class for each in measures).collect(engine="in-memory")
        return table.to_numpy().reshape(draws, classes * len(measures))
    draw = pl.Series("draw", np.repeat(np.arange(draws, dtype=np.int32), classes)).set_sorted()
    frame = ready(frame.with_columns(draw).filter(pl.Series(sample.present(counts).ravel())), sample.positive)
    query = frame.group_by("draw", maintain_order=True).agg(each.of_group for each in measures)
    return query.drop("draw").collect(engine="in-memory").to_numpy().astype(float)

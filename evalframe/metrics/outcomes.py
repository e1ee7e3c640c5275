"""Label metrics for each group, from its table of tp, fp, fn and tn by class."""

from collections.abc import Sequence

import polars as pl

from evalframe.metrics.kinds import COUNTS
from evalframe.metrics.measures import OUTCOMES, Measure
from evalframe.tasks.tally import Tally
from evalframe.tasks.task import DISTANCES
from evalframe.utils.cache import memoized

NAN_AS_NULL = pl.col(pl.Float64).fill_nan(None)
_AS_FLOATS = pl.col(COUNTS).cast(pl.Float64)


def class_table(tally: Tally, keys: Sequence[str]) -> pl.DataFrame:
    """A sorted row for each class in a group's truth or predictions: `label n support tp fp fn tn`."""
    return _class_table(tally.base, list(keys))


@memoized
def _class_table(tally: Tally, keys: list[str]) -> pl.DataFrame:
    return tally.task.class_table(tally, keys)


def ready(table: pl.LazyFrame, positive: int | None) -> pl.LazyFrame:
    """Give a class table the types, and the `is_positive` column, that the registry's expressions expect."""
    if positive is None:
        return table.with_columns_seq(_AS_FLOATS)
    return table.with_columns_seq(_AS_FLOATS, is_positive=pl.col("label") == positive)


def _distances(tally: Tally, keys: Sequence[str]) -> pl.LazyFrame:
    sums = (
        (tally.steps**power * pl.col(tally.mass)).sum().alias(name) for power, name in enumerate(DISTANCES, 1)
    )
    return tally.cells.lazy().group_by(*keys, label="truth").agg(sums)


def label_metrics(tally: Tally, keys: Sequence[str], measures: Sequence[Measure]) -> pl.DataFrame:
    """A sorted row for each group: its keys, `n` and the measures."""
    table = ready(class_table(tally, keys).lazy(), tally.positive_code)
    measures = [each.for_task(tally.task.name) for each in measures]
    if any(each.sums == DISTANCES for each in measures):
        table = table.join(
            _distances(tally, keys), [*keys, "label"], "left", nulls_equal=True, maintain_order="left"
        ).with_columns(grade=tally.grade_of("label"))
    values = [each.of_group for each in measures]
    if tally.unpredicted or tally.design.is_weighted:
        has_outcomes = (OUTCOMES.support + OUTCOMES.tn + OUTCOMES.fp).sum() > 0
        values = [
            pl.when(has_outcomes).then(each.of_group).otherwise(each.without_predictions).alias(each.name)
            for each in measures
        ]
    groups = table.group_by(keys, maintain_order=True).agg(tally.task.totals.n.alias("n"), *values)
    return tally.collect(groups.with_columns_seq(NAN_AS_NULL))

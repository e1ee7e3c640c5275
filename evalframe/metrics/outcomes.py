"""From confusion cells to each class's tp, fp, fn and tn, and from those to label metrics."""

from collections.abc import Sequence
from functools import lru_cache

import polars as pl

from evalframe.metrics.kinds import DISTANCES
from evalframe.metrics.measures import OUTCOMES, Measure
from evalframe.tasks.tally import NO_ANSWER, Tally, is_among
from evalframe.utils.cache import memoized

_COUNTS = ("tp", "fp", "fn", "tn")
_AS_WRITTEN, _OPTIMIZED = pl.QueryOptFlags.none(), pl.QueryOptFlags()
NAN_AS_NULL = pl.col(pl.Float64).fill_nan(None)
_AS_FLOATS = pl.col(_COUNTS).cast(pl.Float64)


def run(query: pl.LazyFrame, tally: Tally) -> pl.DataFrame:
    """Small tables are quicker without the streaming engine's set-up, and tiny ones without the optimizer."""
    return query.collect(
        engine="in-memory", optimizations=_AS_WRITTEN if tally.cells.height < 2000 else _OPTIMIZED
    )


def class_table(tally: Tally, keys: Sequence[str]) -> pl.DataFrame:
    """A sorted row for each class in a group's truth or predictions: `label n support tp fp fn tn`."""
    return _class_table(tally.base, list(keys))


@lru_cache(maxsize=2)
def _sides(weighted: bool) -> tuple[list[pl.Expr], list[pl.Expr]]:
    """What a cell adds to its true class, and to its predicted class."""
    hit, none = pl.col("truth") == pl.col("prediction"), pl.lit(0, pl.Int64)
    mass = pl.col("weight" if weighted else "n")
    as_truth = {"label": pl.col("truth"), "n": pl.col("n"), "tp": mass * hit, "fp": none}
    as_prediction = {"label": pl.col("prediction"), "n": none, "tp": none, "fp": mass}
    if weighted:
        zero, live = pl.lit(0.0), (mass > 0).cast(pl.Int64)
        as_truth |= {"fp": zero, "fn": mass * (~hit).fill_null(True), "true_cells": live, "other_cells": none}
        as_prediction |= {"tp": zero, "fn": zero, "true_cells": none, "other_cells": live}
    truth, prediction = (
        [value.alias(name) for name, value in side.items()] for side in (as_truth, as_prediction)
    )
    return truth, prediction


@memoized
def _class_table(tally: Tally, keys: list[str]) -> pl.DataFrame:
    if tally.sets:
        from evalframe.metrics.tag_outcomes import label_table

        return label_table(tally, keys)
    cells, weighted = tally.cells.lazy(), tally.settings.weight
    as_truth, as_prediction = _sides(weighted)
    errors = cells.filter(pl.col("truth") != pl.col("prediction"), pl.col("prediction") != NO_ANSWER)
    stacked = pl.concat(
        [cells.select_seq(*keys, *as_truth), errors.select_seq(*keys, *as_prediction)], parallel=False
    )
    table = stacked.group_by(*keys, "label").sum()
    if tally.cells.height > 200_000:
        table = table.collect(engine="streaming").lazy()
    n, (tp, fp, fn, _) = pl.col("n"), OUTCOMES
    if weighted:
        # Subtraction leaves a speck where tn is 0, and a speck over a speck would pass for a rate.
        has_tn = pl.col("true_cells").sum().over(keys) > pl.col("true_cells") + pl.col("other_cells")
        tn = ((tp + fn).sum().over(keys) - tp - fn - fp).clip(0) * has_tn
        table = table.select_seq(*keys, "label", n, (tp + fn).alias("support"), tp, fp, fn, tn=tn)
    else:
        table = table.select_seq(
            *keys, "label", n, n.alias("support"), tp, fp, fn=n - tp, tn=n.sum().over(keys) - n - fp
        )
    if tally.unpredicted:
        table = table.with_columns(
            pl.when(~is_among(tally.unpredicted)).then(name).alias(name) for name in _COUNTS
        )
    return run(table.sort(*keys, "label", nulls_last=True), tally)


def ready(table: pl.LazyFrame, positive: int | None) -> pl.LazyFrame:
    """A class table as the registry's expressions expect it."""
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
    measures = [each.on(tally) for each in measures]
    if any(each.sums == DISTANCES for each in measures):
        table = table.join(
            _distances(tally, keys), [*keys, "label"], "left", nulls_equal=True, maintain_order="left"
        ).with_columns(grade=tally.grade_of("label"))
    values = [each.of_group for each in measures]
    if tally.unpredicted or tally.settings.weight:
        defined = (OUTCOMES.support + OUTCOMES.tn + OUTCOMES.fp).sum() > 0
        values = [pl.when(defined).then(each.of_group).alias(each.name) for each in measures]
    if tally.unpredicted:
        # The majority guess needs no predictions.
        guess = (pl.col("support").max() / pl.col("support").sum()).fill_nan(None).alias("majority_accuracy")
        values = [
            guess if each.name == "majority_accuracy" else value
            for each, value in zip(measures, values, strict=True)
        ]
    groups = table.group_by(keys, maintain_order=True).agg(
        pl.col("rows" if tally.sets else "n").sum().alias("n"), *values
    )
    return run(groups.with_columns_seq(NAN_AS_NULL), tally)

"""Each class's tp, fp, fn and tn, from the confusion cells of a single-label log."""

from functools import lru_cache

import polars as pl

from evalframe.tasks.tally import NO_ANSWER, Tally, is_among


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


def class_table(tally: Tally, keys: list[str]) -> pl.DataFrame:
    """Count each class that is in a group's truth or predictions against the rest."""
    cells, weighted = tally.cells.lazy(), tally.design.is_weighted
    as_truth, as_prediction = _sides(weighted)
    errors = cells.filter(pl.col("truth") != pl.col("prediction"), pl.col("prediction") != NO_ANSWER)
    stacked = pl.concat(
        [cells.select_seq(*keys, *as_truth), errors.select_seq(*keys, *as_prediction)], parallel=False
    )
    table = stacked.group_by(*keys, "label").sum()
    if tally.cells.height > 200_000:
        table = table.collect(engine="streaming").lazy()
    n, tp, fp, fn = map(pl.col, ("n", "tp", "fp", "fn"))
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
            pl.when(~is_among(tally.unpredicted)).then(name).alias(name) for name in ("tp", "fp", "fn", "tn")
        )
    return tally.collect(table.sort(*keys, "label", nulls_last=True))

"""Counts the cells again, for each value of each explored column and for each pair of such values.

In these slice counts, `first` and `second` are the numbers of a row's two conditions. They are equal where
there is only one.
"""

from collections.abc import Iterable, Sequence
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import polars as pl

from evalframe.counts.discretizers import CODES, LONGEST_VALUE, SAMPLE_ROWS, Discretizer
from evalframe.counts.fast.numbering import SLOTS_A_ROW, Numbering
from evalframe.counts.query import Plan
from evalframe.counts.raw import MASSES, among
from evalframe.rows.engines.protocol import AnyFrame, Engine

BUCKETS = 64
"""Slice counts are many, so they keep fewer buckets than cells do."""
_PAIR = 1 << 16


def sampled(batches: Iterable[pl.DataFrame]) -> list[pl.DataFrame]:
    """Sample rows evenly from a stream of batches, in flat memory. A short stream is kept whole."""
    rng, kept, chance = np.random.default_rng(0), list[pl.DataFrame](), 1.0
    for batch in batches:
        if (rows := sum(map(len, kept)) + chance * batch.height) > 2 * SAMPLE_ROWS:
            kept = [each.filter(rng.random(each.height) < SAMPLE_ROWS / rows) for each in kept]
            chance *= SAMPLE_ROWS / rows
        if chance < 1:
            batch = batch[rng.integers(0, batch.height or 1, rng.binomial(batch.height, chance))]
        # A copy, since a slice of text keeps all of its batch alive.
        kept.append(batch.with_columns(pl.selectors.string().str.head(LONGEST_VALUE + 1) + ""))
    return kept


def keys_of(plan: Plan) -> list[str]:
    """List the keys of the slice counts, which are those of the cells without folds, repeats and periods."""
    return [key for key in plan.cell_keys if key not in plan.settings.pooled_keys]


def _in_few_buckets(plan: Plan, rows: Any) -> Any:
    return rows.with_columns(plan.ns.col("bucket") % BUCKETS) if plan.settings.buckets else rows


def count_locally(
    plan: Plan, rows: pl.DataFrame, numbering: Numbering, discretizers: Sequence[Discretizer]
) -> pl.DataFrame:
    """Count the slices of rows in memory, in an array for each pair of columns, which beats a group-by."""
    coarser = numbering.merged(_in_few_buckets(plan, numbering.legend[keys_of(plan)]))
    cells, cell = coarser.legend, coarser.numbers.astype(np.intp)
    codes = [rows[role].to_numpy() for role in plan.roles.numbered("explore")]
    sums = {column.name: column.fill_null(0).to_numpy() for column in among(rows, *MASSES)}
    found: dict[str, list[Any]] = {name: [] for name in ("cell", "first", "second", "n", *sums)}
    slots = np.empty(rows.height, np.intp)
    for one, other in combinations_with_replacement(range(len(discretizers)), 2):
        if one == other:
            widest = max(each.width for each in discretizers[one:])
            starts = (cell * discretizers[one].width + codes[one]) * widest
        np.add(starts, codes[other], out=slots)
        if cells.height * discretizers[one].width * widest <= SLOTS_A_ROW * rows.height:
            indices, sizes = slots, np.bincount(slots)
            found_slots = filled = np.flatnonzero(sizes)
        else:
            found_slots, indices, sizes = np.unique(slots, return_inverse=True, return_counts=True)
            filled = np.arange(len(found_slots))
        totals = {"n": sizes}
        for name, values in sums.items():
            totals[name] = np.zeros(len(sizes), values.dtype)
            np.add.at(totals[name], indices, values)
        own_cell, first, second = np.unravel_index(
            found_slots, (cells.height or 1, discretizers[one].width, widest)
        )
        columns = {"cell": own_cell, "first": first + one * CODES, "second": second + other * CODES}
        for name, values in (columns | {name: total[filled] for name, total in totals.items()}).items():
            found[name].append(values)
    table = pl.DataFrame({name: np.concatenate(parts) for name, parts in found.items()})
    own: pl.DataFrame = cells[table["cell"]]
    return own.hstack(table.drop("cell").cast({"first": pl.Int32, "second": pl.Int32}))


def general_query(engine: Engine, plan: Plan, rows: AnyFrame) -> AnyFrame:
    """Build the query for the slice counts on any engine. It is one scan, whatever the number of pairs."""
    roles = plan.roles.numbered("explore")
    numbers = [f"(CAST({role} AS BIGINT) + {at * CODES})" for at, role in enumerate(roles)]
    pairs = [
        engine.sql(f"{one} * {_PAIR} + {other}") for one, other in combinations_with_replacement(numbers, 2)
    ]
    exploded = engine.explode(_in_few_buckets(plan, rows), "pair", pairs)
    return exploded.group_by(*keys_of(plan), "pair").agg(*plan.masses.sums())


def unpacked(table: pl.DataFrame) -> pl.DataFrame:
    """Split the `pair` in the result of `general_query` into `first` and `second`."""
    pair = pl.col("pair").cast(pl.Int64)
    return table.with_columns(
        first=(pair // _PAIR).cast(pl.Int32), second=(pair % _PAIR).cast(pl.Int32)
    ).drop("pair")

"""The slices to search: every condition on a column of `by` or `explore`, alone and in pairs."""

from collections.abc import Iterator
from itertools import combinations_with_replacement

import polars as pl

from evalframe.counts import slice_counts
from evalframe.counts.discretizers import CODES
from evalframe.counts.raw import MASSES, add_up
from evalframe.stats.slices import conditions
from evalframe.stats.slices.conditions import Condition
from evalframe.tasks.tally import Tally

WHOLE = -1
"""The condition that every row meets."""


def slice_table(tally: Tally) -> tuple[list[Condition], pl.DataFrame]:
    """List the conditions, and count the cells that meet each `first` and `second` one. Those are equal for
    one alone.
    """
    found: list[Condition] = []
    numbers = []
    for key in tally.settings.slice_keys:
        own, places = conditions.of_slice(tally, key)
        numbers.append(places + len(found))
        found += own
    explored = tally.slice_counts
    if explored is not None:
        used, renumbered = set(explored["first"].unique()), dict[int, int]()
        for at, discretizer in enumerate(tally.raw.discretizers):
            start = at * CODES
            for condition, codes in conditions.of_discretizer(
                discretizer, {number - start for number in used}
            ):
                renumbered |= {start + code: len(found) for code in codes}
                found.append(condition)
        renumber = pl.col("first", "second").replace_strict(renumbered, return_dtype=pl.Int32)
        explored = explored.with_columns(*numbers, renumber)
    return found, pl.concat(
        _tables(tally, tally.bucketed_cells.with_columns(numbers), explored), how="diagonal"
    )


def _tables(tally: Tally, cells: pl.DataFrame, explored: pl.DataFrame | None) -> Iterator[pl.DataFrame]:
    keys = tally.settings.slice_keys
    kept = [pl.col(name) for name in ("model", "truth", "prediction", *MASSES) if name in cells.columns]
    kept += [pl.col("bucket").cast(pl.Int16) % slice_counts.BUCKETS] if tally.design.has_buckets else []
    whole = pl.lit(WHOLE, pl.Int32)
    for first, second in [(whole, whole), *combinations_with_replacement(map(pl.col, keys), 2)]:
        yield add_up(cells.select(*kept, first=first, second=second))
    if explored is not None:
        alone = explored.filter(pl.col("first") == pl.col("second"))
        for table, name in [(explored, "first"), *((alone, key) for key in keys)]:
            yield add_up(table.select(*kept, first=name, second="second"))

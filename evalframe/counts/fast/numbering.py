"""Groups rows in memory by giving each group a number, since arrays beat a hash table severalfold."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from evalframe.counts.fast.codes import Array, Codes, codes_of, narrow_type
from evalframe.utils.parallel import in_parallel
from evalframe.utils.sorting import argsort

SLOTS_A_ROW = 4
"""With more possible groups than this for each row, sorting the rows is the cheaper way to find them."""
_ANY_SLOTS = 1 << 12
_MOST_SLOTS = 1 << 62
_BLOCK_ROWS = 1 << 16
_WORTH_THREADS = 1 << 21
"""Smaller pieces are already counted side by side."""


class Numbering:
    """The groups of some rows: a `legend` with the keys of each, their `sizes`, and each row's number."""

    def __init__(self, slots: Array, legends: Sequence[pl.DataFrame]) -> None:
        """Number the slots in use. A slot is a mixed-radix number with one digit for each legend's row."""
        self._slots, self._size = slots, math.prod(map(len, legends))
        self._is_dense = self._size <= SLOTS_A_ROW * len(slots) + _ANY_SLOTS
        if self._is_dense:
            counts = np.zeros(self._size, narrow_type(len(slots)))
            for _, indices in _in_blocks(slots):
                np.add.at(counts, indices, counts.dtype.type(1))
            self._filled = np.flatnonzero(counts > 0)
            self.sizes: Array = counts.take(self._filled).astype(np.int64)
        else:
            self._filled, self.sizes = np.unique(slots, return_counts=True)
        rest, columns = self._filled, list[pl.Series]()
        for legend in reversed(legends):
            rest, digits = rest // legend.height, rest
            columns[:0] = legend[digits - rest * legend.height].get_columns()
        self.legend = pl.DataFrame(height=len(self.sizes)).hstack(columns)

    @classmethod
    def of(cls, rows: pl.DataFrame, keys: Sequence[str]) -> "Numbering":
        """Group rows by some key columns."""
        spread = in_parallel if rows.height > _WORTH_THREADS else map
        return cls._crossing([*spread(codes_of, [rows[key] for key in keys])], rows.height)

    @classmethod
    def _crossing(cls, keys: Sequence[Codes], height: int) -> "Numbering":
        if (size := math.prod(each.legend.height for each in keys)) >= _MOST_SLOTS:
            halves = (
                cls._crossing(half, height) for half in (keys[: len(keys) // 2], keys[len(keys) // 2 :])
            )
            return cls._crossing([Codes(half.numbers, half.legend) for half in halves], height)
        slots = np.zeros(height, narrow_type(size))
        for numbers, legend in keys:
            if legend.height > 1:
                slots *= legend.height
                slots += numbers
        return cls(slots, [each.legend for each in keys])

    @cached_property
    def numbers(self) -> Array:
        """For each row, the number of its group, which is an index into `legend`."""
        if (count := len(self.sizes)) == self._size:
            return self._slots
        numbers = np.arange(count, dtype=narrow_type(count))
        indices = np.empty(self._size if self._is_dense else len(self._slots), numbers.dtype)
        if self._is_dense:
            indices[self._filled] = numbers
            return looked_up(indices, self._slots)
        indices[argsort(self._slots)] = numbers.repeat(self.sizes)
        return indices

    def split_by(self, column: pl.Series) -> "Numbering":
        """Split each group by the values of one more column."""
        return self._crossing([Codes(self.numbers, self.legend), codes_of(column)], len(column))

    def merged(self, keys: pl.DataFrame) -> "Numbering":
        """Merge the groups into fewer, given a row of new keys for each of them."""
        fewer = self.of(keys, keys.columns)
        return Numbering(looked_up(fewer.numbers, self.numbers), [fewer.legend])

    def totals(self, amounts: pl.DataFrame) -> pl.DataFrame:
        """Return the legend with each group's sum of each column. Without an `n`, a row counts once."""
        sums = {"n": self.sizes}
        for column in amounts:
            sums[column.name] = self.reduced(np.add, column.fill_null(0).to_numpy(), 0)
        return self.legend.hstack(pl.DataFrame(sums))

    def reduced(self, operation: np.ufunc, values: Array, start: float) -> Array:
        """Reduce each group's values with a ufunc, such as `np.minimum` starting from infinity."""
        results = np.full(self._size if self._is_dense else len(self.sizes), start, values.dtype)
        with np.errstate(invalid="ignore"):
            for block, indices in _in_blocks(self._slots if self._is_dense else self.numbers):
                operation.at(results, indices, values[block])
        return results[self._filled] if self._is_dense else results

    def aggregate(self, rows: pl.DataFrame, sums: Sequence[pl.Expr], by: Sequence[str] = ()) -> pl.DataFrame:
        """Compute Polars aggregates for each group, or for each group and value of the columns `by`."""
        table = rows.lazy().with_columns(number=pl.Series(self.numbers)).group_by("number", *by).agg(sums)
        found = table.collect(engine="in-memory")
        return self.legend[found["number"]].hstack(found.drop("number"))


def grouped(rows: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Sum all other columns for each combination of the keys, with `n` as in `Numbering.totals`."""
    amounts, floats = rows.drop(keys), [key for key in keys if rows[key].dtype.is_float()]
    groups = Numbering.of(rows, [key for key in keys if key not in floats])
    if not floats:
        return groups.totals(amounts)
    # Scores have too many values to number.
    sums = {"n": pl.len().cast(pl.Int64)} | {name: pl.col(name).sum() for name in amounts.columns}
    return groups.aggregate(rows, [each.alias(name) for name, each in sums.items()], floats)


def looked_up(table: Array, numbers: Array) -> Array:
    """Compute `table[numbers]` for many narrow numbers."""
    found = np.empty(len(numbers), table.dtype)
    for block, indices in _in_blocks(numbers):
        table.take(indices, out=found[block], mode="clip")
    return found


def _in_blocks(numbers: Array) -> Iterator[tuple[slice, Array]]:
    """Yield numbers in blocks of NumPy's wide index type, which is cheap to make only within the cache."""
    for start in range(0, len(numbers), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        yield block, numbers[block].astype(np.intp)

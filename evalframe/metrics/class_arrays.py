"""The part of Polars' expression API that label metrics use, on NumPy arrays.

A formula is written once, and runs as a query on a class table or here on resampled counts, where planning a
query would take longer than the arithmetic.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from evalframe.counts.fast.codes import Array


def _binary(operation: Callable[[Any, Any], Any]) -> Callable[["ClassArray", Any], "ClassArray"]:
    def method(self: "ClassArray", other: Any) -> "ClassArray":
        if not isinstance(other, ClassArray):
            return ClassArray(operation(self.values, other), self.kept)
        return ClassArray(
            operation(self.values, other.values), other.kept if self.kept is None else self.kept
        )

    return method


class ClassArray:
    """A column of a class table in many draws, shaped (classes, draws). An aggregate has one row."""

    def __init__(self, values: Array, kept: Array | None = None) -> None:
        self.values, self.kept = values, kept
        """`kept` marks the classes that each draw has. None means all."""

    __add__, __sub__, __mul__ = map(_binary, (operator.add, operator.sub, operator.mul))
    __truediv__, __pow__, __gt__ = map(_binary, (operator.truediv, operator.pow, operator.gt))
    __rsub__, __rmul__ = _binary(lambda own, other: other - own), __mul__

    def __invert__(self) -> "ClassArray":
        return ClassArray(~self.values, self.kept)

    def abs(self) -> "ClassArray":
        return ClassArray(np.abs(self.values), self.kept)

    def sqrt(self) -> "ClassArray":
        return ClassArray(np.sqrt(self.values), self.kept)

    def clip(self, lower_bound: float | None = None, upper_bound: Any = None) -> "ClassArray":
        upper = upper_bound.values if isinstance(upper_bound, ClassArray) else upper_bound
        return ClassArray(np.clip(self.values, lower_bound, upper), self.kept)

    def fill_nan(self, value: float) -> "ClassArray":
        return ClassArray(np.where(np.isnan(self.values), value, self.values), self.kept)

    def filter(self, predicate: "ClassArray") -> "ClassArray":
        return ClassArray(
            self.values, predicate.values if self.kept is None else predicate.values & self.kept
        )

    def sum(self) -> "ClassArray":
        return ClassArray(self._or(0).sum(axis=0, keepdims=True))

    def mean(self) -> "ClassArray":
        return self.sum() / (len(self.values) if self.kept is None else self.kept.sum(axis=0))

    def max(self) -> "ClassArray":
        return ClassArray(self._or(-np.inf).max(axis=0, keepdims=True))

    def any(self) -> "ClassArray":
        return self.sum() > 0

    def cum_sum(self) -> "ClassArray":
        return ClassArray(self._or(0).cumsum(axis=0), self.kept)

    def map_table(
        self, function: Callable[[pl.DataFrame], pl.Series], columns: dict[str, "ClassArray"]
    ) -> "ClassArray":
        """Apply an elementwise function to a table of some columns that are shaped like this one."""
        table = pl.DataFrame({name: each.values.ravel() for name, each in columns.items()})
        return ClassArray(function(table).to_numpy().reshape(self.values.shape), self.kept)

    def diff(self) -> "ClassArray":
        """The rise from the class before, which is NaN for the first. The values must ascend."""
        before = np.fmax.accumulate(self._or(np.nan)[:-1], axis=0, dtype=float)
        return ClassArray(self.values - np.insert(before, 0, np.nan, axis=0), self.kept)

    def _or(self, neutral: float) -> Array:
        return self.values if self.kept is None else np.where(self.kept, self.values, neutral)

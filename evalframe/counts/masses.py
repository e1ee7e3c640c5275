"""Computes what each row adds to its cell: a count and, in a weighted log, a weight and its square."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from evalframe.errors import InputError, argument
from evalframe.rows.engines.protocol import AnyExpr, AnyFrame, AnyType
from evalframe.rows.numbers import number
from evalframe.schema.roles import Roles

MAX_COUNT, MAX_ROWS = 1e15, 1e18
"""The largest count of one row, and of a whole log."""
MIN_WEIGHT, MAX_WEIGHT = 1e-100, 1e100
"""Past these, squares of sums underflow or overflow. The least is of a cell, and not of a row."""


class Masses:
    """Builds the expressions for the columns in `MASSES`, from a log's optional `count` and `weight`."""

    def __init__(self, ns: Any, schema: Mapping[str, AnyType]) -> None:
        self._ns, self.has_counts = ns, "count" in schema
        self.roles = [role for role in ("count", "weight") if role in schema]

    def columns(self) -> dict[str, AnyExpr]:
        """Give each row's masses by name. A log without counts has no `n`, since each row counts once."""
        ns, masses = self._ns, {}
        if self.has_counts:
            masses["n"] = number(ns, "count").clip(0, MAX_COUNT).fill_null(1).cast(ns.Int64)
        if "weight" in self.roles:
            weight = number(ns, "weight")
            masses["weight"] = weight * masses["n"] if masses else weight
            masses["weight_sq"] = weight.clip(0, MAX_WEIGHT) * masses["weight"].clip(
                0, MAX_WEIGHT * MAX_COUNT
            )
        return masses

    def sums(self) -> list[AnyExpr]:
        """Give the aggregates that add up the masses of a group of rows."""
        ns = self._ns
        sums = [ns.col(name).sum() for name in self.columns()]
        return sums if self.has_counts else [ns.len().cast(ns.Int64).alias("n"), *sums]

    def nonzero(self, rows: AnyFrame) -> AnyFrame:
        """Drop the rows whose count is 0."""
        return rows.filter(self._ns.col("n") > 0) if self.has_counts else rows

    def out_of_range(self, role: str) -> AnyExpr:
        """Give a count or a weight as text where it is not a valid one, and null elsewhere."""
        ns = self._ns
        value = number(ns, role)
        bad = (value < 0) | (value > (MAX_COUNT if role == "count" else MAX_WEIGHT))
        if role == "count":
            bad = bad | (value.clip(0, MAX_COUNT).floor() != value)
        return ns.when(bad).then(value).cast(ns.String)

    def overflow_checks(self) -> list[AnyExpr]:
        """Give the aggregate `unwrapped_n`, a sum in floats that shows when the sum in integers wrapped."""
        return (
            [self._ns.col("n").cast(self._ns.Float64).sum().alias("unwrapped_n")] if self.has_counts else []
        )

    def check_totals(self, cells: pl.DataFrame, roles: Roles) -> None:
        """Refuse a log whose finished cells have too many rows, or too little weight to square."""
        if self.has_counts:
            check_row_count(cells["n"])
        if "weight" in self.roles and cells["weight"].is_between(0, MIN_WEIGHT, "none").any():
            raise InputError(
                f"Column {roles.name('weight')!r} holds weights under {MIN_WEIGHT:.0e}, the limit. "
                "Divide them all by the largest, and round any that are still so small to 0."
            )


def check_row_count(counts: pl.Series) -> None:
    """Refuse counts that add up to more than `MAX_ROWS`."""
    if counts.cast(pl.Float64).sum() > MAX_ROWS:
        raise InputError(f"The counts add up to more than {MAX_ROWS:.0e} rows. Check {argument('count')}.")

"""Accumulates partial tables of counts in bounded memory."""

from collections.abc import Callable

import polars as pl

from evalframe.counts.raw import add_up
from evalframe.schema.spellings import stack


class Pile:
    """Partial tables, added up whenever they have doubled, so that memory follows the result's size."""

    def __init__(self, compact: Callable[[pl.DataFrame], pl.DataFrame] = add_up) -> None:
        self._compact = compact
        self._tables: list[pl.DataFrame] = []
        self._limit = 200_000
        self.height = 0

    def add(self, table: pl.DataFrame) -> None:
        """Add one partial table."""
        self._tables.append(table)
        self.height += table.height
        if self.height > self._limit:
            self._limit = max(self._limit, 2 * self.total().height)

    def total(self) -> pl.DataFrame:
        """Add up all the tables into one."""
        if len(self._tables) > 1:
            self._tables = [self._compact(stack(self._tables))]
            self.height = self._tables[0].height
        return self._tables[0]

    def __bool__(self) -> bool:
        return bool(self._tables)

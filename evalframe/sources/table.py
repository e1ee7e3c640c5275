"""Defines `SourceTable`, which every kind of source becomes before its columns get their roles."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from evalframe.doubts import Doubt
from evalframe.schema.roles import Head, Roles
from evalframe.sources.exclusions import Exclusion
from evalframe.sources.formats.sheets import Edges

PATH = "\0path"
"""The column that says which file a row came from."""

TableKind = Literal["memory", "columnar", "text", "lazy", "remote"]


@dataclass(frozen=True)
class SourceTable:
    """An opened source: its header, its first rows, and a way to scan some of its columns lazily."""

    header: Sequence[str]
    scan: Callable[[list[int], list[str]], pl.LazyFrame]
    """Given the positions needed and the files to read, a frame whose columns are named by position."""
    sample: Head
    kind: TableKind
    layout: Hashable = None
    """Files with one layout can be scanned together; None for a file that is read alone."""
    edges: Edges | None = None
    """The first and last rows, for a table of text, which people may have laid out by hand."""
    path: str = ""
    """The file to scan, which may be a temporary copy."""
    can_seek: bool = False
    """Whether a slice of the rows can be read without those before it."""
    locate_fault: Callable[[], int | None] = lambda: None
    """Finds the first line that cannot be read, if that is possible."""
    doubts: Callable[[Roles], Iterable[Doubt]] = lambda _: ()
    exclusions: Sequence[Exclusion] = ()
    is_untyped: Callable[[int], bool] = lambda _: False
    """Whether a scanned column of a database is text only because its values have no one type."""
    ends: Callable[[list[int], int], pl.LazyFrame] | None = None
    """Stands in for `at_end` of a scan, in a table whose scan converts every row first."""


def at_end(frame: pl.LazyFrame, count: int | None) -> pl.LazyFrame:
    """Keep so many first rows, or last ones if the count is negative, or all if it is None."""
    return frame if count is None else frame.head(count) if count > 0 else frame.tail(-count)


def by_position(frame: pl.LazyFrame, positions: list[int]) -> pl.LazyFrame:
    """Select some columns, and name each by its position."""
    return frame.select(pl.nth(at).alias(str(at)) for at in positions)


def first_rows(frame: pl.LazyFrame, count: int) -> Sequence[Sequence[Any]]:
    """Read a frame's first rows as Python values."""
    return frame.head(count).collect().rows()


def of_frame(frame: pl.LazyFrame, kind: TableKind) -> SourceTable:
    """Wrap a Polars lazy frame as a `SourceTable`."""
    return SourceTable(
        frame.collect_schema().names(),
        lambda positions, _: by_position(frame, positions),
        lambda count: first_rows(frame, count),
        kind,
    )

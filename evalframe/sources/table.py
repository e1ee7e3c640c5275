"""What every kind of source becomes before its columns get their roles."""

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
    header: Sequence[str]
    scan: Callable[[list[int], list[str]], pl.LazyFrame]
    """Given the positions needed and the files to read, a frame whose columns are named by position."""
    sample: Head
    kind: TableKind
    layout: Hashable = None
    """Files with one layout can be scanned together; None for a file that is read alone."""
    edges: Edges | None = None
    """Set for tables of text, which people lay out by hand."""
    path: str = ""
    """The file to scan, which may be a temporary copy."""
    can_seek: bool = False
    """A slice of the rows can be read without those before it."""
    locate_fault: Callable[[], int | None] = lambda: None
    """The first line that cannot be read, if it can be found."""
    doubts: Callable[[Roles], Iterable[Doubt]] = lambda _: ()
    exclusions: Sequence[Exclusion] = ()
    ends: Callable[[list[int], int], pl.LazyFrame] | None = None
    """Like `at_end` of a scan, for a table whose scan converts every row first."""


def at_end(frame: pl.LazyFrame, count: int | None) -> pl.LazyFrame:
    """So many first rows, or last ones if the count is negative; all without one."""
    return frame if count is None else frame.head(count) if count > 0 else frame.tail(-count)


def by_position(frame: pl.LazyFrame, positions: list[int]) -> pl.LazyFrame:
    return frame.select(pl.nth(at).alias(str(at)) for at in positions)


def first_rows(frame: pl.LazyFrame, count: int) -> Sequence[Sequence[Any]]:
    return frame.head(count).collect().rows()


def of_frame(frame: pl.LazyFrame, kind: TableKind) -> SourceTable:
    return SourceTable(
        frame.collect_schema().names(),
        lambda positions, _: by_position(frame, positions),
        lambda count: first_rows(frame, count),
        kind,
    )

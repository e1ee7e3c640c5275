"""What every kind of source becomes before its columns get their roles."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from evalframe.reading.sheets import Edges

PATH = "\0path"
"""The column that says which file a row came from."""


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    scan: Callable[[list[int], list[str]], pl.LazyFrame]
    """Given the positions needed and the files to read, a frame whose columns are named by position."""
    sample: Callable[[], Sequence[Any]]
    layout: Hashable = None
    """Files with one layout can be scanned together; None for a file that is read alone."""
    edges: Edges | None = None
    """Set for tables of text, which people lay out by hand."""
    path: str = ""
    """The file to scan, which may be a temporary copy."""
    locate_fault: Callable[[], int | None] = lambda: None
    """The first line that cannot be read, if it can be found."""


def by_position(frame: pl.LazyFrame, positions: list[int], with_path: bool = False) -> pl.LazyFrame:
    columns = [pl.nth(at).alias(str(at)) for at in positions]
    return frame.select(*columns, PATH) if with_path else frame.select(columns)


def first_row(frame: pl.LazyFrame) -> Sequence[Any]:
    return next(iter(frame.head(1).collect().rows()), ())


def of_frame(frame: pl.LazyFrame) -> Table:
    return Table(
        frame.collect_schema().names(),
        lambda positions, _: by_position(frame, positions),
        lambda: first_row(frame),
    )

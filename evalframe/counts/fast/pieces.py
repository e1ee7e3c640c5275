"""Cutting a part into pieces, so that memory does not follow the rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from evalframe.rows.log import Part

STREAMED_ROWS = 1 << 25
"""For a query that never holds them."""
HELD_ROWS = 1 << 20
_SMALL_FILE_BYTES = 1 << 21
_LARGE_FILE_BYTES = 1 << 30


class Piece(NamedTuple):
    rows: pl.LazyFrame
    share: float
    """Of the part, roughly."""


def loaded_if_small(part: Part) -> Part:
    """Parsing a small file of text once is cheaper than looking at it first."""
    if part.kind != "text" or part.size > _SMALL_FILE_BYTES:
        return part
    rows = part.frame.collect()
    return replace(part, frame=rows.lazy(), kind="memory", rows=rows.height)


def rows_to_hold(columns: int, is_crowded: bool) -> int:
    """Fewer of a wide log. More where the cells are many, so that a piece is far longer than its counts."""
    return HELD_ROWS * (2 if is_crowded else 1) // min(columns // 16 + 1, 4)


def pieces_of(part: Part, frame: pl.LazyFrame, size: int) -> Iterator[Piece]:
    """Of about `size` rows of the part's `frame`. There is always one, if only for its types."""
    if part.rows is not None and part.rows > size:
        # Slices are read one at a time, where batches would be read far ahead.
        for start in range(0, part.rows, size):
            yield Piece(frame.slice(start, size), min(size, part.rows - start) / part.rows)
    elif part.rows is not None or (size >= STREAMED_ROWS and part.size < _LARGE_FILE_BYTES):
        yield Piece(frame, 1)
    else:
        rows, done = part.size / (2 + 4 * len(part.roles.header)), 0.0
        size = size if size < STREAMED_ROWS else HELD_ROWS
        for batch in frame.collect_batches(chunk_size=size, maintain_order=False):
            done += (share := min(batch.height / rows, (1 - done) / 4))
            yield Piece(batch.lazy(), share)
        yield Piece(frame.clear(), 1 - done)

"""Cuts a part into pieces, so that memory does not grow with the number of rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from evalframe.rows.log import Part

STREAMED_ROWS = 1 << 25
"""The rows in a piece, for a query that never holds them in memory."""
HELD_ROWS = 1 << 20
_SMALL_FILE_BYTES = 1 << 21
_LARGE_FILE_BYTES = 1 << 30


class Piece(NamedTuple):
    """Some rows of a part that are counted together."""

    rows: pl.LazyFrame
    share: float
    """Its rough share of the part, for the progress bar."""


def is_small_text(part: Part) -> bool:
    """Whether a part is so little text that parsing it once is cheaper than looking at it first."""
    return part.kind == "text" and part.size <= _SMALL_FILE_BYTES


def loaded(part: Part) -> Part:
    """Read a part into memory."""
    rows = part.frame.collect()
    return replace(part, frame=rows.lazy(), kind="memory", height=rows.height, split=None)


def rows_to_hold(columns: int, is_crowded: bool) -> int:
    """Choose the rows in a piece that is held in memory: fewer if they are wide, more if cells are many."""
    return HELD_ROWS * (2 if is_crowded else 1) // min(columns // 16 + 1, 4)


def pieces_of(part: Part, frame: pl.LazyFrame, size: int) -> Iterator[Piece]:
    """Cut a part's frame into pieces of about `size` rows. There is always one, if only for its types."""
    if part.height is not None and part.height > size:
        # Slices are read one at a time, where batches would be read far ahead.
        for start in range(0, part.height, size):
            yield Piece(frame.slice(start, size), min(size, part.height - start) / part.height)
    elif part.height is not None or (size >= STREAMED_ROWS and part.size < _LARGE_FILE_BYTES):
        yield Piece(frame, 1)
    else:
        rows, done = part.size / (2 + 4 * len(part.roles.header)), 0.0
        size = size if size < STREAMED_ROWS else HELD_ROWS
        for batch in frame.collect_batches(chunk_size=size, maintain_order=False):
            done += (share := min(batch.height / rows, (1 - done) / 4))
            yield Piece(batch.lazy(), share)
        yield Piece(frame.clear(), 1 - done)

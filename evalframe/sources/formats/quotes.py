"""Detects two stray quotes, which make one field of all the rows between them in a valid CSV file."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from mmap import ACCESS_READ, mmap
from pathlib import Path, PurePath

import polars as pl

from evalframe.doubts import Doubt
from evalframe.errors import quoted
from evalframe.schema.roles import Roles
from evalframe.sources.faults import READ_ERRORS

_ROWS_TRIED = 1000


def doubts(
    path: str,
    where: str,
    separator: str,
    scan: Callable[[], pl.LazyFrame],
    head: Sequence[Sequence[str]],
    roles: Roles,
) -> Iterator[Doubt]:
    """Yield a doubt if a row's lines would each be a whole row, with labels in the label columns."""
    with suppress(*READ_ERRORS):
        for row in _spanning(scan(), separator) if _has_quoted_line_end(path, separator) else ():
            labels = [at for at in roles.label_positions if at < len(row)]
            lines = [line.split(separator) for line in separator.join(row).splitlines() if line]
            known = {own[at] for own in (*head, row) for at in labels if at < len(own)}
            if len(lines) > 1 and all(len(line) == len(row) for line in lines):
                cells = [line[at] for line in lines for at in labels]
                if sum(cell in known for cell in cells) > len(cells) * 0.75:
                    yield Doubt(
                        "stray_quotes",
                        (PurePath(where).name,),
                        f"In {where}, a stray quote joins {len(lines):,} rows into one, from "
                        f'{quoted(lines[0])} on. Put such a field in quotes, and double the " inside it.',
                    )
                    return


def _has_quoted_line_end(path: str, separator: str) -> bool:
    """Whether a quoted field holds a line break. This is far quicker than reading the fields."""
    with Path(path).open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as text:
        if text.find(b'"') < 0:
            return False
    scan = partial(pl.scan_csv, path, separator=separator, has_header=False, infer_schema=False, glob=False)
    rows, lines = (scan(quote_char=mark).select(pl.len()).collect().item() for mark in ('"', None))
    return bool(rows < lines)


def _spanning(frame: pl.LazyFrame, separator: str) -> list[tuple[str, ...]]:
    """List the rows with a field that has a row's worth of separators for each of its lines."""
    width = len(frame.collect_schema())
    breaks = pl.all().str.count_matches(r"[\r\n]+")
    fits = (breaks > 0) & (pl.all().str.count_matches(separator, literal=True) == breaks * (width - 1))
    return frame.filter(pl.any_horizontal(fits)).head(_ROWS_TRIED).fill_null("").collect().rows()

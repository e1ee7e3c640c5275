"""Reads any of a source's columns, whether or not they have a role, for the checks on its rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import polars as pl

from evalframe.rows.engines.protocol import AnyFrame, Engine
from evalframe.rows.nested import with_paths
from evalframe.rows.rows import Query
from evalframe.schema.spellings import stack
from evalframe.sources.paths import LogFile

if TYPE_CHECKING:
    from evalframe.rows.log import Part


def name_at(position: int) -> str:
    """Return the name that a probe gives the column at a position."""
    return f"c{position}"


class Probe:
    """Reads any columns of one source, chosen by their position in `roles.header`, as integers or text."""

    def __init__(self, parts: Sequence["Part"]) -> None:
        self._parts, self.roles, self.sample = parts, parts[0].roles, parts[0].sample
        others = (name for part in parts[1:] for name in part.roles.unused.values())
        if more := [name for name in dict.fromkeys(others) if name not in self.roles.header]:
            self.roles = replace(self.roles, header=(*self.roles.header, *more))
        self.files = [file for part in parts for file in part.files]

    def results(self, positions: Sequence[int], query: Query) -> Iterator[pl.DataFrame]:
        """Yield the query's result on each part of the source in turn."""
        for part in self._parts:
            yield from part.attempted(lambda part: [self._read(part, positions, query)])

    def first_rows(self, positions: Sequence[int], count: int, query: Query | None = None) -> pl.DataFrame:
        """Read the first rows of the source, or the first of those that a query keeps."""
        if query:
            return _first(self.results(positions, lambda ns, rows: query(ns, rows).head(count)), count)
        return _first((rows for part in self._parts for rows in self._ends(part, positions, count)), count)

    def last_row(self, positions: Sequence[int]) -> pl.DataFrame | None:
        """Read the source's last row, or give None on an engine whose rows have no order."""
        last = self._parts[-1]
        return stack([*self._ends(last, positions, -1)]).tail(1) if last.engine.is_local else None

    def first_rows_of(self, file: LogFile, positions: Sequence[int], count: int) -> pl.DataFrame:
        """Read the first rows of one of the source's files."""
        part = next(part for part in self._parts if any(each is file for each in part.files))
        return self._read(part, positions, count=count, file=file)

    def _ends(self, part: "Part", positions: Sequence[int], count: int) -> Iterator[pl.DataFrame]:
        return part.attempted(lambda part: [self._read(part, positions, count=count)])

    def _read(
        self, part: "Part", positions: Sequence[int], query: Query | None = None, **narrowed: Any
    ) -> pl.DataFrame:
        """Read the columns from one part, which may have them at other positions, or lack them."""
        own, role_at = part.roles, {at: role for role, at in self.roles.positions.items()}
        unused = {name: at for at, name in own.unused.items()}
        found = {
            name_at(at): own.positions.get(role_at[at])
            if at in role_at
            else unused.get(self.roles.header[at])
            for at in positions
        }
        paths = {name: own.paths.get(at, (at, ())) for name, at in found.items() if at is not None}
        frame = part.columns(sorted({at for at, _ in paths.values()}) or own.read[:1], **narrowed)
        frame = _comparable(part.engine, with_paths(part.engine, frame, paths), [*found])
        return part.engine.collect(query(part.engine.ns, frame) if query else frame)


def _comparable(engine: Engine, frame: AnyFrame, names: list[str]) -> AnyFrame:
    """Select columns as integers or text. One with no text is hashed, and one that is absent is null."""
    ns, schema = engine.ns, frame.collect_schema()
    hashes, texts = {}, {}
    for name in names:
        if (dtype := schema.get(name)) is None:
            texts[name] = ns.lit(None, ns.String)
        elif dtype.is_nested() or dtype in (ns.Binary, ns.Duration) or isinstance(dtype, pl.BaseExtension):
            hashes[name], texts[name] = engine.hash([engine.column(name)]), ns.col(name).cast(ns.String)
        elif not dtype.is_integer():
            texts[name] = engine.as_text(ns.col(name), dtype)
    frame = engine.with_native(frame, hashes)
    return (frame.with_columns(**texts) if texts else frame).select(names)


def _first(tables: Iterator[pl.DataFrame], count: int) -> pl.DataFrame:
    """Concatenate tables up to so many rows. Later tables are not made once there are enough."""
    kept = []
    for table in tables:
        kept.append(table)
        if sum(map(len, kept)) >= count:
            break
    return stack(kept).head(count)

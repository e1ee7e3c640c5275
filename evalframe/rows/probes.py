"""A look at any of a source's columns, whether or not they have a role, on any engine."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import polars as pl

from evalframe.rows.nested import follow
from evalframe.schema.roles import Head, Roles
from evalframe.schema.spellings import as_text, stack
from evalframe.sources.paths import LogFile

if TYPE_CHECKING:
    from evalframe.rows.log import Part

Query = Callable[[Any, Any], Any]
"""From Polars or narwhals, and a lazy frame of it, a frame that is small enough to collect."""


def name_at(position: int) -> str:
    """What a probe calls a column."""
    return f"c{position}"


class Probe(ABC):
    """Its columns are chosen by their position in `roles.header`, and hold integers or text."""

    roles: Roles
    sample: Head
    files: Sequence[LogFile] = ()

    @abstractmethod
    def results(self, positions: Sequence[int], query: Query) -> Iterator[pl.DataFrame]:
        """The query's result on each part of the source in turn."""

    def first_rows(self, positions: Sequence[int], count: int, query: Query | None = None) -> pl.DataFrame:
        """Of the source, or of what a query keeps of it."""
        return _first(
            self.results(positions, lambda ns, rows: (query(ns, rows) if query else rows).head(count)), count
        )

    def last_row(self, positions: Sequence[int]) -> pl.DataFrame | None:
        """None where rows have no order."""
        return None

    def first_rows_of(self, file: LogFile, positions: Sequence[int], count: int) -> pl.DataFrame:
        raise NotImplementedError


class LocalProbe(Probe):
    def __init__(self, parts: Sequence["Part"]) -> None:
        self._parts, self.roles, self.sample = parts, parts[0].roles, parts[0].sample
        others = (name for part in parts[1:] for name in part.roles.unused.values())
        if more := [name for name in dict.fromkeys(others) if name not in self.roles.header]:
            self.roles = replace(self.roles, header=(*self.roles.header, *more))
        self.files = [file for part in parts for file in part.files]

    def results(self, positions: Sequence[int], query: Query) -> Iterator[pl.DataFrame]:
        for part in self._parts:
            yield from part.attempted(lambda part: [query(pl, self._columns(part, positions)).collect()])

    def first_rows(self, positions: Sequence[int], count: int, query: Query | None = None) -> pl.DataFrame:
        if query:
            return super().first_rows(positions, count, query)
        read = partial(self._ends, positions=positions, count=count)
        return _first((rows for part in self._parts for rows in part.attempted(read)), count)

    def last_row(self, positions: Sequence[int]) -> pl.DataFrame:
        return stack([*self._parts[-1].attempted(partial(self._ends, positions=positions, count=-1))]).tail(1)

    def first_rows_of(self, file: LogFile, positions: Sequence[int], count: int) -> pl.DataFrame:
        part = next(part for part in self._parts if any(each is file for each in part.files))
        return self._columns(part, positions, count=count, file=file).collect()

    def _ends(self, part: "Part", positions: Sequence[int], count: int) -> list[pl.DataFrame]:
        return [self._columns(part, positions, count=count).collect()]

    def _columns(self, part: "Part", positions: Sequence[int], **narrowed: Any) -> pl.LazyFrame:
        """Another part may have them elsewhere, or lack them."""
        own, role_at = part.roles, {at: role for role, at in self.roles.positions.items()}
        unused = {name: at for at, name in own.unused.items()}
        places = {
            at: own.positions.get(role_at[at]) if at in role_at else unused.get(self.roles.header[at])
            for at in positions
        }
        sources = {at: own.paths.get(place, (place, ())) for at, place in places.items() if place is not None}
        frame = part.columns(sorted({base for base, _ in sources.values()}) or own.read[:1], **narrowed)
        schema = frame.collect_schema()
        frame = frame.with_columns(
            follow(pl.col(str(base)), schema[str(base)], steps).alias(name_at(at))
            for at, (base, steps) in sources.items()
        )
        schema = frame.collect_schema()
        return frame.with_columns(
            (_comparable(name, schema[name]) if name in schema else pl.lit(None, pl.String)).alias(name)
            for name in map(name_at, places)
        ).select(map(name_at, places))


def _comparable(name: str, dtype: pl.DataType) -> pl.Expr:
    if dtype.is_integer():
        return pl.col(name)
    is_opaque = dtype.is_nested() or isinstance(dtype, pl.Binary | pl.Duration | pl.BaseExtension)
    return pl.col(name).hash().cast(pl.String) if is_opaque else as_text(name, dtype)


def _first(tables: Iterator[pl.DataFrame], count: int) -> pl.DataFrame:
    """Later tables are not made once there are enough rows."""
    kept = []
    for table in tables:
        kept.append(table)
        if sum(map(len, kept)) >= count:
            break
    return stack(kept).head(count)

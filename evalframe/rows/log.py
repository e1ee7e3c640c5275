"""What any source becomes: lazy frames whose columns carry the internal names of their roles."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Protocol, Self, TypeVar

import polars as pl

from evalframe.doubts import Doubt
from evalframe.errors import EvalframeError, InputError, suggested
from evalframe.rows.probes import Probe, Query
from evalframe.schema.roles import FLAG_STEMS, Head, Roles
from evalframe.schema.spellings import stack
from evalframe.sources.exclusions import Exclusion
from evalframe.sources.faults import READ_ERRORS
from evalframe.sources.paths import LogFile
from evalframe.sources.table import TableKind

T = TypeVar("T")


class ColumnReader(Protocol):
    def __call__(
        self, positions: list[int], count: int | None = None, file: LogFile | None = None
    ) -> pl.LazyFrame:
        """Any of a source's own columns, named by position: of one file if given, and cut by `at_end`."""


@dataclass(frozen=True)
class Part:
    """Rows that one scan reads."""

    where: str
    frame: pl.LazyFrame
    roles: Roles
    kind: TableKind
    size: float
    """Its share of the work, in the unit of the log's `size`."""
    explain: Callable[[BaseException], InputError]
    sample: Head
    columns: ColumnReader
    rows: int | None = None
    """Known when a slice of the rows can be read without those before it."""
    split: Callable[[], list["Part"]] | None = None
    """Smaller parts with the same rows, to find the file at fault or one with other columns."""
    untyped: frozenset[str] = frozenset()
    """Roles that are text only because their source has no types."""
    unjoined: pl.LazyFrame | None = None
    """The frame before `truth_from` was joined to it."""
    files: Sequence[LogFile] = ()
    doubts: Sequence[Doubt] = ()
    exclusions: Callable[[], Iterable[Exclusion]] = tuple
    """Known only once the rows have been read."""

    @property
    def is_empty(self) -> bool:
        return self.frame.head(1).collect().is_empty()

    def changed(self, change: Callable[["Part"], "Part"]) -> "Part":
        """The change applies to the parts that it splits into as well."""
        split = self.split
        return replace(change(self), split=split and (lambda: [each.changed(change) for each in split()]))

    def attempted(self, read: Callable[["Part"], Iterable[T]]) -> Iterator[T]:
        """What `read` gives or, if that fails, what it gives for the smaller parts."""
        try:
            # Nothing may be passed on from a part that could still be read again.
            yield from list(read(self)) if self.split else read(self)
        except EvalframeError:
            raise
        except READ_ERRORS as error:
            if not self.split:
                raise self.explain(error) from error
            for smaller in self.split():
                yield from smaller.attempted(read)


@dataclass(frozen=True, kw_only=True)
class AnyLog(ABC):
    """A log on any engine."""

    sources: list[str] = field(default_factory=list)
    truth_sources: list[str] = field(default_factory=list)
    truth_ids: int = 0
    models: tuple[str, ...] = ()
    """Set when each model has a source of its own."""
    probes: Sequence[Probe] = ()
    """One for each source."""
    doubts: Sequence[Doubt] = ()
    """Those that opening it raised."""
    skipped: Sequence[Exclusion] = ()
    """What was set aside when it was opened."""
    roles: Roles

    def exclusions(self) -> list[Exclusion]:
        """All that was set aside, once the rows have been read."""
        return list(self.skipped)

    @abstractmethod
    def collect(self, query: Query) -> pl.DataFrame:
        """The query's results on each part of the log, one after another."""

    @abstractmethod
    def mapped(self, change: Query) -> Self:
        """With each frame changed."""

    @abstractmethod
    def without_cluster(self) -> Self: ...


@dataclass(frozen=True)
class RemoteLog(AnyLog):
    frame: Any
    """A narwhals frame of Spark or DuckDB."""
    untyped: frozenset[str] = frozenset()

    def collect(self, query: Query) -> pl.DataFrame:
        table: pl.DataFrame = self.mapped(query).frame.collect(backend="polars").to_native()
        return table

    def mapped(self, change: Query) -> Self:
        import narwhals

        return replace(self, frame=change(narwhals, self.frame))

    def without_cluster(self) -> Self:
        return replace(self, frame=self.frame.drop("cluster"), roles=self.roles.without_cluster())


@dataclass(frozen=True)
class Log(AnyLog):
    parts: list[Part]

    def exclusions(self) -> list[Exclusion]:
        return [*self.skipped, *(each for part in self.parts for each in part.exclusions())]

    def collect(self, query: Query) -> pl.DataFrame:
        return stack([*self.attempted(lambda part: [query(pl, part.frame).collect()])])

    def mapped(self, change: Query) -> Self:
        return self.changed(lambda part: replace(part, frame=change(pl, part.frame)))

    def without_cluster(self) -> Self:
        return self.changed(
            lambda part: replace(
                part, frame=part.frame.drop("cluster", strict=False), roles=part.roles.without_cluster()
            )
        )

    @property
    def size(self) -> float:
        return sum(part.size for part in self.parts)

    def changed(self, change: Callable[[Part], Part]) -> Self:
        parts = [part.changed(change) for part in self.parts]
        return replace(self, parts=parts, roles=parts[0].roles)

    def attempted(self, read: Callable[[Part], Iterable[T]]) -> Iterator[T]:
        """`Part.attempted` for each. Only a part that is read, once split, shows how it holds its labels."""
        done: list[Part] = []

        def checked(part: Part) -> Iterator[T]:
            if done and part.roles.tagged != done[-1].roles.tagged:
                if part.is_empty:
                    return
                check_same_shapes([(each.where, each.roles) for each in (*done, part) if not each.is_empty])
            yield from read(part)
            done.append(part)

        for part in self.parts:
            yield from part.attempted(checked)


def check_same_roles(sources: Sequence[tuple[str, Roles]]) -> None:
    """All need the same roles, but for a cluster: one that was only found may be absent from some."""
    first_where, first = sources[0]
    for where, roles in sources[1:]:
        ours, theirs = ({*each.positions, *each.borrowed} - {"cluster"} for each in (first, roles))
        for role in sorted(ours ^ theirs):
            has, lacks = (first_where, where) if role in ours else (where, first_where)
            role = role.partition("_")[0]
            if role not in FLAG_STEMS.values():
                raise InputError(
                    f"{has} has a {role} column and {lacks} has none. Add it there, or ignore it everywhere "
                    f"with {suggested(role, None)}."
                )


def check_same_shapes(sources: Sequence[tuple[str, Roles]]) -> None:
    """One reading of the labels serves the whole log."""

    def holding(where: str, roles: Roles, role: str) -> str:
        flags = roles.tagged.get(role)
        shape = "one label" if flags is None else "a vector of flags" if flags else "a list of tags"
        return f"{where} has {shape} in each row of {roles.name(role)!r}."

    for one, other in pairwise(sources):
        for role, _ in sorted(one[1].tagged.items() ^ other[1].tagged.items()):
            raise InputError(
                f"{holding(*one, role)} {holding(*other, role)} Write them all alike, such as in lists of "
                "tags, or evaluate them apart."
            )

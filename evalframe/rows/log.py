"""Defines an open `Log`, and the parts in which its `Rows` are read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Protocol, Self, TypeVar

import polars as pl

from evalframe.doubts import Doubt
from evalframe.errors import EvalframeError, InputError, suggested
from evalframe.options import Request
from evalframe.rows.engines.protocol import AnyFrame, Engine
from evalframe.rows.probes import Probe
from evalframe.rows.rows import Query, Rows
from evalframe.schema.roles import FLAG_STEMS, Head, Roles
from evalframe.schema.spellings import stack
from evalframe.sources.exclusions import Exclusion
from evalframe.sources.faults import READ_ERRORS
from evalframe.sources.paths import LogFile
from evalframe.sources.table import TableKind

T = TypeVar("T")


class ColumnReader(Protocol):
    """A function that reads any of a source's own columns, whether or not they have a role."""

    def __call__(
        self, positions: list[int], count: int | None = None, file: LogFile | None = None
    ) -> AnyFrame:
        """Select columns by position, from one file if it is given, and cut them as `at_end` does."""


@dataclass(frozen=True, kw_only=True)
class Part(Rows):
    """The `Rows` that one scan reads, with what is needed to read them in pieces and to explain a failure."""

    where: str
    kind: TableKind
    size: float
    """Its share of the work: the bytes of its files, or 1 for a table."""
    explain: Callable[[BaseException], InputError]
    sample: Head
    columns: ColumnReader
    height: int | None = None
    """The number of rows, if a slice of them can be read without those before it."""
    split: Callable[[], list["Part"]] | None = None
    """Makes smaller parts with the same rows, to find the file at fault or one with other columns."""
    unjoined: AnyFrame | None = None
    """The frame before `truth_from` was joined to it."""
    files: Sequence[LogFile] = ()
    doubts: Sequence[Doubt] = ()
    exclusions: Callable[[], Iterable[Exclusion]] = tuple
    """Counts the rows that were left out, which is possible only once the part has been read."""

    def with_constant(self, role: str, name: str, value: str | None) -> "Part":
        """Add a role that the source lacks, with one value in every row. `name` is what messages call it."""
        ns = self.engine.ns
        frame = self.frame.with_columns(ns.lit(value, ns.String).alias(role))
        return replace(self, frame=frame, roles=self.roles.with_column(role, name))

    def without_cluster(self) -> "Part":
        """Drop the cluster, and the buckets if there are any yet."""
        frame = self.frame.drop("cluster", "bucket", strict=False)
        return replace(self, frame=frame, roles=self.roles.without_cluster())

    def changed(self, change: Callable[["Part"], "Part"]) -> "Part":
        """Apply a change to this part, and to any parts that it is later split into."""
        split = self.split
        return replace(change(self), split=split and (lambda: [each.changed(change) for each in split()]))

    def attempted(self, read: Callable[["Part"], Iterable[T]]) -> Iterator[T]:
        """Yield what `read` gives for this part or, if that fails, for the smaller parts of its split."""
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


@dataclass(frozen=True)
class Log:
    """An open log: its rows, as parts that one engine holds, and what is known about their sources."""

    parts: list[Part]
    request: Request
    """What to count it by: the caller's request, with any arguments that the source implies."""
    sources: list[str] = field(default_factory=list)
    truth_sources: list[str] = field(default_factory=list)
    truth_ids: int = 0
    """The number of ids that `truth_from` lists."""
    models: tuple[str, ...] = ()
    """The models' names, when each has a source of its own."""
    probes: Sequence[Probe] = ()
    """A way to read any column, for each source."""
    doubts: Sequence[Doubt] = ()
    """The doubts that opening the log raised."""
    skipped: Sequence[Exclusion] = ()
    """What was set aside when the log was opened."""
    reopen: "Callable[[Request], AbstractContextManager[Log]] | None" = None
    """Opens the same data for another request, if the log is the whole of it."""

    @property
    def engine(self) -> Engine:
        """The engine that holds the rows."""
        return self.parts[0].engine

    @property
    def roles(self) -> Roles:
        """The roles of the first part. All parts have the same ones, though maybe in other columns."""
        return self.parts[0].roles

    def exclusions(self) -> list[Exclusion]:
        """List all that was set aside, once the rows have been read."""
        return [*self.skipped, *(each for part in self.parts for each in part.exclusions())]

    def collect(self, query: Query) -> pl.DataFrame:
        """Run a query on each part, and concatenate the results."""
        return stack([*self.attempted(lambda part: [part.collect(query)])])

    def mapped(self, change: Query) -> Self:
        """Change each part's frame with a query."""
        return self.changed(lambda part: replace(part, frame=change(part.engine.ns, part.frame)))

    @property
    def size(self) -> float:
        """The work of reading the whole log, in the unit of `Part.size`."""
        return sum(part.size for part in self.parts)

    def changed(self, change: Callable[[Part], Part]) -> Self:
        """Apply a change to every part."""
        return replace(self, parts=[part.changed(change) for part in self.parts])

    def attempted(self, read: Callable[[Part], Iterable[T]]) -> Iterator[T]:
        """Run `Part.attempted` on each part, and check that all hold their labels in the same shape.

        The check waits until now because only a part that is read, once split, shows its shape.
        """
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
    """Refuse sources that differ in their roles. A cluster that was only found may be absent from some."""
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
    """Refuse sources that differ in whether a role holds one label, a list of tags or flags."""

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

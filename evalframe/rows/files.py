"""Groups many files into few scans, each of which becomes a `Part` of the log."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice
from pathlib import PurePath
from typing import Any

import polars as pl

from evalframe.doubts import Doubt
from evalframe.errors import InputError
from evalframe.options import Request
from evalframe.rows.engines.polars import POLARS
from evalframe.rows.log import Part, check_same_roles
from evalframe.rows.normalize import normalize
from evalframe.rows.tags import TELLING_ROWS
from evalframe.schema.names import loose
from evalframe.schema.roles import Assign, Head, Roles
from evalframe.sources.faults import reading, unreadable
from evalframe.sources.formats.opener import Opener
from evalframe.sources.formats.sheets import Filler
from evalframe.sources.paths import LogFile
from evalframe.sources.table import PATH, SourceTable, at_end

_PART_BYTES = 32 << 20
"""Small files are scanned together, up to this size."""
_PART_FILES = 2000


class FileParts:
    """Makes the parts of a log from its files, and checks that all of them have the same roles."""

    def __init__(self, opener: Opener, request: Request, assign: Assign) -> None:
        self._opener, self._request, self._assign = opener, request, assign
        self._roles: dict[tuple[str, ...], Roles] = {}
        self._first: tuple[str, Roles] | None = None

    def hopeful(self, files: Sequence[LogFile]) -> list[Part]:
        """Group files into parts, taking Parquet files to match the first of their batch.

        Polars refuses those that do not, and the part is then split.
        """
        parts = []
        for batch in _batches(files):
            is_parquet = batch[0].format == "parquet" and not batch[0].is_packed
            if is_parquet and (table := self._opener.open(batch[0])).can_seek and table.path == batch[0].path:
                part = self._part(batch, [table], [file.path for file in batch])
                # A few rows cannot show whether the lists of the other files are tags or flags.
                is_unsure = part.roles.tagged and len(table.sample(TELLING_ROWS)) < TELLING_ROWS
                parts += self._checked(batch) if is_unsure else [part]
            else:
                parts += self._checked(batch)
        return parts

    def _checked(self, files: list[LogFile]) -> list[Part]:
        layouts: dict[object, list[tuple[LogFile, SourceTable]]] = {}
        for file in files:
            table = self._opener.open(file)
            layouts.setdefault(table.layout or file.path, []).append((file, table))
        return [self._opened(members) for members in layouts.values()]

    def _opened(self, members: list[tuple[LogFile, SourceTable]]) -> Part:
        tables = [table for _, table in members]
        return self._part([file for file, _ in members], tables, [table.path for table in tables])

    def _part(self, files: list[LogFile], tables: list[SourceTable], scanned: list[str]) -> Part:
        table, where, width = tables[0], files[0].path, len(tables[0].header)
        own = set(map(loose, table.header))
        fields = [name for name in files[0].fields if loose(name) not in own]

        def sample(count: int) -> list[list[Any]]:
            with reading(where):
                rows = table.sample(count) or [()]
            return [[*[*row, *[None] * width][:width], *map(files[0].fields.get, fields)] for row in rows]

        def first_rows(count: int) -> list[Any]:
            return list(islice((row for each in tables for row in each.sample(count)), count))

        def scan(positions: list[int], own: slice = slice(None)) -> pl.LazyFrame:
            values = {
                str(at): [file.fields[fields[at - width]] for file in files[own]]
                for at in positions
                if at >= width
            }
            return _with_fields(
                table.scan([at for at in positions if at < width] or [0], scanned[own]), values, scanned[own]
            )

        def columns(
            positions: list[int], count: int | None = None, file: LogFile | None = None
        ) -> pl.LazyFrame:
            own = slice(at := files.index(file), at + 1) if file else slice(None)
            return at_end(scan(positions, own).select(map(str, positions)), count)

        roles = self._roles_of((*table.header, *fields), files[0], sample)
        _refuse_shadowed(files[0], own)
        doubts, skipped = [*_of_delta(files[0])], [each for member in tables for each in member.exclusions]
        for file, member in zip(files, tables, strict=False):
            doubts += member.doubts(roles)
            if member.edges:
                doubts += member.edges.doubts(roles, self._request, file.path)
                skipped.append(member.edges.titles)
        with reading(where):
            frame = scan(roles.read)
            height = frame.select(pl.len()).collect().item() if len(files) == 1 and table.can_seek else None
            filler = Filler(frame, width, roles, table.edges) if table.edges else None
            frame, roles = normalize(
                POLARS, filler.removed() if filler else frame, roles, replace(table, sample=first_rows)
            )

        def split() -> list[Part]:
            if len(tables) < len(files):
                return self._checked(files)
            members = list(zip(files, tables, strict=True))
            half = len(files) // 2
            return [self._opened(members[:half]), self._opened(members[half:])]

        return Part(
            engine=POLARS,
            frame=frame,
            roles=roles,
            where=where,
            kind=table.kind,
            size=sum(file.size for file in files),
            explain=lambda error: unreadable(where, error, table.locate_fault()),
            sample=sample,
            columns=columns,
            files=files,
            doubts=doubts,
            exclusions=lambda: [*skipped, *(filler.exclusions() if filler else ())],
            height=height,
            split=split if len(files) > 1 else None,
            untyped=frozenset(
                role for role in roles.positions if table.kind == "text" or roles.source(role)[0] >= width
            ),
        )

    def _roles_of(self, header: tuple[str, ...], file: LogFile, sample: Head) -> Roles:
        if header not in self._roles:
            self._roles[header] = self._assign(header, file.path, sample)
        self._first = self._first or (file.path, self._roles[header])
        check_same_roles([self._first, (file.path, self._roles[header])])
        return self._roles[header]


def _of_delta(file: LogFile) -> Iterator[Doubt]:
    if file.delta_table:
        yield Doubt(
            "delta_files",
            (PurePath(file.delta_table).name,),
            f"{file.path} is a file of the Delta table {file.delta_table}, whose files keep its deleted and "
            "replaced rows. Name the table's folder to read it as it is now.",
        )


def _refuse_shadowed(file: LogFile, columns: set[str]) -> None:
    """Refuse a `{field}` that has a column's name, since they may disagree. Hive's folders cannot."""
    for name in file.fields:
        if loose(name) in columns and f"{name}=" not in file.path:
            raise InputError(
                f"{file.path} has a column {name!r}, and its path has a field of that name. Write * for "
                f"{{{name}}} to use the column, or rename the field and pass its new name to use the path."
            )


def _batches(files: Sequence[LogFile]) -> Iterator[list[LogFile]]:
    for _, alike in groupby(files, key=lambda file: (file.format, file.is_packed, tuple(file.fields))):
        batch: list[LogFile] = []
        size = 0
        for file in alike:
            size += file.size
            if batch and (size > _PART_BYTES or len(batch) == _PART_FILES):
                yield batch
                batch, size = [], file.size
            batch.append(file)
        yield batch


def _with_fields(
    frame: pl.LazyFrame, values: dict[str, list[str | None]], scanned: list[str]
) -> pl.LazyFrame:
    if all(len(set(column)) == 1 for column in values.values()):
        return frame.with_columns(pl.lit(column[0], pl.String).alias(at) for at, column in values.items())
    lookup = pl.LazyFrame({PATH: scanned, **values}, schema=dict.fromkeys([PATH, *values], pl.String))
    return frame.join(lookup, on=PATH, how="left", maintain_order="left")

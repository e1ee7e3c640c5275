"""Any source as a `Log`: lazy frames whose columns carry the internal names of their roles."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, Literal

import polars as pl

from evalframe.errors import InputError, argument
from evalframe.reading import numbers, paths
from evalframe.reading.formats import Opener, reading, unreadable
from evalframe.reading.frames import open_frame
from evalframe.reading.paths import LogFile
from evalframe.reading.request import Request
from evalframe.reading.roles import Roles, assign, loose
from evalframe.reading.sheets import without_furniture
from evalframe.reading.table import PATH, Table

_PART_BYTES = 32 << 20
"""Small files are scanned together, up to this size."""
_PART_FILES = 2000


@dataclass(frozen=True)
class Part:
    """Rows that one scan reads."""

    frame: pl.LazyFrame
    roles: Roles
    kind: Literal["memory", "columnar", "text", "lazy"]
    size: float
    """Its share of the work, in the unit of the log's `size`."""
    explain: Callable[[BaseException], InputError]
    rows: int | None = None
    """Known when a slice of the rows can be read without those before it."""
    split: Callable[[], list["Part"]] | None = None
    """Smaller parts with the same rows, to find the file at fault or one with other columns."""
    untyped: frozenset[str] = frozenset()
    """Roles that are text only because their source has no types."""


@dataclass(frozen=True)
class Log:
    parts: list[Part]
    sources: list[str] = field(default_factory=list)

    @property
    def size(self) -> float:
        return sum(part.size for part in self.parts)


@contextmanager
def open_log(data: Any, request: Request) -> Iterator[Log]:
    items = data if isinstance(data, list | tuple) else [data]
    if not items or not all(isinstance(item, str | os.PathLike | LogFile) for item in items):
        with reading("the data"):
            part = _part_in_memory(data, request)
        yield Log([part])
        return
    files = items if isinstance(items[0], LogFile) else paths.expand(items)
    with closing(Opener(request)) as opener:
        yield Log(_FileParts(opener, request).hopeful(list(files)), [file.path for file in files])


def _part_in_memory(data: Any, request: Request) -> Part:
    table = open_frame(data)
    roles = assign(table.header, request, "The data", table.sample)
    frame = table.scan(sorted(set(roles.positions.values())), [])
    rows = None
    if not isinstance(data, pl.LazyFrame):
        rows = data.height if isinstance(data, pl.DataFrame) else frame.select(pl.len()).collect().item()
    frame = _in_roles(frame, roles, table)
    kind: Any = "memory"
    if rows is None:
        kind = "columnar" if "Parquet SCAN" in data.explain(optimized=False) else "lazy"
    return Part(frame, roles, kind, 1, lambda error: unreadable("the data", error), rows)


class _FileParts:
    """Groups files into scans."""

    def __init__(self, opener: Opener, request: Request) -> None:
        self._opener, self._request = opener, request
        self._roles: dict[tuple[str, ...], Roles] = {}
        self._first: tuple[str, Roles] | None = None

    def hopeful(self, files: list[LogFile]) -> list[Part]:
        """Parquet files are taken to match the first of their batch: Polars refuses those that don't."""
        parts = []
        for batch in _batches(files):
            if batch[0].format == "parquet" and not batch[0].gzipped:
                parts.append(self._part(batch, [self._opener.open(batch[0])], [file.path for file in batch]))
            else:
                parts += self._checked(batch)
        return parts

    def _checked(self, files: list[LogFile]) -> list[Part]:
        layouts: dict[object, list[tuple[LogFile, Table]]] = {}
        for file in files:
            table = self._opener.open(file)
            layouts.setdefault(table.layout or file.path, []).append((file, table))
        return [self._opened(members) for members in layouts.values()]

    def _opened(self, members: list[tuple[LogFile, Table]]) -> Part:
        tables = [table for _, table in members]
        return self._part([file for file, _ in members], tables, [table.path for table in tables])

    def _part(self, files: list[LogFile], tables: list[Table], scanned: list[str]) -> Part:
        table, where = tables[0], files[0].path
        own = set(map(loose, table.header))
        fields = [name for name in files[0].fields if loose(name) not in own]
        roles = self._assign((*table.header, *fields), table, files[0], fields)
        for file, member in zip(files, tables, strict=False):
            if member.edges:
                member.edges.check(roles, self._request, file.path)

        width, used = len(table.header), sorted(set(roles.positions.values()))
        with reading(where):
            frame = table.scan([at for at in used if at < width], scanned)
            rows = None
            if len(files) == 1 and files[0].format == "parquet":
                rows = frame.select(pl.len()).collect().item()
            if table.edges:
                frame = without_furniture(frame, [str(at) for at in range(width)], roles)
            values = {
                str(at): [file.fields[fields[at - width]] for file in files] for at in used if at >= width
            }
            frame = _in_roles(_with_fields(frame, values, scanned), roles, table)

        def split() -> list[Part]:
            if len(tables) < len(files):
                return self._checked(files)
            members = list(zip(files, tables, strict=True))
            half = len(files) // 2
            return [self._opened(members[:half]), self._opened(members[half:])]

        kind: Any = "columnar" if files[0].format in ("parquet", "arrow") else "text"
        return Part(
            frame,
            roles,
            kind,
            size=sum(file.size for file in files),
            explain=lambda error: unreadable(where, error, table.locate_fault()),
            rows=rows,
            split=split if len(files) > 1 else None,
            untyped=frozenset(role for role, at in roles.positions.items() if kind == "text" or at >= width),
        )

    def _assign(self, header: tuple[str, ...], table: Table, file: LogFile, fields: list[str]) -> Roles:
        def sample() -> list[Any]:
            values = [*table.sample(), *[None] * len(table.header)][: len(table.header)]
            return values + [file.fields[name] for name in fields]

        if header not in self._roles:
            self._roles[header] = assign(header, self._request, file.path, sample)
        roles = self._roles[header]
        self._refuse_shadowed(file, table)
        self._first = first_path, first = self._first or (file.path, roles)
        for role in sorted(first.positions.keys() ^ roles.positions.keys()):
            has, lacks = (first_path, file.path) if role in first.positions else (file.path, first_path)
            role = role.removesuffix("_0")
            raise InputError(
                f"{has} has a {role} column and {lacks} has none. Add it there, or ignore it everywhere "
                f"with {argument(role, None)}."
            )
        return roles

    def _refuse_shadowed(self, file: LogFile, table: Table) -> None:
        """A `{field}` and a column of one name may disagree; a Hive folder only repeats its column."""
        for name in file.fields:
            if loose(name) in map(loose, table.header) and f"{name}=" not in file.path:
                raise InputError(
                    f"{file.path} has a column {name!r}, and its path has a field of that name. Write * for "
                    f"{{{name}}} to use the column, or rename the field and pass its new name to use the "
                    "path."
                )


def _batches(files: Sequence[LogFile]) -> Iterator[list[LogFile]]:
    for _, alike in groupby(files, key=lambda file: (file.format, file.gzipped, tuple(file.fields))):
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
    return frame.join(lookup, on=PATH, how="left")


def is_numeric_role(role: str) -> bool:
    return role in ("weight", "count") or role.startswith("score_")


def check_type(role: str, roles: Roles, dtype: Any) -> None:
    if (
        dtype.is_nested()
        or str(dtype) in ("Object", "Binary")
        or (is_numeric_role(role) and dtype.is_temporal())
    ):
        wanted = "one number" if is_numeric_role(role) else "one Boolean, integer or text value"
        raise InputError(f"Column {roles.name(role)!r} has type {dtype}. It must hold {wanted} per row.")


def _in_roles(frame: pl.LazyFrame, roles: Roles, table: Table) -> pl.LazyFrame:
    """Name the columns by role. Text that should be a number and is not goes to `unreadable_<role>`."""
    schema = frame.collect_schema()
    columns = []
    for role, at in roles.positions.items():
        column, dtype = pl.col(str(at)), schema[str(at)]
        check_type(role, roles, dtype)
        if is_numeric_role(role) and dtype in (pl.String, pl.Categorical, pl.Enum):
            sample = (row[at] for row in (table.edges.head if table.edges else ()) if at < len(row))
            column, fault = numbers.parse(column.cast(pl.String), numbers.uses_decimal_comma(sample))
            columns.append(fault.alias(f"unreadable_{role}"))
        elif dtype == pl.Null:
            column = column.cast(pl.Float64 if is_numeric_role(role) else pl.String)
        columns.append(column.alias(role))
    return frame.select(columns)

"""A table's columns, named by role and in types that can be counted."""

from typing import Any

import polars as pl

from evalframe.errors import InputError, argument
from evalframe.rows import tags
from evalframe.rows.nested import as_list, follow
from evalframe.rows.numbers import parse
from evalframe.rows.tag_shapes import recognised
from evalframe.schema import nested, numbers
from evalframe.schema.roles import REPEAT_IN_FOLD, Roles
from evalframe.sources.table import SourceTable

UUID_PARTS = "^(.{8})(.{4})(.{4})(.{4})(.{12})$"


def is_numeric_role(role: str) -> bool:
    return role in ("weight", "count") or role.startswith("score_")


def is_unusable_cluster(role: str, roles: Roles, dtype: Any) -> bool:
    return (
        role == "cluster"
        and roles.has_found_cluster
        and (dtype.is_nested() or str(dtype).startswith("Duration"))
    )


def check_type(role: str, roles: Roles, dtype: Any) -> None:
    is_wrong = is_numeric_role(role) and (dtype.is_temporal() or str(dtype) == "Binary")
    if dtype.is_nested() or str(dtype) == "Object" or is_wrong:
        wanted = "one number" if is_numeric_role(role) else "one Boolean, integer or text value"
        way_in = ""
        if fields := getattr(dtype, "fields", None):
            way_in = f" A dotted path such as {roles.name(role)}.{fields[0].name} reaches inside it."
        elif dtype.is_nested():
            way_in = (
                f" Turn one-hot rows into their class first; pass probabilities as {argument('score')}, with "
                f"{argument('labels')}."
            )
        raise InputError(
            f"Column {roles.name(role)!r} has type {dtype}. It must hold {wanted} per row.{way_in}"
        )


def is_binary_text(roles: Roles, role: str, rows: Any) -> bool:
    """Whether a binary column holds text, as in old Parquet files, and not UUIDs or hashes."""
    at, steps = roles.source(role)
    values = (nested.at_path(row[at], steps) for row in rows if row[at] is not None)
    return all(
        isinstance(each, bytes | bytearray) and _is_printable(each) for each in values if each is not None
    )


def _is_printable(value: bytes | bytearray) -> bool:
    text = value.decode(errors="replace")
    return text.isprintable() and "\N{REPLACEMENT CHARACTER}" not in text


def in_roles(frame: pl.LazyFrame, roles: Roles, table: SourceTable) -> tuple[pl.LazyFrame, Roles]:
    """With the roles that turn out to hold tags. Text that is no number goes to `unreadable_<role>`."""
    schema = frame.collect_schema()
    if roles.paths:
        frame = frame.with_columns(
            follow(pl.col(str(base)), schema[str(base)], steps).alias(str(at))
            for at, (base, steps) in roles.paths.items()
        )
        schema = frame.collect_schema()
    types = {role: schema[str(at)] for role, at in roles.positions.items()}
    roles = recognised(roles, types, table.sample, table.kind in ("text", "memory"))
    flags = {flag for role in roles.tagged for flag in roles.flags_of(role)}
    sources = {role: str(at) for role, at in roles.positions.items() if role not in flags}
    if roles.tagged:
        frame = tags.with_tags(frame, roles, schema)
        schema, sources = frame.collect_schema(), sources | {role: role for role in roles.tagged}
    faults = {}
    if roles.has_vectors:
        frame, faults["score_0"] = _with_items(frame, sources["score_0"], schema, roles.numbered("score"))
        schema, sources = frame.collect_schema(), sources | {role: role for role in roles.numbered("score")}

    columns = []
    for role, source in sources.items():
        column = pl.col(source)
        dtype: Any = schema[source]
        if isinstance(dtype, pl.BaseExtension):
            column, dtype = column.ext.storage(), dtype.ext_storage()
        if is_unusable_cluster(role, roles, dtype):
            column, dtype = pl.lit(None), pl.Null()
        elif role not in roles.tagged and isinstance(dtype, pl.Array) and dtype.shape == (1,):
            column, dtype = column.arr.first(), dtype.inner
        check_type(role, roles, dtype)
        if is_numeric_role(role) and isinstance(dtype, pl.String | pl.Categorical | pl.Enum):
            at = roles.positions[role]
            sample = (
                row[at]
                for row in (table.edges.head if table.edges and source != role else ())
                if at < len(row)
            )
            column, fault = parse(column.cast(pl.String), numbers.uses_decimal_comma(sample))
            faults[role] = pl.coalesce(faults[role], fault) if role in faults else fault
        elif dtype == pl.Null:
            column = column.cast(pl.Float64 if is_numeric_role(role) else pl.String)
        elif dtype == pl.Binary:
            is_text = is_binary_text(roles, role, table.sample(100))
            column = (
                column.cast(pl.String)
                if is_text
                else column.bin.encode("hex").str.replace(UUID_PARTS, "$1-$2-$3-$4-$5")
            )
        elif role == "repeat" and roles.has_repeat_in_fold:
            column = column.cast(pl.String).str.strip_chars().str.extract(REPEAT_IN_FOLD).cast(pl.Int64)
        columns.append(column.alias(role))
    return frame.select(*columns, **{f"unreadable_{role}": fault for role, fault in faults.items()}), roles


def _with_items(
    frame: pl.LazyFrame, source: str, schema: pl.Schema, roles: list[str]
) -> tuple[pl.LazyFrame, pl.Expr]:
    """A column for each item of a vector, and the fault of a vector of another length."""
    vector = pl.col("vector")
    frame = frame.with_columns(vector=as_list(pl.col(source), schema[source]))
    items = (vector.list.get(at, null_on_oob=True).alias(role) for at, role in enumerate(roles))
    size = vector.list.len()
    return frame.with_columns(items), pl.when(size != len(roles)).then(pl.format("a vector of {}", size))

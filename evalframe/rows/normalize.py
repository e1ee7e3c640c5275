"""Turns a table's columns into columns that are named by role, in types that can be counted."""

from typing import Any

from evalframe.errors import InputError, argument
from evalframe.rows import nested, numbers, tag_shapes, tags
from evalframe.rows.engines.protocol import AnyFrame, AnyType, Engine, Native
from evalframe.schema.numbers import uses_decimal_comma
from evalframe.schema.roles import REPEAT_IN_FOLD, Roles
from evalframe.sources.table import SourceTable

_UUID_PARTS = "^(.{8})(.{4})(.{4})(.{4})(.{12})$"
_BINARY_ROWS = 100


def normalize(engine: Engine, frame: AnyFrame, roles: Roles, table: SourceTable) -> tuple[AnyFrame, Roles]:
    """Select one plain column for each role from a frame whose columns are named by position.

    The roles come back too, since only now is it known which of them hold sets of tags. Text that should be
    a number and is not goes to `unreadable_<role>`, to be refused once it has been counted.
    """
    frame = nested.with_paths(engine, frame, {str(at): path for at, path in roles.paths.items()})
    schema = frame.collect_schema()
    roles = tag_shapes.recognised(
        roles, {role: schema[str(at)] for role, at in roles.positions.items()}, table
    )
    flags = {flag for role in roles.tagged for flag in roles.flags_of(role)}
    sources = {role: str(at) for role, at in roles.positions.items() if role not in flags}
    faults = {}
    if roles.tagged:
        frame = tags.with_tags(engine, frame, roles)
        schema, sources = frame.collect_schema(), sources | {role: role for role in roles.tagged}
    if roles.has_vectors:
        scores = roles.numbered("score")
        frame = nested.with_items(engine, frame, sources["score_0"], scores)
        schema, sources = frame.collect_schema(), sources | {role: role for role in scores}
        misfit = f"CASE WHEN size <> {len(scores)} THEN 'a vector of ' || CAST(size AS STRING) END"
        faults["unreadable_score_0"] = engine.sql(misfit)

    ns, columns, tidied, decimal_commas = engine.ns, {}, {}, {}
    for role, source in sources.items():
        columns[role], dtype = _scalar(engine, engine.column(source), schema[source], role, roles)
        text = ns.col(role).cast(ns.String)
        if _is_numeric(role) and dtype in (ns.String, ns.Categorical, ns.Enum):
            # Only a sheet's own cells, and not the items of a vector, may have decimal commas.
            cells = roles.values_in(table.edges.head, role) if table.edges and source.isdigit() else []
            decimal_commas[role] = uses_decimal_comma(map(str, cells))
        elif dtype == ns.Binary and all(map(_is_text, roles.values_in(table.sample(_BINARY_ROWS), role))):
            columns[role] = engine.decode(columns[role])
        elif dtype == ns.Binary:
            columns[role], tidied[role] = (
                engine.hex(columns[role]),
                engine.replace(text, _UUID_PARTS, "$1-$2-$3-$4-$5"),
            )
        elif role == "repeat" and roles.has_repeat_in_fold:
            fold = engine.strip(text)
            digits = ns.when(fold.str.contains(REPEAT_IN_FOLD)).then(
                engine.replace(fold, REPEAT_IN_FOLD, "$1")
            )
            tidied[role] = digits.cast(ns.Int64)
    kept = {f"kept_{at}": engine.column(str(at)) for at in range(roles.kept)}
    frame = engine.select_native(frame, columns | faults | kept)
    frame = frame.with_columns(**tidied) if tidied else frame
    return numbers.with_numbers(engine, frame, decimal_commas) if decimal_commas else frame, roles


def _is_numeric(role: str) -> bool:
    return role in ("weight", "count") or role.startswith("score_")


def _scalar(engine: Engine, value: Native, dtype: AnyType, role: str, roles: Roles) -> tuple[Native, AnyType]:
    """Return a role's one value per row and its type, or refuse a column whose type cannot play the role."""
    ns, (value, dtype) = engine.ns, engine.plain(value, dtype)
    if role == "cluster" and roles.has_found_cluster and (dtype.is_nested() or dtype == ns.Duration):
        return engine.sql("CAST(NULL AS STRING)"), ns.String()
    if dtype == ns.Array and dtype.shape == (1,) and (item := engine.child(value, dtype, "0")):
        value, dtype = item
    if (
        dtype.is_nested()
        or dtype == ns.Object
        or (_is_numeric(role) and (dtype.is_temporal() or dtype == ns.Binary))
    ):
        raise _wrong_type(role, roles, dtype)
    return value, dtype


def _wrong_type(role: str, roles: Roles, dtype: AnyType) -> InputError:
    wanted = "one number" if _is_numeric(role) else "one Boolean, integer or text value"
    way_in = ""
    if fields := getattr(dtype, "fields", None):
        way_in = f" A dotted path such as {roles.name(role)}.{fields[0].name} reaches inside it."
    elif dtype.is_nested():
        way_in = (
            f" Turn one-hot rows into their class first; pass probabilities as {argument('score')}, with "
            f"{argument('labels')}."
        )
    return InputError(f"Column {roles.name(role)!r} has type {dtype}. It must hold {wanted} per row.{way_in}")


def _is_text(value: Any) -> bool:
    """Whether a binary value could be text, as in old Parquet files, rather than a UUID or a hash."""
    if not isinstance(value, bytes | bytearray):
        return value is None
    text = value.decode(errors="replace")
    return text.isprintable() and "\N{REPLACEMENT CHARACTER}" not in text

"""Spark frames and DuckDB relations, as narwhals frames whose columns carry the names of their roles."""

from typing import Any

from evalframe.errors import UsageError
from evalframe.reading.frames import library_of
from evalframe.reading.log import check_type, is_numeric_role
from evalframe.reading.request import Request
from evalframe.reading.roles import Roles, assign

_EXTRAS = {"pyspark": "spark", "duckdb": "duckdb"}


def is_remote(data: object) -> bool:
    """Whether the rows live in another engine, which should count them itself."""
    return library_of(data) in _EXTRAS


def open_remote(data: Any, request: Request) -> tuple[Any, Roles]:
    extra = _EXTRAS[library_of(data)]
    try:
        import narwhals as nw
    except ImportError as error:
        raise UsageError(
            f"This data needs evalframe's {extra} extra: pip install narwhals pyarrow"
        ) from error

    def sample() -> list[Any]:
        rows = data.head(1) if extra == "spark" else data.limit(1).fetchall()
        return list(rows[0]) if rows else []

    roles = assign(data.columns, request, "The data", sample)
    # Renaming by position is the one way to reach a column with a dot or a quote in its name.
    if extra == "spark":
        data = data.toDF(*(f"c{at}" for at in range(len(roles.header))))
        native = data.selectExpr(*(f"c{at} AS `{role}`" for role, at in roles.positions.items()))
    else:
        native = data.project(", ".join(f'#{at + 1} AS "{role}"' for role, at in roles.positions.items()))

    schema = nw.from_native(native).collect_schema()
    quote, text = ("`", "STRING") if extra == "spark" else ('"', "VARCHAR")
    columns = []
    for role, dtype in schema.items():
        check_type(role, roles, dtype)
        name = f"{quote}{role}{quote}"
        if is_numeric_role(role) and dtype == nw.String:
            number = f"TRY_CAST({name} AS DOUBLE)"
            gap = f"LOWER(TRIM({name})) IN ('', 'na', 'n/a', 'null', 'none')"
            columns.append(f"{number} AS {name}")
            columns.append(f"CASE WHEN {number} IS NULL AND NOT {gap} THEN {name} END AS unreadable_{role}")
        else:
            columns.append(f"CAST({name} AS {text}) AS {name}" if dtype in (nw.Enum, nw.Unknown) else name)
    native = native.selectExpr(*columns) if extra == "spark" else native.project(", ".join(columns))
    return nw.from_native(native), roles

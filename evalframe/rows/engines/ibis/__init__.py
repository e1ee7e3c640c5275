"""The engine of SQL databases, through Ibis: what they share in `engine`, and each dialect beside it."""

from typing import Any

import ibis

from evalframe.errors import UsageError, listing
from evalframe.rows.engines.ibis.engine import IbisEngine
from evalframe.rows.engines.ibis.postgres import PostgresEngine
from evalframe.rows.engines.ibis.sqlite import SqliteEngine
from evalframe.rows.engines.ibis.warehouses import WAREHOUSES

_ENGINES: dict[str, type[IbisEngine]] = {"postgres": PostgresEngine, "sqlite": SqliteEngine, **WAREHOUSES}


def engine_for(table: Any) -> IbisEngine:
    """Return the engine of an Ibis table's connection, or refuse a database whose dialect is unknown."""
    if not isinstance(table, ibis.Table):
        raise UsageError(
            f"Cannot read a log from Ibis's {type(table).__name__}. Pass a table of a connection."
        )
    try:
        backend = ibis.get_backend(table)
    except ibis.IbisError as error:
        raise UsageError("This Ibis table is not of one database. Take it from a connection.") from error
    if backend.name not in _ENGINES:
        raise UsageError(
            f"evalframe cannot count inside {backend.name}, only inside {listing(_ENGINES)}. To download the "
            "rows instead, pass table.to_polars()."
        )
    return _ENGINES[backend.name](backend)

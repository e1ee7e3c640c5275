"""Chooses the engine that holds a log's rows. Each is behind the `Engine` protocol."""

from functools import cache

from evalframe.errors import UsageError
from evalframe.rows.engines.polars import POLARS
from evalframe.rows.engines.protocol import Engine
from evalframe.sources.frames import library_of

_EXTRAS = {"duckdb": "duckdb", "pyspark": "spark", "ibis": "sql"}


def engine_of(data: object) -> Engine:
    """Return the engine that holds this data. Polars reads whatever no other engine holds."""
    if (extra := _EXTRAS.get(library_of(data))) is None:
        return POLARS
    try:
        if extra != "sql":
            return _engine_for(extra)
        from evalframe.rows.engines.ibis import engine_for
    except ImportError as error:
        raise UsageError(
            f"This data needs evalframe's {extra} extra: pip install narwhals pyarrow"
        ) from error
    return engine_for(data)


@cache
def _engine_for(extra: str) -> Engine:
    from evalframe.rows.engines.duckdb import DuckDBEngine
    from evalframe.rows.engines.spark import SparkEngine

    return DuckDBEngine() if extra == "duckdb" else SparkEngine()

"""Chooses the engine that holds a log's rows. Each has one file, behind the `Engine` protocol."""

from functools import cache

from evalframe.errors import UsageError
from evalframe.rows.engines.polars import POLARS
from evalframe.rows.engines.protocol import Engine
from evalframe.sources.frames import library_of


def engine_of(data: object) -> Engine:
    """Return the engine that holds this data. Polars reads whatever no other engine holds."""
    return _engine_for(library_of(data))


@cache
def _engine_for(library: str) -> Engine:
    extra = {"duckdb": "duckdb", "pyspark": "spark"}.get(library)
    if extra is None:
        return POLARS
    try:
        from evalframe.rows.engines.duckdb import DuckDBEngine
        from evalframe.rows.engines.spark import SparkEngine
    except ImportError as error:
        raise UsageError(
            f"This data needs evalframe's {extra} extra: pip install narwhals pyarrow"
        ) from error
    return DuckDBEngine() if extra == "duckdb" else SparkEngine()

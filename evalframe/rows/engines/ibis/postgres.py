"""Implements the dialect of PostgreSQL."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import ibis
import ibis.expr.operations as ops
import polars as pl
from sqlglot import exp

from evalframe.rows.engines.ibis.driver import DriverEngine
from evalframe.rows.engines.ibis.expressions import Table, Value, call
from evalframe.rows.engines.protocol import JsonPath
from evalframe.rows.sql import literal
from evalframe.sources.databases import explained

_BEGIN = """
BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY;
SET LOCAL standard_conforming_strings = on; SET LOCAL extra_float_digits = 1;
SET LOCAL timezone = UTC; SET LOCAL datestyle = ISO
"""
"""A server's own settings could change how text, floats and times are spelled."""


class PostgresEngine(DriverEngine):
    """The `Engine` of PostgreSQL."""

    title = "PostgreSQL"

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        connection = self.backend.con
        if connection.info.transaction_status.name != "IDLE":
            yield
            return
        with explained(self.title):
            connection.execute(_BEGIN)
        try:
            yield
        finally:
            with suppress(connection.Error):
                connection.rollback()

    def _rows(self, query: str) -> list[Sequence[Any]]:
        # The savepoint keeps a failed query from ending the transaction, which may be the caller's.
        with self.backend.con.transaction():
            return list(self.backend.con.execute(query, prepare=False).fetchall())

    def _fence(self, query: exp.Select) -> None:
        query.offset(0, copy=False)

    def _ordinary(self, column: Value) -> Value:
        # Ibis takes an enum for text, on which no function of text works.
        is_text = column.type().is_string()
        return ops.Cast(column, ibis.dtype("string")).to_expr() if is_text else super()._ordinary(column)

    def _uploaded(self, table: pl.DataFrame) -> Table:
        schema = ibis.Schema.from_polars(table.schema)
        arrays = table.select(
            _as_array(pl.col(name).implode(), pl.List(kind)).alias(name)
            for name, kind in table.schema.items()
        )
        types = map(self.backend.compiler.type_mapper.to_string, schema.types)
        columns = (
            f'CAST(UNNEST(CAST({literal(text)} AS TEXT[])) AS {kind}) AS "{name}"'
            for name, text, kind in zip(table.columns, arrays.row(0), types, strict=True)
        )
        return self.backend.sql(f"SELECT {', '.join(columns)}", schema=schema)

    def _json_text(self, document: Value, path: JsonPath) -> Value:
        return call("json_extract_path_text", "string", document.cast("json"), *map(str, path))

    def decode(self, binary: Any) -> Any:
        return lambda table: call("convert_from", "string", binary(table), "UTF8")

    def _hex(self, value: Value) -> Value:
        binary = call("convert_to", "binary", value, "UTF8") if value.type().is_string() else value
        return call("encode", "string", binary, "hex")

    def _of_hex(self, digits: Value) -> Value:
        # Ibis cannot write a cast to bits, so this calls the type's input function.
        return call("int8", "int64", call("bit_in", "string", call("textout", "string", "x" + digits), 0, -1))


def _as_array(items: pl.Expr, dtype: pl.List) -> pl.Expr:
    """Spell lists as PostgreSQL's arrays of text."""
    item = pl.element()
    text = _as_array(item, dtype.inner) if isinstance(dtype.inner, pl.List) else item.cast(pl.String)
    quoted = '"' + text.str.replace_all(r'["\\]', r"\$0") + '"'
    return "{" + items.list.eval(quoted.fill_null("NULL")).list.join(",") + "}"

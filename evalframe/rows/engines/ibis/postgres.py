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
_MONEY = ibis.dtype("decimal(19, 4)")
"""What Ibis takes `money` for, which PostgreSQL spells with a currency's sign."""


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

    def typed(self, data: Table) -> Table:
        names = [
            name
            for name, kind in data.schema().items()
            if _is_unknown(kind) or kind.copy(nullable=True) == _MONEY
        ]
        if not names:
            return data
        connection, columns = self.backend.con, {}
        with explained(self.title), connection.transaction():
            # A result describes a domain by its base type.
            result = connection.execute(self._text(data.select(names).limit(0)), prepare=False)
            codes = [column.type_code for column in result.description]
            bases = connection.execute("SELECT format_type(unnest(%s::oid[]), NULL)", [codes]).fetchall()
        for name, (base,) in zip(names, bases, strict=True):
            kind = self.backend.compiler.type_mapper.from_string("numeric" if base == "money" else base)
            if _is_unknown(kind):
                kind = ibis.dtype("array<string>" if base.endswith("[]") else "string")
            columns[name] = ops.Cast(data[name], kind).to_expr()
        return data.mutate(columns)

    def _head(self, data: Table, count: int) -> list[Sequence[Any]]:
        # Python has no time for 'infinity' or '24:00', and a column that holds one may not even be in use.
        times = [name for name, kind in data.schema().items() if kind.is_temporal()]
        return super()._head(data.cast(dict.fromkeys(times, "string")), count)

    def _ordinary(self, column: Value) -> Value:
        if column.type().is_json():
            # A JSON string stands for its text, without the quotes.
            return call("json_extract_path_text", "string", call("json_build_array", "json", column), "0")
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


def _is_unknown(kind: Any) -> bool:
    return bool(_is_unknown(kind.value_type) if kind.is_array() else kind.is_unknown())


def _as_array(items: pl.Expr, dtype: pl.List) -> pl.Expr:
    """Spell lists as PostgreSQL's arrays of text."""
    item = pl.element()
    text = _as_array(item, dtype.inner) if isinstance(dtype.inner, pl.List) else item.cast(pl.String)
    quoted = '"' + text.str.replace_all(r'["\\]', r"\$0") + '"'
    return "{" + items.list.eval(quoted.fill_null("NULL")).list.join(",") + "}"

"""Implements the dialect of SQLite, which runs in this process, so Python supplies what it lacks."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import ibis
import ibis.expr.operations as ops
import narwhals as nw
import polars as pl
from sqlglot import exp

from evalframe.rows.engines.ibis.driver import DriverEngine
from evalframe.rows.engines.ibis.engine import Native
from evalframe.rows.engines.ibis.expressions import Table, Value, call
from evalframe.rows.engines.protocol import AnyFrame, JsonPath
from evalframe.rows.sql import literal
from evalframe.schema.nested import as_json_text, found_at
from evalframe.sources.databases import explained
from evalframe.sources.table import SourceTable

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "text": lambda value: value.decode(errors="replace") if isinstance(value, bytes) else str(value),
    "float": float,
    "decimal": lambda value: int(value) if -(2**63) <= int(value) < 2**63 else str(int(value)),
    "modulo": lambda left, right: left % right,
    "json": lambda text, path: as_json_text(next(iter(found_at([text], tuple(json.loads(path)))), None)),
    "matches": lambda text, pattern: json.dumps(re.findall(pattern, text)),
    "bytes_modulo": lambda text, modulus: int.from_bytes(text.encode()) % modulus,
    "hash": lambda text: int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest()) >> 1,
}
"""SQLite's own casts keep 15 digits of a float, its `mod` is of floats, and its integers end at 64 bits."""
_WIDE = pl.Decimal(38, 0)
_TYPES = {"integer": "int64", "real": "float64", "text": "string", "blob": "binary"}


class SqliteEngine(DriverEngine):
    """The `Engine` of SQLite."""

    title = "SQLite"

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        connection = self.backend.con
        if connection.in_transaction:
            yield
            return
        connection.execute("BEGIN")
        try:
            yield
        finally:
            connection.rollback()

    def open(self, data: Table) -> SourceTable:
        """Wrap a table. A column may hold values of any type, so a pass finds those that it does hold."""
        for name, function in _FUNCTIONS.items():
            self.backend.con.create_function(
                f"evalframe_{name}", -1, _unless_null(function), deterministic=True
            )
        frame, types = nw.from_native(data), dict[int, str]()

        def scan(positions: list[int], _: list[str]) -> Any:
            if unknown := [at for at in positions if at not in types]:
                types.update(
                    zip(unknown, self._types(data, [data.columns[at] for at in unknown]), strict=True)
                )
            return self.select_native(
                frame, {str(at): _as_stored(data.columns[at], types[at]) for at in positions}
            )

        return replace(super().open(data), scan=scan, is_untyped=lambda at: types.get(at) == "mixed")

    def _types(self, data: Table, names: list[str]) -> Iterator[str]:
        kinds = data.select(data[name].typeof().name(str(at)) for at, name in enumerate(names)).distinct()
        for name, column in zip(names, self.collect(nw.from_native(kinds)), strict=True):
            found = {_TYPES[kind] for kind in column if kind != "null"}
            if found == {"int64"} and data[name].type().is_boolean():
                yield "boolean"
            elif len(found) > 1:
                yield "float64" if found == {"int64", "float64"} else "mixed"
            else:
                yield found.pop() if found else "string"

    def _head(self, data: Table, count: int) -> list[Sequence[Any]]:
        with explained(self.title):
            return self._rows(self._text(self._runnable(data.limit(count))))

    def _rows(self, query: str) -> list[Sequence[Any]]:
        return list(self.backend.con.execute(query).fetchall())

    def _fence(self, query: exp.Select) -> None:
        query.limit(-1, copy=False).offset(0, copy=False)

    def _mended(self, node: Any) -> Value | None:
        match node:
            case ops.IsNan():
                return node.arg.to_expr() != node.arg.to_expr()
            case ops.Modulus():
                return call("evalframe_modulo", node.dtype, node.left.to_expr(), node.right.to_expr())
            case ops.Cast() if node.to.is_string() and node.arg.dtype.is_floating():
                return call("evalframe_text", "string", node.arg.to_expr())
            case ops.Cast() if node.to.is_floating() and node.arg.dtype.is_string():
                return call("evalframe_float", "float64", node.arg.to_expr())
            case ops.Cast() if node.to.is_decimal():
                return call("evalframe_decimal", node.to, node.arg.to_expr())
            case ops.ArrayIndex():
                return call("json_extract", node.dtype, node.arg.to_expr(), f"$[{node.index.value}]")
            case ops.ArrayLength():
                return call("json_array_length", "int64", node.arg.to_expr())
        return super()._mended(node)

    def _uploaded(self, table: pl.DataFrame) -> Table:
        as_text = pl.selectors.temporal() | pl.selectors.decimal()
        rows = table.with_columns(pl.selectors.float().fill_nan(None), as_text.cast(pl.String))
        columns = ", ".join(f'''JSON_EXTRACT(value, '$.{name}') AS "{name}"''' for name in rows.columns)
        types = {name: pl.String() if kind.is_nested() else kind for name, kind in rows.schema.items()}
        query = f"SELECT {columns} FROM JSON_EACH({literal(rows.write_json())})"
        uploaded = self.backend.sql(query, schema=ibis.Schema.from_polars(pl.Schema(types)))
        return uploaded.cast({name: "decimal(38, 0)" for name, kind in table.schema.items() if kind == _WIDE})

    def explode(self, frame: AnyFrame, name: str, values: Sequence[Native]) -> AnyFrame:
        places = self._uploaded(pl.int_range(len(values), eager=True).to_frame(name))
        repeated = nw.from_native(frame.to_native().cross_join(places))
        return self.with_native(
            repeated,
            {name: lambda table: table[name].cases(*((at, each(table)) for at, each in enumerate(values)))},
        )

    def _json_text(self, document: Value, path: JsonPath) -> Value:
        return call("evalframe_json", "string", document, json.dumps([*map(str, path)]))

    def extract_all(self, text: Native, pattern: str) -> Native:
        return lambda table: call("evalframe_matches", "array<string>", text(table), pattern)

    def bytes_modulo(self, text: Native, modulus: int) -> Native:
        return lambda table: call("evalframe_bytes_modulo", "int64", text(table), modulus)

    def _hex(self, value: Value) -> Value:
        return ibis.cases((value.notnull(), call("hex", "string", value)))

    def _hash(self, text: Value) -> Value:
        return call("evalframe_hash", "int64", text)


def _unless_null(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *values: None if None in values else function(*values)


def _as_stored(name: str, kind: str) -> Native:
    """Select a column in the type that it holds. A function's result also drops the column's collation."""
    if kind == "mixed":
        return lambda table: call("evalframe_text", "string", table[name])
    return lambda table: call("ifnull", kind, table[name], None)

"""Implements the dialects that need only a few functions of their own. Of these, tests run only DuckDB."""

from evalframe.rows.engines.ibis.engine import IbisEngine
from evalframe.rows.engines.ibis.expressions import Value, call
from evalframe.rows.engines.protocol import JsonPath


class _BigQuery(IbisEngine):
    title = "BigQuery"

    def _hex(self, value: Value) -> Value:
        return call("to_hex", "string", value.cast("binary"))


class _DuckDB(_BigQuery):
    title = "DuckDB"

    def _hex(self, value: Value) -> Value:
        return call("hex", "string", value)


class _Snowflake(IbisEngine):
    title, end_mark = "Snowflake", "$"

    def _hex(self, value: Value) -> Value:
        return call("hex_encode", "string", value)

    def _of_hex(self, digits: Value) -> Value:
        return call("to_number", "int64", digits, "X" * 14)


class _Trino(IbisEngine):
    title, group_mark = "Trino", "$"

    def _hex(self, value: Value) -> Value:
        return call("to_hex", "string", value.cast("binary"))

    def _of_hex(self, digits: Value) -> Value:
        return call("from_base", "int64", digits, 16)

    def _hash(self, text: Value) -> Value:
        return call("from_big_endian_64", "int64", call("xxhash64", "binary", text.cast("binary"))) & (
            2**63 - 1
        )


class _ClickHouse(IbisEngine):
    title = "ClickHouse"

    def _hex(self, value: Value) -> Value:
        return call("hex", "string", value)

    def _of_hex(self, digits: Value) -> Value:
        return call("reinterpretAsInt64", "int64", call("unhex", "string", digits).reverse())

    def _json_text(self, document: Value, path: JsonPath) -> Value:
        steps = [step + 1 if isinstance(step, int) else step for step in path]
        return call("JSONExtract", "string", document, *steps, "Nullable(String)")


WAREHOUSES: dict[str, type[IbisEngine]] = {
    each.title.lower(): each for each in (_BigQuery, _DuckDB, _Snowflake, _Trino, _ClickHouse)
}
"""The engine of each Ibis backend, by its name."""

"""Implements the engine for DuckDB relations."""

from collections.abc import Sequence
from typing import Any

import narwhals as nw
import polars as pl

from evalframe.rows.engines.protocol import AnyFrame, AnyType, JsonPath
from evalframe.rows.engines.sql_text import SqlTextEngine
from evalframe.rows.sql import literal


class DuckDBEngine(SqlTextEngine):
    """The `Engine` of DuckDB, which runs each query on the connection that the relation came from."""

    quote = '"'

    def _by_position(self, data: Any) -> Any:
        return self._select(data, [f'#{at + 1} AS "{at}"' for at in range(len(data.columns))])

    def _head(self, data: Any, count: int) -> list[Sequence[Any]]:
        # Through Arrow, since DuckDB's own rows need pytz for a time with a zone.
        return list(pl.DataFrame(self._by_position(data).limit(count)).rows())

    def _select(self, data: Any, columns: Sequence[str]) -> Any:
        return data.project(", ".join(columns))

    def _left_join(self, data: Any, table: pl.DataFrame, on: Sequence[str]) -> Any:
        import duckdb

        # DuckDB finds a table among the local variables.
        evalframe_table = table.to_arrow()  # noqa: F841
        try:
            uploaded = data.query("evalframe_rows", "FROM evalframe_table")
        except duckdb.CatalogException:
            # A connection without external access does not, so there the table goes into the query.
            lists = (duckdb.ConstantExpression(each.to_list()).alias(each.name) for each in table)
            one_row = data.limit(0).aggregate("COUNT(*)").select(*lists)
            uploaded = self._select(one_row, [f"UNNEST({name}) AS {name}" for name in table.columns])
        return data.join(uploaded.set_alias("evalframe_table"), ", ".join(on), "left")

    def _item(self, items: str, at: int) -> str:
        return f"{items}[{at + 1}]"

    def explode(self, frame: AnyFrame, name: str, values: Sequence[str]) -> AnyFrame:
        return self.with_native(frame, {name: f"UNNEST([{', '.join(values)}])"})

    def sample(self, frame: AnyFrame, share: float) -> AnyFrame:
        query = f"FROM evalframe_rows USING SAMPLE {100 * share:f}% (bernoulli, 0)"
        return nw.from_native(frame.to_native().query("evalframe_rows", query))

    def in_json(self, value: str, dtype: AnyType, paths: Sequence[JsonPath]) -> str:
        # One JSON pointer serves all the paths, since it writes an index and a key alike.
        pointer = "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in paths[0])
        text = value if dtype == nw.String else f"TO_JSON({value})"
        return f"CASE WHEN JSON_VALID({text}) THEN JSON_EXTRACT_STRING({text}, {literal(pointer)}) END"

    def length(self, items: str, dtype: AnyType) -> str:
        return f"LEN({items})"

    def extract_all(self, text: str, pattern: str) -> str:
        return f"REGEXP_EXTRACT_ALL({text}, {literal(pattern)})"

    def join_items(self, items: str, separator: str) -> str:
        joined = f"COALESCE(ARRAY_TO_STRING({items}, {literal(separator)}), '')"
        return f"CASE WHEN {items} IS NOT NULL THEN {joined} END"

    def decode(self, binary: str) -> str:
        return f"DECODE({binary})"

    def bytes_modulo(self, text: str, modulus: int) -> str:
        words = self._hex_words(f"ENCODE({text})")
        values = f"LIST_TRANSFORM({words}, LAMBDA word: CAST('0x' || word AS BIGINT))"
        step = f"(total * {2**32 % modulus} + word) % {modulus}"
        return f"LIST_REDUCE({values}, LAMBDA total, word: {step}, 0::BIGINT)"

    def hash(self, values: Sequence[str]) -> str:
        return f"CAST(HASH({', '.join(f'CAST({each} AS STRING)' for each in values)}) >> 1 AS BIGINT)"

    def row_number(self, any_column: str) -> str:
        return "ROW_NUMBER() OVER ()"

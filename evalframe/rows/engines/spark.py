"""Implements the engine for Spark DataFrames."""

from collections.abc import Sequence
from typing import Any

import narwhals as nw
import polars as pl

from evalframe.rows.engines.protocol import AnyFrame, AnyType, JsonPath
from evalframe.rows.engines.sql_text import SqlTextEngine

_NOT_FINITE = {"NaN": "null", "Infinity": "1e999"}
"""Python writes these into JSON, and Spark then parses none of it."""


class SparkEngine(SqlTextEngine):
    """The `Engine` of Spark, which runs each query in the session that the DataFrame came from."""

    quote, group_mark = "`", "$"

    def _by_position(self, data: Any) -> Any:
        data = _renamed(data)
        if vectors := [each.name for each in data.schema if each.dataType.typeName() == "vectorudt"]:
            from pyspark.ml.functions import vector_to_array

            data = data.withColumns({name: vector_to_array(data[name]) for name in vectors})
        return data

    def _head(self, data: Any, count: int) -> list[Sequence[Any]]:
        return [list(row.asDict(True).values()) for row in _renamed(data).head(count)]

    def _select(self, data: Any, columns: Sequence[str]) -> Any:
        return data.selectExpr(*columns)

    def _left_join(self, data: Any, table: pl.DataFrame, on: Sequence[str]) -> Any:
        arrow = table.to_arrow(compat_level=pl.CompatLevel.oldest())
        return data.join(data.sparkSession.createDataFrame(arrow), list(on), "left")

    def _item(self, items: str, at: int) -> str:
        return f"GET({items}, {at})"

    def explode(self, frame: AnyFrame, name: str, values: Sequence[str]) -> AnyFrame:
        return self.with_native(frame, {name: f"EXPLODE(ARRAY({', '.join(values)}))"})

    def sample(self, frame: AnyFrame, share: float) -> AnyFrame:
        return nw.from_native(frame.to_native().sample(fraction=share, seed=0))

    def in_json(self, value: str, dtype: AnyType, paths: Sequence[JsonPath]) -> str:
        text = mended = value if dtype == nw.String else f"TO_JSON({value})"
        for word, number in _NOT_FINITE.items():
            bare = _literal(rf"(?<=[:,\[] ?-?){word}(?=\s*[,}}\]])")
            mended = f"REGEXP_REPLACE({mended}, {bare}, '{number}')"
        spelled = [_literal("$" + "".join(map(_json_step, path))) for path in paths]
        found = (f"GET_JSON_OBJECT({each}, {path})" for each in (text, mended) for path in spelled)
        return f"COALESCE({', '.join(found)})"

    def length(self, items: str, dtype: AnyType) -> str:
        # Without ANSI mode, a null list has the size -1.
        return f"NULLIF(SIZE({items}), -1)"

    def extract_all(self, text: str, pattern: str) -> str:
        return f"REGEXP_EXTRACT_ALL({text}, {_literal(pattern)}, 0)"

    def join_items(self, items: str, separator: str) -> str:
        return f"ARRAY_JOIN(CAST({items} AS ARRAY<STRING>), {_literal(separator)})"

    def decode(self, binary: str) -> str:
        return f"CAST({binary} AS STRING)"

    def bytes_modulo(self, text: str, modulus: int) -> str:
        step = f"(total * {2**32 % modulus} + CAST(CONV(word, 16, 10) AS BIGINT)) % {modulus}"
        return f"AGGREGATE({self._hex_words(f'CAST({text} AS BINARY)')}, 0L, (total, word) -> {step})"

    def hash(self, values: Sequence[str]) -> str:
        return f"SHIFTRIGHTUNSIGNED(XXHASH64({', '.join(f'CAST({each} AS STRING)' for each in values)}), 1)"

    def row_number(self, any_column: str) -> str:
        return "MONOTONICALLY_INCREASING_ID()"


def _renamed(data: Any) -> Any:
    return data.toDF(*map(str, range(len(data.columns))))


def _literal(text: str) -> str:
    """Spell a text in hexadecimal, since how Spark reads an escape depends on the session's settings."""
    return f"DECODE(X'{text.encode().hex()}', 'UTF-8')"


def _json_step(step: str | int) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    # Spark's brackets cannot hold these marks.
    return f".{step}" if "'" in step or "?" in step else f"['{step}']"

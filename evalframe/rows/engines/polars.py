"""Implements the engine for files and in-memory tables, which is the reference for the others."""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import polars as pl

from evalframe.rows.engines.protocol import AnyType, Engine, JsonPath
from evalframe.schema.nested import as_json_text, found_at
from evalframe.schema.spellings import as_text
from evalframe.sources.frames import open_frame
from evalframe.sources.table import SourceTable

_LONG_BYTES = 128
"""Longer texts are rare, and are left to Python so that they do not add steps for all the others."""


class PolarsEngine(Engine):
    """The `Engine` of Polars, whose native expressions are ordinary Polars expressions."""

    is_local = True
    ns = pl

    def open(self, data: Any) -> SourceTable:
        return open_frame(data)

    def collect(self, frame: pl.LazyFrame) -> pl.DataFrame:
        return frame.collect()

    def finished(self, frame: pl.LazyFrame) -> pl.DataFrame:
        return frame.collect()

    def select_native(self, frame: pl.LazyFrame, columns: Mapping[str, pl.Expr]) -> pl.LazyFrame:
        return frame.select(**columns)

    def with_native(self, frame: pl.LazyFrame, columns: Mapping[str, pl.Expr]) -> pl.LazyFrame:
        return frame.with_columns(**columns) if columns else frame

    def explode(self, frame: pl.LazyFrame, name: str, values: Sequence[pl.Expr]) -> pl.LazyFrame:
        return frame.with_columns(pl.concat_list(values).alias(name)).explode(name)

    def concat(self, frames: Sequence[pl.LazyFrame]) -> pl.LazyFrame:
        return pl.concat(frames, how="diagonal_relaxed")

    def left_join(self, frame: pl.LazyFrame, table: pl.DataFrame, *on: str) -> pl.LazyFrame:
        return frame.join(table.lazy(), list(on), "left")

    def sample(self, frame: pl.LazyFrame, share: float) -> pl.LazyFrame:
        return frame.filter(pl.int_range(pl.len()).hash() < share * 2.0**64)

    def with_row_index(self, frame: pl.LazyFrame, name: str) -> pl.LazyFrame:
        return frame.with_row_index(name)

    def strip(self, text: pl.Expr) -> pl.Expr:
        return text.str.strip_chars()

    def replace(self, text: pl.Expr, pattern: str, template: str) -> pl.Expr:
        return text.str.replace(pattern, template)

    def as_text(self, value: pl.Expr, dtype: AnyType) -> pl.Expr:
        is_time = isinstance(dtype, pl.Datetime)
        return as_text(value.dt.cast_time_unit(dtype.time_unit) if is_time else value, dtype)

    def to_float(self, text: pl.Expr) -> pl.Expr:
        return text.cast(pl.Float64, strict=False)

    def to_integer(self, value: pl.Expr, dtype: AnyType, target: pl.DataType) -> pl.Expr:
        return value.cast(target, strict=False)

    def column(self, name: str) -> pl.Expr:
        return pl.col(name)

    def sql(self, text: str) -> pl.Expr:
        return pl.sql_expr(text)

    def plain(self, value: pl.Expr, dtype: AnyType) -> tuple[pl.Expr, AnyType]:
        if isinstance(dtype, pl.BaseExtension):
            return value.ext.storage(), dtype.ext_storage()
        return (value.cast(pl.String), pl.String()) if dtype == pl.Null else (value, dtype)

    def child(self, value: pl.Expr, dtype: AnyType, step: str) -> tuple[pl.Expr, AnyType] | None:
        if isinstance(dtype, pl.Struct):
            # By position, since a name may read as a pattern.
            at = next((at for at, field in enumerate(dtype.fields) if field.name == step), None)
            if at is None:
                raise pl.exceptions.StructFieldNotFoundError(f"it has no field {step!r}")
            return value.struct[at], dtype.fields[at].dtype
        if isinstance(dtype, pl.Map):
            return value.map.get(pl.lit(step).cast(dtype.key)), dtype.value
        if isinstance(dtype, pl.List | pl.Array):
            items = value.list if isinstance(dtype, pl.List) else value.arr
            return items.get(int(step), null_on_oob=True), dtype.inner
        return None

    def in_json(self, value: pl.Expr, dtype: AnyType, paths: Sequence[JsonPath]) -> pl.Expr:
        text = value.cast(pl.String)
        spelled = ("".join(f"[{json.dumps(step, ensure_ascii=False)}]" for step in path) for path in paths)
        found = pl.coalesce(text.str.json_path_match("$" + path) for path in spelled)

        def in_python(texts: pl.Series) -> pl.Series:
            steps = tuple(map(str, paths[0]))
            values = (next(iter(found_at([each], steps)), None) for each in texts.drop_nulls())
            return texts.clone().scatter(
                texts.is_not_null().arg_true(), pl.Series([*map(as_json_text, values)], dtype=pl.String)
            )

        # Polars finds nothing in JSON that it cannot parse, such as Python's with a bare NaN.
        unparsed = pl.when(found.is_null()).then(text).map_batches(in_python, pl.String, is_elementwise=True)
        return pl.when(found.is_not_null()).then(found).otherwise(unparsed)

    def length(self, items: pl.Expr, dtype: AnyType) -> pl.Expr:
        return items.list.len() if isinstance(dtype, pl.List) else items.arr.len()

    def extract_all(self, text: pl.Expr, pattern: str) -> pl.Expr:
        return text.str.extract_all(pattern)

    def join_items(self, items: pl.Expr, separator: str) -> pl.Expr:
        return items.cast(pl.List(pl.String)).list.join(separator)

    def decode(self, binary: pl.Expr) -> pl.Expr:
        return binary.cast(pl.String)

    def hex(self, binary: pl.Expr) -> pl.Expr:
        return binary.bin.encode("hex")

    def bytes_modulo(self, text: pl.Expr, modulus: int) -> pl.Expr:
        return text.map_batches(partial(bytes_modulo, modulus=modulus), pl.Int64, is_elementwise=True)

    def hash(self, values: Sequence[pl.Expr]) -> pl.Expr:
        return (pl.struct(each.alias(str(at)) for at, each in enumerate(values)).hash() // 2).cast(pl.Int64)

    def row_number(self, any_column: pl.Expr) -> pl.Expr:
        # A true row index would make each slice of a file read all the rows before it.
        return any_column.map_batches(
            lambda batch: pl.int_range(len(batch), eager=True), pl.Int64, is_elementwise=True
        )


POLARS = PolarsEngine()


def bytes_modulo(texts: pl.Series, modulus: int) -> pl.Series:
    """Compute `Engine.bytes_modulo` for a batch of texts, eight bytes at a time. An empty text gives null."""
    import numpy as np

    sizes = texts.str.len_bytes().fill_null(0).to_numpy().astype(np.intp)
    ends, joined = sizes.cumsum(), bytes(8) + texts.str.join().cast(pl.Binary).item()
    # The item at each position is the eight bytes that end there.
    words = np.ndarray(len(joined) - 7, "V8", joined, strides=(1,))
    masks = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)
    divisor, total = np.uint64(modulus), np.zeros(len(texts), np.uint64)
    for after in reversed(range(0, min(sizes.max(initial=0), _LONG_BYTES), 8)):
        word = words[np.maximum(ends - after, 0)].view(">u8") & masks.take(sizes - after, mode="clip")
        # NumPy divides by a constant several times faster than it takes a remainder.
        total = total * np.uint64(2**64 % modulus) + (word - word // divisor * divisor)
        total -= total // divisor * divisor
    for at in np.flatnonzero(sizes > _LONG_BYTES):
        total[at] = int.from_bytes(joined[8 + ends[at] - sizes[at] : 8 + ends[at]]) % modulus
    numbers = pl.Series(total.view(np.int64))
    return numbers if sizes.all() else numbers.scatter(np.flatnonzero(sizes == 0), None)

"""Faster group-bys: text keys in a byte each for few groups, and all keys in one integer for many."""

import math
from collections.abc import Sequence

import polars as pl


def group_narrow(rows: pl.LazyFrame, keys: Sequence[str], sums: Sequence[pl.Expr]) -> pl.DataFrame:
    """`rows.group_by(keys).agg(sums)` for a Parquet scan, on the guess that no text key has 256 values."""
    text = [key for key, dtype in rows.collect_schema().items() if key in keys and dtype == pl.String]
    bytes_ = [pl.col(key).cast(pl.Categorical(pl.Categories.random(physical=pl.UInt8))) for key in text]
    try:
        return rows.with_columns(bytes_).group_by(keys).agg(sums).collect()
    except pl.exceptions.ComputeError:
        return rows.with_columns(pl.col(text).cast(pl.Categorical)).group_by(keys).agg(sums).collect()


def group_packed(rows: pl.LazyFrame, keys: Sequence[str], sums: Sequence[pl.Expr]) -> pl.DataFrame:
    """`rows.group_by(keys).agg(sums)`, with text keys as Categorical. It holds the rows in memory."""
    text = [key for key, dtype in rows.collect_schema().items() if key in keys and dtype == pl.String]
    frame = rows.with_columns(pl.col(text).cast(pl.Categorical)).collect()
    spans: dict[str, tuple[int, int]] = {}
    for key in keys:
        column = frame[key]
        coded = column.dtype.is_integer() or column.dtype in (pl.Categorical, pl.Enum, pl.Boolean)
        if coded and frame.height and not column.null_count():
            low, high = int(column.to_physical().min()), int(column.to_physical().max())  # type: ignore[arg-type]
            if (
                max(-low, high) < 1 << 62
                and math.prod(span for _, span in spans.values()) * (high - low + 1) < 1 << 62
            ):
                spans[key] = (low, high - low + 1)
    if len(spans) < 2:
        return frame.lazy().group_by(keys).agg(sums).collect()

    terms, unpacked, stride = [], [], 1
    for key, (low, span) in spans.items():
        dtype = frame.schema[key]
        terms.append((pl.col(key).to_physical().cast(pl.Int64) - low) * stride)
        code = pl.col("packed") // stride % span + low
        physical = code.cast(frame[key].to_physical().dtype)
        unpacked.append(
            (physical.cat.to(dtype) if dtype in (pl.Categorical, pl.Enum) else physical).alias(key)
        )
        stride *= span
    packed = sum(terms[1:], terms[0]).alias("packed")
    grouped = frame.lazy().group_by(packed, *(key for key in keys if key not in spans)).agg(sums)
    return grouped.with_columns(unpacked).drop("packed").collect()

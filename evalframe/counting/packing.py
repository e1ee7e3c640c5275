"""Faster group-bys: text keys in a byte each for few groups, and all keys in one integer for many."""

import math
from collections.abc import Sequence

import polars as pl
from polars.selectors import by_dtype, by_name, integer

from evalframe.reading.truths import LISTED

MASSES = ("n", "weight", "weight_sq")
"""What each table sums: rows and, in a weighted log, their weights and squared weights."""
_ADDED = (*MASSES, LISTED)
_SLOTS_A_ROW = 4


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
    spans = _spans(frame, keys)
    if len(spans) < 2:
        return frame.lazy().group_by(keys).agg(sums).collect()

    unpacked = [pl.lit(None, frame.schema[key]).alias(key) for key in keys if not frame[key].count()]
    loose = [key for key in keys if key not in spans and frame[key].count()]
    terms, stride = [], 1
    width = pl.UInt32 if math.prod(map(len, spans.values())) < 1 << 32 else pl.UInt64
    for key, span in spans.items():
        dtype, code = frame.schema[key], pl.col(key).to_physical()
        terms.append((code.cast(pl.Int64) - span.start if span.start else code).cast(width) * stride)
        code = (pl.col("packed") // stride % len(span)).cast(pl.Int64) + span.start
        code = code.cast(frame[key].to_physical().dtype)
        unpacked.append(
            (code.cat.to(dtype) if isinstance(dtype, pl.Categorical | pl.Enum) else code).alias(key)
        )
        stride *= len(span)
    packed = frame.lazy().with_columns(packed=sum(terms[1:], terms[0]))
    names = [each.meta.output_name() for each in sums]
    adds_up = all(name in _ADDED or (name in frame.schema and not frame[name].count()) for name in names)
    if adds_up and not loose and stride <= _SLOTS_A_ROW * frame.height:
        grouped = _add_up_in_slots(
            packed.select("packed", by_name(names, require_all=False)).collect(), stride
        )
    else:
        grouped = packed.group_by("packed", *loose).agg(sums)
    return grouped.with_columns(unpacked).drop("packed").collect()


def _spans(frame: pl.DataFrame, keys: Sequence[str]) -> dict[str, range]:
    """The codes of each key that has them, for as many keys as one integer can hold."""
    coded = by_name(keys) & (integer() | by_dtype(pl.Categorical, pl.Enum, pl.Boolean))
    whole = [column.name for column in frame.select(coded) if frame.height and not column.null_count()]
    codes, spans = frame.lazy().select(pl.col(whole).to_physical()), dict[str, range]()
    lows, highs = pl.collect_all([codes.min(), codes.max()])
    for key in whole:
        low, high = int(lows[key].item()), int(highs[key].item())
        if max(-low, high, math.prod(map(len, spans.values())) * (high - low + 1)) < 1 << 62:
            spans[key] = range(low, high + 1)
    return spans


def _add_up_in_slots(rows: pl.DataFrame, slots: int) -> pl.LazyFrame:
    """An array with a slot for every key beats a hash table tenfold. Without an `n`, a row counts once."""
    import numpy as np

    keys, counts = rows["packed"].to_numpy(), np.zeros(slots, np.int64)
    np.add.at(counts, keys, 1)
    filled = np.flatnonzero(counts)
    totals = {"packed": pl.Series(filled).cast(rows.schema["packed"]), "n": pl.Series(counts[filled])}
    for column in rows.drop("packed"):
        totals[column.name] = column.clear(len(filled))
        if column.name in _ADDED:
            values = column.fill_null(0).to_numpy()
            np.add.at(total := np.zeros(slots, values.dtype), keys, values)
            totals[column.name] = pl.Series(total[filled])
    return pl.LazyFrame(totals)

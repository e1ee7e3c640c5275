"""Rows that share a cluster share a bucket. Buckets are independent, few, and hold no name.

A bucket must be the same on every engine and in every release, or merged shards would split a cluster. So it
is plain arithmetic: a name becomes a number modulo a prime, which is then scrambled. A whole number is
itself, however it is spelled; other text is its UTF-8 bytes, read as one big-endian number. Two clusters in
one bucket do no harm.
"""

from typing import Any

import polars as pl

from evalframe.rows import engines

BUCKETS = 1024
_PRIME = 2_038_074_743
"""Under 2**31, so that no product overflows Int64, which Spark would refuse."""
_LONG_BYTES = 128
_WHOLE_FLOATS = 1e18


def with_buckets(frame: pl.LazyFrame, role: str, fills_blanks: bool = False) -> pl.LazyFrame:
    """Add the `bucket` of each row's `role`.

    Where that has no value it is null or, with `fills_blanks`, the row's example is a cluster of its own.
    """
    schema = frame.collect_schema()
    number = _number(pl.col(role), schema[role])
    if fills_blanks:
        frame, number = frame.with_columns(bucket=number), pl.col("bucket")
        own = number.map_batches(
            lambda rows: pl.int_range(len(rows), eager=True), pl.Int64, is_elementwise=True
        )
        if "id" in schema:
            own = _number(pl.when(number.is_null()).then("id"), schema["id"])
        number = pl.when(number.is_not_null()).then(number).otherwise(own)
    # Unsigned remainders are the faster ones.
    return frame.with_columns(bucket=number.cast(pl.UInt64)).with_columns(
        bucket=_scrambled(pl, pl.col("bucket"))
    )


def _number(name: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if dtype.is_integer() and dtype not in (pl.UInt64, pl.Int128, pl.UInt128):
        return name.cast(pl.Int64) % _PRIME
    text = name.cast(pl.String)
    if dtype.is_float() or dtype.is_decimal():
        value = name.cast(pl.Float64)
        is_whole = (value == value.floor()) & (value.abs() < _WHOLE_FLOATS)
        whole = name.cast(pl.Int64, strict=False).cast(pl.String)
        text = pl.when(is_whole).then(whole).when(value.is_not_nan()).then(text)
    return text.map_batches(_numbers_of, pl.Int64, is_elementwise=True)


def _numbers_of(names: pl.Series) -> pl.Series:
    # Looking is far cheaper than stripping.
    if names.str.starts_with(" ").any() or names.str.ends_with(" ").any():
        names = names.str.strip_chars(" ")
    whole = names.str.strip_suffix(".0") if names.str.ends_with(".0").any() else names
    numbers = whole.cast(pl.Int64, strict=False) % _PRIME
    if numbers.null_count() == names.null_count():
        return numbers
    sizes = names.str.len_bytes().fill_null(0)
    of_bytes = _of_last_bytes(names.fill_null(""), min(int(sizes.max()), _LONG_BYTES))  # type: ignore[arg-type]
    if len(long := (sizes > _LONG_BYTES).arg_true()):
        of_bytes.scatter(long, [int.from_bytes(name.encode()) % _PRIME for name in names.gather(long)])
    return numbers.fill_null(of_bytes.set(sizes == 0, None))


def _of_last_bytes(names: pl.Series, size: int) -> pl.Series:
    import numpy as np

    words = size // 8 + (size % 8 > 0) or 1
    padded = ("\0" * (8 * words) + names).cast(pl.Binary).bin.tail(8 * words)
    table = padded.bin.reinterpret(dtype=pl.Array(pl.UInt64, words), endianness="big").to_numpy()
    prime, total = np.uint64(_PRIME), np.zeros(len(names), np.uint64)
    for word in table.T:
        # NumPy divides by a constant several times faster than it takes a remainder.
        total = total * np.uint64(2**64 % _PRIME) + (word - word // prime * prime)
        total -= total // prime * prime
    return pl.Series(total.view(np.int64))


def with_remote_buckets(ns: Any, frame: Any, role: str, fills_blanks: bool = False) -> Any:
    """`with_buckets` for a narwhals frame of Spark or DuckDB."""
    number = _remote_number(ns, frame, role)
    if fills_blanks and "id" in frame.collect_schema():
        number = f"COALESCE({number}, {_remote_number(ns, frame, 'id')})"
    elif fills_blanks:
        frame, number = engines.with_hash(frame, []), f"COALESCE({number}, key)"
    frame = engines.with_sql(frame, {"bucket": f"(({number}) % {_PRIME} + {_PRIME}) % {_PRIME}"})
    return frame.with_columns(bucket=_scrambled(ns, ns.col("bucket"))).drop("key", strict=False)


def _remote_number(ns: Any, frame: Any, role: str) -> str:
    dtype, is_spark = frame.collect_schema()[role], frame.implementation.is_spark_like()
    if dtype.is_integer() and dtype not in (ns.UInt64, ns.Int128, ns.UInt128):
        return f"CAST({role} AS BIGINT)"
    text = f"TRIM(CAST({role} AS STRING))"
    if dtype.is_float() or dtype.is_decimal():
        text = (
            f"CASE WHEN ISNAN(CAST({role} AS DOUBLE)) THEN NULL WHEN ABS({role}) >= {_WHOLE_FLOATS} THEN "
            f"{text} WHEN {role} = FLOOR({role}) THEN CAST(CAST({role} AS BIGINT) AS STRING) ELSE {text} END"
        )
    whole = f"TRY_CAST(REGEXP_EXTRACT({text}, '^([+-]?[0-9]+)([.]0)?$', 1) AS BIGINT)"
    # Four bytes at a time, after zeros that fill the first four.
    digits = f"HEX(CAST({text} AS BINARY))" if is_spark else f"HEX(ENCODE({text}))"
    filled = f"CONCAT(REPEAT('0', (8 - LENGTH({digits}) % 8) % 8), {digits})"
    words = f"REGEXP_EXTRACT_ALL({filled}, '.{{8}}', 0)"
    if is_spark:
        step = f"(total * {2**32 % _PRIME} + CAST(CONV(word, 16, 10) AS BIGINT)) % {_PRIME}"
        of_bytes = f"AGGREGATE({words}, 0L, (total, word) -> {step})"
    else:
        values = f"LIST_TRANSFORM({words}, LAMBDA word: CAST('0x' || word AS BIGINT))"
        step = f"(total * {2**32 % _PRIME} + word) % {_PRIME}"
        of_bytes = f"LIST_REDUCE({values}, LAMBDA total, word: {step}, 0::BIGINT)"
    return f"CASE WHEN {text} <> '' THEN COALESCE({whole}, {of_bytes}) END"


def _scrambled(ns: Any, number: Any) -> Any:
    """Buckets must fill as if at random, even from 1, 2, 3: their spread is what shows the clusters' size."""
    for offset in (907_633_385, 362_436_069):
        shifted = number + offset
        number = shifted * shifted % _PRIME
    return (number % BUCKETS).cast(ns.Int16)

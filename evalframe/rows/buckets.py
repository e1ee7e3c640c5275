"""Hashes clusters into a few buckets, so that the counts keep each cluster's rows together but no name.

A bucket must be the same on every engine and in every release, or merged shards would split a cluster. So it
is plain arithmetic: a name becomes a number modulo a prime, which is then scrambled. A whole number is
itself, however it is spelled; other text is its UTF-8 bytes, read as one big-endian number. Two clusters in
one bucket do no harm.
"""

from dataclasses import replace

import polars as pl

from evalframe.options import Request
from evalframe.rows.engines.polars import bytes_modulo
from evalframe.rows.engines.protocol import AnyExpr, AnyFrame, AnyType, Engine
from evalframe.rows.ids import fits_int64
from evalframe.rows.rows import SomeRows
from evalframe.schema.roles import Roles

BUCKETS = 1024
_PRIME = 2_038_074_743
"""Under 2**31, so that no product overflows Int64, which Spark would refuse."""
_WHOLE_FLOATS = 1e18


def bucketed_role(request: Request, roles: Roles) -> str | None:
    """Return the role whose values are the clusters, if any. The repeats of one example are a cluster too."""
    if "cluster" in roles.positions:
        return "cluster"
    return "id" if request.pairs_by_id and "repeat" in roles.positions else None


def with_buckets(rows: SomeRows, request: Request) -> SomeRows:
    """Add the `bucket` of each row's cluster, if the log has clusters.

    A row without a cluster gets null. If the cluster was only found by its name, a blank must not make the
    log fail, so the row's example becomes a cluster of its own.
    """
    if (role := bucketed_role(request, rows.roles)) is None:
        return rows
    engine, ns, schema = rows.engine, rows.engine.ns, rows.frame.collect_schema()
    frame, number = _number(engine, rows.frame, ns.col(role), schema[role])
    bucket = ns.col("bucket")
    if rows.roles.has_found_cluster:
        frame = frame.with_columns(bucket=number)
        if "id" in schema:
            frame, own = _number(engine, frame, ns.when(bucket.is_null()).then(ns.col("id")), schema["id"])
        else:
            frame = engine.with_native(frame, {"row": engine.row_number(engine.column("bucket"))})
            own = ns.col("row") % _PRIME
        number = ns.when(~bucket.is_null()).then(bucket).otherwise(own)
    # In Polars, unsigned remainders are the faster ones.
    frame = frame.with_columns(bucket=number.cast(ns.UInt64 if engine.is_local else ns.Int64))
    # Buckets must fill as if at random, even from 1, 2, 3: their spread is what shows the clusters' size.
    for offset in (907_633_385, 362_436_069):
        shifted = bucket + offset
        bucket = shifted * shifted % _PRIME
    return replace(rows, frame=frame.select(*schema, bucket=(bucket % BUCKETS).cast(ns.Int16)))


def _number(engine: Engine, frame: AnyFrame, name: AnyExpr, dtype: AnyType) -> tuple[AnyFrame, AnyExpr]:
    """Return a name's number modulo the prime, null for a blank, and the frame to compute it on."""
    ns = engine.ns
    if fits_int64(dtype):
        return frame, name.cast(ns.Int64) % _PRIME
    text = engine.as_text(name, dtype)
    if dtype.is_float() or dtype.is_decimal():
        value, whole = name.cast(ns.Float64), engine.to_integer(name, dtype, pl.Int64())
        is_whole = (value.abs() < _WHOLE_FLOATS) & (value == whole.cast(ns.Float64))
        text = ns.when(is_whole).then(whole.cast(ns.String)).otherwise(text)
    if engine.is_local:
        return frame, text.map_batches(_numbers_of_batch, pl.Int64, is_elementwise=True)
    text, frame = (
        ns.col("text"),
        frame.with_columns(text=text.str.strip_chars_start(" ").str.strip_chars_end(" ")),
    )
    whole = engine.to_integer(engine.replace(text, r"[.]0$", ""), ns.String(), pl.Int64())
    frame = frame.with_columns(whole=whole % _PRIME)
    frame = frame.with_columns(text=ns.when(ns.col("whole").is_null() & (text != "")).then(text))
    frame = engine.with_native(frame, {"of_bytes": engine.bytes_modulo(engine.column("text"), _PRIME)})
    return frame, ns.coalesce("whole", "of_bytes")


def _numbers_of_batch(names: pl.Series) -> pl.Series:
    """The fast path of `_number` for text, which skips each step that no name in the batch needs."""
    if names.str.starts_with(" ").any() or names.str.ends_with(" ").any():
        names = names.str.strip_chars(" ")
    whole = names.str.strip_suffix(".0") if names.str.ends_with(".0").any() else names
    numbers = whole.cast(pl.Int64, strict=False) % _PRIME
    return (
        numbers
        if numbers.null_count() == names.null_count()
        else numbers.fill_null(bytes_modulo(names, _PRIME))
    )

"""Decides which spellings of an id name the same example, within a log and in the join to its truth."""

from dataclasses import replace
from typing import Literal

import polars as pl

from evalframe.errors import InputError, quoted
from evalframe.rows.engines.protocol import AnyExpr, AnyFrame, AnyType, Engine
from evalframe.rows.rows import SomeRows
from evalframe.schema.roles import Roles

KEY = "joined_on"
"""The column that holds an id in the type that the log and the truth table share."""
IdKind = Literal["whole", "wide", "other"]
"""What a log's ids are: 64-bit integers, numbers that may pass 64 bits, or anything else."""
_ROUNDED = r"^-?(\d(\.\d+)?[eE]\+(1[1-9]|[2-9]\d)|\d{17,}\.0)$"


def fits_int64(dtype: AnyType) -> bool:
    """Whether a type of Polars or narwhals holds only integers that Int64 holds too."""
    return bool(dtype.is_integer()) and str(dtype) not in ("UInt64", "Int128", "UInt128")


def id_kind(dtype: AnyType) -> IdKind:
    """Classify the type of a log's ids, which decides the type that they are joined in."""
    return "whole" if fits_int64(dtype) else "wide" if dtype.is_integer() or dtype.is_decimal() else "other"


def with_tidy_ids(rows: SomeRows) -> SomeRows:
    """Strip ids that are text, make blank ones null, and write 7.0 as 7."""
    return replace(rows, frame=tidied(rows.engine, rows.frame)) if "id" in rows.roles.positions else rows


def tidied(engine: Engine, frame: AnyFrame) -> AnyFrame:
    """Apply the rule of `with_tidy_ids` to the `id` column of a bare frame."""
    ns = engine.ns
    is_text = frame.collect_schema()["id"] in (ns.String, ns.Categorical, ns.Enum)
    return frame.with_columns(id=_tidy(engine, ns.col("id").cast(ns.String))) if is_text else frame


def _tidy(engine: Engine, text: AnyExpr) -> AnyExpr:
    ns, cell = engine.ns, engine.strip(text)
    # An export from pandas writes 7 as 7.0 once its column has a gap.
    whole = engine.replace(cell, r"^(-?\d+)\.0$", "$1")
    return ns.when(cell.str.ends_with(".0")).then(whole).otherwise(ns.when(cell != "").then(cell))


def join_key(engine: Engine, dtype: AnyType, key_type: pl.DataType) -> AnyExpr:
    """Convert a tidy `id` column of this type to the `KEY`, which is null for an id that cannot match."""
    ns, column = engine.ns, engine.ns.col("id")
    if dtype == ns.Datetime:
        dtype = ns.Datetime("ns", dtype.time_zone)
    text = column if dtype == ns.String else _tidy(engine, engine.as_text(column, dtype))
    if key_type == pl.String:
        key = text
    elif dtype.is_integer():
        key = engine.to_integer(column, dtype, key_type)
    elif dtype.is_numeric():
        key = _if_whole(engine, column, dtype, key_type)
    else:
        # R writes 100000 as 1e+05.
        number = engine.to_float(text)
        exact = ns.when(number.abs() < 2**53).then(_if_whole(engine, number, ns.Float64(), key_type))
        key = ns.coalesce(engine.to_integer(text, ns.String(), key_type), exact)
    return key.alias(KEY)


def _if_whole(engine: Engine, number: AnyExpr, dtype: AnyType, key_type: pl.DataType) -> AnyExpr:
    whole = engine.to_integer(number, dtype, key_type)
    # Spark takes no floor of infinity, and rounds a wide decimal to compare it with a wide integer.
    return engine.ns.when(number % 1 == 0 if dtype.is_decimal() else whole == number).then(whole)


def key_type_for(engine: Engine, truths: list[AnyFrame], log_ids: IdKind) -> pl.DataType:
    """Choose the type of the `KEY`, from the tidy ids of the truth tables and the kind of the log's.

    If either side holds only whole numbers, text such as 007 is the number that it spells.
    """
    ns, types = engine.ns, [each.collect_schema()["id"] for each in truths]
    if all(map(fits_int64, types)):
        return pl.Int128() if log_ids == "wide" else pl.Int64()
    readings = {"text": pl.String(), "wide": pl.Int128(), "whole": pl.Int64()}
    keys = engine.concat(
        [
            each.select(join_key(engine, dtype, kind).alias(name) for name, kind in readings.items())
            for each, dtype in zip(truths, types, strict=True)
        ]
    )
    distinct = (ns.col(name).n_unique().alias(f"distinct_{name}") for name in ("text", "wide"))
    counts = engine.collect(keys.select(ns.col(*readings).count(), *distinct))
    text, wide, whole, texts, numbers = counts.fill_null(0).row(0)
    if log_ids == "other" and (wide < text or numbers < texts):
        return pl.String()
    return pl.Int64() if log_ids != "wide" and whole == wide else pl.Int128()


def refuse_rounded(ids: pl.Series, roles: Roles, where: str) -> None:
    """Refuse ids that lost their last digits in a float or a spreadsheet, and so would match wrongly."""
    rounded = ids.clear()
    if ids.dtype.is_float():
        rounded = ids.filter(ids.is_finite() & (ids.abs() > 2 ** (53 if ids.dtype == pl.Float64 else 24)))
    elif ids.dtype == pl.String:
        rounded = ids.filter(ids.str.strip_chars().str.contains(_ROUNDED))
    if len(rounded):
        raise InputError(
            f"Column {roles.name('id')!r} of {where} holds {quoted(rounded, 1)}, an id that was rounded as a "
            "float and has lost its last digits. Export the ids again, as text or as integers."
        )

"""Decides which spellings of an id name the same example."""

from typing import Literal

import polars as pl

from evalframe.errors import InputError, quoted
from evalframe.schema.roles import Roles


def tidy_id(text: pl.Expr) -> pl.Expr:
    """Null if blank. An export from pandas writes 7 as 7.0 once its column has a gap."""
    cell = text.str.strip_chars()
    return (
        pl.when(cell.str.ends_with(".0"))
        .then(cell.str.replace(r"^(-?\d+)\.0$", "$1"))
        .when(cell != "")
        .then(cell)
    )


KEY = "joined_on"


IdKind = Literal["whole", "wide", "other"]
"""Of the log's ids: integers, ones that may pass 64 bits, or anything else."""


_ROUNDED = r"^-?(\d(\.\d+)?[eE]\+(1[1-9]|[2-9]\d)|\d{17,}\.0)$"


def refuse_rounded(ids: pl.Series, roles: Roles, where: str) -> None:
    """An id that has been through a float or a spreadsheet may have lost the digits to match on."""
    if ids.dtype.is_float():
        rounded = ids.filter(ids.is_finite() & (ids.abs() > 2 ** (53 if ids.dtype == pl.Float64 else 24)))
    else:
        rounded = (
            ids.filter(ids.str.strip_chars().str.contains(_ROUNDED))
            if ids.dtype == pl.String
            else ids.clear()
        )
    if len(rounded):
        raise InputError(
            f"Column {roles.name('id')!r} of {where} holds {quoted(rounded, 1)}, an id that was rounded as a "
            "float and has lost its last digits. Export the ids again, as text or as integers."
        )


def key_type_for(columns: list[pl.Series], log_ids: IdKind) -> pl.DataType:
    """If either side holds only whole numbers, text such as 007 is the number that it spells."""
    if all(each.dtype in (pl.Int32, pl.Int64) for each in columns):
        return pl.Int128() if log_ids == "wide" else pl.Int64()
    text, numbers = (
        pl.concat(each.to_frame().select(join_key("id", each.dtype, dtype)) for each in columns).to_series()
        for dtype in (pl.String(), pl.Int128())
    )
    if log_ids == "other" and (numbers.count() < text.count() or numbers.n_unique() < text.n_unique()):
        return pl.String()
    fits = log_ids != "wide" and numbers.cast(pl.Int64, strict=False).count() == numbers.count()
    return pl.Int64() if fits else pl.Int128()


def join_key(name: str, dtype: pl.DataType, key_type: pl.DataType) -> pl.Expr:
    """Null for an id that cannot match."""
    column = pl.col(name)
    if dtype.is_integer():
        return column.cast(key_type, strict=False).alias(KEY)
    if isinstance(dtype, pl.Datetime):
        column = column.dt.cast_time_unit("ns")
    text = tidy_id(column.cast(pl.String))
    if key_type == pl.String:
        return text.alias(KEY)
    # R writes 100000 as 1e+05.
    number = column if dtype.is_numeric() else text.cast(pl.Float64, strict=False)
    is_whole = (number == number.floor()) & (dtype.is_numeric() or number.abs() < 2**53)
    exact = pl.when(is_whole).then(number.cast(key_type, strict=False))
    return (exact if dtype.is_numeric() else pl.coalesce(text.cast(key_type, strict=False), exact)).alias(KEY)

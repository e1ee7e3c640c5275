"""Writes SQL about a user's column that means the same in Polars, DuckDB and Spark."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import polars as pl

from evalframe.schema.numbers import NO_VALUE, uses_decimal_comma
from evalframe.schema.spellings import key_of

PLAIN = "{}"
TEXT = "CAST({} AS STRING)"
DOUBLE = "CAST({} AS DOUBLE)"
MOMENT = "CAST({} AS TIMESTAMP)"
NUMBER = f"TRY_CAST(TRIM({TEXT}) AS DOUBLE)"
DAY = f"SUBSTR({TEXT}, 1, 10)"
DAYS = (DAY, DAY.format(MOMENT))
NAN = "CAST('NaN' AS DOUBLE)"
_COMMA_NUMBER = f"TRY_CAST(REPLACE(TRIM({TEXT}), ',', '.') AS DOUBLE)"
_MANY_NUMBERS, _STRAY_WORDS = 50, 0.1
_FLAG = f"(LOWER(TRIM({TEXT})) = 'true')"
_CLOCK = f"SUBSTR({TEXT}, 1, 8)"


class Understood(NamedTuple):
    """How SQL should read a column, and some of its values when they are read so."""

    operand: str
    """The SQL for the column in a table that was read with types."""
    reading: str
    """The SQL for the column as it is here, with `{}` in its place."""
    may_be_nan: bool
    values: pl.Series


def understood(values: pl.Series, path: Sequence[str], is_untyped: bool, by_day: bool = True) -> Understood:
    """Decide whether some values are numbers, flags, days or text, and how SQL reads them as such."""
    reading, is_plain = _reading(values, is_untyped, by_day)
    read = values.to_frame("value").select(pl.sql_expr(reading.format("value"))).to_series()
    column = ".".join('"' + step.replace('"', '""') + '"' for step in path)
    is_float = read.dtype.is_float()
    return Understood(
        column if is_plain else reading.format(column),
        reading,
        is_float,
        read.fill_nan(None) if is_float else read,
    )


def _reading(values: pl.Series, is_untyped: bool, by_day: bool) -> tuple[str, bool]:
    """Return the SQL that reads these values, and whether a table with types needs none."""
    dtype = values.dtype
    if dtype.is_integer() or dtype in (pl.Boolean, pl.Float64, pl.Duration):
        return PLAIN, True
    if dtype.is_numeric():
        return DOUBLE, False
    if isinstance(dtype, pl.Datetime):
        return DAYS[1] if by_day else MOMENT, False
    if dtype == pl.Time:
        return _CLOCK, False
    if dtype == pl.Date:
        return DAY, False
    cells = values.cast(pl.String).unique().drop_nulls()
    words = cells.str.strip_chars(" ").str.to_lowercase()
    filled = words.filter(~words.is_in(NO_VALUE))
    if filled.is_empty():
        return TEXT, True
    if by_day and cells.str.contains(r"^\d{4}-\d\d-\d\d").all():
        return DAY, False
    if is_untyped:
        is_clean = len(filled) == len(words) and (words == cells.str.to_lowercase()).all()
        if words.is_in(["true", "false"]).all():
            return _FLAG, is_clean
        if uses_decimal_comma(filled.head(1000)):
            filled, number, is_clean = filled.str.replace(",", "."), _COMMA_NUMBER, False
        else:
            number = NUMBER
        numbers = filled.cast(pl.Float64, strict=False)
        if _are_amounts(filled, numbers, by_day):
            return number, is_clean and not (numbers.has_nulls() or filled.str.contains(r"^[+-]?0\d").any())
        return TEXT, numbers.has_nulls() and not filled.str.contains(r"^\d{4}-\d\d-\d\d").all()
    return TEXT, True


def _are_amounts(words: pl.Series, numbers: pl.Series, may_cut: bool) -> bool:
    """Whether words are amounts. Among a few, two that are one number are names, as 3.1 and 3.10 are."""
    if may_cut and numbers.n_unique() > _MANY_NUMBERS:
        return numbers.null_count() <= _STRAY_WORDS * len(words)
    is_exact = not numbers.has_nulls() and (numbers.is_infinite() | (numbers.abs() < 2**53)).all()
    return is_exact and numbers.n_unique() == len(set(map(key_of, words)))


def whole_if_can(value: Any) -> Any:
    """Turn a float that is exactly a whole number into an int."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def literal(value: object) -> str:
    """Spell a Python value as an SQL literal."""
    if isinstance(value, bool | int):
        return str(value).upper()
    if isinstance(value, datetime):
        return MOMENT.format(f"'{value:%Y-%m-%d %H:%M:%S.%f}'".replace(".000000", ""))
    if isinstance(value, timedelta):
        return f"INTERVAL '{value // timedelta(microseconds=1)} microseconds'"
    if not isinstance(value, float):
        return "'" + str(value).replace("'", "''") + "'"
    if math.isinf(value):
        return DOUBLE.format(f"'{value}'")
    # DuckDB reads a long decimal as one, and rounds twice.
    return repr(value) if len(repr(value)) < 16 or "e" in repr(value) else f"{value!r}e0"

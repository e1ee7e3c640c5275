"""A case's set of tags as one text, so that it is counted, joined and paired as any label is.

The text is `LISTED` and the tags, or `FLAGGED` and the 0/1 columns as the bits of some numbers.
"""

from collections.abc import Sequence
from typing import Any

import polars as pl

from evalframe.errors import InputError, argument
from evalframe.rows import sql
from evalframe.rows.nested import as_list
from evalframe.schema.numbers import NO_VALUE
from evalframe.schema.roles import Roles
from evalframe.schema.spellings import key_of

LISTED, FLAGGED, BETWEEN = "\x02", "\x03", "\x1f"
MISFIT = FLAGGED + "#"
"""With its length, a vector that has too many flags or too few."""
BITS = 50
_NO_FLAG = -(1 << 56)
"""Makes a number negative, whatever its other bits."""
NO_WORDS, YES_WORDS = ("0", "0.0", "false", "no", "n"), ("1", "1.0", "true", "yes", "y")
TELLING_ROWS = 8


def with_tags(frame: pl.LazyFrame, roles: Roles, schema: pl.Schema) -> pl.LazyFrame:
    texts = {}
    for role in roles.tagged:
        source = str(roles.positions[role])
        column, dtype = pl.col(source), schema[source]
        if flags := roles.flags_of(role):
            items = {flag: pl.col(str(roles.positions[flag])) for flag in flags}
            size = None
            if roles.positions[flags[0]] == roles.positions[flags[-1]] and len(flags) > 1:
                if not dtype.is_nested():
                    column = column.replace(NO_VALUE, None)
                vector, size = as_list(column, dtype), f"size_{role}"
                items = {flag: vector.list.get(at, null_on_oob=True) for at, flag in enumerate(flags)}
                items[size] = vector.list.len()
            frame = frame.with_columns(**items)
            types = frame.collect_schema()
            texts[role] = pl.sql_expr(flags_sql([(flag, types[flag]) for flag in flags], size))
        elif dtype.is_nested():
            texts[role] = LISTED + column.cast(pl.List(pl.String)).list.join(BETWEEN)
        else:
            # A blank cell is a case with no tags, but a list that is not there is missing.
            text = column.cast(pl.String)
            texts[role] = LISTED + (text.fill_null("") if roles.separator else text)
    return frame.with_columns(**texts)


def flags_sql(columns: Sequence[tuple[str, Any]], size: str | None = None) -> str:
    """From columns and their types. Null if one is. `size` is the length of the vector that holds them."""
    numbers = (
        " + ".join(
            _bit(column, dtype, 1 << at) for at, (column, dtype) in enumerate(columns[start : start + BITS])
        )
        for start in range(0, len(columns), BITS)
    )
    text = f"'{FLAGGED}' || " + " || ',' || ".join(sql.TEXT.format(f"({each})") for each in numbers)
    if size is None:
        return text
    return f"CASE WHEN {size} <> {len(columns)} THEN '{MISFIT}' || {sql.TEXT.format(size)} ELSE {text} END"


def _bit(column: str, dtype: Any, bit: int) -> str:
    if str(dtype) == "Boolean":
        return f"CAST({column} AS BIGINT) * {bit}"
    if dtype.is_numeric():
        no, yes, given = f"{column} = 0", f"{column} = 1", f"{column} <> {sql.NAN if dtype.is_float() else 0}"
    else:
        word = f"LOWER(TRIM({sql.TEXT.format(column)}))"
        no, yes, blank = (
            f"{word} IN ({', '.join(map(sql.literal, each))})" for each in (NO_WORDS, YES_WORDS, NO_VALUE)
        )
        given = f"NOT ({blank})"
    return f"CASE WHEN {no} THEN 0 WHEN {yes} THEN {bit} WHEN {given} THEN CAST({_NO_FLAG} AS BIGINT) END"


def not_a_flag(fault: str) -> InputError:
    return InputError(
        f"{fault}, and the column of a label must hold 0 or 1. Recode any mark for unsure; pass "
        f"probabilities as {argument('score')}."
    )


def default_of(label: object) -> str:
    """A `truth_default`: 0 or false is no tag, and any other label is that one tag."""
    return LISTED + ("" if key_of(label) == 0 else str(label))


def in_words(text: str, separator: str | None) -> str:
    """The same for the same set, in whatever order."""
    return ", ".join(
        sorted({each.strip() for each in text[1:].replace(separator or BETWEEN, BETWEEN).split(BETWEEN)})
    )

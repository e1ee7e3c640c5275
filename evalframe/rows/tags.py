"""Encodes a case's set of tags as one text, so that it is counted, joined and paired as any label is.

The text is `LISTED` and the tags, or `FLAGGED` and the 0/1 columns as the bits of some numbers.
"""

from collections.abc import Sequence
from typing import Any

from evalframe.errors import InputError, argument
from evalframe.rows import sql
from evalframe.rows.engines.protocol import AnyExpr, AnyFrame, AnyType, Engine
from evalframe.rows.nested import with_items
from evalframe.schema.numbers import NO_VALUE
from evalframe.schema.roles import Roles
from evalframe.schema.spellings import key_of

LISTED, FLAGGED, BETWEEN = "\x02", "\x03", "\x1f"
MISFIT = FLAGGED + "#"
"""This marks a vector that has too many flags or too few, and is followed by its length."""
BITS = 50
_NO_FLAG = -(1 << 56)
"""This makes a number negative, whatever its other bits, and so marks a value that is not 0 or 1."""
NO_WORDS, YES_WORDS = ("0", "0.0", "false", "no", "n"), ("1", "1.0", "true", "yes", "y")
TELLING_ROWS = 8
"""With fewer rows than this, lists of 0 and 1 could be tags as well as flags."""


def with_tags(engine: Engine, frame: AnyFrame, roles: Roles) -> AnyFrame:
    """Add a column for each role that holds tags, with each row's set encoded as one text."""
    ns, schema = engine.ns, frame.collect_schema()
    for role in roles.tagged:
        source = str(roles.positions[role])
        if flags := roles.flags_of(role):
            columns, size = [str(roles.positions[flag]) for flag in flags], None
            if columns[0] == columns[-1] and len(flags) > 1:
                frame, size = with_items(engine, frame, source, flags, NO_VALUE), "size"
            else:
                frame = frame.with_columns(
                    **{flag: ns.col(own) for flag, own in zip(flags, columns, strict=True)}
                )
            types = frame.collect_schema()
            frame = engine.with_native(
                frame, {role: engine.sql(_flags_sql([(flag, types[flag]) for flag in flags], size))}
            )
            continue
        if schema[source].is_nested():
            frame = engine.with_native(frame, {role: engine.join_items(engine.column(source), BETWEEN)})
            text = ns.col(role)
        else:
            # A blank cell is a case with no tags, but a list that is not there is missing.
            text = ns.col(source).cast(ns.String)
            text = text.fill_null("") if roles.separator else text
        frame = frame.with_columns(ns.concat_str(ns.lit(LISTED), text).alias(role))
    return frame


def of_booleans(ns: Any, flags: Sequence[AnyExpr]) -> AnyExpr:
    """Encode a Boolean expression for each label as the text of a set of tags."""
    numbers = (
        ns.sum_horizontal(
            *(flag.cast(ns.Int64) * (1 << at) for at, flag in enumerate(flags[start : start + BITS]))
        )
        for start in range(0, len(flags), BITS)
    )
    return ns.concat_str(
        ns.lit(FLAGGED), ns.concat_str(*(each.cast(ns.String) for each in numbers), separator=",")
    )


def _flags_sql(columns: Sequence[tuple[str, AnyType]], size: str | None) -> str:
    """Encode columns of flags as a set's text, or null if one is null. `size` is their vector's length."""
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
    """Return the error for a label's column that holds something other than 0 or 1."""
    return InputError(
        f"{fault}, and the column of a label must hold 0 or 1. Recode any mark for unsure; pass "
        f"probabilities as {argument('score')}."
    )


def default_of(label: object) -> str:
    """Encode a `truth_default` as a set: 0 or false is no tag, and any other label is that one tag."""
    return LISTED + ("" if key_of(label) == 0 else str(label))


def in_words(text: str, separator: str | None) -> str:
    """Spell an encoded list of tags so that the same set, in any order, gives the same text."""
    return ", ".join(
        sorted({each.strip() for each in text[1:].replace(separator or BETWEEN, BETWEEN).split(BETWEEN)})
    )

"""Decides which spellings of a label, a slice or a model are one value."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any

import polars as pl

from evalframe.options import Label

_WHOLE = re.compile(r"[+-]?(0|[1-9][0-9]*)(\.0+|,00?)?")
_EXPONENT = re.compile(r"[+-]?[0-9](\.[0-9]+[eE][+-]?|e[+-])[0-9]{1,2}")
_FRACTION = re.compile(r"[+-]?[0-9]*[.,][0-9]+([eE][+-]?[0-9]+)?|[0-9]e-[0-9]+")
BOOLEANS = {"true": 1, "false": 0}

Key = int | str
"""What identifies a class: a whole number, or its cleaned text."""


def key_of(label: object) -> Key:
    """Return the key that identifies a label: `1`, `1.0`, `"1"` and `True` are 1, and `"007"` stays text."""
    if isinstance(label, int) or (isinstance(label, float) and label.is_integer()):
        return int(label)
    return _key_of_text(str(label))


@lru_cache(maxsize=1 << 15)
def _key_of_text(spelled: str) -> Key:
    text = clean(spelled)
    if len(text) < 40:
        if whole := _WHOLE.fullmatch(text):
            return int(text[: whole.end(1)])
        if _EXPONENT.fullmatch(text) and (number := Decimal(text)) == number.to_integral_value():
            return int(number)
    return BOOLEANS.get(text.lower(), text)


def clean(label: object) -> str:
    """Spell a label as stripped text in Unicode's composed form."""
    return unicodedata.normalize("NFC", str(label)).replace("\N{NO-BREAK SPACE}", " ").strip()


def fold_case(key: Key) -> Key:
    """Return a key that ignores case."""
    return key.casefold() if isinstance(key, str) else key


def is_missing(label: object, declared: Iterable[Label] = ()) -> bool:
    """Whether a label is null, NaN or blank. The text "nan" is missing unless it is a declared label."""
    if isinstance(label, str):
        text = label.strip()
        return not text or (text in ("nan", "NaN") and text not in declared)
    return label is None or label != label


def is_fraction(key: Key) -> bool:
    """Whether a key spells a number that is not whole, and so is more likely a score than a label."""
    return isinstance(key, str) and bool(_FRACTION.fullmatch(key))


def as_text(column: str | pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Cast a column to text in which 1.0 and 1 agree, and NaN is null."""
    value = pl.col(column) if isinstance(column, str) else column
    if dtype.is_float():
        return value.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return value.cast(pl.String)


def mixed_columns(schemas: Iterable[Mapping[str, Any]]) -> list[str]:
    """List the columns that must become text before tables of these schemas can be concatenated."""
    types: dict[str, set[Any]] = {}
    for schema in schemas:
        for name, dtype in schema.items():
            types.setdefault(name, set()).add(dtype)
    return [
        name
        for name, kinds in types.items()
        if len(kinds) > 1 and not all(kind.is_integer() or kind.is_nested() for kind in kinds)
    ]


def stack(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Concatenate tables whose labels and keys may have different types."""
    if len(frames) == 1:
        return frames[0]
    if mixed := mixed_columns(frame.schema for frame in frames):
        frames = [
            frame.with_columns(as_text(name, frame.schema[name]) for name in mixed if name in frame.schema)
            for frame in frames
        ]
    return pl.concat(frames, how="diagonal_relaxed")


_DENSE = 4
"""Numbers that fill one in so many places of their range are ticked off in it, and need no sorting."""


def may_repeat(rows: pl.DataFrame) -> bool:
    """Whether two rows could be equal; False is certain. Sorting beats a hash table severalfold here."""
    import numpy as np

    column = rows.to_series()
    if rows.width > 1 or column.dtype != pl.Int64 or column.has_nulls():
        column = rows.hash_rows()
    elif not (narrow := column.cast(pl.Int32, strict=False)).has_nulls():
        column = narrow
    numbers = column.to_numpy(writable=True)
    if not (numbers[1:] > numbers[:-1]).all():
        if (span := int(numbers.max()) - int(low := numbers.min()) + 1) <= _DENSE * len(numbers):
            seen = np.zeros(span, bool)
            seen[numbers - low] = True
            return bool(np.count_nonzero(seen) < len(numbers))
        numbers.sort()
    return bool((numbers[1:] == numbers[:-1]).any())

"""The label rules, for the values of slices, folds and repeats."""

import polars as pl

from evalframe.schema.spellings import BOOLEANS, Key, clean, is_missing, key_of


def respelling(values: pl.Series, is_untyped: bool) -> pl.Expr | None:
    """An expression that gives each value of a text key one spelling, or makes it an integer if its source
    had no types. None if the key is tidy already.
    """
    spellings = sorted(values.unique().drop_nulls(), key=lambda text: (len(text), text))
    keys = {text: key_of(text) for text in spellings if not is_missing(text)}
    shown: dict[Key, str] = {}
    for text, key in keys.items():
        shown.setdefault(key, clean(text))
    are_numbers = (
        isinstance(key, int) and abs(key) < 1 << 63 and text.lower() not in BOOLEANS
        for key, text in shown.items()
    )
    if is_untyped and shown and all(are_numbers):
        return pl.col(values.name).replace_strict(keys, default=None, return_dtype=pl.Int64)
    tidy = {text: shown[key] for text, key in keys.items()}
    if list(tidy.values()) == spellings:
        return None
    return pl.col(values.name).replace_strict(tidy, default=None, return_dtype=pl.String)

"""Describes how numbers and missing values are spelled in text."""

from collections.abc import Iterable

import polars as pl

NO_VALUE = ["", "na", "n/a", "nan", "-nan", "null", "none", "?", "#n/a", "<na>"]
COULD_BE_THOUSANDS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


def uses_decimal_comma(sample: Iterable[str]) -> bool:
    """Whether some value can only be read with a decimal comma, as 0,5 can and 1,234 cannot."""
    cells = pl.Series([cell.strip() for cell in sample if "," in cell], dtype=pl.String)
    return cells.len() > 0 and bool(
        (cells.str.contains(r"^[+-]?\d+,\d+([eE][+-]?\d+)?$") & ~cells.str.contains(COULD_BE_THOUSANDS)).any()
    )

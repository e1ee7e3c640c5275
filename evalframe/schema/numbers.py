"""Weights, counts and scores that arrive as text."""

from collections.abc import Iterable

import polars as pl

NO_VALUE = ["", "na", "n/a", "nan", "null", "none", "?", "#n/a", "<na>"]
_COULD_BE_THOUSANDS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


def uses_decimal_comma(sample: Iterable[str]) -> bool:
    """Whether some value can only be read with a decimal comma, as 0,5 can and 1,234 cannot."""
    cells = pl.Series([cell.strip() for cell in sample if "," in cell], dtype=pl.String)
    return cells.len() > 0 and bool(
        (
            cells.str.contains(r"^[+-]?\d+,\d+([eE][+-]?\d+)?$") & ~cells.str.contains(_COULD_BE_THOUSANDS)
        ).any()
    )


def parse(text: pl.Expr, decimal_comma: bool) -> tuple[pl.Expr, pl.Expr]:
    """The number, null where it is missing; and the text that is neither a number nor a gap."""
    cell = text.str.strip_chars()
    thousands_mark = "." if decimal_comma else ","
    ambiguous = cell.str.contains(_COULD_BE_THOUSANDS) & cell.str.contains(thousands_mark, literal=True)
    careful = pl.when(~ambiguous).then(
        cell.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    )
    quick = text.cast(pl.Float64, strict=False)
    number = careful if decimal_comma else pl.when(quick.is_not_null()).then(quick).otherwise(careful)
    return number, pl.when(number.is_null()).then(
        pl.when(~cell.str.to_lowercase().is_in(NO_VALUE)).then(cell)
    )

"""Reads weights, counts and scores that arrive as text."""

import polars as pl

from evalframe.schema.numbers import COULD_BE_THOUSANDS, NO_VALUE


def parse(text: pl.Expr, decimal_comma: bool) -> tuple[pl.Expr, pl.Expr]:
    """The number, null where it is missing; and the text that is neither a number nor a gap."""
    cell = text.str.strip_chars()
    thousands_mark = "." if decimal_comma else ","
    ambiguous = cell.str.contains(COULD_BE_THOUSANDS) & cell.str.contains(thousands_mark, literal=True)
    careful = pl.when(~ambiguous).then(
        cell.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    )
    quick = text.cast(pl.Float64, strict=False)
    number = careful if decimal_comma else pl.when(quick.is_not_null()).then(quick).otherwise(careful)
    return number, pl.when(number.is_null()).then(
        pl.when(~cell.str.to_lowercase().is_in(NO_VALUE)).then(cell)
    )

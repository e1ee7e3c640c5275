"""Reads weights, counts and scores as numbers, also when they arrive as text."""

from typing import Any

from evalframe.rows.engines.protocol import AnyExpr, Engine
from evalframe.schema.numbers import COULD_BE_THOUSANDS, NO_VALUE


def number(ns: Any, role: str) -> AnyExpr:
    """Select a numeric column as 64-bit floats, with null for NaN."""
    value = ns.col(role).cast(ns.Float64)
    return ns.when(~value.is_nan()).then(value)


def parse(engine: Engine, text: AnyExpr, decimal_comma: bool) -> tuple[AnyExpr, AnyExpr]:
    """Return the number that a text spells, and the text itself where it is neither a number nor missing.

    A comma is a decimal mark unless it could separate thousands: 0,5 is a number, and 1,234 is unreadable.
    With `decimal_comma`, 1,234 is a number, and 1.234 is unreadable.
    """
    ns, cell = engine.ns, engine.strip(text)
    thousands_mark = "." if decimal_comma else ","
    ambiguous = cell.str.contains(COULD_BE_THOUSANDS) & cell.str.contains(thousands_mark, literal=True)
    value = ns.when(~ambiguous).then(engine.to_float(cell.str.replace_all(",", ".", literal=True)))
    if not decimal_comma:
        # Most text is a plain number, and needs none of the above.
        quick = engine.to_float(text)
        value = ns.when(~quick.is_null()).then(quick).otherwise(value)
    return value, ns.when(value.is_null()).then(ns.when(~cell.str.to_lowercase().is_in(NO_VALUE)).then(cell))

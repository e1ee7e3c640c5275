"""Reads weights, counts and scores as numbers, also when they arrive as text."""

from collections.abc import Mapping
from typing import Any

from evalframe.rows.engines.protocol import AnyExpr, AnyFrame, Engine
from evalframe.schema.numbers import COULD_BE_THOUSANDS, NO_VALUE


def number(ns: Any, role: str) -> AnyExpr:
    """Select a numeric column as 64-bit floats, with null for NaN."""
    value = ns.col(role).cast(ns.Float64)
    return ns.when(~value.is_nan()).then(value)


def with_numbers(engine: Engine, frame: AnyFrame, decimal_commas: Mapping[str, bool]) -> AnyFrame:
    """Parse the text of some roles, and put what is neither a number nor missing in `unreadable_<role>`.

    A comma is a decimal mark unless it could separate thousands: 0,5 is a number, and 1,234 is unreadable.
    In a role that is known to have decimal commas, 1,234 is a number, and 1.234 is unreadable.
    """
    ns, schema = engine.ns, frame.collect_schema()
    quick, careful, faults = {}, {}, {}
    for role, has_decimal_comma in decimal_commas.items():
        text, value, name = ns.col(role).cast(ns.String), ns.col(role), f"unreadable_{role}"
        # Most text is a plain number, and needs none of the care below.
        quick[role] = ns.lit(None, ns.Float64) if has_decimal_comma else engine.to_float(text)
        quick[f"text_{role}"], cell = text, engine.strip(ns.col(f"text_{role}"))
        thousands_mark = "." if has_decimal_comma else ","
        ambiguous = cell.str.contains(COULD_BE_THOUSANDS) & cell.str.contains(thousands_mark, literal=True)
        parsed = ns.when(~ambiguous).then(engine.to_float(cell.str.replace_all(",", ".", literal=True)))
        careful[role] = ns.when(~value.is_null()).then(value).otherwise(parsed)
        fault = ns.when(value.is_null()).then(ns.when(~cell.str.to_lowercase().is_in(NO_VALUE)).then(cell))
        faults[name] = ns.coalesce(name, fault) if name in schema else fault
    # In steps, since an SQL engine would compute a nested expression again for each use.
    return (
        frame.with_columns(**quick)
        .with_columns(**careful)
        .with_columns(**faults)
        .drop(quick.keys() - careful.keys())
    )

"""A table's column of quantities has one number of decimals."""

import math
from collections.abc import Collection, Sequence
from decimal import Decimal
from statistics import median_high
from typing import NamedTuple

from evalframe.language.formatting import formatted, say

_USUAL_PLACES = {"v": 3, "+v": 3, "n": 1, "2": 2, "%": 1, "0%": 0}
"""A column has the decimals of its median, and any other value adds to them only up to these."""
_MOST_PLACES = 12
_ROUNDING = 1e-12


class Quantity(NamedTuple):
    """A value, a confidence interval or both, with a format spec of `english.py`."""

    spec: str
    value: float | None
    bounds: tuple[float | None, float | None] = (None, None)
    among: Collection[float | None] = ()
    """No two of these may print alike."""


def in_column(quantities: Sequence[Quantity]) -> list[tuple[str, str]]:
    """Write each quantity's value and its interval. Those of one spec get the same number of decimals."""
    places = {
        spec: _places([each for each in quantities if each.spec == spec])
        for spec in {each.spec for each in quantities}
    }
    return [(_value(each, places[each.spec]), _span(each, places[each.spec])) for each in quantities]


def _finite(values: Collection[float | None]) -> set[float]:
    return {float(f"{each:.12f}") for each in values if each is not None and math.isfinite(each)}


def _places(quantities: list[Quantity]) -> int:
    spec = quantities[0].spec
    numbers = _finite([each.value for each in quantities]) or _finite(
        [end for each in quantities for end in each.bounds]
    )

    def alone(value: float) -> int:
        return -int(
            Decimal(formatted(abs(value), spec).strip("+%").replace(",", "").replace("−", "-"))
            .as_tuple()
            .exponent
        )

    usual = min(max(map(alone, numbers), default=0), _USUAL_PLACES[spec])
    least = max(usual, alone(median_high([abs(each) for each in numbers if each] or [0])))
    apart = [own for each in quantities for own in _told_apart(each)]
    for places in range(least, _MOST_PLACES):
        if all(len({_number(value, spec, places) for value in own}) == len(own) for own in apart):
            return places
    return _MOST_PLACES


def _told_apart(quantity: Quantity) -> list[set[float]]:
    """The sets of numbers that rounding must not merge. A difference keeps its sign."""
    value = quantity.value
    zero = [0] if value and (value < 0 or quantity.spec == "+v") else []
    return [_finite(each) for each in (quantity.among, quantity.bounds, [value, *zero])]


def _number(value: float, spec: str, places: int, is_bound: bool = False) -> str:
    if not math.isfinite(value):
        return formatted(value, "v")
    text = f"{Decimal(f'{abs(value):.15g}'):,.{places}{'%' if '%' in spec else 'f'}}"
    sign = "−" if value < 0 else "+" if spec == "+v" else ""
    # A bound that rounds to 0 still shows on which side of it the interval ends.
    return sign + text if text.strip("0.%") or (is_bound and abs(value) > _ROUNDING) else text


def _value(quantity: Quantity, places: int) -> str:
    spec, value = quantity.spec, quantity.value
    if value is None:
        return say("undefined")
    text, step = _number(value, spec, places), 10.0 ** -(places + 2 * ("%" in spec))
    # Nearly none is not none, and nearly perfect is not perfect.
    if value > _ROUNDING and text == _number(0, spec, places):
        return f"<\u00a0{_number(step, spec, places)}"
    if value < 1 - _ROUNDING and text == _number(1, spec, places) and spec in ("v", "%", "0%"):
        return f">\u00a0{_number(1 - step, spec, places)}"
    return text


def _span(quantity: Quantity, places: int) -> str:
    low, high = quantity.bounds
    if low is None or high is None:
        return ""
    # Under a signed value, a plus would only widen the column.
    spec = quantity.spec if quantity.value is None else quantity.spec.lstrip("+")
    return say("span", low=_number(low, spec, places, True), high=_number(high, spec, places, True))

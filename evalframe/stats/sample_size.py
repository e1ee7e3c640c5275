"""How many cases would narrow a test far enough?"""

import math

from scipy import special

from evalframe.stats.answers import TOLERANCE, Difference, SampleSize
from evalframe.stats.design import repeat_variance
from evalframe.stats.methods.formulas import z_of

_SPARE = 1.2
"""More cases than the bare arithmetic asks for, since the half-width that it starts from is an estimate."""
_POWER = 2
"""A gap is found four times in five once its square is this many times that of the half-width."""
_UNLUCKY = 0.15
"""The share of equal candidates that may still not pass, before the spare cases."""


def to_narrow(
    test: Difference, level: float, half_width: float, rows: float, repeats: float
) -> SampleSize | None:
    """For a half-width of `half_width`, from a test on so many `rows` of each repeat."""
    if test.lower is None or test.upper is None:
        return None
    of_repeats, whole = (
        repeat_variance.half_width_of(test.repeat_variances, level),
        (test.upper - test.lower) / 2,
    )
    # Seeds keep their share of the room, up to half of it.
    room = half_width**2 / _SPARE
    repeat_room = min(of_repeats**2, room / 2)
    more = max((whole**2 - of_repeats**2) / (room - repeat_room), _SPARE)
    if of_repeats**2 <= repeat_room:
        seen = (test.value or 0) ** 2 / _POWER - of_repeats**2
        for_lead = rows * max((whole**2 - of_repeats**2) / seen, _SPARE) if seen > TOLERANCE else math.inf
        return SampleSize(
            _round_up(rows * more), for_lead=_round_up(for_lead) if for_lead < rows * more else math.inf
        )
    runs = (
        sum(each.variance * each.repeats for each in test.repeat_variances) * z_of(level) ** 2 / repeat_room
    )
    return SampleSize(_round_up(rows * more), _round_up(max(runs, repeats) + 2))


def half_width_to_pass(margin: float, level: float, tests: int) -> float:
    """The half-width at which an equal candidate mostly passes all of some one-sided tests."""
    return margin * z_of(level) / (z_of(level) - float(special.ndtri(_UNLUCKY / tests)))


def _round_up(count: float) -> int:
    """To two significant digits."""
    step = 10 ** max(math.floor(math.log10(max(count, 1))) - 1, 0)
    return int(math.ceil(count / step) * step)

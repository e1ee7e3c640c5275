"""The sample size at which a test would be conclusive."""

import math

from scipy import special

from evalframe.stats.answers import TOLERANCE, Difference, SampleSize
from evalframe.stats.design import repeat_variance
from evalframe.stats.methods.normal import z_of

_SPARE = 1.2
"""The factor by which to ask for more cases than the arithmetic does, since it starts from an estimated
half-width.
"""
_POWER = 2
"""A gap is found four times in five once its square is this many times that of the half-width."""
_UNLUCKY = 0.15
"""The share of equal candidates that may still not pass, before the spare cases."""


def to_narrow(
    test: Difference, level: float, half_width: float, rows: float, repeats: float
) -> SampleSize | None:
    """The sample size at which an interval has this half-width, given a test on so many `rows` of each
    repeat.

    The variance from cases falls with their number, and that from repeats only with more repeats.
    """
    if test.lower is None or test.upper is None:
        return None
    of_repeats, whole = (
        repeat_variance.half_width_of(test.repeat_variances, level),
        (test.upper - test.lower) / 2,
    )
    # Repeat variance keeps its share of the squared half-width, up to half of it.
    room = half_width**2 / _SPARE
    repeat_room = min(of_repeats**2, room / 2)
    more = max((whole**2 - of_repeats**2) / (room - repeat_room), _SPARE)
    cases = _round_up(rows * more)
    if of_repeats**2 <= repeat_room:
        seen = (test.value or 0) ** 2 / _POWER - of_repeats**2
        for_lead = rows * max((whole**2 - of_repeats**2) / seen, _SPARE) if seen > TOLERANCE else math.inf
        for_lead = _round_up(for_lead) if for_lead < rows * more else math.inf
        return SampleSize(cases, for_lead=for_lead, growth=cases / rows)
    runs = (
        sum(each.variance * each.repeats for each in test.repeat_variances) * z_of(level) ** 2 / repeat_room
    )
    runs = _round_up(max(runs, repeats) + 2)
    return SampleSize(cases, runs, growth=cases / rows * runs / repeats)


def half_width_to_pass(margin: float, level: float, tests: int) -> float:
    """The half-width at which an equal candidate usually passes all of some non-inferiority tests."""
    return margin * z_of(level) / (z_of(level) - float(special.ndtri(_UNLUCKY / tests)))


def _round_up(count: float) -> int:
    """Round up to two significant digits."""
    step = 10 ** max(math.floor(math.log10(max(count, 1))) - 1, 0)
    return int(math.ceil(count / step) * step)

"""Whether a slice has more errors than the same classes have in the rest of the log."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from evalframe.counts.fast.codes import Array
from evalframe.stats.methods.binomial import upper_tail

MATERIAL_GAP, MATERIAL_RATIO = 0.02, 2
"""A slice's rate of errors must lie this far above the rate elsewhere, or be this many times it."""


class Sums(NamedTuple):
    """A slice's errors and its cases at risk, as sums of masses and of squared masses."""

    errors: Array
    error_squares: Array
    cases: Array
    squares: Array
    expected: Array
    """The errors that it would have at the whole log's rate for each class."""

    def at(self, place: Any) -> "Sums":
        return Sums(*(each[place] for each in self))


def chance_and_strength(own: Sums, whole: Sums, effect: Array | float = 1) -> tuple[Array, Array]:
    """The one-sided p-value of a slice's errors against the rest of the log, and their log-likelihood ratio.

    The binomial, on the smaller side and with a finite population correction, stands in for Fisher's exact
    test.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        share, others = (own.expected / whole.errors).clip(0, 1), whole.cases - own.cases
        unit = np.maximum(own.squares / own.cases, own.error_squares / own.errors)
        unit = (1 - share) * unit + share * (whole.squares - own.squares) / others
        is_larger, finite = share > 0.5, 1 / np.maximum(share, 1 - share)
        cases = np.where(is_larger, others, own.cases)
        rate, chance = (
            (np.where(is_larger, others - whole.errors + errors, errors) / cases).clip(0, 1)
            for errors in (own.errors, own.expected)
        )
        trials = cases * finite / unit / effect
        hits = rate * trials - (finite - 1) / 2
        p_value = upper_tail(hits, trials - hits, chance)
        own_side = _deviance(own.errors, own.expected, own.cases)
        other_side = _deviance(whole.errors - own.errors, whole.errors - own.expected, others)
        strength = (own_side + other_side) / unit / effect
    is_worse = (rate > chance) & (others > 1e-9 * whole.cases) & (hits > 0) & np.isfinite(strength)
    return np.where(is_worse, p_value, 1), np.where(is_worse, strength, 0)


def _deviance(errors: Array, expected: Array, cases: Array) -> Array:
    errors, expected = (np.clip(each, 0, cases) for each in (errors, expected))
    return np.asarray(special.rel_entr(errors, expected) + special.rel_entr(cases - errors, cases - expected))


def excess_of(own: Sums, whole: Sums) -> Array:
    """A slice's errors beyond those that it would have at the rate of the rest of the log."""
    rest = np.asarray(whole.errors - own.expected)
    surplus = np.asarray((own.errors - own.expected) * whole.errors)
    return np.asarray(np.divide(surplus, rest, out=np.zeros(surplus.shape), where=rest > 1e-9 * whole.errors))


def is_material(own: Sums, whole: Sums) -> Array:
    """Whether a slice's excess of errors is large enough to matter, be it significant or not."""
    excess = excess_of(own, whole)
    is_wide, is_many_times = (
        excess >= MATERIAL_GAP * own.cases,
        own.errors >= MATERIAL_RATIO * (own.errors - excess),
    )
    return np.asarray((is_wide | is_many_times) & (excess > 0))

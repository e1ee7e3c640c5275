"""Normal and Student's t theory. A `level` is two-sided, and `df` is the degrees of freedom."""

import math
from collections.abc import Sequence
from numbers import Real

import numpy as np
from scipy import special

from evalframe.errors import UsageError, argument


def check_level(level: float) -> None:
    """Refuse a confidence level that is not between 0 and 1."""
    if not (isinstance(level, Real) and 0 < level < 1):
        raise UsageError(f"{argument('level', level)} must lie between 0 and 1, such as 0.95.")


def z_of(level: float) -> float:
    """The normal critical value."""
    return float(special.ndtri((1 + level) / 2))


def t_of(level: float, df: float) -> float:
    """Student's critical value."""
    return float(special.stdtrit(df, (1 + level) / 2))


def two_sided(statistic: float, df: float = math.inf) -> float:
    """The two-sided p-value of a t statistic, which with infinite `df` is a z statistic."""
    return 2 * float(special.stdtr(df, -abs(statistic)))


def t_test(
    difference: float, errors: tuple[float, float], df: float, level: float
) -> tuple[float, float, float]:
    """The lower bound, upper bound and p-value of a difference, from its standard errors down and up."""
    down, up = errors
    toward_zero, critical = down if difference > 0 else up, t_of(level, df)
    p_value = two_sided(difference / toward_zero, df) if toward_zero else float(difference == 0)
    return difference - critical * down, difference + critical * up, p_value


def nadeau_bengio(gaps: Sequence[float], folds: float) -> tuple[float, float] | None:
    """The mean of some differences over k `folds`, and its variance by Nadeau and Bengio (2003).

    The variance is inflated because folds share training data. None if it cannot be estimated.
    """
    if len(gaps) < 2 or folds < 2:
        return None
    mean, spread = float(np.mean(gaps)), float(np.std(gaps, ddof=1))
    if spread < 1e-12:
        return None if abs(mean) > 1e-12 else (0.0, 0.0)
    return mean, spread**2 * (1 / len(gaps) + 1 / (folds - 1))

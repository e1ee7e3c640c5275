"""Closed-form intervals and tests, for independent cases."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from scipy import special

from evalframe.errors import UsageError, argument


def check_level(level: float) -> None:
    if not (isinstance(level, Real) and 0 < level < 1):
        raise UsageError(f"{argument('level', level)} must lie between 0 and 1, such as 0.95.")


def z_of(level: float) -> float:
    return float(special.ndtri((1 + level) / 2))


def t_of(level: float, df: float) -> float:
    return float(special.stdtrit(df, (1 + level) / 2))


def two_sided(statistic: float, df: float = math.inf) -> float:
    """Student's p-value; with infinite `df`, the normal one."""
    return 2 * float(special.stdtr(df, -abs(statistic)))


def wilson(share: Any, trials: Any, level: float) -> tuple[Any, Any]:
    """For numbers or arrays."""
    influence = z_of(level) ** 2 / trials
    centre, half_width = share + influence / 2, np.sqrt(influence * share * (1 - share) + influence**2 / 4)
    return np.clip((centre - half_width) / (1 + influence), 0, share), np.clip(
        (centre + half_width) / (1 + influence), share, 1
    )


def mcnemar(only_first: float, only_second: float) -> float:
    """The exact two-sided test, on the cases that one model alone gets right."""
    fewer, more = sorted((only_first, only_second))
    return 1.0 if fewer == more else min(2 * float(special.betainc(more, fewer + 1, 0.5)), 1.0)


def fisher(hits: Sequence[float], trials: Sequence[float]) -> float:
    from scipy import stats

    table = [[round(hit), round(total) - round(hit)] for hit, total in zip(hits, trials, strict=True)]
    if min(map(min, table)) > 10_000 or sum(trials) > 1e9:
        # The exact sum is slow here, and no longer differs from the normal approximation.
        share = sum(hits) / sum(trials)
        spread = math.sqrt(share * (1 - share) * (1 / trials[0] + 1 / trials[1]))
        z = (hits[0] / trials[0] - hits[1] / trials[1]) / spread if spread else 0.0
        return two_sided(z)
    return float(stats.fisher_exact(table).pvalue)


def student(
    difference: float, errors: tuple[float, float], df: float, level: float
) -> tuple[float, float, float]:
    """The bounds and the p-value of a difference, from its standard errors downwards and upwards."""
    down, up = errors
    near, half_width = down if difference > 0 else up, t_of(level, df)
    p_value = two_sided(difference / near, df) if near else float(difference == 0)
    return difference - half_width * down, difference + half_width * up, p_value


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    ranked = sorted((p, at) for at, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    floor = 0.0
    for rank, (p, at) in enumerate(ranked):
        adjusted[at] = floor = min(max(floor, (len(ranked) - rank) * p), 1.0)
    return adjusted

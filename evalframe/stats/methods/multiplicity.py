"""Adjustments for testing several hypotheses at once."""

from collections.abc import Sequence


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's (1979) step-down adjusted p-values, which control the family-wise error rate."""
    ranked = sorted((p, at) for at, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    floor = 0.0
    for rank, (p, at) in enumerate(ranked):
        adjusted[at] = floor = min(max(floor, (len(ranked) - rank) * p), 1.0)
    return adjusted

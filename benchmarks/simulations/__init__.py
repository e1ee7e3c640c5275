"""Do intervals, verdicts and gates keep their promises? The tests run these with fewer logs."""

from benchmarks.simulations import (
    clusters,
    cutoffs,
    doubts,
    few_labels,
    gates,
    intervals,
    kinds,
    nights,
    operating_points,
    periods,
    releases,
    repeats,
    slices,
    sweeps,
    verdicts,
)

TOPICS = [
    topic.claims
    for topic in (
        intervals,
        verdicts,
        sweeps,
        clusters,
        repeats,
        periods,
        few_labels,
        cutoffs,
        operating_points,
        releases,
        slices,
        kinds,
        gates,
        nights,
        doubts,
    )
]

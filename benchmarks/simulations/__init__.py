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
        few_labels,
        cutoffs,
        releases,
        slices,
        kinds,
        gates,
        nights,
        doubts,
    )
]

"""Do intervals, verdicts and gates keep their promises? The tests run these with fewer logs."""

from benchmarks.simulations import (
    clusters,
    cutoffs,
    doubts,
    gates,
    intervals,
    kinds,
    releases,
    repeats,
    slices,
    verdicts,
)

TOPICS = [
    topic.claims
    for topic in (intervals, verdicts, clusters, repeats, cutoffs, releases, slices, kinds, gates, doubts)
]

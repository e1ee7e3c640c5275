"""Counts an open log, by Polars' fast paths or by the general queries."""

from dataclasses import replace

from evalframe.counts import logits
from evalframe.counts.fast.local import count_locally
from evalframe.counts.limits import TooManyCellsError
from evalframe.counts.raw import RawCounts
from evalframe.counts.remote import count_remotely
from evalframe.doubts import Doubt
from evalframe.options import Request
from evalframe.rows.buckets import with_buckets
from evalframe.rows.log import Log


def count(log: Log, request: Request) -> RawCounts:
    """Count a log into `RawCounts`.

    Only the counts show whether class scores are logits, or whether a found cluster makes too many cells, so
    such a log is counted twice.
    """
    count_once = count_locally if log.engine.is_local else count_remotely
    try:
        counts = count_once(log, request)
    except TooManyCellsError:
        if not log.roles.has_found_cluster:
            raise
        unused = Doubt("unused_clusters", (log.roles.name("cluster"),))
        log = log.changed(lambda part: with_buckets(part.without_cluster(), request))
        return count(replace(log, doubts=[*log.doubts, unused]), request)
    if logits.has_other_than_probabilities(counts) and (models := logits.models_with_logits(log)):
        counts = count_once(logits.as_log_odds(log, models), request)
        return replace(counts, origin=replace(counts.origin, logit_models=tuple(models)))
    return counts

"""From an open log to `RawCounts`, on the engine that holds its rows."""

from dataclasses import replace

from evalframe.counts import logits
from evalframe.counts.fast.local import count_locally
from evalframe.counts.limits import TooManyCellsError
from evalframe.counts.raw import RawCounts
from evalframe.doubts import Doubt
from evalframe.options import Request
from evalframe.rows.log import AnyLog, Log, RemoteLog


def count(log: AnyLog, request: Request) -> RawCounts:
    """Only the counts show whether class scores are logits, so such a log is counted twice."""
    try:
        counts = _count(log, request)
    except TooManyCellsError:
        if not log.roles.has_found_cluster:
            raise
        unused = Doubt("unused_clusters", (log.roles.name("cluster"),))
        return count(replace(log.without_cluster(), doubts=[*log.doubts, unused]), request)
    if logits.has_other_than_probabilities(counts) and (models := logits.models_with_logits(log)):
        counts = _count(logits.as_log_odds(log, models), request)
        return replace(counts, origin=replace(counts.origin, logit_models=tuple(models)))
    return counts


def _count(log: AnyLog, request: Request) -> RawCounts:
    if isinstance(log, Log):
        return count_locally(log, request)
    from evalframe.counts.remote import count_remotely

    assert isinstance(log, RemoteLog)
    return count_remotely(log, request)

"""Applies the rules that make an opened log into finished `Rows`, in one order for every engine."""

from dataclasses import replace
from functools import partial

from evalframe.rows.buckets import with_buckets
from evalframe.rows.ids import with_tidy_ids
from evalframe.rows.log import Log, Part
from evalframe.rows.periods import with_periods
from evalframe.rows.truth_join import Truths
from evalframe.rows.truth_table import check_ids


def prepare(log: Log, truths: Truths) -> Log:
    """Tidy the ids of a log of normalized parts, join its truth, and find each row's period and bucket."""
    request = log.request
    if not request.reads_truth:
        log = log.changed(with_tidy_ids).changed(_without_truth)
    elif request.truth_from is None:
        log = log.changed(with_tidy_ids)
    else:
        log = log.changed(lambda part: truths.joined_to(with_tidy_ids(check_ids(part))))
        # A job's many files share one truth table, so what it left out is none's own.
        skipped = [*log.skipped, *(() if request.is_piece else truths.exclusions)]
        doubts = [*log.doubts, *truths.doubts]
        log = replace(
            log, truth_sources=truths.sources, truth_ids=truths.size, doubts=doubts, skipped=skipped
        )
    if request.time is not None:
        log = log.changed(partial(with_periods, every=request.every))
    return with_one_cluster(log).changed(partial(with_buckets, request=request))


def with_one_cluster(log: Log) -> Log:
    """Give a blank cluster to the parts that lack a column which was found as the cluster in others."""
    found = next((part.roles.name("cluster") for part in log.parts if part.roles.has_found_cluster), None)

    def matched(part: Part) -> Part:
        if part.roles.has_found_cluster == bool(found):
            return part
        if found is None:
            return part.without_cluster()
        part = part.with_constant("cluster", found, None)
        return replace(part, roles=replace(part.roles, has_found_cluster=True))

    return log.changed(matched)


def _without_truth(part: Part) -> Part:
    """Give every row one stand-in truth, and no value for a slice that only `truth_from` has."""
    part = part.with_constant("truth", "truth", "?")
    for role, name in part.roles.borrowed.items():
        part = part.with_constant(role, name, None) if role.startswith("slice") else part
    return part

"""Runs the checks for doubts: on a log's rows while it is open, and on its counts once they are encoded."""

from collections.abc import Collection
from dataclasses import replace

from evalframe.counts.dispatch import count
from evalframe.counts.raw import RawCounts
from evalframe.diagnostics import (
    file_scores,
    hints,
    labelled_scores,
    labelling,
    labels,
    mixed_logs,
    named_columns,
    scores,
    sequences,
    unused_scores,
)
from evalframe.diagnostics.sampling import RowSample
from evalframe.doubts import Code, Doubt, resolved
from evalframe.errors import InputError, argument, listing
from evalframe.options import Request
from evalframe.rows.log import Log
from evalframe.tasks.encode import encode_labels
from evalframe.tasks.tally import Tally


def counted(log: Log, request: Request) -> RawCounts:
    """Count a log, and refuse it if its rows raise a doubt that the request does not allow."""
    counts = count(log, request)
    samples = [RowSample(probe, request, counts) for probe in log.probes] if counts.cells.height else []
    named = {sample: [*named_columns.read(sample, request)] for sample in samples}
    found = [*counts.origin.doubts, *mixed_logs.doubts(named, request, counts)]
    found += labelling.unused_weights(log.roles, request)
    found += labelled_scores.of_dropped(log, request, counts)
    found += unused_scores.doubts(log, samples, counts)
    for sample in samples:
        found += [*sequences.doubts(sample), *file_scores.doubts(sample, request)]
    origin = replace(
        counts.origin,
        doubts=resolved(found, request.allow),
        allowed=tuple(request.allow),
        hints=hints.of(samples, request),
        constants={each.name: each.constant for own in named.values() for each in own if each.constant},
    )
    return replace(counts, origin=origin)


def checked(counts: RawCounts, settled: Collection[Code] = ()) -> Tally:
    """Encode the labels of some counts, and refuse them if they raise a doubt that is not allowed.

    The caller knows from other data that the `settled` doubts are unfounded, so they are not even findings.
    """
    tally = encode_labels(counts)
    if unknown := [model for model in tally.settings.cut_models if model not in tally.models]:
        raise InputError(
            f"{argument('threshold')} has {listing(unknown)}, which is no model of this log. Its models are "
            f"{listing(tally.models)}."
        )
    return replace(tally, doubts=resolved(_doubts_of(tally, settled), counts.origin.allowed))


def reopened(counts: RawCounts, settled: Collection[Code] = ()) -> Tally:
    """Encode the labels of stored counts. They always open, so any new doubt about them is only a finding."""
    tally, stored = encode_labels(counts), counts.origin.doubts
    doubts = _doubts_of(tally, settled)
    allowed = {*counts.origin.allowed, *(doubt.code for doubt in doubts if doubt not in stored)}
    return replace(tally, doubts=resolved(doubts, allowed))


def _doubts_of(tally: Tally, settled: Collection[Code]) -> list[Doubt]:
    found = [
        *tally.raw.origin.doubts,
        *tally.doubts,
        *labels.doubts(tally),
        *scores.doubts(tally),
        *labelling.doubts(tally),
    ]
    return [doubt for doubt in found if doubt.code not in settled]

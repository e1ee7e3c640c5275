"""Label encoding: the step from `RawCounts`, whose labels are raw spellings, to a `Tally`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from evalframe.counts import clusters
from evalframe.counts.raw import RawCounts
from evalframe.counts.settings import Settings
from evalframe.errors import InputError
from evalframe.options import Label
from evalframe.tasks.prevalence import at_prevalence
from evalframe.tasks.tally import Tally


def encode_labels(counts: RawCounts) -> Tally:
    """Decide the task and the classes of some counts, and rewrite their tables in codes."""
    settings = counts.settings
    if settings.prevalence is not None:
        return at_prevalence(
            encode_labels(replace(counts, settings=replace(settings, prevalence=None))), settings.prevalence
        )
    if settings.estimates and counts.cells.height and not counts.truths:
        raise InputError(
            f"No row has a truth in {counts.origin.column('truth')!r}, so there is nothing to estimate from. "
            "Label some: plan_audit, or `evalframe audit`, chooses which."
        )
    tally = _encoded(counts)
    if not (settings.estimates or settings.weight) or tally.task.one_vs_rest:
        return tally
    from evalframe.tasks.strata import estimate, given

    return estimate.reweighted(tally) if settings.estimates else given.with_strata(tally)


def _encoded(counts: RawCounts) -> Tally:
    settings, cells = counts.settings, counts.cells
    if cells.is_empty():
        where = counts.origin.sources[0] if counts.origin.files == 1 else "The log"
        cause = "Every row has a missing value" if counts.dropped is not None else "It needs one at least"
        raise InputError(
            f"{where} has no rows to evaluate. {cause}: check the export or the filter that made it."
        )
    used = clusters.in_use(counts)
    tally = _encoding_of(settings).encode(used)
    return tally if used is counts else replace(tally, with_buckets=counts)


def encode_predictions(counts: RawCounts, wanted: Sequence[Label | None]) -> Tally:
    """Encode counts that have no truth, for metrics that ignore it. The `wanted` classes are always there."""
    return _encoded(_encoding_of(counts.settings).with_stand_in_truth(counts, wanted))


class _Encoding(Protocol):
    """What the `encode` module of each task has."""

    def encode(self, counts: RawCounts) -> Tally: ...

    def with_stand_in_truth(self, counts: RawCounts, wanted: Sequence[Label | None]) -> RawCounts: ...


def _encoding_of(settings: Settings) -> _Encoding:
    """Choose the log's task. This is the only place that does."""
    if settings.multilabel:
        from evalframe.tasks.multilabel import encode as of_tags

        return of_tags
    if settings.correct:
        from evalframe.tasks.right_or_wrong import encode as of_grades

        return of_grades
    from evalframe.tasks.single_label import encode as of_classes

    return of_classes

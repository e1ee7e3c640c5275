"""Decide which counts stand for a period whose files have changed. Evidence that was counted is never lost.

Old logs get deleted or trimmed as a matter of course, and that must not revise a period. New rows must. Where
the counts cannot show which happened, every candidate is judged, and one that fails decides.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property

import polars as pl

from evalframe.counts import bins
from evalframe.counts.raw import RawCounts
from evalframe.jobs.digests import digest
from evalframe.jobs.intake import Batch
from evalframe.jobs.margins import rows_listed
from evalframe.jobs.outcome import PeriodOutcome
from evalframe.jobs.period import PeriodData
from evalframe.schema.spellings import key_of, stack

Keys = list[str]
Load = Callable[[Sequence[str]], PeriodData]

_CELL = pl.selectors.exclude("n", "weight", "weight_sq", "bucket")
_NEARLY_ALL = 0.9


def difference(keys: Keys, others: Keys) -> Keys:
    """Subtract one list of keys from another as multisets, since two files may have the same key."""
    return list((Counter(keys) - Counter(others)).elements())


def candidates(old: PeriodOutcome, batch: Batch, load: Load) -> list[Keys]:
    """List the sets of counts that could be a period's rows today, the likeliest first."""
    if not old.lacks_data and not difference(batch.keys, old.files + old.remains):
        return [old.files]
    held = old.evidence
    gone, new = difference(held, batch.keys), difference(batch.keys, held)
    if not gone or not new:
        return [sorted(held + new)]
    earlier = {key: batch.rewritten[key] for key in new if key in batch.rewritten}
    trimmed = [
        key
        for key in new
        if key in old.remains or (key in earlier and _Change(load([earlier[key]]), load([key])).is_a_loss)
    ]
    whole = _Change(load(gone), load(new))
    if whole.has_same_cells or (not trimmed and whole.keeps_all):
        return [batch.keys]

    # A file that was written again can replace only itself, and a new one only those that were deleted.
    kept, new, choices = difference(held, gone), difference(new, trimmed), []
    for key in [key for key in new if key in earlier]:
        before = [earlier[key]] if earlier[key] in gone else gone if earlier[key] in old.remains else []
        choices.append(_choices(before, [key], load, may_be_late=False))
        gone, new = difference(gone, before), difference(new, [key])
    choices.append([gone + new] if trimmed else _choices(gone, new, load, may_be_late=True))
    found = (
        sorted([*kept, *(key for own in choices for key in own[min(at, len(own) - 1)])])
        for at in range(max(map(len, choices)))
    )
    return [list(each) for each in dict.fromkeys(map(tuple, found))]


def _choices(gone: Keys, new: Keys, load: Load, may_be_late: bool) -> list[Keys]:
    """List what may stand for some files that went and some that came: an export, the old rows, or both."""
    if not gone or not new:
        return [gone + new]
    change = _Change(load(gone), load(new))
    if change.has_other_rows:
        return [gone + new]
    if change.keeps_all:
        return [new]
    export = [gone] if change.is_a_loss else [new, gone]
    if not may_be_late or change.shares_ids or change.size >= _NEARLY_ALL:
        return export
    # A few rows under a new name are no export of a whole log, though they may be what is left of it.
    return (
        [*export, gone + new] if change.size >= 1 / 2 else [gone + new, *(export if change.is_a_loss else ())]
    )


def recounted(old: PeriodData, new: PeriodData) -> PeriodData:
    """Choose the counts that stand after a change to [input]: the new ones, unless they lost rows."""
    has_lost = new.rows < old.rows or _Change(old, new).has_only_lost_truth
    return old if has_lost and old.metric_inputs == new.metric_inputs else new


def is_news(old: PeriodData, new: PeriodData) -> bool:
    """Return whether some counts say anything else than those before them."""
    return old.keys != new.keys and digest(old.counts, like=new.counts) != digest(new.counts, like=old.counts)


class _Change:
    """A change compares the rows of some files that went with those of some that came."""

    def __init__(self, before: PeriodData, after: PeriodData) -> None:
        self._before, self._after = before, after
        self.size = after.rows / (before.rows or 1)
        self.shares_ids = after.profile.share_in(before.profile, "ids")

    @cached_property
    def _has_gained(self) -> bool:
        return _has_more(self._after.counts.cells, self._before.counts.cells)

    @property
    def has_same_cells(self) -> bool:
        """Whether the rows were only renamed, compacted or split."""
        has_lost = _has_more(self._before.counts.cells, self._after.counts.cells)
        return not (self._has_gained or has_lost or self.has_other_rows)

    @property
    def has_other_rows(self) -> bool:
        """Whether the ids or the times show that no row is on both sides."""
        if self.shares_ids is not None:
            return not self.shares_ids and not self._before.profile.share_in(self._after.profile, "ids")
        before, after = self._before.profile.hours, self._after.profile.hours
        return self.size != 1 and bool(before and after) and before.keys().isdisjoint(after)

    @property
    def is_a_loss(self) -> bool:
        """Whether the new rows could be just some of the old ones, or the same with less of their truth."""
        is_part = not (self._has_gained or _has_new_scores(self._before.counts, self._after.counts))
        return (is_part and self.size < 1 and not self.has_other_rows) or self.has_only_lost_truth

    @property
    def keeps_all(self) -> bool:
        """Whether all the old rows could be among the new ones, which may have corrected their values."""
        before, after = self._before, self._after
        kept = before.profile.share_in(after.profile, "ids")
        if (kept is not None and kept < _NEARLY_ALL) or rows_listed(after.counts) < rows_listed(
            before.counts
        ):
            return False
        if kept is not None or self.size == 1:
            return self.size >= 1
        hours = after.profile.hours or before.profile.hours
        keys = ["model", *before.counts.settings.slice_keys]
        return all(hours.get(hour, 0) >= rows for hour, rows in before.profile.hours.items()) and any(
            not _has_more(before.counts.cells[*keys, label, "n"], after.counts.cells[*keys, label, "n"])
            for label in ("truth", "prediction")
        )

    @property
    def has_only_lost_truth(self) -> bool:
        """Whether old truth was deleted: the same rows have fewer matches, and no new one."""

        def matched(counts: RawCounts) -> pl.DataFrame:
            truths = counts.cells["truth"].unique().to_list()
            own = [each for each in truths if key_of(each) != key_of(counts.origin.truth_default)]
            return counts.cells.filter(pl.col("truth").is_in(own)).select("model", "truth", "prediction", "n")

        before, after = self._before.counts, self._after.counts
        has_lost = rows_listed(after) < rows_listed(before) and self.size == 1
        return has_lost and not _has_more(matched(after), matched(before))


def _has_new_scores(before: RawCounts, after: RawCounts) -> bool:
    def flat(scores: pl.DataFrame) -> pl.DataFrame:
        rows = bins.flatten(scores)
        # A bin's extremes move when it loses rows.
        return rows.drop("high").with_columns(score=bins.bins_of(rows["score"])) if "high" in rows else rows

    return (
        before.scores is not None
        and after.scores is not None
        and _has_more(flat(after.scores), flat(before.scores))
    )


def _has_more(one: pl.DataFrame, other: pl.DataFrame) -> bool:
    """Return whether some cell has more rows or weight in the first table than in the second."""
    masses = [name for name in ("n", "weight") if name in one.columns]
    both = stack([one, other.with_columns(-pl.col(masses))])
    sums = both.group_by(_CELL).agg(pl.col(masses).sum())
    return bool(sums.select(pl.any_horizontal(pl.col(masses) > 1e-6).any()).item())

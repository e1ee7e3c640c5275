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
_NEARLY_ALL = 0.95


def difference(keys: Keys, others: Keys) -> Keys:
    """Subtract one list of keys from another as multisets, since two files may have the same key."""
    return list((Counter(keys) - Counter(others)).elements())


class Revision:
    """A revision finds the sets of counts that could be a period's rows today, the likeliest first."""

    def __init__(self, old: PeriodOutcome, batch: Batch, load: Load, has_same_input: bool) -> None:
        self._old, self._batch, self._load = old, batch, load
        self.has_lost_rows = False
        """Whether rows both went and came, so that no candidate has them all."""
        if not old.lacks_data and not difference(batch.keys, old.files + old.remains):
            self.candidates = [old.files]
        else:
            self.candidates = self._of_files() if has_same_input else self._of_input()

    def _of_input(self) -> list[Keys]:
        """Counts under two [input] tables do not add up. The new ones stand, unless they have lost rows."""
        before, after = self._load(self._old.files), self._load(self._batch.keys)
        if before.metric_inputs != after.metric_inputs:
            return [self._batch.keys]
        if after.rows >= before.rows and rows_listed(after.counts) >= rows_listed(before.counts):
            return [self._batch.keys]
        self.has_lost_rows = _Change(before, after).has_more_labelled
        return [self._old.files, *[self._batch.keys] * self.has_lost_rows]

    def _of_files(self) -> list[Keys]:
        old, batch, load, held = self._old, self._batch, self._load, self._old.evidence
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
        if whole.has_same_cells or (not trimmed and whole.keeps_all and (earlier or not whole.is_all_new)):
            return [batch.keys]

        # A file that was written again can replace only itself, and a new one only those that were deleted.
        kept, new, choices = difference(held, gone), difference(new, trimmed), []
        for key in [key for key in new if key in earlier]:
            before = [earlier[key]] if earlier[key] in gone else gone if earlier[key] in old.remains else []
            choices.append(self._choices(before, [key], may_be_late=False))
            # It had been trimmed, and has grown again without getting all its rows back.
            self.has_lost_rows |= earlier[key] in old.remains and before in choices[-1]
            gone, new = difference(gone, before), difference(new, [key])
        choices.append([gone + new] if trimmed else self._choices(gone, new, may_be_late=True))
        found = (
            sorted([*kept, *(key for own in choices for key in own[min(at, len(own) - 1)])])
            for at in range(max(map(len, choices)))
        )
        return [list(each) for each in dict.fromkeys(map(tuple, found))]

    def _choices(self, gone: Keys, new: Keys, may_be_late: bool) -> list[Keys]:
        """List what may stand for files that went and files that came: an export, the old rows, or both."""
        if not gone or not new or (change := _Change(self._load(gone), self._load(new))).has_other_rows:
            return [gone + new]
        if change.keeps_all:
            return [new, *[gone + new] * (may_be_late and change.is_all_new)]
        export = [gone] if change.is_a_loss else [new, gone]
        may_be_late &= not change.shares_ids and change.size < _NEARLY_ALL
        if may_be_late and change.size < 1 / 2:
            # A few rows under a new name are no export of a whole log, though they may be what is left of it.
            return [gone + new, *export * change.is_a_loss]
        self.has_lost_rows |= not change.is_a_loss and change.share_kept < _NEARLY_ALL
        return [*export, *[gone + new] * may_be_late]


def is_news(old: PeriodData, new: PeriodData) -> bool:
    """Return whether some counts say anything else than those before them."""
    return digest(old.counts, like=new.counts) != digest(new.counts, like=old.counts)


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
    def is_all_new(self) -> bool:
        """Whether no id, no row and not their number shows the old rows to be among the new ones."""
        shares_rows = self._after.profile.share_in(self._before.profile, "rows")
        return self.shares_ids is None and self.size != 1 and not shares_rows

    @property
    def is_a_loss(self) -> bool:
        """Whether the new rows could be just some of the old ones, or the same with less of their truth."""
        is_part = not (self._has_gained or _has_new_scores(self._before.counts, self._after.counts))
        # Rows that all differ may only be spelled in another way.
        shares_rows = self._after.profile.share_in(self._before.profile, "rows")
        is_part &= self.shares_ids in (None, 1) and shares_rows in (None, 0, 1) and not self.has_other_rows
        return (is_part and self.size < 1) or self.has_only_lost_truth

    @property
    def share_kept(self) -> float:
        """The most that can be left of the old rows, or of their truth."""
        before, after = self._before, self._after
        listed = rows_listed(after.counts) / rows if (rows := rows_listed(before.counts)) else 1
        ids = before.profile.share_in(after.profile, "ids")
        return min(self.size, listed, 1 if ids is None else ids, 1)

    @property
    def keeps_all(self) -> bool:
        """Whether all the old rows could be among the new ones, which may have corrected their values."""
        before, after = self._before, self._after
        if self.share_kept < 1 or self.shares_ids is not None or self.size == 1:
            return self.share_kept == 1
        hours = after.profile.hours or before.profile.hours
        keys = ["model", *before.counts.settings.slice_keys]
        return all(hours.get(hour, 0) >= rows for hour, rows in before.profile.hours.items()) and any(
            not _has_more(before.counts.cells[*keys, label, "n"], after.counts.cells[*keys, label, "n"])
            for label in ("truth", "prediction")
        )

    @property
    def has_more_labelled(self) -> bool:
        """Whether some confusion cell has gained rows, apart from those that only got the `truth_default`."""

        def labelled(counts: RawCounts) -> pl.DataFrame:
            truths = counts.cells["truth"].unique().to_list()
            own = [each for each in truths if key_of(each) != key_of(counts.origin.truth_default)]
            return counts.cells.filter(pl.col("truth").is_in(own)).select("model", "truth", "prediction", "n")

        return _has_more(labelled(self._after.counts), labelled(self._before.counts))

    @property
    def has_only_lost_truth(self) -> bool:
        """Whether old truth was deleted: the same rows have fewer matches, and no new one."""
        has_fewer = rows_listed(self._after.counts) < rows_listed(self._before.counts)
        return has_fewer and self.size == 1 and not self.has_more_labelled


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

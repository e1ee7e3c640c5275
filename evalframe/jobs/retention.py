"""Old logs get deleted, and that is no news: which counts stand for a period whose files have changed."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace

import polars as pl

from evalframe.counting.raw import RawCounts
from evalframe.reading.spellings import key_of, stack

_CELL = pl.selectors.exclude("n", "weight", "weight_sq", "bucket")


def standing(
    judged: list[str], present: list[str], rewritten: Collection[str], load: Callable[[list[str]], RawCounts]
) -> tuple[list[str], bool]:
    """The keys of the counts that stand, and whether they hold any news.

    `rewritten` are those of files that are still there, with other contents.
    """
    gone, new = (
        list((Counter(one) - Counter(other)).elements())
        for one, other in ((judged, present), (present, judged))
    )
    if not new:
        return judged, False
    if not gone:
        return present, True
    before, after = load(gone), load(new)
    gained, lost = _has_more(after, before), _has_more(before, after)
    if not gained or has_only_lost_truth(before, after):
        return (judged, False) if lost else (present, _scores(before) != _scores(after))
    # A new export replaces what it rewrites. A few late rows do not replace a deleted log.
    if not set(gone) & set(rewritten) and 2 * _rows(after) < _rows(before):
        return sorted(judged + new), True
    return present, True


def _has_more(one: RawCounts, other: RawCounts) -> bool:
    """Whether some cell has more rows or weight in the first."""
    masses = [name for name in ("n", "weight") if name in one.cells.columns]
    both = stack([one.cells, other.cells.with_columns(-pl.col(masses))])
    sums = both.group_by(_CELL).agg(pl.col(masses).sum())
    return bool(sums.select(pl.any_horizontal(pl.col(masses) > 1e-6).any()).item())


def _rows(counts: RawCounts) -> int:
    return sum(int(table["n"].sum()) for table in (counts.cells, counts.dropped) if table is not None)


def listed(counts: RawCounts) -> int:
    return 0 if counts.joined is None else int(counts.joined.filter("listed")["n"].sum())


def has_only_lost_truth(before: RawCounts, after: RawCounts) -> bool:
    """The same rows, with fewer matches and no new one, mean that old truth was deleted."""

    def matched(counts: RawCounts) -> RawCounts:
        truths = counts.cells["truth"].unique().to_list()
        own = [each for each in truths if key_of(each) != key_of(counts.origin.truth_default)]
        cells = counts.cells.filter(pl.col("truth").is_in(own)).select("model", "truth", "prediction", "n")
        return replace(counts, cells=cells)

    has_lost = listed(after) < listed(before) and _rows(after) == _rows(before)
    return has_lost and not _has_more(matched(after), matched(before))


def _scores(counts: RawCounts) -> str:
    return "" if counts.scores is None else f"{counts.scores['score'].list.sum().sum():.9g}"

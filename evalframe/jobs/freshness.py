"""Check that a period's rows are its own: of its own date, and not a repeat of others."""

from collections.abc import Sequence
from datetime import date

from evalframe.jobs.data_profile import DataProfile, View
from evalframe.jobs.outcome import Warnings
from evalframe.jobs.past import RECENT, Past
from evalframe.jobs.period import JudgedPeriod, PeriodData
from evalframe.language import say
from evalframe.schema.names import loose

_EXCESS = 0.1
"""A share of misdated or repeated rows is too large when it is this far above the usual one."""
_SELDOM = 0.05
"""Repeats mean something only in a log that usually has fewer than this."""
_MOSTLY = 0.6
"""Rows that repeat each other more than this, which a log written twice does not, cannot be told apart."""
_COMPARED = 3


def own_dates(now: PeriodData, past: Past) -> Warnings:
    """Warn if rows carry another date than their path does.

    A column with the name of the path's field must agree with it. Any other must do so as often as usual.
    """
    period, column = now.job.period, now.profile.time_column
    if not (period and column and now.profile.misdated):
        return
    alike = [each.data for each in past.usual if each.data.profile.time_column == column]
    usual = 0 if loose(column) == loose(period.column) else max(map(_share_misdated, alike), default=1)
    if _share_misdated(now) > usual + _EXCESS:
        name = now.job.calendar.name(now.start)
        yield "misdated", say("job.misdated", rows=now.profile.misdated, column=column, period=name)


def _share_misdated(period: PeriodData) -> float:
    return period.profile.misdated / (sum(period.profile.hours.values()) or period.rows)


def new_rows(now: PeriodData, past: Past) -> Warnings:
    """Warn if a period repeats an earlier one's file or rows, or many of its own."""
    name, recent = now.job.calendar.name, past.every[-RECENT:]
    if copied := _copied(now, past):
        yield "unchanged", say("job.unchanged", period=name(copied))
        return
    alike = [each for each in past.usual[-_COMPARED:] if each.data.profile.width == now.profile.width]
    share = now.profile.share_repeated("rows") or 0
    if _is_excess(share, [each.data.profile.share_repeated("rows") for each in alike]):
        yield "repeated", say("job.repeated", share=share)
    seen = _seen_in(now.profile, recent)
    if sum(seen.values()) > _EXCESS:
        before = ((each, [old for old in recent if old.start < each.start]) for each in alike)
        usual = [
            sum(own.values()) for each, earlier in before if (own := _seen_in(each.data.profile, earlier))
        ]
        if _is_excess(share := min(sum(seen.values()), 1), usual):
            yield "unchanged", say("job.seen", share=share, period=name(max(seen, key=seen.__getitem__)))


def _copied(now: PeriodData, past: Past) -> date | None:
    """Return an earlier period that had one of these very files, or all these rows in another order."""
    ours, contents = now.profile, sorted(now.intake.batches[now.start].files)
    if now.job.period and not now.intake.is_dated_by_path(now.start):
        return None
    # A few counts, or rows that are only labels, may equal those of some earlier period by chance.
    last, is_long = past.every[-1:], ours.share_repeated("rows") is not None
    in_any_order = (past.every[-RECENT:] if _are_distinct(ours, "rows") else last) if ours.hasher else []
    copied = [each.start for each in in_any_order if each.data.profile.digest == ours.digest]
    for each in past.every[-RECENT:] if is_long else last:
        theirs = each.outcome.contents
        # Without periods, old files stay among the new ones.
        if set(theirs) & set(contents) if now.job.period else theirs == contents:
            copied.append(each.start)
    return max(copied, default=None)


def _seen_in(profile: DataProfile, earlier: Sequence[JudgedPeriod]) -> dict[date, float]:
    """Estimate the share of some rows that each earlier period has too, under whatever time."""
    view: View = "untimed" if "untimed" in profile.sketches else "rows"
    compared = earlier if _are_distinct(profile, view) else ()
    shares = {each.start: profile.share_in(each.data.profile, view) for each in compared}
    return {start: share for start, share in shares.items() if share is not None}


def _are_distinct(profile: DataProfile, view: View) -> bool:
    share = profile.share_repeated(view)
    return share is not None and share < _MOSTLY


def _is_excess(share: float, usual: Sequence[float | None]) -> bool:
    highest = max((each for each in usual if each is not None), default=1)
    return highest < _SELDOM and share > highest + _EXCESS

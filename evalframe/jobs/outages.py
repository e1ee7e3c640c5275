"""Check that all of a period's time is there: each hour or day that usually has rows."""

from collections.abc import Sequence
from datetime import date
from statistics import median

from evalframe.jobs.outcome import Warnings
from evalframe.jobs.past import Past
from evalframe.jobs.period import PeriodData
from evalframe.language import say
from evalframe.stats.evidence import longest_gap


def all_times(now: PeriodData, past: Past) -> Warnings:
    """Warn if some hours of a day, or days of a week or a month, usually have rows and now have none."""
    period, calendar = now.job.period, now.job.calendar
    if not (period and now.profile.hours):
        return
    days, hours, total = (
        calendar.days(now.start),
        calendar.hours_of(now.start),
        sum(now.profile.hours.values()),
    )
    found = _by_hour(now) if len(days) == 1 else [now.profile.by_day()[day] for day in days]

    def expected(then: PeriodData) -> list[float]:
        scale = min(total / sum(then.profile.hours.values()), 1)
        if len(days) > 1:
            return [scale * rows for rows in _by_weekday(then, days)]
        return [scale * rows * (hour in hours) for hour, rows in enumerate(_by_hour(then))]

    pools = ([expected(each.data) for each in pool if each.data.profile.hours] for pool in past.usual_pools)
    if gap := min(
        (longest_gap(found, pool, len(days) == 1) for pool in pools if pool), key=len, default=None
    ):
        ends = (f"{gap[0]:02}:00", f"{gap[-1]:02}:59") if len(days) == 1 else (days[gap[0]], days[gap[-1]])
        form = "job.gap.day" if ends[0] == ends[1] else "job.gap.span"
        yield "time", say(form, period=calendar.name(now.start), first=str(ends[0]), last=str(ends[1]))


def _by_hour(period: PeriodData) -> list[int]:
    rows = [0] * 24
    for hour, count in period.profile.hours.items():
        rows[int(hour[-2:])] += count
    return rows


def _by_weekday(then: PeriodData, days: Sequence[date]) -> list[float]:
    """Give each of some days the typical rows of its weekday in an earlier period."""
    rows, own = then.profile.by_day(), then.job.calendar.days(then.start)
    return [median(rows[each] for each in own if each.weekday() == day.weekday()) for day in days]

"""Choose the earlier periods with which a period is compared: for each gate, and for what is usual."""

from collections.abc import Hashable, Sequence
from datetime import date, timedelta
from functools import cached_property
from itertools import takewhile
from statistics import fmean

from evalframe.doubts import Code
from evalframe.errors import InputError
from evalframe.jobs.config import WINDOW, Gate, Job
from evalframe.jobs.gates import BASELINE_GAP, BASELINE_PERIODS, PastPeriods, Reference
from evalframe.jobs.margins import Variable
from evalframe.jobs.period import JudgedPeriod
from evalframe.language import say
from evalframe.schema.spellings import key_of

RECENT = BASELINE_PERIODS + BASELINE_GAP
"""So many healthy periods are looked at."""
_TRAFFIC_PERIODS = 10
_WEEK = timedelta(7)
_SATURDAY = 5

Pool = list[tuple[JudgedPeriod, float]]
"""Some periods, each with the factor that brings its traffic to that of the one that is judged."""


class Past:
    """The past of a period is every earlier one that was judged, oldest first."""

    def __init__(self, job: Job, now: JudgedPeriod, earlier: Sequence[JudgedPeriod]) -> None:
        self._job, self._now = job, now
        self._is_daily = job.calendar.every == "day"
        self.every = [each for each in earlier if not each.outcome.lacks_data]
        dates = (job.calendar.start(gate.baseline) for gate in job.gate if gate.baseline)
        accepted = max((each for each in dates if each <= now.start), default=date.min)
        self.since_baseline = [each for each in self.every if each.start >= accepted]
        """A `baseline` accepts a lasting change, so the periods before it no longer say what is usual."""

    @cached_property
    def usual(self) -> list[JudgedPeriod]:
        """The recent periods whose data was whole. Month ends count only for want of another such day."""
        periods, is_month_end = (
            self._comparable(_healthy(self.since_baseline)[-RECENT:]),
            self._job.calendar.is_month_end,
        )
        if not self._is_daily:
            # The logs seldom start on a week's or a month's first day.
            periods = [each for each in periods if each is not self.every[0]] or periods
        plain = {self.season(each) for each in periods if not is_month_end(each.start)}
        return [
            each.as_first_seen
            for each in periods
            if not (is_month_end(each.start) and self.season(each) in plain)
        ]

    @cached_property
    def usual_pools(self) -> list[list[JudgedPeriod]]:
        """The usual periods that are `nearest` or, if none is, all of them."""
        first, *others = self.nearest(self.usual)
        return [first or self.usual, *filter(None, others)]

    @property
    def first_unusual(self) -> date:
        """The start of the run of periods that were not whole, which leads up to the judged one."""
        run = takewhile(lambda each: not each.outcome.is_whole, reversed(self.since_baseline))
        return min((each.start for each in run), default=self._now.start)

    @property
    def settled_doubts(self) -> list[Code]:
        """A truth table that has listed misses before is no table of reviews, though it lists none today."""
        default = self._job.request.truth_default
        margins = (
            own for each in (() if default is None else self.usual) for own in each.data.margins.values()
        )
        has_misses = any(own.counts.get(Variable("prediction"), {}).get(key_of(default)) for own in margins)
        return ["default_after_review"] if has_misses else []

    def season(self, period: JudgedPeriod) -> Hashable:
        """Return what periods with like traffic share, which for days is the day of the week."""
        return period.start.weekday() if self._is_daily else None

    def alike(self, periods: Sequence[JudgedPeriod]) -> list[JudgedPeriod]:
        """Keep the periods of the judged one's season."""
        return [each for each in periods if self.season(each) == self.season(self._now)]

    def nearest(self, periods: Sequence[JudgedPeriod]) -> list[list[JudgedPeriod]]:
        """Return the periods `alike` or, failing those, two stand-ins. To match either one is enough.

        They are the other working days or weekend days, and the same weekdays that were unusual but did not
        last. So a quiet Sunday is news once, and not for ever.
        """
        if alike := self.alike(periods):
            return [alike]
        is_weekend = self._now.start.weekday() >= _SATURDAY
        similar = [each for each in periods if (each.start.weekday() >= _SATURDAY) == is_weekend]
        passing = [
            each for each in self.alike(self.since_baseline) if periods and each.start < periods[-1].start
        ]
        return [similar, self._comparable(passing[-_TRAFFIC_PERIODS:])]

    def scale(self, period: JudgedPeriod) -> float:
        """Return the factor that brings a month's traffic to the judged month's days and weekdays."""
        if not self._job.period or self._job.period.every != "month":
            return 1
        days, rows = self._job.calendar.days(period.start), period.data.profile.by_day()
        typical = [fmean(rows[day] for day in days if day.weekday() == at) for at in range(7)]
        # Rows that have only their month's name all lie on its first day.
        typical = typical if len(rows) > 1 else [1] * 7
        ours, theirs = (
            sum(typical[day.weekday()] for day in each)
            for each in (self._job.calendar.days(self._now.start), days)
        )
        return ours / theirs if theirs else 1

    def pooled(self, periods: Sequence[JudgedPeriod]) -> Pool:
        """Pair each period with its `scale`."""
        return [(each, self.scale(each)) for each in periods]

    @cached_property
    def peaks(self) -> Pool:
        """On a month's end, the earlier ones that were busy, each scaled by the traffic of a week before."""
        calendar, now = self._job.calendar, self._now.start
        if not (self._is_daily and calendar.is_month_end(now)):
            return []
        days = {each.start: each for each in self.every[-WINDOW - _WEEK.days :]}
        ends = [day for day in days if (day + timedelta(3)).day == (now + timedelta(3)).day]
        return [
            (days[day], days[now - _WEEK].data.rows / days[day - _WEEK].data.rows)
            for day in ends
            if {day - _WEEK, now - _WEEK} <= days.keys() and days[day].data.rows > days[day - _WEEK].data.rows
        ]

    def of_gate(self, gate: Gate, latest: date) -> list[PastPeriods]:
        """Return each choice of periods for a gate to compare with. To pass against one is enough.

        A `baseline` serves from its own period on, and that may be any up to the `latest` whole one.
        """
        if not gate.looks_back:
            return [PastPeriods()]
        passed = _healthy([each for each in self.every if each.outcome.status == "passed"])
        if not self._job.period:
            # Runs on unchanged files are one piece of evidence.
            runs = {tuple(each.outcome.contents): each for each in passed}
            passed = [each for files, each in runs.items() if list(files) != self._now.outcome.contents]
        if gate.baseline and not self._now.start < self._job.calendar.start(gate.baseline) <= latest:
            return [self._fixed(gate, gate.baseline, passed)]
        if gate.metric == "n" and not self._job.period:
            return [PastPeriods(self._references(self.pooled(passed[-_TRAFFIC_PERIODS:])))]
        if gate.needs_truth or not self._job.period:
            return [PastPeriods(self._references(self.pooled(passed[-RECENT:])), is_rolling=True)]
        if gate.metric == "n":
            choices = [PastPeriods(self._references(self.pooled(self.alike(passed)[-_TRAFFIC_PERIODS:])))]
        else:
            recent = passed[-_TRAFFIC_PERIODS * _WEEK.days if self._is_daily else -RECENT :]
            choices = [
                PastPeriods(self._references(self.pooled(each)), is_rolling=not self._is_daily)
                for each in self.nearest(recent)
            ]
        choices.append(PastPeriods(self._references(self.peaks)))
        return [each for each in choices if each.periods] or [PastPeriods()]

    def _fixed(self, gate: Gate, day: date, passed: list[JudgedPeriod]) -> PastPeriods:
        start = self._job.calendar.start(day)
        if start == self._now.start:
            return PastPeriods()
        if not (named := [each for each in self.every if each.start == start][-1:]):
            raise InputError(say("job.no_such_baseline", day=day.isoformat()))
        is_by_weekday = not gate.needs_truth and self._is_daily and self._job.period
        if is_by_weekday:
            # Each day of the week has its own baseline, in the week that starts on that date.
            named = self.alike([each for each in self.every if each.start >= start])[:1]
        neighbours = (self.alike(passed) if is_by_weekday else passed)[-BASELINE_PERIODS:]
        return PastPeriods(
            self._references(self.pooled(named)), neighbours=self._references(self.pooled(neighbours))
        )

    def _references(self, pool: Pool) -> list[Reference]:
        return [Reference(each.data.tally, scale) for each, scale in pool if self._comparable([each])]

    def _comparable(self, periods: Sequence[JudgedPeriod]) -> list[JudgedPeriod]:
        """Leave out the periods whose [input] gave their metrics another meaning."""
        now = self._now
        return [
            each
            for each in periods
            if each.outcome.settings == now.outcome.settings
            or each.data.metric_inputs == now.data.metric_inputs
        ]


def _healthy(periods: list[JudgedPeriod]) -> list[JudgedPeriod]:
    """Keep the periods whose data was whole. If none ever was, a flawed one is better than nothing."""
    return [each for each in periods if each.outcome.is_whole] or periods

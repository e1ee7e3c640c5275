"""Combine a job's tracks into one outcome for each period.

A job with a lag has two tracks: gates that need the truth judge the period whose truth is due, and the others
judge the last complete period.
"""

from dataclasses import replace
from datetime import date

from evalframe.jobs.config import Job
from evalframe.jobs.ledger import Ledger
from evalframe.jobs.outcome import PeriodOutcome
from evalframe.jobs.track import Track
from evalframe.language import say
from evalframe.rows.connections import Connections
from evalframe.tasks.tally import Tally

_WORST_FIRST = ("failed", "bad_data", "no_data", "passed")
_KEPT = 0.95
"""The share of a period's rows that must still be there when its truth is due."""


class History:
    """A history holds every period's outcome, as the ledger recorded it and as this run finds it.

    Outcomes are keyed by the period whose truth is due, which is the one that a run is named for.
    """

    def __init__(
        self, job: Job, ledger: Ledger, target: date, connections: Connections | None = None
    ) -> None:
        """A job that reads a database needs `connections`, which the caller closes."""
        connections = connections or Connections()
        self.job, self.target = job, target
        with_truth = [gate for gate in job.gate if gate.needs_truth or not job.lag]
        self._due, self._fresh = Track(job, ledger, connections, target, with_truth), None
        if job.lag:
            without = [gate for gate in job.gate if not gate.needs_truth]
            self._fresh = Track(
                job, ledger, connections, job.calendar.after(target, job.lag), without, has_truth=False
            )
        self.tracks = [track for track in (self._due, self._fresh) if track]
        self.recorded = self._combined([track.recorded for track in self.tracks])
        self.outcomes = self._combined([track.outcomes for track in self.tracks])
        if missed := self._missed():
            self._amend(target, missed=[*self.outcomes[target].missed, *missed])

    @property
    def revised(self) -> list[date]:
        """The earlier periods that were already reported, and that new data made this run judge again."""
        fresh = (
            {self.job.calendar.before(each, self.job.lag) for each in self._fresh.revised}
            if self._fresh
            else set()
        )
        told = (
            start for start, outcome in self.recorded.items() if outcome.announced and start != self.target
        )
        return sorted((self._due.revised | fresh).intersection(told))

    def previous(self, start: date) -> PeriodOutcome | None:
        """Return the outcome of the period before, or of the run before if the job has no periods."""
        if not self.job.period:
            return self._due.previous(start)
        earlier = [each for each in self.outcomes if each < start]
        return self.outcomes[max(earlier)] if earlier else None

    def last_told(self, start: date) -> PeriodOutcome | None:
        """Return the outcome of the latest earlier period that was the target of a run."""
        if not self.job.period:
            return self.previous(start)
        told = [each for each, outcome in self.outcomes.items() if each < start and outcome.announced]
        return (
            (self.recorded | {each: self.outcomes[each] for each in self.revised}).get(max(told))
            if told
            else None
        )

    def new_warnings(self, start: date) -> list[str]:
        """Return a period's warnings, less those of the last run or from before its truth was due."""
        before, early = self.last_told(start), self._fresh.outcomes.get(start) if self._fresh else None
        told = before.warnings if before else {}
        said = early.warnings.values() if early and early.announced else ()
        return [
            text
            for kind, text in self.outcomes[start].warnings.items()
            if kind not in told and text not in said
        ]

    def tally(self, start: date) -> Tally | None:
        """Return a period's counts for its report, or None if it has no usable data."""
        own = self._due.outcomes.get(start)
        return None if own is None or own.lacks_data else self._due.tally(start)

    def reject(self, start: date, problem: str) -> None:
        """Mark a period as bad data, for a problem that was found while its report was being made."""
        self._amend(start, status="bad_data", problems=[problem])

    def record(self, ledger: Ledger) -> None:
        """Write the outcomes that changed, and drop the counts that nothing needs. The caller commits."""
        for track in self.tracks:
            for start, outcome in track.outcomes.items():
                if outcome != track.recorded.get(start):
                    ledger.set_outcome(track.name, start, outcome)
        ledger.forget_all_but({path for track in self.tracks for path in track.intake.paths})

    def _amend(self, start: date, **changes: object) -> None:
        self._due.outcomes[start] = replace(self._due.outcomes[start], **changes)  # type: ignore[arg-type]
        self.outcomes = self._combined([track.outcomes for track in self.tracks])

    def _missed(self) -> list[str]:
        """Name the earlier periods that did not pass, or not on whole data, and that no run has reported."""

        def is_untold(start: date, outcome: PeriodOutcome) -> bool:
            old = self.recorded.get(start)
            return (
                not outcome.announced
                and (outcome.status != "passed" or (bool(self.recorded) and not outcome.is_whole))
                and (old is None or (old.status != outcome.status and old.rules == outcome.rules))
            )

        untold = (
            start
            for start, outcome in self.outcomes.items()
            if start < self.target and is_untold(start, outcome)
        )
        return [self.job.calendar.name(start) for start in sorted(untold, reverse=True)]

    def _combined(self, tracks: list[dict[date, PeriodOutcome]]) -> dict[date, PeriodOutcome]:
        if len(tracks) == 1:
            return dict(tracks[0])
        (due, fresh), calendar, lag = tracks, self.job.calendar, self.job.lag
        first = min(
            (start for each in tracks for start in each if each[start].status != "no_data"), default=date.max
        )
        combined = {}
        for start in sorted(due.keys() | {calendar.before(each, lag) for each in fresh}):
            later = calendar.after(start, lag)
            old, early = due.get(start, PeriodOutcome("no_data")), fresh.get(start)
            if start < first and old.status == "no_data":
                old = _unjudged(old, "waiting", say("job.waiting", period=calendar.name(start)))
            elif old.status == "no_data" and early and early.announced and early.lacks_data:
                old = _unjudged(old, "gap", say("job.gap", period=calendar.name(start)))
                old = replace(old, is_unproven=True)
            elif early and 0 < old.rows < _KEPT * early.rows:
                lost = say("job.lost", period=calendar.name(start), rows=old.rows, before=early.rows)
                old = replace(old, warnings={"lost": lost} | old.warnings)
            combined[start] = self._with_fresh(old, fresh[later], later) if later in fresh else old
        return combined

    def _with_fresh(self, old: PeriodOutcome, new: PeriodOutcome, start: date) -> PeriodOutcome:
        period = self.job.calendar.name(start)
        problems = [say("job.of_period", period=period, text=text) for text in new.problems]
        if new.lacks_data and all(gate.needs_truth for gate in self.job.gate):
            new, problems = _unjudged(new, "lacking", problems[0].split("\n")[0]), []
        return replace(
            old,
            status=min(old.status, new.status, key=_WORST_FIRST.index),
            checks=old.checks + [replace(check, period=period) for check in new.checks],
            problems=old.problems + problems,
            notes=list(dict.fromkeys(old.notes + new.notes)),
            warnings={f"{kind} now": text for kind, text in new.warnings.items()} | old.warnings,
            announced=old.announced or new.announced,
            is_unproven=old.is_unproven or new.is_unproven,
        )


def _unjudged(outcome: PeriodOutcome, kind: str, reason: str) -> PeriodOutcome:
    return replace(outcome, status="passed", problems=[], warnings={kind: reason})

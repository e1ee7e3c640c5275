"""Judge a run's period, and any earlier one whose files have changed or that no run has seen."""

import warnings
from dataclasses import replace
from datetime import date
from functools import lru_cache

from evalframe.counting.raw import RawCounts
from evalframe.counting.settle import settle
from evalframe.counting.tally import Tally
from evalframe.errors import EvalframeWarning, InputError
from evalframe.jobs import gates
from evalframe.jobs.config import Gate, Job
from evalframe.jobs.intake import Intake, fingerprint
from evalframe.jobs.ledger import Ledger
from evalframe.jobs.outcome import Check, Outcome
from evalframe.language import say

WINDOW = 90
"""Periods that a first run catches up on, and that the report draws."""


class History:
    def __init__(self, job: Job, ledger: Ledger, target: date) -> None:
        self.job, self.target = job, target
        self.recorded = ledger.outcomes()
        self.outcomes = dict(self.recorded)
        self.tallies: dict[date, Tally] = {}
        """Of the periods whose reports this run writes."""
        self._rules = fingerprint(
            [gate.model_dump(exclude_defaults=True) for gate in job.gate], job.period and job.period.min_rows
        )
        self._oldest = job.calendar.before(target, WINDOW - 1)
        self._fixed = {job.calendar.start(gate.baseline) for gate in job.gate if gate.baseline}
        self.intake = Intake(job, ledger, target, self._is_wanted)
        self._counts = lru_cache(2 * gates.BASELINE_PERIODS)(self._stored_counts)
        for start in sorted(self.intake.batches.keys() | {target}):
            if start == target or self._needs_judging(start):
                self.outcomes[start] = self._judge(start)

    @property
    def changed(self) -> list[date]:
        return sorted(
            start for start, outcome in self.outcomes.items() if outcome != self.recorded.get(start)
        )

    def previous(self, start: date) -> Outcome | None:
        earlier = [each for each in self.outcomes if each < start]
        return self.outcomes[max(earlier)] if earlier else None

    def is_revised(self, start: date) -> bool:
        """Whether new files, rather than a new job file, made this run judge a period again."""
        old, new = self.recorded.get(start), self.outcomes[start]
        return old is not None and old is not new and (old.settings, old.rules) == (new.settings, new.rules)

    def _is_wanted(self, start: date) -> bool:
        return start <= self.target and (
            start >= self._oldest or start in self.recorded or start in self._fixed
        )

    def _needs_judging(self, start: date) -> bool:
        batch, old = self.intake.batches[start], self.recorded.get(start)
        # A file that cannot be read may hold rows of any period.
        if self.intake.unplaced or not self._is_wanted(start):
            return False
        if old is None or (
            start >= self._oldest and (old.settings, old.rules) != (self.intake.settings, self._rules)
        ):
            return True
        if batch.problems:
            return batch.problems != old.problems
        if old.status == "passed":
            # Old logs get deleted, and that is no news.
            return not batch.files.keys() <= set(old.files)
        return batch.files.keys() != set(old.files) or (old.status == "bad_data" and start >= self._oldest)

    def _stored_counts(self, start: date) -> RawCounts:
        return self.intake.counts(self.outcomes[start].files, start)

    def _baseline(self, gate: Gate, start: date) -> list[RawCounts]:
        usable = {
            each: outcome
            for each, outcome in sorted(self.outcomes.items())
            if each < start and outcome.status == "passed" and outcome.settings == self.intake.settings
        }
        if gate.baseline:
            fixed = self.job.calendar.start(gate.baseline)
            return [self._counts(fixed)] if fixed in usable else []
        if self.job.period is None:
            # Runs on unchanged files are one piece of evidence.
            usable = {
                each: usable[each] for each in {tuple(o.files): each for each, o in usable.items()}.values()
            }
        return [self._counts(each) for each in sorted(usable)[-gates.BASELINE_PERIODS :]]

    def _judge(self, start: date) -> Outcome:
        batch, old = self.intake.batches[start], self.recorded.get(start)
        announced = start == self.target or (old is not None and old.announced)
        outcome = Outcome(
            "bad_data", [], [], batch.notes, sorted(batch.files), self.intake.settings, self._rules, announced
        )
        if problems := batch.problems + (self.intake.unplaced if start == self.target else []):
            return replace(outcome, problems=problems)
        if not batch.files:
            return replace(outcome, status="no_data", problems=[self._since(start)])
        try:
            tally, notes = self._tally(
                start,
                for_report=start == self.target
                or (announced and old is not None and old.rules == self._rules),
            )
        except InputError as error:
            return replace(outcome, problems=[str(error)])
        checks: list[Check] = []
        with warnings.catch_warnings(action="ignore", category=EvalframeWarning):
            for gate in self.job.gate:
                try:
                    checks += gates.check(gate, tally, self._baseline(gate, start))
                except InputError as error:
                    problems.append(str(error))
        outcome = replace(
            outcome, checks=checks, notes=batch.notes + notes, problems=list(dict.fromkeys(problems))
        )
        if problems:
            return outcome
        return replace(outcome, status="failed" if any(each.failed for each in checks) else "passed")

    def _tally(self, start: date, for_report: bool) -> tuple[Tally, list[str]]:
        files, period = self.intake.batches[start].files, self.job.period
        paired = for_report and self.job.input.id
        counts = self.intake.paired_counts(start) if paired else self.intake.counts(sorted(files), start)
        if period and (rows := int(counts.cells["n"].sum())) < period.min_rows:
            raise InputError(say("job.too_few_rows", rows=rows, least=period.min_rows))
        with warnings.catch_warnings(record=True, action="always", category=EvalframeWarning) as caught:
            tally = settle(counts)
        if for_report:
            self.tallies[start] = tally
        return tally, [str(warning.message) for warning in caught or ()]

    def _since(self, start: date) -> str:
        seen = [each for each, outcome in self.outcomes.items() if each < start and outcome.files]
        newest = max([*seen, *filter(None, [self.intake.newest])], default=None)
        return (
            say("job.no_data.since", period=self.job.calendar.name(newest))
            if newest
            else say("job.no_data.ever")
        )

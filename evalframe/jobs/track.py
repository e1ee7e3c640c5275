"""Judge a set of gates period by period: the run's own, and any earlier one that changed or was missed."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import lru_cache, partial

from evalframe.counts.raw import RawCounts
from evalframe.diagnostics.checks import checked, reopened
from evalframe.doubts import refusal_of
from evalframe.errors import InputError
from evalframe.jobs import omissions, retention
from evalframe.jobs.config import WINDOW, Gate, Job
from evalframe.jobs.file_intake import FileIntake
from evalframe.jobs.intake import Intake
from evalframe.jobs.judge import judge
from evalframe.jobs.ledger import Ledger, fingerprint
from evalframe.jobs.outcome import PeriodOutcome
from evalframe.jobs.past import RECENT, Past
from evalframe.jobs.period import JudgedPeriod, PeriodData
from evalframe.jobs.table_intake import TableIntake
from evalframe.language import say
from evalframe.rows.connections import Connections
from evalframe.tasks.tally import Tally


class Track:
    """Creating a track brings the outcomes of some gates up to date, as far as the `target` period.

    `recorded` holds the outcomes from the ledger, and `outcomes` holds them as they stand now.
    """

    def __init__(
        self,
        job: Job,
        ledger: Ledger,
        connections: Connections,
        target: date,
        own_gates: list[Gate],
        has_truth: bool = True,
    ) -> None:
        """Without `has_truth`, only the predictions are counted."""
        self._job, self.target, self._gates = job, target, own_gates
        self.name = (job.period.every if job.period else "run") + ("" if has_truth else " predictions")
        self.recorded = ledger.outcomes(self.name)
        self.outcomes = dict(self.recorded)
        self.revised: set[date] = set()
        """Periods that new data, and not a new job file, made this run judge again."""
        self._rules = fingerprint(
            [gate.model_dump(exclude_defaults=True) for gate in own_gates],
            job.period and job.period.min_rows,
            *(each.model_dump() for each in job.metric),
            *(gate.baseline for gate in job.gate if gate.baseline and gate not in own_gates),
        )
        self._oldest = job.calendar.before(target, WINDOW - 1)
        self._fixed = {job.calendar.start(gate.baseline) for gate in own_gates if gate.baseline}
        kind = TableIntake if job.input.database else FileIntake
        self.intake: Intake = kind(job, ledger, connections, target, self.recorded, self._fixed, has_truth)
        self._data = lru_cache(WINDOW + RECENT)(partial(PeriodData, job, self.intake))
        self._paired: dict[tuple[str, ...], Tally] = {}
        """The target's tallies, with their examples paired."""
        for start in sorted(self._periods()):
            self._update(start)

    def tally(self, start: date) -> Tally:
        """Return a period's counts for its report, with examples paired if the logs are still there."""
        now = JudgedPeriod(start, self.outcomes[start], self._data)
        if start == self.target and now.data.keys in self._paired:
            return self._paired[now.data.keys]
        return reopened(self._with_pairs(now.data) or now.data.counts, self._past(now).settled_doubts)

    def _periods(self) -> set[date]:
        """Return the periods to update, including those without data, which a run would have reported."""
        if self.intake.unplaced or not self._job.period:
            # A file that cannot be read may hold rows of any period.
            return {self.target}
        known = {start for start in (*self.intake.batches, *self.recorded) if self.intake.is_wanted(start)}
        start, first = self.target, min(known, default=self.target)
        while start >= max(first, self._oldest):
            known.add(start)
            start = self._job.calendar.before(start)
        return known

    def _update(self, start: date) -> None:
        """Judge a period again if its data, its problems or the job changed. Otherwise keep its outcome."""
        old, keys = self.recorded.get(start), self.intake.batches[start].keys
        candidates, has_lost_rows = self._candidates(start, old)
        is_news = old is None or has_lost_rows or any(self._is_news(start, old, each) for each in candidates)
        if old and not is_news and not self._is_due(start, old):
            outcome = replace(old, files=candidates[0])
        else:
            blanks = (self._blank(start, old, each, is_news, has_lost_rows) for each in candidates)
            judged = [self._judged(start, each) for each in blanks]
            outcome = next((each for each in judged if each.status == "failed"), judged[0])
            if old and (has_lost_rows or self._has_new_data(old, outcome)):
                self.revised.add(start)
        self.outcomes[start] = replace(outcome, remains=retention.difference(keys, outcome.files))

    def _candidates(self, start: date, old: PeriodOutcome | None) -> tuple[list[list[str]], bool]:
        """List the sets of counts that could stand for a period, and say whether all of them lack rows."""
        batch, has_same_input = self.intake.batches[start], bool(old and old.settings == self.intake.settings)
        is_recounted = has_same_input or start >= self._oldest or start in self._fixed
        if old and start != self.target and not (batch.files and is_recounted):
            return [old.files], False
        if old is None or not self._job.period or (old.lacks_data and not has_same_input):
            return [batch.keys], False
        revision = retention.Revision(old, batch, partial(self._load, start), has_same_input)
        return revision.candidates, revision.has_lost_rows

    def _has_new_data(self, old: PeriodOutcome, new: PeriodOutcome) -> bool:
        """Return whether a period's data, and not only the job file, is why it was judged again."""
        if old.settings != self.intake.settings:
            return new.rows > old.rows and (old.rows > 0 or old.status == "no_data")
        return new.files != old.files or (old.rules == self._rules and new.problems != old.problems)

    def _is_news(self, start: date, old: PeriodOutcome, keys: list[str]) -> bool:
        if keys == old.files or not (keys and old.is_whole and old.settings == self.intake.settings):
            return keys != old.files
        has_other_files = not self._job.period and sorted(self.intake.batches[start].files) != old.contents
        return has_other_files or retention.is_news(self._load(start, old.files), self._load(start, keys))

    def _is_due(self, start: date, old: PeriodOutcome) -> bool:
        """Return whether a period must be judged again, although its counts are the same."""
        problems, is_recent = self._problems(start), start >= self._oldest
        return (
            (start == self.target and (not old.announced or old.lacks_data))
            or (bool(problems) and problems != old.problems)
            or (is_recent and old.status == "bad_data" and bool(self.intake.batches[start].files))
            or (
                is_recent
                and bool(old.files)
                and (old.settings, old.rules) != (self.intake.settings, self._rules)
            )
        )

    def _problems(self, start: date) -> list[str]:
        return self.intake.batches[start].problems + (self.intake.unplaced if start == self.target else [])

    def _blank(
        self, start: date, old: PeriodOutcome | None, keys: list[str], is_news: bool, has_lost_rows: bool
    ) -> PeriodOutcome:
        """Start a period's outcome, with all that it keeps from the one before."""
        batch, old = self.intake.batches[start], old or PeriodOutcome("no_data")
        settings = old.settings if keys == old.files != batch.keys else self.intake.settings
        runs = [*old.runs, *[replace(old, runs=[])] * (is_news and start in self.recorded)]
        is_alike = bool(self._job.period) and settings == old.settings
        first_seen = old.first_seen or (old.files if old.announced and not old.lacks_data else [])
        has_lost_rows |= keys == old.files and "lost" in old.warnings
        return PeriodOutcome(
            "bad_data",
            warnings={"lost": say("job.changed_rows")} if has_lost_rows else {},
            problems=self._problems(start),
            notes=batch.notes,
            files=keys,
            settings=settings,
            rules=self._rules,
            announced=old.announced or start == self.target,
            contents=sorted(batch.files) or old.contents,
            missed=old.missed,
            runs=[] if self._job.period else runs[-RECENT:],
            held=old.evidence if is_alike else [],
            first_seen=first_seen if is_alike and first_seen != keys else [],
        )

    def _judged(self, start: date, outcome: PeriodOutcome) -> PeriodOutcome:
        if outcome.problems:
            return outcome
        if not outcome.files:
            return replace(outcome, status="no_data", problems=[self._since(start)])
        now = JudgedPeriod(start, outcome, self._data)
        past = self._past(now)
        try:
            tally = self._checked(now.data, past)
        except InputError as error:
            return replace(outcome, problems=[str(error)])
        outcome = judge(now, tally, self._gates, past)
        return replace(outcome, held=[]) if outcome.evidence == outcome.files else outcome

    def _past(self, now: JudgedPeriod) -> Past:
        return Past(self._job, now, self._earlier(now.start, now.outcome))

    def _earlier(self, start: date, own: PeriodOutcome) -> list[JudgedPeriod]:
        """Return the outcomes before a period's `own`, oldest first."""
        before = [(each, [*old.runs, old]) for each, old in sorted(self.outcomes.items()) if each < start]
        return [
            JudgedPeriod(each, run, self._data) for each, runs in (*before, (start, own.runs)) for run in runs
        ]

    def previous(self, start: date) -> PeriodOutcome | None:
        """Return the outcome just before a period's own, or None."""
        return next((each.outcome for each in reversed(self._earlier(start, self.outcomes[start]))), None)

    def _load(self, start: date, keys: Sequence[str]) -> PeriodData:
        return self._data(start, tuple(keys))

    def _checked(self, data: PeriodData, past: Past) -> Tally:
        """Encode a period's counts, and refuse them for all that `evaluate` would."""
        period = self._job.period
        omissions.refuse_missing(data.counts, self._job.request.missing == "drop")
        if period and (rows := int(data.counts.cells["n"].sum())) < period.min_rows:
            raise InputError(say("job.too_few_rows", rows=rows, least=period.min_rows))
        if not self.intake.has_truth:
            return data.tally
        # Only pairing finds a repeated id, so every period gets it.
        paired = self._with_pairs(data)
        tally = checked(paired or data.counts, past.settled_doubts)
        for doubt in (doubt for doubt in tally.doubts if doubt.refusal):
            raise refusal_of(doubt, self._job.request.allow)
        if paired and data.start == self.target:
            self._paired[data.keys] = tally
        return tally

    def _with_pairs(self, data: PeriodData) -> RawCounts | None:
        request = self._job.request
        is_wanted = request.pairs_by_id or (request.explored and data.start == self.target)
        if self.intake.has_truth and is_wanted and list(data.keys) == self.intake.batches[data.start].keys:
            return self.intake.paired_counts(data.start)
        return None

    def _since(self, start: date) -> str:
        seen = [each for each, outcome in self.outcomes.items() if each < start and outcome.files]
        newest = max([*seen, *(each for each in [self.intake.newest] if each and each < start)], default=None)
        return (
            say("job.no_data.since", period=self._job.calendar.name(newest))
            if newest
            else say("job.no_data.ever")
        )

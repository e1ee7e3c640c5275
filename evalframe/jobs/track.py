"""Judge a set of gates period by period: the run's own, and any earlier one that changed or was missed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from typing import Any

from evalframe.counts.raw import RawCounts
from evalframe.decisions import findings
from evalframe.diagnostics.checks import checked, reopened
from evalframe.doubts import refusal_of
from evalframe.errors import InputError
from evalframe.jobs import gates, health, retention
from evalframe.jobs.config import Gate, Job
from evalframe.jobs.intake import WINDOW, Intake
from evalframe.jobs.ledger import Ledger, fingerprint
from evalframe.jobs.outcome import PeriodOutcome
from evalframe.language import say
from evalframe.schema.spellings import clean
from evalframe.tasks.encode import encode_predictions
from evalframe.tasks.tally import Tally

BASELINE_PERIODS = 28
BASELINE_GAP = 7
"""The baseline omits this many recent periods, once it can spare them, so a slow decline cannot lower it."""
COMPARABLE_PERIODS = 5


def baseline_of(healthy: list[Any]) -> list[Any]:
    """Choose the baseline from the periods that passed, which are given oldest first."""
    return healthy[: max(len(healthy) - BASELINE_GAP, BASELINE_GAP)][-BASELINE_PERIODS:]


@dataclass(frozen=True)
class _PastOutcome:
    """This is an earlier outcome, with the first day of its period."""

    start: date
    outcome: PeriodOutcome


class Track:
    """Creating a track brings the outcomes of some gates up to date, as far as the `target` period.

    `recorded` holds the outcomes from the ledger, and `outcomes` holds them as they stand now.
    """

    def __init__(
        self, job: Job, ledger: Ledger, target: date, own_gates: list[Gate], has_truth: bool = True
    ) -> None:
        """Without `has_truth`, only the predictions are counted."""
        self._job, self.target, self._gates, self._has_truth = job, target, own_gates, has_truth
        self.name = (job.period.every if job.period else "run") + ("" if has_truth else " predictions")
        self.recorded = ledger.outcomes(self.name)
        self.outcomes = dict(self.recorded)
        self.revised: set[date] = set()
        """Periods that new data, and not a new job file, made this run judge again."""
        self._rules = fingerprint(
            [gate.model_dump(exclude_defaults=True) for gate in own_gates],
            job.period and job.period.min_rows,
            *(each.model_dump() for each in job.metric),
        )
        self._oldest = job.calendar.before(target, WINDOW - 1)
        self._fixed = {job.calendar.start(gate.baseline) for gate in own_gates if gate.baseline}
        self.intake = Intake(job, ledger, target, self._is_wanted, has_truth)
        self._tally = lru_cache(2 * BASELINE_PERIODS + BASELINE_GAP)(self._load_tally)
        self._paired: dict[date, Tally] = {}
        for start in sorted(self._periods()):
            self._update(start)

    def tally(self, start: date) -> Tally:
        """Return a period's counts for its report, with examples paired if the logs are still there."""
        outcome = self.outcomes[start]
        counts = None if start in self._paired else self._with_pairs(start, outcome.files)
        return self._paired.get(start) or (
            reopened(counts) if counts else self._tally_of(start, outcome.files)
        )

    def _is_wanted(self, start: date) -> bool:
        return start <= self.target and (
            start >= self._oldest or start in self.recorded or start in self._fixed
        )

    def _periods(self) -> set[date]:
        """Return the periods to update, including those without data, which a run would have reported."""
        if self.intake.unplaced or not self._job.period:
            # A file that cannot be read may hold rows of any period.
            return {self.target}
        known = {start for start in (*self.intake.batches, *self.recorded) if self._is_wanted(start)}
        start, first = self.target, min(known, default=self.target)
        while start >= max(first, self._oldest):
            known.add(start)
            start = self._job.calendar.before(start)
        return known

    def _update(self, start: date) -> None:
        """Judge a period again if its data, its problems or the job changed. Otherwise keep its outcome."""
        batch, old, is_own = self.intake.batches[start], self.recorded.get(start), start == self.target
        problems = batch.problems + (self.intake.unplaced if is_own else [])
        files, is_news = self._reconciled(start, old)
        remains = retention.difference(batch.keys, files)
        is_same_job = old is not None and (old.settings, old.rules) == (self.intake.settings, self._rules)
        if old is not None and not is_news and not (problems and problems != old.problems):
            is_due = is_own and (not old.announced or old.lacks_data)
            is_retried = old.status == "bad_data" and bool(batch.files) and start >= self._oldest
            is_stale = not is_same_job and start >= self._oldest and bool(files)
            if not (is_due or is_retried or is_stale):
                self.outcomes[start] = replace(old, files=files, remains=remains)
                return
        is_recounted = old is None or files != old.files or files == batch.keys
        outcome = PeriodOutcome(
            "bad_data",
            notes=batch.notes,
            files=files,
            remains=remains,
            settings=self.intake.settings if is_recounted or old is None else old.settings,
            rules=self._rules,
            announced=is_own or (old is not None and old.announced),
            contents=sorted(batch.files) or (old.contents if old else []),
            missed=old.missed if old else [],
            runs=self._runs_before(old, is_news),
        )
        self.outcomes[start] = outcome
        self.outcomes[start] = (
            replace(outcome, problems=problems) if problems else self._judged(start, outcome)
        )
        if is_same_job and old is not None and (is_news or self.outcomes[start].problems != old.problems):
            self.revised.add(start)

    def _reconciled(self, start: date, old: PeriodOutcome | None) -> tuple[list[str], bool]:
        """Return the keys of the counts that stand for a period, and whether they hold new data."""
        batch = self.intake.batches[start]
        if old is None or old.lacks_data or not self._job.period:
            is_gone = old is not None and not batch.files and start != self.target
            return (
                (old.files, False)
                if old and is_gone
                else (batch.keys, old is None or batch.keys != old.files)
            )
        if old.settings == self.intake.settings:
            return retention.reconcile(
                old.files,
                batch.keys,
                batch.rewritten,
                old.remains,
                lambda keys: self.intake.counts(keys, start),
            )
        if not batch.files or (start < self._oldest and start not in self._fixed):
            return old.files, False
        before, after = (self.intake.counts(keys, start) for keys in (old.files, batch.keys))
        has_lost = len(batch.keys) < len(old.files) or retention.has_only_lost_truth(before, after)
        if has_lost and _metric_inputs(before) == _metric_inputs(after):
            return old.files, False
        return batch.keys, True

    def _runs_before(self, old: PeriodOutcome | None, is_news: bool) -> list[PeriodOutcome]:
        if self._job.period or old is None:
            return []
        return [*old.runs, *([replace(old, runs=[])] if is_news else [])][-BASELINE_PERIODS - BASELINE_GAP :]

    def _earlier(self, start: date) -> list[_PastOutcome]:
        """Return the outcomes before a period's own, oldest first."""
        found = []
        for each, outcome in sorted(self.outcomes.items()):
            own = [*outcome.runs, outcome] if each < start else outcome.runs if each == start else []
            found += [_PastOutcome(each, run) for run in own]
        return found

    def previous(self, start: date) -> PeriodOutcome | None:
        """Return the outcome just before a period's own, or None."""
        return next((each.outcome for each in reversed(self._earlier(start))), None)

    def _judged(self, start: date, outcome: PeriodOutcome) -> PeriodOutcome:
        if not outcome.files:
            return replace(outcome, status="no_data", problems=[self._since(start)])
        earlier = self._earlier(start)
        try:
            tally, doubts = self._checked(start, outcome.files)
        except InputError as error:
            return replace(outcome, problems=[str(error)])
        allowed = (say(each.phrase) for each in findings.doubts(tally))
        notes, problems, judged = [*outcome.notes, *dict.fromkeys(allowed)], [], []
        for gate in self._gates:
            try:
                judged.append(gates.check(gate, tally, self._past(gate, start, outcome, earlier)))
            except InputError as error:
                problems.append(str(error))
        checks = [check for each in judged for check in each.checks]
        if problems:
            return replace(outcome, checks=checks, notes=notes, problems=list(dict.fromkeys(problems)))

        last = next((each.outcome for each in reversed(earlier) if each.outcome.checks), None)
        for model, was_failing in health.vanished(last, tally.models).items():
            if was_failing:
                doubts[f"absent {model}"] = say("job.absent.failing", model=model)
            else:
                notes.append(say("job.absent", model=model))
        named = self._job.input.data if isinstance(self._job.input.data, dict) else ()
        for model in (name for name in named if clean(name) not in tally.models):
            doubts[f"source {model}"] = say("job.absent.source", model=model)
        doubts |= {kind: text for each in judged for kind, text in each.warnings.items()}
        if new := sum(each.new for each in judged):
            notes.append(say("job.new_slices", n=new))
        idle = dict.fromkeys(gate.metric for gate in self._gates if gate.baseline and not gate.looks_back)
        notes += [say("job.idle_baseline", metric=metric) for metric in idle]
        renamed = {check.model: check.baseline_model for check in checks if check.baseline_model}
        notes += [say("job.renamed", model=model, old=old) for model, old in renamed.items()]
        if too_small := sum(each.too_small for each in judged):
            notes.append(say("job.too_small", n=too_small))
        seen = {(model, "") for model in tally.models}.union(*(each.slices for each in judged))
        return replace(
            outcome,
            status="failed" if any(check.failed for check in checks) else "passed",
            checks=checks,
            notes=notes,
            warnings=doubts
            | self._volume(start, tally, earlier)
            | self._stale(start, outcome, earlier)
            | health.unjudged(checks),
            is_unproven=any(
                each.failed and (each.model, each.slice_name) not in seen
                for each in (last.checks if last else ())
            ),
        )

    def _checked(self, start: date, files: list[str]) -> tuple[Tally, dict[str, str]]:
        counts, period = self.intake.counts(files, start), self._job.period
        health.check_missing(counts, self._job.request.missing == "drop")
        doubts = health.dropped_rows(counts)
        if period and (rows := int(counts.cells["n"].sum())) < period.min_rows:
            raise InputError(say("job.too_few_rows", rows=rows, least=period.min_rows))
        if not self._has_truth:
            return self._tally_of(start, files), doubts
        # Only pairing finds a repeated id, so every period gets it.
        paired = self._with_pairs(start, files)
        tally = checked(paired or counts)
        for doubt in (doubt for doubt in tally.doubts if doubt.refusal):
            raise refusal_of(doubt, self._job.request.allow)
        if paired and start == self.target:
            self._paired[start] = tally
        return tally, doubts

    def _with_pairs(self, start: date, files: list[str]) -> RawCounts | None:
        request = self._job.request
        is_wanted = request.pairs_by_id or (request.explored and start == self.target)
        if self._has_truth and is_wanted and files == self.intake.batches[start].keys:
            return self.intake.paired_counts(start)
        return None

    def _load_tally(self, start: date, files: tuple[str, ...]) -> Tally:
        counts = self.intake.counts(list(files), start)
        labels = [gate.label for gate in self._gates if gate.label not in (None, "")]
        return reopened(counts) if self._has_truth else encode_predictions(counts, labels)

    def _tally_of(self, start: date, files: list[str]) -> Tally:
        return self._tally(start, tuple(files))

    def _past(
        self, gate: Gate, start: date, now: PeriodOutcome, earlier: list[_PastOutcome]
    ) -> gates.PastPeriods:
        """Choose the earlier periods with which a gate compares this one."""
        if not gate.looks_back:
            return gates.PastPeriods()
        healthy = [each for each in earlier if each.outcome.status == "passed"]
        if not self._job.period:
            # Runs on unchanged files are one piece of evidence.
            runs = {tuple(each.outcome.contents): each for each in healthy}
            healthy = [each for files, each in runs.items() if list(files) != now.contents]
        if gate.metric == "n":
            healthy = self._alike(
                start, [each for each in healthy if "volume" not in each.outcome.warnings] or healthy
            )
        if not gate.baseline:
            chosen = healthy[-2 * COMPARABLE_PERIODS :] if gate.metric == "n" else baseline_of(healthy)
            return gates.PastPeriods(list(self._comparable(start, now, chosen)))
        fixed = self._job.calendar.start(gate.baseline)
        base = self.outcomes.get(fixed)
        if fixed >= start and (fixed == start or (fixed <= self.target and self.intake.batches[fixed].files)):
            return gates.PastPeriods()
        if base is None or base.lacks_data or fixed > start:
            raise InputError(say("job.no_such_baseline", day=gate.baseline.isoformat()))
        parts = [_PastOutcome(fixed, base)], healthy[-BASELINE_PERIODS:]
        return gates.PastPeriods(*(list(self._comparable(start, now, each)) for each in parts))

    def _comparable(self, start: date, now: PeriodOutcome, periods: list[_PastOutcome]) -> Iterator[Tally]:
        """Yield earlier periods' counts, except those whose [input] gave their metrics another meaning."""
        for each in periods:
            tally = self._tally_of(each.start, each.outcome.files)
            if each.outcome.settings == now.settings or _metric_inputs(tally.raw) == _metric_inputs(
                self._tally_of(start, now.files).raw
            ):
                yield tally

    def _alike(self, start: date, periods: list[_PastOutcome]) -> list[_PastOutcome]:
        """Keep the periods with comparable traffic, which for days means the same day of the week."""
        is_daily = self._job.period is not None and self._job.period.every == "day"
        return [each for each in periods if not is_daily or each.start.weekday() == start.weekday()]

    def _volume(self, start: date, tally: Tally, earlier: list[_PastOutcome]) -> dict[str, str]:
        period, whole = self._job.period, [each for each in earlier if not each.outcome.lacks_data]
        if period and period.every != "day":
            # The logs seldom start on a week's or a month's first day.
            whole = [each for each in whole if each is not earlier[0]]
        recent, alike = (
            [self._tally_of(each.start, each.outcome.files).raw for each in some[-COMPARABLE_PERIODS:]]
            for some in (whole, self._alike(start, whole) if period else [])
        )
        name = self._job.calendar.name(start)
        if period and alike:
            found = health.volume(tally.raw, alike, name, say(f"job.like.{period.every}"))
        else:
            found = health.volume(tally.raw, recent, name, "", health.FAR_FEWER_ROWS)
        return found | health.low_truth_coverage(tally.raw, recent)

    def _stale(self, start: date, now: PeriodOutcome, earlier: list[_PastOutcome]) -> dict[str, str]:
        """Warn if a period's file is a copy of an earlier one, which would otherwise look healthy."""
        if self._job.period and not self.intake.is_dated_by_path(start):
            return {}

        def is_copied(old: list[str]) -> bool:
            # Without periods, old files stay among the new ones.
            return bool(set(old) & set(now.contents)) if self._job.period else old == now.contents

        copied = [each.start for each in earlier if is_copied(each.outcome.contents)]
        return (
            {"unchanged": say("job.unchanged", period=self._job.calendar.name(copied[-1]))} if copied else {}
        )

    def _since(self, start: date) -> str:
        seen = [each for each, outcome in self.outcomes.items() if each < start and outcome.files]
        newest = max([*seen, *(each for each in [self.intake.newest] if each and each < start)], default=None)
        return (
            say("job.no_data.since", period=self._job.calendar.name(newest))
            if newest
            else say("job.no_data.ever")
        )


def _metric_inputs(counts: RawCounts) -> tuple[object, ...]:
    """Return the settings that a model's metrics for a whole period depend on."""
    own, origin = counts.settings, counts.origin
    columns = [origin.columns.get(role) for role in ("truth", "prediction", "weight", "count")]
    columns.append(None if origin.has_found_cluster else origin.columns.get("cluster"))
    scores = origin.columns.get("score") if own.prediction != "logged" else None
    return (
        *columns,
        scores,
        own.threshold,
        own.abstain,
        own.missing,
        own.estimates,
        own.strata,
        origin.truth_default,
        counts.joined is None,
    )

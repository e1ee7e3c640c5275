"""A period's data, as it is loaded from the ledger when it is first needed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

from evalframe.counts.raw import RawCounts
from evalframe.diagnostics.checks import reopened
from evalframe.jobs.config import Job
from evalframe.jobs.data_profile import DataProfile
from evalframe.jobs.intake import Intake
from evalframe.jobs.margins import Margins, margins_of, rows_listed
from evalframe.jobs.outcome import PeriodOutcome
from evalframe.tasks.encode import encode_predictions
from evalframe.tasks.tally import Tally


@dataclass(frozen=True)
class PeriodData:
    """These are the rows that some keys in the ledger stand for, in the period that has this `start`."""

    job: Job
    intake: Intake
    start: date
    keys: tuple[str, ...]

    @cached_property
    def counts(self) -> RawCounts:
        return self.intake.counts(self.keys, self.start)

    @cached_property
    def profile(self) -> DataProfile:
        return self.intake.profile(self.keys, self.start)

    @cached_property
    def tally(self) -> Tally:
        if self.intake.has_truth:
            return reopened(self.counts)
        labels = [
            gate.label for gate in self.job.gate if not gate.needs_truth and gate.label not in (None, "")
        ]
        return encode_predictions(self.counts, labels)

    @cached_property
    def margins(self) -> dict[str, Margins]:
        """The marginal counts of each model."""
        return margins_of(self.tally, self.profile, self.job.gate, self.intake.has_truth)

    @cached_property
    def rows(self) -> int:
        """The number of rows, with those that were dropped."""
        tables = self.counts.cells, self.counts.dropped
        return sum(int(table["n"].sum()) for table in tables if table is not None)

    @property
    def metric_inputs(self) -> tuple[object, ...]:
        """The settings that a model's metrics for a whole period depend on."""
        own, origin = self.counts.settings, self.counts.origin
        columns = [origin.columns.get(role) for role in ("truth", "prediction", "weight", "count")]
        columns.append(None if origin.has_found_cluster else origin.columns.get("cluster"))
        columns.append(origin.columns.get("score") if own.prediction != "logged" else None)
        rules = own.threshold, own.abstain, own.missing, own.estimates, own.strata, origin.truth_default
        return *columns, *rules, self.counts.joined is None


@dataclass(frozen=True)
class JudgedPeriod:
    """This is a period with its outcome. Its data is loaded only if needed, through a cache."""

    start: date
    outcome: PeriodOutcome
    load: Callable[[date, tuple[str, ...]], PeriodData]

    @property
    def data(self) -> PeriodData:
        return self.load(self.start, tuple(self.outcome.files))

    @property
    def as_first_seen(self) -> "JudgedPeriod":
        """The period before its late rows and truth came, as a new one is; unless most of it was late."""
        if not self.outcome.first_seen:
            return self
        first = replace(self, outcome=replace(self.outcome, files=self.outcome.first_seen))
        then, now = first.data, self.data
        sizes = [(then.rows, now.rows), (rows_listed(then.counts), rows_listed(now.counts))]
        sizes += [(then.profile.listed.get(source, 0), rows) for source, rows in now.profile.listed.items()]
        return first if all(2 * early >= final for early, final in sizes) else self

"""Run a job once, from taking its lock to writing `status.json`."""

from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

import filelock

from evalframe.errors import InputError, RenderError, UsageError, argument, argument_syntax, redacting
from evalframe.jobs.channels import Channel, channels_of
from evalframe.jobs.config import Job, read_job
from evalframe.jobs.history import History
from evalframe.jobs.ledger import Ledger, open_ledger
from evalframe.jobs.notice import Notice, notice
from evalframe.jobs.outbox import Delivery, Outbox
from evalframe.language import say
from evalframe.metrics import defined
from evalframe.rows.connections import Connections
from evalframe.utils import atomic
from evalframe.utils.parallel import check_not_forked
from evalframe.utils.strict_json import to_json

_EXIT_CODES = {"passed": 0, "failed": 1, "no_data": 3, "bad_data": 3, "error": 4, "locked": 75}
_USAGE_EXIT_CODE = 2


@dataclass(frozen=True)
class JobResult:
    """This is what one run of a job did. `status.json` in the report folder holds the same fields."""

    job: str
    """The job's name."""
    period: str
    """The period that was judged, such as 2026-03-10, 2026-W11 or 2026-03."""
    status: str
    """One of passed, failed, no_data, bad_data, error (the run did not finish) and locked."""
    exit_code: int
    """The exit code of `evalframe run`. It is 4 when a period passed and a message was not delivered."""
    subject: str = ""
    """The email's subject, whether or not one is sent. It is empty when the status is error or locked."""
    messages: list[str] = field(default_factory=list)
    """The sentences at the top of the report and the email, and one for each `corrected` period."""
    problems: list[str] = field(default_factory=list)
    """What went wrong with the data, an output or the delivery."""
    gates: list[dict[str, Any]] = field(default_factory=list)
    """The value, limits and `result` of each gate for each model, and for each slice that failed."""
    files: list[str] = field(default_factory=list)
    """The paths of the reports that this run wrote, and of a dry run's messages."""
    delivery: str = "none"
    """The worst state among `recipients`; "none" if nothing was sent; or "dry_run"."""
    recipients: dict[str, str] = field(default_factory=dict)
    """For each address and `url_env`, this period's message: sent, pending, refused or unknown."""
    corrected: list[str] = field(default_factory=list)
    """The earlier periods whose status changed."""
    warnings: list[str] = field(default_factory=list)
    """What the period did not show. A run that passes with any is [WARN]."""


def run_job(
    path: atomic.PathLike,
    *,
    as_of: date | str | None = None,
    dry_run: bool = False,
    resend: bool = False,
) -> JobResult:
    """Judge the last complete period against a job's gates, write its report, and send it once.

    A failed gate, bad data or a failed delivery raises nothing: see the result's `status` and `exit_code`.

    Args:
        path: The job file, in TOML.
        as_of: The period judged is the last complete one before this date or time. The default is now.
        dry_run: Whether to record and send nothing. The report and each message are still written.
        resend: Whether to send the messages even if they went out before.

    Raises:
        UsageError: The job file has a mistake.
    """
    check_not_forked()
    moment = _moment(as_of)
    with argument_syntax("toml"), redacting(), defined.temporarily():
        job = read_job(atomic.local_path(path))
        today, channels = job.calendar.day_of(moment), channels_of(job)
        target = job.calendar.before(today, 1 + job.lag) if job.period else today

        def stopped(status: str, problem: str) -> JobResult:
            return JobResult(
                job.name, job.calendar.name(target), status, _EXIT_CODES[status], problems=[problem]
            )

        lock = filelock.FileLock(job.folder / ".lock", timeout=0)
        try:
            job.folder.mkdir(parents=True, exist_ok=True)
            if not dry_run:
                lock.acquire()
        except filelock.Timeout:
            return stopped("locked", f"Another run holds the lock in {job.folder}. Let it finish.")
        except OSError as error:
            return stopped(
                "error", f"Cannot write in {job.folder}: {error.strerror}. Check `folder` under [report]."
            )
        try:
            if dry_run:
                with (
                    open_ledger(job, as_copy=True) as ledger,
                    Connections() as connections,
                    job.report.locale.activated(),
                ):
                    return _Run(job, ledger, connections, channels, target, dry_run, resend).finish()
            atomic.remove_temporary_files(job.folder)
            # Whatever stops this run, an earlier run's "passed" must not stand for it.
            _write_status(job, stopped("error", "The run has not finished."))
            for channel in channels:
                channel.authenticate()
            with open_ledger(job) as ledger, Connections() as connections, job.report.locale.activated():
                result = _Run(job, ledger, connections, channels, target, dry_run, resend).finish()
            _write_status(job, result)
        except (RenderError, UsageError) as error:
            result = stopped("error", str(error))
            if isinstance(error, UsageError):
                result = replace(result, exit_code=_USAGE_EXIT_CODE)
            with suppress(RenderError):
                if not dry_run:
                    _write_status(job, result)
            if result.exit_code == _USAGE_EXIT_CODE:
                raise
        finally:
            lock.release()
        return result


def _moment(as_of: date | str | None) -> datetime:
    if as_of is None:
        return datetime.now(UTC)
    try:
        return datetime.fromisoformat(str(as_of))
    except ValueError:
        raise UsageError(f"{argument('as_of', str(as_of))} is not a date. Write it as 2026-03-11.") from None


def _write_status(job: Job, result: JobResult) -> None:
    written = datetime.now(UTC).isoformat(timespec="seconds")
    atomic.write(job.folder / "status.json", to_json(asdict(result) | {"written": written}).encode())


class _Run:
    """A run judges the periods, writes their reports, records their outcomes and sends their messages."""

    def __init__(
        self,
        job: Job,
        ledger: Ledger,
        connections: Connections,
        channels: list[Channel],
        target: date,
        dry_run: bool,
        resend: bool,
    ) -> None:
        self._job, self._ledger, self._connections, self._target = job, ledger, connections, target
        self._dry_run, self._resend = dry_run, resend
        self._history = History(job, ledger, target, connections)
        ledger.adopt_renamed([channel.name for channel in channels])
        self._outboxes = [Outbox(self._history, ledger, channel) for channel in channels]
        self._files: list[str] = []

    def finish(self) -> JobResult:
        """Publish the run's period and any revised ones and, unless it is a dry run, record and send them."""
        history, name = self._history, self._job.calendar.name
        revised = history.revised
        corrected = [
            start for start in revised if history.outcomes[start].status != history.recorded[start].status
        ]
        subjects = {start: self._publish(start).subject for start in revised}
        said = self._publish(self._target)
        # Delivery may wait for minutes, and an open snapshot holds up the database's housekeeping.
        self._connections.close()

        delivery = Delivery()
        if not self._dry_run:
            self._record()
            for outbox in self._outboxes:
                outbox.deliver(delivery, self._resend)
        outcome, states = (
            history.outcomes[self._target],
            {to: status.state for to, status in delivery.statuses.items()},
        )
        return JobResult(
            self._job.name,
            name(self._target),
            outcome.status,
            _EXIT_CODES[outcome.status] or (_EXIT_CODES["error"] if delivery.problems else 0),
            said.subject,
            [*said.banner.lines, *(say("job.corrected", subject=subjects[start]) for start in corrected)],
            outcome.problems + delivery.problems,
            [check.to_dict() for check in outcome.checks],
            self._files,
            "dry_run" if self._dry_run else delivery.state,
            dict(states),
            [name(start) for start in corrected],
            list(outcome.warnings.values()),
        )

    def _publish(self, start: date) -> Notice:
        """Write a period's files, and prepare its messages."""
        job, history, outboxes = self._job, self._history, self._outboxes
        remarks = [line for outbox in outboxes for line in outbox.remarks(start)]

        def composed() -> Notice:
            corrects = next(filter(None, (outbox.corrects(start) for outbox in outboxes)), None)
            return notice(history, start, corrects, remarks)

        try:
            said = composed()
        except InputError as error:
            # The report's own arguments, such as `rank_by`, do not fit this period's data.
            history.reject(start, str(error))
            said = composed()
        if said.report:
            self._write(job.output(start, ".html"), said.report.to_html().encode())
            self._write(job.output(start, ".pdf"), said.report.to_pdf())
        for outbox in outboxes:
            content = outbox.prepare(start, said, start == self._target and (self._resend or self._dry_run))
            if self._dry_run and content:
                self._write(job.output(start, outbox.channel.suffix), content)
        return said

    def _write(self, path: Path, content: bytes) -> None:
        if self._dry_run and path.suffix in (".html", ".pdf") and path.exists():
            path = path.with_suffix(f".dry-run{path.suffix}")
        atomic.write(path, content)
        self._files.append(str(path))

    def _record(self) -> None:
        """Commit outcomes together with the messages about them, so that a kill cannot lose only one."""
        self._history.record(self._ledger)
        for outbox in self._outboxes:
            outbox.post()
        self._ledger.commit()

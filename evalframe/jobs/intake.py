"""Find a job's files, count those that are new or changed, and assign them to periods.

A file's counts are reused from the ledger until the file, its truth or the [input] table changes.
"""

import hashlib
import os
from bisect import insort
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import polars as pl

from evalframe.counts.merge import merge, split_by_last_slice
from evalframe.counts.raw import RawCounts
from evalframe.diagnostics import shards
from evalframe.diagnostics.checks import counted
from evalframe.errors import InputError, argument
from evalframe.jobs.config import Job
from evalframe.jobs.data_profile import DataProfile, profiles_of
from evalframe.jobs.digests import digest
from evalframe.jobs.ledger import NAME, FileRecord, Ledger, fingerprint, settings_fingerprint
from evalframe.language import say
from evalframe.options import Request, names_in
from evalframe.rows.log import Log
from evalframe.rows.opening import open_log, open_truths
from evalframe.rows.probes import name_at
from evalframe.rows.times import Calendar
from evalframe.rows.truth_join import IS_LISTED
from evalframe.schema.names import loose
from evalframe.schema.spellings import stack
from evalframe.sources import paths
from evalframe.sources.exclusions import by_reason
from evalframe.sources.faults import reading
from evalframe.sources.listing import exclusions_of, sorted_out
from evalframe.sources.paths import LogFile

WINDOW = 90
"""A first run catches up on this many periods. Late truth recounts as many, and the report draws them."""
_WHOLE = "all"
"""The period under which a job without periods keeps a file's counts."""


def _checksum(path: str) -> str:
    with reading(path), Path(path).open("rb") as source:
        return hashlib.file_digest(source, "sha256").hexdigest()


def _with_own_doubts(
    pieces: dict[Any, RawCounts], log: Log, calendar: Calendar, time: str
) -> dict[Any, RawCounts]:
    """Keep the doubt of pooled models only in the periods that themselves hold two versions.

    One file may span a model's upgrade without any period being mixed.
    """
    (probe,), unused = log.probes, {name: at for at, name in log.roles.unused.items()}
    for doubt in {
        doubt for counts in pieces.values() for doubt in counts.origin.doubts if doubt.code == "pooled_models"
    }:
        if (at := unused.get(doubt.names[0])) is None:
            continue
        when = probe.roles.positions[time]
        period = calendar.keys(pl.col(name_at(when)), pl.String())
        columns = [period.alias("period"), pl.col(name_at(at))]
        pairs = stack([*probe.results([when, at], partial(_distinct, columns))])
        mixed = set(pairs.drop_nulls().unique().filter(pl.col("period").is_duplicated())["period"])
        for key in pieces.keys() - mixed:
            origin = pieces[key].origin
            pieces[key] = replace(
                pieces[key],
                origin=replace(origin, doubts=tuple(each for each in origin.doubts if each != doubt)),
            )
    return pieces


def _distinct(columns: list[pl.Expr], _: object, rows: pl.LazyFrame) -> pl.LazyFrame:
    return rows.select(columns).unique()


def _listed_by(period: pl.Expr, _: object, rows: pl.LazyFrame) -> pl.LazyFrame:
    listed = pl.col(IS_LISTED) * (pl.col("count").fill_null(0) if "count" in rows.collect_schema() else 1)
    return rows.with_columns(period=period).group_by("period").agg(listed.cast(pl.Int64).sum())


@dataclass
class Batch:
    """A batch is the files of one period, with the keys of their counts in the ledger."""

    files: dict[str, LogFile] = field(default_factory=dict)
    """The files are keyed by a fingerprint of their content, so that a copy counts once."""
    keys: list[str] = field(default_factory=list)
    """The ledger's keys for the counts of the files, sorted."""
    rewritten: dict[str, str] = field(default_factory=dict)
    """For each key that this run gave to a known file, the key that the file had before."""
    undated: dict[str, FileRecord] = field(default_factory=dict)
    """The files that have rows without a date, by name."""
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class Intake:
    """Creating an intake counts a job's new files into the ledger, and sorts all its files into batches."""

    def __init__(
        self, job: Job, ledger: Ledger, target: date, wanted: Callable[[date], bool], has_truth: bool
    ) -> None:
        self._job, self._ledger, self.target, self.has_truth = job, ledger, target, has_truth
        defers_missing = bool(job.lag or job.request.truth_from)
        # An upgrade puts two versions of a model in one period, which gets a note.
        allow = [*job.request.allow, "pooled_models"]
        self._request = replace(job.request, defers_missing=defers_missing, has_truth=has_truth, allow=allow)
        self._truths = open_truths(self._request)
        patterns = names_in(job.input.request.truth_from) if has_truth else ()
        self._truth_sources = {
            pattern: open_truths(replace(self._request, truth_from=job.source(pattern)))
            for pattern in (patterns if len(patterns) > 1 else ())
        }
        self._prefix = "" if has_truth else "predictions of "
        self._oldest = job.calendar.before(target, WINDOW - 1)
        self.settings = settings_fingerprint(job)
        self.batches: dict[date, Batch] = defaultdict(Batch)
        self.unplaced: list[str] = []
        """Problems with files whose period is unknown."""
        self.newest: date | None = None
        """The last period with data, up to the target."""

        self._skipped: dict[str, list[LogFile]] = defaultdict(list)
        """The files that were not read, by folder."""

        known, files = ledger.files(), self._files()
        self.paths = {self._prefix + self._name(file) for file in files}
        for file, key in zip(files, self._path_periods(files), strict=True):
            name, start = self._name(file), None
            try:
                start = None if key is None else job.calendar.period_of(key, name)
                if start is None or wanted(start):
                    old = known.get(self._prefix + name)
                    self._place(file, self._counted(file, old, start), old)
                elif start < target:
                    self.newest = max(start, self.newest or start)
            except InputError as error:
                if self._truths.has_failed:
                    self.unplaced.append(str(error).replace(f"{job.file.parent}{os.sep}", ""))
                    break
                problem = str(error).replace(file.path, name)
                (self.batches[start].problems if start else self.unplaced).append(
                    problem if name in problem else f"{name}: {problem}"
                )
        ledger.commit()

    def counts(self, keys: Sequence[str], start: date) -> RawCounts:
        """Load the counts with these keys from the ledger, and merge them into one period's."""
        return self._merged([self._ledger.counts(key, self._stored_as(start)) for key in keys], start)

    def profile(self, keys: Sequence[str], start: date) -> DataProfile:
        """Load the profiles with these keys from the ledger, and merge them into one period's."""
        return DataProfile.merged([self._ledger.profile(key, self._stored_as(start)) for key in keys])

    def _stored_as(self, start: date) -> str:
        return start.isoformat() if self._job.period else _WHOLE

    def skipped(self, start: date) -> list[LogFile]:
        """List the files in a period's folders that were not read."""
        folders = {file.folder for file in self.batches[start].files.values()}
        return [file for folder in sorted(folders) for file in self._skipped[folder]]

    def paired_counts(self, start: date) -> RawCounts:
        """Count a period's files again, together, as pairs and the bin edges of `explore` need."""
        files = list(self.batches[start].files.values())
        with self._opened(files, self._request) as (log, request):
            counts = self._count(log, request, start, only=start)
        if not counts:
            return self.counts(self.batches[start].keys, start)
        return self._merged(list(counts.values()), start)

    def _merged(self, pieces: list[RawCounts], start: date) -> RawCounts:
        """Merge counts, adding what was skipped in the period's folders and the doubts allowed today."""
        counts = merge(pieces)
        exclusions = by_reason([*counts.origin.exclusions, *exclusions_of(self.skipped(start))])
        doubts = (*counts.origin.doubts, *shards.unlike(pieces))
        origin = replace(
            counts.origin, exclusions=exclusions, doubts=doubts, allowed=tuple(self._request.allow)
        )
        return replace(counts, origin=origin)

    def is_dated_by_path(self, start: date) -> bool:
        """Return whether a period's files get their date from their paths instead of a column."""
        return any(map(self._time_field, self.batches[start].files.values()))

    def _name(self, file: LogFile) -> str:
        return file.path.removeprefix(f"{self._job.file.parent}{os.sep}").replace(os.sep, "/")

    def _files(self) -> list[LogFile]:
        found: dict[str, LogFile] = {}
        data = self._job.input.data
        for model, patterns in data.items() if isinstance(data, dict) else [(None, data)]:
            for pattern in patterns:
                try:
                    files, skipped = sorted_out(paths.expand([self._job.source(pattern)]), self._request)
                    for file in skipped:
                        self._skipped[file.folder].append(file)
                    for file in files:
                        found[file.path] = (
                            replace(file, fields=file.fields | {"model": model}) if model else file
                        )
                except paths.NoFilesError:
                    self.batches[self.target].notes.append(say("job.no_match", pattern=pattern))
                except InputError as error:
                    self.unplaced.append(str(error))
        return [file for file in found.values() if not self._is_output(file.path)]

    def _is_output(self, path: str) -> bool:
        posts = (f".{each.url_env}.json" for each in self._job.webhook)
        own = path.endswith((".eml", "status.json", NAME, f"{NAME}-journal", *posts))
        return own and Path(path).parent.resolve() == self._job.folder.resolve()

    def _time_field(self, file: LogFile) -> str | None:
        period = self._job.period
        return next((name for name in file.fields if period and loose(name) == loose(period.column)), None)

    def _path_periods(self, files: list[LogFile]) -> list[str | None]:
        values = [file.fields[name] if (name := self._time_field(file)) else None for file in files]
        table = pl.DataFrame({"time": values}, {"time": pl.String})
        return table.select(self._job.calendar.keys(pl.col("time"), pl.String())).to_series().to_list()

    def _stamp(self, file: LogFile) -> str:
        return f"{self.settings} {file.version()} {file.fields}"

    @cached_property
    def _truth_version(self) -> str:
        try:
            patterns = names_in(self._request.truth_from) if self._request.has_truth else ()
            files = sorted_out(paths.expand(patterns), self._request)[0] if patterns else []
        except InputError:
            self._truths.has_failed = True
            raise
        return " " + fingerprint([(file.path, file.version()) for file in files]) if files else ""

    def _counted(self, file: LogFile, known: FileRecord | None, start: date | None) -> FileRecord:
        stamp = self._stamp(file)
        is_unchanged = known is not None and known.stamp.startswith(stamp)
        if known and is_unchanged:
            is_settled = all(period < self._oldest.isoformat() for period in known.periods)
            if is_settled or known.stamp == stamp + self._truth_version:
                return known
        truth_version = self._truth_version
        checksum = file.version() if file.stored or file.is_delta else _checksum(file.path)
        with self._opened([file], replace(self._request, is_piece=True, explore=())) as (log, request):
            counts = self._count(log, request, start)
            profiles = self._profiles(log, request, file, start, known if is_unchanged else None)
        if self._stamp(file) != stamp:
            raise InputError(f"{file.path} changed while it was read. Run again when it is complete.")
        undated = int(lacking.cells["n"].sum()) if (lacking := counts.pop(None, None)) else 0
        if undated and self._request.missing != "drop":
            raise InputError(
                f"{file.path} has {undated:,} rows with no date. Fill them in, or set "
                f"{argument('missing', 'drop')}."
            )
        # The same rows under another model's name are not a copy.
        used = {name for each in counts.values() for names in each.origin.columns.values() for name in names}
        fields = sorted((name, value) for name, value in file.fields.items() if name in used)
        pieces = {
            period: (each, profiles.get(period, DataProfile())) for period, each in counts.items() if period
        }
        keys = {
            period: fingerprint(self._prefix + self.settings, digest(each), profile.to_json())
            for period, (each, profile) in sorted(pieces.items())
        }
        entry = FileRecord(stamp + truth_version, fingerprint(self.settings, checksum, fields), keys, undated)
        self._ledger.add_file(self._prefix + self._name(file), entry, pieces)
        return entry

    @contextmanager
    def _opened(self, files: list[LogFile], request: Request) -> Iterator[tuple[Log, Request]]:
        """Open some files. If their paths give no date, the request that comes back has a `time`."""
        period = self._job.period
        if period and not self._time_field(files[0]):
            request = replace(request, time=period.column)
        elif period and loose(period.column) not in map(loose, request.slices):
            files = [
                replace(file, fields={k: v for k, v in file.fields.items() if k != self._time_field(file)})
                for file in files
            ]
        with open_log(files, request, self._truths) as log:
            yield log, request

    def _count(
        self, log: Log, request: Request, start: date | None, only: date | None = None
    ) -> dict[str | None, RawCounts]:
        """Count a log by period. `start` is the period that its paths name."""
        if request.time is None:
            counts = counted(log, request)
            has_rows = counts.cells.height or counts.dropped is not None
            return {self._stored_as(start or self.target): counts} if has_rows else {}
        calendar, time = self._job.calendar, f"slice_{len(request.slices)}"
        counts = counted(calendar.by_period(log, time, only), request)
        pieces = _with_own_doubts(split_by_last_slice(counts), log, calendar, time)
        return {
            key and calendar.period_of(key, log.sources[0]).isoformat(): each for key, each in pieces.items()
        }

    def _profiles(
        self, log: Log, request: Request, file: LogFile, start: date | None, known: FileRecord | None
    ) -> dict[str, DataProfile]:
        """Profile a file by period. Late truth recounts a `known` one nightly, but not its rows."""
        period, calendar, own = self._job.period, self._job.calendar, self._stored_as(start or self.target)
        stored = known.periods.items() if known else ()
        profiles = {each: self._ledger.profile(key, each) for each, key in stored}
        if not any(each.hasher for each in profiles.values()):
            path_time = file.fields[name] if (name := self._time_field(file)) else None
            found = profiles_of(log, calendar, period.column if period else None, path_time)
            profiles = {
                each.isoformat() if each else own: profile
                for each, profile in found.items()
                if each or not request.time
            }
        listed: dict[str, dict[str, int]] = defaultdict(dict)
        for name, truths in self._truth_sources.items():
            key = pl.col(time := f"slice_{len(request.slices)}") if request.time else pl.lit(own)
            joined = log.changed(truths.joined_alone)
            joined = calendar.by_period(joined, time) if request.time else joined
            for each, rows in joined.collect(partial(_listed_by, key)).iter_rows():
                listed[each][name] = listed[each].get(name, 0) + rows
        return {each: replace(profile, listed=listed[each]) for each, profile in profiles.items()}

    def _place(self, file: LogFile, entry: FileRecord, old: FileRecord | None) -> None:
        for period, key in entry.periods.items():
            batch = self.batches[start := self._start(period)]
            if start <= self.target:
                self.newest = max(start, self.newest or start)
            if (first := batch.files.setdefault(entry.identity, file)) is not file:
                batch.notes.append(say("job.duplicate", copy=self._name(file), first=self._name(first)))
                continue
            insort(batch.keys, key)
            if old and old.periods.get(period, key) != key:
                batch.rewritten[key] = old.periods[period]
            if entry.undated:
                batch.undated[self._name(file)] = entry
                batch.notes.append(say("job.undated", file=self._name(file), n=entry.undated))

    def _start(self, period: str) -> date:
        return self.target if period == _WHOLE else date.fromisoformat(period)

"""Find a job's files, count those that are new or changed, and assign them to periods.

A file's counts are reused from the ledger until the file, its truth or the [input] table changes.
"""

import hashlib
import os
from bisect import insort
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from evalframe.counts.merge import merge
from evalframe.counts.raw import RawCounts
from evalframe.diagnostics import shards
from evalframe.errors import InputError
from evalframe.jobs.config import Job
from evalframe.jobs.counting import WHOLE, FileCounter
from evalframe.jobs.data_profile import DataProfile, PathDate
from evalframe.jobs.digests import digest
from evalframe.jobs.ledger import NAME, FileRecord, Ledger, fingerprint, settings_fingerprint
from evalframe.language import say
from evalframe.options import names_in
from evalframe.schema.names import loose
from evalframe.sources import paths
from evalframe.sources.exclusions import by_reason
from evalframe.sources.faults import reading
from evalframe.sources.listing import exclusions_of, sorted_out
from evalframe.sources.paths import LogFile

WINDOW = 90
"""A first run catches up on this many periods. Late truth recounts as many, and the report draws them."""
_HOURS = ("hour", "hr", "hh")


def _checksum(path: str) -> str:
    with reading(path), Path(path).open("rb") as source:
        return hashlib.file_digest(source, "sha256").hexdigest()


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
        self._counter = FileCounter(job, has_truth)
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
        for file, (key, hour) in zip(files, self._path_times(files), strict=True):
            name, start = self._name(file), None
            try:
                start = None if key is None else job.calendar.period_of(key, name)
                if start is None or wanted(start):
                    old = known.get(self._prefix + name)
                    self._place(file, self._counted(file, old, PathDate(start, hour) if start else None), old)
                elif start < target:
                    self.newest = max(start, self.newest or start)
            except InputError as error:
                if self._counter.truths.has_failed:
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
        return start.isoformat() if self._job.period else WHOLE

    def skipped(self, start: date) -> list[LogFile]:
        """List the files in a period's folders that were not read."""
        folders = {file.folder for file in self.batches[start].files.values()}
        return [file for folder in sorted(folders) for file in self._skipped[folder]]

    def paired_counts(self, start: date) -> RawCounts:
        """Count a period's files again, together, as pairs and the bin edges of `explore` need."""
        counts = self._counter.together(list(self.batches[start].files.values()), start)
        return self._merged(counts, start) if counts else self.counts(self.batches[start].keys, start)

    def _merged(self, pieces: list[RawCounts], start: date) -> RawCounts:
        """Merge counts, adding what was skipped in the period's folders and the doubts allowed today."""
        counts = merge(pieces)
        exclusions = by_reason([*counts.origin.exclusions, *exclusions_of(self.skipped(start))])
        doubts = (*counts.origin.doubts, *shards.unlike(pieces))
        origin = replace(
            counts.origin, exclusions=exclusions, doubts=doubts, allowed=tuple(self._counter.request.allow)
        )
        return replace(counts, origin=origin)

    def is_dated_by_path(self, start: date) -> bool:
        """Return whether a period's files get their date from their paths instead of a column."""
        return any(map(self._counter.time_field, self.batches[start].files.values()))

    def _name(self, file: LogFile) -> str:
        return file.path.removeprefix(f"{self._job.file.parent}{os.sep}").replace(os.sep, "/")

    def _files(self) -> list[LogFile]:
        found: dict[str, LogFile] = {}
        data = self._job.input.data
        for model, patterns in data.items() if isinstance(data, dict) else [(None, data)]:
            for pattern in patterns:
                try:
                    files, skipped = sorted_out(
                        paths.expand([self._job.source(pattern)]), self._counter.request
                    )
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

    def _path_times(self, files: list[LogFile]) -> Iterator[tuple[Any, ...]]:
        """Read the date in each file's path, as the key of its period and as an hour."""
        values = [file.fields[name] if (name := self._counter.time_field(file)) else None for file in files]
        calendar, time = self._job.calendar, pl.col("time")
        hour = replace(calendar, every="day").hours(time, pl.String())
        # Hourly partitions have a field of their own.
        own = [next((v for name, v in file.fields.items() if loose(name) in _HOURS), None) for file in files]
        hour += pl.duration(hours=pl.col("hour").cast(pl.UInt8, strict=False).clip(0, 23).fill_null(0))
        table = pl.DataFrame({"time": values, "hour": own}, dict.fromkeys(("time", "hour"), pl.String))
        return table.select(key=calendar.keys(time, pl.String()), hour=hour).iter_rows()

    def _stamp(self, file: LogFile) -> str:
        return f"{self.settings} {file.version()} {file.fields}"

    @cached_property
    def _truth_version(self) -> str:
        try:
            patterns = names_in(self._counter.request.truth_from) if self._counter.request.has_truth else ()
            files = sorted_out(paths.expand(patterns), self._counter.request)[0] if patterns else []
        except InputError:
            self._counter.truths.has_failed = True
            raise
        return " " + fingerprint([(file.path, file.version()) for file in files]) if files else ""

    def _counted(self, file: LogFile, known: FileRecord | None, path: PathDate | None) -> FileRecord:
        stamp = self._stamp(file)
        is_unchanged = known is not None and known.stamp.startswith(stamp)
        if known and is_unchanged:
            is_settled = all(period < self._oldest.isoformat() for period in known.periods)
            if is_settled or known.stamp == stamp + self._truth_version:
                return known
        truth_version = self._truth_version
        checksum = file.version() if file.stored or file.is_delta else _checksum(file.path)
        stored = known.periods.items() if known and is_unchanged else ()
        profiles = {period: self._ledger.profile(key, period) for period, key in stored}
        pieces, undated = self._counter.pieces(file, path, profiles)
        if self._stamp(file) != stamp:
            raise InputError(f"{file.path} changed while it was read. Run again when it is complete.")
        # The same rows under another model's name are not a copy.
        used = {
            name for each, _ in pieces.values() for names in each.origin.columns.values() for name in names
        }
        fields = sorted((name, value) for name, value in file.fields.items() if name in used)
        keys = {
            period: fingerprint(self._prefix + self.settings, digest(each), profile.to_json())
            for period, (each, profile) in sorted(pieces.items())
        }
        entry = FileRecord(stamp + truth_version, fingerprint(self.settings, checksum, fields), keys, undated)
        self._ledger.add_file(self._prefix + self._name(file), entry, pieces)
        return entry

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
        return self.target if period == WHOLE else date.fromisoformat(period)

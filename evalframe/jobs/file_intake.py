"""Find a job's files, and count those that are new or changed.

A file's counts are reused from the ledger until the file, its truth or the [input] table changes.
"""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from evalframe.counts.raw import RawCounts
from evalframe.errors import InputError
from evalframe.jobs.data_profile import PathDate
from evalframe.jobs.intake import Intake
from evalframe.jobs.ledger import NAME, FileRecord, fingerprint
from evalframe.language import say
from evalframe.options import names_in
from evalframe.schema.names import loose
from evalframe.sources import paths
from evalframe.sources.faults import reading
from evalframe.sources.listing import sorted_out
from evalframe.sources.paths import LogFile

_HOURS = ("hour", "hr", "hh")


def _checksum(path: str) -> str:
    with reading(path), Path(path).open("rb") as source:
        return hashlib.file_digest(source, "sha256").hexdigest()


class FileIntake(Intake):
    """The intake of a job whose logs are files."""

    def _take(self) -> None:
        job, target = self._job, self.target
        known, files = self._ledger.files(), self._files()
        self.paths = {self._prefix + self._name(file) for file in files}
        for file, (key, hour) in zip(files, self._path_times(files), strict=True):
            name, start = self._name(file), None
            try:
                start = None if key is None else job.calendar.period_of(key, name)
                if start is None or self.is_wanted(start):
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

    def _together(self, start: date) -> list[RawCounts]:
        return self._counter.together(list(self.batches[start].files.values()), start)

    def is_dated_by_path(self, start: date) -> bool:
        return any(map(self._counter.time_field, self.batches[start].files.values()))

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
        if self._counter.request.truth_table and self.has_truth:
            # A table has no version, so every run takes it for changed.
            return " " + os.urandom(8).hex()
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
            is_settled = all(period < self._unsettled.isoformat() for period in known.periods)
            if is_settled or known.stamp == stamp + self._truth_version:
                return known
        truth_version = self._truth_version
        checksum = file.version() if file.stored or file.is_delta else _checksum(file.path)
        profiles = self._profiles(known) if known and is_unchanged else {}
        pieces, undated = self._counter.pieces(file, path, profiles)
        if self._stamp(file) != stamp:
            raise InputError(f"{file.path} changed while it was read. Run again when it is complete.")
        # The same rows under another model's name are not a copy.
        used = {
            name for each, _ in pieces.values() for names in each.origin.columns.values() for name in names
        }
        fields = sorted((name, value) for name, value in file.fields.items() if name in used)
        identity = fingerprint(self.settings, checksum, fields)
        return self._recorded(self._name(file), stamp + truth_version, identity, pieces, undated)

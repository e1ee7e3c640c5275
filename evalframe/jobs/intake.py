"""Bring the counts of a job's data into the ledger, and assign them to periods."""

import os
from abc import ABC, abstractmethod
from bisect import insort
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from evalframe.counts.merge import merge
from evalframe.counts.raw import RawCounts
from evalframe.diagnostics import shards
from evalframe.jobs.config import WINDOW, Job
from evalframe.jobs.counting import WHOLE, FileCounter, Pieces
from evalframe.jobs.data_profile import DataProfile
from evalframe.jobs.digests import digest
from evalframe.jobs.ledger import FileRecord, Ledger, fingerprint, settings_fingerprint
from evalframe.language import say
from evalframe.rows.connections import Connections
from evalframe.sources.exclusions import by_reason
from evalframe.sources.listing import exclusions_of
from evalframe.sources.paths import LogFile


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


class Intake(ABC):
    """Creating an intake counts a job's new data into the ledger, and sorts all of it into batches.

    The ledger knows only files. A period of a table is one of those.
    """

    def __init__(
        self,
        job: Job,
        ledger: Ledger,
        connections: Connections,
        target: date,
        recorded: Collection[date],
        baselines: Collection[date],
        has_truth: bool,
    ) -> None:
        self._job, self._ledger, self.target, self.has_truth = job, ledger, target, has_truth
        self._connections, self._judged, self._baselines = connections, recorded, baselines
        self._counter = FileCounter(job, connections, has_truth)
        self._prefix = "" if has_truth else "predictions of "
        self._oldest = job.calendar.before(target, WINDOW - 1)
        self._unsettled = job.calendar.before(target, job.period.lookback - 1 if job.period else 0)
        """The first period that is counted again when late truth comes, or a table changes."""
        self.settings = settings_fingerprint(job)
        self.batches: dict[date, Batch] = defaultdict(Batch)
        self.paths: set[str] = set()
        """The ledger's names of the files that are still there."""
        self.unplaced: list[str] = []
        """Problems with data whose period is unknown."""
        self.newest: date | None = None
        """The last period with data, up to the target."""
        self._skipped: dict[str, list[LogFile]] = defaultdict(list)
        """The files that were not read, by folder."""
        self._take()
        ledger.commit()

    @abstractmethod
    def _take(self) -> None:
        """Count what is new, and place all that is wanted."""

    @abstractmethod
    def _together(self, start: date) -> list[RawCounts]:
        """Count all of a period's rows at once."""

    def is_wanted(self, start: date) -> bool:
        """Return whether a period is recent, was judged before, or is a gate's baseline."""
        return start <= self.target and (
            start >= self._oldest or start in self._judged or start in self._baselines
        )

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
        counts = self._together(start)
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
        return False

    def _name(self, file: LogFile) -> str:
        return file.path.removeprefix(f"{self._job.file.parent}{os.sep}").replace(os.sep, "/")

    def _profiles(self, known: FileRecord) -> dict[str, DataProfile]:
        return {period: self._ledger.profile(key, period) for period, key in known.periods.items()}

    def _recorded(self, name: str, stamp: str, identity: str, pieces: Pieces, undated: int = 0) -> FileRecord:
        """Store a file's counts in the ledger, each under a key that changes only when they do."""
        keys = {
            period: fingerprint(self._prefix + self.settings, digest(each), profile.to_json())
            for period, (each, profile) in sorted(pieces.items())
        }
        entry = FileRecord(stamp, identity, keys, undated)
        self._ledger.add_file(self._prefix + name, entry, pieces)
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

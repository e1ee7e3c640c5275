"""Count and profile a job's files, period by period."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

import polars as pl

from evalframe.counts.merge import split_by_last_slice
from evalframe.counts.raw import RawCounts
from evalframe.diagnostics.checks import counted
from evalframe.errors import InputError, argument
from evalframe.jobs.config import Job
from evalframe.jobs.data_profile import DataProfile, PathDate, profiles_of
from evalframe.options import Request, names_in
from evalframe.rows.connections import Connections
from evalframe.rows.log import Log
from evalframe.rows.opening import open_log, open_truths
from evalframe.rows.probes import name_at
from evalframe.rows.times import Calendar
from evalframe.rows.truth_join import IS_LISTED
from evalframe.schema.names import loose
from evalframe.schema.spellings import stack
from evalframe.sources.paths import LogFile

WHOLE = "all"
"""The period under which a job without periods keeps a file's counts."""

Pieces = dict[str, tuple[RawCounts, DataProfile]]
"""A file's counts and profile for each period, which is named by its first day or is `WHOLE`."""


class FileCounter:
    """A file counter reads files under a job's [input], and reads their truth only once."""

    def __init__(self, job: Job, connections: Connections, has_truth: bool) -> None:
        self._job = job
        defers_missing = bool(job.lag or job.request.truth_from)
        # An upgrade puts two versions of a model in one period, which gets a note.
        allow = [*job.request.allow, "pooled_models"]
        self.request = replace(job.request, defers_missing=defers_missing, has_truth=has_truth, allow=allow)
        self.truths = open_truths(self.request, connections)
        patterns = names_in(job.input.request.truth_from) if has_truth else ()
        self._sources = {
            pattern: open_truths(replace(self.request, truth_from=job.source(pattern)), connections)
            for pattern in (patterns if len(patterns) > 1 else ())
        }
        self._time = f"slice_{len(self.request.slices)}"

    def time_field(self, file: LogFile) -> str | None:
        """Return the field of a file's path that holds its date, if there is one."""
        period = self._job.period
        return next((name for name in file.fields if period and loose(name) == loose(period.column)), None)

    def pieces(
        self, file: LogFile, path: PathDate | None, known: Mapping[str, DataProfile]
    ) -> tuple[Pieces, int]:
        """Read one file, and return its pieces and the number of its rows that have no date.

        Late truth recounts a file every night, so its rows are not profiled again if they are `known`.
        """
        period, own = self._job.period, path.start.isoformat() if path else WHOLE
        with self._opened([file], replace(self.request, is_piece=True, explore=())) as (log, request):
            counts = self._count(log, request, own)
            if not any(each.hasher for each in known.values()):
                found = profiles_of(log, self._job.calendar, period.column if period else None, path)
                known = {start.isoformat() if start else own: each for start, each in found.items()}
            listed = self._listed(log, request, own)
        undated = int(lacking.cells["n"].sum()) if (lacking := counts.get(None)) else 0
        if undated and request.missing != "drop":
            raise InputError(
                f"{file.path} has {undated:,} rows with no date. Fill them in, or set "
                f"{argument('missing', 'drop')}."
            )
        return {
            start: (each, replace(known.get(start, DataProfile()), listed=dict(listed[start])))
            for start, each in counts.items()
            if start
        }, undated

    def together(self, files: list[LogFile], start: date) -> list[RawCounts]:
        """Count one period's files at once, as pairs and the bin edges of `explore` need."""
        with self._opened(files, self.request) as (log, request):
            return list(self._count(log, request, WHOLE, only=start).values())

    @contextmanager
    def _opened(self, files: list[LogFile], request: Request) -> Iterator[tuple[Log, Request]]:
        """Open some files. If their paths give no date, the request that comes back has a `job_time`."""
        period = self._job.period
        if period and not self.time_field(files[0]):
            request = replace(request, job_time=period.column)
        elif period and loose(period.column) not in map(loose, request.slices):
            files = [
                replace(file, fields={k: v for k, v in file.fields.items() if k != self.time_field(file)})
                for file in files
            ]
        with open_log(files, request, self.truths) as log:
            yield log, log.request

    def _count(
        self, log: Log, request: Request, own: str, only: date | None = None
    ) -> dict[str | None, RawCounts]:
        """Count a log by period. Without a time column, all its rows are of the period `own`."""
        if request.job_time is None:
            counts = counted(log, request)
            return {own: counts} if counts.cells.height or counts.dropped is not None else {}
        calendar = self._job.calendar
        counts = counted(calendar.by_period(log, self._time, only), request)
        pieces = _with_own_doubts(split_by_last_slice(counts), log, calendar, self._time)
        return {
            key and calendar.period_of(key, log.sources[0]).isoformat(): each for key, each in pieces.items()
        }

    def _listed(self, log: Log, request: Request, own: str) -> dict[str, Counter[str]]:
        """Count the rows of each period that each source of truth lists."""
        found: dict[str, Counter[str]] = defaultdict(Counter)
        for name, truths in self._sources.items():
            joined, period = log.changed(truths.joined_alone), pl.lit(own)
            if request.job_time:
                joined, period = self._job.calendar.by_period(joined, self._time), pl.col(self._time)
            for start, rows in joined.collect(partial(_listed_by, period)).iter_rows():
                found[start][name] += rows
        return found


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

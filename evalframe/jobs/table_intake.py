"""Count the periods of a job's table that are new or have changed.

One query over the recent periods gives each a checksum of its rows and their truth. Only a period whose
checksum differs from the ledger's is counted. Every query is bounded in time, so an index keeps it short.
"""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import date, timedelta
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

import polars as pl

from evalframe.counts.raw import RawCounts
from evalframe.diagnostics.checks import counted
from evalframe.errors import InputError, argument, nearest
from evalframe.jobs.data_profile import profile_in_engine, to_the_minute
from evalframe.jobs.intake import Intake
from evalframe.jobs.ledger import FileRecord, fingerprint
from evalframe.options import Request
from evalframe.rows.engines import engine_of
from evalframe.rows.log import Log
from evalframe.rows.opening import open_log
from evalframe.schema.names import loose
from evalframe.sources.databases import DatabaseError
from evalframe.sources.paths import LogFile

_MARGIN = timedelta(2)
"""No two time zones are this far apart."""
_SORTED_TEXT = re.compile(r"\d{4}-\d\d-\d\d|$")


class _Checksum(NamedTuple):
    """What one period of the table holds."""

    n: int
    own: int
    """A sum of the hashes of its rows without their truth."""
    joined: int
    """The same with all that `truth_from` adds."""
    first: Any = None
    last: Any = None
    """Its least and its greatest time, as the table holds them."""


class TableIntake(Intake):
    """The intake of a job whose log is a table in a database."""

    def _take(self) -> None:
        job, known = self._job, self._ledger.files()
        # Periods that are no longer read keep their records, as files that are still there do.
        self.paths = {name for name in known if name.startswith(f"{self._prefix}{job.input.table}/")}
        try:
            self._table = self._connections.table(
                job.source(job.input.database or ""), job.input.table, "table"
            )
            self._checksums = self._surveyed()
            undated = self._checksums.pop(None, _Checksum(0, 0, 0)).n
            if undated and self._counter.request.missing != "drop":
                raise InputError(
                    f"The table {job.input.table!r} has {undated:,} rows with no date. Fill them in, read "
                    f"a view without them, or set {argument('missing', 'drop')}."
                )
            for start in sorted(filter(None, self._checksums)):
                name = f"{job.input.table}/{self._stored_as(start)}"
                old = known.get(self._prefix + name)
                if entry := self._counted(name, start, old):
                    self.paths.add(self._prefix + name)
                    self._place(
                        LogFile(name, {}), entry._replace(undated=undated * (start == self.target)), old
                    )
        except InputError as error:
            self.unplaced.append(str(error))

    def _opened(self, rows: Any, request: Request) -> AbstractContextManager[Log]:
        return open_log(rows, replace(request, table=None), self._counter.truths, self._job.input.table)

    def _surveyed(self) -> dict[date | None, _Checksum]:
        """Find the checksum of each period that may have changed, and under None that of the undated rows."""
        period, calendar, request = self._job.period, self._job.calendar, self._counter.request
        starts = {*self._recent(), *(start for start in self._baselines if start <= self.target)}
        rows = self._table.filter(self._around(starts)) if period else self._table
        with self._opened(
            rows, replace(request, job_time=period.column if period else None, is_piece=True)
        ) as log:
            (part,), engine, ns = log.parts, log.engine, log.engine.ns
            schema, time = part.frame.collect_schema(), f"slice_{len(request.slices)}"
            # The bucket of a row with a blank cluster may differ from one query to the next.
            every = schema.keys() - {"bucket"}
            own = every if part.unjoined is None else every & part.unjoined.collect_schema().keys()
            columns = {"own": own, "joined": (every - own) | (own & {"id", "truth"})}
            hashes = {
                name: engine.hash([*map(engine.column, sorted(each))]) for name, each in columns.items()
            }
            frame = engine.with_native(part.frame, hashes)
            frame = frame.with_columns(ns.col("own", "joined") % 2**31)
            sums = [ns.len().alias("n"), ns.col("own", "joined").sum()]
            if not period:
                whole = engine.collect(frame.select(sums)).row(0)
                return {self.target: _Checksum(*whole)} if whole[0] else {}
            minutes = frame.with_columns(minute=to_the_minute(engine, time, schema[time], calendar))
            ends = {"first": ns.col(time).min(), "last": ns.col(time).max()}
            table = engine.collect(minutes.group_by("minute").agg(*sums, **ends))
        periods = table.group_by(calendar.keys(pl.col("minute"), table.schema["minute"])).agg(
            pl.col("n", "own", "joined").sum(), pl.col("first").min(), pl.col("last").max()
        )
        where = f"The table {self._job.input.table!r}"
        found = {
            key and calendar.period_of(key, where): _Checksum(*rest) for key, *rest in periods.iter_rows()
        }
        return {start: each for start, each in found.items() if start is None or start in starts}

    def _recent(self) -> Iterator[date]:
        """List the periods of the lookback, and any earlier ones since the last run."""
        last_run = max((start for start in self._judged if start < self.target), default=self._oldest)
        start = self.target
        while start >= max(min(self._unsettled, last_run), self._oldest):
            yield start
            start = self._job.calendar.before(start)

    def _around(self, starts: set[date]) -> Any:
        """Build the condition that keeps these periods' rows, a few more, and those that have no time."""
        self._check_times()
        calendar, time = self._job.calendar, self._time()
        firsts = sorted(start for start in starts if calendar.before(start) not in starts)
        ends = sorted({*map(calendar.after, starts)} - starts)
        is_text = time.type().is_string()
        spans = (
            (time >= spell(first - _MARGIN)) & (time < spell(end + _MARGIN))
            for first, end in zip(firsts, ends, strict=True)
            for spell in [date.isoformat if is_text else lambda day: day]
        )
        return reduce(or_, spans, time.isnull() | (time == "") if is_text else time.isnull())

    def _time(self) -> Any:
        """Return the table's column of times."""
        assert self._job.period
        table, name = self._table, self._job.period.column
        where = f"The table {self._job.input.table!r}"
        found = (
            [name]
            if name in table.columns
            else [each for each in table.columns if loose(each) == loose(name)]
        )
        if len(found) != 1:
            raise InputError(
                f"{where} has no column {name!r}, given as `column`.{nearest(name, table.columns)}"
            )
        return table[found[0]]

    def _check_times(self) -> None:
        """Refuse a column whose order is not that of time, since a range of it would miss rows."""
        time = self._time()
        is_sorted = time.type().is_timestamp() or time.type().is_date()
        if time.type().is_string():
            head = engine_of(self._table).open(self._table.select(time)).sample(100)
            is_sorted = all(_SORTED_TEXT.match(str(value or "")) for (value,) in head)
        if not is_sorted:
            raise self._unsorted()

    def _unsorted(self) -> InputError:
        return InputError(
            f"Column {self._time().get_name()!r} of the table {self._job.input.table!r} must hold dates, "
            "timestamps, or text such as 2026-03-10 14:30 with one offset. Read a view that converts it."
        )

    def _rows_of(self, start: date) -> Any:
        own = self._checksums[start]
        return (
            self._table.filter(self._time().between(own.first, own.last)) if self._job.period else self._table
        )

    def _counted(self, name: str, start: date, known: FileRecord | None) -> FileRecord | None:
        """Return a period's record, which is counted anew if it has changed, or None if it has bad data."""
        job, checksum, key = self._job, self._checksums[start], self._stored_as(start)
        own = f"{self.settings} {checksum.n} {checksum.own} "
        stamp = own + str(checksum.joined)
        if known and known.stamp == stamp:
            return known
        request = replace(self._counter.request, is_piece=True, explore=())
        try:
            with self._opened(self._rows_of(start), request) as log:
                if job.period and log.collect(lambda ns, rows: rows.select(ns.len())).item() != checksum.n:
                    raise self._unsorted()
                counts = counted(log, request)
                profile = (
                    self._profiles(known)[key]
                    if known and known.stamp.startswith(own)
                    else profile_in_engine(log, job.calendar, job.period.column if job.period else None)
                )
        except DatabaseError:
            raise
        except InputError as error:
            self.batches[start].problems.append(str(error))
            return None
        return self._recorded(name, stamp, fingerprint(own), {key: (counts, profile)})

    def _together(self, start: date) -> list[RawCounts]:
        if not self.batches[start].files:
            return []
        with self._opened(self._rows_of(start), self._counter.request) as log:
            return [counted(log, self._counter.request)]

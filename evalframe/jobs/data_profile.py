"""A data profile records what counts cannot: when some rows were logged, and which rows they are."""

import json
from base64 import b64decode, b64encode
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import date, datetime
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import polars as pl

from evalframe.counts.fast.codes import Array
from evalframe.rows.engines.protocol import AnyExpr, AnyFrame, AnyType, Engine
from evalframe.rows.log import Log, Part
from evalframe.rows.nested import with_paths
from evalframe.rows.times import Calendar
from evalframe.schema.names import TIMES, loose

View = Literal["rows", "untimed", "ids"]
"""What a sketch is of: whole rows, rows without their time, or ids."""

_SKETCH_SIZE = 512
_LEAST_COMPARED = 20
_UNUSED_COLUMNS = 8
"""So many columns without a role are read. They tell rows apart, and a wide log's others add only cost."""
_BATCH_ROWS = 1 << 20
_SECONDS = r"(\d:\d\d):\d\d(?:[.,]\d+)?"


@dataclass(frozen=True)
class DataProfile:
    """The profile of a period's rows in one file or several. A blank one stands for rows that are unknown."""

    hours: dict[str, int] = field(default_factory=dict)
    """The rows in each local hour, such as 2026-03-10T13. Those that have only a date are at midnight."""
    misdated: int = 0
    """The rows whose own time lies outside the period that their path names."""
    time_column: str | None = None
    listed: dict[str, int] = field(default_factory=dict)
    """The rows that each source of `truth_from` lists, if it has several."""
    digest: int = 0
    """The sum of the rows' hashes, which does not depend on their order."""
    sketches: dict[View, Array] = field(default_factory=dict)
    """Bottom-k sketches: the smallest hashes, sorted, with their repeats."""
    hasher: str = ""
    """The version of Polars or the kind of database, since the hashes of two cannot be compared."""
    width: int = 0
    """The number of columns that were hashed. Fewer tell fewer rows apart."""

    @classmethod
    def merged(cls, profiles: Sequence[Self]) -> Self:
        """Add up some profiles. What one of them lacks is unknown of the whole."""
        if not profiles or not all(each.hasher for each in profiles):
            return cls()
        hours, listed = Counter[str](), Counter[str]()
        for each in profiles:
            hours.update(each.hours)
            listed.update(each.listed)
        is_alike = len({each.hasher for each in profiles}) == 1
        return cls(
            dict(sorted(hours.items())) if all(each.hours for each in profiles) else {},
            sum(each.misdated for each in profiles),
            next((each.time_column for each in profiles if each.misdated), profiles[0].time_column),
            dict(listed),
            sum(each.digest for each in profiles) % 2**64,
            {
                view: np.sort(np.concatenate([each.sketches[view] for each in profiles]))[:_SKETCH_SIZE]
                for view in profiles[0].sketches
                if is_alike and all(view in each.sketches for each in profiles)
            },
            profiles[0].hasher,
            min(each.width for each in profiles),
        )

    def to_json(self) -> str:
        """Write the profile as the ledger stores it."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        sketches = {
            view: b64encode(own.astype("<f4").tobytes()).decode() for view, own in self.sketches.items()
        }
        return json.dumps(values | {"sketches": sketches})

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Read what `to_json` wrote."""
        values = json.loads(text)
        sketches = values.pop("sketches", {})
        return cls(
            **values, sketches={view: np.frombuffer(b64decode(own), "<f4") for view, own in sketches.items()}
        )

    def by_day(self) -> Counter[date]:
        """Count the rows of each day."""
        days = Counter[date]()
        for hour, rows in self.hours.items():
            days[date.fromisoformat(hour[:10])] += rows
        return days

    def share_in(self, other: "DataProfile", view: View) -> float | None:
        """Estimate the share of these rows that are among another profile's, if that can be known."""
        if self.hasher != other.hasher or view not in self.sketches or view not in other.sketches:
            return None
        ours, theirs = self.sketches[view], other.sketches[view]
        compared = ours[ours <= theirs[-1]] if len(theirs) == _SKETCH_SIZE else ours
        is_enough = len(compared) >= min(len(ours), _LEAST_COMPARED)
        return float(np.isin(compared, theirs).mean()) if is_enough else None

    def share_repeated(self, view: View) -> float | None:
        """Estimate the share of these rows that repeat another of them, or give None if that is unknown."""
        own = self.sketches.get(view, ())
        return 1 - len(np.unique(own)) / len(own) if len(own) >= _LEAST_COMPARED else None


class PathDate(NamedTuple):
    """This is what a file's path says of its time."""

    start: date
    """The first day of its period."""
    hour: datetime | None
    """The hour that it names, which is midnight for a day, and None for a week or a month."""


def profiles_of(
    log: Log, calendar: Calendar, column: str | None, path: PathDate | None
) -> dict[date | None, DataProfile]:
    """Profile one file's rows, by their period if the time `column` decides that, and otherwise under None.

    If the file's `path` has a date, the column is only compared with it, and may be absent.
    """
    found: dict[date | None, list[DataProfile]] = defaultdict(list)
    for batch in log.attempted(lambda part: _Profiler(part, calendar, column, path).profiles()):
        for period, profile in batch.items():
            found[period].append(profile)
    return {period: DataProfile.merged(own) for period, own in found.items()}


def profile_in_engine(log: Log, calendar: Calendar, column: str | None) -> DataProfile:
    """Profile the rows of a table in a database, which are all of one period."""
    return _Profiler(log.parts[0], calendar, column, None).in_engine()


def to_the_minute(engine: Engine, column: str, dtype: AnyType, calendar: Calendar) -> AnyExpr:
    """Drop the seconds of times, so that few distinct ones are left to parse."""
    ns, time = engine.ns, engine.ns.col(column)
    if dtype == ns.Datetime:
        # Ibis forgets the time zone.
        return time.dt.truncate("1m").cast(dtype)
    if dtype.is_nested() or dtype in (ns.Binary, ns.Duration):
        return ns.lit(None, ns.Date)
    return engine.replace(time, _SECONDS, "$1:00") if dtype == ns.String and not calendar.format else time


class _Profiler:
    """A profiler reads the rows of one part in batches, so that its memory does not grow with them."""

    def __init__(self, part: Part, calendar: Calendar, column: str | None, path: PathDate | None) -> None:
        self._part, self._calendar, self._path = part, calendar, path
        roles = part.roles
        # A joined truth table's columns follow the log's own.
        width = len(part.sample(1)[0])
        own = {at: name for at, name in enumerate(roles.header) if roles.paths.get(at, (at,))[0] < width}
        by_name = {loose(name): at for at, name in reversed(own.items())}
        names = [loose(column), *TIMES] if column else []
        self._time = next((by_name[name] for name in names if name in by_name), None)
        self._roles = {role: at for role, at in roles.positions.items() if at in own}
        unused = [at for at in roles.unused if at in own][:_UNUSED_COLUMNS]
        self._untimed = sorted({*self._roles.values(), *unused} - {self._time})

    def profiles(self) -> Iterator[dict[date | None, DataProfile]]:
        """Yield the profiles of each batch of rows."""
        frame, views = self._columns()
        hashes = {view: pl.struct(names).hash() for view, names in views.items()}
        if "ids" in views:
            hashes["ids"] = pl.col("id").hash()
        for batch in frame.select("time", "n", **hashes).collect_batches(chunk_size=_BATCH_ROWS):
            rows = batch.join(self._dated(batch["time"].unique()), "time", nulls_equal=True)
            yield {
                period: self._profile(own, own["rows"], {view: own[view] for view in views})
                for (period,), own in rows.group_by("period")
            }

    def in_engine(self) -> DataProfile:
        """Profile the rows of one period where they are. Only sums and the smallest hashes come back."""
        engine, ns, (frame, views) = self._part.engine, self._part.engine.ns, self._columns()
        hashes: dict[str, Any] = {
            view: engine.hash([*map(engine.column, names)]) for view, names in views.items()
        }
        frame = engine.with_native(frame, hashes).with_columns(digest=ns.col("rows") % 2**31)
        sums = engine.collect(frame.group_by("time").agg(ns.col("n", "digest").sum()))
        least = {
            view: engine.collect(frame.select(view).sort(view).head(_SKETCH_SIZE))[view] for view in views
        }
        rows = sums.join(self._dated(sums["time"]), "time", nulls_equal=True)
        return self._profile(rows, sums["digest"], least)

    def _columns(self) -> tuple[AnyFrame, dict[View, list[str]]]:
        """Select the source's columns, with a `time` and an `n`, and list those that each view hashes."""
        part, when = self._part, [] if self._time is None else [self._time]
        engine, ns = part.engine, part.engine.ns
        paths = {f"c{at}": part.roles.paths.get(at, (at, ())) for at in (*self._untimed, *when)}
        frame = with_paths(engine, part.columns(sorted({at for at, _ in paths.values()})), paths)
        views: dict[View, list[str]] = {"rows": [*paths]}
        added = {"time": ns.lit(None, ns.Date), "n": ns.lit(1)}
        for at in when:
            views["untimed"] = [f"c{each}" for each in self._untimed]
            added["time"] = to_the_minute(engine, f"c{at}", frame.collect_schema()[f"c{at}"], self._calendar)
        if "id" in self._roles:
            views["ids"], added["id"] = ["id"], engine.strip(ns.col(f"c{self._roles['id']}").cast(ns.String))
        if "count" in self._roles:
            added["n"] = engine.to_float(ns.col(f"c{self._roles['count']}").cast(ns.String)).fill_null(1)
        return frame.with_columns(**added), views

    def _dated(self, times: pl.Series) -> pl.DataFrame:
        """Give each time its `hour` and `period`, and say whether it `is_misdated`."""
        calendar, path = self._calendar, self._path
        # A `format` for the path says nothing of how a column spells its times.
        readings = [
            each.hours(pl.col("time"), times.dtype)
            for each in dict.fromkeys([calendar, replace(calendar, format=None)])
        ]
        for reading in (*readings, calendar.hours(_since_1970(pl.col("time")), pl.Datetime("us", "UTC"))):
            if (table := times.to_frame().with_columns(hour=reading))["hour"].count():
                break
        hour = pl.col("hour")
        period = calendar.keys(hour, pl.Datetime()).str.to_date("%F")
        if path and path.hour:
            hour = pl.lit(path.hour) + pl.duration(hours=hour.dt.hour().fill_null(0) * (not path.hour.hour))
        return table.select(
            "time",
            hour=hour.dt.strftime("%FT%H"),
            is_misdated=(period != path.start).fill_null(False) if path else False,
            period=None if path else period,
        )

    def _profile(self, rows: pl.DataFrame, digests: pl.Series, hashes: dict[View, pl.Series]) -> DataProfile:
        hours = rows.drop_nulls("hour").group_by("hour").agg(pl.col("n").sum().cast(pl.Int64)).sort("hour")
        return DataProfile(
            dict(hours.iter_rows()),
            int(rows["n"].filter(rows["is_misdated"]).sum()),
            None if self._time is None else self._part.roles.header[self._time],
            digest=int(digests.to_numpy().sum()),
            sketches={
                # A float keeps as many digits of a small hash as of a large one, in half the space.
                view: own.bottom_k(_SKETCH_SIZE).sort().cast(pl.Float32).to_numpy()
                for view, own in hashes.items()
            },
            hasher=pl.__version__ if self._part.engine.is_local else type(self._part.engine).__name__,
            width=len(self._untimed) + (self._time is not None),
        )


def _since_1970(time: pl.Expr) -> pl.Expr:
    """Read Unix times from 2001 to 2286, whose number of digits shows their unit."""
    number = time.cast(pl.String).cast(pl.Float64, strict=False)
    microseconds = (
        pl.when(number.is_between(10.0**at, 10.0 ** (at + 1))).then(number * 10.0 ** (15 - at))
        for at in (9, 12, 15, 18)
    )
    return pl.coalesce(microseconds).cast(pl.Int64).cast(pl.Datetime("us", "UTC"))

"""Reads `truth_from` into one row for each id, and joins it to the log."""

import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from evalframe.doubts import Doubt
from evalframe.errors import InputError, argument, quoted, suggested
from evalframe.options import Request
from evalframe.rows import tags
from evalframe.rows.engines.polars import POLARS
from evalframe.rows.ids import KEY, IdKind, id_kind, join_key, key_type_for, refuse_rounded, tidied
from evalframe.rows.log import Log, Part
from evalframe.rows.times import moments
from evalframe.schema.roles import Roles
from evalframe.schema.spellings import as_text, fold_case, is_missing, key_of, may_repeat, stack
from evalframe.sources.exclusions import Exclusion

MAX_TRUTHS = 200_000_000
_TIME_NAMES = re.compile(r"time|date|stamp|[ _](at|on|ts)$|^ts$", re.IGNORECASE)
_IDS_CHECKED = 10_000
IS_LISTED = "listed"
"""In a joined log, this column says whether `truth_from` lists the row's id."""


@dataclass(frozen=True)
class Lookup:
    """The truth table, ready to be joined to a log."""

    rows: pl.DataFrame
    """A row for each `KEY`, with the truth and the borrowed columns. Its truth is never null."""
    roles: Roles
    untyped: frozenset[str]
    default: Any
    """The `truth_default`, in the type of the truth."""


class Truths:
    """A request's `truth_from`. It is read once for each kind of log that it is joined to."""

    def __init__(
        self, read: Callable[[dict[str, str]], AbstractContextManager[Log]], request: Request
    ) -> None:
        self._read, self._request = read, request
        self._lookups: dict[object, Lookup] = {}
        self.sources: list[str] = []
        self.doubts: Sequence[Doubt] = ()
        self.exclusions: list[Exclusion] = []
        self.has_failed = False

    @property
    def size(self) -> int:
        """The number of ids that the table lists."""
        return max((lookup.rows.height for lookup in self._lookups.values()), default=0)

    def joined_to(self, part: Part) -> Part:
        """Add the truth, the borrowed columns and `IS_LISTED` to a part whose ids are tidy."""
        engine, dtype = part.engine, part.frame.collect_schema()["id"]
        lookup, truth = self._lookup(part.roles, id_kind(dtype)), engine.ns.col("truth")
        keyed = part.frame.with_columns(join_key(engine, dtype, lookup.rows.schema[KEY]))
        frame = engine.left_join(keyed, lookup.rows, KEY).with_columns(
            truth if lookup.default is None else truth.fill_null(lookup.default),
            (~truth.is_null()).alias(IS_LISTED),
        )
        return replace(
            part,
            frame=frame.drop(KEY),
            roles=part.roles.joined(lookup.roles),
            # Each slice of a join would hash the truths anew.
            kind="lazy" if part.kind == "memory" else part.kind,
            height=None,
            unjoined=part.frame,
            untyped=part.untyped | lookup.untyped,
        )

    def joined_alone(self, part: Part) -> Part:
        """Join this table to a part, in place of the one that was joined to it before."""
        assert part.unjoined is not None
        return self.joined_to(replace(part, frame=part.unjoined))

    def _lookup(self, roles: Roles, ids: IdKind) -> Lookup:
        """Return the table for a log with these roles and this kind of ids."""
        if (key := (*roles.borrowed.items(), ids, "cluster" in roles.positions)) not in self._lookups:
            try:
                with self._read(roles.borrowed) as log:
                    self.sources[:], self.doubts = log.sources, log.doubts
                    own = log.changed(Part.without_cluster) if "cluster" in roles.positions else log
                    self._lookups[key] = self._built(own, ids)
            except InputError:
                self.has_failed = True
                raise
        return self._lookups[key]

    def _built(self, log: Log, ids: IdKind) -> Lookup:
        roles, tables = log.parts[0].roles, list[pl.DataFrame]()
        for part, table in log.attempted(lambda part: [(part, _fetched(part))]):
            # A file without rows does not show how the others hold their labels.
            roles = roles if any(map(len, tables)) else part.roles
            refuse_rounded(table["id"], part.roles, part.where)
            tables.append(table)
            if sum(map(len, tables)) > MAX_TRUTHS:
                raise _too_many_truths()
        self.exclusions = [
            *log.exclusions(),
            *(Exclusion("no_id", each["id"].null_count()) for each in tables),
        ]
        tables = [tidied(POLARS, table) for table in tables]
        key_type = key_type_for(tables, ids)
        rows = stack(
            [
                table.with_columns(join_key(POLARS, table.schema["id"], key_type)).drop("id")
                for table in tables
            ]
        )
        rows = _one_for_each_id(rows.drop_nulls(KEY), roles, log.parts[0].where)
        default = self._request.truth_default
        if default is not None and "truth" in roles.tagged:
            default = tags.default_of(default)
        rows, default = _with_default(rows, default)
        own = {role: at for role, at in roles.positions.items() if role not in ("id", "time")}
        shown = {*own.values(), *(roles.source(role)[0] for role in own), *roles.unused}
        header = tuple(name if at in shown else "" for at, name in enumerate(roles.header))
        untyped = frozenset(role for part in log.parts for role in part.untyped if role in own)
        return Lookup(
            rows,
            Roles(own, header, roles.paths, tagged=roles.tagged, has_found_cluster=roles.has_found_cluster),
            untyped,
            default,
        )


def check_ids(part: Part) -> Part:
    """Return the part as it is, unless its first ids were rounded and so cannot be joined."""
    if not part.frame.collect_schema()["id"].is_integer():
        for ids in part.attempted(lambda own: own.engine.collect(own.frame.select("id").head(_IDS_CHECKED))):
            refuse_rounded(ids, part.roles, part.where)
    return part


def _fetched(part: Part) -> pl.DataFrame:
    if part.engine.is_local:
        return part.engine.collect(part.frame.head(MAX_TRUTHS + 1))
    if part.collect(lambda ns, frame: frame.select(ns.len())).item() > MAX_TRUTHS:
        raise _too_many_truths()
    return part.engine.collect(part.frame)


def _too_many_truths() -> InputError:
    return InputError(
        f"{argument('truth_from')} has more than {MAX_TRUTHS:,} rows, the limit. Narrow it to the period of "
        "the log, or join the two in Spark or DuckDB first."
    )


def _one_for_each_id(rows: pl.DataFrame, roles: Roles, where: str) -> pl.DataFrame:
    if not may_repeat(rows[[KEY]]):
        return rows.drop("time", strict=False)
    is_repeated = rows[KEY].is_duplicated()
    repeated = rows.filter(is_repeated)
    if "time" in rows.columns:
        repeated = repeated.with_columns(
            time=moments(repeated["time"], f"Column {roles.name('time')!r} of {where}")
        )
        time = pl.col("time")
        # Without its time, a row may be the latest.
        repeated = repeated.filter(time.is_null() | (time == time.max().over(KEY))).drop("time")
    named = roles.without_cluster() if roles.has_found_cluster else roles
    for role in (role for role in repeated.columns if role in named.positions):
        spelled = repeated[role].unique().drop_nulls()
        keys = [None if is_missing(each) else str(fold_case(key_of(each))) for each in spelled]
        if role in roles.tagged:
            keys = [tags.in_words(each, roles.separator) for each in spelled]
        same = repeated[role].replace_strict(spelled, keys, default=None, return_dtype=pl.String)
        repeated = repeated.with_columns(pl.when(same.is_not_null()).then(role), same=same)
        values = repeated.group_by(KEY).agg(pl.col("same").drop_nulls().unique().sort())
        if (clashes := values.filter(pl.col("same").list.len() > 1)).height:
            raise _clash(clashes, role, roles, where)
    distinct = repeated.drop("same").group_by(KEY).agg(pl.all().drop_nulls().first())
    return pl.concat([rows.filter(~is_repeated).select(distinct.columns), distinct])


def _clash(clashes: pl.DataFrame, role: str, roles: Roles, where: str) -> InputError:
    id, values = clashes.sort(KEY).row(0)
    fix = f"Keep one row for each id, or let the latest win by naming its time with {argument('truth_time')}."
    times = [name for name in roles.unused.values() if _TIME_NAMES.search(name)]
    if "time" in roles.positions:
        fix = f"Their {roles.name('time')!r} is the same or blank, so neither is the latest. Keep one."
    elif len(times) == 1:
        fix = f"Keep one row for each id, or let the latest win with {suggested('truth_time', times[0])}."
    others = f", and {clashes.height - 1:,} more ids differ too" if clashes.height > 1 else ""
    return InputError(
        f"{where} gives the id {quoted([id])} more than one {roles.name(role)!r}: "
        f"{quoted(values, 3)}{others}. {fix}"
    )


def _with_default(rows: pl.DataFrame, default: Any) -> tuple[pl.DataFrame, Any]:
    """Return the truths and the default in one type, with a blank for an id listed without a truth."""
    truth, key = rows["truth"], key_of(default)
    if not truth.null_count():
        if default is None:
            return rows, None
        if truth.dtype == pl.Boolean and key in (0, 1):
            return rows, bool(key)
        if truth.dtype.is_integer() and isinstance(key, int) and abs(key) < 1 << 63:
            return rows.cast({"truth": pl.Int64}), key
    rows = rows.with_columns(as_text("truth", truth.dtype).fill_null(""))
    return rows, None if default is None else str(default)

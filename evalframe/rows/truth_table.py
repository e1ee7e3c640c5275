"""Reduces `truth_from` to one row for each id: in this process, or inside the database that holds the log."""

import re
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

import polars as pl

from evalframe.errors import InputError, argument, quoted, suggested
from evalframe.rows import tags
from evalframe.rows.engines.polars import POLARS
from evalframe.rows.engines.protocol import AnyFrame, Engine
from evalframe.rows.ids import KEY, IdKind, join_key, key_type_for, refuse_rounded, tidied
from evalframe.rows.log import Log, Part
from evalframe.rows.times import moments
from evalframe.schema.roles import Roles
from evalframe.schema.spellings import fold_case, is_missing, key_of, may_repeat, stack
from evalframe.sources.exclusions import Exclusion

MAX_TRUTHS = 200_000_000
_TIME_NAMES = re.compile(r"time|date|stamp|[ _](at|on|ts)$|^ts$", re.IGNORECASE)
_IDS_CHECKED = 10_000


@dataclass(frozen=True)
class Lookup:
    """The truth table, ready to be joined to a log."""

    rows: AnyFrame
    """A row for each `KEY`, with the truth and the borrowed columns. Its truth is never null."""
    key_type: pl.DataType
    height: int
    roles: Roles
    untyped: frozenset[str]
    default: Any
    """The `truth_default`, in the type of the truth."""
    exclusions: list[Exclusion]


class _Distinct(NamedTuple):
    """A row for each `KEY`, with the engine that holds them and what is known about them."""

    engine: Engine
    rows: AnyFrame
    roles: Roles
    key_type: pl.DataType
    height: int
    has_blanks: bool
    without_id: int


def lookup_of(log: Log, ids: IdKind, default: Any, stays: bool) -> Lookup:
    """Prepare a truth table for a log with this kind of ids. If it `stays`, its rows are not fetched."""
    found = _in_place(log.parts[0], ids) if stays else _in_memory(log, ids)
    roles = found.roles
    if default is not None and "truth" in roles.tagged:
        default = tags.default_of(default)
    rows, default = _with_default(found, default)
    own = {role: at for role, at in roles.positions.items() if role not in ("id", "time")}
    shown = {*own.values(), *(roles.source(role)[0] for role in own), *roles.unused}
    header = tuple(name if at in shown else "" for at, name in enumerate(roles.header))
    return Lookup(
        rows,
        found.key_type,
        found.height,
        Roles(own, header, roles.paths, tagged=roles.tagged, has_found_cluster=roles.has_found_cluster),
        frozenset(role for part in log.parts for role in part.untyped if role in own),
        default,
        [*log.exclusions(), Exclusion("no_id", found.without_id)],
    )


def _in_memory(log: Log, ids: IdKind) -> _Distinct:
    roles, tables = log.parts[0].roles, list[pl.DataFrame]()
    for part, table in log.attempted(lambda part: [(part, _fetched(part, part.frame))]):
        # A file without rows does not show how the others hold their labels.
        roles = roles if any(map(len, tables)) else part.roles
        refuse_rounded(table["id"], part.roles, part.where)
        tables.append(table)
        if sum(map(len, tables)) > MAX_TRUTHS:
            raise _too_many_truths()
    without_id = sum(each["id"].null_count() for each in tables)
    tables = [tidied(POLARS, table) for table in tables]
    key_type = key_type_for(POLARS, [table.lazy() for table in tables], ids)
    keyed = [
        table.with_columns(join_key(POLARS, table.schema["id"], key_type)).drop("id") for table in tables
    ]
    rows = _one_for_each_id(stack(keyed).drop_nulls(KEY), roles, log.parts[0].where)
    return _Distinct(POLARS, rows, roles, key_type, rows.height, rows["truth"].has_nulls(), without_id)


def _in_place(part: Part, ids: IdKind) -> _Distinct:
    engine, ns, key = part.engine, part.engine.ns, part.engine.ns.col(KEY)
    frame = tidied(engine, check_ids(part).frame)
    key_type = key_type_for(engine, [frame], ids)
    frame = frame.with_columns(join_key(engine, frame.collect_schema()["id"], key_type))
    sizes = frame.select(ns.len(), ns.col("id", KEY, "truth").count(), distinct=key.n_unique())
    height, with_id, keyed, labelled, distinct = engine.collect(sizes).fill_null(0).row(0)
    distinct -= keyed < height
    rows = frame.drop("id").filter(~key.is_null())
    rows = _without_repeats(part, rows) if distinct < keyed else rows.drop("time", strict=False)
    return _Distinct(engine, rows, part.roles, key_type, distinct, labelled < height, height - with_id)


def _without_repeats(part: Part, rows: AnyFrame) -> AnyFrame:
    """Keep one of each id's equal rows. Only the ids whose rows differ are fetched, to be decided here."""
    engine, ns, schema = part.engine, part.engine.ns, rows.collect_schema()
    if "time" in schema and (schema["time"].is_integer() or schema["time"].is_temporal()):
        time = ns.col("time")
        rows = rows.with_columns(latest=time.max().over(KEY))
        rows = rows.filter(time.is_null() | (time == ns.col("latest"))).drop("latest")
    names = [name for name in schema if name not in (KEY, "time")]
    spellings = (ns.col(name).n_unique().alias(f"spellings_{name}") for name in names)
    differs = reduce(or_, (ns.col(f"spellings_{name}") > 1 for name in names))
    ids = rows.group_by(KEY).agg(ns.col(names).max(), *spellings).with_columns(differs=differs)
    disputed = _fetched(part, rows.join(ids.filter(ns.col("differs")).select(KEY), KEY, "semi"))
    if disputed.is_empty():
        return ids.select(KEY, *names)
    decided = _one_for_each_id(disputed, part.roles, part.where)
    ids = engine.left_join(ids, decided.rename({name: f"decided_{name}" for name in names}), KEY)
    chosen = {
        name: ns.when(ns.col("differs")).then(ns.col(f"decided_{name}")).otherwise(ns.col(name))
        for name in names
    }
    return ids.select(KEY, **chosen)


def check_ids(part: Part) -> Part:
    """Return the part as it is, unless its first ids were rounded and so cannot be joined."""
    if not part.frame.collect_schema()["id"].is_integer():
        for ids in part.attempted(lambda own: own.engine.collect(own.frame.select("id").head(_IDS_CHECKED))):
            refuse_rounded(ids, part.roles, part.where)
    return part


def _fetched(part: Part, frame: AnyFrame) -> pl.DataFrame:
    if part.engine.is_local:
        return part.engine.collect(frame.head(MAX_TRUTHS + 1))
    if part.engine.collect(frame.select(part.engine.ns.len())).item() > MAX_TRUTHS:
        raise _too_many_truths()
    return part.engine.collect(frame)


def _too_many_truths() -> InputError:
    return InputError(
        f"{argument('truth_from')} has more than {MAX_TRUTHS:,} rows, the limit. Narrow it to the period of "
        "the log, or keep both in one database."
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


def _with_default(found: _Distinct, default: Any) -> tuple[AnyFrame, Any]:
    """Return the truths and the default in one type, with a blank for an id listed without a truth."""
    rows, ns, key = found.rows, found.engine.ns, key_of(default)
    truth, dtype = ns.col("truth"), rows.collect_schema()["truth"]
    if not found.has_blanks:
        if default is None:
            return rows, None
        if dtype == ns.Boolean and key in (0, 1):
            return rows, bool(key)
        if dtype.is_integer() and isinstance(key, int) and abs(key) < 1 << 63:
            return rows.with_columns(truth.cast(ns.Int64)), key
    rows = rows.with_columns(truth=found.engine.as_text(truth, dtype).fill_null(""))
    return rows, None if default is None else str(default)

"""Replaces the time of each row by the start of its period, as the log's own clock shows it."""

from dataclasses import replace
from datetime import timedelta, timezone

import polars as pl

from evalframe.errors import InputError, argument, quoted
from evalframe.options import PeriodLength
from evalframe.rows.engines.protocol import AnyExpr
from evalframe.rows.log import Part
from evalframe.rows.times import STEPS, Calendar

MAX_PERIODS = 100_000
_SAMPLED = 20
_UP_TO_THE_HOUR = r"^([^:]*):[0-9:.,]* ?([AaPp][Mm]|).*$"


def with_periods(part: Part, every: PeriodLength) -> Part:
    """Truncate the `period` column. Text is parsed once for each day or hour, and becomes ISO text."""
    engine, dtype = part.engine, part.frame.collect_schema()["period"]
    time = engine.ns.col("period")
    if engine.is_local and dtype in (pl.Date, pl.Datetime):
        local = time.dt.replace_time_zone(None) + _offset(part) if getattr(dtype, "time_zone", None) else time
        coarse = local.cast(pl.Datetime) if every == "hour" else local.cast(pl.Date)
        start = coarse if every == "day" else coarse.dt.truncate(STEPS[every])
        return replace(part, frame=part.frame.with_columns(start))

    def short(own: Part) -> AnyExpr:
        text = engine.strip(engine.as_text(time, own.frame.collect_schema()["period"]))
        return engine.replace(text, _UP_TO_THE_HOUR, "$1:00$2") if every == "hour" else text.str.head(10)

    def spelled(own: Part) -> list[pl.DataFrame]:
        return [engine.collect(own.frame.select(period=short(own)).unique().head(MAX_PERIODS + 1))]

    starts = _starts(pl.concat(part.attempted(spelled))["period"].unique().drop_nulls(), every, part)
    if engine.is_local:
        period = short(part).replace_strict(starts, default=None, return_dtype=pl.String)
        return replace(part, frame=part.frame.with_columns(period=period))
    # A database would try each of thousands of cases in turn, on every row.
    table = pl.DataFrame([[*starts], [*starts.values()]], dict.fromkeys(("spelled", "period"), pl.String))
    frame = engine.left_join(part.frame.with_columns(spelled=short(part)).drop("period"), table, "spelled")
    return replace(part, frame=frame.drop("spelled"))


def _offset(part: Part) -> timedelta:
    """The fixed offset of times from Python or pandas, which Polars holds as UTC."""
    zones = {getattr(each, "tzinfo", None) for each in part.roles.values_in(part.sample(_SAMPLED), "period")}
    offsets = {zone.utcoffset(None) for zone in zones if isinstance(zone, timezone)}
    return offsets.pop() if len(offsets) == 1 else timedelta()


def _starts(texts: pl.Series, every: PeriodLength, part: Part) -> dict[str, str]:
    texts, calendar = texts.filter(texts != "").sort(), Calendar("day" if every == "hour" else every)
    hours = texts.to_frame().select(calendar.hours(pl.first(), pl.String())).to_series()
    where = f"Column {part.roles.name('period')!r}, given as {argument('time')},"
    if len(unread := texts.filter(hours.is_null())):
        raise InputError(
            f"{where} has a time that starts with {quoted(unread[:1])}, which is ambiguous or unreadable. "
            "Write times year first, as in 2026-03-10 14:30, or convert the column to dates."
        )
    if len(texts) > MAX_PERIODS:
        raise InputError(
            f"{where} spans more than {MAX_PERIODS:,} hours or days, the limit. Evaluate less of it."
        )
    return dict(zip(texts, hours.dt.truncate(STEPS[every]).dt.strftime("%FT%T"), strict=True))

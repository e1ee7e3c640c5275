"""Reads dates and times, in a column or a path, as the periods that they fall in."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from typing import Literal

import polars as pl

from evalframe.errors import InputError, UsageError, argument, quoted
from evalframe.rows.log import Log, Part

Every = Literal["day", "week", "month"]

_UNREAD = "?"
STEPS = {"hour": "1h", "day": "1d", "week": "1w", "month": "1mo"}
# Year first is the only order that everyone reads alike.
_DAY = r"^(\d{4})[-/._](\d{1,2})[-/._](\d{1,2})(?:$|[T _])|^((?:19|20)\d\d)(\d\d)(\d\d)(?:$|[T _])"
_HOUR = r"^.{7,9}\d[T _]+(\d\d?)"
_OFFSET = r"(?i)\d:?\d\d(\.\d+)? ?(Z|UTC|[+-]\d\d(:?\d\d)?)$"
_AFTER_THE_TIME = r"(?i)\d:\d\d(?::\d\d)?(?:[.,]\d+)? ?(?:[AP]M)? ?(.*)$"
_ONLY_A_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}([T ][\d:.+ APMZ-]*[A-Z]{0,4})?")
_NAMED_ZONE = r"(?i)\d ?[A-Z]{3,}"


@dataclass(frozen=True)
class Calendar:
    """Divides time into days, weeks or months in one time zone. `format` says how dates are spelled."""

    every: Every = "day"
    timezone: str = "UTC"
    format: str | None = None

    def start(self, day: date) -> date:
        """Return the first day of a day's period. Weeks start on Monday."""
        return day - timedelta({"day": 0, "week": day.weekday(), "month": day.day - 1}[self.every])

    def before(self, day: date, periods: int = 1) -> date:
        """Return the first day of the period that is so many before this day's."""
        for _ in range(periods):
            day = self.start(day) - timedelta(1)
        return self.start(day)

    def after(self, day: date, periods: int = 1) -> date:
        """Return the first day of the period that is so many after this day's."""
        for _ in range(periods):
            day = self.start(self.start(day) + timedelta({"day": 1, "week": 7, "month": 31}[self.every]))
        return self.start(day)

    def day_of(self, moment: datetime) -> date:
        """Return a moment's local date, by the same database of zones that the log's own times use."""
        if moment.tzinfo is None:
            return moment.date()
        day: date = pl.Series([moment.astimezone(UTC)]).dt.convert_time_zone(self.timezone).dt.date().item()
        return day

    def check(self) -> None:
        """Refuse an unknown time zone, or a format that reads no whole date."""
        moments = [datetime(2024, 2, 13, 12, tzinfo=UTC), datetime(2031, 11, 28, 12, tzinfo=UTC)]
        try:
            if not re.fullmatch(r"[A-Za-z][\w/+-]*", self.timezone):
                raise ValueError
            self.day_of(moments[0])
        except (pl.exceptions.PolarsError, ValueError):
            raise UsageError(
                f"{self.timezone!r} is not a time zone. Use a name such as UTC or Asia/Seoul."
            ) from None
        if self.format is None:
            return
        if "%Z" in self.format:
            raise UsageError(
                "`format` has %Z, and a zone's name is ambiguous. Write %z for an offset such as -05:00."
            )
        try:
            spelled = pl.DataFrame({"time": moments}).select(
                pl.first().dt.strftime(self.format.replace("%#z", "%z"))
            )
            keys = (
                spelled.select(replace(self, timezone="UTC").keys(pl.first(), pl.String()))
                .to_series()
                .to_list()
            )
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            keys = []
        if keys != [self.start(each.date()).isoformat() for each in moments]:
            raise UsageError(
                f"`format` reads no whole date from {self.format!r}. Write it with strftime's codes, as in "
                "%d/%m/%Y."
            )

    def is_month_end(self, start: date) -> bool:
        """Whether a period is a day at the turn of a month, when traffic often peaks."""
        return self.every == "day" and (start + timedelta(3)).day <= 4

    def name(self, start: date) -> str:
        """Name a period by its first day, as in 2026-03-10, 2026-W11 or 2026-03."""
        return start.strftime({"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}[self.every])

    def days(self, start: date) -> list[date]:
        """List the days of the period that starts on this one."""
        return [start + timedelta(at) for at in range((self.after(start) - start).days)]

    def hours_of(self, day: date) -> set[int]:
        """List the local hours of a day. One is missing when summer time starts."""
        hours = pl.Series([datetime(day.year, day.month, day.day, hour, 30) for hour in range(24)])
        local = hours.dt.replace_time_zone(self.timezone, ambiguous="earliest", non_existent="null")
        return set(local.drop_nulls().dt.hour())

    def keys(self, column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
        """Give the first day of each value's period as text, or a mark and the text that is unreadable."""
        key = self.hours(column, dtype).dt.date().dt.truncate(STEPS[self.every]).cast(pl.String)
        return key if dtype in (pl.Date, pl.Datetime) else key.fill_null(_UNREAD + _text(column).str.head(25))

    def hours(self, column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
        """Give the local hour that each value falls in, or null if it is unreadable. A date is midnight."""
        if isinstance(dtype, pl.Datetime):
            local = self._local(column) if dtype.time_zone else column
        elif dtype == pl.Date:
            local = column
        elif self.format is None:
            local = self._year_first(_text(column))
        elif "z" in self.format or "%s" in self.format:
            local = self._local(_text(column).str.to_datetime(self.format, time_zone="UTC", strict=False))
        else:
            local = _text(column).str.to_datetime(self.format, strict=False)
        return local.cast(pl.Datetime("us")).dt.truncate("1h")

    def _local(self, moment: pl.Expr) -> pl.Expr:
        return moment.dt.convert_time_zone(self.timezone).dt.replace_time_zone(None)

    def _year_first(self, text: pl.Expr) -> pl.Expr:
        if self.every == "month":
            text = text.str.replace(r"^(\d{4})[-/._]?(0[1-9]|1[0-2])$", "$1-$2-01")
        day = (
            text.str.extract(_DAY, 0)
            .str.replace(_DAY, "$1$4-$2$5-$3$6")
            .str.to_date("%Y-%m-%d", strict=False)
        )
        if self.every == "week":
            day = day.fill_null((text + "-1").str.to_date("%G-W%V-%u", strict=False))
        hour = text.str.extract(_HOUR).cast(pl.Int8, strict=False).fill_null(0).clip(0, 23)
        hour = pl.when(text.str.contains(r"(?i)[AP]M")).then(hour % 12).otherwise(hour)
        plain = day.cast(pl.Datetime("us")) + pl.duration(hours=hour + 12 * text.str.contains(r"(?i)PM"))
        has_zone = text.str.contains(_OFFSET) & (text.str.len_bytes() > 10)
        has_zone |= text.str.extract(_AFTER_THE_TIME).fill_null("") != ""
        zoned = self._local(_zoned(text))
        return pl.when(has_zone).then(zoned).when(~text.str.contains(_NAMED_ZONE)).then(plain)

    def period_of(self, key: str, where: str) -> date:
        """Turn a key from `keys` into its period's first day, or refuse the date that was unreadable."""
        if key.startswith(_UNREAD):
            raise InputError(
                f"{where} has the date "
                f"{repr(key[1:]) if _ONLY_A_DATE.fullmatch(key[1:]) else quoted([key[1:]])}, which is "
                "ambiguous or unreadable. Write dates year first, as in 2026-03-10, or spell out their order "
                f"under [period], as in {argument('format', '%d/%m/%Y')}."
            )
        return date.fromisoformat(key)

    def by_period(self, log: Log, role: str, only: date | None = None) -> Log:
        """Replace each time in the `role` column with its period, and keep `only` one if it is given."""

        def dated(part: Part) -> Part:
            frame = part.frame.with_columns(
                self.keys(pl.col(role), part.frame.collect_schema()[role]).alias(role)
            )
            if only is None:
                return replace(part, frame=frame)
            # Slices of a filtered frame no longer line up with the file's rows.
            return replace(
                part, frame=frame.filter(pl.col(role) == only.isoformat()), height=None, unjoined=None
            )

        return log.changed(dated)


def _text(column: pl.Expr) -> pl.Expr:
    return column.cast(pl.String).str.strip_chars().replace("", None)


def _zoned(text: pl.Expr) -> pl.Expr:
    """Parse text that has an offset from UTC into moments."""
    # Java names the zone after the offset, as does Go.
    text = text.str.replace(r"\[[\w/+-]+\]$", "").str.replace(r"([+-]\d{4}) [A-Z]+$", "$1")
    text = text.str.replace(r" ?(GMT|UTC)([+-])", "$2").str.replace(
        r"(:\d\d(?:\.\d+)? ?[+-])(\d(?::\d\d)?)$", "${1}0$2"
    )
    iso = text.str.replace(r"(?i) ?(UTC|GMT|Z)$", "+00").str.replace(" ", "T").str.replace_all(" ", "")
    iso = iso.str.replace(r"(T\d\d:\d\d)([+-])", "$1:00$2")
    formats = ("%FT%T%.f%#z", "%Y%m%dT%H%M%S%#z")
    return pl.coalesce(iso.str.to_datetime(each, time_zone="UTC", strict=False) for each in formats)


def moments(times: pl.Series, where: str) -> pl.Series:
    """Convert times to values that sort in time. Text holds numbers, or dates year first, UTC by default."""
    if times.dtype.is_numeric() or times.dtype.is_temporal():
        return times.fill_nan(None) if times.dtype.is_float() else times
    times = times.cast(pl.String).str.strip_chars().replace("", None)
    for dtype in (pl.Int64, pl.Float64):
        if (numbers := times.cast(dtype, strict=False)).null_count() == times.null_count():
            return moments(numbers, where)
    text = pl.first().str.replace(r"^(\d{4})[/.](\d\d?)[/.](\d\d?)", "$1-$2-$3")
    text = text.str.replace(r"[T ](\d):", " 0$1:")
    readings = (_zoned(text + suffix) for suffix in ("", "Z", "T00:00Z"))
    found = times.to_frame().select(pl.when(text.str.contains(_DAY)).then(pl.coalesce(readings))).to_series()
    if len(unread := times.filter(found.is_null()).drop_nulls()):
        raise InputError(
            f"{where} has the time {quoted(unread[:1])}, which is ambiguous or unreadable. Write times year "
            "first, as in 2026-03-10 14:30."
        )
    return found

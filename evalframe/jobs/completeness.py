"""Check that a period's rows are all there: its hours or days, and its usual share of every kind of row."""

from collections.abc import Sequence
from datetime import date
from statistics import median, median_high
from typing import NamedTuple

from evalframe.decisions.weaknesses import slice_name
from evalframe.jobs.gates import predecessor
from evalframe.jobs.margins import Variable
from evalframe.jobs.outcome import Warnings
from evalframe.jobs.past import Past, Pool
from evalframe.jobs.period import JudgedPeriod, PeriodData
from evalframe.language import say
from evalframe.schema.spellings import Key, clean
from evalframe.stats.evidence import (
    LEVEL_PERIODS,
    Observed,
    Shortfall,
    is_unusual_count,
    longest_gap,
    shortfalls,
)

_SURPLUS = 1.8
"""So many times the usual rows suggest that some were logged twice."""
_SURPLUS_PERIODS = 5
_FAR_FEWER = 0.1
"""While no earlier period has like traffic, only this share of the usual rows is too few."""
_MOST_NAMED = 10


def all_times(now: PeriodData, past: Past) -> Warnings:
    """Warn if some hours of a day, or days of a week or a month, usually have rows and now have none."""
    period, calendar = now.job.period, now.job.calendar
    if not (period and now.profile.hours):
        return
    days, total = calendar.days(now.start), sum(now.profile.hours.values())
    found = _by_hour(now) if len(days) == 1 else [now.profile.by_day()[day] for day in days]

    def expected(then: PeriodData) -> list[float]:
        scale = min(total / sum(then.profile.hours.values()), 1)
        return [scale * rows for rows in (_by_hour(then) if len(days) == 1 else _by_weekday(then, days))]

    pools = ([expected(each.data) for each in pool if each.data.profile.hours] for pool in _pools(past))
    if gap := min(
        (longest_gap(found, pool, len(days) == 1) for pool in pools if pool), key=len, default=None
    ):
        ends = (f"{gap[0]:02}:00", f"{gap[-1]:02}:59") if len(days) == 1 else (days[gap[0]], days[gap[-1]])
        form = "job.gap.day" if ends[0] == ends[1] else "job.gap.span"
        yield "time", say(form, period=calendar.name(now.start), first=str(ends[0]), last=str(ends[1]))


def _by_hour(period: PeriodData) -> list[int]:
    rows = [0] * 24
    for hour, count in period.profile.hours.items():
        rows[int(hour[-2:])] += count
    return rows


def _by_weekday(then: PeriodData, days: Sequence[date]) -> list[float]:
    """Give each of some days the typical rows of its weekday in an earlier period."""
    rows, own = then.profile.by_day(), then.job.calendar.days(then.start)
    return [median(rows[each] for each in own if each.weekday() == day.weekday()) for day in days]


def _pools(past: Past) -> list[list[JudgedPeriod]]:
    first, *others = past.nearest(past.usual)
    return [first or past.usual, *filter(None, others)]


class _Count(NamedTuple):
    """A count is of all a model's rows, or of those with one value of a variable."""

    model: str
    variable: Variable | None = None
    value: Key | None = None

    @property
    def is_of_truth(self) -> bool:
        return self.variable is not None and self.variable.kind in ("prediction", "source")


def all_rows(now: PeriodData, past: Past) -> Warnings:
    """Warn if a model, a gated slice, a class or a source of truth has far fewer rows than usual."""
    sources = now.job.input.data if isinstance(now.job.input.data, dict) else ()
    absent = [model for model in map(clean, sources) if model not in now.margins]
    for model in absent:
        yield f"source {model}", say("job.absent.source", model=model)
    found = _Comparison(now, past).shortfalls() if past.usual else {}
    told = [key for key in found if key.model not in absent and not _follows_from_another(key, found)]
    for key in sorted(told, key=lambda key: (key.variable is not None, -found[key].missing))[:_MOST_NAMED]:
        yield _worded(now, past, key, found[key])


class _Comparison:
    """A comparison holds the counts of a period, and those of the usual periods at its size."""

    def __init__(self, now: PeriodData, past: Past) -> None:
        self._now, self._past, self._pools = now, past, _pools(past)
        named = {clean(gate.model) if gate.model not in (None, "") else None for gate in now.job.gate}
        periods = [now, *(each.data for pool in self._pools for each in pool)]
        models = {
            model for each in periods for model in each.margins if named <= {None} or {model, None} & named
        }
        self._found = {
            _Count(model): float(now.margins[model].rows if model in now.margins else 0) for model in models
        }
        for model in models & now.margins.keys():
            for variable, counts in now.margins[model].counts.items():
                owners = (each.margins.get(self._earlier_name(model, each)) for each in periods)
                for value in {value for each in owners if each for value in each.counts.get(variable, ())}:
                    if now.margins[model].knows(variable, value):
                        self._found[_Count(model, variable, value)] = counts.get(value, 0)

    def _earlier_name(self, model: str, then: PeriodData) -> str:
        return predecessor(model, self._now.margins, then.margins) or model

    def _observed(self, period: JudgedPeriod) -> Observed[_Count]:
        """Scale a period's counts to today's rows."""
        counts, then, scale = {}, period.data, self._past.scale(period)
        names = {model: self._earlier_name(model, then) for model in self._now.margins}
        for key in self._found:
            theirs = then.margins.get(names.get(key.model, key.model))
            if key.variable is None:
                is_replaced = key.model in names.values() and key.model not in names
                counts[key] = scale * theirs.rows if theirs and not is_replaced else 0
            elif theirs and theirs.knows(key.variable, key.value):
                ours = self._now.margins[key.model]
                share = ours.total(key.variable, key.value) / theirs.total(key.variable, key.value)
                counts[key] = theirs.counts[key.variable].get(key.value, 0) * self._factor(
                    key.variable, share, scale
                )
        return Observed(counts, self._past.season(period))

    def _factor(self, variable: Variable, share: float, scale: float) -> float:
        """Expect the usual share, but no more rows than usual of a slice, or of anything at a month's end.

        One slice's surge is no loss to the others, and a peak in traffic need not bring more of a rare class.
        """
        is_capped = variable.kind == "slice" or self._now.job.calendar.is_month_end(self._now.start)
        return min(share, scale) if is_capped else share

    def shortfalls(self) -> dict[_Count, Shortfall]:
        """Find the counts that fall short against every pool, less those whose rows have only moved."""
        every = [self._observed(each) for each in self._past.usual]
        first, *others = (
            shortfalls(self._found, [*map(self._observed, pool[-LEVEL_PERIODS:])], every)
            for pool in self._pools
        )
        has_like_traffic = self._now.job.period and self._past.nearest(self._past.usual)[0]
        return {
            key: found
            for key, found in first.items()
            if all(key in each for each in others)
            and (has_like_traffic or key.is_of_truth or found.found < _FAR_FEWER * found.expected)
            and not self._has_moved(key, found, every[0])
        }

    def _has_moved(self, key: _Count, shortfall: Shortfall, oldest: Observed[_Count]) -> bool:
        """Whether the missing rows are there under another name, as they are after an upgrade.

        Traffic moves to a new model or a new version of an app. A better model moves positives from
        chargebacks to reviews, though only the end of a failure leaves a source with nothing at all.
        """
        if key.is_of_truth:
            was_failing = any(each.outcome.failures for each in self._pools[0][-LEVEL_PERIODS:])
            return (shortfall.found > 0 or was_failing) and 2 * self._positives_missing(
                key.model
            ) < shortfall.missing
        if key.variable and key.variable.kind == "class":
            return False
        return any(
            2 * rows >= shortfall.missing
            for other, rows in self._found.items()
            if other.variable == key.variable
            and other != key
            and (key.variable is None or (other.model == key.model and other.value is not None))
            and not oldest.counts.get(other)
        )

    def _positives_missing(self, model: str) -> float:
        ours, expected = self._now.margins[model], []
        for period in self._pools[0][-LEVEL_PERIODS:]:
            theirs = period.data.margins.get(self._earlier_name(model, period.data))
            if theirs and theirs.positives is not None:
                factor = self._factor(Variable("class"), ours.rows / theirs.rows, self._past.scale(period))
                expected.append(theirs.positives * factor)
        return float("inf") if ours.positives is None or not expected else median(expected) - ours.positives


def _follows_from_another(key: _Count, found: dict[_Count, Shortfall]) -> bool:
    """Whether a shortfall only repeats another: that of a whole slice, or of a named source of truth."""
    variable = key.variable
    if variable and variable.kind == "slice":
        wholes = [
            key._replace(variable=variable._replace(label=None)),
            _Count(key.model, Variable("class"), variable.label),
        ]
        return variable.label is not None and any(each in found for each in wholes)
    if not key.is_of_truth:
        return False
    sharpest = max(
        (each for each in found if each.is_of_truth),
        key=lambda each: (
            each.variable == Variable("source") and each.value is not None,
            -found[each].found / found[each].expected,
            str(each),
        ),
    )
    return key != sharpest


def _worded(now: PeriodData, past: Past, key: _Count, shortfall: Shortfall) -> tuple[str, str]:
    variable, value = key.variable, key.value
    words = {"rows": round(shortfall.found), "usual": round(shortfall.expected), "model": key.model}
    if variable is None:
        return _volume(now, past, key.model, round(shortfall.found), round(shortfall.expected))
    whose = say("job.volume.model", model=key.model) if len(now.margins) > 1 else ""
    if key.is_of_truth:
        form = "job.short.truth" if value is None else f"job.short.{variable.kind}"
        return "truth", say(form, value=value, **words)
    if variable.kind == "class":
        return f"class {key.model} {value}", say("job.short.class", label=value, whose=whose, **words)
    assert variable.column
    form = "job.short.slice" if variable.label is None else "job.short.slice.class"
    sentence = say(form, slice=slice_name(variable.column, value), label=variable.label, whose=whose, **words)
    return f"slice {key.model} {variable.column} {value}", sentence


def _volume(now: PeriodData, past: Past, model: str, rows: int, usual: int) -> tuple[str, str]:
    period = now.job.period
    if not rows:
        return f"source {model}", say("job.absent", model=model)
    return "volume", say(
        "job.volume",
        period=now.job.calendar.name(now.start),
        rows=rows,
        whose=say("job.volume.model", model=model) if len(now.margins) > 1 else "",
        usual=usual,
        like=say(f"job.like.{period.every}") if period and past.alike(past.usual) else "",
    )


def no_surplus(now: PeriodData, past: Past) -> Warnings:
    """Warn if a model has far more rows than lately. Growth hides nothing, so it soon becomes usual."""
    period = now.job.period
    # The logs seldom start on a week's or a month's first day.
    recent = [
        each
        for each in past.since_baseline
        if period and (period.every == "day" or each is not past.every[0])
    ]

    def usual(model: str, pool: Pool) -> float:
        names = [predecessor(model, now.margins, each.data.margins) or model for each, _ in pool]
        rows = [
            each.data.margins[name].rows * scale
            for name, (each, scale) in zip(names, pool, strict=True)
            if name in each.data.margins
        ]
        return median_high(rows or [0])

    for model, own in now.margins.items():
        typical = usual(model, past.pooled(past.alike(recent)[-_SURPLUS_PERIODS:]))
        is_surplus = typical and own.rows >= _SURPLUS * typical and is_unusual_count(own.rows, typical)
        if is_surplus and own.rows >= _SURPLUS * usual(model, past.peaks):
            yield _volume(now, past, model, own.rows, round(typical))

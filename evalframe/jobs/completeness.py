"""Check that a period's rows are all there: its usual number of every kind of row."""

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
    shortfalls,
)

_SURPLUS = 1.8
"""So many times the usual rows suggest that some were logged twice."""
_SURPLUS_PERIODS = 5
_FAR_FEWER = 0.1
"""While no earlier period has like traffic, only this share of the usual rows is too few."""
_MOST_NAMED = 10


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
        self._now, self._past, self._pools = now, past, past.usual_pools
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
        recent = [[*map(self._observed, pool[-LEVEL_PERIODS:])] for pool in self._pools]
        first, *others = (shortfalls(self._found, each, every) for each in recent)
        has_like_traffic = bool(self._past.nearest(self._past.usual)[0])
        return {
            key: found
            for key, found in first.items()
            if all(key in each for each in others)
            and (has_like_traffic or key.is_of_truth or found.found < _FAR_FEWER * found.expected)
            and 2 * self._moved(key, found, recent[0], every[0]) < found.missing
        }

    def _moved(
        self, key: _Count, shortfall: Shortfall, recent: list[Observed[_Count]], oldest: Observed[_Count]
    ) -> float:
        """Count the missing rows that are there under another name, as they are after an upgrade.

        Traffic moves to another model, or to a new version of an app. A better model moves positives from
        chargebacks to reviews, though only the end of a failure leaves a source with nothing at all.
        """
        if key.is_of_truth:
            was_failing = any(each.outcome.failures for each in self._pools[0][-LEVEL_PERIODS:])
            may_have_moved = shortfall.found > 0 or was_failing
            return shortfall.missing - self._positives_missing(key.model) if may_have_moved else 0
        takers = [other for other in self._found if other.variable == key.variable and other != key]
        growth = 1.0
        if key.variable:
            # The loss of one slice raises the share of every other, which is no gain.
            whole = _Count(key.model)
            growth = max(median(each.counts[whole] for each in recent) / self._found[whole], 1)
            are_new = (each for each in takers if each.model == key.model and not oldest.counts.get(each))
            takers = [each for each in are_new if key.variable.kind == "slice" and each.value is not None]
        gains = (
            self._found[each] - growth * median(own.counts.get(each, 0) for own in recent) for each in takers
        )
        return max(gains, default=0)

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
    if variable.kind == "answered":
        return f"dropped answers {key.model}", say("job.short.answered", **words)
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

    alike = past.pooled(past.alike(recent)[-_SURPLUS_PERIODS:])
    typical = {model: usual(model, alike) for model in now.margins}
    for model, own in now.margins.items():
        if not (typical[model] and own.rows >= _SURPLUS * typical[model]):
            continue
        # A canary that takes its rows from the other models adds none.
        in_all = now.rows - median_high(each.data.rows * scale for each, scale in alike)
        is_surplus = is_unusual_count(own.rows, typical[model]) and 2 * in_all > own.rows - typical[model]
        if is_surplus and own.rows >= _SURPLUS * usual(model, past.peaks):
            yield _volume(now, past, model, own.rows, round(typical[model]))

"""Build the History section of a job's report, with its table of gates and their charts over time."""

from dataclasses import replace
from datetime import date

from evalframe.decisions.weaknesses import slice_name
from evalframe.jobs.config import WINDOW
from evalframe.jobs.history import History
from evalframe.jobs.outcome import GateResult
from evalframe.language import formatted, say
from evalframe.metrics.measures import measure
from evalframe.reporting.blocks import GREY, Block, Cell, Column, Plot, Row, Section, Table, paired
from evalframe.reporting.plots import WIDE, Canvas, Line, Point, band
from evalframe.reporting.scales import Scale
from evalframe.reporting.subject import cells, color_of, columns, left_out

_MOST_ROWS = 10
_MOST_PLOTS = 4


def describe(check: GateResult) -> str:
    """Name what a gate measured: its metric, with any class, slice and period."""
    words = say("job.rows" if check.metric == "n" else measure(check.metric).title)
    words = words if check.label is None else say("job.metric_of", metric=words, label=check.label)
    for name, value in check.slice.items():
        words = say("job.metric_in", metric=words, slice=slice_name(name, value))
    return say("job.metric_on", metric=words, period=check.period) if check.period else words


def section(history: History, start: date, order: list[str]) -> list[Section]:
    """Build the History section for a period. The list is empty if no gate was checked."""
    calendar = history.job.calendar
    checks = sorted(history.outcomes[start].checks, key=lambda check: not check.failed)
    if not checks:
        return []
    periods = [start]
    while len(periods) < WINDOW and periods[0] > min(history.outcomes):
        periods.insert(0, calendar.before(periods[0]))
    # Failed gates are on page 1.
    blocks: list[Block] = [] if checks[0].failed else [gates_table(checks, order)]
    if len(periods) > 1:
        drawn = list({(c.metric, c.model, c.label): c for c in reversed(checks) if not c.slice}.values())
        drawn = sorted(drawn, key=checks.index)[:_MOST_PLOTS]
        plots = [
            _plot(history, periods, check, color_of(order, check.model), len(drawn) == 1) for check in drawn
        ]
        blocks += plots if len(plots) == 1 else paired(plots)
    words = [_word(history, each) for each in periods if each in history.outcomes]
    heading = say(
        "job.history.heading.first" if len(periods) == 1 else "job.history.heading",
        passed=words.count("passed") + words.count("warned"),
        warned=say("job.history.warned", n=words.count("warned")) if "warned" in words else "",
        unjudged=say("job.history.unjudged", n=words.count("unjudged")) if "unjudged" in words else "",
        periods=len(periods),
        unit=say(f"job.unit.{calendar.every}"),
        period=calendar.name(start),
    )
    return [Section(say("job.history.topic"), heading, blocks)] if blocks else []


def _word(history: History, start: date) -> str:
    """Return a period's status for the heading. It has not passed if no gate was judged on it."""
    outcome, awaits_truth = history.outcomes[start], any(gate.needs_truth for gate in history.job.gate)
    is_judged = any(check.is_judged for check in outcome.checks if not (check.period and awaits_truth))
    return outcome.subject_status if is_judged or outcome.status != "passed" else "unjudged"


def _limits(check: GateResult) -> str:
    limits = {"min": check.min, "max": check.max, "max_drop": check.max_drop, "max_change": check.max_change}
    return say("list").join(
        say(f"job.limit.{name}", limit=limit) for name, limit in limits.items() if limit is not None
    )


def gate_lines(checks: list[GateResult]) -> list[str]:
    """Give each of the first gates a line, with those that failed first."""
    return [
        say(
            "job.gate_line",
            metric=describe(check),
            model=check.model,
            value=formatted(check.value, "n" if check.metric == "n" else "v"),
            limits=_limits(check),
            result=say(f"job.result.{check.result}"),
        )
        for check in sorted(checks, key=lambda check: not check.failed)[:_MOST_ROWS]
    ]


def gates_table(checks: list[GateResult], order: list[str]) -> Table:
    """Build the table of gates, with those that failed first."""
    rows = []
    for check in sorted(checks, key=lambda check: not check.failed)[:_MOST_ROWS]:
        model = formatted(check.model, "name") if len(order) > 1 else ""
        row = [
            Cell(formatted(describe(check), "Text"), model, color_of(order, check.model)),
            Cell(_limits(check)),
            *cells("n" if check.metric == "n" else "v", [check.value, check.baseline]),
            Cell(say(f"job.result.{check.result}")),
        ]
        rows.append(Row(row, "strong" if check.failed else "plain"))
    headings = [
        *columns("gate"),
        Column(say("column.limit"), "words"),
        *columns("gate", "actual", "baseline")[1:],
    ]
    headings.append(Column(say("column.outcome"), "words"))
    return Table(say("job.history.gates"), headings, rows, left_out(len(checks), len(rows), "findings"))


def _plot(history: History, periods: list[date], check: GateResult, color: int, wide: bool) -> Plot:
    series: dict[int, GateResult] = {}
    for at, start in enumerate(periods):
        for each in history.outcomes[start].checks if start in history.outcomes else ():
            is_own = each.model in (check.model, check.baseline_model)
            if is_own and (each.metric, each.label) == (check.metric, check.label) and not each.slice:
                series[at] = each if each.failed or at not in series else series[at]
    last, name = len(periods) - 1, history.job.calendar.name
    lag = history.job.lag if check.period else 0
    ticks = sorted({round(last * step / (4 if wide else 2)) for step in range(5 if wide else 3)})
    x = Scale(-0.5, last + 0.5, ticks, lambda at: name(history.job.calendar.after(periods[int(at)], lag)))
    values = (value for each in series.values() for value in (each.value, each.lower, each.upper))
    y = Scale.around([check.min, check.max, *values], steps=4)
    canvas = Canvas(x, y, "", "", WIDE if wide else 340, 210)
    points: list[Point | None] = [
        (at, series[at].value) if at in series else None for at in range(len(periods))
    ]
    bounds = [
        (series[at].lower, series[at].upper) if at in series else (None, None) for at in range(last + 1)
    ]
    canvas.lines += [Line(points, color), Line(band(bounds), color, style="band")]
    for kind, limit in (("min", check.min), ("max", check.max)):
        if limit is not None:
            canvas.lines.append(
                Line([(x.low, limit), (x.high, limit)], GREY, say(f"job.limit.{kind}", limit=limit), "guide")
            )
    for at, each in series.items():
        canvas.dot((at, each.value), color, each.failed)
    caption = say("job.history.plot", metric=describe(replace(check, period=None)), model=check.model)
    known = [each.value for each in series.values()]
    alt = say("job.history.alt", title=caption, low=min(known), high=max(known), value=check.value)
    return canvas.plot("history", caption, alt, say("job.history.note"))

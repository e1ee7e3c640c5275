"""Where a model does worse than elsewhere, and how far apart its groups are."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from evalframe.decisions import weaknesses
from evalframe.decisions.tables import gap_measures
from evalframe.language import formatted, say
from evalframe.language.columns import Quantity
from evalframe.metrics.tables import metric_table
from evalframe.reporting.blocks import Block, Cell, Column, Paragraph, Row, Section, Table
from evalframe.reporting.scales import Scale, percentage
from evalframe.reporting.sections import over_time
from evalframe.reporting.subject import Subject, cells, columns, left_out, sentences
from evalframe.stats.answers import ALPHA, Estimate
from evalframe.stats.evidence import WeakSlice, evidence_of

_MOST_KEYS = 3
_MOST_ROWS = 12
_MOST_FINDINGS = 6
_MOST_GROUPS = 30


class _Slice(NamedTuple):
    """One value of a slice, with its rate and that rate's interval."""

    value: Any
    cases: float
    rate: float
    lower: float | None
    upper: float | None


def section(subject: Subject) -> Section | None:
    """Show the weak slices and the gaps between groups, if the log has slices."""
    tally, leader = subject.tally, subject.leader.model
    if not (tally.settings.by or tally.settings.explore):
        return None
    weak = sorted(
        subject.leaderboard.logged_evidence.weak_slices(), key=lambda each: subject.order.index(each.model)
    )
    weakest = weak[0] if weak else None
    names = dict(zip(tally.settings.slice_keys, tally.settings.by, strict=True))
    keys = sorted(names, key=lambda key: not (weakest and names[key] in weaknesses.group_of(weakest)))
    heading = say("slices.heading.scores" if leader in tally.unpredicted else "slices.heading.none")
    if weakest:
        heading = say("slices.heading", model=weakest.model, slice=weaknesses.name_of(weakest))
    searched = [*tally.settings.by, *tally.settings.explore]
    unsearched = weaknesses.unsearched(tally)
    text = sentences(
        "" if leader in tally.unpredicted else say("slices.text", names=searched),
        say("slices.unsearched", names=unsearched) if unsearched else "",
        *map(say, tally.design.notes("weighted")),
        say("as_logged") if subject.leaderboard.moved.keys() - tally.unpredicted else "",
        left_out(len(keys), _MOST_KEYS, "slicings"),
    )
    blocks: list[Block] = [Paragraph(text)] if text else []
    blocks += [_findings(subject, weak)] if weak else []
    for key in keys[:_MOST_KEYS]:
        most, values = _MOST_ROWS // min(len(keys), 2), tally.cells[key].drop_nulls().unique().to_list()
        if len(values) > most and over_time.are_dates(values):
            blocks.append(over_time.plot(subject, key, "slices"))
        else:
            blocks.append(_chart(subject, key, names[key], weakest, most))
        blocks += _gaps(subject, key, names[key])
    return Section(say("slices.topic"), heading, blocks)


def _findings(subject: Subject, weak: list[WeakSlice]) -> Table:
    rows = []
    for each in weak[:_MOST_FINDINGS]:
        kind, label = weaknesses.fault_of(subject.tally, each)
        fault = say("slices.errors" if label is None else f"slices.{kind}", label=label)
        row = [
            Cell(say(weaknesses.name_of(each))),
            Cell(fault, formatted(each.model, "name") if len(subject.order) > 1 else ""),
            Cell(sub=say("slices.among", cases=each.cases), quantity=Quantity("n", each.errors)),
            *cells("2", [each.expected]),
        ]
        rows.append(Row(row))
    headings = [*columns("slice"), *columns("fault", "errors", "expected")]
    note = sentences(say("slices.weak.note"), left_out(len(weak), len(rows), "findings"))
    return Table(say("slices.weak"), headings, rows, note)


def _group_name(value: object) -> str:
    return say("slice.null") if value is None else formatted(value, "short")


def _gaps(subject: Subject, key: str, name: str) -> Iterator[Table]:
    tally, model = subject.tally, subject.leader.model
    evidence = evidence_of(tally).only([model])
    if model in tally.unpredicted or not 1 < evidence.tally.cells[key].n_unique() <= _MOST_GROUPS:
        return
    rows, measures = [], gap_measures(tally)
    for each, gap in zip(measures, evidence.gaps(model, key, measures), strict=True):
        if gap.p_adjusted is not None:
            ends = [
                Cell(sub=say(weaknesses.slice_name(name, group)), quantity=Quantity("%", value))
                for group, value in ((gap.lowest, gap.low), (gap.highest, gap.high))
            ]
            span = Cell(quantity=Quantity("%", gap.difference, (gap.lower, gap.upper)))
            row = [Cell(formatted(each.title, "Text")), *ends, span]
            rows.append(Row(row, "strong" if gap.p_adjusted < ALPHA else "plain"))
    if rows:
        headings = [*columns("metric"), *columns("lowest"), *columns("highest", "gap")]
        yield Table(say("slices.gaps", name=name, model=model), headings, rows, say("slices.gaps.note"))


def _chart(subject: Subject, key: str, name: str, weakest: WeakSlice | None, most: int) -> Table:
    tally, model = subject.tally, weakest.model if weakest else subject.leader.model
    code = subject.focus.code if subject.focus.kind == "class" else None
    if weakest and name in weaknesses.group_of(weakest):
        code = weakest.outcome.label if weakest.outcome.kind == "misses" else None
    if model in tally.unpredicted:
        measure, overall = say(subject.leaderboard.measure.title), subject.leaderboard.values[model]
        found = _scored(subject, key)
    else:
        measure = say("slices.accuracy") if code is None else say("slices.recall", label=tally.label(code))
        evidence, classes = evidence_of(tally), None if code is None else [code]
        found = evidence.hit_rates(model, classes, key)
        overall = next((each.value for _, each in evidence.hit_rates(model, classes).values()), 0.0)
    slices = [
        _Slice(value, n, each.value, *each.bounds)
        for value, (n, each) in found.items()
        if each.value is not None
    ]
    # By the top of the interval, so that a tiny unlucky slice does not crowd out a surely weak one.
    shown = sorted(slices, key=lambda each: (each.upper or each.rate, each.rate, str(each.value)))[:most]
    known = [each.value for each in shown if each.value is not None]
    is_ordered = tally.cells[key].dtype.is_numeric() or over_time.are_dates(known)
    scale = Scale.around([overall, *(value for each in shown for value in each[2:])], percentage)
    rows = [
        Row(
            [
                Cell(_group_name(each.value)),
                *cells("n", [each.cases]),
                scale.dots(subject.color(model), each.rate, each[3:], rule=overall),
                *cells("%", [each.rate]),
            ]
        )
        for each in sorted(
            shown, key=lambda each: (each.value is None, each.value if is_ordered else each.rate)
        )
    ]
    headings = [
        Column(formatted(name, "short"), "name"),
        Column(say("column.cases")),
        scale.column(),
        Column(),
    ]
    note = sentences(
        say("chart.lines"), say("slices.overall", value=overall), left_out(len(slices), most, "slices")
    )
    return Table(say("slices.chart", measure=measure, model=model, name=name), headings, rows, note, "slices")


def _scored(subject: Subject, key: str) -> dict[Any, tuple[float, Estimate]]:
    evidence, by = evidence_of(subject.tally).only([subject.leader.model]), subject.leaderboard.measure
    found = evidence.intervals([by], [key])
    groups = metric_table(evidence.tally, ["model", key], []).iter_rows()
    return {value: (n, found[(model, value), by.name]) for model, value, n in groups}

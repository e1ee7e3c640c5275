"""Where a model does worse than elsewhere."""

from typing import Any, NamedTuple

from evalframe.findings.results import Finding
from evalframe.findings.rules import slice_name
from evalframe.inference.answers import Estimate
from evalframe.inference.evidence import Evidence
from evalframe.language import formatted, say
from evalframe.metrics.tables import metric_table
from evalframe.reporting.blocks import Block, Cell, Column, Paragraph, Row, Section, Table
from evalframe.reporting.scales import Scale, percentage
from evalframe.reporting.subject import Subject, cells, columns, left_out, sentences

_MOST_KEYS = 3
_MOST_ROWS = 12
_MOST_FINDINGS = 6


class _Slice(NamedTuple):
    value: Any
    cases: float
    rate: float
    lower: float | None
    upper: float | None


def section(subject: Subject) -> Section | None:
    tally, leader = subject.tally, subject.leader.model
    if not tally.settings.by:
        return None
    weak = sorted(subject.found("weak_slice"), key=lambda finding: finding.model != leader)
    weakest = weak[0] if weak else None
    names = dict(zip(tally.settings.slice_keys, tally.settings.by, strict=True))
    keys = sorted(names, key=lambda key: not (weakest and names[key] in (weakest.group or ())))
    heading = say("slices.heading.scores" if leader in tally.unpredicted else "slices.heading.none")
    if weakest and weakest.group:
        heading = say(
            "slices.heading", model=weakest.model, slice=slice_name(*next(iter(weakest.group.items())))
        )
    text = sentences(
        "" if leader in tally.unpredicted else say("slices.text"),
        say("slices.unweighted") if tally.settings.weight else "",
        say("as_logged") if subject.standings.moved.keys() - tally.unpredicted else "",
        left_out(len(keys), _MOST_KEYS, "slicings"),
    )
    blocks: list[Block] = [Paragraph(text)] if text else []
    blocks += [_findings(subject, weak)] if weak else []
    most = _MOST_ROWS // min(len(keys), 2)
    blocks += [_chart(subject, key, names[key], weakest, most) for key in keys[:_MOST_KEYS]]
    return Section(say("slices.topic"), heading, blocks)


def _findings(subject: Subject, weak: list[Finding]) -> Table:
    rows = []
    for finding in weak[:_MOST_FINDINGS]:
        assert finding.group
        assert finding.model
        facts = finding.evidence
        about = say("all_classes") if finding.label is None else say("slices.class", label=finding.label)
        row = [
            Cell(say(slice_name(*next(iter(finding.group.items())))), about),
            Cell(formatted(finding.model, "name"), color=subject.color(finding.model)),
            Cell(formatted(facts["rate"], "%"), say("part_of", part=facts["right"], whole=facts["cases"])),
            *cells("%", [facts["elsewhere"]]),
            *cells("p", [facts["p_adjusted"]]),
        ]
        rows.append(Row(row))
    headings = [*columns("slice"), *columns("model", "right", "elsewhere", "p_adjusted")]
    return Table(say("slices.weak"), headings, rows, left_out(len(weak), len(rows), "findings"))


def _chart(subject: Subject, key: str, name: str, weakest: Finding | None, most: int) -> Table:
    tally, model = subject.tally, weakest.model if weakest and weakest.model else subject.leader.model
    label = subject.focus.labels[0] if subject.focus.kind == "class" else None
    label = weakest.label if weakest else label
    if model in tally.unpredicted:
        measure, overall = say(subject.standings.measure.title), subject.standings.values[model]
        found = _scored(subject, key)
    else:
        measure = say("slices.accuracy" if label is None else "slices.recall", label=label)
        evidence, classes = Evidence(tally), None if label is None else [tally.classes.to_list().index(label)]
        found = evidence.hit_rates(model, classes, key, weighted=False)
        overall = next(
            (each.value for _, each in evidence.hit_rates(model, classes, weighted=False).values()), 0.0
        )
    slices = [
        _Slice(value, n, each.value, *each.bounds)
        for value, (n, each) in found.items()
        if each.value is not None
    ]
    # By the top of the interval, so that a tiny unlucky slice does not crowd out a surely weak one.
    shown = sorted(slices, key=lambda each: (each.upper or each.rate, each.rate, str(each.value)))[:most]
    scale = Scale.around([overall, *(value for each in shown for value in each[2:])], percentage)
    rows = [
        Row(
            [
                Cell(say("slice.null") if each.value is None else formatted(each.value, "short")),
                *cells("n", [each.cases]),
                scale.dots(subject.color(model), each.rate, each[3:], rule=overall),
                *cells("%", [each.rate]),
            ]
        )
        for each in sorted(shown, key=lambda each: each.rate)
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
    return Table(say("slices.chart", measure=measure, model=model, name=name), headings, rows, note)


def _scored(subject: Subject, key: str) -> dict[Any, tuple[float, Estimate]]:
    evidence, by = Evidence(subject.tally).only([subject.leader.model]), subject.standings.measure
    found = evidence.ranges([by], [key])
    groups = metric_table(evidence.tally, ["model", key], []).iter_rows()
    return {value: (n, found[(model, value), by.name]) for model, value, n in groups}

"""What a report says of a log in which only some rows were labelled."""

from evalframe.decisions.findings import doubts
from evalframe.language import formatted, say
from evalframe.language.columns import Quantity
from evalframe.metrics.measures import measure
from evalframe.reporting.blocks import Cell, Column, Front, Paragraph, Row, Section, Table
from evalframe.reporting.scales import Scale, percentage
from evalframe.reporting.subject import Subject, cells, columns, left_out, sentences, share_ranges
from evalframe.stats.evidence import Subset, evidence_of

_MOST_STRATA, _MOST_ON_PAGE_1, _MOST_MODELS = 16, 6, 3


def section(subject: Subject) -> Section | None:
    """List the strata, with how many rows each label stands for."""
    strata = subject.tally.strata
    if len(strata) < 2 or subject.tally.unlabelled is not None:
        return None
    ratios = [each.rows / each.labelled for each in strata]
    form = "even" if max(ratios) < 1.5 * min(ratios) else "uneven"
    heading = say(f"strata.heading.{form}", least=round(min(ratios)), most=round(max(ratios)))
    return Section(
        say("strata.topic"), heading, [Paragraph(say("strata.text")), _table(subject, _MOST_STRATA)]
    )


def _table(subject: Subject, most: int) -> Table:
    strata = sorted(subject.tally.strata, key=lambda each: (each.labelled > 0, -each.rows))
    rows = [
        Row(
            [
                Cell(formatted(each.name, "Text") if each.name.key == "stratum.all" else say(each.name)),
                *cells("n", [each.rows, each.labelled]),
                Cell(quantity=Quantity("2", each.rows / each.labelled) if each.labelled else None),
            ],
            "plain" if each.labelled else "strong",
        )
        for each in strata[:most]
    ]
    headings = [
        Column(say("column.stratum"), "words"),
        *columns("stratum", "cases", "labelled", "stands_for")[1:],
    ]
    return Table(say("strata.table"), headings, rows, left_out(len(strata), most, "strata"))


def labelled(subject: Subject) -> str:
    """Say how many of the cases were labelled, if not all were."""
    profile = subject.leader.profile
    return say("front.labelled", n=profile.n) if profile.n < profile.rows else ""


def assumption(subject: Subject) -> str:
    """State what the estimates take for granted."""
    return say("front.random_labels") if labelled(subject) else ""


def what_to_label(subject: Subject) -> str:
    """Name the rows whose labels would narrow the ranges most."""
    leader = subject.leader
    if len(subject.tally.strata) < 2 or not labelled(subject):
        return ""
    stratum = leader.evidence.stratum_to_label(leader.model, subject.leaderboard.goal)
    return say("next.label", where=stratum.name) if stratum else ""


def front_page_without_counts(subject: Subject, is_alarmed: bool) -> Front:
    """Page 1 while a stratum has no label, when there are bounds but no counts to quote."""
    judgement = subject.judgement
    points = [
        Paragraph(
            sentences(*map(say, judgement.reasons), say("front.unknown")), say("front.lead.consequence")
        )
    ]
    if warnings := sentences(*dict.fromkeys(say(each.phrase) for each in doubts(subject.tally))):
        points.append(Paragraph(warnings, say("front.lead.warnings"), "alert"))
    steps = [say("next.alarmed")] if is_alarmed else []
    return Front(
        say(judgement.headline),
        subject.found("truth_estimated")[0].message,
        points,
        _bounds(subject),
        _table(subject, _MOST_ON_PAGE_1),
        [],
        Paragraph(sentences(*steps, *map(say, judgement.advice)), say("front.lead.next")),
    )


def _bounds(subject: Subject) -> Table:
    tally, scale = subject.tally, Scale.around([0, 1], percentage)
    names = ("accuracy", "macro_recall") if tally.positive is None else ("precision", "recall")
    shown = [(model, by) for model in subject.order[:_MOST_MODELS] for by in map(measure, names)]
    found, rows = [evidence_of(tally).estimate(Subset(model), by) for model, by in shown], []
    for (model, by), share, span in zip(shown, found, share_ranges(found), strict=True):
        color = subject.color(model)
        name = Cell(formatted(model, "name"), say(by.title), color)
        rows.append(Row([name, scale.dots(color, share.value, share.bounds), span]))
    headings = [Column("", "name"), scale.column(), Column(say("column.range"))]
    note = sentences(say("front.chart.bounds.note"), left_out(len(subject.order), _MOST_MODELS, "models"))
    return Table(say("front.chart.bounds"), headings, rows, note, "front")

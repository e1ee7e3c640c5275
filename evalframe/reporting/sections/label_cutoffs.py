"""A cut-off for each label of a multilabel log."""

import math

from evalframe.language import formatted, say
from evalframe.metrics.measures import measure
from evalframe.reporting.blocks import Cell, Column, Paragraph, Row, Section, Table
from evalframe.reporting.subject import Subject, cells, columns, left_out, sentences
from evalframe.stats.evidence import Goal, evidence_of
from evalframe.tasks.multilabel.task import MultiLabel
from evalframe.tasks.task import only_for

_MOST_TRIED, _MOST_ROWS = 100, 15
_LEAST_GAIN = 0.01


@only_for(MultiLabel)
def section(subject: Subject) -> Section | None:
    """List the labels that another cut-off would serve better, if the log has scores."""
    tally, leader = subject.tally, subject.leader
    if tally.scores is None:
        return None
    own, goal = tally.only([leader.model]), Goal(measure("f1"))
    codes = [each.code for each in leader.profile.classes[:_MOST_TRIED] if each.support]
    cutoffs = {code: evidence_of(own.about(code)).cutoffs(goal)[leader.model] for code in codes}
    gains = {
        code: each.gain(goal)
        for code, each in cutoffs.items()
        if each.short is not None and math.isfinite(each.short)
    }
    better = sorted(
        (code for code, gain in gains.items() if gain >= _LEAST_GAIN), key=lambda code: -gains[code]
    )
    rows = []
    for code in better[:_MOST_ROWS]:
        cutoff = cutoffs[code]
        assert cutoff.logged
        sides, (before, after) = (cutoff.logged, cutoff.tuned), goal.merit_of(cutoff.logged, cutoff.tuned)
        changes = [say("from_to.count", old=sides[0][at], new=sides[1][at]) for at in (0, 1)]
        row = [
            Cell(formatted(tally.label(code), "class")),
            *cells("n", [cutoff.logged.tp + cutoff.logged.fn]),
        ]
        row += [
            Cell(say("cutoff.rule", cut=cutoff.short)),
            *map(Cell, changes),
            Cell(say("from_to", old=before, new=after)),
        ]
        rows.append(Row(row))
    headings = [
        *columns("class", "cases"),
        Column(say("column.cutoff"), "words"),
        *columns("class", "caught", "false_alarms", "f1")[1:],
    ]
    is_held_out = all(each.held_out for each in cutoffs.values())
    text = sentences(
        say("label_cutoffs.text"),
        say("cutoff.held_out" if is_held_out else "cutoff.optimistic"),
        say("cutoff.fixed"),
    )
    table = Table(
        say("label_cutoffs.table", model=leader.model),
        headings,
        rows,
        left_out(len(better), len(rows), "classes"),
    )
    form = "none" if not better else "held_out" if is_held_out else "optimistic"
    heading = say(f"label_cutoffs.heading.{form}", model=leader.model, n=len(better), tried=len(codes))
    return Section(
        say("cutoff.topic"), heading, [Paragraph(text), table] if rows else [Paragraph(say("cutoff.fixed"))]
    )

"""Page 1's chart and table."""

from typing import Literal, NamedTuple

from evalframe.language import formatted, say
from evalframe.metrics.measures import measure
from evalframe.metrics.tables import by_model
from evalframe.reporting.blocks import GREY, Cell, Column, Row, Table
from evalframe.reporting.focus import Catch
from evalframe.reporting.scales import bar
from evalframe.reporting.subject import Entry, Subject, cells, class_words, columns, left_out, sentences

_MOST_MODELS = 5
_MOST_CLASSES = 5


class _Line(NamedTuple):
    name: Cell
    catch: Catch
    accuracy: float
    value: float | None
    style: Literal["plain", "strong", "muted"]


def _guess_cell(subject: Subject) -> Cell:
    label = subject.tally.label(subject.leader.profile.commonest.code)
    return Cell(say("tags.never") if subject.tally.sets else say("front.always", label=label), color=GREY)


def chart(subject: Subject) -> Table:
    focus = subject.focus
    if focus.kind in ("worst", "tags"):
        return _class_chart(subject.leader)
    entries = [subject.as_ranked(model) for model in subject.shown(_MOST_MODELS - 1)]
    if (logged := subject.as_logged(subject.leader.model)) not in entries:
        entries.insert(1, logged)
    catches = [(entry.cell, focus.catch(entry.profile)) for entry in entries]
    # Alone, a model's false alarms have nothing to be compared with but the cases that could raise one.
    alone = len(catches) == 1
    most = catches[0][1].others if alone else max(catch.false_alarms for _, catch in catches)
    rows = [
        Row(
            [
                name,
                Cell(say("part_of", part=catch.caught, whole=catch.cases)),
                bar(name.color or 0, catch.caught, catch.cases),
                Cell(
                    say("part_of", part=catch.false_alarms, whole=most)
                    if alone
                    else formatted(catch.false_alarms, "n")
                ),
                bar(name.color or 0, catch.false_alarms, most, track=alone),
            ]
        )
        for name, catch in catches
    ]
    headings = [Column("", "name"), Column(), Column(say("column.caught"), "strip")]
    headings += [Column(), Column(say("column.false_alarms"), "strip")]
    return Table(say("front.chart", labels=focus.labels), headings, rows)


def _class_chart(leader: Entry) -> Table:
    classes = leader.profile.worst_first
    rows = [
        Row(
            [
                Cell(formatted(leader.tally.label(each.code), "short")),
                Cell(say("part_of", part=each.tp, whole=each.support)),
                bar(leader.color, each.tp, each.support),
                *cells("%", [each.recall if each.support else None]),
            ]
        )
        for each in classes[:_MOST_CLASSES]
    ]
    one, many = class_words(leader.tally)
    headings = [*columns(one, "found"), Column("", "strip"), Column()]
    return Table(
        say(f"front.chart.{many}", model=leader.model),
        headings,
        rows,
        left_out(len(classes), len(rows), many),
    )


def table(subject: Subject) -> Table:
    standings, focus, leader = subject.standings, subject.focus, subject.leader
    by, models = standings.measure, subject.shown(_MOST_MODELS)
    usual = measure("hamming_loss" if subject.tally.sets else "accuracy")
    with_metric = by.name != usual.name

    lines = []
    for model in models:
        entries = [subject.as_ranked(model)]
        decisive = model in (leader.model, subject.most_accurate.model, standings.logged_leader)
        if decisive and subject.as_logged(model) not in entries:
            entries.append(subject.as_logged(model))
        for entry in entries:
            value = standings.scaled(by_model(subject.tally if by.uses_scores else entry.tally, by)[model])
            is_strong = entry == leader and len(models) > 1 and subject.judgement.kind != "not_comparable"
            catch = focus.catch(entry.profile)
            lines.append(
                _Line(
                    entry.cell,
                    catch,
                    entry.profile.hamming_loss if subject.tally.sets else entry.profile.accuracy,
                    value,
                    "strong" if is_strong else "plain",
                )
            )
    guess = standings.scaled(standings.evidence.majority_value(leader.model, by))
    lines.append(
        _Line(
            _guess_cell(subject),
            focus.guess(leader.profile),
            leader.profile.tag_share if subject.tally.sets else leader.profile.majority_accuracy,
            guess,
            "muted",
        )
    )

    rows = []
    for name, catch, accuracy, value, style in lines:
        figures = cells("n", (catch.caught, catch.missed, catch.false_alarms))
        figures += cells("v" if subject.tally.sets else "%", [accuracy], [line.accuracy for line in lines])
        figures += cells("v", [value], [line.value for line in lines]) if with_metric else []
        rows.append(Row([name, *figures], style))
    headings = [*columns("model", "caught", "missed", "false_alarms"), Column(formatted(usual.title, "Text"))]
    if with_metric:
        headings.append(Column(formatted(standings.title, "Text")))
    words = {"labels": focus.labels, "label": subject.tally.label(focus.code)}
    held_out = any(cutoff.held_out for cutoff in standings.moved.values())
    note = sentences(
        say(f"front.table.{focus.kind if focus.kind in ('rare', 'tags') else 'class'}", **words),
        say("cutoff.held_out") if held_out else "",
        left_out(len(subject.order), len(models), "models"),
    )
    return Table(say("front.table.one" if len(models) == 1 else "front.table"), headings, rows, note)

"""Page 1's chart, which makes the point at a glance, and its table, which gives the counts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from evalframe.decisions.focus import Catch, all_but_commonest
from evalframe.language import formatted, say
from evalframe.metrics.measures import measure
from evalframe.metrics.tables import by_model
from evalframe.reporting.blocks import GREY, Cell, Column, Row, Table
from evalframe.reporting.scales import Scale, bar, percentage
from evalframe.reporting.subject import (
    Entry,
    Subject,
    cells,
    columns,
    left_out,
    sentences,
    share_ranges,
)

_MOST_MODELS, _MOST_IN_BRIEF = 5, 10
_MOST_CLASSES = 5
_BARELY, _CLEARLY = 0.05, 0.15
"""Shares that spread over less than the first barely differ; over more than the second, clearly."""


class _Line(NamedTuple):
    """A row of page 1's table: a model or, without an `entry`, a dummy classifier."""

    name: Cell
    entry: Entry | None
    catch: Catch
    usual: float
    value: float | None
    style: Literal["plain", "strong", "muted"]


def _dummy_cell(subject: Subject) -> Cell:
    label = subject.tally.label(subject.leader.profile.commonest.code)
    return Cell(say("front.always", label=label), subject.whose_cases(subject.leader.model), GREY)


def _entries(subject: Subject, most: int) -> list[Entry]:
    """Each model as ranked and, where that bears on the verdict, as logged too."""
    decisive = (subject.leader.model, subject.most_accurate.model, subject.leaderboard.logged_leader)
    entries = []
    for model in subject.shown(most):
        entries.append(subject.as_ranked(model))
        if model in decisive and subject.as_logged(model) not in entries:
            entries.append(subject.as_logged(model))
    return entries


def chart(subject: Subject) -> Table:
    """Choose and draw page 1's chart."""
    if subject.focus.kind in ("worst", "tags") or len(subject.leader.profile.classes) < 2:
        return _class_chart(subject.leader)
    # Bars would hide how rough an estimate from few labels is.
    is_exact = subject.accuracy_misleads and not subject.tally.strata
    return accuracy_chart(subject, "front") if is_exact else _range_chart(subject)


def accuracy_chart(subject: Subject, name: str) -> Table:
    """Draw each model's accuracy beside the share of the rare cases that it catches."""
    own, focus = subject.leader.profile, subject.focus
    if focus.kind != "class" or focus.code == own.commonest.code:
        focus = all_but_commonest(subject.tally, own)
    lines = [
        (each.cell, each.profile.accuracy, focus.catch(each.profile))
        for each in _entries(subject, _MOST_MODELS - 1)
    ]
    lines.append((_dummy_cell(subject), own.majority_accuracy, focus.of_dummy(own)))
    accuracies = [accuracy for _, accuracy, _ in lines]
    rates = [catch.caught / catch.cases if catch.cases else None for *_, catch in lines]
    rows = []
    for (cell, accuracy, catch), rate in zip(lines, rates, strict=True):
        color = cell.color or 0
        found = [*cells("0%", [rate], rates), bar(color, catch.caught, catch.cases)]
        rows.append(Row([cell, *cells("0%", [accuracy]), bar(color, accuracy, 1), *found]))
    headings = [Column("", "name"), Column(), Column(say("column.accuracy"), "strip")]
    headings += [Column(), Column(say("column.share_caught"), "strip")]
    # The guess counts only when there is no other rival.
    rivals = max(len(lines) - 1, 2)
    is_flat = (
        np.ptp(accuracies[:rivals]) < _BARELY and np.ptp([rate or 0 for rate in rates[:rivals]]) > _CLEARLY
    )
    title = say("front.chart.flat" if is_flat else "front.chart.beside", labels=focus.labels)
    return Table(title, headings, rows, name=name)


def _range_chart(subject: Subject) -> Table:
    found = [
        (entry, rate)
        for entry in map(subject.as_ranked, subject.shown(_MOST_MODELS))
        for _, rate in entry.evidence.hit_rates(entry.model, subject.focus.codes(entry.profile)).values()
    ]
    scale = Scale.around((end for _, rate in found for end in rate.bounds), percentage)
    rows = [
        Row([entry.cell, scale.dots(entry.color, rate.value, rate.bounds), span])
        for (entry, rate), span in zip(found, share_ranges([rate for _, rate in found]), strict=True)
    ]
    headings = [Column("", "name"), scale.column(), Column(say("column.range"))]
    title = say("front.chart.range", labels=subject.focus.labels)
    return Table(title, headings, rows, say("chart.lines"), "front")


def _class_chart(leader: Entry) -> Table:
    classes = leader.profile.worst_first
    rows = [
        Row(
            [
                Cell(formatted(leader.tally.label(each.code), "class")),
                Cell(say("part_of", part=each.tp, whole=each.support)),
                bar(leader.color, each.tp, each.support),
                *cells("%", [each.recall if each.support else None]),
            ]
        )
        for each in classes[:_MOST_CLASSES]
    ]
    headings = [*columns("class", "found"), Column("", "strip"), Column()]
    note = left_out(len(classes), len(rows), "classes")
    return Table(say("front.chart.classes", model=leader.model), headings, rows, note, "front")


def _lines(subject: Subject) -> list[_Line]:
    leaderboard, focus, leader = subject.leaderboard, subject.focus, subject.leader
    by, customary = leaderboard.measure, measure(subject.task.customary_metric)
    has_winner = len(subject.order) > 1 and subject.judgement.kind != "not_comparable"
    lines = [
        _Line(
            entry.cell if entry.model in leaderboard.eligible else _unskilled(entry),
            entry,
            focus.catch(entry.profile),
            by_model(entry.tally, customary)[entry.model] or 0.0,
            leaderboard.scaled(by_model(subject.tally if by.uses_scores else entry.tally, by)[entry.model]),
            "strong" if entry == leader and has_winner else "plain",
        )
        for entry in _entries(subject, _MOST_MODELS)
    ]
    usual = leader.evidence.majority_value(leader.model, customary) or 0.0
    value = leaderboard.scaled(leaderboard.evidence.majority_value(leader.model, by))
    name = _dummy_cell(subject)
    if by.uses_scores and by.sign < 0:
        # The dummy's loss is that of its prevalence as a score, which gives the same answers.
        name = Cell(say("front.base_rate"), formatted(name.text, "text"), GREY)
    guess = _Line(name, None, focus.of_dummy(leader.profile), usual, value, "muted")
    return [*lines, guess, *_flagging_all(subject)]


def _unskilled(entry: Entry) -> Cell:
    """Say why a model stands last, whatever its figures."""
    remarks = filter(None, [entry.remark, formatted(say("leaderboard.unskilled"), "text")])
    return replace(entry.cell, sub=say("list").join(remarks))


def _flagging_all(subject: Subject) -> list[_Line]:
    """A row for flagging every case, if that beats the leader, as it can when a miss costs much."""
    focus, profile, better = subject.focus, subject.leader.profile, subject.judgement.better_constant
    if (
        not better
        or focus.kind != "class"
        or not better.constant.code == focus.code != profile.commonest.code
    ):
        return []
    name, catch = (
        Cell(say("front.always", label=focus.labels[0]), color=GREY),
        focus.of_constant(profile, focus.code),
    )
    return [
        _Line(
            name,
            None,
            catch,
            catch.cases / profile.total,
            subject.leaderboard.scaled(better.constant.value),
            "muted",
        )
    ]


def on_shared_cases(subject: Subject) -> str:
    """A note of the values on shared cases, since on its own cases the leader may look the worse."""
    leaderboard = subject.leaderboard
    if not leaderboard.is_on_shared_cases or not (pairwise := subject.judgement.pairwise_tests[0]).test.sides:
        return ""
    value, rival_value = pairwise.test.sides
    words = {
        "model": leaderboard.leader,
        "rival": pairwise.rival,
        "metric": leaderboard.title,
        "n": round(leaderboard.evidence.cases_tested(leaderboard.leader, pairwise.test)),
    }
    return say("front.table.shared", value=value, rival_value=rival_value, **words)


def _weakest_cell(entry: Entry | None) -> Cell:
    if entry is None or (worst := entry.profile.worst_first[0]).tp >= worst.support:
        return Cell()
    words = {"label": entry.tally.label(worst.code), "caught": worst.tp, "cases": worst.support}
    mistake = say("front.table.taken_for", others=entry.taken_for) if entry.taken_for else ""
    return Cell(say("front.table.weakest", **words), mistake)


def table(subject: Subject) -> Table:
    """Tabulate what each leading model, and a dummy classifier, catches and misses."""
    leaderboard, focus, lines = subject.leaderboard, subject.focus, _lines(subject)
    usual = measure(subject.task.customary_metric)

    def figures(title: object, spec: str, values: list[float | None]) -> tuple[Column, list[Cell]]:
        return Column(formatted(title, "Text")), cells(spec, values, values)

    if focus.kind == "worst":
        # Every rival would look better on the one class where the leader is weakest.
        parts = [(Column(say("column.weakest"), "words"), [_weakest_cell(line.entry) for line in lines])]
    else:
        parts = [
            figures(say(f"column.{name}"), "n", [getattr(line.catch, name) for line in lines])
            for name in ("caught", "missed", "false_alarms")
        ]
    scores = [figures(usual.title, "%" if usual.is_proportion else "v", [line.usual for line in lines])]
    leads_with_metric = len(subject.tally.classes) > 2
    if leaderboard.measure.name != usual.name:
        scores.insert(not leads_with_metric, figures(leaderboard.title, "v", [line.value for line in lines]))
    headings, values = zip(*(scores + parts if leads_with_metric else parts + scores), strict=True)
    rows = [Row([line.name, *own], line.style) for line, *own in zip(lines, *values, strict=True)]
    words = {"labels": focus.labels, "label": subject.tally.label(focus.code)}
    note = sentences(
        "" if focus.kind == "worst" else say(f"front.table.{focus.kind}", **words),
        on_shared_cases(subject),
        say("cutoff.held_out") if any(cutoff.held_out for cutoff in leaderboard.moved.values()) else "",
        left_out(len(subject.order), len(subject.shown(_MOST_MODELS)), "models"),
    )
    title = say("front.table.one" if len(subject.order) == 1 else "front.table")
    return Table(title, [*columns("model"), *headings], rows, note)


def brief(subject: Subject, metrics: Sequence[str]) -> Table:
    """Tabulate a few metrics of the leading models, as they were logged."""
    models, measures = subject.shown(_MOST_IN_BRIEF), [measure(name) for name in metrics]
    values = [by_model(subject.tally, each) for each in measures]
    rows = [
        Row(
            [
                Cell(formatted(model, "name"), color=subject.color(model)),
                *cells("v", [own[model] for own in values]),
            ]
        )
        for model in models
    ]
    headings = [*columns("model"), *(Column(formatted(each.title, "Text")) for each in measures)]
    note = sentences(
        say("as_logged") if subject.leaderboard.moved.keys() - subject.tally.unpredicted else "",
        left_out(len(subject.order), len(models), "models"),
    )
    return Table("", headings, rows, note)

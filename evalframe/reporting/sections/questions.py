"""A right-or-wrong log: its page 1, each model in each task, and the questions on which two models differ."""

from evalframe.decisions.tables import leaderboard_table
from evalframe.language import formatted, say
from evalframe.language.columns import Quantity
from evalframe.metrics.measures import measure
from evalframe.metrics.tables import metric_table
from evalframe.reporting.blocks import Cell, Column, Front, Row, Section, Table
from evalframe.reporting.scales import Scale, percentage
from evalframe.reporting.sections import front, front_figures
from evalframe.reporting.subject import Subject, cells, columns, left_out, sentences
from evalframe.tasks.right_or_wrong.task import RightOrWrong
from evalframe.tasks.task import only_for

_MOST_MODELS, _MOST_TASKS = 5, 30


@only_for(RightOrWrong)
def front_page(subject: Subject, is_alarmed: bool) -> Front:
    """Write page 1, which has no classes to catch and no guess to beat."""
    points = {
        "consequence": sentences(front.right_answers(subject), front.abstentions(subject)),
        "confidence": sentences(*map(say, subject.judgement.reasons), front.plausible_range(subject)),
        "assumptions": sentences(say("questions.assumption"), front.full_name(subject)),
    }
    headline = say(subject.judgement.headline)
    return front.composed(subject, is_alarmed, headline, points, _shares(subject), _counts(subject))


def _shares(subject: Subject) -> Table:
    ranked = leaderboard_table(subject.leaderboard).rows_by_key("model", named=True, unique=True)
    found = [(subject.as_ranked(model), ranked[model]) for model in subject.shown(_MOST_MODELS)]
    scale = Scale.around((own[name] for _, own in found for name in ("value", "lower", "upper")), percentage)
    rows = [
        Row(
            [
                entry.cell,
                scale.dots(entry.color, own["value"], (own["lower"], own["upper"])),
                *cells("%", [own["value"]]),
                Cell(quantity=Quantity("%", None, (own["lower"], own["upper"])), is_interval=True),
            ]
        )
        for entry, own in found
    ]
    headings = [Column("", "name"), scale.column(), Column(), Column(say("column.range"))]
    title = say("questions.chart", metric=subject.leaderboard.title)
    return Table(title, headings, rows, say("chart.lines"), "front")


def _counts(subject: Subject) -> Table:
    models, has_winner = subject.shown(_MOST_MODELS), subject.judgement.kind in ("best", "probably_best")
    rows = [
        Row(
            [entry.cell, *cells("n", [own.correct, own.total - own.correct, own.total])],
            "strong" if has_winner and entry == subject.leader else "plain",
        )
        for entry in map(subject.as_ranked, models)
        for own in [entry.profile]
    ]
    note = sentences(
        front_figures.on_shared_cases(subject), left_out(len(subject.order), len(models), "models")
    )
    return Table(say("questions.counts"), columns("model", "right", "wrong", "answers"), rows, note)


@only_for(RightOrWrong)
def fixed_and_broken(subject: Subject) -> Section | None:
    """Count the questions that only the leader gets right, and those that only a rival does."""
    evidence, leader = subject.leaderboard.evidence, subject.leader.model
    found = [
        (rival, shared, *own)
        for rival in subject.order[1 : 1 + _MOST_MODELS]
        if (shared := evidence.shared_rows((leader, rival)))
        and (own := evidence.fixed_and_broken((leader, rival)))
    ]
    if not found:
        return None
    rows = [Row([subject.as_ranked(rival).cell, *cells("n", counts)]) for rival, *counts in found]
    (rival, _, fixed, broken), title = found[0], say("questions.differences", model=leader)
    table = Table(
        title, columns("against", "shared", "fixed", "broken"), rows, say("questions.differences.note")
    )
    heading = say("questions.heading", model=leader, rival=rival, fixed=fixed, broken=broken)
    return Section(say("questions.topic"), heading, [table])


@only_for(RightOrWrong)
def tasks(subject: Subject) -> Section | None:
    """Tabulate each leading model's share of right answers in each value of the first slice."""
    tally, models = subject.tally, subject.shown(_MOST_MODELS)
    if len(models) < 2 or not tally.settings.by:
        return None
    key, name = tally.settings.slice_keys[0], tally.settings.by[0]
    table = metric_table(tally.only(models), ["model", key], [measure("accuracy")])
    shares = {(model, value): share for model, value, _, share in table.iter_rows()}
    sizes = table.group_by(key).max().sort("n", key, descending=[True, False], nulls_last=True)[key]
    if len(sizes) < 2:
        return None
    rows, won = [], 0
    for value in sizes:
        own = [shares.get((model, value)) for model in models]
        best = max(each or 0 for each in own)
        won += own[0] == best
        figures = [
            Cell(quantity=None if each is None else Quantity("%", each), strong=each == best) for each in own
        ]
        rows.append(Row([Cell(say("slice.null") if value is None else formatted(value, "short")), *figures]))
    headings = [Column(formatted(name, "short"), "name")]
    headings += [Column(formatted(model, "name"), color=subject.color(model)) for model in models]
    note = sentences(
        say("questions.tasks.note"),
        left_out(len(rows), _MOST_TASKS, "slices"),
        left_out(len(subject.order), len(models), "models"),
    )
    heading = say("questions.tasks.heading", model=models[0], won=won, all=len(rows), name=name)
    shown = Table(say("questions.tasks", name=name), headings, rows[:_MOST_TASKS], note, "tasks")
    return Section(say("questions.tasks.topic"), heading, [shown])

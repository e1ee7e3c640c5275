"""Why accuracy misleads, from this log's own numbers."""

from evalframe.decisions.findings import winners_by_metric
from evalframe.language import formatted, say
from evalframe.metrics.measures import Measure
from evalframe.reporting.blocks import GREY, Block, Cell, Column, Paragraph, Row, Section, Table
from evalframe.reporting.scales import bar
from evalframe.reporting.sections.front_figures import accuracy_chart
from evalframe.reporting.subject import Subject, cells, columns

_MOST_CLASSES = 7


def section(subject: Subject) -> Section | None:
    """Explain why accuracy misleads, if the log is imbalanced or accuracy picks another model."""
    entry = subject.most_accurate
    profile = entry.profile
    if not subject.accuracy_misleads or len(profile.classes) < 2:
        return None
    words = {
        **entry.words,
        "who": say("accuracy.who.many" if len(subject.order) > 1 else "the_model.start"),
        "label": subject.tally.label(profile.commonest.code),
        "labels": [subject.tally.label(each.code) for each in profile.never_found],
        "share": profile.majority_accuracy,
        "rarest": subject.tally.label(profile.rarest.code),
        "points": 100 * profile.rarest.support / profile.total,
        "leader": subject.leader.model,
        "metric": subject.leaderboard.title,
    }
    if profile.never_found:
        form = "never"
    elif profile.no_better_than_majority:
        form = "no_better"
    else:
        form = "imbalanced" if profile.is_imbalanced else "misranks"
    blocks: list[Block] = []
    if profile.is_imbalanced:
        blocks += [Paragraph(say("accuracy.text", **words)), _points(subject)]
        blocks += [accuracy_chart(subject, "accuracy")] if subject.focus.kind == "worst" else []
    if len(subject.order) > 1:
        blocks += [Paragraph(each.message) for each in subject.found("accuracy_misranks")] + [
            winners_table(subject)
        ]
    return Section(say("accuracy.topic"), say(f"accuracy.heading.{form}", **words), blocks)


def _points(subject: Subject) -> Table:
    """How many points of accuracy each class brings."""
    entry = subject.most_accurate
    classes, total = entry.profile.classes, entry.profile.total
    parts = [(formatted(subject.tally.label(each.code), "class"), each.support, each.tp) for each in classes]
    if len(parts) > _MOST_CLASSES:
        middle = parts[_MOST_CLASSES - 3 : -2]
        pooled = (
            say("other_classes", n=len(middle)),
            sum(each[1] for each in middle),
            sum(each[2] for each in middle),
        )
        parts = [*parts[: _MOST_CLASSES - 3], pooled, *parts[-2:]]

    def row(name: str, support: float, found: float) -> list[Cell]:
        share = [*cells("%", [support / total]), bar(GREY, support, total, track=False)]
        return [
            Cell(name),
            *cells("n", [support]),
            *share,
            *cells("n", [found]),
            *cells("%", [found / total], [found / total, 1]),
        ]

    whole = row(say("all_classes"), total, entry.profile.correct)
    rows = [*(Row(row(*part)) for part in parts), Row([*whole[:3], Cell(), *whole[4:]], "total")]
    headings = [
        *columns("class", "cases", "share"),
        Column("", "strip"),
        *columns("class", "found", "points")[1:],
    ]
    return Table(say("accuracy.points", **entry.words), headings, rows, name="accuracy_points")


def rewards(measure: Measure) -> str:
    """Say what behaviour a measure rewards."""
    return say(measure.words("meaning")) + (say(f"rewards.{measure.average}") if measure.average else "")


def winners_table(subject: Subject) -> Table:
    """List the model that each commonly quoted metric prefers."""
    rows = []
    for each, best in winners_by_metric(subject.leaderboard).items():
        tie = say("accuracy.tie", n=len(best) - 1) if len(best) > 1 else ""
        winner = Cell(formatted(best[0], "name"), tie, subject.color(best[0]))
        rows.append(Row([Cell(formatted(each.title, "Text")), winner, Cell(rewards(each))]))
    headings = [*columns("metric"), *columns("prefers"), Column(say("column.rewards"), "words")]
    form = "disagree" if subject.found("metrics_disagree") else "agree"
    note = say("as_logged") if subject.leaderboard.moved.keys() - subject.tally.unpredicted else ""
    return Table(say(f"accuracy.winners.{form}"), headings, rows, note)

"""Why Hamming loss misleads in a multilabel log, from its own numbers."""

from evalframe.language import formatted, say
from evalframe.metrics.measures import measure
from evalframe.metrics.tables import by_model
from evalframe.reporting.blocks import GREY, Block, Cell, Column, Paragraph, Row, Section, Table
from evalframe.reporting.scales import bar
from evalframe.reporting.sections.accuracy import winners_table
from evalframe.reporting.subject import Subject, cells, columns, left_out

_MOST_MODELS = 6


def lesson(subject: Subject) -> str:
    """For page 1."""
    profile = subject.leader.profile
    return say(
        "tags.lesson.beaten" if profile.hamming_loss >= profile.tag_share else "tags.lesson",
        model=profile.model,
        guess=profile.tag_share,
        value=profile.hamming_loss,
        right=1 - profile.tag_share,
    )


def section(subject: Subject) -> Section | None:
    if not subject.tally.sets:
        return None
    profile = subject.leader.profile
    catch = subject.focus.catch(profile)
    words = {"model": profile.model, "share": profile.tag_share, "right": 1 - profile.tag_share}
    words |= {
        "labels": len(profile.by_code),
        "total": profile.total,
        "tags": catch.cases,
        "decisions": catch.cases + catch.others,
    }
    blocks: list[Block] = [
        Paragraph(say("tags.text", **words)),
        _beside_no_tags(subject),
        *subject.notes("tags_left_out"),
    ]
    blocks += [winners_table(subject)] if len(subject.order) > 1 else []
    form = "beaten" if profile.hamming_loss >= profile.tag_share else "flattered"
    return Section(say("tags.topic"), say(f"tags.heading.{form}", **words), blocks)


def _beside_no_tags(subject: Subject) -> Table:
    models, macro_f1, own = subject.shown(_MOST_MODELS), measure("macro_f1"), subject.leader.profile
    lines = [
        (
            entry.cell,
            entry.profile.hamming_loss,
            subject.focus.catch(entry.profile),
            by_model(subject.tally, macro_f1)[entry.model],
        )
        for entry in map(subject.as_logged, models)
    ]
    lines.append((Cell(say("tags.never"), color=GREY), own.tag_share, subject.focus.guess(own), 0.0))
    rows = []
    for name, loss, catch, f1 in lines:
        color = name.color or 0
        right = [*cells("%", [1 - loss]), bar(color, 1 - loss, 1)]
        found = [*cells("%", [catch.caught / (catch.cases or 1)]), bar(color, catch.caught, catch.cases)]
        rows.append(
            Row([name, *cells("v", [loss], [line[1] for line in lines]), *right, *found, *cells("v", [f1])])
        )
    headings = [*columns("model"), Column(formatted(measure("hamming_loss").title, "Text"))]
    headings += [
        Column(),
        Column(say("column.decisions_right"), "strip"),
        Column(),
        Column(say("column.tags_found"), "strip"),
    ]
    headings.append(Column(formatted(macro_f1.title, "Text")))
    return Table(say("tags.beside"), headings, rows, left_out(len(subject.order), len(models), "models"))

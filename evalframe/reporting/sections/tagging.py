"""Why Hamming loss misleads in a multilabel log, from its own numbers."""

from evalframe.language import say
from evalframe.reporting.blocks import GREY, Block, Cell, Column, Paragraph, Row, Section, Table
from evalframe.reporting.scales import bar
from evalframe.reporting.sections.accuracy import winners_table
from evalframe.reporting.subject import Subject, cells, left_out
from evalframe.tasks.multilabel.task import MultiLabel
from evalframe.tasks.task import only_for

_MOST_MODELS = 6


@only_for(MultiLabel)
def lesson(subject: Subject) -> str:
    """Explain on page 1 why Hamming loss misleads."""
    profile = subject.leader.profile
    return say(
        "tags.lesson.beaten" if profile.hamming_loss >= profile.tag_share else "tags.lesson",
        model=profile.model,
        guess=profile.tag_share,
        value=profile.hamming_loss,
        right=1 - profile.tag_share,
    )


@only_for(MultiLabel)
def section(subject: Subject) -> Section:
    """Set each model beside one that never gives a label."""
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
    models, own = subject.shown(_MOST_MODELS), subject.leader.profile
    lines = [
        (each.cell, each.profile.hamming_loss, subject.focus.catch(each.profile))
        for each in map(subject.as_logged, models)
    ]
    lines.append((Cell(say("front.always"), color=GREY), own.tag_share, subject.focus.of_dummy(own)))
    rows = []
    for name, loss, catch in lines:
        color = name.color or 0
        right = [*cells("%", [1 - loss]), bar(color, 1 - loss, 1)]
        found = [*cells("%", [catch.caught / (catch.cases or 1)]), bar(color, catch.caught, catch.cases)]
        rows.append(Row([name, *right, *found]))
    headings = [Column("", "name"), Column(), Column(say("column.decisions_right"), "strip")]
    headings += [Column(), Column(say("column.tags_found"), "strip")]
    return Table(
        say("tags.beside"), headings, rows, left_out(len(subject.order), len(models), "models"), "tags"
    )

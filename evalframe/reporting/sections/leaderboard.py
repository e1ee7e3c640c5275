"""The models in order of rank, those that may be the best, and the full name behind each short one."""

from evalframe.decisions.tables import leaderboard_table
from evalframe.decisions.verdict import some_of
from evalframe.language.formatting import formatted, say
from evalframe.language.locale import current
from evalframe.language.shortening import shorten
from evalframe.reporting.blocks import Block, Cell, Column, Paragraph, Row, Section, Table
from evalframe.reporting.scales import Scale
from evalframe.reporting.subject import Subject, cells, columns, left_out, sentences

_FEWEST_MODELS, _MOST_RANKED, _MOST_NAMED = 5, 20, 200
_LONGEST_NAME = 200


def section(subject: Subject) -> Section | None:
    """Rank the models if there are many, and spell out any name that the report shortens."""
    models = subject.shown(_MOST_RANKED)
    if len(subject.order) < _FEWEST_MODELS:
        key = _key(subject, models)
        return Section(say("leaderboard.topic.names"), say("leaderboard.heading.names"), key) if key else None
    contenders = subject.judgement.contenders
    more = [model for model in contenders if model not in models]
    blocks: list[Block] = [_ranking(subject, models)]
    if more:
        listed = [formatted(model, "name") for model in more[:_MOST_NAMED]]
        blocks.append(
            Paragraph(
                sentences(say("leaderboard.more", models=listed), left_out(len(more), _MOST_NAMED, "models")),
                style="note",
            )
        )
    form = "open" if len(contenders) > 1 else "clear"
    form = "unjudged" if subject.judgement.kind in ("too_few", "no_skill", "not_comparable") else form
    heading = say(
        f"leaderboard.heading.{form}",
        model=subject.leader.model,
        contenders=some_of(contenders, subject.order),
        all=len(subject.order),
    )
    return Section(say("leaderboard.topic"), heading, blocks + _key(subject, models))


def _ranking(subject: Subject, models: list[str]) -> Table:
    leaderboard, by = subject.leaderboard, subject.leaderboard.measure
    ranked = {row["model"]: row for row in leaderboard_table(leaderboard).iter_rows(named=True)}
    scale = Scale.around(ranked[model][name] for model in models for name in ("value", "lower", "upper"))
    rows, among = [], [ranked[model]["value"] for model in models]
    for entry in map(subject.as_ranked, models):
        own = ranked[entry.model]
        standing = (
            "contender"
            if own["contender"]
            else "beaten"
            if entry.model in leaderboard.eligible
            else "unskilled"
        )
        row = [
            Cell(str(own["rank"])),
            entry.cell,
            scale.dots(entry.color, own["value"], (own["lower"], own["upper"])),
            *cells("v", [own["value"]], among),
            Cell(say(f"leaderboard.{standing}")),
        ]
        rows.append(Row(row, "strong" if own["rank"] == 1 else "plain" if own["contender"] else "muted"))
    headings = [
        Column(),
        *columns("model"),
        scale.column(),
        Column(formatted(by.title, "Text")),
        Column(say("column.contender"), "words"),
    ]
    first = ranked[leaderboard.leader]
    picked = (
        say("leaderboard.picked", low=first["lower"], high=first["upper"])
        if first["lower"] is not None
        else ""
    )
    note = sentences(
        say("chart.lines"),
        picked if len(leaderboard.rivals) > 1 else "",
        left_out(len(subject.order), len(models), "models"),
    )
    return Table(say("leaderboard.table", metric=by.title), headings, rows, note, "field")


def _key(subject: Subject, models: list[str]) -> list[Block]:
    """The full name of each model that goes by another."""
    rows = [
        Row([Cell(formatted(model, "name"), color=subject.color(model)), Cell(shorten(model, _LONGEST_NAME))])
        for model in models
        if current().models.get(model, model) != model
    ]
    headings = [*columns("model"), Column(say("column.full_name"), "words")]
    return [Table(say("leaderboard.key"), headings, rows)] if rows else []

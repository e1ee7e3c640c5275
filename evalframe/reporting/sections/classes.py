"""Each class, worst first; the commonest confusions; and the matrices."""

import polars as pl

from evalframe.decisions.profile import confusions
from evalframe.language import formatted, say
from evalframe.language.columns import Quantity
from evalframe.language.locale import shown
from evalframe.language.shortening import shorten, width_of
from evalframe.metrics.measures import measure
from evalframe.metrics.tables import cell_table, class_metric_table
from evalframe.reporting.blocks import Block, Cell, Column, Matrix, Row, Section, Shaded, Table, paired
from evalframe.reporting.scales import SHARES, bar
from evalframe.reporting.sections.front import weakest_class
from evalframe.reporting.subject import (
    Entry,
    Subject,
    cells,
    columns,
    left_out,
    name_of,
    sentences,
)
from evalframe.tasks.multilabel.task import MultiLabel
from evalframe.tasks.single_label.task import SingleLabel
from evalframe.tasks.tally import NO_ANSWER
from evalframe.tasks.task import only_for

_MOST_CLASSES = 10
_MOST_CONFUSIONS = 5
_MATRIX_CLASSES = 10
_SMALL_MATRIX = 4


@only_for(MultiLabel)
def of_labels(subject: Subject) -> Section:
    """Show each label's recall and precision."""
    leader = subject.leader
    heading = weakest_class(leader, "classes.heading") or say("classes.heading.all_found", model=leader.model)
    notes = subject.notes("few_examples", "labels_look_alike")
    return Section(say("classes.topic.labels"), heading, [_classes(leader, 2 * _MOST_CLASSES), *notes])


@only_for(SingleLabel)
def section(subject: Subject) -> Section:
    """Show each class's recall and precision, the commonest confusions, and the confusion matrices."""
    leader = subject.leader
    entries = [leader] if subject.most_accurate == leader else [leader, subject.most_accurate]
    small = len(subject.tally.classes) <= _SMALL_MATRIX
    blocks: list[Block] = [_classes(entry) for entry in entries[: 1 + small]]
    blocks += subject.notes("few_examples", "labels_look_alike")
    if len(leader.profile.by_code) > 2 and not confusions(leader.tally, leader.model).is_empty():
        blocks.append(_confusions(leader))
    if small:
        entries += [entry for entry in map(subject.as_ranked, subject.order[:4]) if entry not in entries]
        entries = sorted(
            entries[: 4 if len(entries) > 3 else 2], key=lambda entry: subject.order.index(entry.model)
        )
        blocks += paired([_matrix(entry) for entry in entries])
    else:
        blocks.append(_matrix(leader))
    form = "classes.heading.two" if len(leader.profile.by_code) == 2 else "classes.heading"
    heading = weakest_class(leader, form) or say("classes.heading.perfect", model=leader.model)
    return Section(say("classes.topic"), heading, blocks)


def _classes(entry: Entry, most: int = _MOST_CLASSES) -> Table:
    tally, profile = entry.tally.only([entry.model]), entry.profile
    recall, precision, f1 = map(measure, ("recall", "precision", "f1"))
    found = entry.evidence.only([entry.model]).intervals([recall, precision], per_class=True)
    f1_of = dict(class_metric_table(tally, ["model"], [f1]).select("label", "f1").iter_rows())
    true_codes = {each.code for each in profile.classes}
    classes = [
        *profile.worst_first,
        *(each for each in profile.by_code.values() if each.code not in true_codes),
    ]
    rows = []
    for each in classes[:most]:
        intervals = [found[(entry.model, each.code), rate.name] for rate in (recall, precision)]
        rates = [
            Cell(quantity=Quantity("%", rate.value, rate.bounds))
            if rate.value is not None
            else Cell(say("undefined"), say(f"classes.{reason}"))
            for rate, reason in zip(intervals, ("never_true", "never_predicted"), strict=True)
        ]
        name = Cell(formatted(tally.label(each.code), "class"))
        strip = SHARES.dots(entry.color, intervals[0].value, intervals[0].bounds)
        rows.append(Row([name, *cells("n", [each.support]), strip, *rates, *cells("v", [f1_of[each.code]])]))
    headings = [
        *columns("class", "cases"),
        SHARES.column(),
        *columns("class", "recall", "precision", "f1")[1:],
    ]
    note = sentences(say("classes.note"), left_out(len(classes), len(rows), "classes"))
    return Table(say("classes.table", **entry.words), headings, rows, note, "classes")


def _confusions(entry: Entry) -> Table:
    errors = confusions(entry.tally, entry.model)
    most, rows = errors["mass"][0], []
    for truth, prediction, mass in errors.head(_MOST_CONFUSIONS).iter_rows():
        names = (Cell(formatted(name_of(entry.tally, code), "class")) for code in (truth, prediction))
        share = cells("%", [mass / entry.profile.of(truth).support])
        rows.append(Row([*names, *cells("n", [mass]), bar(entry.color, mass, most, track=False), *share]))
    headings = [
        *columns("truth"),
        *columns("taken_for", "cases"),
        Column("", "strip"),
        Column(say("column.of_class")),
    ]
    note = left_out(errors.height, len(rows), "confusions")
    return Table(say("classes.confusions", **entry.words), headings, rows, note, "confusions")


def _matrix(entry: Entry) -> Matrix:
    tally, profile = entry.tally, entry.profile
    codes = sorted(profile.by_code)
    if cut := len(codes) > _MATRIX_CLASSES:
        confused = (
            confusions(tally, entry.model).head(100).select("truth", "prediction").to_numpy().ravel().tolist()
        )
        confused = [code for code in confused if code != NO_ANSWER]
        codes = list(dict.fromkeys(confused + codes))[: _MATRIX_CLASSES - 1]
    table = cell_table(tally, ["model"]).filter(pl.col("model") == entry.model, pl.col("truth").is_in(codes))
    other = pl.when(pl.col("prediction").is_in([*codes, NO_ANSWER])).then("prediction")
    grouped = table.group_by("truth", other).agg(pl.col(tally.mass).sum())
    masses = {(truth, prediction): mass for truth, prediction, mass in grouped.iter_rows()}

    names = [shorten(shown(tally.label(code)), 24 if len(codes) > _SMALL_MATRIX else 16) for code in codes]
    across = names
    # Long names head the rows and the columns carry their numbers.
    if max(map(width_of, names)) > (36 if len(codes) > _SMALL_MATRIX else 26) // len(codes) + 1:
        across = [say("matrix.number", n=at) for at in range(1, len(codes) + 1)]
        names = [
            say("matrix.numbered", name=name, number=number)
            for name, number in zip(names, across, strict=True)
        ]
    answers: list[int | None] = [*codes]
    if cut:
        answers, across = [*answers, None], [*across, say("matrix.other")]
    if any(each.abstained for each in profile.classes):
        answers, across = [*answers, NO_ANSWER], [*across, say("matrix.no_answer")]
    rows = []
    for code, name in zip(codes, names, strict=True):
        support = profile.of(code).support or 1
        row = [(masses.get((code, column), 0), column == code) for column in answers]
        rows.append(
            (name, [Shaded(formatted(mass, "compact"), mass / support, right) for mass, right in row])
        )
    return Matrix(
        say("matrix.title", **entry.words),
        entry.color,
        across,
        rows,
        say("matrix.across"),
        say("matrix.down"),
        sentences(
            say("matrix.note"), say("matrix.cut", shown=len(codes), all=len(profile.by_code)) if cut else ""
        ),
    )

"""Each fold's results, their mean, and the pooled value."""

import polars as pl

from evalframe.language import formatted, say
from evalframe.metrics.measures import Measure, or_defaults
from evalframe.metrics.tables import by_model, fold_keys, metric_table
from evalframe.reporting.blocks import Cell, Column, Row, Section, Table
from evalframe.reporting.scales import Scale
from evalframe.reporting.subject import Subject, cells, columns, left_out, sentences

_MOST_FOLDS = 10
_MOST_COLUMNS = 4
_MOST_MODELS = 6
_ALONE = ("accuracy", "balanced_accuracy", "macro_f1", "mcc")


def section(subject: Subject) -> Section | None:
    """Show the ranking metric in each fold, if the log has folds."""
    by, leader = subject.leaderboard.measure, subject.leader.model
    keys = fold_keys(subject.tally)
    if not keys:
        return None
    models = subject.shown(_MOST_MODELS)
    measures = (
        [by]
        if len(models) > 1
        else list(dict.fromkeys([by, *or_defaults(subject.tally, _ALONE)]))[:_MOST_COLUMNS]
    )
    table = metric_table(subject.leaderboard.tally.only(models), ["model", *keys], measures)
    values = table.filter(model=leader)[by.name].drop_nulls()
    if len(values) < 2:
        return None
    words = {
        "metric": by.title,
        "model": leader,
        "remark": subject.leaderboard.remarks(leader)[0],
        "low": values.min(),
        "high": values.max(),
        "folds": len(values),
    }
    heading = say("folds.heading.flat" if values.round(12).n_unique() == 1 else "folds.heading", **words)
    series = [(model, each) for model in subject.shown(_MOST_COLUMNS) for each in measures]
    blocks = [_dots(subject, table, models), _each_fold(subject, table, keys, series)]
    return Section(say("folds.topic"), heading, [*blocks, *subject.notes("fold_missing_class", most=2)])


def _dots(subject: Subject, table: pl.DataFrame, models: list[str]) -> Table:
    by = subject.leaderboard.measure
    scale, rows = Scale.around(table[by.name]), []
    for entry in map(subject.as_ranked, models):
        values = table.filter(model=entry.model).select(by.name)
        mean = values.mean().item()
        figures = cells("v", [mean, subject.leaderboard.values[entry.model]])
        rows.append(Row([entry.cell, scale.dots(entry.color, mean, others=values.to_series()), *figures]))
    headings = [*columns("model"), scale.column(), *columns("model", "fold_mean", "pooled")[1:]]
    note = sentences(say("folds.dots.note"), left_out(len(subject.order), len(models), "models"))
    return Table(say("folds.dots", metric=by.title), headings, rows, note, "folds")


def _each_fold(
    subject: Subject, table: pl.DataFrame, keys: list[str], series: list[tuple[str, Measure]]
) -> Table:
    alone = len(subject.order) == 1
    folds = table.select(keys).unique().sort(keys, nulls_last=True)
    values = [
        folds.join(table.filter(model=model), on=keys, how="left", nulls_equal=True, maintain_order="left")[
            each.name
        ]
        for model, each in series
    ]
    rows = [
        Row(
            [
                Cell(
                    say("folds.name.repeat" if len(fold) > 1 else "folds.name", fold=fold[-1], repeat=fold[0])
                ),
                *cells("v", row),
            ]
        )
        for fold, *row in zip(folds.head(_MOST_FOLDS).iter_rows(), *values, strict=False)
    ]
    totals: dict[str, list[object]] = {
        "fold_mean": [column.mean() for column in values],
        "std": [column.std() for column in values],
        "pooled": [by_model(subject.leaderboard.tally, each)[model] for model, each in series],
    }
    rows += [Row([Cell(say(f"column.{name}")), *cells("v", row)], "total") for name, row in totals.items()]
    remarks = {model: subject.leaderboard.remarks(model)[0] for model, _ in series}
    headings = [
        Column(formatted(each.title, "Text"))
        if alone
        else Column(formatted(model, "name") + formatted(remarks[model], ""), color=subject.color(model))
        for model, each in series
    ]
    moved = say("folds.moved") if subject.leaderboard.moved else ""
    note = sentences(say("folds.table.note"), moved, left_out(folds.height, _MOST_FOLDS, "folds"))
    caption = say("folds.table.alone" if alone else "folds.table", metric=series[0][1].title)
    return Table(caption, [*columns("fold"), *headings], rows, note)

"""The public tables of metrics and counts."""

from collections.abc import Sequence

import polars as pl

from evalframe.counts.raw import MASSES
from evalframe.errors import InputError, UsageError, argument, listing, nearest
from evalframe.metrics.measures import Measure, Wanted, for_classes, for_groups
from evalframe.metrics.outcomes import NAN_AS_NULL, class_table, label_metrics, ready
from evalframe.metrics.presenting import presented
from evalframe.metrics.unlabelled import possible_values
from evalframe.tasks.tally import NO_ANSWER, By, Tally
from evalframe.utils.cache import memoized

MAX_MATRIX_CLASSES = 20_000
_CLASS_COUNTS = ("support", "tp", "fp", "fn", "tn")


def metric_table(tally: Tally, keys: Sequence[str], measures: Sequence[Measure]) -> pl.DataFrame:
    """A sorted row for each group: its internal keys, `n`, and the measures."""
    table = label_metrics(tally, keys, [each for each in measures if not each.uses_scores])
    if scored := [each for each in measures if each.uses_scores]:
        from evalframe.metrics.scores import score_metrics

        table = table.hstack(score_metrics(tally, keys, scored))[
            [*keys, "n", *(each.name for each in measures)]
        ]
    for each in measures if tally.unlabelled is not None else ():
        possible = possible_values(tally, keys, each)
        is_known = [group not in possible or possible[group].is_known for group in table.select(keys).rows()]
        table = table.with_columns(pl.when(pl.Series(is_known, dtype=pl.Boolean)).then(each.name))
    return table


def group_sizes(tally: Tally, keys: Sequence[str]) -> pl.DataFrame:
    """A sorted row for each group, even one without a label: its internal keys, and its rows as `n`."""
    if not tally.unweighted:
        return metric_table(tally, keys, [])
    return tally.unweighted.cells.group_by(keys).agg(pl.col("n").sum()).sort(keys, nulls_last=True)


@memoized
def by_model(tally: Tally, measure: Measure) -> dict[str, float | None]:
    """Each model's value of a measure on the whole log."""
    return dict(metric_table(tally, ["model"], [measure]).drop("n").iter_rows())


def class_metric_table(tally: Tally, keys: Sequence[str], measures: Sequence[Measure]) -> pl.DataFrame:
    """A sorted row for each class of each group: its internal keys, its counts and the measures."""
    classes = class_table(tally, keys)
    table = pl.DataFrame([classes[name] for name in (*keys, "label", *_CLASS_COUNTS)])
    if labelled := [each.of_each_class for each in measures if not each.uses_scores]:
        table = table.hstack(
            tally.collect(ready(classes.lazy(), None).select_seq(labelled).select_seq(NAN_AS_NULL))
        )
    if scored := [each for each in measures if each.uses_scores]:
        from evalframe.metrics.scores import class_score_metrics

        table = table.hstack(class_score_metrics(tally, keys, scored, classes))
        table = table[[*keys, "label", *_CLASS_COUNTS, *(each.name for each in measures)]]
    return table


def _without(names: Wanted, always_there: Sequence[str]) -> Wanted:
    given = [names] if isinstance(names, str) else names
    return None if given is None else [name for name in given if name not in always_there]


def summary(tally: Tally, by: By, metrics: Wanted) -> pl.DataFrame:
    """Build the table of `Evaluation.summary`."""
    keys = tally.keys(by)
    table = metric_table(tally, list(keys), for_groups(tally, _without(metrics, ["n", "labelled"])))
    if tally.unweighted:
        table = group_sizes(tally, list(keys)).join(
            table.rename({"n": "labelled"}), list(keys), "left", nulls_equal=True, maintain_order="left"
        )
        table = table.with_columns(pl.col("labelled").fill_null(0))
    return presented(tally, keys, table)


def to_dict(tally: Tally, model: str | None, metrics: Wanted) -> dict[str, float]:
    """Build the mapping of `Evaluation.to_dict`."""
    model, measures = the_model(tally, model), for_groups(tally, metrics or None)
    row = metric_table(tally, ["model"], measures).filter(model=model).drop("model", "n").row(0, named=True)
    return {name: value for name, value in row.items() if value is not None}


def per_class(tally: Tally, by: By, metrics: Wanted) -> pl.DataFrame:
    """Build the table of `Evaluation.per_class`."""
    keys, measures = tally.keys(by), for_classes(tally, _without(metrics, _CLASS_COUNTS))
    return presented(tally, keys, class_metric_table(tally, list(keys), measures), ["label"])


@memoized
def cell_table(tally: Tally, keys: Sequence[str]) -> pl.DataFrame:
    """The confusion cells of each group, sorted, with their masses."""
    masses, cell = pl.selectors.by_name(MASSES, require_all=False), [*keys, "truth", "prediction"]
    return tally.cells.drop_nulls("prediction").group_by(cell).agg(masses.sum()).sort(cell, nulls_last=True)


def confusion(tally: Tally, by: By) -> pl.DataFrame:
    """Build the table of `Evaluation.confusion`."""
    tally.task.require("confusion table")
    keys = tally.keys(by)
    table = cell_table(tally, list(keys))
    if tally.design.is_weighted:
        table = table.with_columns(pl.col("weight") / pl.col("n")).drop("weight_sq")
    return presented(tally, keys, table, ["truth", "prediction"])


def require_model(tally: Tally, name: object, role: str) -> str:
    """Check that a name, given as the argument `role`, is that of a model."""
    if str(name) not in tally.models:
        problem = "The log has several models." if name is None else f"There is no model {name!r}."
        raise UsageError(
            f"{problem}{nearest(str(name), tally.models)} Give {argument(role)} one of "
            f"{listing(tally.models)}."
        )
    return str(name)


def the_model(tally: Tally, name: object) -> str:
    """Check the argument `model`, which may be None in a log of one model."""
    return require_model(tally, tally.models[0] if name is None and len(tally.models) == 1 else name, "model")


def matrix(tally: Tally, model: str | None) -> pl.DataFrame:
    """Build the table of `Evaluation.matrix`."""
    import numpy as np

    tally.task.require("matrix")
    model = the_model(tally, model)
    size = len(tally.classes)
    if model in tally.unpredicted:
        raise InputError(
            f"{model!r} has scores but no predictions. Give it a cut-off with {argument('threshold')}."
        )
    if size > MAX_MATRIX_CLASSES:
        raise InputError(
            f"{size:,} classes pass the limit of {MAX_MATRIX_CLASSES:,} for a matrix. Use confusion()."
        )
    own = ["no answer"] if tally.settings.may_abstain else []
    names = [
        f"{name} (predicted)" if name in ("truth", *own) else name for name in map(str, tally.classes)
    ] + own
    cells = cell_table(tally, ["model"]).filter(model=model)
    masses = cells[tally.mass].to_numpy()
    dense = np.zeros((size, len(names)), masses.dtype, order="F")
    dense[cells["truth"].to_numpy(), cells["prediction"].replace(NO_ANSWER, size).to_numpy()] = masses
    return pl.DataFrame({"truth": tally.classes, **dict(zip(names, dense.T, strict=True))})


def fold_keys(tally: Tally, purpose: str | None = None) -> list[str]:
    """The columns that tell folds apart; with a `purpose`, a log without folds is refused."""
    if tally.settings.fold:
        return ["repeat", "fold"] if tally.settings.repeat else ["fold"]
    if purpose:
        raise InputError(
            f"{purpose} needs folds, and the log has none. Name their column with {argument('fold')}."
        )
    return []


def fold_summary(tally: Tally, by: By, metrics: Wanted) -> pl.DataFrame:
    """Build the table of `Evaluation.fold_summary`."""
    keys, measures = tally.keys(by), for_groups(tally, metrics or None)
    groups = list(keys)
    by_fold = metric_table(tally, list(dict.fromkeys(groups + fold_keys(tally, "fold_summary"))), measures)
    pooled = metric_table(tally, groups, measures)
    tables = []
    for each in measures:
        value = pl.col(each.name)
        spread = by_fold.group_by(groups, maintain_order=True).agg(
            metric=pl.lit(each.name),
            mean=value.mean(),
            std=value.std(),
            min=value.min(),
            max=value.max(),
            folds=value.count().cast(pl.Int64),
        )
        tables.append(spread.with_columns(pooled=pooled[each.name]))
    return presented(tally, keys, pl.concat(tables).sort(groups, nulls_last=True, maintain_order=True))

"""Finishes the joint table, which counts examples by what every model answered on them."""

from collections.abc import Collection, Sequence

import polars as pl

from evalframe.counts.query import Plan
from evalframe.counts.raw import answer_column, score_column
from evalframe.errors import InputError, argument, quoted, suggested
from evalframe.rows.truth_join import IS_LISTED

MAX_PAIRED_MODELS = 1000


def check_model_count(models: Collection[object]) -> None:
    """Refuse more models than can be paired by id."""
    if len(models) > MAX_PAIRED_MODELS:
        raise InputError(
            f"The log has too many models: {argument('id')} pairs at most {MAX_PAIRED_MODELS:,}. "
            "Leave it out, or keep fewer models."
        )


def repeated_id(plan: Plan, example: object) -> InputError:
    """Return the error for an id that one model answered more than once."""
    column = plan.roles.name("id")
    fix = f"Remove the duplicates, or tell them apart with {argument('model')} or {argument('repeat')}."
    if IS_LISTED in plan.schema:
        fix += f" If several cases share one truth, they are a cluster: add {suggested('cluster', column)}."
    return InputError(
        f"The id {quoted([example])} appears more than once for one model in column {column!r}. {fix}"
    )


def finished(joint: pl.DataFrame, plan: Plan, models: Sequence[str]) -> pl.DataFrame:
    """Give paired rows one truth and the models' names, and drop keys on which the models disagree."""
    flags = joint.select(pl.selectors.starts_with("differs_"))
    unshared = {flag.name.removeprefix("differs_") for flag in flags if flag.any()}
    # Where models disagree on the period, or on a cluster that was only found, one model's serves.
    unshared -= {"period", "bucket"} if plan.roles.has_found_cluster else {"period"}
    for column, role in (("n", "count"), ("weight", "weight"), ("bucket", "cluster")):
        if column in unshared:
            raise InputError(
                f"Column {plan.roles.name(role)!r} differs between models for the same id. An example has "
                f"one {role}: mend the log, or leave out {argument('id')} to compare unpaired."
            )
    return named(_with_one_truth(joint, plan, models).drop(unshared.intersection(plan.keys)), models)


def _with_one_truth(joint: pl.DataFrame, plan: Plan, models: Sequence[str]) -> pl.DataFrame:
    """Check that the models agree on each example's truth, however each spells it."""
    truths = [f"truth_{at}" for at in range(len(models))]
    keys = plan.target.truth_keys(joint.select(truths))
    classes = [pl.col(name).replace_strict(keys, default=None, return_dtype=pl.String) for name in truths]
    clashes = joint.filter(pl.min_horizontal(classes) != pl.max_horizontal(classes))
    if clashes.height:
        found = {
            keys[label]: model
            for model, label in zip(models, clashes[truths].row(0), strict=True)
            if label in keys
        }
        (one, first), (other, second) = list(found.items())[:2]
        raise InputError(
            f"The truth differs between models for the same id in column {plan.roles.name('id')!r}: {one!r} "
            f"for {first} and {other!r} for {second}, for one. Ids must name the same example in every "
            "model."
        )
    known = [key.is_not_null() for key in classes]
    dropped = [] if plan.settings.estimates else enumerate(known)
    return joint.with_columns(
        *(pl.when(has).then(f"prediction_{at}").alias(f"prediction_{at}") for at, has in dropped),
        truth=pl.coalesce(pl.when(has).then(name) for has, name in zip(known, truths, strict=True)),
    ).drop(*truths, pl.selectors.starts_with("differs_"))


def named(joint: pl.DataFrame, models: Sequence[str]) -> pl.DataFrame:
    """Replace each model's number in the column names with its name.

    The table may have a row for each example, so integer labels also get the narrowest type.
    """
    names = {}
    for column in joint.columns:
        stem, *numbers = column.split("_")
        if stem == "prediction":
            names[column] = answer_column(models[int(numbers[0])])
        elif stem == "score":
            names[column] = score_column(models[int(numbers[0])], int(numbers[1]))
    columns = (
        each.shrink_dtype()
        if each.name.startswith(("truth", "prediction")) and each.dtype.is_signed_integer()
        else each
        for each in joint
    )
    return pl.DataFrame(height=joint.height).hstack(
        [each.alias(names.get(each.name, each.name)) for each in columns]
    )

"""Checks that the counted values are usable, and words the errors that say how to mend them."""

import re
from collections.abc import Sequence

import polars as pl

from evalframe.counts.masses import MAX_COUNT, MAX_WEIGHT, check_row_count
from evalframe.counts.query import Plan
from evalframe.errors import InputError, argument, quoted, suggested
from evalframe.options import Request

_GROUPED_DIGITS = re.compile(r"\d[.,\s']\d{3}(?!\d)")


_VALID = {
    "count": f"a whole number from 0 to {MAX_COUNT:.0e}; fractions belong in a weight",
    "weight": f"a finite number, 0 or more (and under {MAX_WEIGHT:.0e})",
    "score": "a number",
}


def check_values(plan: Plan, cells: pl.DataFrame) -> None:
    """Refuse the log if the aggregates of `Plan.checks` show an invalid count, weight or score."""
    for column in cells.columns:
        role = column.removeprefix("refused_")
        if role != column and cells[column].count():
            value, kind = str(cells[column].drop_nulls()[0]), role.partition("_")[0]
            if value.startswith("a vector of"):
                raise InputError(
                    f"Column {plan.roles.name(role)!r} holds {value} scores, and there are "
                    f"{len(plan.roles.score_labels)} labels. Every row needs one for each: mend or remove "
                    "the others."
                )
            hint = " Write it without thousands marks." if _GROUPED_DIGITS.search(value) else ""
            raise InputError(
                f"Column {plan.roles.name(role)!r} holds {quoted([value])}, but a {kind} must be "
                f"{_VALID[kind]}. Mend or remove such rows.{hint}"
            )
    if "unwrapped_n" in cells.columns:
        check_row_count(cells["unwrapped_n"])


def check_matches(plan: Plan, request: Request, joined: pl.DataFrame) -> None:
    """Refuse the log if `truth_from` lists none of its ids, or lacks some that nothing accounts for."""
    matched, unlisted = (int(joined.filter(listed=side)["n"].sum()) for side in (True, False))
    column = plan.roles.name("id")
    if unlisted and not matched and not request.is_piece:
        raise InputError(
            f"No id of the log is in {argument('truth_from')}. Check that {column!r} names the same things "
            "in both, in the same spelling, and that they cover the same period."
        )
    if unlisted and request.truth_default is None and not (request.may_drop or request.estimates):
        raise InputError(
            f"{unlisted:,} of {matched + unlisted:,} predictions have no truth: {argument('truth_from')} "
            f"does not list their {column!r}. If only some rows were labelled, estimate the rest with "
            f"{suggested('missing', 'estimate')}. If their truth is not known yet, leave them out with "
            f"{argument('missing', 'drop')}. If it lists only the positive cases, name the other class with "
            f"{argument('truth_default')}."
        )


def missing_values(plan: Plan, dropped: pl.DataFrame, sources: Sequence[str]) -> InputError:
    """Return the error for rows that lack a value, with the ways to deal with them."""
    totals = dict(dropped.group_by("column").agg(pl.col("n").sum()).sort("column").rows())
    gaps = " and ".join(f"{name!r} in {n:,} {'row' if n == 1 else 'rows'}" for name, n in totals.items())
    where = sources[0] if len(sources) == 1 else "The log"
    fix = f"Fill them in, or leave those rows out with {suggested('missing', 'drop')}."
    if plan.settings.estimates:
        fix = "Only a truth can be estimated. Fill these in, or remove their rows."
    elif totals.keys() == {plan.roles.name("truth")} and not (
        plan.settings.multilabel or plan.settings.missing
    ):
        fix = (
            f"If only some rows were labelled, estimate the rest with {suggested('missing', 'estimate')}. "
            f"Otherwise fill them in, or leave those rows out with {argument('missing', 'drop')}."
        )
    elif (
        totals.keys() <= set(map(plan.roles.name, plan.roles.numbered("prediction")))
        and not plan.settings.score
    ):
        abstain = suggested("missing", "abstain")
        fix += f" If the model gave no answer there, count that as a miss with {abstain}."
    elif plan.settings.missing:
        fix = f"Only a prediction can be an abstention. {fix} That drops the blank predictions too."
    return InputError(f"{where} has missing values (null, NaN or blank): {gaps}. {fix}")

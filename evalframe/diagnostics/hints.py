"""Finds unused columns that would add to the results. One is named only if its name and its rows fit."""

from collections.abc import Sequence

import polars as pl

from evalframe.diagnostics.sampling import RowSample, unless_unreadable
from evalframe.options import Request
from evalframe.rows.probes import name_at
from evalframe.schema.advice import ColumnSample, is_called
from evalframe.schema.spellings import fold_case, key_of, stack

_ROWS = 200


def of(samples: Sequence[RowSample], request: Request) -> dict[str, str]:
    """Return the unused column that could be passed as `score`, and as `id`, where exactly one could."""
    found: dict[str, set[str | None]] = {}
    with unless_unreadable():
        if samples and not request.wide_models:
            found["score"] = {_score(sample, request) for sample in samples if request.score is None}
            found["id"] = {None if request.id or request.count else _id(samples)}
    return {role: name for role, names in found.items() if len(names) == 1 and (name := names.pop())}


def _score(sample: RowSample, request: Request) -> str | None:
    """Find the one column that is named after the positive class, or that the predictions are a cut of."""
    roles = sample.roles
    named = [at for at, name in roles.unused.items() if is_called(name, "score")]
    if not named or roles.tagged or "prediction_0" not in roles.positions or sample.truth is None:
        return None
    rows = [row for row in sample.probe.sample(_ROWS) if len(row) > max(named)]
    if "model" in roles.positions and rows:
        at = roles.source("model")[0]
        rows = [row for row in rows if row[at] == rows[0][at]]
    answers = [fold_case(key_of(each)) for each in roles.values_in(rows, "prediction_0")]
    if (positive := request.positive) is None:
        if not sample.has_two_numbered_classes:
            return None
        positive = 1
    is_flagged, fitting = [each == fold_case(key_of(positive)) for each in answers], []
    for column in (ColumnSample(roles.header[at], [row[at] for row in rows]) for at in named):
        if len(column.scores) != len(answers):
            continue
        flagged, passed = (
            [score for score, flag in zip(column.scores, is_flagged, strict=True) if flag is side]
            for side in (True, False)
        )
        is_cut = (
            min(flagged) >= max(passed) and min(flagged) < max(column.scores) if flagged and passed else None
        )
        if is_cut or (column.is_about(positive) and (is_cut is None or len(set(answers)) > 2)):
            fitting.append(column.name)
    return fitting[0] if len(fitting) == 1 else None


def _id(samples: Sequence[RowSample]) -> str | None:
    """Find an id column whose first value occurs once for each of several models, with one truth."""
    names = {
        None if each.id is None or each.truth is None else each.roles.header[each.id] for each in samples
    }
    if len(names) > 1 or not (name := names.pop()) or (len(samples) == 1 and "model" not in samples[0].keys):
        return None
    rows = stack(
        [
            each.first_case.select(
                pl.lit(at).alias("source"),
                *(
                    pl.col(name_at(each.keys[role])).alias(role)
                    for role in ("model", "repeat")
                    if role in each.keys
                ),
                id=name_at(each.id or 0),
                truth=name_at(each.truth or 0),
            )
            for at, each in enumerate(samples)
        ]
    )
    models = rows.select(pl.selectors.by_name("source", "model", require_all=False)).n_unique()
    return name if models > 1 and rows.is_unique().all() and rows.n_unique(["id", "truth"]) == 1 else None

"""Detects a score that means one thing in one file and another in the next, which pooling would hide."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from evalframe.diagnostics.sampling import RowSample
from evalframe.doubts import Doubt
from evalframe.options import Request
from evalframe.rows.probes import name_at
from evalframe.schema.spellings import key_of
from evalframe.sources.paths import LogFile

_LEAST_Z = 5
_MOST_PRIORS = 10
"""So few scores may be those of a model that gives each fold its prior, which ranks by chance."""


class _Scores(NamedTuple):
    """What the scores in the first rows of one file look like."""

    file: LogFile
    z: float
    """The z statistic of their rank correlation with one class."""
    outside: float
    """The share that lie outside 0 to 1."""


def doubts(sample: RowSample, request: Request) -> Iterator[Doubt]:
    """Yield a doubt for each file whose scores run against the first file's, or are on another scale."""
    if request.score is None or sample.roles.tagged or sample.roles.has_vectors:
        return
    found = [each for each in _of_each_file(sample) if abs(each.z) > _LEAST_Z]
    column = sample.roles.name("score_0") if found else ""
    for other in found[1:]:
        one, names = found[0], (found[0].file.name, other.file.name)
        sign = f"The scores in {column!r} of {one.file.path} and of {other.file.path}"
        if one.z * other.z < 0:
            yield Doubt("reversed_scores", names, f"{sign} run opposite ways. Give both the same class's.")
        elif min(one.outside, other.outside) == 0 and max(one.outside, other.outside) > 0.5:
            yield Doubt("mixed_scales", names, f"{sign} are on two scales. Make both probabilities.")


def _of_each_file(sample: RowSample) -> Iterator[_Scores]:
    """Describe each file's scores for the first row's model and class, unless they are sorted."""
    side = sample.roles.positions.get("prediction_0", sample.truth)
    model = name_at(sample.keys["model"]) if "model" in sample.keys else None
    if side is None or sample.answer is None:
        return
    first = None
    for at, rows in sample.of_files.items():
        first = first or rows.row(0, named=True)
        own = rows.filter(pl.col(model).cast(pl.String) == str(first[model])) if model else rows
        labels = own[name_at(side)].cast(pl.String)
        spellings = [each for each in labels.unique() if key_of(each) == key_of(first[name_at(side)])]
        table = (
            pl.DataFrame(
                {
                    "score": own[name_at(sample.answer)].cast(pl.Float64, strict=False),
                    "is_own": labels.is_in(spellings),
                }
            )
            .drop_nulls()
            .drop_nans()
        )
        scores = table["score"]
        if scores.n_unique() > _MOST_PRIORS and not (scores.is_sorted() or scores.is_sorted(descending=True)):
            r = table.select(pl.corr(pl.col("score").rank(), pl.col("is_own").cast(pl.Float64))).item()
            outside = len(scores.filter(~scores.is_between(0, 1))) / len(scores)
            yield _Scores(sample.probe.files[at], (r or 0) * math.sqrt(len(scores)), outside)

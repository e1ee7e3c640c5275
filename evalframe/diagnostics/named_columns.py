"""Reads the unused columns whose names say that they hold a model or a split, such as `checkpoint`."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from evalframe.diagnostics import training_rows
from evalframe.diagnostics.sampling import RowSample, unless_unreadable
from evalframe.options import Request
from evalframe.rows.probes import name_at
from evalframe.schema.names import loose
from evalframe.schema.spellings import stack

NAME_SUFFIX = "[-.]?(id|name|version|ver|type|variant|tag|key|path|uri|label|명|이름|버전)?"
_MODEL = re.compile(
    "[.]?(ml|ai|base|random|training)?(models?|modell?[oe]?|modèle|모델|モデル|模型|algo|algorithm|알고리즘|estimator"
    f"|classifier|clf|backbone|llm|wflow|checkpoint|ckpt|epoch|seed){NAME_SUFFIX}"
)
_MOST_VALUES = 100_000


class NamedColumn(NamedTuple):
    """What such a column holds over all the rows of one source."""

    name: str
    is_model: bool
    """Whether it is named for a model, in a request that does not choose to pool models."""
    pooled: list[str]
    """The most of its values that would be pooled in one group of the counts."""
    rows: int
    """The number of rows in that group."""
    constant: str | None
    """Its value, if it has only one. A merge compares those of the shards."""


def is_model_name(column: str) -> bool:
    """Whether a column's name says that its values can only be models, or runs of one."""
    return bool(_MODEL.fullmatch(loose(column)))


def read(sample: RowSample, request: Request) -> Iterator[NamedColumn]:
    """Read each such column of a source whole, skipping any that is unreadable or blank."""
    for at, column in sample.roles.unused.items():
        is_model = request.model is not None and is_model_name(column)
        if is_model or training_rows.is_split(column):
            with unless_unreadable():
                yield from _read(sample, at, is_model)


def _read(sample: RowSample, at: int, is_model: bool) -> Iterator[NamedColumn]:
    positions, column = [*dict.fromkeys([*sample.keys.values(), at])], sample.roles.header[at]
    *keys, name = names = [*map(name_at, positions)]
    parts = sample.probe.results(
        sorted(positions),
        lambda ns, rows: rows.group_by(names).agg(n=ns.len().cast(ns.Int64)).head(_MOST_VALUES),
    )
    text = pl.col(name).cast(pl.String).str.strip_chars()
    table = stack([*parts]).filter(text != "", text != column)
    if table.height:
        constant = str(table[name][0]) if table[name].n_unique() == 1 else None
        yield NamedColumn(column, is_model, *most_pooled(table, keys, name), constant)


def most_pooled(table: pl.DataFrame, keys: Sequence[str], column: str) -> tuple[list[str], int]:
    """Return the values of a column in the group that has the most of them, and that group's sum of `n`."""
    groups = table.group_by(keys or pl.lit(0)).agg(pl.col(column).unique().sort(), pl.col("n").sum())
    values, rows = groups.sort(pl.col(column).list.len(), "n").select(column, "n").row(-1)
    return values, rows

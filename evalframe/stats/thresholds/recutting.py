"""Applies a cut-off for each model and fold to a tally's scores."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import DTypeLike

from evalframe.counts.fast.codes import Array
from evalframe.counts.fast.numbering import Numbering, looked_up
from evalframe.counts.raw import MASSES, SCORE_LISTS, add_up, score_column
from evalframe.metrics.ranking import Group
from evalframe.metrics.tables import fold_keys
from evalframe.tasks.tally import Tally, is_among
from evalframe.utils.parallel import in_parallel

Cuts = Mapping[str, Mapping[Group, float]]
"""For each model, the cut-off of each fold."""
_BLOCK_SCORES = 1 << 20
"""So many are cut at a time, which reuses memory where one pass would ask for much more."""


def recut(tally: Tally, cuts: Cuts) -> pl.DataFrame:
    """Some models' cells, split by whether their cut-offs would have `flagged` a case."""
    assert tally.scores is not None
    block = tally.scores["score"].list.len().to_numpy().cumsum(dtype=np.int64) // _BLOCK_SCORES
    edges = [0, *(np.flatnonzero(np.diff(block)) + 1).tolist(), len(block)]
    blocks = (tally.scores[start:end] for start, end in pairwise(edges))
    return add_up(pl.concat(in_parallel(partial(_recut, tally, cuts), blocks)))


def _recut(tally: Tally, cuts: Cuts, scores: pl.DataFrame) -> pl.DataFrame:
    scores = scores.filter(is_among(cuts), scored=tally.positive_code).drop("scored")
    folds = Numbering.of(scores, ["model", *fold_keys(tally)])
    cut = np.array([cuts[model][tuple(fold)] for model, *fold in folds.legend.iter_rows()], float)
    # Polars' arithmetic on lists takes several times as long as NumPy's on their elements.
    lengths = scores["score"].list.len().to_numpy().astype(np.intp)
    above = _elements(scores["score"]) >= cut[folds.numbers].repeat(lengths)

    def side(flagged: bool, entries: Array) -> pl.DataFrame:
        sums = {"n": entries}
        for mass in (scores[name] for name in MASSES if name in scores and scores[name].count()):
            # Where a cell has no list of `n`, each of its scores is one row.
            has_list, values = mass.is_not_null().to_numpy(), _elements(mass)
            marks = above[has_list.repeat(lengths)] == flagged
            own = _sums(values * marks, lengths * has_list, values.dtype)
            sums[mass.name] = np.where(has_list, own, sums["n"])
        cells = scores.drop(SCORE_LISTS, strict=False).with_columns(flagged=flagged, **sums)
        return cells.filter(entries > 0)

    entries = _sums(above, lengths, np.int64)
    return pl.concat([side(True, entries), side(False, lengths - entries)])


def _elements(lists: pl.Series) -> Array:
    return lists.explode(empty_as_null=False, keep_nulls=False).to_numpy()


def _sums(values: Array, lengths: Array, dtype: DTypeLike) -> Array:
    """Sum consecutive runs of these lengths."""
    sums, has_any = np.zeros(len(lengths), dtype), lengths > 0
    sums[has_any] = np.add.reduceat(values, (lengths.cumsum() - lengths)[has_any], dtype=dtype)
    return sums


def flags_in(tally: Tally, joint: pl.DataFrame, cuts: Cuts) -> Iterator[tuple[str, Array | None]]:
    """For each model, whether it would flag each joint row. None if the table lacks its scores or folds."""
    keys, at = fold_keys(tally), tally.scored.index(tally.positive_code or 0)
    folds = Numbering.of(joint, keys) if set(keys) <= set(joint.columns) else None
    for model, by_fold in cuts.items():
        if folds is None or (scores := joint.get_column(score_column(model, at), default=None)) is None:
            yield model, None
            continue
        cut = np.array([by_fold.get(fold, np.nan) for fold in folds.legend.rows() or [()]])
        yield model, scores.to_numpy() >= looked_up(cut, folds.numbers)

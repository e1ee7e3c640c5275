"""Tests whether two runs of rows are the same cases, beyond what chance or a study's design explains."""

import math
from typing import NamedTuple

import numpy as np

from evalframe.counts.fast.codes import Array

_MOST_COMPARED = 5000
_LOG_ORDERS = math.log(1e5)
"""Two runs count as the same if they agree on one of at least this many orders of their truths."""
_LEAST_SHARED = 0.1
"""Runs are aligned by id if they share at least this much of the shorter one's ids."""
_LONGEST_LAG = 16
_SURPRISES_A_CLASH = 20
"""A few truths may differ, as when an answer key was mended between two models' runs."""


class Cases(NamedTuple):
    """Some rows in their order, with their truths, answers and ids as hashes."""

    truth: Array
    answer: Array
    ids: Array | None
    are_numbered: bool = False
    """Whether the ids are ascending integers, as row numbers are, and so name no case."""
    is_designed: bool = False
    """Whether the truth follows a pattern in those numbers, which a subset of the rows need not show."""

    def take(self, rows: Array | slice) -> "Cases":
        """Select some of the rows."""
        ids = None if self.ids is None else self.ids[rows]
        return self._replace(truth=self.truth[rows], answer=self.answer[rows], ids=ids)

    def numbered(self, numbers: Array) -> "Cases":
        """Mark the ids as row numbers, given those numbers."""
        firsts = np.unique(numbers, return_index=True)[1][:_MOST_COMPARED]
        return self._replace(are_numbered=True, is_designed=not _is_irregular(self.truth[firsts], 0))


class Match(NamedTuple):
    """The finding that two runs of rows are the same cases."""

    is_copy: bool
    """Whether the answers are the same too."""


def match(one: Cases, other: Cases, is_suspect: bool) -> Match | None:
    """Return a `Match` if two runs are the same cases, aligned by id if they share ids or else by position.

    Truths that are sorted or alternate agree by design, so they count only with a second sign: ids that name
    cases, or a name that `is_suspect` over as many rows with other answers.
    """
    is_whole = len(one.truth) == len(other.truth)
    one, other = (each.take(slice(_MOST_COMPARED)) for each in (one, other))
    size, shares_ids = min(len(one.truth), len(other.truth)), False
    ours = theirs = np.arange(size)
    if one.ids is not None and other.ids is not None:
        _, *shared = np.intersect1d(one.ids, other.ids, return_indices=True)
        if shares_ids := len(shared[0]) >= _LEAST_SHARED * size:
            ours, theirs = (rows[np.argsort(shared[0])] for rows in shared)
    truth, is_copy = one.truth[ours], np.array_equal(one.answer[ours], other.answer[theirs])
    clashes = int(np.count_nonzero(truth != other.truth[theirs]))
    if clashes * _SURPRISES_A_CLASH > len(truth) or (is_copy and one.ids is not None and not shares_ids):
        return None
    has_sign = (shares_ids and not one.are_numbered) or (
        is_suspect and is_whole and len(truth) == size and not is_copy
    )
    if has_sign and not clashes:
        is_same = _log_orders(np.unique(truth, return_counts=True)[1]) > _LOG_ORDERS
    else:
        is_same = not one.is_designed and _is_irregular(truth, clashes)
    return Match(is_copy) if is_same else None


def _is_irregular(truth: Array, clashes: int) -> bool:
    """Whether neither chance nor design would let another run match this order in all but `clashes` rows."""
    codes = _one_period(np.unique(truth, return_inverse=True)[1])
    surprises = _surprises(codes)
    # Each row that is out of the pattern makes two surprises.
    is_telling = _log_orders([surprises // 2, len(codes) - surprises // 2]) > _LOG_ORDERS
    return is_telling and clashes * _SURPRISES_A_CLASH <= surprises


def _log_orders(sizes: Array | list[int]) -> float:
    """Return the logarithm of the multinomial coefficient."""
    return math.lgamma(sum(sizes) + 1) - sum(math.lgamma(size + 1) for size in sizes)


def _one_period(codes: Array) -> Array:
    text = "".join(map(chr, codes))
    period = text.find(text[: (len(text) + 1) // 2], 1)
    return codes[:period] if period > 0 else codes


def _surprises(codes: Array) -> int:
    """Count the rows whose class was seen before, but is not the one at the lag that predicts best."""
    classes, firsts = np.unique(codes, return_index=True)
    is_seen = np.ones(len(codes), bool)
    is_seen[firsts] = False
    lags = {*range(1, min(_LONGEST_LAG, len(codes) // 4) + 1), min(len(classes), len(codes) // 2 + 1)}
    return min(int(np.count_nonzero((codes[lag:] != codes[:-lag]) & is_seen[lag:])) for lag in lags)

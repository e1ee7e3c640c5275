"""Pools the cells of a partly labelled log into strata, by a tree as in CHAID (Kass, 1980).

A node is first split where rates of labelling differ, which removes bias. Failing that, it is split wherever
each part keeps enough labels, which is post-stratification and removes variance.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from evalframe.counts.design import ENOUGH_LABELS
from evalframe.counts.fast.codes import Array
from evalframe.tasks.strata.rates import log_likelihood_ratio

_ALPHA, _ALPHA_IF_EMPTY = 0.05, 1e-5
"""A needless split costs little, unless it leaves a part without labels."""
_FEW_STRATA = 16
"""A log may always have so many strata, however few labels each has."""


@dataclass(frozen=True)
class Node:
    """Some cells, and the splits that lead to them."""

    cells: Array
    room: float = _FEW_STRATA
    """It may be split into so many parts of any size."""
    values: Mapping[str, Array] = field(default_factory=dict)
    """For each column that was split on, the values that it has here."""
    uneven: frozenset[str] = frozenset()
    """The columns on the way by which the rate of labelling plainly differs."""


@dataclass(frozen=True)
class Tree:
    """The cells of a log, each with a number for its value in every column."""

    tiers: Sequence[Mapping[str, Array]]
    """The columns. Those of an earlier tier are split on first. The first has the user's own strata."""
    rows: Array
    labelled: Array
    cluster_size: float

    def leaves(self, root: Node) -> Iterator[Node]:
        """Split a node until no more splits are due."""
        waiting = [root]
        while waiting:
            node = waiting.pop()
            tiers = [[self._column(node, *each) for each in tier.items()] for tier in self.tiers]
            tiers = [[column for column in tier if len(column.values) > 1] for tier in tiers]
            if children := self._by_rate(node, tiers) or self._by_size(node, tiers):
                waiting += reversed(children)
            else:
                yield node

    def _column(self, node: Node, name: str, numbers: Array) -> "_Column":
        own = numbers[node.cells]
        rows, labelled = (np.bincount(own, each[node.cells]) for each in (self.rows, self.labelled))
        values = np.flatnonzero(rows)
        return _Column(name, own, values, rows[values], labelled[values])

    def _by_rate(self, node: Node, tiers: list[list["_Column"]]) -> list[Node]:
        """Split off a value that has all the labels, else a higher rate than the rest, else a lower one.

        Beside values that were labelled in full, one that chance gave no label would also look low.
        """
        tests = sum(len(column.values) for tier in tiers for column in tier)
        for (side, share), tier in product(((1, 1), (1, 0), (-1, 0)), tiers):
            best, found = 0.0, None
            for column in tier:
                labelled, rows = column.labelled, column.rows
                evidence = side * log_likelihood_ratio(labelled, rows, labelled.sum(), rows.sum())
                plain = self.cluster_size * math.log(tests / _ALPHA_IF_EMPTY)
                leaves_none = (labelled == 0) | (labelled == labelled.sum())
                evidence *= labelled >= share * labelled.sum()
                evidence *= evidence > np.where(leaves_none, plain, math.log(tests / _ALPHA))
                if evidence.max() > best:
                    best, found = evidence.max(), (column, evidence < evidence.max(), evidence.max() > plain)
            if found:
                return found[0].split(node, found[1].astype(np.intp), is_uneven=found[2])
        return []

    def _by_size(self, node: Node, tiers: list[list["_Column"]]) -> list[Node]:
        """Split on the column of the first tier that gives the most even parts with enough labels."""
        for tier in tiers:
            splits = [(column, column.parts(node.room, by_rate=tier is tiers[0])) for column in tier]
            if splits := [(column, parts) for column, parts in splits if parts.any()]:
                column, parts = min(splits, key=lambda each: np.sum(np.bincount(each[1], each[0].rows) ** 2))
                return column.split(node, parts)
        return []


@dataclass(frozen=True)
class _Column:
    """A column within a node: the number of each cell's value, and the counts of each value."""

    name: str
    numbers: Array
    values: Array
    rows: Array
    labelled: Array

    def parts(self, room: float, by_rate: bool) -> Array:
        """Number the part of each value. Those with too few labels share one, or else join the largest.

        With `by_rate`, they share only with values that were labelled at a like rate.
        """
        least = 1 if len(self.values) <= room else ENOUGH_LABELS
        is_small, pools = self.labelled < least, np.zeros(len(self.values), np.intp)
        if (labels := self.labelled[is_small].sum()) < least:
            large = np.lexsort((self.rows, self.labelled))[-1]
            is_small[large] |= is_small.any()
        elif by_rate:
            ranks = np.unique((self.labelled / self.rows)[is_small], return_inverse=True)[1]
            of_rank = np.bincount(ranks, self.labelled[is_small])
            pools[is_small] = (np.minimum(of_rank.cumsum() - of_rank, labels - least) // least)[ranks]
        parts: Array = np.unique(np.where(is_small, -1 - pools, self.values), return_inverse=True)[1]
        return parts

    def split(self, node: Node, parts: Array, is_uneven: bool = False) -> list[Node]:
        """Make a child of each part of the values."""
        of_cell, count = parts[np.searchsorted(self.values, self.numbers)], int(parts.max()) + 1
        cells = np.split(node.cells[np.argsort(of_cell, kind="stable")], np.bincount(of_cell).cumsum()[:-1])
        return [
            Node(
                cells[part],
                max(node.room / count, labelled / ENOUGH_LABELS),
                {**node.values, self.name: self.values[parts == part]},
                node.uneven | {self.name} if is_uneven else node.uneven,
            )
            for part, labelled in enumerate(np.bincount(parts, self.labelled))
        ]

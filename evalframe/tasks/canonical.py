"""An order of a sample's cells and classes that depends on their counts, and not on their names.

Seeded draws are dealt in this order, so that renaming a class changes no interval and no p-value.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from evalframe.counts.fast.codes import Array

_ROUNDS = 2
_SHIFT, _ODD = np.uint64(31), np.uint64(0x9E3779B97F4A7C15)


class CanonicalOrder(NamedTuple):
    """The indices of the cells, and of the classes, in that order."""

    cells: Array
    classes: Array


def canonical_order(
    counters: Sequence[sparse.csc_array], amounts: Sequence[Array], is_positive: Array
) -> CanonicalOrder:
    """Sort by colour refinement: each cell is hashed with its classes, and each class with its cells.

    `counters` has, for each model, the matrix from cells to every class's tp, fp and fn, and any sums.
    `amounts` are the cells' sizes and shares. Which class is the positive one only breaks ties.
    """
    height = 3 * len(is_positive)
    outcome, cell = np.hstack([_links(each, height, at) for at, each in enumerate(counters)])
    roles = np.arange(3 * len(counters), dtype=np.uint64)[:, None]

    def refined(cells: Array, classes: Array) -> tuple[Array, Array]:
        cells, sums = cells.copy(), np.zeros(height * len(counters), np.uint64)
        np.add.at(cells, cell, _hashed(classes + roles).take(outcome))
        cells = _hashed(cells)
        np.add.at(sums, outcome, cells.take(cell))
        return cells, _hashed(classes + _hashed(sums.reshape(len(roles), -1) + roles).sum(axis=0))

    cells, classes = np.zeros(len(amounts[0]), np.uint64), np.zeros(len(is_positive), np.uint64)
    for amount in amounts:
        # The last digits of a sum of weights depend on its order.
        cells = _hashed(cells + amount.astype(np.float32).view(np.uint32))
    for _ in range(_ROUNDS):
        cells, classes = refined(cells, classes)
    cell_ties, class_ties = refined(cells, classes + is_positive)
    return CanonicalOrder(np.lexsort((cell_ties, cells)), np.lexsort((class_ties, classes)))


def _links(counter: sparse.csc_array, height: int, model: int) -> Array:
    """The row and the column of each entry in a matrix's top rows, as if the models' were stacked."""
    columns = np.arange(counter.shape[1]).repeat(np.diff(counter.indptr))
    return np.array([counter.indices + model * height, columns])[
        :, (counter.indices < height) & (counter.data > 0)
    ]


def _hashed(values: Array) -> Array:
    for _ in range(2):
        values = (values ^ (values >> _SHIFT)) * _ODD + 1
    return values

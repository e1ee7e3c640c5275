"""An order of a sample's cells and classes that depends on their counts, and not on their names.

Seeded draws are dealt in this order, so that renaming a class changes no interval and no p-value.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from evalframe.counts.fast.codes import Array

_ROUNDS = 2


class CanonicalOrder(NamedTuple):
    """The indices of the cells, and of the classes, in that order."""

    cells: Array
    classes: Array


def canonical_order(
    outcomes: Sequence[sparse.sparray], amounts: Sequence[Array], is_positive: Array
) -> CanonicalOrder:
    """Sort by colour refinement: each cell is hashed with its classes, and each class with its cells.

    `outcomes` has, for each model, the matrix from cells to every class's tp, fp and fn. `amounts` are the
    cells' sizes and shares. Which class is the positive one only breaks ties.
    """
    links = sparse.vstack(outcomes, format="csr").astype(np.uint64)
    roles = np.arange(links.shape[0] // len(is_positive), dtype=np.uint64)[:, None]

    def refined(cells: Array, classes: Array) -> tuple[Array, Array]:
        cells = _hashed(cells + links.T @ _hashed(classes + roles).ravel())
        return cells, _hashed(classes + _hashed((links @ cells).reshape(len(roles), -1) + roles).sum(axis=0))

    cells, classes = np.zeros(links.shape[1], np.uint64), np.zeros(len(is_positive), np.uint64)
    for amount in amounts:
        # The last digits of a sum of weights depend on its order.
        cells = _hashed(cells + amount.astype(np.float32).view(np.uint32))
    for _ in range(_ROUNDS):
        cells, classes = refined(cells, classes)
    cell_ties, class_ties = refined(cells, classes + is_positive)
    return CanonicalOrder(np.lexsort((cell_ties, cells)), np.lexsort((class_ties, classes)))


def _hashed(values: Array) -> Array:
    for _ in range(2):
        values = (values ^ (values >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
    return values

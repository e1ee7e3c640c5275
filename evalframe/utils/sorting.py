"""Finds the order of a long array several times as fast as NumPy's `argsort`."""

from typing import Any

import numpy as np
import numpy.typing as npt

_WORTH_PACKING = 2000


def argsort(values: npt.NDArray[Any]) -> npt.NDArray[np.intp]:
    """Return the stable order of integers, or of floats without NaN.

    NumPy sorts values far faster than indices, so each value's leading bits are sorted with its index after
    them.
    """
    if len(values) < _WORTH_PACKING:
        return np.argsort(values, kind="stable")
    keys, index_bits = _ordered_bits(values), len(values).bit_length()
    if lost_bits := max(int(keys.max()).bit_length() + index_bits - 64, 0):
        keys >>= lost_bits
    keys <<= index_bits
    keys |= np.arange(len(keys), dtype=np.min_scalar_type(len(keys)))
    keys.sort()
    ties = np.flatnonzero(keys[1:] ^ keys[:-1] < 1 << index_bits) if lost_bits else np.empty(0, np.intp)
    keys &= (1 << index_bits) - 1
    order = keys.view(np.intp)
    if (values[order[ties]] != values[order[ties + 1]]).any():
        # Values that differ only in their lost bits are still in the order of their indices.
        is_tied = np.zeros(len(order), bool)
        is_tied[ties] = is_tied[ties + 1] = True
        tied = order[is_tied]
        order[is_tied] = tied[np.argsort(values[tied], kind="stable")]
    return order


def _ordered_bits(values: npt.NDArray[Any]) -> npt.NDArray[np.uint64]:
    """Map values to unsigned integers in the same order, from 0."""
    if values.dtype.kind == "f":
        # Adding 0 turns -0.0 into 0.0. The bits of negative floats run backwards.
        keys = np.add(values, 0.0, dtype=np.float64).view(np.int64)
        if keys.min() < 0:
            keys[keys < 0] ^= np.iinfo(np.int64).max
    else:
        keys = values.astype(np.uint64 if values.dtype.kind == "u" else np.int64)
    keys -= keys.min()
    return np.asarray(keys.view(np.uint64))

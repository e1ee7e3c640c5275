"""Makes a small sketch of a set of ids, by which two shards show that they overlap.

It is one-permutation hashing with b-bit minima: ids fall into bins, and each bin
keeps 3 bits of its first id. An empty bin is filled at random. So one in eight absent ids fits any sketch,
which therefore cannot confirm an id.
"""

import os
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from evalframe.counts.fast.codes import Array

_BINS, _VALUES = 512, 8
IDS_KEPT = 4 * _BINS
"""The number of ids with the smallest hashes that make a sketch. So many leave few bins empty."""
_LEAST_MATCHES = 108
"""Disjoint sets match in 64 bins on average, and in this many once in 40 million pairs."""
_NEIGHBOURS = 100
_ODD = np.uint64(0x9E3779B97F4A7C15)


def of_keys(keys: pl.Series) -> str:
    """Sketch a set of ids from their 64-bit keys."""
    most = np.uint64(min(int(2**64 * IDS_KEPT / max(len(keys), 1)), 2**64 - 1))
    hashes = (chunk.to_numpy().view(np.uint64) * _ODD for chunk in keys.get_chunks())
    return of_hashes(np.concatenate([np.empty(0, np.uint64), *(chunk[chunk <= most] for chunk in hashes)]))


def of_hashes(hashes: Array) -> str:
    """Sketch a set of ids from its smallest hashes, as a text with a digit for each bin."""
    mixed = np.sort(hashes.astype(np.uint64))
    for _ in range(2):
        mixed = (mixed ^ (mixed >> np.uint64(32))) * _ODD
    mixed >>= np.uint64(40)
    digits = np.frombuffer(os.urandom(_BINS), np.uint8) % _VALUES
    bins, firsts = np.unique(mixed % _BINS, return_index=True)
    digits[bins] = mixed[firsts] // _BINS % _VALUES
    return (digits + ord("0")).tobytes().decode()


def overlapping(sketches: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Yield the pairs of sketches that share over about an eighth of their ids, among near neighbours."""
    table: Array = np.frombuffer("".join(sketches).encode(), np.uint8).reshape(-1, _BINS)
    for at in range(1, len(table)):
        start = max(at - _NEIGHBOURS, 0)
        for other in np.flatnonzero((table[start:at] == table[at]).sum(axis=1) >= _LEAST_MATCHES):
            yield start + int(other), at

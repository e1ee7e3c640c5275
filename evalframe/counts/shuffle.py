"""Renumbers the buckets of a saved evaluation in secret.

The bucket of a name is public arithmetic, and in a small log a bucket holds one person. Only whoever has the
file's key, if it has one, can put the numbers back.
"""

import hashlib
import os
from dataclasses import dataclass

import polars as pl

from evalframe.counts import slice_counts
from evalframe.errors import InputError, UsageError, argument
from evalframe.rows import buckets

Tables = dict[str, pl.DataFrame]


@dataclass(frozen=True)
class Shuffle:
    """A secret permutation of the buckets, which a key can reproduce from the public salt."""

    salt: bytes
    seed: bytes

    @classmethod
    def new(cls, key: str | None) -> "Shuffle":
        """Draw a permutation. Without a key, nobody can undo it."""
        salt = os.urandom(16)
        return cls(salt, os.urandom(32) if key is None else _seed(key, salt))

    @classmethod
    def reopened(cls, public: dict[str, str], key: str, where: str) -> "Shuffle":
        """Rebuild a saved file's permutation from its key, or refuse a wrong key."""
        salt = bytes.fromhex(public["salt"])
        if (shuffle := cls(salt, _seed(key, salt))).public != public:
            raise InputError(f"{where} was not saved with this {argument('key')}. Give its own, or none.")
        return shuffle

    @property
    def public(self) -> dict[str, str]:
        """The salt and a check value, which the file holds so that a key can be verified."""
        return {"salt": self.salt.hex(), "check": self._hash("check").hex()}

    def renumbered(self, tables: Tables) -> Tables:
        """Permute the tables' buckets, and sort by them, since the row order would show the old numbers."""
        return {
            name: _with(table, self._order(name)).sort("bucket") if "bucket" in table else table
            for name, table in tables.items()
        }

    def restored(self, tables: Tables) -> Tables:
        """Undo `renumbered`."""
        return {
            name: _with(table, self._order(name).arg_sort()) if "bucket" in table else table
            for name, table in tables.items()
        }

    def _hash(self, text: str) -> bytes:
        return hashlib.blake2b(text.encode(), key=self.seed, digest_size=16).digest()

    def _order(self, table: str) -> pl.Series:
        count = slice_counts.BUCKETS if table == "slice_counts" else buckets.BUCKETS
        return pl.Series(sorted(range(count), key=lambda at: self._hash(f"{at} of {count}")))


def _seed(key: str, salt: bytes) -> bytes:
    if not (isinstance(key, str) and key):
        raise UsageError(f"{argument('key')} takes a secret as text. Give one, or leave it out.")
    return hashlib.scrypt(key.encode(), salt=salt, n=1 << 14, r=8, p=1, dklen=32)


def _with(table: pl.DataFrame, numbers: pl.Series) -> pl.DataFrame:
    return table.with_columns(bucket=numbers.gather(table["bucket"]).cast(table.schema["bucket"]))

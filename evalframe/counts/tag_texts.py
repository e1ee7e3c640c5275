"""Decodes the texts that stand for sets of tags, without ever building a matrix of cases by labels."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from evalframe.counts.settings import Settings
from evalframe.errors import InputError, listing
from evalframe.rows import tags
from evalframe.schema.spellings import key_of

_JSON = r"""(?s)^\[(\s*|["\d-].*|(true|false|null)\b.*)\]$"""
_WRITTEN = r"""(?s)^\s*(set\(\)|\[[^\[\]]*\]|[{(][-\d\s,.]*[})]|[\[{(]\s*(np\.\w+\()?["'].*[\]})])\s*$"""
"""A list, a tuple or a set, as JSON or Python writes it."""
_WRAPPERS = r"\bnp\.\w+\(|^\s*set\(\)"
_ITEM = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s,\[\]{}()][^,\[\]{}()]*"""


class Entries(NamedTuple):
    """A sparse matrix of tags: row `rows[i]` of a column has the tag `words[tags[i]]`."""

    height: int
    rows: Any
    tags: Any
    words: list[str]


def entries_of(texts: pl.Series, flags: Sequence[str], separator: str | None) -> Entries:
    """Decode a column of sets. `flags` are the labels of the bits, in sets that were encoded from flags."""
    is_flagged = texts.str.starts_with(tags.FLAGGED).fill_null(False)
    bodies = texts.str.slice(1)
    rows, found, words = _of_lists(bodies.set(is_flagged, None) if flags else bodies, separator)
    if flags and is_flagged.any():
        for misfit in texts.filter(texts.str.starts_with(tags.MISFIT)).head(1):
            raise InputError(
                f"A row holds a vector of {misfit.removeprefix(tags.MISFIT)} flags, and there are "
                f"{len(flags)} labels. Every row needs one for each: mend or remove the others."
            )
        own, bits = _of_flags(bodies.filter(is_flagged), flags)
        rows = np.concatenate([rows, is_flagged.arg_true().to_numpy()[own]])
        found, words = np.concatenate([found, bits + len(words)]), [*words, *flags]
    return Entries(len(texts), rows, found, words)


def _of_flags(bodies: pl.Series, flags: Sequence[str]) -> tuple[Any, Any]:
    numbers = bodies.str.split(",").explode() if len(flags) > tags.BITS else bodies
    words, rows, found = -(-len(flags) // tags.BITS), [], []
    rest = numbers.cast(pl.Int64).to_numpy()
    if len(faults := np.flatnonzero(rest < 0)):
        start = faults[0] % words * tags.BITS
        raise tags.not_a_flag(
            f"A column of {listing(flags[start : start + tags.BITS], 4)} holds another value"
        )
    at = np.arange(len(rest))
    # The lowest bit of each in turn, so that the work follows the tags and not the labels.
    while len(at := at[rest != 0]):
        rest = rest[rest != 0]
        lowest = rest & -rest
        rows.append(at // words)
        found.append(np.bitwise_count(lowest - 1) + at % words * tags.BITS)
        rest = rest ^ lowest
    return np.concatenate([at, *rows]), np.concatenate([at, *found])


def _of_lists(bodies: pl.Series, separator: str | None) -> tuple[Any, Any, list[str]]:
    joined = bodies.str.replace_all(separator, tags.BETWEEN, literal=True) if separator else bodies
    lists = joined.str.split(tags.BETWEEN)
    if (is_written := bodies.str.contains(_WRITTEN if separator == "," else _JSON).fill_null(False)).any():
        lists = pl.select(
            pl.when(is_written)
            .then(bodies.str.replace_all(_WRAPPERS, "").str.extract_all(_ITEM))
            .otherwise(lists)
        ).to_series()
    sizes = lists.list.len().fill_null(0)
    items = lists.filter(sizes > 0).explode().cast(pl.String).cast(pl.Categorical(pl.Categories.random()))
    found, spelled = items.to_physical().to_numpy(), items.unique()
    words = [""] * (int(found.max(initial=0)) + 1)
    for at, word in zip(spelled.to_physical(), spelled, strict=True):
        words[at] = _unquoted(word) if is_written.any() else word
    return np.repeat(np.arange(len(bodies)), sizes.to_numpy()), found, words


def _unquoted(word: str) -> str:
    if re.fullmatch(r"(?s)'.*'", word):
        return word[1:-1].replace("\\'", "'").replace("\\\\", "\\")
    with suppress(ValueError):
        return str(json.loads(word) or "") if word.startswith('"') or word == "null" else word
    return word


def spelled_alike(truths: pl.Series, settings: Settings) -> list[str]:
    """Respell each truth so that equal sets of tags have equal texts."""
    entries = entries_of(truths, settings.truth_flags, settings.separator)
    found: list[set[str]] = [set() for _ in truths]
    words = [str(key_of(word)) for word in entries.words]
    for row, tag in zip(entries.rows.tolist(), entries.tags.tolist(), strict=True):
        found[row].add(words[tag])
    return [", ".join(sorted(each - {""})) for each in found]

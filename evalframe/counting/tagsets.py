"""The sets of tags in a multilabel log. In its tables a truth or a prediction is the number of a set."""

import json
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from evalframe.counting import labels
from evalframe.counting.labels import Classes
from evalframe.counting.raw import RawCounts, Settings
from evalframe.errors import InputError, argument, listing, quoted
from evalframe.reading import tags
from evalframe.reading.spellings import is_missing, key_of

_ITEM = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s,\[\]{}()][^,\[\]{}()]*"""


@dataclass(frozen=True, eq=False)
class TagSets:
    matrix: sparse.csr_array
    """A row for each distinct set, and a column for each label."""
    left_out: tuple[str, ...]
    """Tags of the log that the answers have no column for."""

    @cached_property
    def _by_label(self) -> sparse.csc_array:
        return self.matrix.tocsc()

    def holding(self, codes: Collection[int]) -> Any:
        """For each set, whether it has any of these labels."""
        found = np.zeros(self.matrix.shape[0], bool)
        found[self._by_label[:, list(codes)].indices] = True
        return found

    def outcomes(self, truth: Any, answer: Any) -> list[sparse.csr_array]:
        """The tp, fp and fn of some cells: a row for each, and a column for each label."""
        true, answered = self.matrix[truth], self.matrix[answer]
        right = true.multiply(answered)
        return [right, answered - right, true - right]


class _Entries(NamedTuple):
    """Row `rows[i]` of a column has the tag `words[tags[i]]`."""

    height: int
    rows: Any
    tags: Any
    words: list[str]


def _entries(texts: pl.Series, flags: Sequence[str], separator: str | None) -> _Entries:
    is_flagged = texts.str.starts_with(tags.FLAGGED).fill_null(False)
    bodies = texts.str.slice(1)
    rows, found, words = _of_lists(bodies.set(is_flagged, None) if flags else bodies, separator)
    if flags and is_flagged.any():
        own, bits = _of_flags(bodies.filter(is_flagged), flags)
        rows = np.concatenate([rows, is_flagged.arg_true().to_numpy()[own]])
        found, words = np.concatenate([found, bits + len(words)]), [*words, *flags]
    return _Entries(len(texts), rows, found, words)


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
    if (is_written := _are_written_lists(bodies, separator)).any():
        lists = pl.select(
            pl.when(is_written).then(bodies.str.extract_all(_ITEM)).otherwise(lists)
        ).to_series()
    sizes = lists.list.len().fill_null(0)
    items = lists.filter(sizes > 0).explode().cast(pl.String).cast(pl.Categorical(pl.Categories.random()))
    found, spelled = items.to_physical().to_numpy(), items.unique()
    words = [""] * (int(found.max(initial=0)) + 1)
    for at, word in zip(spelled.to_physical(), spelled, strict=True):
        words[at] = _unquoted(word) if is_written.any() else word
    return np.repeat(np.arange(len(bodies)), sizes.to_numpy()), found, words


def _are_written_lists(bodies: pl.Series, separator: str | None) -> pl.Series:
    """As JSON or Python writes one."""
    pattern = r"(?s)^\s*[\[{(].*[\]})]\s*$" if separator == "," else r"""(?s)^\[(\s*|["'\d-].*)\]$"""
    return bodies.str.contains(pattern).fill_null(False)


def _unquoted(word: str) -> str:
    if re.fullmatch(r"(?s)'.*'", word):
        return word[1:-1].replace("\\'", "'").replace("\\\\", "\\")
    with suppress(ValueError):
        return str(json.loads(word) or "") if word.startswith('"') or word == "null" else word
    return word


class Tagger:
    """Finds the labels and the sets in a log's cells, and numbers the sets of any of its tables."""

    def __init__(self, counts: RawCounts) -> None:
        self._settings, self._cells = counts.settings, counts.cells
        sides = [self._read(counts.cells[side]) for side in ("truth", "prediction")]
        declared = counts.settings.labels or ()
        true, answered = ([word for word in side.words if not is_missing(word, declared)] for side in sides)
        self.classes, left_out = _labels(counts.settings, true, answered)
        # Equal sets have equal sums of these, and two different ones do so once in 2**64.
        self._marks = np.random.default_rng(0).integers(0, 2**64, len(self.classes.names), np.uint64)
        matrix = sparse.vstack([self._matrix(side) for side in sides], format="csr")
        sums = self._sums(matrix)
        order = np.argsort(sums)
        is_first = np.append(True, np.diff(sums[order]) > 0)
        numbers = np.empty(len(sums), np.int32)
        numbers[order] = np.cumsum(is_first) - 1
        self._known, self._of_cells = (
            sums[order[is_first]],
            dict(zip(("truth", "prediction"), np.split(numbers, 2), strict=True)),
        )
        self.sets = TagSets(matrix[order[is_first]], left_out)

    def numbered(self, column: pl.Series, table: pl.DataFrame) -> pl.Series:
        """Null for a set that no counted row has."""
        if table is self._cells:
            return pl.Series(column.name, self._of_cells[column.name])
        texts = column.unique().drop_nulls().cast(pl.String)
        sums = self._sums(self._matrix(self._read(texts)))
        numbers = np.searchsorted(self._known, sums).clip(0, len(self._known) - 1)
        known = pl.Series(numbers, dtype=pl.Int32).set(pl.Series(self._known[numbers] != sums), None)
        return column.cast(pl.String).replace_strict(texts, known, default=None, return_dtype=pl.Int32)

    def _read(self, texts: pl.Series) -> _Entries:
        settings = self._settings
        flags = settings.truth_flags if texts.name == "truth" else settings.answer_flags
        return _entries(texts, flags, settings.separator)

    def _matrix(self, entries: _Entries) -> sparse.csr_array:
        codes = np.array([self.classes.codes.get(key_of(word), -1) for word in entries.words], np.int32)[
            entries.tags
        ]
        rows, codes = entries.rows[codes >= 0], codes[codes >= 0]
        # Booleans, so that a tag given twice counts once.
        found = sparse.csr_array(
            (np.ones(len(rows), bool), (rows, codes)), (entries.height, len(self.classes.names))
        )
        return found.astype(np.int8)

    def _sums(self, matrix: sparse.csr_array) -> Any:
        running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(self._marks[matrix.indices])])
        return np.diff(running[matrix.indptr])


def _labels(settings: Settings, true: list[str], answered: list[str]) -> tuple[Classes, tuple[str, ...]]:
    """With the tags that are left out."""
    columns = list(settings.answer_flags or settings.score_labels)
    true = list(dict.fromkeys([*settings.truth_flags, *true]))
    if len({*true, *answered}) > labels.MAX_CLASSES:
        raise InputError(
            f"The log has more than {labels.MAX_CLASSES:,} distinct tags, the limit. Check "
            f"{argument('separator')}."
        )
    if not (columns or true or answered or settings.labels):
        raise InputError(f"No row of the log has a tag. Check the export, or declare {argument('labels')}.")
    every = labels.settle([columns, true, answered], None if columns else settings.labels)

    def codes_of(words: Sequence[object]) -> list[int]:
        return list(dict.fromkeys(every.codes[key_of(word)] for word in words))

    def names_of(codes: Collection[int]) -> list[Any]:
        return every.names.gather(sorted(codes)).to_list()

    wanted, known = codes_of(columns or settings.labels or settings.truth_flags), set(codes_of(true))
    if len(wanted) < len(columns):
        raise InputError(f"A label has two columns: {listing(columns)}. List each once.")
    if settings.truth_flags and (unknown := set(codes_of(columns or answered)) - known):
        raise InputError(
            f"{argument('truth')} has no column for {quoted(names_of(unknown))}. Give every label its column."
        )
    if (
        known
        and (answers := set(codes_of(columns or answered))).isdisjoint(known)
        and len(answers) > 1
        and len(known) > 1
        and not settings.labels
    ):
        raise InputError(
            f"The truth and the answers share no tag: {quoted(names_of(known), 6)} against "
            f"{quoted(names_of(answers), 6)}. Use the same names for both, check {argument('separator')}, or "
            f"declare {argument('labels')}."
        )
    if columns and settings.labels:
        wanted = [every.find(label) for label in labels.settle([columns], settings.labels).names]  # type: ignore[misc]
        wanted = [code for code in wanted if code in codes_of(columns)]
    wanted = wanted or list(range(len(every.names)))
    places = {code: at for at, code in enumerate(wanted)}
    kept = Classes(
        every.names.gather(wanted),
        {key: places[code] for key, code in every.codes.items() if code in places},
        every.look_alikes,
    )
    return kept, tuple(map(str, names_of(set(range(len(every.names))) - places.keys())))


def spelled_alike(truths: pl.Series, settings: Settings) -> list[str]:
    """The same text for the same set."""
    entries = _entries(truths, settings.truth_flags, settings.separator)
    found: list[set[str]] = [set() for _ in truths]
    words = [str(key_of(word)) for word in entries.words]
    for row, tag in zip(entries.rows.tolist(), entries.tags.tolist(), strict=True):
        found[row].add(words[tag])
    return [", ".join(sorted(each - {""})) for each in found]

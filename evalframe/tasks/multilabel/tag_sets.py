"""The sets of tags in a multilabel log. In its tables a truth or a prediction is the number of a set."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from evalframe.counts.limits import MAX_CLASSES
from evalframe.counts.raw import RawCounts
from evalframe.counts.settings import Settings
from evalframe.counts.tag_texts import Entries, entries_of
from evalframe.errors import InputError, argument, listing, quoted
from evalframe.rows import tags
from evalframe.schema.spellings import is_missing, key_of
from evalframe.tasks import labels
from evalframe.tasks.labels import Classes


@dataclass(frozen=True, eq=False)
class TagSets:
    """The distinct sets of labels in a log, truths and predictions alike."""

    matrix: sparse.csr_array
    """A row for each distinct set, and a column for each label."""

    @cached_property
    def _by_column(self) -> sparse.csc_array:
        return self.matrix.tocsc()

    def holding(self, codes: Collection[int]) -> Any:
        """For each set, whether it has any of these labels."""
        found = np.zeros(self.matrix.shape[0], bool)
        found[self._by_column[:, list(codes)].indices] = True
        return found

    def by_label(self, sets: Any, values: Any) -> Any:
        """Sum an array of values for each label that the matching sets hold."""
        return np.bincount(sets, values, self.matrix.shape[0]) @ self.matrix

    def outcomes(self, truth: Any, answer: Any) -> list[sparse.csr_array]:
        """The tp, fp and fn of some cells: a row for each, and a column for each label."""
        true, answered = self.matrix[truth], self.matrix[answer]
        right = true.multiply(answered)
        return [right, answered - right, true - right]


class Tagger:
    """Finds the labels and the sets in a log's cells, and numbers the sets of any of its tables."""

    def __init__(self, counts: RawCounts) -> None:
        self._settings, self._cells = counts.settings, counts.cells
        sides = [self._read(counts.cells[side]) for side in ("truth", "prediction")]
        declared = counts.settings.labels or ()
        true, answered = ([word for word in side.words if not is_missing(word, declared)] for side in sides)
        self.classes, self.left_out = _labels(counts.settings, true, answered)
        _refuse_flags_as_tags(counts, sides[0], self.classes)
        # Equal sets have equal sums of these, and two different ones do so once in 2**64.
        self._marks = np.random.default_rng(0).integers(0, 2**64, len(self.classes.names), np.uint64)
        matrix = sparse.vstack([self._matrix(side) for side in sides], format="csr")
        sums = self._sums(matrix)
        order = np.argsort(sums)
        is_first = np.append(True, np.diff(sums[order]) > 0)
        numbers = np.empty(len(sums), np.int32)
        numbers[order] = np.cumsum(is_first) - 1
        self._known = sums[order[is_first]]
        self._of_cells = dict(zip(("truth", "prediction"), np.split(numbers, 2), strict=True))
        self.sets = TagSets(matrix[order[is_first]])

    def numbered(self, column: pl.Series, table: pl.DataFrame) -> pl.Series:
        """Replace each text of a column by the number of its set, or by null if no counted row has it."""
        if table is self._cells:
            return pl.Series(column.name, self._of_cells[column.name])
        texts = column.unique().drop_nulls().cast(pl.String)
        sums = self._sums(self._matrix(self._read(texts)))
        numbers = np.searchsorted(self._known, sums).clip(0, len(self._known) - 1)
        known = pl.Series(numbers, dtype=pl.Int32).set(pl.Series(self._known[numbers] != sums), None)
        return column.cast(pl.String).replace_strict(texts, known, default=None, return_dtype=pl.Int32)

    def _read(self, texts: pl.Series) -> Entries:
        settings = self._settings
        flags = settings.truth_flags if texts.name == "truth" else settings.answer_flags
        return entries_of(texts, flags, settings.separator)

    def _matrix(self, entries: Entries) -> sparse.csr_array:
        of_words = np.array([self.classes.codes.get(key_of(word), -1) for word in entries.words], np.int32)
        codes = of_words[entries.tags]
        rows, codes = entries.rows[codes >= 0], codes[codes >= 0]
        # Booleans, so that a tag given twice counts once.
        found = sparse.csr_array(
            (np.ones(len(rows), bool), (rows, codes)), (entries.height, len(self.classes.names))
        )
        return found.astype(np.int8)

    def _sums(self, matrix: sparse.csr_array) -> Any:
        running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(self._marks[matrix.indices])])
        return np.diff(running[matrix.indptr])


def _refuse_flags_as_tags(counts: RawCounts, truths: Entries, classes: Classes) -> None:
    if counts.settings.truth_flags or counts.settings.labels or not classes.codes.keys() <= {-1, 0, 1}:
        return
    sizes = np.bincount(truths.rows, minlength=truths.height)
    if sizes.min() == sizes.max() > len(classes.names) and counts.cells["n"].sum() >= tags.TELLING_ROWS:
        raise InputError(
            f"Every row of {counts.origin.column('truth')!r} has {sizes[0]} marks of "
            f"{listing(classes.names)}, so they look like a flag for each label, and not like tags. Give "
            f"each label a column of 0 and 1, and name those in {argument('truth')}."
        )


def _labels(settings: Settings, true: list[str], answered: list[str]) -> tuple[Classes, tuple[str, ...]]:
    """Decide the labels of the log, and list the tags that the predictions have no column for."""
    columns = list(settings.answer_flags or settings.score_labels)
    true = list(dict.fromkeys([*settings.truth_flags, *true]))
    if len({*true, *answered}) > MAX_CLASSES:
        raise InputError(
            f"The log has more than {MAX_CLASSES:,} distinct tags, the limit. Check {argument('separator')}."
        )
    if not (columns or true or answered or settings.labels):
        raise InputError(f"No row of the log has a tag. Check the export, or declare {argument('labels')}.")
    every = labels.classes_of([columns, true, answered], None if columns else settings.labels)

    def codes_of(words: Iterable[object]) -> list[int]:
        return list(dict.fromkeys(code for word in words if (code := every.find(word)) is not None))

    wanted = codes_of(columns or settings.labels or settings.truth_flags) or list(range(len(every.names)))
    if len(wanted) < len(columns):
        raise InputError(f"A label has two columns: {listing(columns)}. List each once.")
    if columns and settings.labels:
        own = set(wanted)
        wanted = [
            code for code in codes_of(labels.classes_of([columns], settings.labels).names) if code in own
        ]
    _check_vocabulary(settings, every.names, set(codes_of(true)), set(codes_of(columns or answered)))
    places = {code: at for at, code in enumerate(wanted)}
    codes = {key: places[code] for key, code in every.codes.items() if code in places}
    left_out = tuple(str(name) for code, name in enumerate(every.names) if code not in places)
    return Classes(every.names.gather(wanted), codes, every.look_alikes), left_out


def _check_vocabulary(settings: Settings, names: pl.Series, true: set[int], answered: set[int]) -> None:
    def listed(codes: set[int]) -> str:
        return quoted(names.gather(sorted(codes)), 6)

    if settings.truth_flags and answered - true:
        raise InputError(
            f"{argument('truth')} has no column for {listed(answered - true)}. Give every label its column."
        )
    if min(len(true), len(answered)) > 1 and true.isdisjoint(answered) and not settings.labels:
        raise InputError(
            f"The truth and the answers share no tag: {listed(true)} against {listed(answered)}. Use the "
            f"same names for both, check {argument('separator')}, or declare {argument('labels')}."
        )

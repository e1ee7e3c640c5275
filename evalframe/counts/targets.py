"""Decides what counting does differently for a single-label log and for a multilabel one.

A set of tags is counted as one text, so most of counting is the same for both. The rest is here.
"""

import math
import struct
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import Any

import polars as pl

from evalframe.counts import limits
from evalframe.counts.raw import distinct
from evalframe.counts.settings import Settings
from evalframe.errors import InputError, UsageError, argument, listing
from evalframe.rows import tags
from evalframe.rows.engines.protocol import AnyExpr, AnyType
from evalframe.rows.numbers import number
from evalframe.schema.spellings import fold_case, is_missing, key_of


class Target(ABC):
    """The kind of value that a log's truth and prediction hold, and how that changes the counting."""

    most_values: float
    """The most distinct values that the truth or the prediction may have."""
    has_few_values: bool
    """Whether values repeat enough to be worth numbering. Sets of tags are mostly distinct text."""
    scored_by: tuple[str, ...]
    """The columns of a cell, beside its keys, by which scores are kept."""
    has_class_scores: bool = False
    """Whether each of several exclusive classes has a score, so that the true class has a rank."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._threshold = 0.5 if settings.threshold is None else settings.threshold

    @abstractmethod
    def predicted(
        self, ns: Any, scores: Sequence[str], schema: Mapping[str, AnyType], model: str | None = None
    ) -> AnyExpr:
        """Derive a prediction from the score columns, at the threshold of this model if it has its own."""

    @abstractmethod
    def blanks(self, table: pl.DataFrame, column: str, names: dict[str, str]) -> list[Any]:
        """List the spellings in the truth or the prediction of some counts that mean no value."""

    @abstractmethod
    def truth_keys(self, truths: pl.DataFrame) -> dict[Any, str]:
        """Map each spelling in the models' truths to a text that is equal when their meaning is."""

    @abstractmethod
    def too_many_cells(self) -> InputError:
        """Return the error for counts that pass `Settings.most_cells`."""


class SingleLabelTarget(Target):
    """The target of a binary or multiclass log, in which each case has exactly one class."""

    most_values, has_few_values, scored_by = limits.MAX_CLASSES, True, ("truth", "prediction")

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.has_class_scores = settings.score == "classes"

    def predicted(
        self, ns: Any, scores: Sequence[str], schema: Mapping[str, AnyType], model: str | None = None
    ) -> AnyExpr:
        labels = self._settings.score_labels
        if self._settings.prediction == "top":
            labelled = zip(scores, labels, strict=True)
            return ns.coalesce(
                *(ns.when(number(ns, role) == ns.col("top")).then(ns.lit(label)) for role, label in labelled)
            )
        own = None if model is None else self._settings.threshold_of(model)
        role = scores[self._positive_column() if labels else 0]
        return _is_flagged(ns, schema, role, self._threshold if own is None else own)

    def blanks(self, table: pl.DataFrame, column: str, names: dict[str, str]) -> list[Any]:
        if len(spellings := spellings_in(table[column])) > self.most_values:
            limits.check_classes(table, names)
        blanks = (each for each in spellings if is_missing(each, self._settings.labels or ()))
        return [each for each in blanks if column != "prediction" or not self._settings.is_abstention(each)]

    def truth_keys(self, truths: pl.DataFrame) -> dict[Any, str]:
        spelled, declared = pl.concat(truths).unique().drop_nulls(), self._settings.labels or ()
        return {label: str(key_of(label)) for label in spelled if not is_missing(label, declared)}

    def too_many_cells(self) -> InputError:
        fix = f"A column in {argument('by')} may be an id or a timestamp: slice by something coarser."
        return limits.too_many_cells(self._settings, "labels", fix)

    def _positive_column(self) -> int:
        settings = self._settings
        keys = [fold_case(key_of(label)) for label in settings.score_labels]
        positive = 1 if settings.positive is None and set(keys) <= {0, 1} else settings.positive
        if len(keys) > 2:
            raise UsageError(
                f"{argument('threshold')} cannot choose among {len(keys)} classes. Leave it out for the top "
                f"class, or give {argument('score')} one column and name its class with "
                f"{argument('positive')}."
            )
        if positive is None or fold_case(key_of(positive)) not in keys:
            raise UsageError(
                f"{argument('threshold')} cuts the score of one class. Name it with {argument('positive')}: "
                f"one of {listing(settings.score_labels)}."
            )
        return keys.index(fold_case(key_of(positive)))


class MultilabelTarget(Target):
    """The target of a log in which each case has a set of tags, encoded as in `rows.tags`."""

    most_values, has_few_values, scored_by = math.inf, False, ("truth",)

    def predicted(
        self, ns: Any, scores: Sequence[str], schema: Mapping[str, AnyType], model: str | None = None
    ) -> AnyExpr:
        cuts = zip(scores, self._settings.thresholds or repeat(self._threshold), strict=False)
        return tags.of_booleans(ns, [_is_flagged(ns, schema, role, cut) for role, cut in cuts])

    def blanks(self, table: pl.DataFrame, column: str, names: dict[str, str]) -> list[Any]:
        return [""] if (table[column] == "").any() else []

    def truth_keys(self, truths: pl.DataFrame) -> dict[Any, str]:
        from evalframe.counts.tag_texts import spelled_alike

        # Models may list the same tags in different orders.
        is_same = truths.select((pl.min_horizontal(pl.all()) == pl.max_horizontal(pl.all())).all()).item()
        spelled = pl.concat(truths).unique()
        texts = spelled.filter(spelled != "")
        return dict(zip(texts, texts if is_same else spelled_alike(texts, self._settings), strict=True))

    def too_many_cells(self) -> InputError:
        fix = "Evaluate a sample of its cases, or fewer labels at a time."
        return limits.too_many_cells(self._settings, "sets of tags", fix)


def target_of(settings: Settings) -> Target:
    """Choose the target of a log. Nothing else in counting asks whether a log is multilabel."""
    return MultilabelTarget(settings) if settings.multilabel else SingleLabelTarget(settings)


def spellings_in(column: pl.Series) -> list[Any]:
    """List a column's distinct values, unless its type leaves null as the only way to be blank."""
    if column.dtype.is_integer() or column.dtype == pl.Boolean:
        return []
    return [each for each in distinct(column) if each is not None]


def _is_flagged(ns: Any, schema: Mapping[str, AnyType], role: str, threshold: float) -> AnyExpr:
    if schema[role] == ns.Float32 and abs(threshold) < 3e38:
        # A 32-bit 0.7 lies just under 0.7, and must still pass a threshold of 0.7.
        (threshold,) = struct.unpack("f", struct.pack("f", threshold))
    return number(ns, role) >= threshold

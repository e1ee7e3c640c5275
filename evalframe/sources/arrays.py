"""Turns the arrays of `evaluate(y_true, y_pred)` into a table, and its keywords into names of columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from evalframe.errors import InputError, UsageError, argument, listing
from evalframe.options import ONE_COLUMN_ROLES, Auto
from evalframe.schema.spellings import fold_case, key_of
from evalframe.sources.frames import is_column, is_table, series_of

ROW = "row"
"""The column of each row's position in the arrays."""
_ONE_ARRAY = [*(role for role in ONE_COLUMN_ROLES if role != "truth"), "time"]
_SLICES = ("by", "explore", "strata")
_ROWS_SUMMED = 30
"""In fewer rows, two models may be opposites by chance."""


def are_arrays(y_pred: Any, score: Any) -> bool:
    """Whether the first two arguments and `score` hold values, where they would otherwise name columns."""
    items = list(score.values()) if isinstance(score, Mapping) else score
    are_names = isinstance(items, list | tuple) and all(isinstance(each, str) for each in items)
    return y_pred is not None or not (score is None or isinstance(score, str) or are_names)


def as_log(y_true: Any, y_pred: Any, keywords: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return columns by name, or such columns for each model, and the keywords that describe them."""
    truths, answers, scores = _named(y_true), _named(y_pred), _named(keywords["score"])
    is_flags = truths is not None and truths.keys() == (answers or scores or {}).keys()
    if isinstance(y_true, str) or (truths is not None and not is_flags) or isinstance(y_true, pl.LazyFrame):
        raise UsageError(
            f"With a table or a path, name the columns, as in {argument('truth', 'y_true')} "
            f"{argument('prediction', 'y_pred')} {argument('score', 'p')}. With arrays, the true labels "
            "come first; if they are a frame of tags, the other arrays need the same columns."
        )
    for name in ("truth", "prediction", "truth_from"):
        if not isinstance(keywords[name], Auto | None):
            raise UsageError(
                f"With arrays, the true labels and the predictions come first. Leave out {argument(name)}."
            )
    if is_flags or answers is None:
        models = {} if is_flags or scores is None or _are_classes(scores, y_true, y_pred) else scores
    else:
        models = answers
        if _sum_to_one(answers):
            raise UsageError(
                f"The predictions {listing(answers)} sum to 1 in each row, so they are classes and not "
                f"models. Pass each row's label or, if they are probabilities, pass them as "
                f"{argument('score')}."
            )
        if keywords["score"] is not None and (scores or {}).keys() != answers.keys():
            raise UsageError(
                f"{argument('score')} needs an array for each model, under the keys of the predictions: "
                f"{listing(answers)}."
            )
    own = {model: ((answers or {}).get(model), (scores or {}).get(model)) for model in models}
    if any(_width(each) > 1 for pair in own.values() for each in pair):
        if len({tuple(map(_width, pair)) for pair in own.values()}) > 1:
            raise UsageError("The models' arrays differ in their number of columns. Give them all one shape.")
        # A list of columns cannot hold matrices, so each model is a source of its own.
        logs = {model: _Table().log(y_true, *pair, keywords) for model, pair in own.items()}
        (_, named), *_ = logs.values()
        return {model: log for model, (log, _) in logs.items()}, named | {"id": named["id"] or ROW}
    if not models:
        if is_column(y_pred) and _has_fractions("y_pred", y_pred) and not _has_fractions("y_true", y_true):
            raise UsageError(
                "y_pred holds fractions, so it looks like scores. If it is, call evaluate(y_true, score=...)."
            )
        return _Table().log(y_true, y_pred, keywords["score"], keywords)
    table = _Table()
    predictions = [table.add(model, each) for model, each in (answers or {}).items()]
    columns = [
        table.add(f"{model}_score" if answers else model, (scores or {})[model]) for model in models if scores
    ]
    log, named = table.log(y_true, None, None, keywords)
    return log, named | {"prediction": predictions or None, "score": columns or None}


class _Table:
    """Collects arrays under names that differ."""

    def __init__(self) -> None:
        self._columns: dict[str, Any] = {}

    def add(self, name: str, values: Any) -> str:
        """Add an array, and return the name of its column."""
        if hasattr(values := _only_column(values), "tocsr"):
            raise InputError(f"{name} is a sparse matrix. Pass its toarray(), or lists of tags.")
        if not is_column(values):
            given = f"the shape {values.shape}" if hasattr(values, "shape") else f"a {type(values).__name__}"
            raise UsageError(
                f"With arrays, {name} takes a list, an array or a Series, with one value per row. It was "
                f"given {given}."
            )
        first, other = next(iter(self._columns.items()), (name, values))
        if len(other) != len(values):
            raise InputError(
                f"The arrays differ in length: {first} has {len(other):,} and {name} has {len(values):,}. "
                "Give each one value per row."
            )
        while name in self._columns:
            name += "_"
        self._columns[name] = values
        return name

    def log(
        self, y_true: Any, y_pred: Any, score: Any, keywords: dict[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Add every role's arrays."""
        given = {"truth": ("y_true", y_true), "prediction": ("y_pred", y_pred), "score": ("score", score)}
        if (tags := _named(y_true)) and _width(score) == len(tags) and _named(score) is None:
            keywords = keywords | {"labels": keywords["labels"] or list(tags)}
        named: dict[str, Any] = {role: self._of_labels(*each) for role, each in given.items()}
        named |= {
            role: self.add(role, keywords[role])
            for role in _ONE_ARRAY
            if not isinstance(keywords[role], Auto | None)
        }
        for role in _SLICES:
            columns = {self.add(name, each): name for name, each in _slices(role, keywords[role]).items()}
            named[role] = columns if role == "by" else list(columns)
        width = max(0 if _named(each) else _width(each) for each in (score, y_true))
        if keywords["labels"] is None and width > 1:
            named["labels"] = _labels_of(y_true, width)
        rows = len(next(iter(self._columns.values())))
        self.add(ROW, pl.int_range(rows, eager=True))
        return self._columns, keywords | named

    def _of_labels(self, name: str, values: Any) -> str | dict[str, str] | None:
        if (columns := _named(values)) is None:
            return None if values is None else self.add(name, values)
        return {label: self.add(f"{name}_{label}", each) for label, each in columns.items()}


def _named(given: Any) -> dict[str, Any] | None:
    """The arrays of a mapping, or of a frame with several columns."""
    if isinstance(given, Mapping):
        if len(named := {str(key): each for key, each in given.items()}) < max(len(given), 1):
            raise UsageError(
                f"A mapping of arrays needs keys that differ, and has {listing(given) or 'none'}."
            )
        return named
    return columns if len(columns := _columns_of(given)) > 1 else None


def _columns_of(given: Any) -> dict[str, Any]:
    is_frame = is_table(given) and hasattr(given, "shape")
    names = list(getattr(given, "column_names", None) or given.columns) if is_frame else []
    return {str(name): given[name] for name in names}


def _only_column(given: Any) -> Any:
    return next(iter(columns.values())) if len(columns := _columns_of(given)) == 1 else given


def _slices(role: str, given: Any) -> dict[str, Any]:
    """Name the arrays of a role that takes several. A Series has a name of its own."""
    if given is None or (isinstance(given, Sequence | Mapping) and not given):
        return {}
    if columns := _columns_of(given) or _named(given):
        return columns
    is_several = isinstance(given, list | tuple) and all(map(is_column, given))
    arrays, stem = given if is_several else [given], "slice" if role == "by" else role
    names = [getattr(each, "name", None) for each in arrays]
    return {
        str(name) if name and names.count(name) == 1 else f"{stem}{at + 1 if is_several else ''}": each
        for at, (name, each) in enumerate(zip(names, arrays, strict=True))
    }


def _width(values: Any) -> int:
    """The number of columns of a matrix, or of items in the first row of nested lists of numbers."""
    if getattr(values, "ndim", 1) == 2:
        return int(values.shape[1])
    first = values[0] if isinstance(values, list | tuple) and values else ()
    return len(first) if is_column(first) and any(isinstance(each, float) for each in first) else 0


def _labels_of(y_true: Any, width: int) -> list[Any] | None:
    """The classes in the order of scikit-learn's `classes_`, if there is one for each column."""
    truths = series_of("y_true", _only_column(y_true))
    if truths.dtype.is_nested():
        return list(range(width)) if _width(y_true) == width else None
    if isinstance(truths.dtype, pl.Categorical | pl.Enum):
        truths = truths.cast(pl.String)
    labels = truths.drop_nulls().unique().sort().to_list()
    return labels if len(labels) == width else [0, 1] if width == 2 and {*labels} <= {0, 1} else None


def _are_classes(scores: dict[str, Any], y_true: Any, y_pred: Any) -> bool:
    """Whether the keys of `score` are labels. Without predictions, keys that no label has are models."""
    truths = series_of("y_true", _only_column(y_true))
    labels = (truths.explode() if truths.dtype.is_nested() else truths).drop_nulls().unique().to_list()
    true, keys = ({fold_case(key_of(each)) for each in own} for own in (labels, scores))
    if true and true <= keys:
        return True
    if y_pred is None and true.isdisjoint(keys) and not _sum_to_one(scores):
        return False
    why = ", whose scores would not sum to 1" if y_pred is None and true.isdisjoint(keys) else ""
    raise UsageError(
        f"The keys of {argument('score')}, {listing(scores)}, are neither the labels, {listing(labels)}, nor "
        f"models{why}. Key it by every label, or give the predictions as a mapping with the same keys."
    )


def _has_fractions(name: str, values: Any) -> bool:
    if getattr(getattr(values, "dtype", None), "kind", "f") != "f" or not is_column(values):
        return False
    head = series_of(name, getattr(values, "iloc", values)[:_ROWS_SUMMED])
    head = head.explode() if head.dtype.is_nested() else head
    return head.dtype.is_float() and bool((head != head.round()).any())


def _sum_to_one(scores: dict[str, Any]) -> bool:
    heads = [series_of(name, each).head(_ROWS_SUMMED) for name, each in scores.items() if is_column(each)]
    are_numbers = all(each.dtype.is_numeric() or each.dtype == pl.Boolean for each in heads)
    if len(heads) < 2 or not are_numbers or {len(each) for each in heads} != {_ROWS_SUMMED}:
        return False
    total = pl.select(pl.sum_horizontal(each.cast(pl.Float64) for each in heads)).to_series()
    return bool(((total - 1).abs() < 0.001).all())

"""What the caller asked for: the arguments of `evaluate`, checked before any data is read."""

import codecs
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from numbers import Real
from typing import Any

from evalframe.errors import UsageError, argument

Label = bool | int | float | str


class Auto(Enum):
    """Find the column by its name."""

    AUTO = "auto"

    def __repr__(self) -> str:
        return "AUTO"


AUTO = Auto.AUTO


@dataclass(frozen=True)
class Request:
    """The arguments of `evaluate`, which documents them."""

    truth: str | Auto | None = AUTO
    prediction: str | Sequence[str] | Auto | None = AUTO
    model: str | Auto | None = AUTO
    fold: str | Auto | None = AUTO
    repeat: str | Auto | None = AUTO
    by: str | Sequence[str] | Mapping[str, str] | None = ()
    id: str | None = None
    weight: str | None = None
    count: str | None = None
    score: str | Sequence[str] | Mapping[Any, str] | None = None
    threshold: float | None = None
    score_bins: bool = False
    positive: Label | None = None
    labels: Iterable[Label] | None = None
    missing: str = "raise"
    encoding: str = "utf-8"
    sheet: str | int | None = None
    time: str | None = None
    """A job's time column, which is counted as one more slice."""

    def __post_init__(self) -> None:
        self._check_names()
        self._check_scores()
        if self.truth is None:
            raise UsageError(f"A log needs its true labels. Name their column with {argument('truth')}.")
        if self.missing not in ("raise", "drop"):
            raise UsageError(f"{argument('missing', self.missing)} is not a choice. Use 'raise' or 'drop'.")
        if isinstance(self.labels, str):
            raise UsageError(f"Give the labels as a list, such as {argument('labels', ['no', 'yes'])}.")
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            raise UsageError(
                f"{argument('encoding', self.encoding)} is unknown. Common ones are utf-8, utf-16, "
                "cp1252 and cp949."
            ) from None
        if self.wide_models and isinstance(self.model, str):
            raise UsageError(
                f"A list of columns already names the models. Leave out {argument('model')}, or slice "
                f"with {argument('by', self.model)}."
            )

    def _check_names(self) -> None:
        for role in ("truth", "model", "fold", "repeat", "id", "weight", "count"):
            if not isinstance(value := getattr(self, role), str | Auto | None):
                raise UsageError(f"{argument(role)} takes one column name, not {type(value).__name__}.")
        for role in ("prediction", "score", "by"):
            value = getattr(self, role)
            if isinstance(value, str | Auto | None):
                continue
            names = list(value.values()) if isinstance(value, Mapping) else value
            if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
                raise UsageError(f"{argument(role)} takes a column name or a list of them, not values.")
            if (role != "by" and not names) or len(set(names)) < len(names):
                raise UsageError(f"{argument(role, value)} must name each column once.")

    def _check_scores(self) -> None:
        if self.score is None:
            if self.threshold is not None or self.score_bins or self.prediction is None:
                given = "score_bins" if self.score_bins else "threshold"
                asked = argument("prediction", None) if self.prediction is None else argument(given)
                raise UsageError(f"{asked} needs scores. Name their column with {argument('score')}.")
            return
        if self.threshold is not None and not (
            isinstance(self.threshold, Real) and math.isfinite(self.threshold)
        ):
            raise UsageError(f"{argument('threshold', self.threshold)} must be a finite number.")
        predictions = len(self.prediction) if isinstance(self.prediction, list | tuple) else None
        scores = len(self.score) if isinstance(self.score, list | tuple) else None
        if isinstance(self.prediction, str | list | tuple) and (predictions or 1) != (scores or 1):
            raise UsageError(
                f"Each model needs one prediction column and one score column. Give "
                f"{argument('prediction')} and {argument('score')} lists of the same length."
            )

    @property
    def wide_models(self) -> tuple[str, ...]:
        """The models of a log with one column each, in the order given."""
        lists = [names for names in (self.prediction, self.score) if isinstance(names, list | tuple)]
        return tuple(lists[0]) if lists else ()

    @property
    def slices(self) -> dict[str, str]:
        """Each slice's column, and its name in results."""
        if isinstance(self.by, Mapping):
            return dict(self.by)
        return {name: name for name in names_in(self.by)}

    @property
    def score_columns(self) -> list[str]:
        return list(self.score.values()) if isinstance(self.score, Mapping) else names_in(self.score)


def names_in(value: str | Iterable[str] | Auto | None) -> list[str]:
    """One name, several or none, as a list."""
    if value is None or isinstance(value, Auto):
        return []
    return [value] if isinstance(value, str) else list(value)

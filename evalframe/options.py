"""The arguments of `evaluate` are held in a `Request`, which validates them before any data is read."""

import codecs
import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from enum import Enum
from numbers import Real
from typing import Any, Literal, cast, get_args

from evalframe.doubts import codes_in
from evalframe.errors import UsageError, argument, listing, suggested

Label = bool | int | float | str
Edge = int | float | str
"""A bin edge is a number, or a day written as 2026-03-01."""
Missing = Literal["raise", "drop", "abstain", "estimate"]
PeriodLength = Literal["hour", "day", "week", "month"]
ArrayLike = Collection[Any]
"""A list, an array or a Series, which stands for a column's name when the labels are arrays too."""
ONE_COLUMN_ROLES = ("truth", "model", "fold", "repeat", "id", "weight", "count", "cluster")
_OF_CLASSES = (
    *(
        "truth",
        "prediction",
        "positive",
        "labels",
        "abstain",
        "separator",
        "score",
        "threshold",
        "score_bins",
    ),
    *("truth_from", "truth_table"),
)
MAX_EXPLORED = 50
MAX_EDGES = 100
_BESIDE = ""
"""This stands for the log's own database in `truth_from`."""


class Auto(Enum):
    """`AUTO` is the default of an argument whose column is found by its name."""

    AUTO = "auto"

    def __repr__(self) -> str:
        return "AUTO"


AUTO = Auto.AUTO


@dataclass(frozen=True, kw_only=True)
class Request:
    """A request holds the keywords of `evaluate`, which documents them, and refuses any that conflict.

    The last five fields are set only by jobs, `plan_audit` and `errors`.
    """

    truth: str | Mapping[Any, str] | Auto = AUTO
    prediction: str | Sequence[str] | Mapping[Any, str] | Auto | None = AUTO
    correct: str | Sequence[str] | None = None
    model: str | Auto | None = AUTO
    fold: str | Auto | None = AUTO
    repeat: str | Auto | None = AUTO
    id: str | None = None
    weight: str | None = None
    count: str | None = None
    cluster: str | Auto | None = AUTO
    strata: str | Sequence[str] = ()
    positive: Label | None = None
    labels: Iterable[Label] | None = None
    missing: Missing = "raise"
    abstain: Label | Iterable[Label] = ()
    separator: str | None = None
    score: str | Sequence[str] | Mapping[Any, str] | None = None
    threshold: float | Mapping[Any, float | None] | None = None
    score_bins: bool = False
    by: str | Sequence[str] | Mapping[str, str] = ()
    explore: str | Sequence[str] | Mapping[str, Sequence[Edge] | None] = ()
    time: str | None = None
    every: PeriodLength = "day"
    truth_from: str | Sequence[str] | Any | None = None
    truth_table: str | None = None
    truth_default: Label | None = None
    truth_time: str | None = None
    table: str | None = None
    encoding: str = "utf-8"
    sheet: str | int | None = None
    allow: str | Sequence[str] = ()

    job_time: str | None = None
    """A job's time column, which is counted as one more slice."""
    is_piece: bool = False
    """The log is one of a job's many files, so its examples are not paired, and it may match no truth."""
    defers_missing: bool = False
    """Rows that lack a value are counted as dropped, for a job to judge when their truth is due."""
    has_truth: bool = True
    """When false, only predictions are counted, because the true labels are not yet due."""
    keeps_columns: bool = False
    """The rows carry all of the source's own columns, beside those that have a role."""

    def __post_init__(self) -> None:
        self._check_names()
        self._check_scores()
        if self.truth is None:
            raise UsageError(f"A log needs its true labels. Name their column with {argument('truth')}.")
        if self.missing not in (choices := get_args(Missing)):
            raise UsageError(
                f"{argument('missing', self.missing)} is not a choice. Use one of {listing(choices)}."
            )
        if isinstance(self.labels, str):
            raise UsageError(
                f"Give the labels as a list, as in {suggested('labels', re.split(r'[, ]+', self.labels))}."
            )
        if self.labels is not None:
            object.__setattr__(self, "labels", list(self.labels))
        object.__setattr__(self, "allow", codes_in(self.allow))
        self._check_abstentions()
        self._check_correct()
        self._check_join()
        self._check_explored()
        self._check_time()
        if self.strata and self.has_truth and not (self.weight or self.estimates):
            raise UsageError(
                f"{argument('strata')} needs to know how many rows each label stands for. If the log has "
                f"only the labelled rows, add {argument('weight')}. If it has all rows, add "
                f"{suggested('missing', 'estimate')}."
            )
        if self.separator is not None and not (isinstance(self.separator, str) and self.separator):
            raise UsageError(
                f"{argument('separator')} takes the text between two tags, such as | or a comma."
            )
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            raise UsageError(
                f"{argument('encoding', self.encoding)} is unknown. Common ones are utf-8, utf-16, "
                "cp1252 and cp949."
            ) from None
        if self.wide_models and isinstance(self.model, str):
            raise UsageError(
                f"A list of columns already names the models. Slice by {self.model!r} instead, with "
                f"{suggested('model', None)} {suggested('by', self.with_slice(self.model))}."
            )

    def _check_names(self) -> None:
        for role in (*ONE_COLUMN_ROLES, "time", "truth_time"):
            value = getattr(self, role)
            if not isinstance(value, str | Auto | None) and not (
                role == "truth" and isinstance(value, Mapping)
            ):
                raise UsageError(f"{argument(role)} takes one column name, not {type(value).__name__}.")
        for role in ("truth", "prediction", "correct", "score", "by", "strata"):
            value = getattr(self, role)
            if isinstance(value, str | Auto | None):
                continue
            names = list(value.values()) if isinstance(value, Mapping) else value
            if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
                raise UsageError(f"{argument(role)} takes a column name or a list of them, not values.")
            # Models that have predictions of their own may be two cuts of one score.
            may_repeat = role == "score" and isinstance(self.prediction, list | tuple) and names is value
            if (role not in ("by", "strata") and not names) or (
                len(set(names)) < len(names) and not may_repeat
            ):
                raise UsageError(f"{argument(role, value)} must name each column once.")

    def _check_correct(self) -> None:
        if self.correct is None:
            return
        if isinstance(self.correct, Mapping):
            raise UsageError(f"{argument('correct')} takes a column name, or a list with one for each model.")
        given = [argument(name) for name in _OF_CLASSES if name in self.changed]
        for other in [*given, *[argument("missing", "estimate")] * self.estimates][:1]:
            raise UsageError(
                f"{argument('correct')} says only whether each answer is right, so the log has no classes, "
                f"scores or truth for {other} to be about. Leave out one of the two."
            )

    def _check_time(self) -> None:
        if self.every not in (choices := get_args(PeriodLength)):
            raise UsageError(
                f"{argument('every', self.every)} is not a choice. Use one of {listing(choices)}."
            )
        if self.time is None and self.every != "day":
            raise UsageError(
                f"{argument('every')} divides a column of times. Name it with {argument('time')}."
            )
        for column, name in self.slices.items() if self.time else ():
            if name == "period":
                raise UsageError(
                    f"{argument('time')} adds a key called period, so the slice {column!r} needs another "
                    f"name. To get rows by period, pass {argument('by', 'period')} to a result's method."
                )

    def _check_abstentions(self) -> None:
        given = self.abstain
        is_list = isinstance(given, Iterable) and not isinstance(given, str)
        object.__setattr__(self, "abstain", list(given) if is_list else [] if given is None else [given])  # type: ignore[arg-type]
        words = [each for each in self.abstentions if each is not None and each == each and str(each).strip()]
        if len(words) < len(self.abstentions):
            raise UsageError(
                f"{argument('abstain')} lists answers, and a blank is none. Use "
                f"{suggested('abstain', words or None)} {suggested('missing', 'abstain')}."
            )

    def _check_join(self) -> None:
        for name in ("table", "truth_table"):
            if not isinstance(getattr(self, name), str | None):
                raise UsageError(f"{argument(name)} takes the name of one table.")
        if self.truth_table is not None and self.truth_from is None:
            object.__setattr__(self, "truth_from", _BESIDE)
        if self.truth_from is not None and self.id is None:
            raise UsageError(
                f"{argument('truth_table' if self.truth_table else 'truth_from')} is joined on the column "
                "that both sources have. Name it with "
                f"{argument('id')}."
            )
        for name in ("truth_default", "truth_time"):
            if self.truth_from is None and getattr(self, name) is not None:
                raise UsageError(
                    f"{argument(name)} is about {argument('truth_from')}. Give that, or leave it out."
                )
        default = self.truth_default
        if default is not None and self.estimates:
            raise UsageError(
                f"{argument('truth_default')} takes the truth of unlisted rows as known, and "
                f"{argument('missing', 'estimate')} as unknown. Give one of them."
            )
        if default is not None and (
            default != default or not str(default).strip() or isinstance(default, list)
        ):
            raise UsageError(
                f"{argument('truth_default')} takes one label, or false for no tags. Give one, or leave it "
                "out."
            )

    def _check_explored(self) -> None:
        given = self.explore
        names = (
            list(given)
            if isinstance(given, Iterable) and not isinstance(given, str)
            else names_in(given or ())
        )
        if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
            raise UsageError(f"{argument('explore')} takes the names of columns, each once.")
        if len(names) > MAX_EXPLORED:
            raise UsageError(
                f"{argument('explore')} names {len(names):,} columns, and the limit is {MAX_EXPLORED}, since "
                "every pair is searched. Keep those that could explain a weakness."
            )
        edges = given if isinstance(given, Mapping) else {}
        object.__setattr__(self, "explore", {name: _edges(name, edges.get(name)) for name in names})

    @property
    def changed(self) -> dict[str, Any]:
        """The fields that differ from their defaults."""
        usual = vars(_USUAL)
        return {
            name: value
            for name, value in vars(self).items()
            if type(value) is not type(usual[name]) or value != usual[name]
        }

    @property
    def explored(self) -> dict[str, tuple[Edge, ...] | None]:
        """Each column of `explore` is mapped to its bin edges, or to None if they are to be chosen."""
        return cast(dict[str, tuple[Edge, ...] | None], self.explore)

    @property
    def has_truth_beside(self) -> bool:
        """Whether the truth is a table of the log's own database."""
        return (
            self.truth_table is not None and isinstance(self.truth_from, str) and self.truth_from == _BESIDE
        )

    @property
    def names_answers(self) -> bool:
        """Whether it names true labels, predictions or scores, which a harness's grades stand in for."""
        return not self.changed.keys().isdisjoint(("truth", "prediction", "score", "truth_from"))

    @property
    def reads_truth(self) -> bool:
        """Whether there are true labels to read. If not, every row has one stand-in."""
        return self.has_truth and self.correct is None

    @property
    def may_drop(self) -> bool:
        """Whether a row that lacks a value is dropped instead of refused."""
        return self.missing == "drop" or self.defers_missing

    @property
    def estimates(self) -> bool:
        """Whether rows without a truth stay, to be estimated from the labelled rows of their stratum."""
        return self.missing == "estimate"

    @property
    def pairs_by_id(self) -> bool:
        """Whether `id` pairs examples across models. It does not if it is a joined log's cluster too."""
        only_joins = self.truth_from is not None and self.cluster == self.id
        return self.id is not None and not (self.is_piece or only_joins)

    @property
    def abstentions(self) -> list[Label]:
        """The predictions that mean no answer, as a list."""
        return cast(list[Label], self.abstain)

    def _check_scores(self) -> None:
        if self.score is None:
            if self.threshold is not None or self.score_bins or self.prediction is None:
                given = "score_bins" if self.score_bins else "threshold"
                asked = argument("prediction", None) if self.prediction is None else argument(given)
                raise UsageError(f"{asked} needs scores. Name their column with {argument('score')}.")
            return
        cuts = self.threshold.values() if isinstance(self.threshold, Mapping) else [self.threshold]
        if not all(cut is None or (isinstance(cut, Real) and math.isfinite(cut)) for cut in cuts):
            raise UsageError(
                f"{argument('threshold', self.threshold)} must be a finite number, or one for each model or "
                "tag."
            )
        predictions = len(self.prediction) if isinstance(self.prediction, list | tuple) else None
        scores = len(self.score) if isinstance(self.score, list | tuple) else None
        if isinstance(self.prediction, str | list | tuple | Mapping) and (predictions or 1) != (scores or 1):
            raise UsageError(
                f"Each model needs one prediction column and one score column. Give "
                f"{argument('prediction')} and {argument('score')} lists of the same length."
            )

    @property
    def wide_models(self) -> tuple[str, ...]:
        """The names of the models, if each has a column of its own, in the order given."""
        lists = [
            names for names in (self.prediction, self.correct, self.score) if isinstance(names, list | tuple)
        ]
        return tuple(lists[0]) if lists else ()

    @property
    def slices(self) -> dict[str, str]:
        """Each column of `by` is mapped to its name in results."""
        if isinstance(self.by, Mapping):
            return dict(self.by)
        return {name: name for name in names_in(self.by)}

    def with_slice(self, column: str, name: str = "variant") -> dict[str, str]:
        """Return the `by` argument with one more column, for a message to suggest."""
        return self.slices | {column: name}

    @property
    def score_columns(self) -> list[str]:
        """The columns that `score` names, as a list."""
        return columns_in(self.score)


def _edges(name: str, given: Any) -> tuple[Edge, ...] | None:
    if given is None:
        return None
    try:
        edges = sorted({_edge(each) for each in ([given] if isinstance(given, str | Real | date) else given)})
    except (TypeError, ValueError, OverflowError):
        edges = None
    if edges is None or len(edges) > MAX_EDGES:
        raise UsageError(
            f"{argument('explore')} takes up to {MAX_EDGES} edges for {name!r}: finite numbers, or days such "
            "as 2026-03-01. Mend them, or give none."
        )
    return tuple(edges) or None


def _edge(given: Any) -> Edge:
    if re.fullmatch(r"\d{4}-\d\d-\d\d", str(given)):
        return date.fromisoformat(str(given)).isoformat()
    number = float(given)
    return int(number) if int(number) == number and abs(number) < 2**53 else number


def columns_in(value: str | Iterable[str] | Mapping[Any, str] | Auto | None) -> list[str]:
    """Return the columns that an argument names, whether it is a name, a list or a mapping to names."""
    return list(value.values()) if isinstance(value, Mapping) else names_in(value)


def names_in(value: str | Iterable[str] | Auto | None) -> list[str]:
    """Return one name, several or none as a list."""
    if value is None or isinstance(value, Auto):
        return []
    return [value] if isinstance(value, str) else list(value)


_USUAL = Request()

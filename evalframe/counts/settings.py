"""Defines `Settings`, which must agree between shards for their counts to add up."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from evalframe.errors import UsageError, argument
from evalframe.options import Label, PeriodLength, Request, names_in
from evalframe.rows.buckets import bucketed_role
from evalframe.rows.tag_shapes import is_multilabel
from evalframe.schema.roles import Roles
from evalframe.schema.spellings import Key, clean, fold_case, is_missing, key_of

MAX_CELLS = 20_000_000
MAX_BUCKETED_CELLS = 100_000_000


@dataclass(frozen=True)
class Settings:
    """What a log was counted by: the roles that it has, and the arguments that change its counts."""

    fold: bool = False
    repeat: bool = False
    by: tuple[str, ...] = ()
    weight: bool = False
    id: bool = False
    prediction: Literal["logged", "cut", "top"] = "logged"
    """Whether the prediction is read from the log, made by cutting a score, or the top-scoring class."""
    score: Literal["single", "classes"] | None = None
    score_labels: tuple[str, ...] = ()
    threshold: float | None = None
    score_bins: bool = False
    positive: Label | None = None
    labels: tuple[Label, ...] | None = None
    cluster: bool = False
    abstain: tuple[Label, ...] = ()
    missing: Literal["abstain"] | None = None
    """This is set when a blank prediction is an abstention."""
    buckets: bool = False
    """Whether the tables have a `bucket`: of the cluster or, with repeats and no cluster, of the id."""
    explore: tuple[str, ...] = ()
    multilabel: bool = False
    separator: str | None = None
    truth_flags: tuple[str, ...] = ()
    """The labels of the truth, if each has a 0/1 flag of its own. `answer_flags` are the prediction's."""
    answer_flags: tuple[str, ...] = ()
    thresholds: tuple[float, ...] = ()
    """A threshold for each of the `cut_models` or, in a multilabel log, of the `score_labels`."""
    cut_models: tuple[str, ...] = ()
    prevalence: float | None = None
    """The share of the positive class that the counts are reweighted to once their labels are encoded."""
    strata: tuple[str, ...] = ()
    estimates: bool = False
    """Whether the tables keep the rows that have no truth."""
    every: PeriodLength | None = None
    """The length of a period, if the tables have one."""
    correct: bool = False
    """Whether a prediction says only that the answer is right or wrong."""

    @classmethod
    def of(cls, request: Request, roles: Roles) -> "Settings":
        """Derive the settings from a request and the roles that were found for it."""
        by_class = bool(roles.score_labels)
        multilabel = is_multilabel(request, roles)
        derived: Any = "top" if by_class and request.threshold is None and not multilabel else "cut"
        answers = roles.numbered("prediction")
        answer_flags = roles.tagged.get(answers[0], ()) if answers else roles.score_labels
        cuts = _thresholds(request, roles, multilabel)
        return cls(
            fold="fold" in roles.positions,
            repeat="repeat" in roles.positions,
            by=(*request.slices.values(), *names_in(request.job_time)),
            weight=request.weight is not None,
            id=request.pairs_by_id,
            prediction="logged" if answers else derived,
            score=None if request.score is None else "classes" if by_class else "single",
            score_labels=roles.score_labels,
            threshold=None if isinstance(request.threshold, Mapping | None) else float(request.threshold),
            score_bins=bool(request.score_bins),
            positive=plain(request.positive),
            labels=None if request.labels is None else tuple(map(plain, request.labels)),
            cluster="cluster" in roles.positions,
            abstain=tuple(sorted(set(map(plain, request.abstentions)), key=str)),
            missing="abstain" if request.missing == "abstain" else None,
            buckets=bucketed_role(request, roles) is not None,
            explore=tuple(request.explored),
            multilabel=multilabel,
            separator=request.separator,
            truth_flags=roles.tagged.get("truth", ()),
            answer_flags=answer_flags if multilabel else (),
            thresholds=tuple(cuts.values()),
            cut_models=() if multilabel else tuple(cuts),
            strata=tuple(names_in(request.strata)),
            estimates=request.estimates,
            every=request.every if request.time else None,
            correct=request.correct is not None,
        )

    @property
    def keys(self) -> list[str]:
        """The grouping columns that follow `model` in every table."""
        return self.pooled_keys + ["bucket"] * self.buckets + self.strata_keys + self.slice_keys

    @property
    def pooled_keys(self) -> list[str]:
        """The keys that a result pools unless its `by` names them."""
        present = {"fold": self.fold, "repeat": self.repeat, "period": self.every}
        return [key for key, is_there in present.items() if is_there]

    @property
    def strata_keys(self) -> list[str]:
        """The names of the columns of `strata` in the tables."""
        return [f"strata_{at}" for at in range(len(self.strata))]

    @property
    def key_names(self) -> dict[str, str]:
        """The name of each key that may go with the truth: the strata, the slices and the period."""
        names = dict(zip(self.strata_keys + self.slice_keys, self.strata + self.by, strict=True))
        return names | ({"period": "period"} if self.every else {})

    @property
    def slice_keys(self) -> list[str]:
        """The names of the slice columns in the tables."""
        return [f"slice_{at}" for at in range(len(self.by))]

    @property
    def most_cells(self) -> int:
        """The limit on the number of cells."""
        return MAX_BUCKETED_CELLS if self.buckets else MAX_CELLS

    def threshold_of(self, model: str) -> float | None:
        """The threshold that was given for a model's scores, if any."""
        return dict(zip(self.cut_models, self.thresholds, strict=False)).get(model, self.threshold)

    def has_threshold(self, model: str) -> bool:
        """Whether a model's scores are cut where the user said."""
        return self.threshold_of(model) is not None or (self.multilabel and bool(self.thresholds))

    @property
    def origin_of_predictions(self) -> Literal["logged", "default", "given"]:
        """Whether the predictions are the log's own, or its scores at a default or a given threshold."""
        if self.prediction == "logged":
            return "logged"
        return "given" if self.threshold is not None or self.thresholds else "default"

    @property
    def may_abstain(self) -> bool:
        """Whether some predictions may count as abstentions."""
        return bool(self.abstain or self.missing)

    def is_abstention(self, prediction: object) -> bool:
        """Whether this spelling of a prediction means that the model gave no answer."""
        is_blank = self.missing is not None and is_missing(prediction, self.labels or ())
        return is_blank or fold_case(key_of(prediction)) in self._abstain_keys

    @cached_property
    def _abstain_keys(self) -> set[Key]:
        return {fold_case(key_of(label)) for label in self.abstain}


def _thresholds(request: Request, roles: Roles, multilabel: bool) -> dict[str, float]:
    """Read a mapping of thresholds, by model or, in a multilabel log, in the order of the scores."""
    if not isinstance(request.threshold, Mapping):
        return {}
    cuts = {name: float(cut) for name, cut in request.threshold.items() if cut is not None}
    if not multilabel:
        return dict(sorted((clean(name), cut) for name, cut in cuts.items()))
    if roles.numbered("prediction"):
        raise UsageError(
            f"{argument('threshold')} would overrule the logged tags. To cut the scores instead, add "
            f"{argument('prediction', None)}."
        )
    by_key = {key_of(label): cut for label, cut in cuts.items()}
    if by_key.keys() != set(map(key_of, roles.score_labels)):
        raise UsageError(
            f"In a multilabel log, {argument('threshold')} takes one number, or one for each label of "
            f"{argument('score')}."
        )
    return {label: by_key[key_of(label)] for label in roles.score_labels}


def plain(label: Any) -> Any:
    """Convert a NumPy scalar or other object, or a collection of them, to a value that JSON can hold."""
    if isinstance(label, Mapping):
        return {str(key): plain(each) for key, each in label.items()}
    if isinstance(label, list | tuple):
        return [*map(plain, label)]
    label = label.item() if hasattr(label, "item") else label
    return label if isinstance(label, Label | None) else str(label)

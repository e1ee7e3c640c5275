"""The queries that see rows. `ns` is Polars or narwhals, so every engine runs the same ones."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

from evalframe.counts.settings import Settings
from evalframe.errors import UsageError, argument, listing
from evalframe.options import Request
from evalframe.rows import tags
from evalframe.rows.numbers import number
from evalframe.rows.truth_join import IS_LISTED
from evalframe.schema.roles import Roles
from evalframe.schema.spellings import fold_case, is_missing, key_of

MAX_COUNT = 1e15
MIN_WEIGHT, MAX_WEIGHT = 1e-100, 1e100
"""Past these, squares of sums underflow or overflow. The least is of a cell, and not of a row."""


@dataclass(frozen=True)
class ModelColumns:
    """The columns of one model in a log with one each; otherwise, of all models."""

    model: str | None
    prediction: str | None
    scores: list[str]


class Plan:
    def __init__(self, ns: Any, request: Request, roles: Roles, schema: Mapping[str, Any]) -> None:
        self.ns, self.roles, self.schema = ns, roles, schema
        self.settings = Settings.of(request, roles)
        self.keys = self.settings.keys
        predictions, scores = roles.numbered("prediction"), roles.numbered("score")
        self.model_columns = [
            ModelColumns(model, predictions[at] if predictions else None, scores[at : at + 1])
            for at, model in enumerate(request.wide_models)
        ] or [
            ModelColumns(
                None if "model" in schema else "model", predictions[0] if predictions else None, scores
            )
        ]
        self.cell_keys = [*(["model"] if "model" in schema else []), *self.keys, "truth", "prediction"]
        self.score_keys = [
            key for key in self.cell_keys if key != "prediction" or not self.settings.multilabel
        ]
        self.pairs_by_id = self.settings.id and ("model" in schema or len(self.model_columns) > 1)
        self.example_keys = ["id", "repeat"] if self.settings.repeat else ["id"]
        if any(role in schema for role in ("weight", "count", "id", "bucket", "score_0")):
            self.cell_keys.append("gap")

    def rows(self, frame: Any, columns: ModelColumns) -> Any:
        """A lane's rows: the cell keys, `score_0` onwards, the masses, and any value that is refused."""
        ns = self.ns
        numbers = self._numbers(columns)
        if self.settings.prediction == "top":
            frame = frame.with_columns(top=ns.max_horizontal(*map(self._number, columns.scores)))
        selected = {"prediction": self._prediction(columns)}
        if "gap" in self.cell_keys:
            selected["gap"] = self._gap(columns)
        selected |= {f"score_{at}": self._number(role) for at, role in enumerate(columns.scores)}
        selected |= self.masses()
        if IS_LISTED in self.schema:
            listed = ns.col(IS_LISTED).cast(ns.Int64)
            selected[IS_LISTED] = listed * selected["n"] if "n" in selected else listed
        selected |= {f"refused_{role}": bad for role in numbers if (bad := self._refused(role)) is not None}
        kept = [
            name
            for name in (*self.cell_keys, "id", "key", *self.roles.numbered("explore"))
            if name in self.schema
        ]
        return frame.select(*map(ns.col, kept), **selected)

    def counting(self, rows: Any) -> Any:
        """Without the rows whose count is 0."""
        return rows.filter(self.ns.col("n") > 0) if "count" in self.schema else rows

    def sums(self) -> list[Any]:
        """The masses of a group of rows."""
        ns = self.ns
        sums = [ns.col(name).sum() for name in self.masses()]
        return sums if "count" in self.schema else [ns.len().cast(ns.Int64).alias("n"), *sums]

    def cell_sums(self, columns: ModelColumns) -> list[Any]:
        listed = [self.ns.col(IS_LISTED).sum()] if IS_LISTED in self.schema else []
        return [*self.sums(), *self.checks(columns), *listed]

    def checks(self, columns: ModelColumns) -> list[Any]:
        """Aggregates that show a value that is refused."""
        ns = self.ns
        refused = [f"refused_{role}" for role in self._numbers(columns) if self._refused(role) is not None]
        checks = [ns.col(name).max() for name in refused]
        if "count" in self.schema:
            checks.append(ns.col("n").cast(ns.Float64).sum().alias("unwrapped_n"))
        return checks

    def with_true_ranks(self, rows: Any, truths: Sequence[Any]) -> Any | None:
        """Add the `score` and `scored` of `TRUE_RANKS`, or give None if the log has none.

        `truths` are the spellings of the truth.
        """
        ns, settings = self.ns, self.settings
        if settings.score != "classes" or settings.multilabel:
            return None
        keys = [key_of(label) for label in settings.score_labels]
        ranks = {fold_case(key): at for at, key in enumerate(keys)} | {key: at for at, key in enumerate(keys)}
        found = (
            (each, ranks.get(key_of(each), ranks.get(fold_case(key_of(each)))))
            for each in truths
            if not is_missing(each, settings.labels or ())
        )
        if not (known := {each: rank for each, rank in found if rank is not None}):
            return None
        rank, own, scores = ns.col("rank"), ns.col("own"), [ns.col(f"score_{at}") for at in range(len(keys))]
        rows = rows.with_columns(
            rank=ns.col("truth").replace_strict(
                list(known), list(known.values()), default=-1, return_dtype=ns.Int32
            )
        )
        rows = rows.with_columns(
            own=ns.coalesce(*(ns.when(rank == at).then(score) for at, score in enumerate(scores)))
        )
        return rows.with_columns(
            score=ns.sum_horizontal(*((score > own).cast(ns.Int32) for score in scores)).cast(ns.Float64),
            scored=(0 - ns.sum_horizontal(*((score == own).cast(ns.Int32) for score in scores)).clip(1)).cast(
                ns.Int32
            ),
        )

    def side_by_side(self, frame: Any, with_scores: bool) -> tuple[Any, list[str]]:
        """Rows and keys of the joint table of a log with one column for each model."""
        ns = self.ns
        selected = {}
        for at, columns in enumerate(self.model_columns):
            answer = self._prediction(columns)
            whole = self._gap(columns).is_null() if "gap" in self.cell_keys else None
            selected[f"prediction_{at}"] = answer if whole is None else ns.when(whole).then(answer)
            if with_scores:
                selected[f"score_{at}_0"] = self._number(columns.scores[0])
        keys = [*self.keys, "truth"]
        return frame.select(*keys, **selected, **self.masses()), [*keys, *selected]

    def _numbers(self, columns: ModelColumns) -> list[str]:
        return [role for role in ("count", "weight") if role in self.schema] + columns.scores

    def _number(self, role: str) -> Any:
        return number(self.ns, role)

    def _gap(self, columns: ModelColumns) -> Any:
        """The first role, other than a label, that has no value in the row."""
        ns = self.ns
        lacks = {role: self._number(role).is_null() for role in self._numbers(columns)}
        if self.settings.multilabel and columns.prediction:
            # Its scores are counted without the prediction.
            lacks[columns.prediction] = ns.col(columns.prediction).is_null()
        if "id" in self.schema:
            lacks["id"] = ns.col("id").is_null()
        if self.settings.cluster:
            lacks["cluster"] = ns.col("bucket").is_null()
        position = self.roles.positions
        return ns.coalesce(
            *(ns.when(lack).then(ns.lit(position[role], ns.Int32)) for role, lack in lacks.items())
        )

    def masses(self) -> dict[str, Any]:
        ns, masses = self.ns, {}
        if "count" in self.schema:
            masses["n"] = self._number("count").clip(0, MAX_COUNT).fill_null(1).cast(ns.Int64)
        if "weight" in self.schema:
            weight = self._number("weight")
            masses["weight"] = weight * masses["n"] if masses else weight
            masses["weight_sq"] = weight.clip(0, MAX_WEIGHT) * masses["weight"].clip(
                0, MAX_WEIGHT * MAX_COUNT
            )
        return masses

    def _refused(self, role: str) -> Any:
        ns = self.ns
        faults = [ns.col(name) for name in [f"unreadable_{role}"] if name in self.schema]
        if role in ("count", "weight"):
            value = self._number(role)
            bad = (value < 0) | (value > (MAX_COUNT if role == "count" else MAX_WEIGHT))
            if role == "count":
                bad = bad | (value.clip(0, MAX_COUNT).floor() != value)
            faults.append(ns.when(bad).then(value).cast(ns.String))
        return ns.coalesce(*faults) if faults else None

    def _prediction(self, columns: ModelColumns) -> Any:
        ns, settings = self.ns, self.settings
        if columns.prediction and settings.missing == "abstain":
            # Among paired answers, null means that the model never saw the example.
            return ns.col(columns.prediction).cast(ns.String).fill_null("")
        if columns.prediction:
            return ns.col(columns.prediction)
        if settings.prediction == "top":
            labelled = zip(map(self._number, columns.scores), settings.score_labels, strict=True)
            return ns.coalesce(
                *(ns.when(score == ns.col("top")).then(ns.lit(label)) for score, label in labelled)
            )
        threshold = 0.5 if settings.threshold is None else settings.threshold
        if not settings.multilabel:
            return self._is_flagged(
                columns.scores[self._positive_column() if settings.score_labels else 0], threshold
            )
        flags = list(map(self._is_flagged, columns.scores, settings.thresholds or repeat(threshold)))
        numbers = (
            ns.sum_horizontal(
                *(flag.cast(ns.Int64) * (1 << at) for at, flag in enumerate(flags[start : start + tags.BITS]))
            )
            for start in range(0, len(flags), tags.BITS)
        )
        return ns.concat_str(
            ns.lit(tags.FLAGGED), ns.concat_str(*(each.cast(ns.String) for each in numbers), separator=",")
        )

    def _is_flagged(self, role: str, threshold: float) -> Any:
        if self.schema[role] == self.ns.Float32 and abs(threshold) < 3e38:
            # A 32-bit 0.7 lies just under 0.7, and must still pass a threshold of 0.7.
            (threshold,) = struct.unpack("f", struct.pack("f", threshold))
        return self._number(role) >= threshold

    def _positive_column(self) -> int:
        settings = self.settings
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

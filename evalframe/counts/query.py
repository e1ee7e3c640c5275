"""Builds the queries that see rows. `ns` is Polars or narwhals, so every engine runs the same ones."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evalframe.counts.masses import Masses
from evalframe.counts.raw import FLAGGED, UNFLAGGED
from evalframe.counts.settings import Settings
from evalframe.counts.targets import target_of
from evalframe.options import Request
from evalframe.rows.engines.protocol import AnyExpr, AnyFrame, AnyType
from evalframe.rows.numbers import number
from evalframe.rows.truth_join import IS_LISTED
from evalframe.schema.roles import Roles
from evalframe.schema.spellings import clean, fold_case, is_missing, key_of


@dataclass(frozen=True)
class ModelColumns:
    """The prediction and score roles of one model in a wide log, or of all models in a long one."""

    model: str | None
    """The model's name, or None if the `model` column has it."""
    prediction: str | None
    scores: list[str]


class Plan:
    """The keys and expressions by which some `Rows` are counted, given their roles and their schema."""

    def __init__(self, ns: Any, request: Request, roles: Roles, schema: Mapping[str, AnyType]) -> None:
        self.ns, self.roles, self.schema = ns, roles, schema
        self.settings = Settings.of(request, roles)
        self.keys, self.target, self.masses = self.settings.keys, target_of(self.settings), Masses(ns, schema)
        predictions, scores = roles.numbered("prediction"), roles.numbered("score")
        self.model_columns = [
            ModelColumns(model, predictions[at] if predictions else None, scores[at : at + 1])
            for at, model in enumerate(request.wide_models)
        ] or [
            ModelColumns(
                None if "model" in schema else "model", predictions[0] if predictions else None, scores
            )
        ]
        groups = [*(["model"] if "model" in schema else []), *self.keys]
        self.cell_keys, self.score_keys = [*groups, "truth", "prediction"], [*groups, *self.target.scored_by]
        self.pairs_by_id = self.settings.id and ("model" in schema or len(self.model_columns) > 1)
        self.example_keys = ["id", "repeat"] if self.settings.repeat else ["id"]
        if any(role in schema for role in ("weight", "count", "id", "bucket", "score_0")):
            self.cell_keys.append("gap")

    def rows(self, frame: AnyFrame, columns: ModelColumns) -> AnyFrame:
        """Select what is counted: the cell keys, `score_0` onwards, the masses, and any invalid value."""
        ns, frame = self.ns, self.with_top(frame, columns)
        selected = {"prediction": self.answer(columns)}
        if "gap" in self.cell_keys:
            selected["gap"] = self.gap(columns)
        selected |= {f"score_{at}": number(ns, role) for at, role in enumerate(columns.scores)}
        selected |= self.masses.columns()
        if IS_LISTED in self.schema:
            listed = ns.col(IS_LISTED).cast(ns.Int64)
            selected[IS_LISTED] = listed * selected["n"] if "n" in selected else listed
        selected |= self.refused(columns)
        kept = [
            name
            for name in (*self.cell_keys, "id", "key", *self.roles.numbered("explore"))
            if name in self.schema
        ]
        return frame.select(*map(ns.col, kept), **selected)

    def with_top(self, frame: AnyFrame, columns: ModelColumns) -> AnyFrame:
        """Add the highest of the class scores, if `answer` needs it."""
        if self.settings.prediction != "top":
            return frame
        return frame.with_columns(
            top=self.ns.max_horizontal(*(number(self.ns, role) for role in columns.scores))
        )

    def cell_sums(self, columns: ModelColumns) -> list[AnyExpr]:
        """Give the aggregates of a cell: its masses, its checks, and its rows that `truth_from` lists."""
        listed = [self.ns.col(IS_LISTED).sum()] if IS_LISTED in self.schema else []
        return [*self.masses.sums(), *self.checks(columns), *listed]

    def checks(self, columns: ModelColumns) -> list[AnyExpr]:
        """Give the aggregates from which `refusals.check_values` tells whether any number is invalid."""
        return [*(self.ns.col(name).max() for name in self.refused(columns)), *self.masses.overflow_checks()]

    def with_true_ranks(self, rows: AnyFrame, truths: Sequence[Any]) -> AnyFrame | None:
        """Add the rank of the true class as the `score` and `scored` of `TRUE_RANKS`.

        It gives None for a log without class scores. `truths` are the spellings of the truth.
        """
        ns, settings = self.ns, self.settings
        if not self.target.has_class_scores:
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

    def side_by_side(self, frame: AnyFrame, with_scores: bool) -> tuple[AnyFrame, list[str]]:
        """Select the rows of the joint table of a wide log, and list the keys to group them by."""
        ns = self.ns
        selected = {}
        for at, columns in enumerate(self.model_columns):
            answer = self.answer(columns)
            whole = self.gap(columns).is_null() if "gap" in self.cell_keys else None
            selected[f"prediction_{at}"] = answer if whole is None else ns.when(whole).then(answer)
            if with_scores:
                # Unlabelled rows need no paired scores, and without them they add up.
                score = number(ns, columns.scores[0])
                selected[f"score_{at}_0"] = (
                    ns.when(~ns.col("truth").is_null()).then(score) if self.settings.estimates else score
                )
        keys = [*self.keys, "truth"]
        return frame.select(*keys, **selected, **self.masses.columns()), [*keys, *selected]

    def label_names(self, columns: ModelColumns) -> dict[str, str]:
        """Give the user's name for the truth and for the prediction, if that is logged."""
        roles = {"truth": "truth", "prediction": columns.prediction}
        return {column: self.roles.name(role) for column, role in roles.items() if role}

    def _numbers(self, columns: ModelColumns) -> list[str]:
        return self.masses.roles + columns.scores

    def gap(self, columns: ModelColumns) -> AnyExpr:
        """Give the position of the first role, other than a label, that has no value in the row."""
        ns = self.ns
        lacks = {role: number(ns, role).is_null() for role in self._numbers(columns)}
        if columns.prediction and "prediction" not in self.score_keys:
            # Its scores are counted without the prediction.
            lacks[columns.prediction] = ns.col(columns.prediction).is_null()
        lacks |= {role: ns.col(role).is_null() for role in ("id", "period") if role in self.schema}
        if self.settings.cluster:
            lacks["cluster"] = ns.col("bucket").is_null()
        position = self.roles.positions
        return ns.coalesce(
            *(ns.when(lack).then(ns.lit(position[role], ns.Int32)) for role, lack in lacks.items())
        )

    def refused(self, columns: ModelColumns) -> dict[str, AnyExpr]:
        """Give a `refused_<role>` for each number that could be invalid, which holds such values as text."""
        refused = {}
        for role in self._numbers(columns):
            faults = [self.ns.col(name)] if (name := f"unreadable_{role}") in self.schema else []
            faults += [self.masses.out_of_range(role)] if role in self.masses.roles else []
            if faults:
                refused[f"refused_{role}"] = self.ns.coalesce(*faults)
        return refused

    def answer(self, columns: ModelColumns) -> AnyExpr:
        """Give a model's prediction. One from class scores needs their maximum in a column `top`."""
        ns, settings = self.ns, self.settings
        if not columns.prediction:
            answer = self.target.predicted(ns, columns.scores, self.schema)
        elif settings.missing == "abstain":
            # Among paired answers, null means that the model never saw the example.
            answer = ns.col(columns.prediction).cast(ns.String).fill_null("")
        else:
            answer = ns.col(columns.prediction)
        if columns.prediction and settings.cut_models:
            answer = answer.cast(ns.String)
        for model in settings.cut_models:
            cut = self.target.predicted(ns, columns.scores, self.schema, model)
            if columns.prediction:
                cut = ns.when(cut).then(ns.lit(FLAGGED)).otherwise(ns.when(~cut).then(ns.lit(UNFLAGGED)))
            if columns.model is None:
                answer = ns.when(self._is_of(model)).then(cut).otherwise(answer)
            elif clean(columns.model) == model:
                answer = cut
        return answer

    def _is_of(self, model: str) -> AnyExpr:
        """Select a model's rows in a long log, however they spell its name."""
        spellings = [model, unicodedata.normalize("NFD", model), f"{model}.0"]
        name = self.ns.col("model").cast(self.ns.String).str.replace_all("\N{NO-BREAK SPACE}", " ")
        is_float = self.schema["model"].is_float()
        return name.str.strip_chars().is_in(spellings if is_float else spellings[:2])

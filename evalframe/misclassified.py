"""Finds the rows that an evaluation counted as wrong, by reading its log again.

One query lists the spellings of each truth and prediction, and the label rules judge those. A second joins
that judgement to the rows, inside the log's engine. So a row is always judged on its own truth.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import polars as pl

from evalframe.counts import logits
from evalframe.counts.query import ModelColumns, Plan
from evalframe.counts.raw import Origin, RawCounts, add_up
from evalframe.counts.remote import stacked
from evalframe.counts.targets import target_of
from evalframe.errors import InputError, UsageError, argument, listing, public_errors
from evalframe.metrics.tables import require_model, the_model
from evalframe.options import Request
from evalframe.rows.engines.protocol import AnyExpr, AnyFrame
from evalframe.rows.log import Log, Part
from evalframe.rows.numbers import number
from evalframe.rows.opening import open_any
from evalframe.schema.spellings import clean, key_of, stack
from evalframe.stats.evidence import evidence_of
from evalframe.tasks.encode import encode_labels
from evalframe.tasks.tally import Tally

_KEYS = ("model_text", "truth_text", "answer_text")
_CELL = ("model", "truth", "prediction")


def misclassified(
    tally: Tally, in_memory: Mapping[str, Any], data: Any, model: object, baseline: object, limit: int | None
) -> Any:
    """Build the table of `Evaluation.errors`."""
    models = [
        the_model(tally, model),
        *([] if baseline is None else [require_model(tally, baseline, "baseline")]),
    ]
    if len(set(models)) < len(models):
        raise UsageError(f"{models[0]!r} is both the model and the baseline. Name two models.")
    if limit is not None and (isinstance(limit, bool) or not isinstance(limit, Integral) or limit < 1):
        raise UsageError(f"{argument('limit', limit)} must be a whole number, 1 or more.")
    data, request = _log_again(tally, in_memory, data)
    if uncut := sorted(tally.unpredicted.intersection(models)):
        raise InputError(
            f"{listing(uncut)} logged only scores, so no row is wrong yet. Cut them with "
            f"{argument('threshold')}."
        )
    if len(models) > 1 and not (
        tally.raw.pairs_dropped or evidence_of(tally.all_rows).shared_rows((models[0], models[1]))
    ):
        raise UsageError(
            f"The two models' rows are not paired. That takes an {argument('id')} that they share, in the "
            f"same repeat. Give evaluate one, or leave out {argument('baseline')}."
        )
    with public_errors(), open_any(data, request) as log:
        logit_models = list(tally.raw.origin.logit_models)
        scored = logits.as_log_odds(log, logit_models) if logit_models else log
        return _Search(scored, log.request, tally, models).found(limit and int(limit))


def _log_again(tally: Tally, in_memory: Mapping[str, Any], data: Any) -> tuple[Any, Request]:
    """The log, and the request with which it was evaluated."""
    if "log" in in_memory and data is not None and not _has_columns(data, tally):
        raise UsageError(
            "This evaluation was given arrays, and still has them, so leave out the log. The column `row` of "
            "the result is each error's position, by which to take the rows of any other table."
        )
    arguments = tally.raw.origin.arguments
    if arguments is None or (arguments.get("truth_from", "") is None and "truth_from" not in in_memory):
        raise InputError(
            "This evaluation cannot read its log again: it is of a matrix, was saved by an earlier release, "
            "or has lost its truth table in memory. Evaluate the log again."
        )
    if (data := in_memory.get("log") if data is None else data) is None:
        raise UsageError("An evaluation keeps no rows. Pass the log that was evaluated, as in errors(log).")
    truths = {"truth_from": in_memory["truth_from"]} if "truth_from" in in_memory else {}
    return data, Request(**arguments | truths, keeps_columns=True)


def _has_columns(data: Any, tally: Tally) -> bool:
    names = data if isinstance(data, Mapping) else getattr(data, "columns", ())
    return set(tally.raw.origin.columns["truth"]) <= set(map(str, names))


class _Search:
    """The queries for one model, or for one and its baseline."""

    def __init__(self, log: Log, request: Request, tally: Tally, models: Sequence[str]) -> None:
        self._log, self._request, self._tally, self._models = log, request, tally, models
        self._engine, self._ns = log.engine, log.engine.ns
        self._judged = self._judge()
        self._aliases: dict[str, str] = {}
        """A plain name for each of the result's columns, since the user's may be patterns, or too long."""

    def _plan(self, part: Part) -> Plan:
        return Plan(self._ns, self._request, part.roles, part.frame.collect_schema())

    def _with_keys(self, frame: AnyFrame, plan: Plan, columns: ModelColumns) -> AnyFrame:
        """Keep the rows that were counted, and add their model, truth and prediction as text."""
        ns, frame = self._ns, plan.with_top(frame, columns)
        if {"gap", "period"} & {*plan.cell_keys}:
            frame = frame.filter(plan.gap(columns).is_null())
        model = ns.lit(columns.model) if columns.model else ns.col("model")
        frame = frame.with_columns(
            model_text=model,
            truth_text=ns.col("truth"),
            answer_text=plan.answer(columns),
            **plan.masses.columns(),
        )
        schema = frame.collect_schema()
        texts = {key: self._engine.as_text(ns.col(key), schema[key]) for key in _KEYS}
        return plan.masses.nonzero(frame).with_columns(**texts)

    def _spellings(self, part: Part) -> Iterator[pl.DataFrame]:
        plan = self._plan(part)
        for columns in plan.model_columns:
            cells = self._with_keys(part.frame, plan, columns).group_by(_KEYS).agg(plan.masses.sums()[0])
            table = self._engine.collect(cells.head(plan.settings.most_cells + 1))
            if table.height > plan.settings.most_cells:
                raise plan.target.too_many_cells()
            yield table.select(pl.col(_KEYS).cast(pl.String), pl.col("n").cast(pl.Int64))

    def _judge(self) -> pl.DataFrame:
        """Say of each spelling of a cell whose it is, whether it is wrong, and what its labels are."""
        tally, table = self._tally, add_up(stack([*self._log.attempted(self._spellings)]))
        settings = replace(
            tally.settings, fold=False, repeat=False, every=None, by=(), strata=(), weight=False,
            cluster=False, buckets=False, estimates=False, prevalence=None,
        )  # fmt: skip
        table = table.drop_nulls().filter(pl.col("model_text").str.strip_chars() != "")
        table = table.with_columns(model="model_text", truth="truth_text", prediction="answer_text")
        for column in ("truth", "prediction"):
            table = table.filter(~pl.col(column).is_in(target_of(settings).blanks(table, column, {})))
        if tally.raw.cells.schema["prediction"] == pl.Boolean and settings.prediction == "cut":
            table = table.with_columns(pl.col("prediction") == "true")
        if table.is_empty():
            raise _other_log(self._models[0], (0, 0), _totals(tally.all_rows.cells, self._models[0]))
        origin = Origin(tally.raw.origin.columns, model_order=tally.raw.origin.model_order)
        own = encode_labels(RawCounts(settings, origin, table.select(*_CELL, "n")))
        for model in self._models:
            if (ours := _totals(own.cells, model)) != (theirs := _totals(tally.all_rows.cells, model)):
                raise _other_log(model, ours, theirs)
        return table.select(_KEYS).with_columns(
            owner=own.cells["model"].cast(pl.String),
            is_wrong=own.cells["truth"] != own.cells["prediction"],
            signs=self._signs(own),
            **{f"{side}_label": own.task.shown(own, own.cells[side]) for side in _CELL[1:]},
        )

    def _signs(self, own: Tally) -> pl.Series:
        """For each score column, + where its class is given wrongly, and - where it is missed."""
        tally, truths, answers = self._tally, *(own.cells[side].to_numpy() for side in _CELL[1:])
        codes = {key_of(label): code for code, label in enumerate(own.classes)}
        signs = [pl.repeat("", own.cells.height, eager=True)]
        for scored in tally.scored:
            code = codes.get(key_of(tally.label(scored))) if scored >= 0 else None
            is_true, is_given = (
                pl.Series(own.task.holds(each, [] if code is None else [code])) for each in (truths, answers)
            )
            # Among exclusive classes, confidence is the score of the one that was given.
            is_missed = is_true & ~is_given & (not tally.has_class_distribution)
            sign = pl.when(is_given & ~is_true).then(pl.lit("+")).when(is_missed).then(pl.lit("-"))
            signs.append(pl.select(sign.otherwise(pl.lit("."))).to_series())
        return pl.select(pl.concat_str(signs)).to_series()

    def _where(self, frame: AnyFrame, plan: Plan, model: str, is_wrong: bool) -> AnyFrame:
        """Keep the rows that a model gets wrong, or right."""
        lookup = self._judged.filter(owner=model, is_wrong=is_wrong)
        lookup = lookup.drop("owner") if is_wrong else lookup.select(*_KEYS, is_right=True)
        rows = self._with_keys(frame, plan, _columns_of(plan, model))
        rows = self._engine.left_join(rows, lookup, *_KEYS)
        return rows.filter(~self._ns.col("is_wrong" if is_wrong else "is_right").is_null())

    def _with_example(self, frame: AnyFrame, plan: Plan) -> AnyFrame:
        ns = self._ns
        texts = [
            self._engine.as_text(ns.col(key), plan.schema[key]).fill_null("") for key in plan.example_keys
        ]
        return frame.with_columns(example=ns.concat_str(texts, separator="\1"))

    def _wrong(self, part: Part) -> AnyFrame:
        """A part's wrong rows, with the source's own columns and the two that order them."""
        ns, (model, *baseline), plan = self._ns, self._models, self._plan(part)
        rows = self._where(self._engine.with_row_index(part.frame, "position"), plan, model, True)
        if baseline and self._request.wide_models:
            rows = self._where(rows, plan, baseline[0], False)
        elif baseline:
            right = (
                self._with_example(self._where(each.frame, own, baseline[0], False), own).select("example")
                for each in self._log.attempted(lambda each: [each])
                for own in [self._plan(each)]
            )
            rows = self._with_example(rows, plan).join(
                self._engine.concat([*right]), on="example", how="semi"
            )
        columns = _columns_of(plan, model)
        shown = {name: ns.col(source) for name, source in self._shown(part, columns).items()}
        return rows.select("position", confidence=self._confidence(columns), **shown)

    def _shown(self, part: Part, columns: ModelColumns) -> dict[str, str]:
        """Map the aliases of the result's columns to their sources."""
        roles, names = part.roles, dict[str, str]()
        sources = [(name, f"kept_{at}") for at, name in enumerate(roles.header[: roles.kept])]
        if self._request.truth_from is not None:
            sources.append(("truth" if roles.flags_of("truth") else roles.name("truth"), "truth_label"))
        if not columns.prediction or self._models[0] in self._tally.settings.cut_models:
            sources.append(("prediction", "prediction_label"))
        for name, source in sources:
            while name in names:
                name += "_"
            names[name] = source
        return {
            self._aliases.setdefault(name, f"shown_{len(self._aliases)}"): source
            for name, source in names.items()
        }

    def _confidence(self, columns: ModelColumns) -> AnyExpr:
        """How far past the boundary between the classes a row's most mistaken score lies."""
        ns, boundary = self._ns, _boundary(self._tally, self._models[0])
        distances = [ns.lit(None, ns.Float64)] * 2
        for at, role in enumerate(columns.scores):
            sign, distance = ns.col("signs").str.slice(at, 1), number(ns, role) - boundary
            distances.append(
                ns.when(sign == "+").then(distance).otherwise(ns.when(sign == "-").then(0 - distance))
            )
        return ns.max_horizontal(*distances)

    def found(self, limit: int | None) -> Any:
        """Run the search or, in a database, give its lazy result."""
        engine, ns = self._engine, self._ns

        def first(rows: AnyFrame, *ties: str) -> AnyFrame:
            rows = rows.sort("confidence", *ties, descending=[True, *[False] * len(ties)], nulls_last=True)
            return rows if limit is None else rows.head(limit)

        # Only a query that runs shows whether a part's files are alike, so local parts are read one by one.
        pieces = [
            *self._log.attempted(
                lambda part: [
                    engine.collect(first(self._wrong(part), "position")).lazy()
                    if engine.is_local
                    else self._wrong(part)
                ]
            )
        ]
        rows = stacked(engine, [each.with_columns(part=ns.lit(at)) for at, each in enumerate(pieces)])
        present = rows.collect_schema()
        columns = {name: engine.column(alias) for name, alias in self._aliases.items() if alias in present}
        rows = engine.select_native(first(rows, "part", "position"), columns)
        # A connection that was made from a URL is about to close.
        found = engine.collect(rows) if self._request.table else engine.finished(rows)
        if not (engine.is_local and any(part.untyped for part in self._log.parts)):
            return found
        numbers = {*self._request.score_columns, self._request.weight}
        return pl.DataFrame(_typed(column, column.name in numbers) for column in found)


def _typed(column: pl.Series, is_number: bool) -> pl.Series:
    """Parse a column of a file without types, unless that would change a value such as 007."""
    for dtype in (pl.Int64, pl.Float64) if column.dtype == pl.String and column.count() else ():
        parsed = column.cast(dtype, strict=False)
        if parsed.count() == column.count() and (is_number or parsed.cast(pl.String).equals(column)):
            return parsed
    return column


def _columns_of(plan: Plan, model: str) -> ModelColumns:
    return next((each for each in plan.model_columns if clean(each.model) == model), plan.model_columns[0])


def _totals(cells: pl.DataFrame, model: str) -> tuple[int, int]:
    """A model's labelled rows, and its errors."""
    own = cells.filter(pl.col("model").cast(pl.String) == model).drop_nulls("truth")
    return int(own["n"].sum()), int(own.filter(pl.col("truth") != pl.col("prediction"))["n"].sum())


def _other_log(model: str, found: tuple[int, int], counted: tuple[int, int]) -> InputError:
    return InputError(
        f"This is not the log that was evaluated. There, {model!r} has {counted[1]:,} errors in "
        f"{counted[0]:,} rows, and here {found[1]:,} in {found[0]:,}. Pass that log, or evaluate this one."
    )


def _boundary(tally: Tally, model: str) -> float:
    """The score that is sure of neither class: a half or, on another scale, the lowest that is flagged."""
    if tally.score_ranges is None or model in tally.probabilities:
        return 0.5
    is_flagged = pl.col("prediction") == pl.col("scored")
    lowest: Any = tally.score_ranges.filter(is_flagged, model=model)["low"].min()
    given = tally.settings.threshold_of(model)
    return float((lowest or 0) if given is None else given)

"""Counts a log with general queries inside its engine, such as Spark or DuckDB. Only counts come back.

Polars runs the same queries in the tests, where they are the reference for its fast paths.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl

from evalframe.counts import pairing, sketches, slice_counts
from evalframe.counts.bins import with_bins
from evalframe.counts.collector import Collector
from evalframe.counts.discretizers import (
    CODES,
    LONGEST_VALUE,
    SAMPLE_ROWS,
    Discretizer,
    discretizers_of,
    with_codes,
)
from evalframe.counts.limits import (
    MAX_CLASSES,
    MAX_SLICE_COUNTS,
    too_many_classes,
    too_many_scores,
    too_many_slice_counts,
)
from evalframe.counts.query import ModelColumns, Plan
from evalframe.counts.raw import MAX_JOINT_ROWS, MAX_JOINT_SCORES, TRUE_RANKS, RawCounts, add_up, distinct
from evalframe.errors import InputError
from evalframe.options import Request
from evalframe.rows.engines.protocol import AnyFrame, Engine
from evalframe.rows.log import Log, Part
from evalframe.schema.spellings import as_text, clean, mixed_columns, stack
from evalframe.utils import progress

MAX_REMOTE_SCORES = 5_000_000
"""The most distinct scores that may come back to the driver."""


class _TooLargeError(Exception):
    """A query's result has more rows than may come back from the engine."""


class _Answers(NamedTuple):
    """The rows that one `ModelColumns` gives in one part, and how those rows spell their models."""

    rows: AnyFrame
    columns: ModelColumns
    spelled: pl.Series
    cells: pl.DataFrame


def count_remotely(log: Log, request: Request) -> RawCounts:
    """Count a log with general queries, which any engine runs where its rows are."""
    parts = [*log.attempted(lambda part: [part])]
    counter = _RemoteCounter(log.engine, request, _survey(parts, request) if request.explored else ())
    with progress.task("Counting"):
        for part in parts:
            counter.count(part)
        return counter.finish(log, parts)


def _survey(parts: Sequence[Part], request: Request) -> tuple[Discretizer, ...]:
    """Choose how to divide the explored columns, from a sample of the rows."""
    height = sum(part.collect(lambda ns, frame: frame.select(ns.len())).item() for part in parts)
    share, samples = 2 * SAMPLE_ROWS / max(height, 1), []
    for part in parts:
        engine, schema = part.engine, part.frame.collect_schema()
        frame = part.frame.select(
            engine.ns.col(role).str.head(LONGEST_VALUE + 1) if schema[role] == engine.ns.String else role
            for role in part.roles.numbered("explore")
        )
        samples.append(engine.collect(frame if share >= 1 else engine.sample(frame, share)))
    return discretizers_of(samples, request, parts)


class _RemoteCounter:
    """Counts each part's cells, slices and scores, and then pairs the models across all parts."""

    def __init__(self, engine: Engine, request: Request, discretizers: tuple[Discretizer, ...]) -> None:
        self._engine, self._request, self._discretizers = engine, request, discretizers
        self._collector = Collector(request, discretizers)
        self._answers: list[_Answers] = []
        self._hashes: list[pl.DataFrame] = []
        self._scores_read, self._room = 0, MAX_REMOTE_SCORES
        self._plan: Plan

    def count(self, part: Part) -> None:
        """Count one part, with a query for its cells, one for its slices and one for each score."""
        frame = with_codes(self._engine, part.frame, self._discretizers)
        self._plan = plan = Plan(self._engine.ns, self._request, part.roles, frame.collect_schema())
        for columns in plan.model_columns:
            rows = plan.rows(frame, columns)
            cells = self._cells(rows, columns)
            self._collector.add_cells(plan, columns, cells)
            self._scores_read += int(cells["n"].sum()) * len(columns.scores)
            spelled = pl.Series([columns.model]) if columns.model else cells["model"].unique().drop_nulls()
            self._answers.append(_Answers(rows, columns, spelled, cells))
            if self._discretizers:
                self._count_slices(rows, columns, cells)
            self._count_scores(rows, columns, cells)
            if plan.settings.id and columns is plan.model_columns[0]:
                self._hashes.append(self._least_hashes(frame, len(spelled)))

    def finish(self, log: Log, parts: Sequence[Part]) -> RawCounts:
        """Pair the models, and return the counts."""
        plan, collector = self._plan, self._collector
        with_scores = collector.pairs_scores and self._scores_read <= MAX_JOINT_SCORES
        try:
            if plan.settings.id:
                self._pair_by_id(with_scores)
            elif len(plan.model_columns) > 1:
                for part, first in zip(parts, self._answers[:: len(plan.model_columns)], strict=True):
                    rows, keys = plan.side_by_side(part.frame, with_scores)
                    joint = self._collect(rows.group_by(keys).agg(*plan.masses.sums()))
                    _check_same_rows(["truth"], first.cells, joint)
                    collector.add_joint(plan, pairing.named(joint, self._request.wide_models))
        except _TooLargeError:
            collector.drop_pairs()
        untyped = {role for part in parts for role in part.untyped}
        return collector.finish(plan, log, sorted(untyped), self._sketches() if self._hashes else {})

    def _collect(self, query: AnyFrame, most: int = MAX_JOINT_ROWS) -> pl.DataFrame:
        """Fetch a small result at once. Fetch a larger one only after the engine has said that it fits."""
        engine, few = self._engine, min(most, MAX_CLASSES)
        if (table := engine.collect(query.head(few + 1))).height > few:
            if engine.collect(query.select(engine.ns.len())).item() > most:
                raise _TooLargeError
            table = engine.collect(query)
        return table.cast({pl.selectors.by_name("n", "most", "present", require_all=False): pl.Int64})

    def _cells(self, rows: AnyFrame, columns: ModelColumns) -> pl.DataFrame:
        plan = self._plan
        query = rows.group_by(plan.cell_keys).agg(*plan.cell_sums(columns))
        try:
            return self._collect(query, MAX_CLASSES)
        except _TooLargeError:
            sizes = self._collect(rows.select(plan.ns.col("truth", "prediction").n_unique()))
        for column, role in (("truth", "truth"), ("prediction", columns.prediction)):
            if role and sizes[column].item() > plan.target.most_values:
                raise too_many_classes(plan.roles.name(role), plan.schema[role].is_float())
        try:
            return self._collect(query, plan.settings.most_cells)
        except _TooLargeError:
            raise plan.target.too_many_cells() from None

    def _count_slices(self, rows: AnyFrame, columns: ModelColumns, cells: pl.DataFrame) -> None:
        try:
            table = self._collect(
                slice_counts.general_query(self._engine, self._plan, rows), MAX_SLICE_COUNTS
            )
        except _TooLargeError:
            raise too_many_slice_counts() from None
        table = slice_counts.unpacked(table)
        _check_same_rows(["truth", "prediction"], cells, table.filter(pl.col("second") < CODES))
        self._collector.add_slice_counts(self._plan, columns, table)

    def _count_scores(self, rows: AnyFrame, columns: ModelColumns, cells: pl.DataFrame) -> None:
        plan, settings = self._plan, self._plan.settings
        by_score = dict.fromkeys(range(len(columns.scores)), rows)
        if (ranked := plan.with_true_ranks(rows, distinct(cells["truth"]))) is not None:
            by_score[TRUE_RANKS] = ranked
        for scored, own in by_score.items():
            try:
                scores = self._collect(
                    _scores(plan, own, scored), settings.most_cells if settings.score_bins else self._room
                )
            except _TooLargeError:
                raise (
                    plan.target.too_many_cells()
                    if settings.score_bins
                    else too_many_scores(MAX_REMOTE_SCORES)
                ) from None
            _check_same_rows(plan.score_keys, cells.filter(pl.col("gap").is_null()), scores)
            self._room -= scores.height
            self._collector.add_scores(plan, columns, scored, scores)

    def _least_hashes(self, frame: AnyFrame, models: int) -> pl.DataFrame:
        """Fetch the smallest hashes of a part's ids, by the engine's own hash function."""
        engine, plan = self._engine, self._plan
        hashed = engine.with_native(frame, {"key": engine.hash([*map(engine.column, plan.example_keys)])})
        kept = hashed.select(name for name in ("key", "model") if name == "key" or name in plan.schema)
        return self._collect(kept.sort("key").head(sketches.IDS_KEPT * max(models, 1)))

    def _sketches(self) -> dict[str, str]:
        table = stack(self._hashes)
        if "model" not in table:
            names = (columns.model or "" for columns in self._plan.model_columns)
            return dict.fromkeys(names, sketches.of_hashes(table["key"].to_numpy()))
        groups = table.group_by(as_text("model", table.schema["model"]))
        return {clean(model): sketches.of_hashes(own["key"].to_numpy()) for (model,), own in groups}

    def _pair_by_id(self, with_scores: bool) -> None:
        plan, ns = self._plan, self._plan.ns
        named = [(each, names) for each in self._answers if (names := _model_names(each.spelled))]
        models = sorted({name for _, names in named for name in names.values()})
        pairing.check_model_count(models)
        if not models:
            return
        carried = ["id", "gap", "truth", "prediction", *plan.keys, *plan.masses.columns()]
        carried += [f"score_{at}" for at in range(len(plan.model_columns[0].scores))]
        sides, counted = [], 0
        for (rows, columns, _, cells), names in named:
            whole = cells.filter(
                pl.col("gap").is_null(), bool(columns.model) or pl.col("model").is_in([*names])
            )
            counted += int(whole["n"].sum())
            model = ns.lit(columns.model) if columns.model else ns.col("model")
            numbers = (
                ns.when(model == ns.lit(raw)).then(ns.lit(models.index(name))) for raw, name in names.items()
            )
            sides.append(plan.masses.nonzero(rows).select(*carried, model=ns.coalesce(*numbers)))
        examples, answers = _by_example(plan, stacked(self._engine, sides), len(models), with_scores)
        joint = self._collect(
            examples.group_by(*plan.keys, *answers, "most", "present").agg(*plan.masses.sums())
        )
        if (joint["most"] > 1).any():
            example = self._collect(examples.filter(ns.col("most") > 1).select("id").head(1)).item()
            raise pairing.repeated_id(plan, example)
        paired = pairing.finished(joint.drop("most", "present"), plan, models) if len(models) > 1 else None
        if (joint["n"] * joint["present"]).sum() != counted:
            raise _other_rows()
        if paired is not None:
            self._collector.add_joint(plan, add_up(paired))


def _model_names(spelled: pl.Series) -> dict[Any, str]:
    """Map each spelling of a model to its tidy name, leaving out blank ones."""
    texts = spelled.to_frame("model").select(as_text("model", spelled.dtype)).to_series()
    return {raw: name for raw, text in zip(spelled, texts, strict=True) if (name := clean(text or ""))}


def stacked(engine: Engine, frames: Sequence[AnyFrame]) -> AnyFrame:
    """Concatenate lazy frames of the same columns, as `stack` does with tables."""
    schemas = [frame.collect_schema() for frame in frames]
    if mixed := mixed_columns(schemas):
        frames = [
            frame.with_columns(
                **{
                    name: engine.as_text(engine.ns.col(name), schema[name])
                    for name in mixed
                    if name in schema
                }
            )
            for frame, schema in zip(frames, schemas, strict=True)
        ]
    return engine.concat(frames)


def _scores(plan: Plan, rows: AnyFrame, scored: int) -> Any:
    """Build the query that counts one column's scores in each cell, by value or by bin."""
    ns = plan.ns
    rows = plan.masses.nonzero(rows).filter(ns.col("gap").is_null())
    keys = [*plan.score_keys, "scored"] if scored == TRUE_RANKS else plan.score_keys
    rows = rows if scored == TRUE_RANKS else rows.with_columns(score=ns.col(f"score_{scored}"))
    if not plan.settings.score_bins:
        return rows.group_by(*keys, "score").agg(*plan.masses.sums())
    binned = with_bins(ns, rows).group_by(*keys, "bin")
    return binned.agg(*plan.masses.sums(), ns.col("score").min(), high=ns.col("score").max())


def _check_same_rows(keys: list[str], cells: pl.DataFrame, other: pl.DataFrame) -> None:
    """Refuse a source that gave other rows to two queries, as a sample or a live table may."""
    both = pl.concat([cells.select(*keys, "n"), other.select(*keys, -pl.col("n"))], how="vertical_relaxed")
    if add_up(both.drop("bucket", strict=False))["n"].ne(0).any():
        raise _other_rows()


def _other_rows() -> InputError:
    return InputError(
        "The data has other rows each time that it is read, as a random sample or a table that is being "
        "written to does. Copy it to a table, cache it, or keep only the rows up to a past time."
    )


def _by_example(plan: Plan, rows: AnyFrame, models: int, with_scores: bool) -> tuple[Any, list[str]]:
    """Pivot rows with an `id` into one for each example, and list the columns of the models' answers.

    `present` counts its rows, and `most` is above 1 where an id repeats. `differs_<name>` marks values on
    which the models disagree.
    """
    ns, example = plan.ns, plan.example_keys
    carried = {"truth": "truth", "prediction": "prediction"}
    carried |= {
        f"score_{at}": f"score_{at}" for at in range(len(plan.model_columns[0].scores) if with_scores else 0)
    }
    spread, seen = {}, {}
    for at in range(models):
        own = ns.col("model") == at
        seen[f"seen_{at}"] = own.cast(ns.Int32)
        for name in carried:
            stem, _, scored = name.partition("_")
            spread["_".join(filter(None, (stem, str(at), scored)))] = ns.when(own).then(ns.col(name))
    shared = [name for name in (*plan.keys, *plan.masses.columns()) if name != "repeat"]
    examples = (
        rows.filter(ns.col("gap").is_null())
        .select(*example, *shared, **spread, **seen)
        .group_by(example)
        .agg(
            *(ns.col(name).max() for name in (*spread, *shared)),
            *(ns.col(name).sum() for name in seen),
            *(ns.col(name).min().alias(f"least_{name}") for name in shared),
            *(ns.col(name).count().alias(f"filled_{name}") for name in shared),
        )
    )
    present = ns.sum_horizontal(*seen)
    differs = {
        f"differs_{name}": ((ns.col(name) != ns.col(f"least_{name}")) | (ns.col(f"filled_{name}") < present))
        & (ns.col(f"filled_{name}") > 0)
        for name in shared
    }
    # Spark takes no maximum of one column.
    most = ns.max_horizontal(*seen, ns.lit(0))
    return examples.with_columns(most=most, present=present, **differs), [*spread, *differs]

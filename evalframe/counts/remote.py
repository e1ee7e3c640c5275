"""Counting inside Spark or DuckDB. Only counts come back."""

from collections.abc import Sequence
from typing import Any

import narwhals as nw
import polars as pl

from evalframe.counts import pairing, sketches, slice_counts
from evalframe.counts.bins import with_bins
from evalframe.counts.collector import Collector
from evalframe.counts.discretizers import LONGEST_VALUE, SAMPLE_ROWS, Discretizer, discretizers_of
from evalframe.counts.limits import (
    MAX_CLASSES,
    MAX_SLICE_COUNTS,
    too_many_cells,
    too_many_classes,
    too_many_scores,
    too_many_slice_counts,
)
from evalframe.counts.query import ModelColumns, Plan
from evalframe.counts.raw import MAX_JOINT_ROWS, MAX_JOINT_SCORES, TRUE_RANKS, RawCounts, add_up, distinct
from evalframe.counts.settings import bucketed_role
from evalframe.errors import InputError
from evalframe.options import Request
from evalframe.rows import engines
from evalframe.rows.buckets import with_remote_buckets
from evalframe.rows.log import RemoteLog
from evalframe.rows.truth_join import IS_LISTED
from evalframe.schema.spellings import as_text, clean
from evalframe.utils import progress

MAX_REMOTE_SCORES = 5_000_000
"""Distinct scores that may come back to the driver."""


class _TooLargeError(Exception):
    """A result would have more rows than may come back."""


def _collect(query: Any, most: int = MAX_JOINT_ROWS) -> pl.DataFrame:
    """Fetch a small result at once. Fetch a larger one only after the engine has said that it fits."""

    def fetch(query: Any) -> pl.DataFrame:
        table: pl.DataFrame = query.collect(backend="polars").to_native()
        return table.cast({pl.selectors.by_name("n", "most", require_all=False): pl.Int64})

    table = fetch(query.head(min(most, MAX_CLASSES) + 1))
    if table.height <= min(most, MAX_CLASSES):
        return table
    if fetch(query.select(nw.len())).item() > most:
        raise _TooLargeError
    return fetch(query)


def count_remotely(log: RemoteLog, request: Request) -> RawCounts:
    frame, roles = log.frame, log.roles
    if frame.collect_schema().get("id") == nw.String:
        # As `tidy_id` does it.
        cell = nw.col("id").str.strip_chars()
        cell = (
            nw.when(cell.str.contains(r"^-?\d+\.0$")).then(cell.str.replace_all(r"\.0$", "")).otherwise(cell)
        )
        frame = frame.with_columns(id=nw.when(cell != "").then(cell))
    if role := bucketed_role(request, roles):
        frame = with_remote_buckets(nw, frame, role, roles.has_found_cluster)
    discretizers = _survey(log, request) if request.explored else ()
    if explored := dict(zip(roles.numbered("explore"), discretizers, strict=True)):
        frame = engines.with_sql(
            frame, {role: discretizer.code_sql(role) for role, discretizer in explored.items()}
        )
        frame = frame.with_columns(
            **{role: discretizer.coded(nw, nw.col(role)) for role, discretizer in explored.items()}
        )
    plan, collector = Plan(nw, request, roles, frame.collect_schema()), Collector(request, discretizers)
    most_cells = plan.settings.most_cells
    with progress.task("Counting"):
        room, rows_seen = MAX_REMOTE_SCORES, 0
        spelled: list[Any] = []
        for columns in plan.model_columns:
            rows = plan.rows(frame, columns)
            cells = _cells(plan, columns, rows)
            collector.add_cells(plan, columns, cells)
            rows_seen += int(cells["n"].sum())
            spelled += [columns.model] if columns.model else cells["model"].unique().drop_nulls().to_list()
            if discretizers:
                try:
                    counted = _collect(
                        slice_counts.remote_query(plan, rows, engines.spread), MAX_SLICE_COUNTS
                    )
                except _TooLargeError:
                    raise too_many_slice_counts() from None
                collector.add_slice_counts(plan, columns, slice_counts.unpacked(counted))
            by_score = dict.fromkeys(range(len(columns.scores)), rows)
            if (ranked := plan.with_true_ranks(rows, distinct(cells["truth"]))) is not None:
                by_score[TRUE_RANKS] = ranked
            for scored, own in by_score.items():
                try:
                    scores = _collect(_scores(plan, own, scored), most_cells if request.score_bins else room)
                except _TooLargeError:
                    raise (
                        too_many_cells(plan.settings)
                        if request.score_bins
                        else too_many_scores(MAX_REMOTE_SCORES)
                    ) from None
                _check_same_rows(plan, cells, scores)
                room -= scores.height
                collector.add_scores(plan, columns, scored, scores)

        with_scores = (
            collector.pairs_scores and rows_seen * len(plan.model_columns[0].scores) <= MAX_JOINT_SCORES
        )
        try:
            if plan.settings.id and spelled:
                _pair_by_id(plan, frame, spelled, with_scores, collector)
            elif len(plan.model_columns) > 1:
                rows, keys = plan.side_by_side(frame, with_scores)
                joint = _collect(rows.group_by(keys).agg(*plan.sums()))
                collector.add_joint(plan, pairing.named(joint, request.wide_models))
        except _TooLargeError:
            collector.drop_pairs()
        sketched = _sketches(plan, frame, len(set(spelled))) if plan.settings.id else {}
    return collector.finish(plan, log, sorted(log.untyped), sketched)


def _survey(log: RemoteLog, request: Request) -> tuple[Discretizer, ...]:
    columns = log.frame.select(log.roles.numbered("explore"))
    text = [name for name, dtype in columns.collect_schema().items() if dtype == nw.String]
    columns = (
        columns.with_columns(nw.col(name).str.head(LONGEST_VALUE + 1) for name in text) if text else columns
    )
    rows = _collect(columns.select(nw.len())).item()
    sample = engines.sampled(columns, 2 * SAMPLE_ROWS / max(rows, 1)).collect(backend="polars").to_native()
    return discretizers_of(sample, request, log.roles, set(log.untyped))


def _cells(plan: Plan, columns: ModelColumns, rows: Any) -> pl.DataFrame:
    query = rows.group_by(plan.cell_keys).agg(*plan.cell_sums(columns))
    try:
        return _collect(query, MAX_CLASSES)
    except _TooLargeError:
        sizes = _collect(rows.select(nw.col("truth", "prediction").n_unique()))
    for column, role in (("truth", "truth"), ("prediction", columns.prediction)):
        if role and sizes[column].item() > MAX_CLASSES and not plan.settings.multilabel:
            raise too_many_classes(plan.roles.name(role), plan.schema[role].is_float())
    try:
        return _collect(query, plan.settings.most_cells)
    except _TooLargeError:
        raise too_many_cells(plan.settings) from None


def _scores(plan: Plan, rows: Any, scored: int) -> Any:
    """One column's scores in each cell, by value or by bin."""
    rows = plan.counting(rows).filter(nw.col("gap").is_null())
    keys = [*plan.score_keys, "scored"] if scored == TRUE_RANKS else plan.score_keys
    rows = rows if scored == TRUE_RANKS else rows.with_columns(score=nw.col(f"score_{scored}"))
    if not plan.settings.score_bins:
        return rows.group_by(*keys, "score").agg(*plan.sums())
    binned = with_bins(nw, rows).group_by(*keys, "bin")
    return binned.agg(*plan.sums(), nw.col("score").min(), high=nw.col("score").max())


def _sketches(plan: Plan, frame: Any, models: int) -> dict[str, str]:
    """Of each model's ids, by the engine's own hash."""
    hashed = engines.with_hash(frame, plan.example_keys).select(
        "key", *(["model"] if "model" in plan.schema else [])
    )
    table = _collect(hashed.sort("key").head(sketches.IDS_KEPT * max(models, 1)))
    if "model" not in table:
        return dict.fromkeys(
            (columns.model or "" for columns in plan.model_columns),
            sketches.of_hashes(table["key"].to_numpy()),
        )
    groups = table.group_by(as_text("model", table.schema["model"]))
    return {clean(model): sketches.of_hashes(own["key"].to_numpy()) for (model,), own in groups}


def _check_same_rows(plan: Plan, cells: pl.DataFrame, scores: pl.DataFrame) -> None:
    """Each query runs the source anew, and a sample or a live table may give other rows to each."""
    keys, whole = plan.score_keys, cells.filter(pl.col("gap").is_null())
    both = pl.concat([whole.select(*keys, "n"), scores.select(*keys, -pl.col("n"))], how="vertical_relaxed")
    if add_up(both.drop("bucket", strict=False))["n"].ne(0).any():
        raise InputError(
            "The data has other rows each time that it is read, as a random sample does. Write it to a "
            "table, or cache it, first."
        )


def _pair_by_id(plan: Plan, frame: Any, spelled: list[Any], with_scores: bool, collector: Collector) -> None:
    raw = pl.DataFrame({"model": spelled})
    names = [clean(name or "") for name in raw.select(as_text("model", raw.schema["model"])).to_series()]
    models = sorted(set(names) - {""})
    pairing.check_model_count(models)
    if not models:
        return
    sides = []
    for columns in plan.model_columns:
        rows = plan.rows(frame, columns)
        rows = rows.drop(
            *(name for name in rows.collect_schema() if name.startswith(("refused_", "explore_", IS_LISTED)))
        )
        model = nw.lit(columns.model) if columns.model else nw.col("model")
        numbered = zip(spelled, names, strict=True)
        number = nw.coalesce(
            *(
                nw.when(model == nw.lit(raw)).then(nw.lit(models.index(name)))
                for raw, name in numbered
                if name
            )
        )
        rows = rows.with_columns(model=number)
        if len(plan.model_columns) > 1:
            rows = rows.with_columns(nw.col("prediction").cast(nw.String)) if columns.prediction else rows
        sides.append(plan.counting(rows))
    joint = _joint(plan, nw.concat(sides), range(len(models)), with_scores)
    if len(models) > 1:
        collector.add_joint(plan, add_up(pairing.finished(joint, plan, models)))


def _joint(plan: Plan, rows: Any, models: Sequence[Any], with_scores: bool) -> pl.DataFrame:
    """Count examples by their models' answers."""
    examples, answers = _by_example(plan, rows, models, with_scores)
    joint = _collect(examples.group_by(*plan.keys, *answers, "most").agg(*plan.sums()))
    if (joint["most"] > 1).any():
        example = _collect(examples.filter(nw.col("most") > 1).select("id").head(1)).item()
        raise pairing.repeated_id(plan, example)
    return joint.drop("most")


def _by_example(plan: Plan, rows: Any, models: Sequence[Any], with_scores: bool) -> tuple[Any, list[str]]:
    """From rows with an `id`, one row for each example, and the names of its models' columns.

    `most` is above 1 where an id repeats; `differs_<name>` marks values on which the models disagree.
    """
    example = plan.example_keys
    carried = {"truth": "truth", "prediction": "prediction"}
    carried |= {
        f"score_{at}": f"score_{at}" for at in range(len(plan.model_columns[0].scores) if with_scores else 0)
    }
    spread, seen = {}, {}
    for at, model in enumerate(models):
        own = nw.col("model") == nw.lit(model)
        seen[f"seen_{at}"] = own.cast(nw.Int32)
        for name in carried:
            stem, _, scored = name.partition("_")
            spread["_".join(filter(None, (stem, str(at), scored)))] = nw.when(own).then(nw.col(name))
    shared = [name for name in (*plan.keys, *plan.masses()) if name != "repeat"]
    examples = (
        rows.filter(nw.col("gap").is_null())
        .select(*example, *shared, **spread, **seen)
        .group_by(example)
        .agg(
            *(nw.col(name).max() for name in (*spread, *shared)),
            *(nw.col(name).sum() for name in seen),
            *(nw.col(name).min().alias(f"least_{name}") for name in shared),
            *(nw.col(name).count().alias(f"filled_{name}") for name in shared),
        )
    )
    present = nw.sum_horizontal(*seen)
    differs = {
        f"differs_{name}": ((nw.col(name) != nw.col(f"least_{name}")) | (nw.col(f"filled_{name}") < present))
        & (nw.col(f"filled_{name}") > 0)
        for name in shared
    }
    # Spark takes no maximum of one column.
    return examples.with_columns(most=nw.max_horizontal(*seen, nw.lit(0)), **differs), [*spread, *differs]

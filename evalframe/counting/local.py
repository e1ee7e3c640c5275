"""Counting with Polars, a piece at a time, so that memory does not follow the rows."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain

import polars as pl

from evalframe import progress
from evalframe.counting import pairing, tiles
from evalframe.counting.buckets import with_buckets
from evalframe.counting.collector import Collector, check_classes
from evalframe.counting.facets import Facet, facets_of
from evalframe.counting.packing import MASSES, group_narrow, group_packed
from evalframe.counting.plan import Lane, Plan
from evalframe.counting.raw import MAX_JOINT_SCORES, PLACES, RawCounts, distinct
from evalframe.counting.settings import bucketed_role
from evalframe.errors import InputError, argument
from evalframe.reading.log import Log, Part
from evalframe.reading.request import Request
from evalframe.reading.spellings import as_text, clean, may_repeat, stack, tidy_id
from evalframe.reading.truths import LISTED

MAX_PAIRED_ROWS = 100_000_000

_PEEK_ROWS = 20_000
_CROWDED_CELLS = 4_000
"""Past about this many groups Polars' streaming group-by buffers rows, so pieces must stay small."""
_SLICE_ROWS = 1 << 25
_BATCH_ROWS = 1 << 19
_SMALL_FILE_BYTES = 1 << 21
_LARGE_FILE_BYTES = 1 << 30

Group = Callable[[pl.LazyFrame, Sequence[str], Sequence[pl.Expr]], pl.DataFrame]
Step = Callable[[], None]
"""Hands one result to the collector. Steps wait until a part that may be retried has been read whole."""


def count_locally(log: Log, request: Request) -> RawCounts:
    with progress.task("Counting", log.size if log.sources else None) as advance:
        counter = _Counter(request, _survey(log, request) if request.explored else ())
        for part in log.parts:
            counter.count(part, advance)
        return counter.finish(log)


def _survey(log: Log, request: Request) -> tuple[Facet, ...]:
    def batches(part: Part) -> Iterator[pl.DataFrame]:
        frame = part.frame.select(part.roles.numbered("explore"))
        if part.rows is None:
            return chain([frame.clear().collect()], frame.collect_batches(chunk_size=_BATCH_ROWS))
        return (frame.slice(start, _BATCH_ROWS).collect() for start in range(0, part.rows or 1, _BATCH_ROWS))

    sample, retyped = tiles.as_one(
        tiles.sampled(each for part in log.parts for each in part.attempted(batches))
    )
    return facets_of(
        sample, request, log.parts[0].roles, retyped.union(*(part.untyped for part in log.parts))
    )


def _group_streaming(rows: pl.LazyFrame, keys: Sequence[str], sums: Sequence[pl.Expr]) -> pl.DataFrame:
    return rows.group_by(keys).agg(sums).collect()


def _group_small(rows: pl.LazyFrame, keys: Sequence[str], sums: Sequence[pl.Expr]) -> pl.DataFrame:
    return rows.group_by(keys).agg(sums).collect(engine="in-memory")


class _Counter:
    def __init__(self, request: Request, facets: tuple[Facet, ...]) -> None:
        self._request, self._facets = request, facets
        self._collector = Collector(request, facets)
        self._examples: list[pl.DataFrame] = []
        self._counted: list[pl.LazyFrame] = []
        """The ids of one model's whole rows, to look at only if some id repeats."""
        self._untyped: set[str] = set()
        self._tied: bool | None = None
        self._plan: Plan

    def count(self, part: Part, advance: Callable[[float], None]) -> None:
        for step in part.attempted(partial(self._steps, advance=advance)):
            step()

    def finish(self, log: Log) -> RawCounts:
        if self._examples:
            self._pair_examples()
        return self._collector.finish(self._plan, log, sorted(self._untyped))

    def _steps(self, part: Part, advance: Callable[[float], None]) -> Iterator[Step]:
        self._untyped |= part.untyped
        frame, schema = _with_tidy_ids(part.frame), part.frame.collect_schema()
        if role := bucketed_role(self._request, part.roles):
            frame = with_buckets(frame, role).drop("cluster", strict=False)
            schema = frame.collect_schema()
        frame = frame.with_columns(
            facet.coded(pl, pl.sql_expr(facet.code_sql(role))).alias(role)
            for role, facet in zip(part.roles.numbered("explore"), self._facets, strict=True)
        )
        self._plan = plan = Plan(pl, self._request, part.roles, schema)
        for piece, group, share in self._pieces(part, frame, plan):
            yield from self._count_piece(plan, piece, group)
            yield partial(advance, part.size * share)
        if plan.settings.id and not plan.pairs_by_id:
            ids = part.unjoined if part.unjoined is not None and "repeat" not in schema else part.frame
            yield partial(self._keep_examples, _with_tidy_ids(ids).select(plan.example_keys).collect())
            yield partial(
                self._counted.append, _whole(plan.rows(frame, plan.lanes[0])).select(plan.example_keys)
            )

    def _pieces(
        self, part: Part, frame: pl.LazyFrame, plan: Plan
    ) -> Iterator[tuple[pl.LazyFrame, Group, float]]:
        """Each piece of a part, the group-by that suits it, and its share of the part."""
        once = len(plan.lanes) == 1 and not plan.settings.score and not (plan.pairs_by_id or self._facets)
        if part.rows is not None and part.rows <= _PEEK_ROWS:
            yield frame if once else frame.collect().lazy(), _group_small, 1
            return
        if part.kind == "text" and part.size <= _SMALL_FILE_BYTES:
            yield frame.collect().lazy(), _group_streaming, 1
            return
        crowded = plan.settings.multilabel or self._is_crowded(frame, plan)
        group: Group = group_packed if crowded and not plan.settings.multilabel else _group_streaming
        if part.kind == "columnar" and once and not crowded and (part.rows or part.size < _LARGE_FILE_BYTES):
            group = group_narrow
        elif part.kind == "columnar" and not plan.settings.multilabel:
            # Parquet holds text in dictionaries, which become Categorical almost for free.
            text = pl.selectors.string() - pl.selectors.matches("^(id$|unreadable)")
            frame = frame.with_columns(text.cast(pl.Categorical))
        if part.rows is not None:
            # Slices are read one at a time, where batches would be read far ahead.
            streams = once and (part.kind == "memory" or not crowded)
            size = (
                _SLICE_ROWS if streams else (4 if once else 2 if part.kind == "memory" else 1) * _BATCH_ROWS
            )
            for start in range(0, part.rows, size):
                piece = frame.slice(start, size) if part.rows > size else frame
                piece = piece if streams or part.kind == "memory" else piece.collect().lazy()
                yield piece, group, min(size, part.rows - start) / part.rows
        elif once and not crowded and part.size < _LARGE_FILE_BYTES:
            yield frame, group, 1
        else:
            yield frame.clear(), _group_small, 0
            size = 4 * _BATCH_ROWS if once and crowded else _BATCH_ROWS
            rows = part.size / (2 + 4 * len(part.roles.header))
            done = 0.0
            for batch in frame.collect_batches(chunk_size=size, maintain_order=False):
                done += (share := min(batch.height / rows, (1 - done) / 4))
                yield batch.lazy(), group, share
            yield frame.clear(), _group_small, 1 - done

    def _is_crowded(self, frame: pl.LazyFrame, plan: Plan) -> bool:
        lane = plan.lanes[0]
        rows = plan.rows(frame, lane).select(plan.cell_keys)
        peek = rows.head(_PEEK_ROWS).collect()
        if peek.hash_rows().n_unique() <= _CROWDED_CELLS:
            return False
        if max(peek["truth"].n_unique(), peek["prediction"].n_unique()) > _CROWDED_CELLS:
            # An id given as a label is refused here, before it fills the memory.
            roles = {"truth": "truth", "prediction": lane.prediction}
            names = {column: plan.roles.name(role) for column, role in roles.items() if role}
            check_classes(rows.select("truth", "prediction").head(_BATCH_ROWS).collect(), names)
        return True

    def _count_piece(self, plan: Plan, piece: pl.LazyFrame, group: Group) -> Iterator[Step]:
        collector = self._collector
        for lane in plan.lanes:
            rows = plan.rows(piece, lane)
            if lane.scores:
                yield from self._count_scores(plan, lane, rows, group)
            else:
                yield partial(
                    collector.add_cells, plan, lane, group(rows, plan.cell_keys, plan.cell_sums(lane))
                )
            if self._facets:
                yield partial(collector.add_tiles, plan, lane, tiles.count_locally(plan, rows, self._facets))
            if plan.pairs_by_id:
                yield partial(self._keep_examples, _examples_of(rows, lane))
        if len(plan.lanes) > 1 and not plan.settings.id and collector.pairs:
            rows, keys = plan.side_by_side(piece, collector.pairs_scores)
            joint = pairing.named(group(rows, keys, plan.sums()), self._request.wide_models)
            yield partial(collector.add_joint, plan, joint)

    def _count_scores(self, plan: Plan, lane: Lane, rows: pl.LazyFrame, group: Group) -> Iterator[Step]:
        collector, settings = self._collector, plan.settings
        scores = [f"score_{at}" for at in range(len(lane.scores))]
        if self._tied is None and (peek := rows.select(scores[0]).head(_PEEK_ROWS).collect()).height:
            self._tied = peek.n_unique() < _PEEK_ROWS / 10
        is_grouped = settings.score_bins or self._tied or settings.weight or "count" in plan.schema
        # Mostly distinct scores are only split by cell here; sorting them later beats grouping on them.
        is_listed_by_cell = not (is_grouped or settings.multilabel)
        sums = [*plan.cell_sums(lane), *map(pl.col, scores if is_listed_by_cell else ())]
        cells = (_group_small if is_listed_by_cell else group)(rows, plan.cell_keys, sums)
        yield partial(collector.add_cells, plan, lane, cells.drop(scores, strict=False))
        if (placed := plan.with_places(rows, distinct(cells["truth"]))) is not None:
            yield partial(
                collector.add_scores, plan, lane, PLACES, group_packed(*plan.score_rows(placed, PLACES))
            )
        keys = [*plan.score_keys, "gap"]
        if not (is_grouped or is_listed_by_cell):
            cells = _group_small(rows, keys, [pl.col(scores)])
        for scored, name in enumerate(scores):
            if is_grouped:
                table = (_group_streaming if settings.multilabel else group_packed)(
                    *plan.score_rows(rows, scored)
                )
            else:
                table = cells.select(*keys, score=name, n=pl.lit(None, pl.List(pl.Int64)))
            yield partial(collector.add_scores, plan, lane, scored, table)

    def _keep_examples(self, rows: pl.DataFrame) -> None:
        self._examples.append(rows)
        if sum(map(len, self._examples)) > MAX_PAIRED_ROWS:
            raise InputError(
                f"{argument('id')} pairs at most {MAX_PAIRED_ROWS:,} rows on one machine. Leave it out, use "
                "Spark, or evaluate shards that split by id and merge them."
            )

    def _pair_examples(self) -> None:
        plan, collector = self._plan, self._collector
        rows = stack(self._examples)
        self._examples.clear()
        if not plan.pairs_by_id:
            if may_repeat(rows):
                _check_unique(stack(pl.collect_all(self._counted)), plan)
            return
        rows = rows.drop_nulls("model")
        spelled = {name: clean(name) for name in rows["model"].unique()}
        models = sorted(set(spelled.values()) - {""})
        pairing.check_model_count(models)
        if len(models) < 2:
            return _check_unique(
                rows.filter(pl.col("model").is_in([name for name in spelled if spelled[name]])), plan
            )
        numbers = {name: models.index(model) for name, model in spelled.items() if model}
        rows = rows.with_columns(pl.col("model").replace_strict(numbers, default=None, return_dtype=pl.UInt8))
        with_scores = collector.pairs_scores and rows.height * len(plan.lanes[0].scores) <= MAX_JOINT_SCORES
        # A share of the ids at a time keeps the wide intermediate table small.
        shares = rows.height * max(len(models), 4) // (8 * _BATCH_ROWS) + 1
        rows = rows.with_columns(share=(pl.col("id").hash() % shares).cast(pl.UInt16))
        joints = [
            pairing.pair_by_id(
                plan,
                rows.filter(share=share).lazy().cast({pl.selectors.categorical(): pl.String}),
                range(len(models)),
                with_scores,
                lambda query: query.collect(engine="in-memory"),
            )
            for share in range(shares)
        ]
        collector.add_joint(plan, pairing.finished(pl.concat(joints), plan, models))


def _with_tidy_ids(frame: pl.LazyFrame) -> pl.LazyFrame:
    is_text = frame.collect_schema().get("id") == pl.String
    return frame.with_columns(id=tidy_id(pl.col("id"))) if is_text else frame


def _whole(rows: pl.LazyFrame) -> pl.LazyFrame:
    return rows.filter(pl.col("gap").is_null(), *([pl.col("n") > 0] if "n" in rows.collect_schema() else []))


def _examples_of(rows: pl.LazyFrame, lane: Lane) -> pl.DataFrame:
    rows, schema = _whole(rows), rows.collect_schema()
    model = as_text("model", schema["model"]) if lane.model is None else pl.lit(lane.model)
    rows = rows.drop(pl.selectors.starts_with("refused_", "explore_", LISTED)).with_columns(model=model)
    rows = rows.with_columns(
        pl.selectors.float().exclude(*MASSES).fill_nan(None), pl.selectors.enum().cast(pl.String)
    )
    return rows.with_columns(
        (pl.selectors.string() - pl.selectors.by_name("id")).cast(pl.Categorical)
    ).collect()


def _check_unique(rows: pl.DataFrame, plan: Plan) -> None:
    examples = rows[plan.example_keys]
    if may_repeat(examples) and (repeated := examples.filter(examples.is_duplicated())).height:
        raise pairing.repeated_id(plan, repeated["id"][0])

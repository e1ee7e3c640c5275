"""Counts a log with Polars, a piece at a time.

Where the cells are all that is wanted, and few, one streaming group-by counts them. Otherwise a piece is held
in memory and its cells are numbered, and the scores, slice counts and pairs all build on those numbers.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import polars as pl

from evalframe.counts import bins, pairing, slice_counts
from evalframe.counts.collector import Collector
from evalframe.counts.discretizers import Discretizer, discretizers_of, with_codes
from evalframe.counts.fast import pieces
from evalframe.counts.fast.examples import Examples, answers_in
from evalframe.counts.fast.ids import Ids, OtherKeysError
from evalframe.counts.fast.numbering import Numbering, grouped
from evalframe.counts.fast.pieces import Piece, pieces_of
from evalframe.counts.limits import check_classes
from evalframe.counts.query import ModelColumns, Plan
from evalframe.counts.raw import MASSES, TRUE_RANKS, RawCounts, among, distinct
from evalframe.counts.refusals import check_values
from evalframe.errors import InputError
from evalframe.options import Request
from evalframe.rows.buckets import with_buckets
from evalframe.rows.log import Log, Part
from evalframe.rows.truth_join import IS_LISTED
from evalframe.utils import progress
from evalframe.utils.parallel import in_parallel

_PEEK_ROWS = 20_000
_CROWDED_CELLS = 4_000
"""Past about this many groups Polars' streaming group-by buffers rows."""
_SAMPLED_ROWS = 1 << 19
"""The rows sampled from at a time. Another size would draw another sample, and move the slices' edges."""
_SEEDS = 3
_ONE_EACH = pl.lit(None, pl.List(pl.Int64))

Step = Callable[[], None]
"""Hands one result to the collector. Steps wait until a part that may be retried has been read whole."""


def count_locally(log: Log, request: Request) -> RawCounts:
    """Count a log by Polars' fast paths. If two ids share a hash, it is read again with another seed."""
    discretizers = _survey(log, request) if request.explored else ()
    for seed in range(_SEEDS):
        counter = _LocalCounter(request, discretizers, Ids(seed))
        try:
            with progress.task("Counting", log.size if log.sources else None) as advance:
                counter.count(log, advance)
                return counter.finish(log)
        except OtherKeysError:
            continue
    raise InputError(
        "The log's ids differ each time that it is read. Collect it, or copy it to a file, first."
    )


def _survey(log: Log, request: Request) -> tuple[Discretizer, ...]:
    def batches(part: Part) -> Iterator[pl.DataFrame]:
        frame, size = part.frame.select(part.roles.numbered("explore")), _SAMPLED_ROWS
        if part.height is None:
            return chain([frame.clear().collect()], frame.collect_batches(chunk_size=size))
        return (frame.slice(start, size).collect() for start in range(0, part.height or 1, size))

    with progress.task("Sampling"):
        samples = slice_counts.sampled(each for part in log.parts for each in part.attempted(batches))
    return discretizers_of(samples, request, log.parts)


class _LocalCounter:
    """Counts the parts of a log in one pass, choosing the fastest way for each."""

    def __init__(self, request: Request, discretizers: tuple[Discretizer, ...], ids: Ids) -> None:
        self._request, self._discretizers, self._ids = request, discretizers, ids
        self._collector = Collector(request, discretizers)
        self._examples = Examples(ids, self._collector.pairs_scores)
        self._untyped: set[str] = set()
        self._tied: bool | None = None
        self._plan: Plan

    def count(self, log: Log, advance: Callable[[float], None]) -> None:
        """Count every part, and report progress through `advance`."""
        for step in log.attempted(partial(self._steps, advance=advance)):
            step()

    def finish(self, log: Log) -> RawCounts:
        """Check the ids, pair the models, and return the counts."""
        plan = self._plan
        self._ids.check_kept(plan)
        if plan.pairs_by_id and (joint := self._examples.joint(plan, bool(self._tied))) is not None:
            self._collector.add_joint(plan, joint)
        return self._collector.finish(plan, log, sorted(self._untyped), self._ids.sketches)

    def _steps(self, part: Part, advance: Callable[[float], None]) -> Iterator[Step]:
        if pieces.is_small_text(part):
            # Rows without a cluster are numbered within each batch, and a scan has a batch for each file.
            part = replace(part, frame=part.frame.drop("bucket", strict=False))
            part = with_buckets(pieces.loaded(part), self._request)
        self._untyped |= part.untyped
        frame, plan = self._prepared(part)
        self._plan = plan
        self._look_for_ties(plan, frame)
        for steps, share in self._counted(part, frame, plan):
            yield from steps
            yield partial(advance, part.size * share)
        if plan.settings.id:
            yield partial(self._ids.watch, plan, frame)
        if plan.settings.id and not plan.pairs_by_id:
            ids = part.frame if part.unjoined is None or plan.settings.repeat else part.unjoined
            keys = self._ids.with_keys(ids).drop_nulls("id").select("key")
            yield partial(self._ids.keep, keys.collect())

    def _prepared(self, part: Part) -> tuple[pl.LazyFrame, Plan]:
        """Add the keys of ids and the codes of explored values, and plan the part's queries."""
        frame = self._ids.with_keys(part.frame).drop("cluster", strict=False)
        plan = Plan(pl, self._request, part.roles, frame.collect_schema())
        return with_codes(part.engine, frame, self._discretizers), plan

    def _look_for_ties(self, plan: Plan, frame: pl.LazyFrame) -> None:
        if self._tied is None and plan.settings.score:
            peek = plan.rows(frame, plan.model_columns[0]).select("score_0").head(_PEEK_ROWS).collect()
            self._tied = peek.n_unique() < _PEEK_ROWS / 10 if peek.height else None

    def _counted(self, part: Part, frame: pl.LazyFrame, plan: Plan) -> Iterator[tuple[list[Step], float]]:
        """Yield the steps of each piece, with its share of the part."""
        settings, has_few_values = plan.settings, plan.target.has_few_values
        wants_only_cells = len(plan.model_columns) == 1 and not (
            settings.score or plan.pairs_by_id or self._discretizers
        )
        is_crowded = not _is_small(part) and (not has_few_values or _is_crowded(plan, frame))
        if wants_only_cells and (part.kind == "memory" or not is_crowded):
            size = pieces.STREAMED_ROWS
        else:
            size = pieces.rows_to_hold(len(plan.schema), is_crowded)
        # Sets of tags are mostly distinct text, which Polars groups faster than it can be numbered.
        if wants_only_cells and not (has_few_values and is_crowded):
            return map(partial(self._streamed, plan, part), pieces_of(part, frame, size))
        if part.kind == "columnar" and has_few_values:
            frame = _with_categories(frame, plan, pl.UInt32)
        return in_parallel(partial(self._numbered, plan), pieces_of(part, frame, size))

    def _streamed(self, plan: Plan, part: Part, piece: Piece) -> tuple[list[Step], float]:
        (columns,) = plan.model_columns

        def query(rows: pl.LazyFrame) -> pl.LazyFrame:
            return rows.group_by(plan.cell_keys).agg(plan.cell_sums(columns))

        rows = plan.rows(piece.rows, columns)
        if _is_small(part):
            cells = query(rows).collect(engine="in-memory")
        elif part.kind != "columnar" or not plan.target.has_few_values:
            cells = query(rows).collect()
        else:
            try:
                cells = query(_with_categories(rows, plan, pl.UInt8)).collect()
            except pl.exceptions.ComputeError:
                # Some key has more values than a byte holds.
                cells = query(_with_categories(rows, plan, pl.UInt32)).collect()
        return [partial(self._collector.add_cells, plan, columns, cells)], piece.share

    def _numbered(self, plan: Plan, piece: Piece) -> tuple[list[Step], float]:
        collector, is_wide = self._collector, len(plan.model_columns) > 1
        frame = piece.rows.collect().lazy() if is_wide else piece.rows
        steps = [step for columns in plan.model_columns for step in self._of_model(plan, columns, frame)]
        if is_wide and not plan.settings.id and collector.pairs:
            rows, keys = plan.side_by_side(frame, collector.pairs_scores)
            joint = pairing.named(grouped(rows.collect(), keys), self._request.wide_models)
            steps.append(partial(collector.add_joint, plan, joint))
        return steps, piece.share

    def _of_model(self, plan: Plan, columns: ModelColumns, frame: pl.LazyFrame) -> Iterator[Step]:
        collector = self._collector
        unwanted = ["id"] if plan.pairs_by_id else ["id", "key"]
        rows = plan.rows(frame, columns).drop(unwanted, strict=False).collect()
        if checks := plan.checks(columns):
            yield partial(check_values, plan, rows.select(checks))
        rows = plan.masses.nonzero(rows)
        cells = Numbering.of(rows, plan.cell_keys)
        yield partial(collector.add_cells, plan, columns, cells.totals(among(rows, *MASSES, IS_LISTED)))
        for scored, scores in self._scores(plan, columns, rows, cells):
            yield partial(collector.add_scores, plan, columns, scored, scores)
        if self._discretizers:
            yield partial(
                collector.add_slice_counts,
                plan,
                columns,
                slice_counts.count_locally(plan, rows, cells, self._discretizers),
            )
        if plan.pairs_by_id:
            yield partial(self._examples.keep, answers_in(plan, columns, rows, cells))

    def _scores(
        self, plan: Plan, columns: ModelColumns, rows: pl.DataFrame, cells: Numbering
    ) -> Iterator[tuple[int, pl.DataFrame]]:
        """Yield each score column's number, and its scores in each cell: by bin, by value, or in a list."""
        if not columns.scores:
            return
        masses = among(rows, *MASSES)
        if (ranked := plan.with_true_ranks(rows.lazy(), distinct(cells.legend["truth"]))) is not None:
            true_ranks = ranked.select("score", "scored").collect()
            yield (
                TRUE_RANKS,
                self._by_value(plan, cells.split_by(true_ranks["scored"]), true_ranks["score"], masses),
            )
        if "prediction" not in plan.score_keys:
            cells = cells.merged(cells.legend[*plan.score_keys, "gap"])
        if not (plan.settings.score_bins or self._tied or masses.width):
            # Mostly distinct scores are only split by cell here: sorting them later beats grouping on them.
            lists = cells.aggregate(rows, [pl.col(f"score_{at}") for at in range(len(columns.scores))])
            for at in range(len(columns.scores)):
                yield at, lists.select(*cells.legend.columns, score=f"score_{at}", n=_ONE_EACH)
            return
        for at in range(len(columns.scores)):
            yield at, self._by_value(plan, cells, rows[f"score_{at}"].alias("score"), masses)

    def _by_value(
        self, plan: Plan, cells: Numbering, scores: pl.Series, masses: pl.DataFrame
    ) -> pl.DataFrame:
        if plan.settings.score_bins:
            return bins.counted(cells, scores, masses)
        return cells.aggregate(masses.with_columns(scores), plan.masses.sums(), ["score"])


def _is_small(part: Part) -> bool:
    return part.height is not None and part.height <= _PEEK_ROWS


def _is_crowded(plan: Plan, frame: pl.LazyFrame) -> bool:
    columns = plan.model_columns[0]
    rows = plan.rows(frame, columns).select(plan.cell_keys)
    peek = rows.head(_PEEK_ROWS).collect()
    if peek.hash_rows().n_unique() <= _CROWDED_CELLS:
        return False
    if max(peek["truth"].n_unique(), peek["prediction"].n_unique()) > _CROWDED_CELLS:
        # An id given as a label is refused here, before it fills the memory.
        check_classes(
            rows.select("truth", "prediction").head(pieces.HELD_ROWS).collect(), plan.label_names(columns)
        )
    return True


def _with_categories(rows: pl.LazyFrame, plan: Plan, code: type[pl.DataType]) -> pl.LazyFrame:
    """Cast text keys to Categorical, which is almost free for Parquet's dictionary-encoded text."""
    keys = {*plan.cell_keys, *(columns.prediction for columns in plan.model_columns)}
    text = [name for name, dtype in rows.collect_schema().items() if name in keys and dtype == pl.String]
    return rows.with_columns(
        pl.col(name).cast(pl.Categorical(pl.Categories.random(physical=code))) for name in text
    )

"""Gathers the results of the counting queries, piece by piece, into `RawCounts`."""

from collections.abc import Mapping, Sequence
from os.path import abspath

import polars as pl

from evalframe.counts import bins
from evalframe.counts.discretizers import Discretizer
from evalframe.counts.limits import (
    MAX_EXACT_SCORES,
    MAX_SLICE_COUNTS,
    check_classes,
    too_many_scores,
    too_many_slice_counts,
)
from evalframe.counts.pile import Pile
from evalframe.counts.query import ModelColumns, Plan
from evalframe.counts.raw import (
    MAX_JOINT_ROWS,
    MAX_JOINT_SCORES,
    SOURCES_KEPT,
    TRUE_RANKS,
    Origin,
    RawCounts,
    add_up,
    score_columns,
    within_caps,
)
from evalframe.counts.refusals import check_matches, check_values, missing_values
from evalframe.counts.settings import plain
from evalframe.counts.targets import spellings_in
from evalframe.options import Request
from evalframe.rows.log import Log
from evalframe.rows.truth_join import IS_LISTED
from evalframe.schema.spellings import as_text, stack
from evalframe.sources.exclusions import by_reason
from evalframe.sources.stores import is_url


class Collector:
    """Accumulates partial counts from any engine, sets aside rows that lack a value, and enforces limits."""

    def __init__(self, request: Request, discretizers: tuple[Discretizer, ...]) -> None:
        self.request, self._discretizers, self._slice_counts = request, discretizers, Pile()
        self._cells, self._dropped, self._joined = Pile(), Pile(), Pile(_add_up_listed)
        self._flat_scores = Pile(bins.add_up_scores)
        self._score_lists: list[pl.DataFrame] = []
        self._listed = 0
        self._joint: Pile | None = Pile()
        self.pairs_scores = request.score is not None and not request.score_bins

    @property
    def pairs(self) -> bool:
        """Whether the joint table of the models' answers is still being kept."""
        return self._joint is not None

    def add_cells(self, plan: Plan, columns: ModelColumns, cells: pl.DataFrame) -> None:
        """Take some cells, and move the rows that lack a value into the dropped counts."""
        checks = [name for name in cells.columns if name.startswith(("refused_", "unwrapped_"))]
        if checks:
            check_values(plan, cells)
            cells = cells.drop(checks)
        cells = _tidy(cells, columns)
        if plan.masses.has_counts:
            cells = cells.filter(pl.col("n") > 0)
        if IS_LISTED in cells.columns:
            is_by_cell = self.request.truth_default is not None and plan.target.has_few_values
            cell = ("model", "truth", "prediction") if is_by_cell else ()
            self._joined.add(cells[*plan.settings.slice_keys, *cell, "gap", "n", IS_LISTED])
            cells = cells.drop(IS_LISTED)
        if (gap := _gaps(plan, columns, cells)) is not None:
            lacking = cells.with_columns(column=gap).drop_nulls("column")
            other_gap = _gaps(plan, columns, lacking, needs_truth=False)
            answer = pl.when(True if other_gap is None else other_gap.is_null()).then("prediction")
            keys = [key for key in plan.keys if key != "bucket"]
            self._dropped.add(add_up(lacking.select("model", *keys, "column", "truth", answer, "n")))
            cells = cells.filter(gap.is_null())
        self._cells.add(cells.drop("gap") if "gap" in cells.columns else cells)
        if self._cells.height > plan.target.most_values:
            check_classes(cells, plan.label_names(columns))
        if self._cells.height > (most := plan.settings.most_cells) and self._cells.total().height > most:
            raise plan.target.too_many_cells()

    def add_scores(self, plan: Plan, columns: ModelColumns, scored: int, table: pl.DataFrame) -> None:
        """Take one column's scores, either in a list for each cell or in a row for each value or bin."""
        table = self._whole(plan, columns, table)
        table = table if scored == TRUE_RANKS else table.with_columns(scored=pl.lit(scored, pl.Int32))
        if table.schema["score"] == pl.List:
            self._score_lists.append(table)
            self._listed += int(table["score"].list.len().cast(pl.Int64).sum())
        else:
            self._flat_scores.add(table)
        if self._listed + self._flat_scores.height > MAX_EXACT_SCORES:
            raise (
                plan.target.too_many_cells()
                if plan.settings.score_bins
                else too_many_scores(MAX_EXACT_SCORES)
            )

    def add_slice_counts(self, plan: Plan, columns: ModelColumns, table: pl.DataFrame) -> None:
        """Take some counts of the explored slices."""
        self._slice_counts.add(self._whole(plan, columns, table).filter(pl.col("n") > 0))
        if (
            self._slice_counts.height > MAX_SLICE_COUNTS
            and self._slice_counts.total().height > MAX_SLICE_COUNTS
        ):
            raise too_many_slice_counts()

    def _whole(self, plan: Plan, columns: ModelColumns, table: pl.DataFrame) -> pl.DataFrame:
        """Tidy some counts, and leave out the rows that lack a value."""
        table = _tidy(table, columns)
        if (gap := _gaps(plan, columns, table)) is not None:
            table = table.filter(gap.is_null())
        return table.drop("gap", strict=False)

    def add_joint(self, plan: Plan, joint: pl.DataFrame) -> None:
        """Take part of the joint table, which may predate the giving up of the pairs or their scores."""
        if self._joint is None:
            return
        if not self.pairs_scores and score_columns(joint):
            joint = add_up(joint.drop(score_columns(joint)))
        self._joint.add(_tidy(joint, None).filter(pl.col("n") > 0))
        height = self._joint.height
        if height > 2 * MAX_JOINT_ROWS or height * len(score_columns(joint)) > 2 * MAX_JOINT_SCORES:
            self._cap_joint(plan)

    def _cap_joint(self, plan: Plan) -> None:
        assert self._joint is not None
        whole = self._joint.total()
        capped = within_caps(whole, plan.settings)
        if capped is not whole:
            self.pairs_scores, self._joint = False, None if capped is None else Pile()
            if self._joint is not None and capped is not None:
                self._joint.add(capped)

    def drop_pairs(self) -> None:
        """Give up the joint table, so that the models are compared unpaired."""
        self._joint = None

    def finish(self, plan: Plan, log: Log, untyped: Sequence[str], sketches: Mapping[str, str]) -> RawCounts:
        """Check the whole log, and return its counts with their `Origin`."""
        sources, joined = log.sources, _by_listing(self._joined.total()) if self._joined else None
        if joined is not None:
            check_matches(plan, self.request, joined)
        dropped = self._dropped.total() if self._dropped else None
        if dropped is not None and not self.request.may_drop:
            raise missing_values(plan, dropped, sources)
        cells = self._cells.total()
        plan.masses.check_totals(cells, plan.roles)
        scores = self._score_lists + ([bins.nest(self._flat_scores.total())] if self._flat_scores else [])
        if self._joint:
            self._cap_joint(plan)
        origin = Origin(
            plan.roles.names(),
            tuple(sources[:SOURCES_KEPT]),
            len(sources),
            model_order=self.request.wide_models or log.models,
            untyped=tuple(key for key in plan.keys if key in untyped),
            truth_sources=tuple(log.truth_sources[:SOURCES_KEPT]),
            truth_ids=log.truth_ids,
            truth_default=plain(self.request.truth_default),
            paths={key: path for key in plan.settings.slice_keys if len(path := plan.roles.path_of(key)) > 1},
            labels_name_columns=plan.roles.has_vectors,
            has_found_cluster=plan.roles.has_found_cluster,
            doubts=tuple(log.doubts),
            exclusions=by_reason(log.exclusions()),
            sketches={model: [sketch] for model, sketch in sketches.items()},
        )
        inputs = (*sources, *log.truth_sources)
        return RawCounts(
            plan.settings,
            origin,
            cells,
            dropped,
            stack(scores) if scores else None,
            self._joint.total() if self._joint else None,
            pairs_dropped=self._joint is None,
            joined=joined,
            slice_counts=self._slice_counts.total() if self._slice_counts else None,
            discretizers=self._discretizers,
            inputs=frozenset(each if is_url(each) else abspath(each) for each in inputs),  # noqa: PTH100
        )


def _gaps(plan: Plan, columns: ModelColumns, table: pl.DataFrame, needs_truth: bool = True) -> pl.Expr | None:
    """Name the first column with no value in each row of some counts, or give None if no row lacks one."""
    names = {column: name for column, name in plan.label_names(columns).items() if column in table.columns}
    blanks = {column: plan.target.blanks(table, column, names) for column in names}
    if plan.settings.estimates or not needs_truth:
        blanks.pop("truth", None)
    if not columns.model:
        names["model"] = plan.roles.name("model")
        blanks["model"] = [each for each in spellings_in(table["model"]) if not each.strip()]
    if "period" in table.columns:
        names["period"], blanks["period"] = plan.roles.name("period"), []
    gaps: list[pl.Expr] = [
        pl.when(pl.col(column).is_null() | (pl.col(column).is_in(own) if own else False)).then(
            pl.lit(names[column])
        )
        for column, own in blanks.items()
        if own or table[column].null_count()
    ]
    if "gap" in table.columns and table["gap"].count():
        header = dict(enumerate(plan.roles.header))
        gaps.append(pl.col("gap").replace_strict(header, default=None, return_dtype=pl.String))
    return pl.coalesce(gaps) if gaps else None


def _add_up_listed(table: pl.DataFrame) -> pl.DataFrame:
    return table.group_by(pl.exclude("n", IS_LISTED)).sum()


def _by_listing(table: pl.DataFrame) -> pl.DataFrame:
    """Count the rows that lack no other value, by whether `truth_from` listed their id."""
    whole, listed = table.filter(pl.col("gap").is_null()).drop("gap"), pl.col(IS_LISTED).cast(pl.Int64)
    sides = {True: listed, False: pl.col("n") - listed}
    return add_up(pl.concat(whole.with_columns(n=n, listed=side) for side, n in sides.items()))


def _tidy(table: pl.DataFrame, columns: ModelColumns | None) -> pl.DataFrame:
    """Cast counts to plain types that are the same from every engine, with the model's name as text."""
    changes = {}
    for name, dtype in table.schema.items():
        is_label = name.startswith(("truth", "prediction"))
        if name == "period":
            moment = pl.col(name)
            if not dtype.is_temporal():
                moment = moment.cast(pl.String).str.to_datetime("%FT%T")
            changes[name] = moment.cast(pl.Datetime("us"))
        elif isinstance(dtype, pl.Categorical | pl.Enum) or (name == "model" and dtype != pl.String):
            changes[name] = as_text(name, dtype)
        elif is_label and (dtype.is_temporal() or dtype.is_decimal() or dtype == pl.Float32):
            changes[name] = pl.col(name).cast(pl.String)
        elif dtype.is_float() and name.startswith(("fold", "repeat", "strata", "slice")):
            changes[name] = pl.col(name).fill_nan(None)
        elif name == "n" and dtype not in (pl.Int64, pl.List):
            changes[name] = pl.col(name).cast(pl.Int64)
    if columns and columns.model is not None:
        changes["model"] = pl.lit(columns.model, pl.String)
    return table.with_columns(**changes) if changes else table

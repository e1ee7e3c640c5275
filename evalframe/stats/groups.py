"""A tally split into groups, each with what inference needs of it, made once and when first asked for."""

from collections.abc import Sequence
from functools import cached_property, partial

import polars as pl

from evalframe.counts import bins
from evalframe.counts.fast.codes import Array
from evalframe.counts.fast.numbering import grouped
from evalframe.metrics.measures import Measure
from evalframe.metrics.ranking import Group, rankings
from evalframe.metrics.tables import fold_keys, metric_table
from evalframe.stats.design.effect import INDEPENDENT, DesignEffect, is_independent
from evalframe.stats.statistics.influence import CellRows
from evalframe.stats.statistics.samples import partition
from evalframe.stats.statistics.scores import Scored
from evalframe.tasks.tally import Tally


class Groups:
    """`keys` starts with `model`."""

    def __init__(self, tally: Tally, keys: Sequence[str]) -> None:
        self.tally, self.keys = tally, list(keys)

    @classmethod
    def of(cls, tally: Tally, keys: Sequence[str] = ("model",)) -> "Groups":
        return tally.cached(("groups", *keys), lambda: cls(tally, keys))

    @cached_property
    def cells(self) -> dict[Group, pl.DataFrame]:
        return partition(self.tally.bucketed_cells, self.keys)

    def has_answers(self, group: Group) -> bool:
        return group[0] not in self.tally.unpredicted

    def rows(self, group: Group) -> CellRows:
        return self.tally.cached(("rows", *self.keys, group), lambda: CellRows(self.tally, self.cells[group]))

    def design_effect(self, group: Group, measure: Measure) -> DesignEffect:
        """Of a label metric."""
        if is_independent(self.tally) or not self.has_answers(group):
            return INDEPENDENT
        key = ("dependence", *self.keys, group, measure)
        return self.tally.cached(key, lambda: self.rows(group).design_effect(measure))

    def influences(self, group: Group, measure: Measure) -> list[tuple[pl.DataFrame, Array, Array]]:
        """Rows, with their influence on the measure and what they have at stake."""
        if measure.uses_scores:
            return self.scored[group].influences(measure)
        return [(self.rows(group).table, *self.rows(group).influences(measure))]

    def fold_influences(self, group: Group, measure: Measure) -> pl.DataFrame:
        """The `influence` on the measure of each bucket's rows in each fold."""

        def compute() -> pl.DataFrame:
            parts = self.influences(group, measure)
            keys, mass = [*fold_keys(self.tally), "bucket"], pl.col(self.tally.mass)
            rows = pl.concat(
                rows.lazy().select(*keys, weight=mass * influence) for rows, influence, _ in parts
            )
            return grouped(rows.collect(), keys).select(*keys, influence="weight")

        return self.tally.cached(("fold pulls", *self.keys, group, measure), compute)

    def values(self, measure: Measure) -> dict[Group, float | None]:
        def compute() -> dict[Group, float | None]:
            return {row[:-2]: row[-1] for row in metric_table(self.tally, self.keys, [measure]).iter_rows()}

        return self.tally.cached(("values", *self.keys, measure), compute)

    @cached_property
    def scored(self) -> dict[Group, Scored]:
        return {
            group: Scored(
                self.tally,
                group[0],
                by_class,
                partial(self._score_cells, group),
                partial(self._true_ranks, group),
            )
            for group, by_class in rankings(self.tally, self.keys)
        }

    def _true_ranks(self, group: Group) -> pl.DataFrame:
        assert self.tally.true_ranks is not None
        true_ranks = self.tally.true_ranks
        return self.tally.cached(
            ("places", *self.keys), lambda: partition(bins.flatten(true_ranks), self.keys)
        )[group]

    def _score_cells(self, group: Group) -> pl.DataFrame:
        assert self.tally.scores is not None
        scores = self.tally.scores
        return self.tally.cached(("score cells", *self.keys), lambda: partition(scores, self.keys))[group]

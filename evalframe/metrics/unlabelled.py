"""The values that a metric could have, whatever the truth of the strata that have no label."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from evalframe.counts.raw import MASSES
from evalframe.metrics.measures import Measure
from evalframe.metrics.outcomes import label_metrics
from evalframe.tasks.tally import NO_ANSWER, Tally
from evalframe.utils.cache import memoized

_TOLERATED = 0.01
"""A value is given only if no truth of those strata would move it further than this."""
_MOST_CLASSES = 10


class Possible(NamedTuple):
    """A value on the strata that have labels, and the least and the most that the others could make it."""

    value: float | None
    low: float
    high: float

    @property
    def shifts(self) -> tuple[float, float]:
        """How far the value could be lowered, and how far raised."""
        if self.value is None:
            return math.inf, math.inf
        return max(round(self.value - self.low, 12), 0), max(round(self.high - self.value, 12), 0)

    @property
    def is_known(self) -> bool:
        return max(self.shifts) <= _TOLERATED


@memoized
def possible_values(tally: Tally, keys: Sequence[str], measure: Measure) -> dict[tuple[Any, ...], Possible]:
    """Bound a measure in each group that has rows in such a stratum, as Manski (1989) does."""
    if tally.unlabelled is None:
        return {}
    groups = tally.unlabelled.select(keys).unique().rows()
    if measure.uses_scores:
        return dict.fromkeys(groups, Possible(None, *measure.metric.range))
    own, *filled = (
        {row[:-2]: row[-1] for row in label_metrics(each, keys, [measure]).iter_rows()}
        for each in _filled(tally)
    )
    found = {}
    for group in groups:
        values = [value for each in filled if (value := each.get(group)) is not None] or measure.metric.range
        found[group] = Possible(own.get(group), min(values), max(values))
    return found


@memoized
def _filled(tally: Tally) -> list[Tally]:
    """The tally without those strata, and then with each of their extreme truths."""
    assert tally.unlabelled is not None
    cells = tally.bucketed_cells
    return [
        replace(
            tally,
            bucketed_cells=pl.concat([cells, rows.select(cells.columns).cast(cells.schema)]),
            unlabelled=None,
        )
        for rows in (cells.clear(), *_extremes(tally, tally.unlabelled))
    ]


def _extremes(tally: Tally, rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Every answer is right; or all are of one rare class; or all are wrong, on one class or evenly."""
    answer, support = pl.col("prediction"), tally.by_class(tally.cells, "weight")
    rarest = sorted(range(len(support)), key=lambda code: (code != tally.positive_code, support[code]))
    codes = rarest[:_MOST_CLASSES]
    for code in codes:
        other = next((each for each in codes if each != code), code)
        yield rows.with_columns(truth=pl.when(answer != NO_ANSWER).then(answer).otherwise(code))
        yield rows.with_columns(truth=code)
        yield rows.with_columns(truth=pl.when(answer == code).then(other).otherwise(code))
    if len(rarest) > 2:
        spread = (
            rows.drop("truth")
            .join(pl.DataFrame({"truth": rarest}), how="cross")
            .filter(pl.col("truth") != answer)
        )
        yield spread.with_columns(pl.col(MASSES[1:]) / (len(rarest) - (answer != NO_ANSWER)))

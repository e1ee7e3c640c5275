"""Scores in order, for one class against the rest: what every score metric is computed from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
import polars as pl

from evalframe.counts import bins
from evalframe.counts.design import effective_size
from evalframe.counts.fast.codes import Array as Array
from evalframe.counts.raw import MASSES, add_up
from evalframe.tasks.tally import Tally, is_among
from evalframe.utils.cache import memoized
from evalframe.utils.parallel import in_parallel
from evalframe.utils.sorting import argsort

Group = tuple[Any, ...]
T = TypeVar("T")
_WORTH_A_THREAD = 30_000


@dataclass(frozen=True, eq=False)
class Side:
    """The scores of the positives, or of the negatives, in ascending order. Without masses, each score is one
    row.
    """

    scores: Array
    masses: dict[str, Array]

    @classmethod
    def of(cls, scores: Array, masses: dict[str, Array]) -> "Side":
        order = argsort(scores)
        return cls(scores[order], {name: mass[order] for name, mass in masses.items()})

    @property
    def mass(self) -> Array | None:
        return self.masses.get("weight", self.masses.get("n"))

    @property
    def squared_mass(self) -> Array | int:
        return self.masses.get("weight_sq", self.masses.get("n", 1))

    @cached_property
    def total(self) -> float:
        return len(self.scores) if self.mass is None else self.mass.sum().item()

    @property
    def size(self) -> float:
        """Kish's effective sample size."""
        return (
            effective_size(self.total, float(np.sum(self.squared_mass)))
            if "weight" in self.masses and self.total
            else self.total
        )

    @property
    def unit(self) -> float:
        """The weight of one effective case."""
        return self.total / self.size if self.total else 1

    def scaled(self, factor: float) -> "Side":
        weight = np.ones(len(self.scores)) if self.mass is None else self.mass
        return Side(self.scores, {"weight": weight * factor})

    def with_case(self, score: float, weight: float) -> "Side":
        """Add one case to a weighted side."""
        at = np.searchsorted(self.scores, score)
        masses = {"n": 1, "weight": weight, "weight_sq": weight**2}
        return Side(
            np.insert(self.scores, at, score),
            {name: np.insert(own, at, masses[name]) for name, own in self.masses.items()},
        )

    def sum(self, values: Array) -> float:
        """The weighted sum of a value for each score."""
        return float(np.sum(values if self.mass is None else values * self.mass.astype(float), dtype=float))

    def sum_of_squares(self, values: Array) -> float:
        """The variance of `sum`, if the cases are independent."""
        return float(np.einsum("i,i", values, values * self.squared_mass if self.masses else values))

    def at_least(self, thresholds: Array) -> Array:
        """The mass at or above each threshold."""
        return self._from(_search(self.scores, thresholds, "left"))

    def around(self, thresholds: Array) -> tuple[Array, Array]:
        """The mass at or above each threshold, and that above it."""
        return self.masses_from(*self.places_of(thresholds))

    def places_of(self, thresholds: Array) -> tuple[Array, Array]:
        """Where the scores that equal each threshold start and end. Only ties need a second search."""
        starts = _search(self.scores, thresholds, "left")
        if not (len(self.scores) and (tied := self.scores.take(starts, mode="clip") == thresholds).any()):
            return starts, starts
        ends = starts.copy()
        ends[tied] = _search(self.scores, thresholds[tied], "right")
        return starts, ends

    def masses_from(self, starts: Array, ends: Array) -> tuple[Array, Array]:
        """The mass from each of the `places_of` some thresholds onwards."""
        at_least = self._from(starts)
        return at_least, at_least if ends is starts else self._from(ends)

    @cached_property
    def at_least_own(self) -> Array:
        """The mass at or above each of its own scores, found without a search."""
        return self._from(np.maximum.accumulate(np.arange(len(self.scores)) * self.is_first))

    @property
    def is_first(self) -> Array:
        """Whether each score is the first of those that equal it."""
        return np.append(True, self.scores[1:] != self.scores[:-1])[: len(self.scores)]

    def sum_up_to(self, values: Array, limits: Array) -> Array:
        """The weighted sum of a value over the scores at or below each limit."""
        running = np.concatenate([[0.0], np.cumsum(values if self.mass is None else values * self.mass)])
        return running[_search(self.scores, limits, "right")]

    def _from(self, positions: Array) -> Array:
        if self.mass is None:
            return np.subtract(len(self.scores), positions, dtype=np.int64)
        return self._mass_from[positions]

    @cached_property
    def _mass_from(self) -> Array:
        assert self.mass is not None
        return np.concatenate([np.cumsum(self.mass[::-1])[::-1], [0]])


def _search(ascending: Array, values: Array, side: Literal["left", "right"]) -> Array:
    """`np.searchsorted`, which is several times slower on long arrays."""
    if len(values) < 5000 or not len(ascending):
        return np.searchsorted(ascending, values, side)
    if len(values) > 2 * len(ascending) and (values[1:] >= values[:-1]).all():
        # Look for the few among the many.
        edges = _search(values, ascending, "right" if side == "left" else "left")
        between: Array = np.diff(np.concatenate([[0], edges, [len(values)]]))
        return np.arange(len(between)).repeat(between)
    return pl.Series(ascending).search_sorted(pl.Series(values), side).to_numpy()


class Calibration(NamedTuple):
    """For each bin of scores: its rows, their mass, that of the positives, and the sum of the scores."""

    n: Array
    mass: Array
    positives: Array
    score_sum: Array


TENTHS = np.arange(1, 10) / 10
"""The inner edges of the bins of the calibration error."""


@dataclass(frozen=True, eq=False)
class Ranking:
    """One class's score on its own cases, and on all others."""

    positives: Side
    negatives: Side

    @property
    def tp(self) -> Array:
        """The true positives at each positive's own score as the threshold. `fp` is the false positives
        there.
        """
        return self.positives.at_least_own

    @property
    def fp(self) -> Array:
        return self.outranking[0]

    @cached_property
    def outranking(self) -> tuple[Array, Array]:
        """The negatives scored at least as high as each positive, and those scored higher."""
        return self.negatives.masses_from(*self._places)

    @cached_property
    def _places(self) -> tuple[Array, Array]:
        return self.negatives.places_of(self.positives.scores)

    def rivals_around(self, scores: Array, positive: bool) -> tuple[Array, Array]:
        """The other side's mass at or above each of some positives' or negatives' scores, and above it."""
        if positive and scores is self.positives.scores:
            return self.outranking
        return (self.negatives if positive else self.positives).around(scores)

    def runs_in(self, scores: Array) -> tuple[Array, Array]:
        """The first score of each run of negatives that rank alike against every positive, and how many of
        some negatives' ascending scores are in it.
        """
        firsts, lengths = self._runs
        if scores is not self.negatives.scores:
            lengths = np.diff(_search(scores, firsts, "left").astype(np.intp), append=len(scores))
        return firsts, lengths

    @cached_property
    def _runs(self) -> tuple[Array, Array]:
        scores, is_first = self.negatives.scores, self.positives.is_first
        edges = np.zeros(2 * np.count_nonzero(is_first) + 2, np.intp)
        edges[1:-1:2], edges[2:-1:2], edges[-1] = *(each[is_first] for each in self._places), len(scores)
        filled = np.flatnonzero(lengths := np.diff(edges))
        return scores.take(edges.take(filled)), lengths.take(filled)

    @property
    def sides(self) -> tuple[tuple[Side, bool], tuple[Side, bool]]:
        """Each side, and whether it is the positive one."""
        return (self.positives, True), (self.negatives, False)

    @property
    def both_sides(self) -> Side:
        """The scores of all the cases."""
        return _joined_sides([self.positives, self.negatives])

    def per_case(self, amount: float) -> float | None:
        """Divide an amount by the mass of all cases."""
        total = self.positives.total + self.negatives.total
        return amount / total if total else None

    def thresholds(self) -> Array:
        """The distinct scores, highest first."""
        scores = pl.Series(np.concatenate([self.positives.scores, self.negatives.scores]))
        return scores.unique().sort(descending=True).to_numpy()

    def quantiles(self, shares: Array) -> Array:
        """The quantiles of all the scores, interpolated as NumPy's are when each weighs its rows."""
        both = self.both_sides
        mass = np.ones(len(both.scores)) if both.mass is None else both.mass
        rows = both.masses["n"].sum() if "n" in both.masses else len(mass)
        ends, places = np.cumsum(mass) * (rows / both.total), shares * (rows - 1)
        low, high = (
            both.scores[np.searchsorted(ends, each + 0.5).clip(max=len(mass) - 1)]
            for each in (np.floor(places), np.ceil(places))
        )
        found: Array = low + (high - low) * (places % 1)
        return found

    def calibration(self, inner_edges: Array, closed: Literal["left", "right"] = "left") -> Calibration:
        """Add up the cases in the bins between some edges."""
        sums = []
        for side in (self.positives, self.negatives):
            edges = np.concatenate(
                [[0], np.searchsorted(side.scores, inner_edges, closed), [len(side.scores)]]
            )
            weighted = side.scores if side.mass is None else side.mass * side.scores
            sums.append([_sums_between(each, edges) for each in (side.masses.get("n"), side.mass, weighted)])
        n, mass, score_sum = np.sum(sums, axis=0, dtype=float)
        return Calibration(n.astype(np.int64), mass, sums[0][1].astype(float), score_sum)


def _sums_between(values: Array | None, edges: Array) -> Array:
    """Without values, each counts once."""
    sums = np.diff(edges).astype(float)
    if values is not None:
        sums[sums > 0] = np.add.reduceat(values, edges[:-1][sums > 0])
    return sums


def _joined_sides(sides: list[Side]) -> Side:
    scores = np.concatenate([side.scores for side in sides])
    if not sides[0].masses:
        scores.sort()
        return Side(scores, {})
    return Side.of(
        scores, {name: np.concatenate([side.masses[name] for side in sides]) for name in sides[0].masses}
    )


def pooled(rankings: Sequence[Ranking]) -> Ranking:
    """Join several rankings into one."""
    if len(rankings) == 1:
        return rankings[0]
    return Ranking(
        _joined_sides([each.positives for each in rankings]),
        _joined_sides([each.negatives for each in rankings]),
    )


def rankings(tally: Tally, keys: Sequence[str]) -> Iterator[tuple[Group, dict[int, Ranking]]]:
    """Each group in order, with a ranking for each scored class. `keys` starts with `model`."""
    scores, known = tally.scores, tally.ranked.setdefault(tuple(keys), {})
    assert scores is not None
    models = _scored_models(tally)
    if missing := [model for model in models if model not in known]:
        found = _rankings(scores.filter(is_among(missing)) if known else scores, list(keys))
        known |= {model: list(own) for model, own in groupby(found.items(), lambda each: each[0][0])}
    return (each for model in models for each in known[model])


@memoized
def _scored_models(tally: Tally) -> list[str]:
    assert tally.scores is not None
    return tally.scores["model"].unique().sort().to_list()


def on_each(tally: Tally, keys: Sequence[str], work: Callable[[Group, dict[int, Ranking]], T]) -> list[T]:
    """Apply a function to each group of `rankings`. Long ones take a thread each."""
    groups = list(rankings(tally, keys))
    longest = max(len(each.negatives.scores) for _, by_class in groups for each in by_class.values())
    return list((in_parallel if longest > _WORTH_A_THREAD else map)(lambda each: work(*each), groups))


def _rankings(scores: pl.DataFrame, keys: list[str]) -> dict[Group, dict[int, Ranking]]:
    scores = scores.with_columns(side=(pl.col("truth") != pl.col("scored")).cast(pl.Int8))
    by, lists = [*keys, "scored", "side"], scores["score"]
    masses = [name for name in MASSES if name in scores.columns] if scores["n"].count() else []
    if masses:
        flat = add_up(bins.flatten(scores.select(*by, "score", *masses)))
        table = flat.group_by(by).agg(pl.col("score", *masses).sort_by("score"))
    else:
        table = scores.select(by).with_row_index("cells").group_by(by).agg("cells")
    order = table.select(by).with_row_index("row").sort(by, nulls_last=True)
    columns = table.drop(by).get_columns()

    def side_in(row: int) -> Side:
        arrays = {column.name: column[row].to_numpy() for column in columns}
        if not masses:
            # NumPy sorts floats several times faster than Polars.
            arrays = {"score": _joined(lists, arrays["cells"])}
            arrays["score"].sort()
        elif "weight" in arrays:
            counted = arrays["weight"] > 0
            arrays = {name: values[counted] for name, values in arrays.items()}
        return Side(arrays.pop("score"), arrays)

    is_long = not masses and lists.list.len().mean() * len(lists) > _WORTH_A_THREAD * table.height  # type: ignore[operator]
    sides = (in_parallel if is_long else map)(side_in, order["row"])
    empty = Side(np.empty(0), {name: np.empty(0, np.int64 if name == "n" else float) for name in masses})
    pairs: dict[Group, dict[int, list[Side]]] = {}
    for (_, *group, scored, at), side in zip(order.iter_rows(), sides, strict=True):
        pairs.setdefault(tuple(group), {}).setdefault(scored, [empty, empty])[at] = side
    return {group: {code: Ranking(*pair) for code, pair in own.items()} for group, own in pairs.items()}


def _joined(lists: pl.Series, cells: Array) -> Array:
    if len(cells) > 200:
        return lists.gather(cells).explode().to_numpy(writable=True)
    return np.concatenate([lists[cell].to_numpy() for cell in cells.tolist()])

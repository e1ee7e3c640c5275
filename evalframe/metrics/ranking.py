"""Scores in order, for one class against the rest: what every score metric is computed from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import numpy.typing as npt
import polars as pl

from evalframe.counting import bins
from evalframe.counting.packing import MASSES
from evalframe.counting.tally import Tally

Array = npt.NDArray[Any]
Group = tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Side:
    """Ascending scores, with the masses of each; without masses, a score is one row."""

    scores: Array
    masses: dict[str, Array]

    @classmethod
    def of(cls, scores: Array, masses: dict[str, Array]) -> "Side":
        order = np.argsort(scores)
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
        """The number of equal cases that carry as much information."""
        return (
            self.total**2 / float(np.sum(self.squared_mass))
            if "weight" in self.masses and self.total
            else self.total
        )

    @property
    def unit(self) -> float:
        """The weight of one of those cases."""
        return self.total / self.size if self.total else 1

    def scaled(self, factor: float) -> "Side":
        weight = self.column("n") if self.mass is None else self.mass
        return Side(self.scores, {"weight": weight * factor})

    def column(self, name: str) -> Array:
        return self.masses.get(name, np.ones(len(self.scores), np.int64))

    def sum(self, values: Array) -> float:
        return float(np.sum(values if self.mass is None else values * self.mass.astype(float), dtype=float))

    def at_least(self, thresholds: Array) -> Array:
        return self._from(self._position(thresholds, "left"))

    def above(self, thresholds: Array) -> Array:
        return self._from(self._position(thresholds, "right"))

    def sum_up_to(self, values: Array, limits: Array) -> Array:
        running = np.concatenate([[0.0], np.cumsum(values if self.mass is None else values * self.mass)])
        return running[self._position(limits, "right")]

    def _position(self, values: Array, side: Literal["left", "right"]) -> Array:
        if len(values) < 5000 or not len(self.scores):
            return np.searchsorted(self.scores, values, side)
        # Polars' search is several times faster than NumPy's on long arrays.
        return pl.Series(self.scores).search_sorted(pl.Series(values), side).to_numpy()

    def _from(self, positions: Array) -> Array:
        if self.mass is None:
            return np.subtract(len(self.scores), positions, dtype=np.int64)
        return np.concatenate([np.cumsum(self.mass[::-1])[::-1], [0]])[positions]


class Calibration(NamedTuple):
    n: Array
    mass: Array
    positives: Array
    score_sum: Array


@dataclass(frozen=True, eq=False)
class Ranking:
    positives: Side
    negatives: Side

    @cached_property
    def tp(self) -> Array:
        """True positives when the cut-off is each positive's own score; `fp` likewise."""
        return self.positives.at_least(self.positives.scores)

    @cached_property
    def fp(self) -> Array:
        return self.negatives.at_least(self.positives.scores)

    @property
    def sides(self) -> tuple[tuple[Side, bool], tuple[Side, bool]]:
        """Each side, and whether it is the positive one."""
        return (self.positives, True), (self.negatives, False)

    def per_case(self, amount: float) -> float | None:
        total = self.positives.total + self.negatives.total
        return amount / total if total else None

    def thresholds(self) -> Array:
        """The distinct scores, highest first."""
        scores = pl.Series(np.concatenate([self.positives.scores, self.negatives.scores]))
        return scores.unique().sort(descending=True).to_numpy()

    def calibration(self, count: int) -> Calibration:
        """Sums in equal bins from 0 to 1, closed on the left."""
        inner_edges = np.arange(1, count) / count
        sums = []
        for side in (self.positives, self.negatives):
            at = np.searchsorted(inner_edges, side.scores, "right")
            mass = side.column("n") if side.mass is None else side.mass
            sums.append(
                [np.bincount(at, values, count) for values in (side.column("n"), mass, mass * side.scores)]
            )
        n, mass, score_sum = np.sum(sums, axis=0, dtype=float)
        return Calibration(n.astype(np.int64), mass, sums[0][1].astype(float), score_sum)


def pooled(rankings: Sequence[Ranking]) -> Ranking:
    def join(sides: list[Side]) -> Side:
        masses = {name: np.concatenate([side.masses[name] for side in sides]) for name in sides[0].masses}
        return Side.of(np.concatenate([side.scores for side in sides]), masses)

    if len(rankings) == 1:
        return rankings[0]
    return Ranking(join([each.positives for each in rankings]), join([each.negatives for each in rankings]))


def rankings(tally: Tally, keys: Sequence[str]) -> Iterator[tuple[Group, dict[int, Ranking]]]:
    """Each group in order, with a ranking for each scored class."""
    for group, sides in tally.shared(("sides", *keys), lambda: _sides(tally, list(keys))).items():
        yield group, {code: Ranking(*pair) for code, pair in sides.items()}


def _joined(lists: pl.Series, cells: Array) -> Array:
    if len(cells) > 200:
        return lists.gather(cells).explode().to_numpy(writable=True)
    return np.concatenate([lists[cell].to_numpy() for cell in cells.tolist()])


def _sides(tally: Tally, keys: list[str]) -> dict[Group, dict[int, list[Side]]]:
    assert tally.scores is not None
    scores = tally.scores.with_columns(side=(pl.col("truth") != pl.col("scored")).cast(pl.Int8))
    by = [*keys, "scored", "side"]
    masses = [name for name in MASSES if name in scores.columns] if scores["n"].count() else []
    if masses:
        flat = bins.add_up_scores(bins.flatten(scores.select(*by, "score", *masses)))
        table = flat.group_by(by).agg(pl.col("score", *masses).sort_by("score"))
    else:
        table = scores.with_row_index("cells").group_by(by).agg("cells")
    empty = Side(np.empty(0), {name: np.empty(0, np.int64 if name == "n" else float) for name in masses})
    order = table.select(by).with_row_index("row").sort(by, nulls_last=True)
    columns = {name: table[name] for name in (("score", *masses) if masses else ("cells",))}
    lists = scores["score"]
    groups: dict[Group, dict[int, list[Side]]] = {}
    for row, *group, scored, side in order.iter_rows():
        arrays = {name: column[row].to_numpy() for name, column in columns.items()}
        if not masses:
            # NumPy sorts floats several times faster than Polars.
            arrays = {"score": _joined(lists, arrays["cells"])}
            arrays["score"].sort()
        elif "weight" in arrays:
            counted = arrays["weight"] > 0
            arrays = {name: values[counted] for name, values in arrays.items()}
        pair = groups.setdefault(tuple(group), {}).setdefault(scored, [empty, empty])
        pair[side] = Side(arrays.pop("score"), arrays)
    return groups

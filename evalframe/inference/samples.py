"""A group's cells as evidence: how many independent cases each holds, and what each case weighs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from evalframe.counting.raw import MASSES
from evalframe.counting.tally import Tally
from evalframe.metrics.measures import Measure
from evalframe.metrics.outcomes import ready
from evalframe.metrics.ranking import Array, Group


@dataclass(frozen=True, eq=False)
class Sample:
    """Cells of one model, or the joint cells of two. Classes are numbered within the sample."""

    codes: Array
    truth: Array
    answers: tuple[Array, ...]
    mass: Array
    size: Array
    """Effective cases: fewer than the rows under unequal weights, or when repeats score a case again."""
    positive: int | None
    n: int
    unevenness: float = 0
    """The share of the cases that unequal weights make redundant; 0 without weights."""

    @classmethod
    def of(cls, tally: Tally, cells: pl.DataFrame, answers: Sequence[str] = ("prediction",)) -> "Sample":
        repeats = repeats_in(cells)
        labels = ["truth", *answers]
        masses = [name for name in MASSES if name in cells.columns]
        cells = cells.select(*labels, *masses).group_by(labels).sum().sort(labels)
        mass = cells[tally.mass].to_numpy().astype(float)
        size, n, unevenness = mass, int(cells["n"].sum()), 0.0
        if tally.settings.weight and mass.any():
            unevenness = max(1 - mass.sum() ** 2 / float(cells["weight_sq"].sum()) / n, 0)
            size = np.divide(mass**2, cells["weight_sq"].to_numpy(), out=np.zeros_like(mass), where=mass > 0)
        codes, numbered = np.unique(cells.select(labels).to_numpy().T, return_inverse=True)
        truth, *given = numbered.reshape(len(labels), -1)
        return cls(
            codes, truth, tuple(given), mass / repeats, size / repeats, tally.positive_code, n, unevenness
        )

    @cached_property
    def unit(self) -> Array:
        """The weight of one effective case in each cell."""
        return np.divide(self.mass, self.size, out=np.zeros_like(self.mass), where=self.size > 0)

    def counter(self, answer: Array) -> "Counter":
        return Counter(self.truth, answer, len(self.codes))

    def values(self, measures: Sequence[Measure], counts: Array, each_class: bool = False) -> Array:
        """The measures for counts shaped (draws, 3, classes): one row a draw, NaN where undefined."""
        draws, _, classes = counts.shape
        tp, fp, fn = counts[:, 0], counts[:, 1], counts[:, 2]
        total = (tp + fn).sum(axis=1, keepdims=True)
        tn = total - tp - fp - fn
        tn[tn < total * 1e-14] = 0
        columns = {"tp": tp, "fp": fp, "fn": fn, "tn": tn, "label": np.broadcast_to(self.codes, tp.shape)}
        frame = pl.LazyFrame({name: values.ravel() for name, values in columns.items()})
        if each_class:
            table = frame.select(each.of_each_class for each in measures).collect(engine="in-memory")
            return table.to_numpy().reshape(draws, classes * len(measures))
        present = (tp + fp + fn > 0) | self._weightless
        present[~present.any(axis=1), 0] = True
        draw = pl.Series("draw", np.repeat(np.arange(draws, dtype=np.int32), classes)).set_sorted()
        frame = ready(frame.with_columns(draw).filter(pl.Series(present.ravel())), self.positive)
        query = frame.group_by("draw", maintain_order=True).agg(each.of_group for each in measures)
        return query.drop("draw").collect(engine="in-memory").to_numpy().astype(float)

    def observed(self, measures: Sequence[Measure], model: int = 0, each_class: bool = False) -> Array:
        values: Array = self.values(measures, self.counter(self.answers[model])(self.mass[None]), each_class)[
            0
        ]
        return values

    @cached_property
    def _weightless(self) -> Array:
        """Classes whose rows all weigh nothing still count in averages."""
        classes = len(self.codes)
        weight = sum(np.bincount(labels, self.mass, classes) for labels in (self.truth, *self.answers))
        return np.asarray(weight == 0)


class Counter:
    """Turns masses shaped (draws, cells) into tp, fp and fn shaped (draws, 3, classes)."""

    def __init__(self, truth: Array, answer: Array, classes: int) -> None:
        cell, wrong = np.arange(len(truth)), truth != answer
        cells = np.concatenate([cell[~wrong], cell[wrong], cell[wrong]])
        slots = np.concatenate([truth[~wrong], classes + answer[wrong], 2 * classes + truth[wrong]])
        self._matrix = sparse.csr_array(
            (np.ones(len(cells)), (slots, cells)), shape=(3 * classes, len(truth))
        )

    def __call__(self, masses: Array) -> Array:
        counts: Array = (self._matrix @ masses.T).T
        return counts.reshape(len(masses), 3, -1)


def repeats_in(rows: pl.DataFrame) -> int:
    return max(rows["repeat"].n_unique(), 1) if "repeat" in rows.columns else 1


def partition(table: pl.DataFrame, keys: Sequence[str]) -> dict[Group, pl.DataFrame]:
    return table.partition_by(list(keys), as_dict=True) if keys else {(): table}


def repeats_by_group(tally: Tally, keys: Sequence[str]) -> dict[Group, int]:
    repeats = pl.col("repeat").n_unique() if tally.settings.repeat else pl.lit(1)
    return {tuple(row[:-1]): row[-1] for row in tally.cells.group_by(keys).agg(repeats=repeats).iter_rows()}

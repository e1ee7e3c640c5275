"""A group's cells as arrays: how many cases each holds, and the measures of any such counts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from evalframe.counting.packing import MASSES
from evalframe.counting.tally import NO_ANSWER, Tally
from evalframe.metrics.measures import Measure
from evalframe.metrics.outcomes import ready
from evalframe.metrics.ranking import Array, Group

SILENT = -1
"""A sample's number for an abstention."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Cells of one model, or the joint cells of two. Classes are numbered within the sample."""

    codes: Array
    truth: Array
    answers: tuple[Array, ...]
    mass: Array
    size: Array
    """Effective cases: fewer than the rows under unequal weights, or once thinned."""
    positive: int | None
    n: int
    unevenness: float = 0
    """The share of the cases that unequal weights make redundant; 0 without weights."""
    may_abstain: bool = False
    guess: Array | None = None
    """If set, every value is a lead over answering each class with these chances, whatever the input."""

    @classmethod
    def of(cls, tally: Tally, rows: pl.DataFrame, answers: Sequence[str] = ("prediction",)) -> "Sample":
        labels = ["truth", *answers]
        masses = [name for name in MASSES if name in rows.columns]
        cells = rows.select(*labels, *masses).group_by(labels).sum().sort(labels)
        mass = cells[tally.mass].to_numpy().astype(float)
        size, n, unevenness = mass, int(cells["n"].sum()), 0.0
        if tally.settings.weight and mass.any():
            unevenness = max(1 - mass.sum() ** 2 / float(cells["weight_sq"].sum()) / n, 0)
            size = np.divide(mass**2, cells["weight_sq"].to_numpy(), out=np.zeros_like(mass), where=mass > 0)
        given = cells.select(labels).to_numpy().T
        codes = np.unique(given[given != NO_ANSWER])
        truth, *answered = np.where(given == NO_ANSWER, SILENT, np.searchsorted(codes, given))
        return cls(
            codes,
            truth,
            tuple(answered),
            mass,
            size,
            tally.positive_code,
            n,
            unevenness,
            tally.settings.may_abstain,
        )

    def numbered(self, labels: pl.Series) -> Array:
        """A column of the rows that this was made of, as its own numbers."""
        numbers = np.full(self.codes[-1] + 2, SILENT)
        numbers[self.codes] = np.arange(len(self.codes))
        found: Array = numbers[np.maximum(labels.to_numpy(), -1)]
        return found

    def thinned(self, effect: float) -> "Sample":
        """The same shares, on fewer cases."""
        return self if effect == 1 else replace(self, size=self.size / effect)

    @cached_property
    def unit(self) -> Array:
        """The weight of one effective case in each cell."""
        return np.divide(self.mass, self.size, out=np.zeros_like(self.mass), where=self.size > 0)

    @cached_property
    def support(self) -> Array:
        return np.bincount(self.truth, self.mass, len(self.codes))

    def counter(self, answer: Array) -> "Counter":
        return Counter(self.truth, answer, len(self.codes))

    def counts(self, model: int = 0) -> Array:
        """As observed, shaped (1, 3, classes)."""
        return self.counter(self.answers[model])(self.mass[None])

    def observed(self, measures: Sequence[Measure], model: int = 0, each_class: bool = False) -> Array:
        values: Array = self.values(measures, self.counts(model), each_class)[0]
        return values

    def values(self, measures: Sequence[Measure], counts: Array, each_class: bool = False) -> Array:
        """The measures for counts shaped (draws, 3, classes): one row a draw, NaN where undefined."""
        if self.guess is None:
            return self._values(measures, counts, each_class)
        both = np.concatenate([counts, guessed(counts[:, 0] + counts[:, 2], self.guess)])
        own, guess = np.split(self._values(measures, both, each_class), 2)
        lead: Array = own - guess
        return lead

    def _values(self, measures: Sequence[Measure], counts: Array, each_class: bool) -> Array:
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

    @cached_property
    def _weightless(self) -> Array:
        """Classes whose rows all weigh nothing still count in averages."""
        slots = len(self.codes) + 1
        weight = sum(np.bincount(labels % slots, self.mass, slots) for labels in (self.truth, *self.answers))
        return np.asarray(weight == 0)[:-1]


TWO_CLASSES = Sample(np.arange(2), np.arange(2), (np.arange(2),), np.ones(2), np.ones(2), positive=1, n=2)


def of_two_classes(measure: Measure, tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    counts = np.array([[tn, tp], [fn, fp], [fp, fn]], float).transpose(2, 0, 1)
    return TWO_CLASSES.values([measure], counts)[:, 0]


def guessed(support: Array, chances: Array) -> Array:
    """The counts of answering by chance alone. Either argument may hold a row for each draw."""
    others = support.sum(axis=-1, keepdims=True) - support
    return np.stack([support * chances, others * chances, support * (1 - chances)], axis=1)


class Counter:
    """Turns masses shaped (draws, cells) into tp, fp and fn shaped (draws, 3, classes)."""

    def __init__(self, truth: Array, answer: Array, classes: int) -> None:
        cell, wrong = np.arange(len(truth)), truth != answer
        alarm = wrong & (answer != SILENT)
        cells = np.concatenate([cell[~wrong], cell[alarm], cell[wrong]])
        slots = np.concatenate([truth[~wrong], classes + answer[alarm], 2 * classes + truth[wrong]])
        self.matrix = sparse.csr_array((np.ones(len(cells)), (slots, cells)), shape=(3 * classes, len(truth)))

    def __call__(self, masses: Array) -> Array:
        counts: Array = (self.matrix @ masses.T).T
        return counts.reshape(len(masses), 3, -1)


def partition(table: pl.DataFrame, keys: Sequence[str]) -> dict[Group, pl.DataFrame]:
    return table.partition_by(list(keys), as_dict=True) if keys else {(): table}

"""A group's confusion cells as arrays, which is the form that resampling works on."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self, TypedDict

import numpy as np
import polars as pl
from scipy import sparse

from evalframe.counts.design import effective_size
from evalframe.counts.fast.codes import Array
from evalframe.counts.raw import MASSES
from evalframe.tasks.canonical import CanonicalOrder, canonical_order
from evalframe.tasks.tally import NO_ANSWER, Tally

_FEWEST_LABELS = 5
"""With fewer labels, a stratum is resampled as if its size were unknown."""
_WORTH_A_QUERY = 2000


class Cells(TypedDict):
    """The fields of a `Sample` that do not depend on the task."""

    mass: Array
    size: Array
    positive: int | None
    n: int
    weighting_loss: float
    has_fixed_mix: bool


@dataclass(frozen=True)
class Counter:
    """Turns masses shaped (draws, cells) into counts shaped (draws, kinds, classes)."""

    matrix: sparse.csc_array
    classes: int

    def __call__(self, masses: Array) -> Array:
        counts: Array = (self.matrix @ masses.T).T
        return counts.reshape(len(masses), -1, self.classes)


def stacked(kinds: Sequence[Array]) -> Array:
    """Stack arrays shaped (draws, classes) as a `Counter` does, with the draws next to each other in memory.

    Sums over a few classes are several times as fast that way.
    """
    return np.array([each.T for each in kinds], order="C").transpose(2, 0, 1)


@dataclass(frozen=True, eq=False)
class Strata:
    """The strata of a sample's cells, numbered from 0."""

    of_cell: Array
    sizes: Array
    """The number of rows from which each stratum's mass is known, or 0 if that is not relied on."""
    answers: tuple[Array, ...]
    """For each model, whether each stratum may hold each of its answers. An abstention is the last."""
    rate: float
    """The highest rate at which any of them was labelled."""
    odds_shift: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Sample(ABC):
    """The cells of one model, or the joint cells of two.

    Its counts are arrays shaped (draws, kinds, classes). The kinds are tp, fp and fn, and then the `sums`, of
    which only the totals over classes matter. `metrics.draws` turns such counts into metrics.
    """

    task: ClassVar[str]
    codes: Array
    """The tally's code of each class. Within the sample, a class is its position here."""
    truth: Array
    answers: tuple[Array, ...]
    """Each model's prediction in each cell."""
    mass: Array
    size: Array
    """Each cell's effective sample size: less than its rows under unequal weights, or in clusters."""
    positive: int | None
    n: int
    weighting_loss: float = 0
    """The share of the rows that unequal weights within a class make redundant."""
    has_fixed_mix: bool = False
    """Whether the positive class's share was set, and not sampled."""
    sums: tuple[str, ...] = ()
    grades: Array | None = None
    """The position of each class, if the `sums` are of distances."""
    dummy: Array | None = None
    """If set, every metric is a lead over the dummy classifier that answers each class with these chances."""
    strata: Strata | None = None

    def at_effective_size(self, design_effect: float) -> Self:
        """Keep the shares, and divide the sample size by a design effect (Rao and Scott, 1992)."""
        return self if design_effect == 1 else replace(self, size=self.size / design_effect)

    @cached_property
    def unit(self) -> Array:
        """The weight of one effective case in each cell."""
        return np.divide(self.mass, self.size, out=np.zeros_like(self.mass), where=self.size > 0)

    @cached_property
    def support(self) -> Array:
        """The mass of each true class."""
        return self.by_class(self.mass)

    @property
    def is_mirrored(self) -> bool:
        """Whether one class's misses are the other's false alarms, so that both have one 2 by 2 table."""
        fp, fn = self._counts[0][0, 1:3]
        return len(fp) == 2 and bool(np.allclose(fp, fn[::-1]))

    @cached_property
    def counters(self) -> list[Counter]:
        """One for each model."""
        return list(map(self.counter, self.answers))

    def counts(self, model: int = 0) -> Array:
        """A model's observed counts, as one draw that the caller may change."""
        return self._counts[model].copy()

    @cached_property
    def _counts(self) -> list[Array]:
        return [counter(self.mass[None]) for counter in self.counters]

    @cached_property
    def order(self) -> CanonicalOrder:
        """The order in which to deal random draws."""
        amounts = [self.size, self.mass / (self.mass.sum() or 1)]
        if self.strata:
            amounts.append(np.bincount(self.strata.of_cell, amounts[1])[self.strata.of_cell])
        return canonical_order([each.matrix for each in self.counters], amounts, self.codes == self.positive)

    def oriented(self) -> tuple[Self, int]:
        """Order a joint sample's two models by their counts alone. The sign is -1 if that swapped them."""
        first, second = (np.sort(counts[0, :3].astype(np.float32)).tobytes() for counts in self._counts)
        if first >= second:
            return self, 1
        strata = self.strata and replace(self.strata, answers=self.strata.answers[::-1])
        return replace(self, answers=self.answers[::-1], strata=strata), -1

    def _by_chance(self, counts: Array, chances: Array) -> tuple[Array, Array, Array]:
        support = counts[:, 0] + counts[:, 2]
        return support * chances, (self.totals(counts) - support) * chances, support * (1 - chances)

    @abstractmethod
    def numbered(self, labels: pl.Series) -> Array:
        """Turn a column of the tally's truths or predictions into this sample's numbers."""

    @abstractmethod
    def by_class(self, values: Array) -> Array:
        """Sum a value of each cell for each true class."""

    @abstractmethod
    def counter(self, answer: Array, truth: Array | None = None) -> Counter:
        """The linear map from the masses of cells with these answers and truths to their counts."""

    @abstractmethod
    def totals(self, counts: Array) -> Array:
        """The mass of each draw's cases, as a column."""

    @abstractmethod
    def present(self, counts: Array) -> Array:
        """Mark the classes that take part in each draw's averages."""

    @abstractmethod
    def pseudo_counts(self, right: Array, wrong: Array, source: Array) -> Array:
        """The counts of extra cases of each class. Each class is the answer to its `source`'s wrong ones."""

    @abstractmethod
    def constants(self) -> dict[int | None, Array]:
        """The constant answers worth comparing with, the commonest first, as the chance of each class.

        The key is the code of the class, or None for the answer that gives no label.
        """

    @abstractmethod
    def dummy_counts(self, counts: Array, chances: Array) -> Array:
        """The expected counts of a dummy classifier on the same cases. Either may have a row a draw."""

    @abstractmethod
    def shifted_counts(self, factors: Array, others: Array) -> Array:
        """The counts under label shift: each class's cases times `factors`, and its rest times `others`."""

    def counts_without_abstaining(self) -> Array | None:
        """The counts if each answer that is no class were a wrong class. None if that changes nothing."""
        return None

    @abstractmethod
    def influences(self, slopes: Array, truth: Array, answer: Array) -> Array:
        """The influence of one case in each of some cells, on a metric with this gradient in the counts."""

    @abstractmethod
    def max_influences(self, slopes: Array, truth: Array) -> Array:
        """How far such a case could move the metric, by being right or wrong."""


def sample_of(tally: Tally, rows: pl.DataFrame, answers: Sequence[str]) -> Sample:
    """Add up some rows of a tally by their truth and their columns of `answers`."""
    labels, design = ["truth", *answers], tally.design
    keys = [*labels, "stratum"] if design.strata else labels
    table = _added_up(tally, rows, keys)
    mass, squares = (table[name].astype(float) for name in (design.mass, design.mass_sq))
    size, n, weighting_loss = mass, int(table["n"].sum()), 0.0
    if design.is_weighted and mass.any():
        # Sums of floats differ in their last digits from run to run, which would change seeded draws.
        size = effective_size(mass, np.where(mass > 0, squares, 1)).astype(np.float32).astype(float)
        # Weights that only set a prevalence hide no heavy case.
        if design.has_weights:
            stratum = tally.task.stratum(pl.col("truth"))
            sizes = pl.DataFrame(table).group_by(stratum).agg(size=design.effective_rows)
            weighting_loss = max(round(1 - float(sizes["size"].sum()) / n, 9), 0)
    cells = Cells(
        mass=mass,
        size=size,
        positive=tally.positive_code,
        n=n,
        weighting_loss=weighting_loss,
        has_fixed_mix=design.prevalence is not None,
    )
    sample = tally.task.sample(tally, np.array([table[name] for name in labels]), cells)
    if not design.strata:
        return sample
    models = [name.partition(":")[2] or rows["model"][0] for name in answers]
    return replace(sample, strata=_strata_of(tally, table, sample.codes, models))


def _added_up(tally: Tally, rows: pl.DataFrame, keys: Sequence[str]) -> dict[str, Array]:
    """Sum the masses for each combination of the truth and other keys, in order. Nulls become `NO_ANSWER`."""
    masses = [name for name in MASSES if name in rows.columns]
    if rows.height > _WORTH_A_QUERY:
        rows = tally.collect(rows.lazy().group_by(keys).agg(pl.col(masses).sum()))
    truth, *others = map(rows.get_column, keys)
    others = [each.fill_null(NO_ANSWER) if each.has_nulls() else each for each in others]
    values = np.array([each.to_numpy() for each in (truth, *others)])
    values = values[:, order := np.lexsort(values[::-1])]
    starts = np.flatnonzero(np.append(True, np.diff(values).any(axis=0))[: rows.height])
    sums = {name: np.add.reduceat(rows[name].to_numpy()[order], starts) for name in masses}
    return dict(zip(keys, values[:, starts], strict=True)) | sums


def _strata_of(tally: Tally, cells: dict[str, Array], codes: Array, models: Sequence[str]) -> Strata:
    design = tally.design
    numbers, of_cell = np.unique(cells["stratum"], return_inverse=True)
    place = {code: at for at, code in enumerate([*codes.tolist(), NO_ANSWER])}
    sizes, answers, rate = (
        np.zeros(len(numbers)),
        np.zeros((len(models), len(numbers), len(place)), bool),
        0.0,
    )
    for at, labelled in enumerate(np.bincount(of_cell, cells["n"])):
        if numbers[at] < 0:
            answers[:, at, :-1], rate = True, 1
            continue
        stratum = design.strata[numbers[at]]
        # A stratum's size says little of a part of it, and nothing of how it varies between clusters.
        is_known = labelled == stratum.labelled >= _FEWEST_LABELS and design.is_independent
        sizes[at] = stratum.size if is_known and stratum.size > labelled * (1 + 1e-9) else 0
        rate = max(rate, stratum.labelled / max(stratum.size, stratum.labelled))
        for own, model in zip(answers, models, strict=True):
            own[at, [place[code] for code in stratum.answers.get(model, ()) if code in place]] = True
    return Strata(of_cell, sizes, tuple(answers), rate, design.odds_shift)

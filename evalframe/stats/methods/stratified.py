"""Draws of the masses of a stratified sample's cells.

Each stratum is resampled on its own, and then scaled to its share of the log, which is known from more rows
than were labelled. A heavy stratum may show none of the cases that matter. So, as in Fay and Kim's (2017)
mid-p form of Fay and Feuer's (1997) interval, half of the posterior draws have one more case where it
would lower the metric most, and half have one where it would raise it most.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from evalframe.counts.design import ENOUGH_LABELS, effective_size
from evalframe.counts.fast.codes import Array
from evalframe.metrics.measures import Measure
from evalframe.stats.methods.influence import cell_influences
from evalframe.tasks.sample import Sample, Strata

_CANDIDATES = 4
"""The unseen case is sought among so many of the rarest classes, and as many with the heaviest answers."""


class StratifiedDraws:
    """Draws masses for `sample`, which is the given one with two more cells for the unseen cases."""

    def __init__(self, sample: Sample, strata: Strata, measure: Measure) -> None:
        self.seen, self._strata = sample, strata
        # Rows were sampled before any reweighting to a prevalence.
        self._shift = np.where(sample.codes == sample.positive, strata.odds_shift, 1)
        self._mass, self._unit = (each / self._shift[sample.truth] for each in (sample.mass, sample.unit))
        self._totals = np.bincount(strata.of_cell, self._mass, len(strata.sizes))
        self._unseen_strata, self._unseen_units, truth, *answers = self._unseen_cases(measure)
        self.sample = replace(
            sample,
            truth=np.append(sample.truth, truth),
            answers=tuple(map(np.append, sample.answers, answers)),
            mass=np.append(sample.mass, [0, 0]),
            size=np.append(sample.size, [0, 0]),
            strata=None,
        )

    def masses(self, draws: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw from the Poisson bootstrap and from the posterior, with a row for each draw."""
        order, strata = self.seen.order.cells, self._strata
        size, place = self.seen.size[order], np.argsort(order)
        # A small stratum's posterior varies too little once it is scaled, so it gives up one case.
        labels = np.bincount(strata.of_cell, self.seen.size).clip(2)
        kept = np.where((strata.sizes > 0) & (labels < ENOUGH_LABELS), 1 - 1 / labels, 1)[strata.of_cell]
        counts = (
            rng.poisson(size, (draws, len(size)))[:, place],
            rng.standard_gamma(size * kept[order], (draws, len(size)))[:, place] / kept,
        )
        unseen = rng.integers(0, 2, (draws, 2)) * rng.standard_exponential((draws, 2)) * self._unseen_units
        # Strata are dealt their draws in the order of their cells, so that their names change nothing.
        dealt = np.argsort(np.unique(strata.of_cell[order], return_index=True)[1])
        sizes = np.maximum(strata.sizes[dealt], 1)
        totals = self._totals * (rng.standard_gamma(sizes, (draws, len(sizes))) / sizes)[:, np.argsort(dealt)]
        bootstrap, posterior = (
            self._scaled(np.hstack([drawn * self._unit, extra]), totals)
            for drawn, extra in zip(counts, (0 * unseen, unseen), strict=True)
        )
        return bootstrap, posterior

    def _scaled(self, masses: Array, totals: Array) -> Array:
        """Scale each stratum whose size is known to its drawn total."""
        of_cell = np.append(self._strata.of_cell, self._unseen_strata)
        order = np.argsort(of_cell, kind="stable")
        drawn = np.add.reduceat(
            masses[:, order], np.searchsorted(of_cell[order], np.arange(totals.shape[1])), axis=1
        )
        factors = np.divide(
            totals, drawn, out=np.ones(drawn.shape), where=(drawn > 0) & (self._strata.sizes > 0)
        )
        # A draw that leaves such a stratum empty says nothing of it.
        is_empty = ((drawn == 0) & (self._strata.sizes > 0))[:, of_cell]
        masses = np.where(is_empty, np.append(self._mass, [0, 0]), masses)
        scaled: Array = masses * factors[:, of_cell] * self._shift[self.sample.truth]
        return scaled

    def _unseen_cases(self, measure: Measure) -> list[Array]:
        """The strata, weights, truths and answers of the two cases that would move a metric the most."""
        sample, strata = self.seen, self._strata
        units = [
            self._units(answer, possible)
            for answer, possible in zip(sample.answers, strata.answers, strict=True)
        ]
        classes = self._candidates(np.max(units, axis=(0, 1)))
        may_abstain = any(each[:, -1].any() for each in strata.answers)
        truth, *answers = (
            each.ravel()
            for each in np.meshgrid(
                classes, *[np.append(classes, [-1] * may_abstain).astype(np.intp)] * len(units)
            )
        )
        seen, unseen = np.split(
            cell_influences(
                sample, measure, np.append(sample.truth, truth), [*map(np.append, sample.answers, answers)]
            )[0],
            [len(sample.mass)],
        )
        # In a stratum of known size, a case takes the place of others.
        sums = np.bincount(strata.of_cell, seen * sample.mass)
        means = np.where(
            strata.sizes > 0, sums / np.maximum(self._totals, 1e-300), sums.sum() / sample.mass.sum()
        )
        weights = np.min([own[:, answer] for own, answer in zip(units, answers, strict=True)], axis=0)
        effects = weights * (unseen * self._shift[truth] - means[:, None])
        at, cell = np.unravel_index([effects.argmin(), effects.argmax()], effects.shape)
        return [at, weights[at, cell], truth[cell], *(each[cell] for each in answers)]

    def _units(self, answer: Array, possible: Array) -> Array:
        """What an unseen case would weigh, for each stratum and each answer of one model.

        It weighs as much as the stratum's cases with that answer. If the log has none, it is one new row.
        """
        squares, mass = np.zeros((2, *possible.shape))
        np.add.at(squares, (self._strata.of_cell, answer), self._mass * self._unit)
        np.add.at(mass, (self._strata.of_cell, answer), self._mass)
        of_stratum = squares.sum(axis=1, keepdims=True) / np.maximum(mass.sum(axis=1, keepdims=True), 1e-300)
        own = np.divide(squares, mass, out=np.full(mass.shape, np.inf), where=mass > 0)
        one_row = self._strata.rate * own.min()
        return np.asarray(np.where(mass > 0, own, np.where(possible, of_stratum, one_row)))

    def _candidates(self, heaviest: Array) -> Array:
        """The classes among which to look, in an order that does not depend on their names."""
        sample, classes = self.seen, self.seen.order.classes
        ranks = [
            np.argsort(np.argsort(each[classes].astype(np.float32), kind="stable"))
            for each in (sample.support, -heaviest[:-1])
        ]
        is_end = np.isin(classes, [0, len(classes) - 1]) & (sample.grades is not None)
        found: Array = classes[
            (np.minimum(*ranks) < _CANDIDATES) | (sample.codes[classes] == sample.positive) | is_end
        ]
        return found


def against_rest(sample: Sample, codes: Collection[int] | None) -> Sample:
    """One model's stratified sample as two classes: these, or all if None, and the rest.

    Its recall is the share of their cases that are right. For one class, so is every other metric its own.
    """
    strata, (answer,) = sample.strata, sample.answers
    assert strata
    is_among = np.append(np.isin(sample.codes, list(sample.codes if codes is None else codes)), False)
    truth = is_among[sample.truth]
    said = np.where(truth, answer == sample.truth, is_among[answer])
    cells, place = np.unique(strata.of_cell * 4 + truth * 2 + said, return_inverse=True)
    mass, squares = np.bincount(place, sample.mass), np.bincount(place, sample.mass * sample.unit)
    (possible,) = strata.answers
    may_err = possible[:, ~is_among].any(axis=1) | (is_among.sum() > 1)
    possible = np.column_stack([may_err, possible[:, is_among].any(axis=1), np.zeros_like(may_err)])
    shift = (
        strata.odds_shift if is_among[:-1][sample.codes == sample.positive].all() else 1 / strata.odds_shift
    )
    return replace(
        sample,
        codes=np.arange(2),
        truth=cells // 2 % 2,
        answers=(cells % 2,),
        mass=mass,
        size=effective_size(mass, np.where(mass > 0, squares, 1)).astype(np.float32).astype(float),
        positive=1,
        sums=(),
        grades=None,
        strata=replace(strata, of_cell=cells // 4, answers=(possible,), odds_shift=shift),
    )

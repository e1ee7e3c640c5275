"""Confusion cells in the two forms that label statistics need: added up, and by sampling unit."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from evalframe.counts.fast.codes import Array
from evalframe.metrics.measures import Measure
from evalframe.stats.design.effect import INDEPENDENT, DesignEffect
from evalframe.stats.design.units import Influence, SamplingUnits, design_effect_of
from evalframe.stats.methods.influence import cell_influences, class_gradients
from evalframe.tasks.sample import Sample, sample_of
from evalframe.tasks.tally import Tally


class Predictions:
    """One model's cells or, with two columns of `answers`, the joint cells of two models."""

    def __init__(self, tally: Tally, rows: pl.DataFrame, answers: Sequence[str] = ("prediction",)) -> None:
        self._design, self._rows, self._answers = tally.design, rows, answers
        self.sample = sample_of(tally, rows, answers)

    @cached_property
    def _units(self) -> SamplingUnits:
        return SamplingUnits(self._design, self._rows)

    @cached_property
    def _labels(self) -> list[Array]:
        return [self.sample.numbered(self._rows[name]) for name in ("truth", *self._answers)]

    def influence(self, measure: Measure, sample: Sample | None = None) -> Influence:
        """The influence on the model's value, or on its lead over the second model.

        `sample` stands in for this one's own, to set a dummy classifier against the model.
        """
        (truth, *answers), mass = self._labels, self._units.mass
        values, most = cell_influences(sample or self.sample, measure, truth, answers)
        return Influence(self._units, values - values @ mass / (mass.sum() or 1), most)

    def design_effect(self, measure: Measure, sample: Sample | None = None) -> DesignEffect:
        return design_effect_of(self._design, lambda: self.influence(measure, sample))

    def class_design_effects(self, measure: Measure) -> list[DesignEffect]:
        """The design effect of a metric of one class, for each class of the sample.

        An `Influence` for each would cost classes times rows, so the four outcomes are summed by unit first.
        """
        classes = len(self.sample.codes)
        if self._design.is_independent:
            return [INDEPENDENT] * classes
        units, (truth, answer) = self._units, self._labels
        counter = self.sample.counter(answer, truth).matrix.tocsr()[: 3 * classes]
        by_unit = sparse.csr_array(
            (units.mass, (np.arange(len(truth)), units.unit)), (len(truth), units.count)
        )
        sums, totals = (counter @ by_unit).tocsr(), units.totals(1)
        squares = (counter @ units.mass_sq).reshape(3, classes)
        squares = np.vstack([squares, np.maximum(units.mass_sq.sum() - squares.sum(axis=0), 0)])

        found = []
        for at, slopes in enumerate(class_gradients(self.sample, measure).T):
            outcomes = np.zeros((4, units.count))
            for kind in range(3):
                start, end = sums.indptr[kind * classes + at : kind * classes + at + 2]
                outcomes[kind, sums.indices[start:end]] = sums.data[start:end]
            outcomes[3] = np.maximum(totals - outcomes.sum(axis=0), 0)
            most = np.tile([abs(slopes[0] - slopes[2]), abs(slopes[1] - slopes[3])], 2)
            found.append(
                units.design_effect(
                    slopes @ outcomes, slopes**2 @ squares[:, at], most @ outcomes, most**2 @ squares[:, at]
                )
            )
        return found

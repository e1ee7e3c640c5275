"""What a metric would be under label shift: the same model, on another mix of classes."""

import numpy as np

from evalframe.counts.fast.codes import Array
from evalframe.metrics.measures import Measure
from evalframe.schema.spellings import key_of
from evalframe.stats.groups import ModelCases
from evalframe.stats.statistics.choice import statistic_of


def shares_like(cases: ModelCases, other: ModelCases) -> Array:
    """The `shares` for `gain_from_mix` that give some cases the mix of another log, matched by label."""
    own, theirs = (
        each.tally.by_class(each.cells, each.design.mass) / (each.cells[each.design.mass].sum() or 1)
        for each in (cases, other)
    )
    by_key = dict(zip(map(key_of, other.tally.classes), theirs, strict=True))
    # A class that the other lacks all but vanishes.
    wanted = np.array([by_key.get(key_of(label), 0) for label in cases.tally.classes]) + 1e-9 * own
    return np.array([cases.tally.task.as_shares(wanted), own])


def gain_from_mix(cases: ModelCases, by: Measure, shares: Array) -> float:
    """How a value would change if the cases' class shares, which are the second row, were the first row."""
    factors = np.divide(shares[0], shares[1], out=np.ones(shares.shape[1]), where=shares.all(axis=0))
    others = (1 - shares[0]) / np.where(shares[1] < 1, 1 - shares[1], 1)
    return statistic_of(cases, by).gain_from_shift(factors, others)

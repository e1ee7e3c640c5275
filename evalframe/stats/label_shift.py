"""What a value would be on another mix of classes."""

import numpy as np
import polars as pl

from evalframe.counts.fast.codes import Array
from evalframe.metrics.measures import Measure
from evalframe.metrics.ranking import Group, Ranking
from evalframe.metrics.scores import score_value, top_share
from evalframe.schema.spellings import key_of
from evalframe.stats.groups import Groups


def shares_like(groups: Groups, group: Group, other: Groups, other_group: Group) -> Array:
    """For `gain_from_mix`: the mix of a group of another log, and this group's own."""
    own, theirs = (
        each.tally.by_class(each.cells[at], each.tally.mass) / (each.cells[at][each.tally.mass].sum() or 1)
        for each, at in ((groups, group), (other, other_group))
    )
    by_key = dict(zip(map(key_of, other.tally.classes), theirs, strict=True))
    # A class that the other lacks all but vanishes.
    wanted = np.array([by_key.get(key_of(label), 0) for label in groups.tally.classes]) + 1e-9 * own
    return np.array([wanted if groups.tally.sets else wanted / wanted.sum(), own])


def gain_from_mix(groups: Groups, group: Group, by: Measure, shares: Array) -> float:
    """How a group's value would change if its mix, the second row of `shares`, were the first."""
    factors = np.divide(shares[0], shares[1], out=np.ones(shares.shape[1]), where=shares.all(axis=0))
    others = (1 - shares[0]) / np.where(shares[1] < 1, 1 - shares[1], 1)
    if not by.uses_scores:
        sample = groups.rows(group).sample
        moved = sample.values([by], sample.remixed(factors[sample.codes], others[sample.codes]))
        return float(np.nan_to_num(moved[0, 0] - sample.observed([by])[0]))
    if by.top:
        rows = groups.scored[group].true_ranks()
        mass = pl.col(groups.tally.mass) * pl.Series(factors).gather(rows["truth"])
        return (rows.select(top_share(by.top, mass)).item() or 0) - (groups.values(by)[group] or 0)
    by_class = {}
    for code, each in groups.scored[group].by_class.items():
        own, rest = (factors[code], others[code]) if code >= 0 else (1, 1)
        by_class[code] = Ranking(each.positives.scaled(own), each.negatives.scaled(rest))
    return (score_value(groups.tally, by, group[0], by_class) or 0) - (groups.values(by)[group] or 0)

"""What the bootstrap and the permutation test share: the number of draws, and the effective sample size."""

from collections.abc import Iterator, Sequence

import numpy as np

from evalframe.counts.fast.codes import Array
from evalframe.stats.design.effect import DesignEffect
from evalframe.tasks.sample import Sample

DRAWS = 2000
_FEWEST_DRAWS = 200
_WORK = 2_000_000
"""The most cells times draws. Past it there are fewer draws, down to `_FEWEST_DRAWS`."""
_CHUNK = 1_000_000


def chunks_of_draws(sample: Sample, most: int = DRAWS) -> Iterator[int]:
    """Split the draws for a sample into batches that fit in memory, and yield the size of each."""
    width = len(sample.mass) + len(sample.codes)
    draws, step = int(np.clip(_WORK // width, _FEWEST_DRAWS, most)), max(_CHUNK // width, 1)
    for start in range(0, draws, step):
        yield min(step, draws - start)


def divisors_and_stretches(design_effects: Sequence[DesignEffect], level: float) -> tuple[Array, Array]:
    """For each design effect, what to divide the sample size by, and how far to stretch the draws for the
    rest.

    The divisors are the effects rounded down to a factor of two apart, so that a few samples serve any number
    of metrics.
    """
    effects, repeats = np.array([(each.at(level), each.repeats) for each in design_effects], float).T
    divisors = np.maximum(repeats * 2 ** np.floor(np.log2(effects / repeats) + 1e-9), 1)
    return divisors, np.sqrt(np.maximum(effects / divisors, 1))

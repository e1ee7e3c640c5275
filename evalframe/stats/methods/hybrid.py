"""Inference on a winner: the hybrid interval of Andrews, Kitagawa and McCloskey (2024).

Given that a model won, its estimate is a normal variable cut to the range in which it would still have won.
Inverting that distribution removes the winner's curse, but gives huge intervals after a narrow win. So the
range is also cut to a simultaneous interval for all the models, which takes a tenth of the error rate.
"""

import numpy as np
from scipy import special

from evalframe.stats.methods.normal import z_of

_SIMULTANEOUS_SHARE = 0.1


def hybrid_bounds(lowest: float, highest: float, models: int, level: float) -> tuple[float, float]:
    """The bounds of the true value, in standard errors from the estimate.

    The model would still have won with an estimate from `lowest` to `highest`, in the same units.
    """
    beta = _SIMULTANEOUS_SHARE * (1 - level)
    simultaneous, tail = z_of(1 - beta / models), (1 - level - beta) / (1 - beta) / 2
    means = np.linspace(-simultaneous, simultaneous, 4001)[1:-1]
    low, high = np.maximum(lowest - means, -simultaneous), np.minimum(highest - means, simultaneous)
    # The chance of an estimate as high as the real one, which rises with the true mean.
    as_high = (special.ndtr(high) - special.ndtr(-means)) / np.maximum(
        special.ndtr(high) - special.ndtr(low), 1e-300
    )
    lower, upper = np.interp([tail, 1 - tail], np.maximum.accumulate(as_high), means)
    return (float(lower), float(upper)) if lowest < highest else (-simultaneous, simultaneous)

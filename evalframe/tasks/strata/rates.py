"""Whether some rows were labelled at another rate than the rest."""

from typing import Any


def log_likelihood_ratio(labelled: Any, rows: Any, all_labelled: float, all_rows: float) -> Any:
    """Compare the rate of labelling of each of an array of groups with that of all the other rows.

    The result is positive for a higher rate and negative for a lower one. By Chernoff's bound, chance
    gives a size of x or more with a probability of about exp(-x) at most.
    """
    import numpy as np

    others, other_rows = all_labelled - labelled, all_rows - rows
    seen = np.array([labelled, rows - labelled, others, other_rows - others], float)
    rate = all_labelled / all_rows
    expected = np.array([rows * rate, rows * (1 - rate), other_rows * rate, other_rows * (1 - rate)], float)
    ratio = np.divide(seen, expected, out=np.ones(seen.shape), where=(seen > 0) & (expected > 0))
    return np.sum(seen * np.log(ratio), axis=0) * np.sign(seen[0] - expected[0])

"""Every allowance for cases that a sample happens to lack.

Resampling and influence functions know only the kinds of case that were seen, so with few errors they are too
sure. Each constant here widens a result for that. `python -m benchmarks.simulations.ablation` takes each out
in turn, and shows the simulation that then misses its target.
"""

import math

PRIOR_CASES = 1.0
"""The weight of the Dirichlet prior: this many right cases, and as many wrong ones, over all classes."""
HEAVY_ERRORS = 1 / 3
"""Very unequal weights add up to this many errors to each class's prior. Fitted to log-normal weights."""
TINY_CLASS_BIAS, TINY_CLASS = 6.0, 2.5
"""If all classes had fewer cases than the second, a macro average's bias could be so many times more than the
bootstrap shows. Fitted to long tails of 50 to 1,000 classes.
"""
CHANGED_CASES = 1.5
"""A release check moves each bound by so many changed answers. Fitted to be as sure as an exact bound."""
FEW_DISAGREEMENTS = 5
"""Scores that differ on so few cases may differ on three more. Five is the normal approximation's limit."""
TINY_CLASS_CASES = 0.5
"""Each class adds the variance of so many cases to a paired average of ranking metrics: Jeffreys' again."""
HEAVY_NEGATIVES, HEAVY = 0.5, 2
"""So many negatives may lie unseen at the top of a ranking, if each weighs more than so many positives."""
ROC_AUC_TRIALS, AVERAGE_PRECISION_TRIALS = 0.8, 0.3
"""Factors for `most_trials`, fitted to binormal scores on 10 to 300 positives."""


def most_trials(factor: float, cases: float) -> float:
    """The most binomial trials that a ranking metric on so many cases of its rarer class may be worth.

    The variance comes from the few misranked cases, and is far too low if a sample has none. The limit grows
    faster than the cases, so that it soon stops binding.
    """
    return factor * cases * math.sqrt(cases)

"""Confidence intervals, tests and the choice of a threshold, all from the counts."""

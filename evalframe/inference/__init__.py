"""Intervals, tests and the choice of a cut-off, all from the counts."""

"""Rows become additive `Counts`; the label rules turn those into a `Tally`."""

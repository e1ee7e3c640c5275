"""Rows become additive `RawCounts`; the label rules turn those into a `Tally`."""

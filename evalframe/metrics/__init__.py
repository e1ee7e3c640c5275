"""Metrics as functions of a `Tally`."""

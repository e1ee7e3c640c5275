"""Turns opened tables into `Rows`, by rules that are written once for every engine."""

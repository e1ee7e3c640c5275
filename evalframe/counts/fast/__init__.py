"""Counting on one machine, with Polars and NumPy."""

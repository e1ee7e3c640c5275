"""Holds the fast paths for Polars. Each is tested to give the counts of the general queries."""

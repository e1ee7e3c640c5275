"""Decides which column of a table plays which role, and which spellings are one value."""

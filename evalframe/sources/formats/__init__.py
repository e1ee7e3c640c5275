"""Reads each file format as a `SourceTable`."""

"""Reads the logs of language-model harnesses: a reader for each, and `table` to put their runs together."""

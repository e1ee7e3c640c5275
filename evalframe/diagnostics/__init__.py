"""Doubts about a log, and hints for it. Nothing here changes a figure."""

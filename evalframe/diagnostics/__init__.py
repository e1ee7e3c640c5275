"""Looks for signs that a log would give a misleading figure. It raises doubts, and changes no figure."""

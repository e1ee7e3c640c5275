"""Logs in which a case has a set of labels."""

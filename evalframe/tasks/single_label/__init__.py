"""Logs in which a case has one class, of two or of many."""

"""Scheduled runs: count what is new, judge a period against its gates, write the report, send it once."""

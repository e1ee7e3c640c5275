"""Counts `Rows` into `RawCounts`, which add up across shards and keep labels in their raw spellings."""

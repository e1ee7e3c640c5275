"""Rows as additive `RawCounts`, in which labels keep their raw spellings."""

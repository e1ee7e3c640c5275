"""Which column plays which role, and which spellings of a value mean the same."""

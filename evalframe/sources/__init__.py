"""Opens anything that can hold a log, from a path to a data frame, as a `SourceTable`."""

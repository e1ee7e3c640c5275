"""`RawCounts` as a `Tally`, in which labels are classes. A `Task` says how a kind of log has them."""

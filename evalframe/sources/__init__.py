"""Any file, folder, store or frame in memory, as a `SourceTable`."""

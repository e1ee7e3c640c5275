"""Facts about a log, and the verdict."""

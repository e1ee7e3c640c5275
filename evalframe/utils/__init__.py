"""Plumbing that knows nothing of logs: safe writes, threads, progress bars, caches and declared arguments."""

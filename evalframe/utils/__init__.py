"""These helpers know nothing of logs: atomic writes, threads, progress bars, caches and signatures."""

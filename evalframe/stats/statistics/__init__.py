"""For each kind of metric: its value, its influence function, its interval and its paired test."""

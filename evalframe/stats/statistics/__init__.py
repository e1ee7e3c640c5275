"""For each kind of metric: its influence function, its confidence interval and its tests."""

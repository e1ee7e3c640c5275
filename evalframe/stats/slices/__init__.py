"""Finding the slices that a model serves badly, and the gaps between groups."""

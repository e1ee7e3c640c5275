"""What weights, clusters and repeats cost in precision."""

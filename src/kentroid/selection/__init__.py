"""Choosing the number of clusters, and judging a clustering."""

"""Kernels count the distances that they compute in an array of `counters`, with a row for each thread."""

#: Its columns: approximate distances from a screen, and exact ones.
SCREENED, EXACT = 0, 1

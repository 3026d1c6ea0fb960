"""Rows that are read block by block: from a file, or on Dask workers."""

"""Rows that are not in this process's memory, and the choice of a back end for any input."""

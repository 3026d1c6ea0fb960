"""The algorithms, each written once, against rows that may be anywhere."""

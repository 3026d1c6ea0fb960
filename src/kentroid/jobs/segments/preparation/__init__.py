"""Turn a table's columns into features: learned once from a sample, then applied to any rows."""

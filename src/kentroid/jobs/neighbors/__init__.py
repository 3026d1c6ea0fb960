"""The nearest rows to a query, through the clusters of a model."""

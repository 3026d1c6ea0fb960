"""Clustering of texts, and the model that labels new ones."""

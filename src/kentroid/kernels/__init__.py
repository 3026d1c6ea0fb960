"""Compiled loops over arrays. They know nothing of estimators, files or users."""

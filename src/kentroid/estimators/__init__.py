"""scikit-learn's interface to the engine: its estimators and its seeding functions."""

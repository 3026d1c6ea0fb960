"""The ways to find each row's nearest centre."""

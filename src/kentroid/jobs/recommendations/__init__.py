"""Suggest unseen items to users, from what the clusters of users like them have."""

"""Suggest unseen items to users, from what the clusters of users like them have."""

from kentroid.recommendations.suggestions import Recommendations, recommend

__all__ = ["Recommendations", "recommend"]

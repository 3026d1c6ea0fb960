"""`KMeans.anomaly_score`."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from kentroid import KMeans

RNG = np.random.default_rng(0)
TIGHT_AND_LOOSE = np.r_[RNG.normal(0, 1, (2000, 2)), RNG.normal(50, 4, (2000, 2))]


@pytest.mark.parametrize(
    ("metric", "name", "power"), [("euclidean", "euclidean", 2), ("manhattan", "cityblock", 1)]
)
def test_a_score_is_the_distance_over_the_clusters_own_spread(metric, name, power):
    model = KMeans(2, metric=metric, random_state=0).fit(TIGHT_AND_LOOSE)
    distances = cdist(TIGHT_AND_LOOSE, model.cluster_centers_, name).min(axis=1)
    spreads = np.array([np.mean(distances[rows] ** power) ** (1 / power) for rows in model.members_])
    np.testing.assert_allclose(
        model.anomaly_score(TIGHT_AND_LOOSE), distances / spreads[model.labels_], rtol=0.01
    )


def test_outliers_with_a_centre_of_their_own_are_still_anomalies():
    X = np.r_[[[900, 0], [901, 0], [900, 1]], TIGHT_AND_LOOSE]
    model = KMeans(3, random_state=0).fit(X)
    assert model.cluster_sizes_[-1] == 3
    scores = model.anomaly_score(X)
    assert scores[:3].min() > 20 * scores[3:].max()


def test_clusters_of_equal_rows_give_finite_scores():
    model = KMeans(2, random_state=0).fit([[0]] * 10 + [[5]] * 10)
    assert model.anomaly_score([[0], [7]]).tolist() == [0, 2]

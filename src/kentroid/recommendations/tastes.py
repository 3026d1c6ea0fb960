"""Clusters of users, and the ranking of items by the clusters nearest to a user."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import isqrt
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from kentroid.cooccurrence import MOST_ROWS, scale_columns, spectral_axes, unit_rows
from kentroid.estimators import KMeans

MOST_CLUSTERS = 1024
#: More users can show more tastes, each of which needs about an axis.
MOST_AXES = 128
#: Blending hides what a better k-means would gain.
KMEANS_STEPS = 10
BLENDED_CLUSTERS = 20
#: A cluster's weight is its cosine with the user to this power, times the root of its size.
SHARPNESS = 3
#: A cluster offers only its best items: this many more than are asked for.
SPARE_ITEMS = 1000
BATCH_USERS = 512


@dataclass(frozen=True, eq=False)
class Tastes:
    #: Users by items, as in `Histories`.
    liking: sparse.csr_array
    #: Each item's mean liking among all users.
    popularity: np.ndarray
    #: A unit vector for each user, and a cluster: zeros and -1 if no one else likes any of the user's items.
    places: np.ndarray
    labels: np.ndarray
    centers: np.ndarray

    @classmethod
    def fit(
        cls, liking: sparse.csr_array, k: int | None, rng: np.random.Generator, n_threads: int | None
    ) -> Self:
        users = liking.shape[0]
        popularity = (liking.sum(axis=0, dtype=np.float64) / users).astype(np.float32)
        labels = np.full(users, -1, np.int32)
        fans = np.bincount(liking.indices[liking.data > 0], minlength=liking.shape[1])
        shared = np.flatnonzero(fans > 1)
        if not len(shared):
            return cls(liking, popularity, np.zeros((users, 0)), labels, np.zeros((0, 0)))
        rarity = np.log((2 + users) / (1 + fans[shared])).astype(np.float32)
        rows = scale_columns(liking[:, shared], rarity)
        placed = np.flatnonzero(rows.sum(axis=1) > 0)
        places = unit_rows(rows @ spectral_axes(rows[placed], rng, min(isqrt(len(placed)), MOST_AXES)))
        sample = places[rng.permutation(placed)[:MOST_ROWS]]
        # Many small clusters, because blending them does better than a few large ones.
        k = k or max(min(4 * isqrt(len(placed)), len(placed) // 4, MOST_CLUSTERS), 2)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            kmeans = KMeans(
                min(k, len(sample)),
                max_iter=KMEANS_STEPS,
                refine=False,
                random_state=rng,
                n_threads=n_threads,
            ).fit(sample)
        live, labels[placed] = np.unique(kmeans.predict(places)[placed], return_inverse=True)
        return cls(liking, popularity, places, labels, unit_rows(kmeans.cluster_centers_[live]))

    def best_items(
        self, users: np.ndarray, top: int, priors: Sequence[float]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Unseen items and their scores by prior, user and rank. Where the items run out, -1.

        A prior is how many of a user's events general popularity weighs as much as.
        """
        shape = len(priors), len(users), min(top, self.liking.shape[1])
        items, scores = np.empty(shape, np.int32), np.empty(shape, np.float32)
        for batch, candidates, blend in self._blends(users, shape[2]):
            seen = self.liking[users[batch]]
            evidence = np.where(self.labels[users[batch]] >= 0, np.diff(seen.indptr), 0)[:, None]
            seen_cells = seen[:, candidates].tocoo().coords
            for which, prior in enumerate(priors):
                trust = (evidence / (evidence + prior)).astype(np.float32)
                table = trust * blend + (1 - trust) * self.popularity[candidates]
                table[seen_cells] = 0
                best, scores[which, batch] = _best_columns(table, shape[2])
                items[which, batch] = candidates[best]
        items[scores <= 0] = -1
        return items, scores

    def _blends(self, users: np.ndarray, top: int) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Places in `users`, items worth scoring for them, and how much their nearest clusters like those."""
        sizes = np.bincount(self.labels + 1, minlength=len(self.centers) + 1)[1:]
        offers = self._offers(sizes, top + SPARE_ITEMS)
        popular, lengths = np.argsort(-self.popularity, kind="stable"), np.diff(self.liking.indptr)
        for batch in self._batches(users):
            weights = self._weights(users[batch], sizes)
            near = np.unique(weights.indices)
            weights, offered = weights[:, near], offers[near]
            # Users of one cluster share their candidates, so the work does not grow with the catalogue.
            enough = top + lengths[users[batch]].max()
            together = sparse.csr_array(weights.sum(axis=0)[None]) @ offered
            candidates = np.union1d(_largest(together, enough + SPARE_ITEMS).indices, popular[:enough])
            yield batch, candidates, weights @ offered[:, candidates].toarray()

    def _offers(self, sizes: np.ndarray, count: int) -> sparse.csr_array:
        """Clusters by items: the mean liking among the members."""
        placed = np.flatnonzero(self.labels >= 0)
        shares = (1 / sizes[self.labels[placed]]).astype(np.float32)
        members = sparse.csr_array((shares, (self.labels[placed], placed)), (len(sizes), len(self.labels)))
        return _largest(members @ self.liking, count)

    def _batches(self, users: np.ndarray) -> Iterator[np.ndarray]:
        """Places in `users`, by cluster. Long histories need more candidates, and so go in small batches."""
        bulk = np.log2(1 + np.diff(self.liking.indptr)[users] // SPARE_ITEMS).astype(int)
        keys = 64 * self.labels[users] + bulk
        order = np.argsort(keys, kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
            step = max(BATCH_USERS >> int(bulk[group[0]]), 1)
            yield from np.split(group, range(step, len(group), step))

    def _weights(self, users: np.ndarray, sizes: np.ndarray) -> sparse.csr_array:
        """Users by clusters: weights that add up to 1, or none."""
        cosines = (self.places[users] @ self.centers.T).astype(np.float32)
        count = min(BLENDED_CLUSTERS, len(sizes))
        if not count:
            return sparse.csr_array(cosines)
        nearest = np.argpartition(cosines, -count, axis=1)[:, -count:]
        weights = np.take_along_axis(cosines, nearest, axis=1).clip(0) ** SHARPNESS
        weights *= np.sqrt(sizes[nearest])
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-30)
        blend = sparse.csr_array(
            (weights.ravel(), nearest.ravel(), count * np.arange(len(users) + 1)), cosines.shape
        )
        blend.eliminate_zeros()
        return blend


def _best_columns(table: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    columns = np.argpartition(table, -count, axis=1)[:, -count:]
    values = np.take_along_axis(table, columns, axis=1)
    order = np.lexsort((columns, -values))
    return np.take_along_axis(columns, order, axis=1), np.take_along_axis(values, order, axis=1)


def _largest(rows: sparse.csr_array, count: int) -> sparse.csr_array:
    """Keep only the `count` largest entries of each row, in place."""
    for row in np.flatnonzero(np.diff(rows.indptr) > count):
        values = rows.data[rows.indptr[row] : rows.indptr[row + 1]]
        values[np.argpartition(values, -count)[:-count]] = 0
    rows.eliminate_zeros()
    return rows

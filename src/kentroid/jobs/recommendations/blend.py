"""Rank items by the blend of clusters that best explains a user's history.

It is a ridge regression of the history on the clusters' mean histories. Unlike an average of the nearest
clusters, it does not count twice what two clusters have in common.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kentroid.jobs.recommendations.ranking import best_rows
from kentroid.support.blas import gram, run_tasks
from kentroid.support.sizes import SIZES

#: A batch has the users of about this many clusters, since more would crowd out each other's candidates.
BATCH_CLUSTERS, MOST_USERS = 8, 512
#: Items in more clusters than this are quicker to multiply as dense blocks.
WIDESPREAD = 32
#: From this share of non-zeros on, the candidates are quicker to multiply as a dense matrix.
DENSE_SHARE = 0.05


class BlendSetting(NamedTuple):
    #: The ridge's, in units of the clusters' mean squared length. More spreads a blend over more clusters.
    penalty: float
    #: How much of an item's popularity is added to its score.
    popularity: float


class Blend:
    def __init__(self, liking: sparse.csr_array, labels: np.ndarray, threads: int = 1) -> None:
        """`liking` is as in `Histories`, and `labels` are from `cluster_users`."""
        self._liking, self._labels, self._threads = liking, labels, threads
        self._popularity = (liking.sum(axis=0, dtype=np.float64) / len(labels)).astype(np.float32)
        placed = np.flatnonzero(labels >= 0)
        roots = np.sqrt(np.bincount(labels[placed])).astype(np.float32)
        members = 1 / roots[labels[placed]], (labels[placed], placed)
        # A cluster's mean times the root of its size, since the mean of more users is less noisy.
        offers = sparse.csr_array(members, (len(roots), len(labels))) @ liking
        self._by_item = offers.T.tocsr()
        self._favourites = _largest(offers, SIZES.spare_items)
        self._gram = _gram(self._by_item, threads)

    def best_items(
        self, users: np.ndarray, top: int, settings: Sequence[BlendSetting]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Unseen items and their scores by setting, user and rank. Where the items run out, -1."""
        shape = len(settings), len(users), min(top, self._liking.shape[1])
        items, scores = np.empty(shape, np.int32), np.empty(shape, np.float32)
        inverses = run_tasks(self._inverse, [setting.penalty for setting in settings], self._threads)
        popular = np.argsort(-self._popularity, kind="stable")

        def rank(batch: np.ndarray) -> None:
            seen = self._liking[users[batch]]
            overlaps = (seen @ self._by_item).toarray()
            candidates = self._candidates(overlaps, popular, shape[2] + np.diff(seen.indptr).max())
            offers, popularity = self._by_item[candidates], self._popularity[candidates, None]
            if offers.nnz > DENSE_SHARE * len(candidates) * len(self._gram):
                offers = offers.toarray()
            seen_cells, strangers = seen[:, candidates].tocoo().coords[::-1], ~overlaps.any(axis=1)
            for which, setting in enumerate(settings):
                if (inverse := inverses[which]) is None:
                    table = np.zeros((len(candidates), len(batch)), np.float32)
                else:
                    table = offers @ (inverse @ overlaps.T)
                table += setting.popularity * popularity
                table[:, strangers] = popularity
                table[seen_cells] = table[popularity[:, 0] == 0] = -np.inf
                best, scores[which, batch] = best_rows(table, shape[2])
                items[which, batch] = candidates[best]

        run_tasks(rank, list(self._batches(users)), self._threads)
        items[scores == -np.inf] = -1
        return items, scores

    def _inverse(self, penalty: float) -> np.ndarray | None:
        k, trace = len(self._gram), np.trace(self._gram)
        if penalty == np.inf or not k:
            return None
        # The penalty keeps the condition number under about k, so float32 is enough.
        ridged = self._gram.astype(np.float32)
        ridged[np.diag_indices(k)] += penalty * trace / k
        return _inverted(ridged)

    def _batches(self, users: np.ndarray) -> Iterator[np.ndarray]:
        """Places in `users`, of a few clusters each. Long histories need more candidates, and so go apart."""
        bulk = np.log2(1 + np.diff(self._liking.indptr)[users] // SIZES.spare_items).astype(int)
        # Clusters with few events leave room for more of them.
        share = max(BATCH_CLUSTERS / max(len(self._gram), 1), SIZES.spare_items / self._liking.nnz)
        size = min(int(share * len(users)), MOST_USERS)
        order = np.lexsort((self._labels[users], bulk))
        for group in np.split(order, np.flatnonzero(np.diff(bulk[order])) + 1):
            step = max(size >> int(bulk[group[0]]), 1)
            yield from np.split(group, range(step, len(group), step))

    def _candidates(self, overlaps: np.ndarray, popular: np.ndarray, enough: int) -> np.ndarray:
        """The items worth scoring for a batch, so that the work does not grow with the catalogue."""
        if len(popular) <= 2 * enough + SIZES.spare_items:
            return np.arange(len(popular))
        nearness = np.square(np.square(overlaps / np.sqrt(np.diag(self._gram), dtype=np.float32)))
        nearness = (nearness / (nearness.sum(axis=1, keepdims=True) + 1e-30)).sum(axis=0)
        together = nearness @ self._favourites
        count = enough + SIZES.spare_items
        chosen = np.zeros(len(popular), bool)
        chosen[np.argpartition(-together, count)[:count]] = chosen[popular[:enough]] = True
        return np.flatnonzero(chosen)


def _gram(rows: sparse.csr_array, threads: int) -> np.ndarray:
    is_long = np.diff(rows.indptr) > WIDESPREAD
    short, long = rows[~is_long], rows[is_long]
    return (short.T @ short).toarray() + gram(long, threads)


def _inverted(matrix: np.ndarray) -> np.ndarray:
    """Of a positive definite matrix, by halves.

    NumPy's own works in float64, and SciPy's would load a second BLAS to be held to one thread.
    """
    if len(matrix) <= 64:
        return np.linalg.inv(matrix)
    half = len(matrix) // 2
    first, link = _inverted(matrix[:half, :half]), matrix[:half, half:]
    solved = first @ link
    second = _inverted(matrix[half:, half:] - link.T @ solved)
    corner = -solved @ second
    return np.block([[first - corner @ solved.T, corner], [corner.T, second]])


def _largest(rows: sparse.csr_array, count: int) -> sparse.csr_array:
    """Keep only the `count` largest entries of each row, in place."""
    for row in np.flatnonzero(np.diff(rows.indptr) > count):
        values = rows.data[rows.indptr[row] : rows.indptr[row + 1]]
        values[np.argpartition(values, -count)[:-count]] = 0
    rows.eliminate_zeros()
    return rows

"""The accelerated paths compute far fewer distances than brute force would."""

import numpy as np
import pytest
from reference import blobs
from scipy import sparse

from kentroid import KMeans, kmeans_plusplus


def brute_force_work(X, k, steps=30):
    """Fit, and count the distances that plain Lloyd needs for the same steps."""
    start = X[:k].toarray() if sparse.issparse(X) else X[:k]
    model = KMeans(k, init=start, max_iter=steps, tol=0).fit(X)
    assert model.n_iter_ > 10
    return X.shape[0] * k * model.n_iter_


def test_boxes_rule_out_most_centres(engine):
    plain = brute_force_work(np.random.default_rng(0).random((20_000, 2)), 64)
    assert 0 < sum(engine.work) < 0.1 * plain


@pytest.mark.parametrize(("d", "layout"), [(32, np.asarray), (96, np.asarray), (40, sparse.csr_array)])
def test_bounds_skip_most_scores_and_screens_most_exact_distances(engine, d, layout):
    X = np.random.default_rng(0).permutation(blobs(8000, d, 64, spread=0.2, dtype=np.float32))
    plain = brute_force_work(layout(X), 64)
    assert 0 < engine.work.screened < 0.35 * plain
    assert engine.work.exact < 0.01 * plain


def test_bounds_skip_most_scores_of_a_few_centres(engine):
    plain = brute_force_work(np.random.default_rng(0).permutation(blobs(8000, 12, 20, spread=0.2)), 20)
    assert engine.took("strip search")
    assert 0 < sum(engine.work) < 0.5 * plain


def test_an_offset_does_not_defeat_the_screen(engine):
    plain = brute_force_work(np.random.default_rng(0).random((4000, 16)) + 1e9, 32)
    assert engine.work.exact < 0.01 * plain


def test_repeats_are_searched_once(engine):
    X = np.tile(np.random.default_rng(0).random((2000, 8)), (20, 1))
    plain = brute_force_work(X, 16)
    assert 0 < sum(engine.work) < 1.1 * plain / 20


def test_boxes_spare_seeding_most_rows(engine):
    kmeans_plusplus(np.random.default_rng(0).random((20_000, 2)), 200, n_local_trials=4, random_state=0)
    assert 0 < sum(engine.work) < 0.15 * 20_000 * 200 * 4


def test_a_pool_wastes_few_candidates(engine):
    X = np.random.default_rng(0).random((3000, 130), np.float32)
    kmeans_plusplus(X, 200, n_local_trials=4, random_state=0)
    assert 0 < engine.work.screened < 1.5 * 3000 * 200 * 4
    assert engine.work.exact < 0.1 * 3000 * 200 * 4

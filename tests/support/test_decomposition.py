"""Singular vectors and principal components, against NumPy's SVD."""

import numpy as np
import pytest
from scipy import sparse

from kentroid.support.decomposition import exact_svd, principal_components, randomized_svd


@pytest.mark.parametrize(("rank", "noise", "found"), [(8, 0.1, 8), (3, 0, 3), (1, 0, 1)])
def test_singular_vectors_equal_numpys(rank, noise, found):
    rng = np.random.default_rng(rank)
    dense = rng.normal(size=(300, rank)) @ rng.normal(size=(rank, 90)) + noise * rng.normal(size=(300, 90))
    squares, vectors = randomized_svd(sparse.csr_array(dense, dtype=np.float32), 8, rng)
    _, values, expected = np.linalg.svd(dense)
    np.testing.assert_allclose(squares, values[:found] ** 2, rtol=1e-3)
    np.testing.assert_allclose(np.abs(expected[:found] @ vectors), np.eye(found), atol=1e-2)


@pytest.mark.parametrize("shape", [(60, 12), (12, 60)])
@pytest.mark.parametrize("wanted", [3, 0.8])
def test_exact_axes_equal_numpys(shape, wanted):
    rows = np.random.default_rng(0).normal(size=shape)
    squares, axes = exact_svd(rows, wanted)
    _, values, expected = np.linalg.svd(rows)
    enough = next(n for n in range(13) if (values[:n] ** 2).sum() >= 0.8 * (rows**2).sum())
    count = 3 if wanted == 3 else enough
    np.testing.assert_allclose(squares, values**2)
    np.testing.assert_allclose(np.abs(expected[:count] @ axes), np.eye(count), atol=1e-9)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("width", [20, 400])
def test_a_weight_counts_as_copies_and_a_huge_column_hides_no_axis(form, width):
    rng = np.random.default_rng(0)
    rows = 5 + rng.normal(size=(200, width)) * np.r_[1e6, 50, np.ones(width - 2)]
    weights = rng.integers(1, 4, len(rows))
    mean, axes, points = principal_components(form(rows), weights, 2, rng)
    copies = np.repeat(rows, weights, axis=0)
    expected = np.linalg.svd(copies - copies.mean(axis=0))[2]
    np.testing.assert_allclose(mean, copies.mean(axis=0))
    np.testing.assert_allclose(np.abs(expected[:2] @ axes), np.eye(2), atol=1e-5)
    np.testing.assert_allclose(points, (rows - mean) @ axes, atol=1e-6)

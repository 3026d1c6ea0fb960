"""The singular vectors behind the features of texts and users."""

import numpy as np
import pytest
from scipy import sparse

from kentroid.jobs.common.cooccurrence import leading_singular_vectors


@pytest.mark.parametrize(("rank", "noise", "found"), [(8, 0.1, 8), (3, 0, 3), (1, 0, 1)])
def test_singular_vectors_equal_numpys(rank, noise, found):
    rng = np.random.default_rng(rank)
    dense = rng.normal(size=(300, rank)) @ rng.normal(size=(rank, 90)) + noise * rng.normal(size=(300, 90))
    squares, vectors = leading_singular_vectors(sparse.csr_array(dense, dtype=np.float32), 8, rng)
    _, values, expected = np.linalg.svd(dense)
    np.testing.assert_allclose(squares, values[:found] ** 2, rtol=1e-3)
    np.testing.assert_allclose(np.abs(expected[:found] @ vectors), np.eye(found), atol=1e-2)

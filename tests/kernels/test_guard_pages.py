"""Vector loads never reach past the rows that they are given: a page on each side would end the process."""

import ctypes
import mmap
import sys

import numpy as np
import pytest
from reference import blobs, check_model
from scipy import sparse

import kentroid

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")


def guarded(array, side):
    """A copy that touches an unreadable page at its start or at its end."""
    room = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * mmap.PAGESIZE), np.uint8)
    for offset in (0, room + mmap.PAGESIZE):
        page = ctypes.c_void_p(memory.ctypes.data + offset)
        assert ctypes.CDLL(None).mprotect(page, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    start = mmap.PAGESIZE + (room - array.nbytes) * (side == "end")
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[:] = array
    return copy


def use_every_way(X, k, side):
    weights = guarded(np.linspace(1, 2, X.shape[0]), side)
    model = kentroid.KMeans(k, random_state=0, refine=0.05).fit(X, sample_weight=weights)
    check_model(model, X, weights)
    model.cluster_centers_ = guarded(model.cluster_centers_, side)
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    assert model.transform(X).shape == (X.shape[0], k)
    for metric in ("cosine", "manhattan"):
        model = kentroid.KMeans(k, metric=metric, max_iter=2, random_state=0).fit(X)
        np.testing.assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("side", ["start", "end"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("rows", "columns", "k"),
    [(37, 2, 3), (2051, 3, 9), (2049, 7, 5), (301, 17, 33), (1031, 49, 70), (263, 131, 17), (30_001, 5, 6)],
)
def test_dense_rows(rows, columns, k, dtype, side):
    distinct = blobs(min(rows, 5000), columns, k, spread=0.5, dtype=dtype)
    use_every_way(guarded(np.resize(distinct, (rows, columns)), side), k, side)


@pytest.mark.parametrize("side", ["start", "end"])
def test_sparse_rows(side):
    X = blobs(301, 45, 5, spread=0.5)
    X = sparse.csr_array(X * (X > 0))
    X.data, X.indices = guarded(X.data, side), guarded(X.indices, side)
    use_every_way(X, 5, side)

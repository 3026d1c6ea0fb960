"""The data: generated, or shipped with scikit-learn or a public model."""

import numpy as np
from scipy import sparse


def _photos():
    from sklearn.datasets import load_sample_images

    return load_sample_images().images


def pixels():
    return np.concatenate([photo.reshape(-1, 3) for photo in _photos()]).astype(np.float32)


def patches():
    windows = (np.lib.stride_tricks.sliding_window_view(photo, (8, 8, 3)) for photo in _photos())
    return np.concatenate([each[::3, ::3].reshape(-1, 192) for each in windows]).astype(np.float32)


def embeddings():
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    with safe_open(
        hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors"), "np"
    ) as file:
        return file.get_tensor("embeddings.word_embeddings.weight")


def blobs(rows, columns, count, spread, dtype=np.float64):
    rng = np.random.default_rng(0)
    centers = rng.standard_normal((count, columns), dtype)
    return centers[rng.integers(count, size=rows)] + rng.standard_normal((rows, columns), dtype) * spread


def logs():
    """Heavy-tailed counts, most rows of which repeat."""
    rng = np.random.default_rng(0)
    kinds = np.round(np.exp(blobs(100_000, 32, 20, 0.3) * 2))
    return kinds[(len(kinds) * rng.random(400_000) ** 3).astype(int)]


def documents():
    """Unit-length word counts, with Zipf's law within each of 40 topics."""
    rng = np.random.default_rng(0)
    rows, words, length = 20_000, 20_000, 40
    ranks = (words ** rng.random((rows, length))).astype(int)
    columns = (ranks + 500 * rng.integers(40, size=(rows, 1)) * (rng.random((rows, length)) < 0.5)) % words
    counts = sparse.csr_matrix((np.ones(columns.size), (np.arange(rows).repeat(length), columns.ravel())))
    return sparse.csr_matrix(counts.multiply(1 / np.sqrt(counts.power(2).sum(axis=1))))


#: Each one's rows and its k.
WORKLOADS = {
    "pixels": (pixels, 64),
    "map": (lambda: blobs(200_000, 2, 100, 0.05), 100),
    "table": (lambda: blobs(20_000, 16, 30, 1.0), 25),
    "logs": (logs, 50),
    "noise": (lambda: np.random.default_rng(0).random((200_000, 32), np.float32), 64),
    "patches": (patches, 256),
    "wide": (lambda: blobs(10_000, 768, 10, 6.0, np.float32), 10),
    "embeddings": (embeddings, 512),
    "documents": (documents, 50),
}

"""Ten nearest neighbours among 100,000 image patches, beside scikit-learn's brute force and faiss's IVF.

Run as `python -m benchmarks.neighbors`. It fails unless recall reaches 0.9 at five times brute force's speed.
"""

import sys
import time

import numpy as np
from sklearn.datasets import load_sample_images

from benchmarks.timing import isolated, repeat

ROWS, QUERIES, CLUSTERS, N = 100_000, 2000, 316, 10
PROBES = (1, 4, 8, 16, CLUSTERS)


def patches():
    """8 x 8 colour patches of two photographs. No query is among the rows."""
    windows = (
        np.lib.stride_tricks.sliding_window_view(each, (8, 8, 3)) for each in load_sample_images().images
    )
    every = np.concatenate([each[::2, ::2].reshape(-1, 192) for each in windows])
    chosen = np.random.default_rng(0).permutation(every)[: ROWS + QUERIES].astype(np.float32)
    return chosen[:ROWS], chosen[ROWS:]


def brute_force(X):
    from sklearn.neighbors import NearestNeighbors

    index = NearestNeighbors(n_neighbors=N, algorithm="brute").fit(X)
    return lambda queries, _: index.kneighbors(queries)[1]


def faiss_ivf(X):
    import faiss

    index = faiss.index_factory(X.shape[1], f"IVF{CLUSTERS},Flat")
    index.train(X)
    index.add(X)
    return lambda queries, n_probe: index.search(
        queries, N, params=faiss.SearchParametersIVF(nprobe=n_probe)
    )[1]


def kentroid(X):
    from kentroid import KMeans, neighbors

    index = neighbors(KMeans(CLUSTERS, max_iter=10, random_state=0).fit(X), X)
    return lambda queries, n_probe: index.query(queries, N, n_probe).indices


def measure(build, probes):
    """Seconds to build, and by number of probes: seconds a query in a batch and alone, and distances."""
    X, queries = patches()
    if build is kentroid:  # it compiles on first use
        build(X)(queries, 1)
    began = time.perf_counter()
    search = build(X)
    built, results = time.perf_counter() - began, {}
    for n_probe in probes:
        alone = repeat(lambda at, n_probe=n_probe: search(queries[at : at + 1], n_probe), 0.1)[0]
        seconds, (found, *_) = repeat(lambda _, n_probe=n_probe: search(queries, n_probe), 0.3)
        squares = np.square(X[found] - queries[:, None]).sum(axis=2, dtype=np.float64)
        results[n_probe] = seconds / QUERIES, alone, np.where(found < 0, np.inf, squares)
    return built, results


def main():
    runs = {brute_force: [CLUSTERS], faiss_ivf: PROBES[:-1], kentroid: PROBES}
    runs = {build: isolated(measure, build, probes) for build, probes in runs.items()}
    brute_seconds, _, truth = runs[brute_force][1][CLUSTERS]
    print("| Search | Build | Probes | Recall@10 | Query in a batch | Times brute force | Query alone |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    best = 0
    for build, (built, results) in runs.items():
        for n_probe, (seconds, alone, squares) in results.items():
            # A row that ties with the tenth nearest is as good as it.
            recall, faster = (squares <= truth.max(axis=1, keepdims=True)).mean(), brute_seconds / seconds
            print(
                f"| {build.__name__} | {built:.2f} s | {n_probe} | {recall:.3f} | {1e6 * seconds:.1f} µs "
                f"| {faster:.0f} | {1e3 * alone:.2f} ms |"
            )
            best = max(best, faster * (build is kentroid and recall >= 0.9))
    print(f"neighbors: recall@10 >= 0.9 at {best:.0f}x the speed of brute force (target 5)")
    return best >= 5


if __name__ == "__main__":
    sys.exit(not main())

"""Lloyd and k-means++ on a GPU, against a tuned PyTorch loop and whichever peers are installed."""

import argparse
import time
from functools import partial
from importlib.util import find_spec
from statistics import median

import numpy as np
import torch

from kentroid import KMeans
from kentroid.backends.gpu.device import find_device
from kentroid.backends.gpu.source import on_device
from kentroid.engine.metrics import geometry_of
from kentroid.engine.seeding.plusplus import plusplus_rows
from kentroid.engine.source import Goal
from kentroid.kernels.jit.team import Team

SHAPES = ("1000000x128x1024", "1000000x768x4096", "10000000x16x256")
#: The PyTorch loop gets the best of these: how many scores it holds at a time.
SCORES_HELD = (1 << 22, 1 << 24, 1 << 26, 1 << 28, 1 << 30)


def overlapping_blobs(n, d, k, device):
    """Twice as many blobs as clusters, in columns of falling variance, as embeddings have."""
    torch.manual_seed(0)
    blobs = torch.randint(2 * k, (n,), device=device)
    X = torch.randn(2 * k, d, device=device)[blobs].add_(torch.randn(n, d, device=device))
    return X.mul_(torch.arange(1, d + 1, device=device).rsqrt())


def timed(run, repeats):
    """The median seconds after one call to warm up, and the result."""
    times = []
    for _ in range(1 + repeats):
        torch.cuda.synchronize()
        began, result = time.perf_counter(), run()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - began)
    return median(times[1:]), result


# Each contender returns its centres and the steps that it took.


def kentroid_lloyd(X, start, steps):
    model = KMeans(len(start), init=start, max_iter=steps, tol=0).fit(X)
    return model.cluster_centers_, model.n_iter_


def torch_lloyd(X, start, steps, scores_held):
    """float16 products with the centres' norms fused in, argmin, and atomic sums. Its labels are inexact."""
    narrow, centers, ones = X.half(), start, X.new_ones(len(X))
    labels, size = X.new_empty(len(X), dtype=torch.int64), max(1, scores_held // len(start))
    for _ in range(steps):
        norms, halves = (centers.square().sum(dim=1) / 2).half(), centers.half()
        for first in range(0, len(X), size):
            scores = torch.addmm(norms, narrow[first : first + size], halves.T, alpha=-1)
            torch.argmin(scores, dim=1, out=labels[first : first + size])
        sizes = X.new_zeros(len(start)).index_add_(0, labels, ones)[:, None]
        centers = torch.where(sizes > 0, torch.zeros_like(centers).index_add_(0, labels, X) / sizes, centers)
    return centers, steps


def flash_lloyd(X, start, steps):
    from flash_kmeans import batch_kmeans_Euclid

    options = {"max_iters": steps, "tol": 0.0, "init_centroids": start.half()[None]}
    _, centers, taken = batch_kmeans_Euclid(X.half()[None], len(start), **options)
    return centers[0], int(taken)


def cuml_lloyd(X, start, steps):
    from cuml.cluster import KMeans

    options = {"init": start.cpu().numpy(), "n_init": 1, "max_iter": steps, "tol": 1e-30}
    model = KMeans(n_clusters=len(start), output_type="numpy", **options).fit(X)
    return model.cluster_centers_, int(model.n_iter_)


def faiss_lloyd(X, start, steps):
    """It trains on host arrays, so its time includes the upload."""
    import faiss

    model = faiss.Kmeans(X.shape[1], len(start), niter=steps, gpu=1, max_points_per_centroid=len(X))
    model.train(X, init_centroids=start)
    return model.centroids, len(model.obj)


def rivals(X, on_host, start, steps, repeats):
    loops = [partial(torch_lloyd, X, start, scores_held=held) for held in SCORES_HELD]
    yield "PyTorch loop", partial(min(loops, key=lambda loop: timed(partial(loop, 2), repeats)[0]), steps)
    if find_spec("flash_kmeans"):
        yield "flash-kmeans", partial(flash_lloyd, X, start, steps)
    if find_spec("cuml"):
        yield "cuML", partial(cuml_lloyd, X, start, steps)
    if find_spec("faiss") and __import__("faiss").get_num_gpus():
        yield "faiss", partial(faiss_lloyd, on_host, start.cpu().numpy(), steps)


def kentroid_seeds(X, k):
    with Team() as team:
        problem = on_device(X, None).prepare(None, Goal(geometry_of("euclidean"), k), team)[0]
        return problem.take(plusplus_rows(problem, k, np.random.default_rng(0), None))


def compare(n, d, k, options):
    X = overlapping_blobs(n, d, k, find_device("cuda"))
    start, on_host = X[:k].clone(), X.cpu().numpy()

    def show(name, seconds, centers, note):
        sse = -KMeans.from_centers(centers).score(X)
        print(f"  {name:<13}{seconds * 1e3:>11,.1f} ms   SSE {sse:.6e}   {note}", flush=True)

    print(f"{n:,} x {d}, k = {k:,}")
    ours, (centers, steps) = timed(partial(kentroid_lloyd, X, start, options.steps), options.repeats)
    rate = 2 * n * d * k * steps / ours / 1e12
    share = f", {rate / options.peak:.0%} of the peak" if options.peak else ""
    show("kentroid", ours, centers, f"{steps} steps, {rate:.3g} TFLOPS{share}")
    # If Lloyd settled early, the others get no more steps than it took.
    for name, run in rivals(X, on_host, start, steps, options.repeats):
        try:
            seconds, (theirs, taken) = timed(run, options.repeats)
        except Exception as error:
            print(f"  {name} failed: {error!r}")
        else:
            show(
                name, seconds, theirs, f"{taken} steps, {seconds / taken / (ours / steps):.2f}x ours for each"
            )
    seconds, seeds = timed(partial(kentroid_seeds, X, k), options.repeats)
    show("k-means++", seconds, seeds, f"as long as {seconds / (ours / steps):.1f} Lloyd steps")
    model = KMeans.from_centers(centers)
    differing = np.count_nonzero(model.predict(X).cpu().numpy() != model.predict(on_host))
    print(f"  labels that differ from the CPU engine's: {differing}")
    return differing


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=SHAPES, metavar="ROWSxCOLUMNSxK")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peak", type=float, help="the card's dense float16 TFLOPS, from its data sheet")
    options = parser.parse_args(arguments)
    try:
        print(torch.cuda.get_device_properties(find_device("cuda")).name)
    except ValueError as error:
        parser.error(str(error))
    return int(sum(compare(*map(int, shape.split("x")), options) for shape in options.shapes) > 0)


if __name__ == "__main__":
    raise SystemExit(main())

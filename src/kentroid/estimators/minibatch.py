"""The mini-batch k-means estimator."""

from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from kentroid.backends import inputs
from kentroid.engine import validation
from kentroid.engine.matrix import Matrix
from kentroid.engine.memory.source import MemorySource
from kentroid.engine.metrics import geometry_of
from kentroid.engine.metrics.base import weighted_sum
from kentroid.engine.minibatch.fit import fit_in_batches, fit_one_batch
from kentroid.engine.options import MiniBatchOptions
from kentroid.engine.validation import Seed, require_count
from kentroid.estimators.base import CenterEstimator
from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.team import Team
from kentroid.storage.model_file import Stored


class MiniBatchKMeans(CenterEstimator):
    """k-means from random batches or from a stream, as a drop-in for `sklearn.cluster.MiniBatchKMeans`.

    A fit has `n_clusters` clusters with rows whenever there are that many distinct rows, and `partial_fit`
    never renumbers them.

    Parameters
    ----------
    n_clusters : int, default=8
    init : str, array or callable, default="k-means++"
        As for `KMeans`. A named method is followed by a few Lloyd steps on the same sample.
    max_iter : int, default=100
        The most rows that `fit` draws, as a multiple of all rows.
    batch_size : int, default=1024
        Rows in a batch. As the centres settle, `fit` labels several batches at once, and where those
        would be a large share of X, it steps on all rows.
    verbose : int, default=0
        Show a progress bar on stderr.
    compute_labels : bool, default=True
        Without it there is no `labels_`, and `partial_fit` gives no `inertia_`.
    random_state : int, RandomState, Generator or None, default=None
    tol : float, default=0
        Stop once the centres' squared shifts add up to no more than this share of the columns' mean variance.
    max_no_improvement : int or None, default=10
        Stop after this many batches in a row that do not lower the mean cost.
    init_size : int or None, default=None
        Rows in the sample for `init`: by default three batches, and at least 10 for each cluster.
    n_init : int or "auto", default="auto"
        Starts, of which the best on the sample is kept. "auto" is 3 for "random" or a callable, else 1.
    reassignment_ratio : float, default=0.01
        A centre with under this share of the largest cluster's weight, and no row in a batch, moves to the
        batch's farthest row if that lowers the cost. Unless this is 0 or `init` is "density", `fit` also
        moves centres to far groups that the batches missed. It moves a given centre only if that has no row.
    metric : {"euclidean", "cosine"}, default="euclidean"
    n_threads : int or None, default=None

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : ndarray of shape (n_samples,)
    inertia_ : float
        After `partial_fit`, these two are about its batch.
    n_steps_ : int
        Batches so far.
    n_iter_ : int
        The rows that `fit` drew, as a multiple of all rows, rounded up.
    cluster_sizes_, cluster_costs_ : ndarray of shape (n_clusters,)
        Each cluster's rows and their weighted mean cost. `partial_fit` adds each batch as it finds it.
    members_, n_features_in_, feature_names_in_
        As for `KMeans`.

    Examples
    --------
    >>> from kentroid import MiniBatchKMeans
    >>> model = MiniBatchKMeans(2, init=[[0], [9]])
    >>> model.partial_fit([[1], [10]]).partial_fit([[3], [12]]).cluster_centers_.tolist()
    [[2.0], [11.0]]
    """

    _kind, _options_type = "minibatch-kmeans", MiniBatchOptions

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = MiniBatchOptions.init,
        max_iter: int = MiniBatchOptions.max_iter,
        batch_size: int = MiniBatchOptions.batch_size,
        verbose: int = MiniBatchOptions.verbose,
        compute_labels: bool = MiniBatchOptions.compute_labels,
        random_state: Seed = MiniBatchOptions.random_state,
        tol: float = MiniBatchOptions.tol,
        max_no_improvement: int | None = MiniBatchOptions.max_no_improvement,
        init_size: int | None = MiniBatchOptions.init_size,
        n_init: int | str = MiniBatchOptions.n_init,
        reassignment_ratio: float = MiniBatchOptions.reassignment_ratio,
        metric: str = MiniBatchOptions.metric,
        n_threads: int | None = MiniBatchOptions.n_threads,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio
        self.metric = metric
        self.n_threads = n_threads

    def _checked_options(self) -> MiniBatchOptions:
        require_count("n_clusters", self.n_clusters)
        return super()._checked_options()

    def _forget_rows(self) -> None:
        for name in ("labels_", "members_", "inertia_"):
            self.__dict__.pop(name, None)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X, which is anything that `KMeans.fit` takes. `y` is ignored."""
        options = self._checked_options()
        source = self._source(X, reset=True)
        result = fit_in_batches(source, int(self.n_clusters), sample_weight, options, ConvergenceWarning)
        self._forget_rows()
        self.cluster_centers_, self._counts = result.centers, result.counts
        self.cluster_sizes_, self.cluster_costs_ = result.labelling.sizes, result.mean_costs
        self.n_steps_, self.n_iter_, self.inertia_ = result.steps, result.epochs, result.labelling.sse
        if self.compute_labels:
            self.labels_ = result.labelling.labels
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return each row's cluster."""
        self.fit(X, sample_weight=sample_weight)
        return self.labels_ if self.compute_labels else self.predict(X)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one batch in memory. The first needs at least `n_clusters` rows."""
        if inputs.in_blocks(X) is not None:
            raise ValueError(
                "partial_fit takes one batch in memory. Give a file or Dask rows to fit instead."
            )
        options = self._checked_options()
        is_first = "cluster_centers_" not in vars(self)
        source = MemorySource(self._host_rows(X, reset=is_first))
        weights = validation.as_weights(sample_weight, source.shape[0])
        centers = None if is_first else self._centers(source)
        k = int(self.n_clusters) if centers is None else len(centers)
        is_fresh = is_first or len(getattr(self, "_counts", ())) != k
        with Team(self.n_threads) as team:
            counts = np.zeros(k) if is_fresh else self._counts
            step, mean_costs = fit_one_batch(source, k, weights, options, centers, counts, team)
            if is_fresh:
                self.cluster_sizes_, self.cluster_costs_ = np.zeros(k, np.int64), np.zeros(k)
                self.n_steps_ = 0
            self.cluster_centers_, self._counts, self.n_steps_ = step.centers, step.counts, self.n_steps_ + 1
            self._count_in(np.bincount(step.labels, minlength=k), mean_costs)
            self._forget_rows()
            if self.compute_labels:
                self.labels_, costs = geometry_of(self.metric).nearest(Matrix(source.X, team), step.centers)
                self.inertia_ = weighted_sum(costs, weights)
        return self

    def _count_in(self, sizes: Array, costs: Array) -> None:
        self.cluster_sizes_ = self.cluster_sizes_ + sizes
        share = sizes / np.maximum(self.cluster_sizes_, 1)
        self.cluster_costs_ = (1 - share) * self.cluster_costs_ + share * costs

    def to_stored(self) -> Stored:
        stored = super().to_stored()
        if hasattr(self, "_counts"):
            stored.arrays["counts"], stored.fields["n_steps"] = np.nan_to_num(self._counts), self.n_steps_
        return stored

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        model = super().from_stored(stored)
        if "counts" in stored.arrays:
            model._counts = stored.array("counts", len(model.cluster_centers_)).astype(np.float64)
            model.n_steps_ = int(stored.fields["n_steps"])
        return model

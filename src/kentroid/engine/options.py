"""The options of a fit: their defaults, their checks and what "auto" means. `KMeans` documents them."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cache
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from kentroid.engine import validation
from kentroid.engine.metrics import geometry_of
from kentroid.engine.result import Progress
from kentroid.engine.seeding import SEEDINGS
from kentroid.engine.source import Goal, Source
from kentroid.engine.validation import Seed, require, require_amount, require_count
from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.team import Team

#: With fewer steps than this the user wants a quick fit, which refine="auto" respects.
FEWEST_STEPS_TO_REFINE = 20
#: Warnings point past the options, the fit and the estimator, at the user's line.
USERS_FRAME = 4


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """Those that both kinds of fit take."""

    #: Restarts under n_init="auto" when a start is little more than a guess.
    GUESSED_STARTS: ClassVar[int]

    init: Any = "k-means++"
    n_init: int | str = "auto"
    max_iter: int = 300
    tol: float = 1e-4
    verbose: int = 0
    random_state: Seed = None
    metric: Any = "euclidean"
    n_threads: int | None = None

    def __post_init__(self) -> None:
        require_count("n_init", self.n_init, "auto")
        require_count("max_iter", self.max_iter)
        require_count("n_threads", self.n_threads, None)
        require_amount("tol", self.tol)
        is_known = not isinstance(self.init, str) or self.init in SEEDINGS
        require(is_known, "init", self.init, f"one of {SEEDINGS}, an array or a callable")
        geometry_of(self.metric)

    @classmethod
    @cache
    def names(cls) -> tuple[str, ...]:
        return tuple(field.name for field in fields(cls))

    def _init_is(self, name: str) -> bool:
        return isinstance(self.init, str) and self.init == name

    def starts(self, source: Source, weights: Any, goal: Goal, team: Team) -> list[str | Array]:
        """For each restart, a seeding's name or the centres to start from."""
        if self.n_init != "auto":
            count = int(self.n_init)
        else:
            count = self.GUESSED_STARTS if callable(self.init) or self._init_is("random") else 1
        if isinstance(self.init, str):
            return [self.init] * count
        if callable(self.init):
            rows = source.shown_rows(weights, goal, team)
            random_state = validation.as_random_state(source.seed(self.random_state))
            starts = (self.init(rows.copy(), goal.k, random_state=random_state) for _ in range(count))
            return [validation.as_start(start, goal.k, source) for start in starts]
        if count > 1:
            message = (
                f"Explicit initial center position passed: performing only one init, not n_init={count}."
            )
            warnings.warn(message, RuntimeWarning, stacklevel=USERS_FRAME)
        return [validation.as_start(self.init, goal.k, source)]


@dataclass(frozen=True, kw_only=True)
class KMeansOptions(FitOptions):
    GUESSED_STARTS = 10

    n_local_trials: int | None = None
    refine: str | bool | float = "auto"
    trim: float = 0.0
    callback: Callable[[Progress], object] | None = None
    #: Tells the caller which source to make.
    device: Any = None
    #: scikit-learn's, which have no effect.
    copy_x: bool = True
    algorithm: str = "lloyd"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("n_local_trials", self.n_local_trials, None)
        require(self.algorithm in ("lloyd", "elkan"), "algorithm", self.algorithm, "'lloyd' or 'elkan'")
        validation.require_share("trim", self.trim)
        if not (isinstance(self.refine, str) and self.refine == "auto"):
            is_amount = isinstance(self.refine, Real | np.bool_) and 0 <= float(self.refine) <= 1e6
            require(is_amount, "refine", self.refine, "'auto', True, False or a number from 0 to 1e6")
            is_possible = isinstance(self.metric, str) or not self.refine
            require(is_possible, "refine", self.refine, "off with a custom metric")
        is_callback = self.callback is None or callable(self.callback)
        require(is_callback, "callback", self.callback, "a callable or None")

    @property
    def effort(self) -> float:
        """How hard to refine: 1 is the usual, 0 not at all."""
        if not isinstance(self.refine, str):
            return float(self.refine)
        is_usual = self._init_is("k-means++") and isinstance(self.metric, str)
        return float(is_usual and self.max_iter >= FEWEST_STEPS_TO_REFINE)


@dataclass(frozen=True, kw_only=True)
class MiniBatchOptions(FitOptions):
    GUESSED_STARTS = 3
    INIT_ROWS_PER_CLUSTER = 10

    max_iter: int = 100
    tol: float = 0.0
    batch_size: int = 1024
    compute_labels: bool = True
    max_no_improvement: int | None = 10
    init_size: int | None = None
    reassignment_ratio: float = 0.01

    def __post_init__(self) -> None:
        require(self.metric in ("euclidean", "cosine"), "metric", self.metric, "'euclidean' or 'cosine'")
        super().__post_init__()
        require_count("batch_size", self.batch_size)
        require_count("init_size", self.init_size, None)
        require_amount("reassignment_ratio", self.reassignment_ratio)
        is_flag = isinstance(self.compute_labels, bool | np.bool_)
        require(is_flag, "compute_labels", self.compute_labels, "a bool")
        if self.max_no_improvement != 0:
            require_count("max_no_improvement", self.max_no_improvement, None)

    def init_rows(self, k: int) -> int:
        """The size of the sample that gives the first centres."""
        if self.init_size is None:
            return max(3 * int(self.batch_size), self.INIT_ROWS_PER_CLUSTER * k)
        if self.init_size >= k:
            return int(self.init_size)
        message = f"init_size={self.init_size} should be larger than n_clusters={k}."
        warnings.warn(f"{message} Using three rows for each cluster.", RuntimeWarning, stacklevel=USERS_FRAME)
        return 3 * k


def warn_of_empty_clusters(nonempty: int, k: int, category: type[Warning] | None) -> None:
    if nonempty < k and category:
        warnings.warn(
            f"Number of distinct clusters ({nonempty}) found smaller than n_clusters ({k}). "
            "Possibly due to duplicate points in X.",
            category,
            stacklevel=USERS_FRAME,
        )

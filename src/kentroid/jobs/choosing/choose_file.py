"""From a table or an array on disk to a choice of k, or to a comparison of the seedings."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from kentroid.jobs.choosing.features import Features, read_features
from kentroid.jobs.segments.preparation.options import PrepareOptions
from kentroid.selection.choice import KChoice
from kentroid.selection.choose import choose_k
from kentroid.selection.compare import InitComparison, compare_inits
from kentroid.support.errors import InputError
from kentroid.tables import ReadOptions


@dataclass(frozen=True)
class ChoosingRequest:
    data: Path
    reading: ReadOptions
    preparing: PrepareOptions
    array_name: str | None
    #: Where to draw the result, and whether a file there may be replaced.
    plot: Path | None
    force: bool
    lang: str


def _read(request: ChoosingRequest, flag: str, k: int) -> Features:
    if request.plot:
        from kentroid import plot

        plot.check_target(request.plot, [request.data], request.force)
    features = read_features(request.data, request.reading, request.preparing, request.array_name)
    if k > len(features.matrix):
        raise InputError(f"{flag} is {k}, but {request.data} has only {len(features.matrix)} usable row(s).")
    return features


def _draw(request: ChoosingRequest, result: KChoice | InitComparison, inches: tuple[float, float]) -> None:
    if request.plot:
        from matplotlib.figure import Figure

        from kentroid import plot

        # Not through pyplot, which would start a window system.
        ax = Figure(inches, layout="constrained").subplots()
        plot.save(result.plot(ax, request.lang), request.plot)


def _choose(features: Features, k_min: int, method: str, **options: Any) -> KChoice:
    """Gaps are looked for in the jittered rows, but the scores are those of `fit` and `compare`."""
    choose: Callable[..., KChoice] = partial(
        choose_k, method=method, sample_weight=features.weights, **options
    )
    if method != "auto" or features.jittered is features.matrix:
        return choose(features.matrix, k_min)
    choice = choose(features.jittered, k_min)
    plain = choose(features.matrix, k_min, k_max=int(choice.ks[-1]))
    if choice.k not in plain.ks:  # jitter made more distinct rows than there are
        return plain
    return replace(choice, ks=plain.ks, scores=plain.scores, picks=plain.picks | {"auto": choice.k})


def choose_k_of_file(request: ChoosingRequest, k_min: int, **options: Any) -> tuple[KChoice, Features]:
    features = _read(request, "--k-min", k_min)
    choice = _choose(features, k_min, **options)
    _draw(request, choice, (7.2, 6.4))
    return choice, features


def compare_on_file(request: ChoosingRequest, k: int, **options: Any) -> tuple[InitComparison, Features]:
    features = _read(request, "-k", k)
    comparison = compare_inits(features.matrix, k, sample_weight=features.weights, **options)
    _draw(request, comparison, (11, 4.3))
    return comparison, features

"""From a table or an array on disk to a choice of k, or to a comparison of the seedings."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kentroid.errors import InputError
from kentroid.preparation.options import PrepareOptions
from kentroid.selection.choice import KChoice
from kentroid.selection.choose import choose_k
from kentroid.selection.compare import InitComparison, compare_inits
from kentroid.tables import ReadOptions
from kentroid.workflows.features import Features, read_features


@dataclass(frozen=True)
class Request:
    data: Path
    reading: ReadOptions
    preparing: PrepareOptions
    array_name: str | None
    #: Where to draw the result, and whether a file there may be replaced.
    plot: Path | None
    force: bool


def _read(request: Request, flag: str, k: int) -> Features:
    if request.plot:
        from kentroid import plot

        plot.check_target(request.plot, [request.data], request.force)
    features = read_features(request.data, request.reading, request.preparing, request.array_name)
    if k > len(features.matrix):
        raise InputError(f"{flag} is {k}, but {request.data} has only {len(features.matrix)} usable row(s).")
    return features


def _draw(request: Request, result: KChoice | InitComparison) -> None:
    if request.plot:
        from kentroid import plot

        plot.save(result.plot(), request.plot)


def choose_k_of_file(request: Request, k_min: int, **options: Any) -> tuple[KChoice, Features]:
    features = _read(request, "--k-min", k_min)
    choice = choose_k(features.blurred, k_min, sample_weight=features.weights, **options)
    _draw(request, choice)
    return choice, features


def compare_on_file(request: Request, k: int, **options: Any) -> tuple[InitComparison, Features]:
    features = _read(request, "-k", k)
    comparison = compare_inits(features.matrix, k, sample_weight=features.weights, **options)
    _draw(request, comparison)
    return comparison, features

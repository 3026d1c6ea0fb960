"""Cluster a table or an array on disk and write the results beside each other."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import kentroid
from kentroid.data.matrix import Matrix
from kentroid.errors import InputError
from kentroid.kernels.team import Team
from kentroid.metrics import geometry_of
from kentroid.validation import as_matrix
from kentroid.workflows.arrays import is_array_file, read_matrix
from kentroid.workflows.output_folder import staged_results
from kentroid.workflows.starting_centers import read_centers
from kentroid.workflows.table_output import unused_name, write_clusters, write_labels
from kentroid.workflows.tables import Table, TableFormat, open_table


@dataclass(frozen=True)
class FitRequest:
    data: Path
    k: int
    out: Path
    options: Mapping[str, Any]
    """Keyword arguments of `KMeans`, except that `init` may be the path of a file of centres."""
    layout: TableFormat = TableFormat()
    array_name: str | None = None
    force: bool = False

    @property
    def inputs(self) -> list[Path]:
        return [self.data, *(value for value in self.options.values() if isinstance(value, Path))]


@dataclass(frozen=True)
class FitSummary:
    names: list[str] | None
    """None for an array, whose columns have no names."""
    centers: np.ndarray
    sizes: list[int]
    sse: float
    iterations: int
    files: list[Path]


def fit_file(request: FitRequest) -> FitSummary:
    """Anything the user should know about the result is issued as a warning."""
    return _fit_array(request) if is_array_file(request.data) else _fit_table(request)


def _fit_array(request: FitRequest) -> FitSummary:
    if request.layout != TableFormat():
        raise InputError(
            f"--header, --delimiter and --encoding are for tables, but {request.data} is an array."
        )
    if request.array_name is not None and request.data.suffix.lower() != ".npz":
        raise InputError(f"--array is for .npz files, but {request.data} holds a single array.")
    files = ("labels.npy", "centers.npy")
    with staged_results(request.out, files, request.inputs, request.force) as stage:
        X = read_matrix(request.data, request.array_name, usual_name="X", advice="Choose with --array NAME.")
        model = _fit(request, X, None)
        np.save(stage / "labels.npy", model.labels_)
        np.save(stage / "centers.npy", model.cluster_centers_)
    return _summarise(model, None, [request.out / name for name in files])


def _fit_table(request: FitRequest) -> FitSummary:
    if request.array_name is not None:
        raise InputError(f"--array is for .npz files, but {request.data} is a table.")
    files = ("labels.csv", "clusters.csv")
    with (
        staged_results(request.out, files, request.inputs, request.force) as stage,
        open_table(request.data, request.layout) as table,
    ):
        _warn_of_surprises(table, header_guessed=request.layout.header is None)
        model = _fit(request, table.values, table.names if table.has_header else None)
        summary = _summarise(model, table.names, [request.out / name for name in files])
        write_labels(stage / "labels.csv", table, model.labels_, _own_distances(model, table.values))
        write_clusters(stage / "clusters.csv", table.names, summary.sizes, summary.centers)
    return summary


def _fit(request: FitRequest, X: np.ndarray, names: Sequence[str] | None) -> "kentroid.KMeans":
    if request.k > len(X):
        raise InputError(f"-k is {request.k}, but {request.data} has only {len(X)} row(s).")
    options = dict(request.options)
    if isinstance(options.get("init"), Path):
        options["init"] = read_centers(options["init"], (request.k, X.shape[1]), names)
    return kentroid.KMeans(request.k, **options).fit(X)


def _own_distances(model: "kentroid.KMeans", X: np.ndarray) -> np.ndarray:
    with Team(model.n_threads) as team:
        rows = Matrix(as_matrix(X), team)
        return geometry_of(model.metric).own_distances(rows, model.cluster_centers_, model.labels_)


def _summarise(model: "kentroid.KMeans", names: list[str] | None, files: list[Path]) -> FitSummary:
    sizes = model.cluster_sizes_.tolist()
    return FitSummary(names, model.cluster_centers_, sizes, float(model.inertia_), int(model.n_iter_), files)


def _warn_of_surprises(table: Table, header_guessed: bool) -> None:
    notes = []
    if header_guessed and not table.has_header:
        notes.append(
            "The first row is all numbers and was read as data. If it is column names, use --header."
        )
    for name in ("cluster", "distance"):
        if (renamed := unused_name(name, table.names)) != name:
            notes.append(
                f"The input's own {name!r} column is kept and clustered like any other. "
                f"The new one in labels.csv is {renamed!r}."
            )
    for index, name in enumerate(table.names):
        if not name.strip():
            notes.append(
                f"Column {index + 1} has no name. If it only numbers the rows, remove it from the file."
            )
    for note in notes:
        warnings.warn(note, stacklevel=2)

"""From a folder of pictures to their clusters and contact sheets."""

import os
import shlex
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from kentroid.engine.data.groups import rows_by_cluster
from kentroid.engine.fit import fit
from kentroid.engine.matrix import Matrix
from kentroid.engine.metrics import geometry_of
from kentroid.engine.options import KMeansOptions
from kentroid.jobs.images.contact_sheets import write_contact_sheets
from kentroid.jobs.images.features import describe, thumbnail
from kentroid.jobs.images.files import SkipReason, Unreadable, open_image, own_size_limit
from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.team import Team, default_threads
from kentroid.storage.atomic import staged_results
from kentroid.support.errors import InputError
from kentroid.tables import write_table

RESULTS = ("labels.csv", "skipped.csv", "report.html")
#: What systems leave beside pictures, apart from hidden files.
LITTER = ("Thumbs.db", "desktop.ini", "__MACOSX")
#: Each reader may hold a whole decoded picture.
MOST_READERS = 8


@dataclass(frozen=True)
class GroupsRequest:
    folder: Path
    k: int
    out: Path
    features: Path | None = None
    metric: str = "euclidean"
    lang: str = "en"
    seed: int = 0
    threads: int | None = None
    force: bool = False

    def command(self) -> str:
        words = ["kentroid", "images", self.folder, "-k", self.k, "--out", self.out]
        for name in ("features", "metric", "lang", "seed"):
            if (value := getattr(self, name)) != getattr(GroupsRequest, name):
                words += [f"--{name}", value]
        return shlex.join(map(str, words))


@dataclass(frozen=True)
class GroupsSummary:
    sizes: list[int]
    #: Each cluster's picture nearest its centre.
    typical: list[str]
    #: Why each file that is left out could not be read.
    skipped: dict[str, SkipReason]
    files: list[Path]


def group_images(
    request: GroupsRequest, progress: Callable[[Iterable[Any], int], Iterable[Any]] = lambda each, _: each
) -> GroupsSummary:
    folder, vectors = request.folder, _load_vectors(request.features) if request.features else None
    files = [request.out / name for name in RESULTS]
    names, skipped = _list_files(folder, [*files, request.features])
    inputs = [request.features] if request.features else []
    with (
        staged_results(request.out, RESULTS, inputs, request.force) as stage,
        _readers(request.threads) as pool,
    ):
        read = {}
        results = progress(pool.map(_describe_file, (folder / name for name in names)), len(names))
        for name, result in zip(names, results, strict=True):
            if isinstance(result, SkipReason):
                skipped[name] = result
            else:
                read[name] = result
        reasons = {name: problem.reason for name, problem in skipped.items()}
        if len(read) < request.k:
            first = "".join(f" Skipped {name}: {reason}." for name, reason in list(reasons.items())[:1])
            raise InputError(
                f"{folder} has {len(read)} readable pictures, too few for -k {request.k}.{first}"
            )
        if vectors is None:
            X = np.stack(list(read.values()))
        else:
            X = _rows_of_pictures(vectors, names, skipped, request)
        names = list(read)
        labels, distances = _cluster(X, request)
        members = rows_by_cluster(labels, labels.max() + 1, distances)
        groups = [[names[row] for row in rows] for rows in members]
        write_table(stage / "labels.csv", {"file": _as_text(names), "cluster": labels, "distance": distances})
        write_table(stage / "skipped.csv", {"file": _as_text(skipped), "reason": list(reasons.values())})
        write_contact_sheets(
            stage / "report.html",
            groups,
            lambda some: pool.map(_thumbnail_of, (folder / name for name in some)),
            {name: problem.kind for name, problem in skipped.items()},
            features=request.features and request.features.name,
            lang=request.lang,
            source=folder.resolve().name,
            command=request.command(),
        )
    return GroupsSummary([len(group) for group in groups], [group[0] for group in groups], skipped, files)


@contextmanager
def _readers(threads: int | None) -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(min(threads or default_threads(), MOST_READERS))
    with own_size_limit(), warnings.catch_warnings():
        # Remarks on a file's tags and profile would not say which file they are about.
        warnings.filterwarnings("ignore", module=r"PIL\.|kentroid\.images\.")
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


def _list_files(folder: Path, own: list[Path | None]) -> tuple[list[str], dict[str, SkipReason]]:
    """The sorted paths within the folder, less the `own` files; and the subfolders that cannot be opened."""
    names, closed = [], list[OSError]()
    left_out = {path.parent.resolve() / path.name for path in own if path}
    root = folder.resolve()
    for parent, folders, files in os.walk(root, onerror=closed.append):
        folders[:], files = (
            [n for n in some if n[0] != "." and n not in LITTER] for some in (folders, files)
        )
        links = [name for name in folders if Path(parent, name).is_symlink()]  # these are not followed
        paths = {Path(parent, name) for name in files + links} - left_out
        names += [path.relative_to(root).as_posix() for path in paths]
    return sorted(names), {
        Path(e.filename).relative_to(root).as_posix(): SkipReason("access", str(e.strerror)) for e in closed
    }


def _as_text(names: Iterable[str]) -> list[str]:
    """A file's name may hold bytes that are not text."""
    return [os.fsencode(name).decode(errors="backslashreplace") for name in names]


def _thumbnail_of(path: Path, rough: bool = False) -> Image.Image:
    if not path.is_file():  # opening a pipe would wait for ever
        raise Unreadable(path, "access", "it is a broken link, a link to a folder, or a special file")
    with open_image(path) as image:
        return thumbnail(image, rough)


def _describe_file(path: Path) -> Array | SkipReason:
    """A picture's features, or why it has none."""
    try:
        return describe(_thumbnail_of(path, rough=True))
    except Unreadable as error:
        return error.problem


def _load_vectors(path: Path) -> Array:
    try:
        vectors = np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        raise InputError(f"{path} is not an .npy file of numbers: {error}") from error
    if vectors.ndim != 2 or not vectors.size or vectors.dtype.kind not in "buif":
        found = f"{vectors.dtype} in the shape {vectors.shape}"
        raise InputError(
            f"{path} must be a matrix of numbers with a row for each picture, but holds {found}."
        )
    return vectors


def _rows_of_pictures(
    vectors: Array, names: list[str], skipped: dict[str, SkipReason], request: GroupsRequest
) -> Array:
    """Whoever made the vectors may have left out the damaged pictures, or not."""
    suffixes = {suffix for suffix, kind in Image.registered_extensions().items() if kind in Image.OPEN}
    pictures = [name for name in names if name not in skipped or Path(name).suffix.lower() in suffixes]
    readable = [name for name in pictures if name not in skipped]
    if len(vectors) not in (len(pictures), len(readable)):
        raise InputError(
            f"{request.features} has {len(vectors):,} rows, but {request.folder} has {len(readable):,} "
            f"readable pictures. Give a row for each, in the order of their sorted paths, from {readable[0]}."
        )
    rows = vectors if len(vectors) == len(readable) else vectors[[name not in skipped for name in pictures]]
    rows = np.array(rows, np.result_type(rows.dtype, np.float32), order="C")
    if not (finite := np.isfinite(rows).all(axis=1)).all():
        raise InputError(
            f"{request.features} has NaN or infinity in the row for {readable[finite.argmin()]}."
        )
    return rows


def _cluster(X: Array, request: GroupsRequest) -> tuple[Array, Array]:
    """Each row's cluster, and its distance from the centre."""
    options = KMeansOptions(metric=request.metric, random_state=request.seed, n_threads=request.threads)
    result = fit(X, request.k, None, options)
    with Team(request.threads) as team:
        distances = geometry_of(request.metric).own_distances(Matrix(X, team), result.centers, result.labels)
    used = np.unique(result.labels)
    if len(used) < request.k:
        message = f"The pictures are so alike that they fill only {len(used)} of the clusters."
        warnings.warn(message, stacklevel=1)
    return np.searchsorted(used, result.labels), distances

"""Open a saved model of any kind."""

from importlib import import_module
from typing import Any

from kentroid.storage.model_file import PathLike, explained, read_model, unknown_kind

#: A file chooses among these classes, and can name no others.
CLASSES = {
    "kmeans": ("estimators.kmeans", "KMeans"),
    "minibatch-kmeans": ("estimators.minibatch", "MiniBatchKMeans"),
    "segmenter": ("jobs.segments.segmenter", "Segmenter"),
    "text": ("jobs.texts.model", "TextModel"),
}


def load(path: PathLike) -> Any:
    """The model that `save` or a command wrote to `path`. Loading never runs code from the file."""
    stored = read_model(path)
    if stored.kind not in CLASSES:
        raise unknown_kind(stored, path)
    module, name = CLASSES[stored.kind]
    with explained(path):
        return getattr(import_module(f"kentroid.{module}"), name).from_stored(stored)

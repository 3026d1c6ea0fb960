"""Open a saved model of any kind."""

from importlib import import_module
from typing import Any

from kentroid.models.model_file import PathLike, Stored, explained, read_model
from kentroid.support.errors import InputError

#: A file chooses among these classes, and can name no others.
CLASSES = {
    "kmeans": ("estimators", "KMeans"),
    "minibatch-kmeans": ("estimators", "MiniBatchKMeans"),
    "segmenter": ("segments.segmenter", "Segmenter"),
    "text": ("texts.model", "TextModel"),
}


def load(path: PathLike) -> Any:
    """The model that `save` or a command wrote to `path`. Loading never runs code from the file."""
    return rebuild(read_model(path), path)


def rebuild(stored: Stored, path: PathLike) -> Any:
    with explained(path):
        if stored.kind not in CLASSES:
            raise InputError(
                f"{path} holds a model of the kind {stored.kind!r}, which this kentroid does not know. "
                "Upgrade kentroid to open it."
            )
        module, name = CLASSES[stored.kind]
        return getattr(import_module(f"kentroid.{module}"), name).from_stored(stored)

"""Open a saved model of any kind, ready to be applied to files."""

from pathlib import Path

from kentroid.jobs.arrays.saved import SavedCenters
from kentroid.jobs.common.saved_model import SavedModel
from kentroid.jobs.segments.model import Segments
from kentroid.jobs.segments.saved import SavedSegments
from kentroid.storage.model_file import explained, read_model, unknown_kind


def open_model(path: Path) -> SavedModel:
    stored = read_model(path)
    with explained(path):
        if stored.kind == "segmenter":
            return SavedSegments(Segments.from_stored(stored), path)
        if stored.kind == "text":
            from kentroid.jobs.texts.saved import SavedText  # the other kinds do without its libraries

            return SavedText(stored, path)
        if stored.kind in ("kmeans", "minibatch-kmeans"):
            return SavedCenters(stored, path)
    raise unknown_kind(stored, path)

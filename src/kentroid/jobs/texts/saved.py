"""Apply saved topics to the texts of a file."""

from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from kentroid.backends.blocks.resources import Resources
from kentroid.jobs.common.saved_model import SavedModel
from kentroid.jobs.texts.model import TextModel
from kentroid.jobs.texts.reading import joined_texts, open_texts, text_columns
from kentroid.storage.model_file import Stored
from kentroid.tables import ReadOptions, Table


class SavedText(SavedModel):
    def __init__(self, stored: Stored, path: Path) -> None:
        self._model = TextModel.from_stored(stored)
        super().__init__(stored.parts["kmeans"], path)

    def open_table(
        self,
        path: Path,
        reading: ReadOptions,
        resources: Resources,
        verbose: bool = False,
        work: Path | None = None,
    ) -> AbstractContextManager[Table]:
        return open_texts(path, self._model.columns, reading, memory=resources.budget)

    def features(self, table: Table, rows: slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        return self._model.features(joined_texts(text_columns(table, self._model.columns), rows))

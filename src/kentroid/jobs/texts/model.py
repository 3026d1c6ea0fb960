"""What labels new texts: their features, and the k-means over those."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from kentroid.estimators.kmeans import KMeans
from kentroid.jobs.texts.inputs import distinct_texts
from kentroid.jobs.texts.sentence_model import SentenceModel
from kentroid.jobs.texts.word_vectors import WordVectors
from kentroid.storage.model_file import ROUNDING, PathLike, Stored, require_within, write_model

ENCODERS: dict[str, type[WordVectors | SentenceModel]] = {
    WordVectors.KIND: WordVectors,
    SentenceModel.KIND: SentenceModel,
}


@dataclass(frozen=True, eq=False)
class TextModel:
    encoder: WordVectors | SentenceModel
    kmeans: KMeans
    #: For each cluster, the words that set it apart, best first.
    keywords: list[list[str]]
    #: The columns that the texts came from, if they came from a table.
    columns: list[str] = field(default_factory=list)

    def features(self, texts: Iterable[object]) -> tuple[np.ndarray, np.ndarray]:
        """A unit vector for each usable text, and which those are: not empty, and with a known word."""
        distinct, places = distinct_texts(texts)
        rows, usable = self.encoder.encode(distinct)
        return rows[places[usable[places]]], usable[places]

    def predict(self, texts: Iterable[object]) -> np.ndarray:
        """Each text's cluster, or -1 if it is not usable."""
        rows, usable = self.features(texts)
        labels = np.full(len(usable), -1, np.int32)
        if len(rows):
            labels[usable] = self.kmeans.predict(rows)
        return labels

    def save(self, path: PathLike) -> None:
        """Write a file for `kentroid.load` and `kentroid predict`."""
        write_model(path, self.to_stored())

    def to_stored(self) -> Stored:
        parts = {"encoder": self.encoder.to_stored(), "kmeans": self.kmeans.to_stored()}
        return Stored("text", {"columns": self.columns, "keywords": self.keywords}, parts=parts)

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        encoder = ENCODERS[stored.parts["encoder"].kind].from_stored(stored.parts["encoder"])
        kmeans = KMeans.from_stored(stored.parts["kmeans"])
        keywords = [[str(word) for word in words] for words in stored.fields["keywords"]]
        if kmeans.cluster_centers_.shape != (len(keywords), encoder.width):
            raise ValueError("its centres do not match its features")
        require_within("its centres", kmeans.cluster_centers_, -ROUNDING, ROUNDING)  # means of unit vectors
        return cls(encoder, kmeans, keywords, [str(name) for name in stored.fields["columns"]])

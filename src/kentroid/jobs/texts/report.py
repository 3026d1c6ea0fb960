"""What is told about clusters of texts, and the page that tells it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kentroid.jobs.texts.clustering import TextClusters
from kentroid.report.formats import shorten
from kentroid.report.page import Page

PAGE = Page(Path(__file__).with_suffix(".html"))
NAMING_WORDS = 3
QUOTED_CHARACTERS = 280


class Quote(NamedTuple):
    text: str
    #: Its file, if the texts came from a folder.
    file: str


@dataclass(frozen=True)
class Topic:
    size: int
    keywords: list[str]
    typical: list[Quote]

    @property
    def name(self) -> str:
        return " · ".join(self.keywords[:NAMING_WORDS]) or shorten(self.typical[0].text, 30)


@dataclass(frozen=True)
class Topics:
    topics: list[Topic]
    texts: int
    #: The two kinds of text in cluster -1.
    empty: int
    unrelated: int
    #: How k was settled: "given", or else the evidence for it: "strong", "weak" or "none".
    evidence: str
    columns: list[str]
    embedding: str | None

    @property
    def clustered(self) -> int:
        return self.texts - self.empty - self.unrelated


def describe_topics(
    clusters: TextClusters,
    texts: Sequence[str],
    files: Sequence[str],
    columns: list[str],
    embedding: str | None,
) -> Topics:
    def quote(index: int) -> Quote:
        return Quote(
            shorten(" ".join(texts[index].split()), QUOTED_CHARACTERS), files[index] if files else ""
        )

    topics = [
        Topic(int(size), keywords, list(map(quote, typical)))
        for size, keywords, typical in zip(clusters.sizes, clusters.keywords, clusters.typical, strict=True)
    ]
    left_out = np.flatnonzero(clusters.labels < 0)
    empty = sum(not texts[index].strip() for index in left_out.tolist())
    return Topics(topics, len(texts), empty, len(left_out) - empty, clusters.evidence, columns, embedding)


def write_topics_page(path: Path, topics: Topics, lang: str, source: str, command: str) -> None:
    PAGE.write(path, lang=lang, source=source, command=command, found=topics)

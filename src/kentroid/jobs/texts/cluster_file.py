"""From a file or folder of texts to labels, keywords, a model and a report."""

import shlex
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kentroid.jobs.texts.clustering import TextClusters, cluster_texts
from kentroid.jobs.texts.reading import PLAIN_FORMATS, joined_texts, open_texts, text_columns
from kentroid.jobs.texts.report import Topics, describe_topics, write_topics_page
from kentroid.storage.atomic import staged_results
from kentroid.support.errors import InputError
from kentroid.tables import Fact, ReadOptions, Table, check_fits_excel, write_labels, write_table

#: In bytes, since a Chinese character says about as much as three letters.
LONGEST_USUAL_NAME = 30


@dataclass(frozen=True)
class TextRequest:
    data: Path
    out: Path
    reading: ReadOptions
    columns: Sequence[str] = ()
    lines: bool = False
    k: int | None = None
    embedding: str | None = None
    stop_words: Sequence[str] = ()
    seed: int = 0
    threads: int | None = None
    lang: str = "en"
    xlsx: bool = False
    force: bool = False

    def command(self, columns: Sequence[str]) -> str:
        options = [
            *(("--column", name) for name in columns),
            ("-k", self.k),
            ("--embedding", self.embedding),
            ("--stop-words", ",".join(self.stop_words)),
            ("--seed", self.seed),
            ("--lang", self.lang != "en" and self.lang),
            ("--out", self.out),
        ]
        words = [str(word) for option in options if option[1] for word in option]
        switches = [flag for flag, is_on in (("--lines", self.lines), ("--xlsx", self.xlsx)) if is_on]
        return shlex.join(["kentroid", "text", str(self.data), *self.reading.flags(), *switches, *words])


@dataclass(frozen=True)
class TextSummary:
    topics: Topics
    facts: list[Fact]
    files: list[Path]


def cluster_text_file(request: TextRequest) -> TextSummary:
    with open_texts(request.data, request.columns, request.reading, request.lines) as table:
        plain, xlsx = table.format in PLAIN_FORMATS, request.xlsx or table.format == "excel"
        if plain and set(request.columns) - {"text"}:
            raise InputError(
                f"{request.data} was read as plain texts, with no column {request.columns[0]!r}. "
                "If it is a table, give --delimiter."
            )
        columns = text_columns(table, request.columns)
        name_guessed = not request.columns and request.reading.header is None
        if name_guessed and len(columns[0].name.encode()) > LONGEST_USUAL_NAME:
            warnings.warn("The first row was read as a name. If it is a text, use --no-header.", stacklevel=2)
        # A folder's texts stay in their files.
        shown = (
            Table(table.source, table.format, table.columns[:1], []) if table.format == "folder" else table
        )
        if xlsx:
            check_fits_excel(shown, 3)
        label_files = ["labels.csv", "labels.xlsx"] if xlsx else ["labels.csv"]
        names = [*label_files, "clusters.csv", "model.npz", "report.html"]
        with staged_results(request.out, names, [request.data], request.force) as stage:
            texts = joined_texts(columns)
            clusters = cluster_texts(
                texts,
                request.k,
                embedding=request.embedding,
                stop_words=request.stop_words,
                random_state=request.seed,
                n_threads=request.threads,
            )
            files = table["file"].cells() if table.format == "folder" else []
            named = [] if plain else [column.name for column in columns]
            topics = describe_topics(clusters, texts, files, named, request.embedding)
            for name in label_files:
                write_labels(stage / name, shown, _added_columns(clusters, topics))
            _write_clusters(stage / "clusters.csv", topics)
            replace(clusters.model, columns=named).save(stage / "model.npz")
            source, command = request.data.resolve().name, request.command(named)
            write_topics_page(stage / "report.html", topics, request.lang, source, command)
        return TextSummary(topics, table.facts, [request.out / name for name in names])


def _added_columns(clusters: TextClusters, topics: Topics) -> dict[str, np.ndarray]:
    # The last name is that of cluster -1.
    names = np.array([*(topic.name for topic in topics.topics), ""], object)
    distances = clusters.distances.astype(np.float64).round(4)
    return {"cluster": clusters.labels, "topic": names[clusters.labels], "distance": distances}


def _write_clusters(path: Path, topics: Topics) -> None:
    columns = {
        "cluster": np.arange(len(topics.topics)),
        "size": np.array([topic.size for topic in topics.topics]),
        "keywords": [", ".join(topic.keywords) for topic in topics.topics],
        "typical_text": [topic.typical[0].text for topic in topics.topics],
    }
    write_table(path, columns)

"""Features from a pretrained sentence model, which fastembed runs."""

import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from importlib.util import find_spec
from itertools import compress
from pathlib import Path
from typing import Self

import numpy as np

from kentroid.jobs.common.cooccurrence import unit_rows
from kentroid.jobs.texts.sentence_settings import SETTINGS_FILES, SentenceSettings
from kentroid.kernels.jit.team import Team
from kentroid.storage.model_file import ROUNDING, Stored
from kentroid.support.ahead import map_ahead
from kentroid.support.errors import InputError

GRAPHS = ("onnx/model.onnx", "model.onnx", "model_optimized.onnx")
#: All that is fetched of a model: a graph of arithmetic, and settings. No code and no pickle.
FILES = (*GRAPHS, "onnx/model.onnx_data", *SETTINGS_FILES, "tokenizer*.json", "special_tokens_map.json")
#: Its vector is saved, to tell later whether the sentence model is still the same. Part of the model format.
PROBE = "The parcel arrived two days late."
FASTEMBED_POOLINGS = {"mean": "MEAN", "cls": "CLS", "lasttoken": "LAST_TOKEN"}
#: A thread takes texts of about this many tokens in all at a time.
BATCH_TOKENS = 512


@dataclass(eq=False)
class SentenceModel:
    #: The name on the Hugging Face hub, or the absolute path of a folder. Nothing is opened until it is used.
    source: str
    probe: np.ndarray
    #: None for a model file that has none.
    settings: SentenceSettings | None = None
    n_threads: int | None = None

    KIND = "sentence-model"

    @classmethod
    def open(cls, source: str | os.PathLike[str], n_threads: int | None = None) -> Self:
        folder = Path(source).expanduser()
        name = str(folder.resolve()) if folder.is_dir() else os.fspath(source)
        with _explained(name):
            runner = _Runner(folder := _folder(name), name, SentenceSettings.asked_for(folder, name))
            model = cls(name, runner.embed([PROBE], 1)[0], runner.settings, n_threads)
        model.__dict__["_checked_runner"] = runner
        return model

    @property
    def width(self) -> int:
        return len(self.probe)

    @cached_property
    def _checked_runner(self) -> "_Runner":
        with _explained(self.source):
            folder = _folder(self.source)
            runner = _Runner(folder, self.source, self.settings or _former_settings(folder, self.source))
            probe = runner.embed([PROBE], 1)[0]
        if probe.shape != self.probe.shape or (probe * self.probe).sum() < 0.99:
            raise InputError(f"{self.source} is no longer the sentence model that the clusters came from.")
        return runner

    def encode(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """A row for each text, and whether the text is more than blanks."""
        filled = np.array([bool(text.strip()) for text in texts], bool)
        rows = np.zeros((len(texts), self.width), np.float32)
        if filled.any():
            rows[filled] = self._checked_runner.embed(compress(texts, filled), Team(self.n_threads).size)
        return rows, filled

    def to_stored(self) -> Stored:
        settings = {"settings": asdict(self.settings)} if self.settings else {}
        return Stored(self.KIND, {"source": self.source} | settings, {"probe": self.probe})

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        settings = stored.value("settings", SentenceSettings) if "settings" in stored.fields else None
        probe = stored.array("probe", None, least=-ROUNDING, most=ROUNDING)
        return cls(stored.value("source", str), probe, settings)


class _Runner:
    def __init__(self, folder: Path, source: str, settings: SentenceSettings) -> None:
        from fastembed import TextEmbedding
        from fastembed.common.model_description import ModelSource, PoolingType

        graph = next((name for name in GRAPHS if (folder / name).is_file()), None)
        if graph is None:
            raise InputError(
                f"The sentence model {source} has no ONNX file: none of {', '.join(GRAPHS)}. "
                "Name an ONNX export of it, as Xenova/all-MiniLM-L6-v2 is one."
            )
        pooling = PoolingType[FASTEMBED_POOLINGS[settings.pooling]]
        # fastembed opens only what is on its list, so each layout of a folder is put there once.
        layout = f"kentroid {pooling.name} {graph}"
        if all(model["model"] != layout for model in TextEmbedding.list_supported_models()):
            TextEmbedding.add_custom_model(
                layout, pooling, True, ModelSource(hf=layout), dim=0, model_file=graph
            )
        # ONNX Runtime would cut its sums by its number of threads. Ours each take whole batches.
        self._model = TextEmbedding(layout, str(folder), threads=1, specific_model_path=str(folder))
        self.settings = settings

    def embed(self, texts: Iterable[str], threads: int) -> np.ndarray:
        prepared = [self.settings.prepared(text) for text in texts]

        def run(batch: np.ndarray) -> np.ndarray:
            vectors = list(self._model.embed([prepared[at] for at in batch], batch_size=len(batch)))
            return np.array(vectors, np.float32)[:, : self.settings.width]

        batches = _batches(np.array([self._model.token_count(text) for text in prepared]))
        rows = np.concatenate(list(map_ahead(run, batches, threads if threads > 1 else 0)))
        return unit_rows(rows)[np.argsort(np.concatenate(batches))]


def _batches(lengths: np.ndarray) -> list[np.ndarray]:
    """Of texts with equally many tokens. Padding costs time, and on the left it shifts their positions."""
    order = np.argsort(lengths, kind="stable")
    alike = np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1)
    counts = [min(len(some), 1 + lengths[some].sum() // BATCH_TOKENS) for some in alike]
    return [batch for some, count in zip(alike, counts, strict=True) for batch in np.array_split(some, count)]


def _former_settings(folder: Path, source: str) -> SentenceSettings:
    """New texts must get the features that the centres came from, even if those were not the right ones."""
    former = SentenceSettings.when_not_stored(folder)
    with suppress(InputError):
        if SentenceSettings.asked_for(folder, source) == former:
            return former
    warnings.warn(
        f"These topics were found with plain {former.pooling} pooling, which is not what {source} asks for. "
        "New texts are labelled the same way. For better topics, cluster the texts again.",
        stacklevel=2,
    )
    return former


@contextmanager
def _explained(source: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError, Warning):
        raise
    except Exception as error:  # The hub, the tokeniser and ONNX Runtime each have errors of their own.
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise InputError(f"Cannot load the sentence model {source}: {cause}") from error


def _folder(source: str) -> Path:
    if find_spec("fastembed") is None:
        raise InputError("A sentence model needs an extra: pip install 'kentroid[embeddings]'")
    folder = Path(source)
    if not folder.is_absolute() and not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source):
        raise InputError(
            f"The sentence model {source!r} is neither a folder nor a name on the Hugging Face hub, "
            "such as Xenova/all-MiniLM-L6-v2."
        )
    if folder.is_absolute() and not folder.is_dir():
        raise InputError(f"The folder {source} of the sentence model does not exist.")
    return folder if folder.is_absolute() else _download(source)


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    with nullcontext() if sys.stderr.isatty() else disable_progress_bars():
        return Path(snapshot_download(name, allow_patterns=list(FILES)))
